"""The median and bounds of the draws at each node, and the files that hold them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from overbank.config.maps import ENDS, map_name
from overbank.config.study import Study
from overbank.files import atomic
from overbank.maps.blocks import in_blocks
from overbank.maps.hazard.floods import BEYOND
from overbank.maps.hazard.statistics import Draws
from overbank.spatial.layers import Ground, Layer, write_selafin
from overbank.spatial.selafin import Header
from overbank.spatial.ugrid import CRS, write_ugrid

MAPS_FILE, DRAWS_FILE = "hazard_maps.nc", "hazard_map_draws.nc"
DIFFERENCE_FILE = "hazard_difference.nc"
FLOODING = "flooding_return_period"
LOW, VALUE, HIGH = range(3)  # their places in ENDS
# The code in Selafin, the words and the unit of each variable.
VARIABLES = {
    "depth": ("H", "maximum depth", "m"),
    "level": ("Z", "maximum water level", "m"),
    "speed": ("V", "maximum speed", "m/s"),
    "depth_change": ("DH", "change in the maximum depth", "m"),
    "level_change": ("DZ", "change in the maximum water level", "m"),
    FLOODING: ("T FLOOD", "Return period of flooding", "years"),
}


@dataclass(frozen=True)
class HazardMaps:
    """The first axis of each array is the low bound, the value and the high bound.

    On dry ground the depth is zero, and the level and speed are NaN. So is the return period of
    flooding where it is too long to tell.
    """

    ground: Ground
    periods: list[float]
    values: dict[str, np.ndarray]  # for each variable: (3, return periods, nodes)
    flooding: np.ndarray | None  # (3, nodes), in years; a difference has none
    facts: dict[str, Any]  # `study`, `interval`, `floods_per_year`, `wet_depth`; and `against`
    cautions: dict[float, str] = field(default_factory=dict)  # by return period; see `checks`

    @property
    def wet_depth(self) -> float:
        """The least depth that counts between nodes, where rounding must not wet the ground."""
        return max(self.facts["wet_depth"], 1e-3)

    def caution(self, period: float | None) -> str:
        """Why these maps cannot be relied on; blank if they can.

        With no `period`, it is for the period of flooding, which rests on them all.
        """
        if period:
            return self.cautions.get(period, "")
        doubted = [f"{years:.7g}" for years in self.periods if self.caution(years)]
        return f"the maps for {' and '.join(doubted)} years are not reliable" if doubted else ""

    def verdict(self, period: float | None) -> dict[str, str]:
        """The same, as the metadata of a file."""
        caution = self.caution(period)
        return {"reliable": "false", "caution": caution} if caution else {"reliable": "true"}

    def title(self, variable: str, period: float | None, end: str) -> str:
        words = VARIABLES[variable][1]
        title = f"{period:,.7g}-year {words}" if period else words
        if "against" in self.facts:
            title += f", {self.facts['study']} less {self.facts['against']}"
        bound = f", {end} end of the {100 * self.facts['interval']:g}% interval"
        return title if end == "value" else title + bound

    def save(self, path: Path) -> None:
        """As UGRID, and as Selafin beside it."""
        layers = list(self._layers())
        write_ugrid(path, self.ground, layers, self.facts | {"return_periods": self.periods})
        write_selafin(path.with_suffix(".slf"), self.ground, layers)

    @staticmethod
    def load(path: Path) -> "HazardMaps":
        file = xr.load_dataset(path, decode_timedelta=False)
        arrays = {str(name): variable.to_numpy() for name, variable in file.variables.items()}
        triangles = arrays["mesh_face_nodes"].astype(np.int32)
        header = Header(arrays["mesh_node_x"], arrays["mesh_node_y"], triangles, double=True)
        crs = file[CRS].attrs["wkt"] if CRS in file else None
        ground = Ground(header, arrays["mesh_node_z"], crs, arrays.get("mesh_node_area"))
        periods = np.atleast_1d(file.attrs["return_periods"]).tolist()
        values = {
            variable: np.array([[arrays[map_name(variable, T, e)] for T in periods] for e in ENDS])
            for variable in VARIABLES
            if map_name(variable, periods[0]) in arrays
        }
        names = [map_name(FLOODING, None, end) for end in ENDS]
        flooding = np.array([arrays[name] for name in names]) if FLOODING in arrays else None
        own = file.attrs.keys() - {"Conventions", "format_version", "return_periods"}
        facts, first = {key: file.attrs[key] for key in own}, next(iter(values))
        cautions = {T: file[map_name(first, T)].attrs.get("caution", "") for T in periods}
        return HazardMaps(ground, periods, values, flooding, facts, cautions)

    def _layers(self) -> Iterator[Layer]:
        def ends(variable: str, period: float | None, values: np.ndarray) -> Iterator[Layer]:
            code, _, unit = VARIABLES[variable]
            for at in VALUE, LOW, HIGH:
                name, title = map_name(variable, period, ENDS[at]), (variable, period, ENDS[at])
                short = code + name.removeprefix(variable).replace("_", " ").upper()
                attributes = self.verdict(period) | ({"return_period": period} if period else {})
                yield Layer(name, short, self.title(*title), unit, values[at], attributes)

        for variable, values in self.values.items():
            for at, period in enumerate(self.periods):
                yield from ends(variable, period, values[:, at])
        if self.flooding is not None:
            yield from ends(FLOODING, None, self.flooding)


def median_and_bounds(draws: np.ndarray, interval: float) -> np.ndarray:
    """From (2, draws, …), as in `Draws`, to the low bound, the value and the high bound.

    The value is the median of the best guesses. The bounds are the drawn models', and hold it.
    """
    shares = [(1 - interval) / 2, (1 + interval) / 2]

    def of_block(block: slice) -> np.ndarray:
        drawn, best = draws[..., block]
        # Weibull's positions make a further draw fall inside with just the stated probability.
        low, high = np.quantile(drawn, shares, axis=0, method="weibull")
        value = np.median(best, axis=0)
        return np.array([np.minimum(low, value), value, np.maximum(high, value)], np.float32)

    return np.concatenate(list(in_blocks(of_block, draws.shape[-1])), axis=-1)


def summarise(study: Study, draws: Draws, ground: Ground, wet_depth: float) -> HazardMaps:
    analysis = study.analysis
    values = {name: median_and_bounds(own, analysis.interval) for name, own in draws.values.items()}
    dry = (values["depth"] < wet_depth) | (values["depth"] == 0)
    for name, own in values.items():
        own[dry] = 0 if name == "depth" else np.nan
    wettings = median_and_bounds(draws.wettings, analysis.interval)[::-1]
    wettings[wettings < 1 / (BEYOND * analysis.return_periods[-1])] = np.nan
    facts = {"study": study.name, "interval": analysis.interval, "wet_depth": wet_depth}
    facts["floods_per_year"] = analysis.floods_per_year
    return HazardMaps(ground, analysis.return_periods, values, 1 / wettings, facts)


def save_draws(draws: Draws, periods: list[float], path: Path) -> None:
    """The depths and levels of every draw, from which two studies give their difference."""
    axes = ("model", "law", "return_period", "node")
    kept = {name: (axes, own, {"units": "m"}) for name, own in draws.values.items()}
    kept.pop("speed", None)
    named = {"model": ["drawn", "best"], "law": draws.laws, "return_period": periods}
    file = xr.Dataset(kept, named, {"format_version": 1})
    with atomic(path) as draft:
        file.to_netcdf(draft, encoding={name: {"zlib": True, "complevel": 1} for name in kept})
