"""The maximum depth, level and speed at every node, as maps for a return period need them.

The depth is that of `depth`. The level is the bed plus that depth, except at nodes where the runs
say otherwise, because a dyke gave way or the bed is itself an input. There it has an emulator of
its own, as the speed has everywhere. These two are fitted only for a study that asks for such maps.

Each variable comes as a best guess, or as a draw among the models that the runs leave possible. In
a draw, the boundaries between regimes are those of one of the surrogate's sample paths, and the
field within each regime has a draw of its error (`errors`).
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Lock

import numpy as np

from overbank import storage
from overbank.maps.blocks import Heights
from overbank.maps.depth import MapEmulator
from overbank.maps.emulator import FieldEmulator, emulated_locations
from overbank.maps.mesh_runs import LevelFloor, MapFitter
from overbank.spatial.layers import Ground
from overbank.storage import stored
from overbank.surrogates.kriging_surrogate import KrigingSurrogate

FIELDS_FILE = "hazard_fields.nc"
SAME_LEVEL = 0.005  # metres: a level this near the bed plus the depth is that, but for rounding

# From a variable, and some of the wet nodes, to its values there in given floods: (nodes, floods).
Floods = Callable[[str, np.ndarray | slice], np.ndarray]


@stored("LevelAndSpeed")
@dataclass(frozen=True)
class LevelAndSpeed:
    level: FieldEmulator | None = None  # above `floor`, where it is not the bed plus the depth
    floor: np.ndarray | None = None
    speed: FieldEmulator | None = None  # None if the runs did not keep it
    has_level: bool = True  # a raster of depths with no terrain has none

    def save(self, folder: Path) -> None:
        units = {"level": "m", "speed": "m/s"}
        storage.save(self, folder / FIELDS_FILE, units, "Emulators of the maximum level and speed.")


def fit_level_and_speed(fitter: MapFitter) -> LevelAndSpeed:
    has_level = "level" in fitter.variables
    level, floor = _fit_level(fitter) if has_level else (None, None)
    speed = fitter.fit("speed") if "speed" in fitter.variables else None
    return LevelAndSpeed(level, floor, speed, has_level)


def _fit_level(fitter: MapFitter) -> tuple[FieldEmulator | None, np.ndarray | None]:
    """The emulator and its floor, unless the level is the bed plus the depth at every node."""
    bed, gaps = fitter.ground.bed, fitter.fine.maxima("level")
    floor = np.minimum(bed, gaps.min(axis=1)).astype(np.float32)
    gaps -= fitter.fine.maxima("depth")
    gaps -= bed[:, None]
    apart = np.maximum(gaps.max(axis=1), -gaps.min(axis=1)) > SAME_LEVEL
    del gaps
    if not apart.any():
        return None, None
    return fitter.fit("level", LevelFloor(floor, apart)), floor


@dataclass(frozen=True)
class HazardFields:
    """On dry ground the depth and the speed are zero, and the level is that of the bed."""

    surrogate: KrigingSurrogate
    depth: MapEmulator
    others: LevelAndSpeed = field(default_factory=LevelAndSpeed)

    @property
    def ground(self) -> Ground:
        return self.depth.ground

    @property
    def variables(self) -> tuple[str, ...]:
        kept = {"depth": True, "level": self.others.has_level, "speed": bool(self.others.speed)}
        return tuple(variable for variable in kept if kept[variable])

    @property
    def wet_depth(self) -> float:
        return self.depth.field.given_regime.wet_depth

    @cached_property
    def nodes(self) -> np.ndarray:
        """The nodes that some run wets. `Floods` takes places in this list."""
        return emulated_locations(self.depth.field.wet_runs)

    def everywhere(self, values: np.ndarray, dry: float = 0) -> np.ndarray:
        """Widen the last axis from `nodes` to the whole mesh."""
        return self.depth.field.everywhere(values, dry)

    def best(self, x: np.ndarray) -> Floods:
        """The best guess at the floods `x`, each in its likeliest regime, as for hazard.csv."""
        _, regimes = self.surrogate.only([]).respond(x)
        return self._floods(lambda field: field.in_regimes(self.surrogate, x, regimes), len(x))

    def draw(self, number: int, seed: int = 0) -> Callable[[np.ndarray], Floods]:
        """One model that the runs leave possible. The same arguments give it again."""
        path_seed, error_seed = map(int, np.random.SeedSequence([seed, number]).generate_state(2))
        path = self.surrogate.only([]).paths(1, path_seed)

        def at(x: np.ndarray) -> Floods:
            [regimes] = path(x)[1]
            return self._floods(
                lambda field: field.in_regimes(self.surrogate, x, regimes, error_seed), len(x)
            )

        return at

    def _floods(self, evaluate: Callable[[FieldEmulator], Heights], count: int) -> Floods:
        """`evaluate` is costly, so each emulator waits until its variable is asked for."""
        others, lock = self.others, Lock()
        ready: dict[int, Heights] = {}

        def heights(field: FieldEmulator, locations: np.ndarray | slice) -> np.ndarray:
            with lock:
                if id(field) not in ready:
                    ready[id(field)] = evaluate(field)
            return ready[id(field)](locations)

        def floods(variable: str, block: np.ndarray | slice) -> np.ndarray:
            nodes = self.nodes[block]
            if variable == "speed":
                assert others.speed, "the runs kept no speed"
                values = np.zeros((len(nodes), count), np.float32)
                own, locations = others.speed.among(nodes)
                values[own] = heights(others.speed, locations)
                return values
            values = heights(self.depth.field, block)
            if variable == "level":
                values += self.ground.bed[nodes, None]
                if others.level and others.floor is not None:
                    own, locations = others.level.among(nodes)
                    values[own] = heights(others.level, locations) + others.floor[nodes[own], None]
            return values

        return floods


def load_fields(folder: Path) -> HazardFields:
    """Reads surrogate.nc, map_emulator.nc and hazard_fields.nc."""
    others = storage.load(folder / FIELDS_FILE, LevelAndSpeed)
    surrogate = KrigingSurrogate.load(folder / "surrogate.nc")
    return HazardFields(surrogate, MapEmulator.load(folder), others)
