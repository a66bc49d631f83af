"""The emulator of the maximum depth at every node, from a study's runs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from overbank import storage
from overbank.maps.emulator import FieldEmulator
from overbank.maps.mesh_runs import MapFitter
from overbank.maps.runs import FieldSource
from overbank.spatial.layers import Ground
from overbank.storage import stored
from overbank.surrogates.kriging_surrogate import KrigingSurrogate

MAP_FILE = "map_emulator.nc"
CHECKS_AT_ONCE = 50  # so that many checking runs take no more memory than the fit


@stored("MapEmulator")
@dataclass(frozen=True)
class MapEmulator:
    field: FieldEmulator
    ground: Ground
    check_runs: int
    check_error: np.ndarray | None  # per node: the RMSE against those runs
    missed_peaks: str = "{}"  # JSON: why a run's maximum depth is no flood's peak, to how many runs

    def save(self, folder: Path) -> None:
        storage.save(self, folder / MAP_FILE, {"depth": "m"}, "Emulator of the maximum depth.")

    @staticmethod
    def load(folder: Path) -> "MapEmulator":
        return storage.load(folder / MAP_FILE, MapEmulator)


def fit_map(
    fitter: MapFitter, surrogate: KrigingSurrogate, check_runs: Sequence[str], check_x: np.ndarray
) -> MapEmulator:
    """Fit the map, and set it against any checking runs, whose inputs are `check_x`."""
    field, source, names = fitter.fit("depth"), fitter.fine.source, fitter.fine.names
    error = _check_error(field, surrogate, source, check_runs, check_x) if check_runs else None
    missed = source.missed_peaks(names)
    for caution, count in missed.items():
        fitter.tell(
            f"warning: in {count} of {len(names)} runs, the map is no flood's peak: {caution}"
        )
    return MapEmulator(field, fitter.ground, len(check_runs), error, json.dumps(missed))


def _check_error(
    field: FieldEmulator,
    surrogate: KrigingSurrogate,
    source: FieldSource,
    runs: Sequence[str],
    x: np.ndarray,
) -> np.ndarray:
    """At each node, the RMSE of the prediction against runs that it was not fitted to."""
    squares = np.zeros(len(field.wet_runs))
    for start in range(0, len(runs), CHECKS_AT_ONCE):
        some = slice(start, start + CHECKS_AT_ONCE)
        depths = source.max_fields(runs[some], "depth").T
        depths[depths < field.given_regime.wet_depth] = 0
        squares += ((field.predict(surrogate, x[some])[0] - depths) ** 2).sum(0)
    return np.sqrt(squares / len(runs))
