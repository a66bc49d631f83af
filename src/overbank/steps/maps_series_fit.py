"""Fit the emulator of the series in time at the declared points."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from overbank.campaign.case import open_runs
from overbank.config.maps import FieldMethod
from overbank.config.outputs import Output
from overbank.config.study import Study
from overbank.models.telemac.variables import canonical
from overbank.steps.maps_emulators import SeriesEmulator
from overbank.steps.progress import say
from overbank.steps.run_table import input_array, read_runs
from overbank.surrogates.fields.fit import Fitter, design_of
from overbank.surrogates.model import Surrogate

MOST_POINTS, MOST_TIMES = 200, 200
UNITS = {"depth": "m", "level": "m", "speed": "m/s"}  # each has a floor: dry ground, or rest
FILM = 0.01  # of a series' standard deviation


def run(study: Study, folder: Path, method: FieldMethod, wet_depth: str) -> None:
    surrogate, runs = Surrogate.load(folder / "surrogate.nc"), read_runs(study, folder)
    design, rows = design_of(surrogate, input_array(study, runs), runs)
    names, times, values = read_series(study, runs["run"].iloc[rows])
    outputs = [study.outputs[name] for name in names]
    variables = [_variable(output) for output in outputs]
    floors, scales = np.zeros((2, len(names)))
    for point, (variable, own) in enumerate(zip(variables, values, strict=True)):
        if variable == "depth":
            own[own < float(wet_depth)] = 0
        floors[point] = own.min() - (0 if variable in UNITS else 2 * np.ptp(own))
        scales[point] = own.std() if np.ptp(own) else 1
    field = None
    if names:
        heights = (values - floors[:, None, None]) / scales[:, None, None]
        fitter = Fitter(FILM, len(times), tell=lambda done: say(study, f"series: {done}"))
        field = fitter.fit(design, heights.reshape(-1, len(rows)).astype(np.float32), method)
    units = list(map(_unit, outputs))
    SeriesEmulator(field, names, variables, units, times, floors, scales).save(folder)


def read_series(study: Study, runs: Sequence[str]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The outputs that name the series, times that every run covers, and (points, times, runs)."""
    places: dict[object, str] = {}
    for name, output in study.outputs.items():
        if output.at:
            places.setdefault((output.at, _variable(output)), name)
    wanted = list(places.values())[:MOST_POINTS]
    model: Any
    model, stored = open_runs(study, runs)
    kept = [{n: found[n] for n in wanted if n in found} for found in map(model.series, stored)]
    names = [name for name in wanted if all(name in found for found in kept)]
    if len(names) < len(places):
        left_out = f"those after the first {MOST_POINTS}, and any whose series a run did not keep"
        say(study, f"series: {len(places) - len(names)} points are left out: {left_out}")
    if not names:
        return [], np.empty(0), np.empty((0, 0, len(runs)))
    clocks = [found[names[0]][0] for found in kept]
    times = min(clocks, key=lambda clock: clock[-1]).astype(float)
    times = times[np.unique(np.linspace(0, len(times) - 1, MOST_TIMES).round().astype(int))]
    values = [[np.interp(times, *found[name]) for found in kept] for name in names]
    return names, times, np.swapaxes(values, 1, 2)


def _variable(output: Output) -> str:
    return canonical(output.variable or "depth")


def _unit(output: Output) -> str:
    of_the_variable = output.statistic in (None, "max", "final", "series")
    return UNITS.get(_variable(output), output.unit * of_the_variable)
