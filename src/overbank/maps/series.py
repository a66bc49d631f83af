"""The emulator of a study's series in time, and their statistics.

A series is read at a point of a mesh or over a polygon, or is a list that the model returns. Each
is called a point here. Together they make one field, whose locations are each point's times in a
row. So that levels, speeds and other variables can share it, each point's values v become heights

    h = (v − floor) / scale,

where the scale is their standard deviation over all times and runs. A depth, a level or a speed has
a true floor, dry ground or rest, which is its least value and is treated as dry ground is on a map.
So has an output with a `min`. Any other gets a floor far below its values, which it never meets.

Each point keeps its own clock. In series.nc they share one axis, and a point is blank beyond its
own first and last times.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

from overbank import storage
from overbank.config.maps import FieldMethod
from overbank.config.outputs import Output
from overbank.maps.coarse.carry import CarriedField
from overbank.maps.coarse.fit import Twins, fit_with_coarse
from overbank.maps.coarse.transfer import Transfer
from overbank.maps.emulator import FieldEmulator, dried
from overbank.maps.fit import FieldFitter, FieldRuns
from overbank.maps.runs import FieldSource, Series, StudyRuns
from overbank.maps.statistics import FieldStatistics
from overbank.storage import stored

SERIES_FILE = "series_emulator.nc"
BANDS = (0.05, 0.25, 0.5, 0.75, 0.95)  # the quantiles that the report draws
UNITS = {"depth": "m", "level": "m", "speed": "m/s"}  # of the variables that have a true floor
# Judgements.
MOST_POINTS, MOST_TIMES = 200, 200
ON_THE_FLOOR = 0.01  # a height under this, in standard deviations, is the floor itself
FAR_BELOW = 2  # the floor of any other variable lies this many times its range under its values


@stored("SeriesEmulator")
@dataclass(frozen=True)
class SeriesEmulator:
    field: FieldEmulator | None  # None if the runs have no series
    names: list[str]  # for each point, the first output that is read there
    variables: list[str]
    units: list[str]
    times: np.ndarray  # (points, times); files of formats 1 and 2 have one row for all
    floors: np.ndarray
    scales: np.ndarray
    time_units: list[str] | None = None  # `step` for a list that has no clock; by default seconds

    def save(self, folder: Path) -> None:
        units = dict(zip(self.names, self.units, strict=True))
        storage.save(self, folder / SERIES_FILE, units, "Emulator of the series in time.")

    @staticmethod
    def load(folder: Path) -> "SeriesEmulator":
        return storage.load(folder / SERIES_FILE, SeriesEmulator)

    def dataset(
        self,
        by_law: Mapping[str, FieldStatistics],
        probabilities: Sequence[float],
        inputs: Sequence[str],
    ) -> xr.Dataset:
        """The statistics of the field in the points' own units, by law, point and time."""
        assert self.field
        clocks = np.broadcast_to(self.times, (len(self.names), self.times.shape[-1]))
        times, time_units = np.unique(clocks), self.time_units or ["s"] * len(self.names)

        def gathered(statistic: str, title: str, *axes: str) -> xr.DataArray:
            values = np.array([getattr(own, statistic) for own in by_law.values()])
            values = values.reshape(*values.shape[:-1], *clocks.shape)
            values = np.stack(
                [_on_axis(times, own, values[..., k, :]) for k, own in enumerate(clocks)], axis=-2
            )
            dimensions = ("law", *axes, "point", "time")
            return xr.DataArray(values, dims=dimensions, attrs={"long_name": title})

        floor, scale = (xr.DataArray(v, dims="point") for v in (self.floors, self.scales))
        with xr.set_options(keep_attrs=True):
            variables = {
                "mean": gathered("mean", "Mean") * scale + floor,
                "sd": gathered("sd", "Standard deviation") * scale,
                "quantiles": gathered("quantiles", "Quantiles", "probability") * scale + floor,
                "error": gathered("error", "Expected error of the emulator") * scale,
                "shapley": gathered("shapley", "Shapley effects", "input"),
            }
        coordinates = {
            "law": list(by_law),
            "probability": list(probabilities),
            "input": list(inputs),
            "point": self.names,
            "time": ("time", times, {"units": "s" if "s" in time_units else "step"}),
            "time_unit": ("point", time_units),
            "quantity": ("point", self.variables),
            "unit": ("point", self.units),
        }
        attributes = {
            "method": self.field.method,
            "cross_validation": json.dumps(self.field.scores),
            "coarse": json.dumps(self.field.coarse),
        }
        return xr.Dataset(variables, coordinates, attributes)


def fit_series(
    fine: StudyRuns,
    outputs: Mapping[str, Output],
    method: FieldMethod,
    wet_depth: float,
    tell: Callable[[str], None] = lambda done: None,
    coarse: StudyRuns | None = None,
) -> SeriesEmulator:
    """Fit the series of `outputs`, with the help of the `coarse` runs if they have them all."""
    names, times, values = gather_series(fine.source, fine.names, outputs, tell)
    if not names:
        return SeriesEmulator(None, [], [], [], *np.empty((3, 0)))
    chosen = [outputs[name] for name in names]
    variables = [_variable(fine.source, output) for output in chosen]
    scales = np.array([own.std() if np.ptp(own) else 1 for own in values])

    def as_heights(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(locations, runs), and the floor of each point."""
        for variable, own in zip(variables, values, strict=True):
            if variable == "depth":
                dried(own, wet_depth)
        floors = np.array(list(map(_floor, chosen, variables, values)))
        heights = (values - floors[:, None, None]) / scales[:, None, None]
        return dried(heights.reshape(times.size, -1).astype(np.float32), ON_THE_FLOOR), floors

    heights, floors = as_heights(values)
    fitter = FieldFitter(ON_THE_FLOOR, times.shape[1], tell=lambda done: tell(f"series: {done}"))
    kept = list(coarse.source.series(coarse.names)) if coarse else []
    field = None
    if coarse and all(name in found for found in kept for name in names):
        if (twins := Twins.of(fine.design, coarse.design)).are_enough:
            coarse_heights = as_heights(_at_times(kept, names, times))[0]
            carried = CarriedField(coarse.design, coarse_heights, Transfer.identity(times.size))
            field = fit_with_coarse(fitter, method, FieldRuns(fine.design, heights), carried, twins)
        else:
            tell(f"series: {twins.why_too_few}")
    return SeriesEmulator(
        field or fitter.fit(fine.design, heights, method),
        names,
        [variable or name for name, variable in zip(names, variables, strict=True)],
        list(map(_unit, chosen, variables)),
        times,
        floors,
        scales,
        ["s" if v or o.times or o.step else "step" for o, v in zip(chosen, variables, strict=True)],
    )


def gather_series(
    source: FieldSource,
    runs: Sequence[str],
    outputs: Mapping[str, Output],
    tell: Callable[[str], None] = lambda done: None,
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The outputs that name the series, their times (points, times), and (points, times, runs).

    A point's times are those of the run in which it ends first.
    """
    places: dict[object, str] = {}
    for name, output in outputs.items():
        if output.at or output.series:
            places.setdefault((output.at, source.variable_of(output)) if output.at else name, name)
    wanted = list(places.values())[:MOST_POINTS]
    kept = [{n: found[n] for n in wanted if n in found} for found in source.series(runs)]
    names = [name for name in wanted if all(name in found for found in kept)]
    if len(names) < len(places):
        left_out = f"those after the first {MOST_POINTS}, and any whose series a run did not keep"
        tell(f"series: {len(places) - len(names)} points are left out: {left_out}")
    if not names:
        return [], np.empty((0, 0)), np.empty((0, 0, len(runs)))
    clocks = [min((found[n][0] for found in kept), key=lambda clock: clock[-1]) for n in names]
    count = min(max(map(len, clocks)), MOST_TIMES)  # a shorter clock repeats some of its times
    times = np.array(
        [clock[np.linspace(0, len(clock) - 1, count).round().astype(int)] for clock in clocks],
        float,
    )
    return names, times, _at_times(kept, names, times)


def _at_times(
    kept: Sequence[Mapping[str, Series]], names: Sequence[str], times: np.ndarray
) -> np.ndarray:
    """(points, times, runs)."""
    pairs = zip(names, times, strict=True)
    return np.swapaxes([[np.interp(own, *found[n]) for found in kept] for n, own in pairs], 1, 2)


def _on_axis(times: np.ndarray, clock: np.ndarray, values: np.ndarray) -> np.ndarray:
    """From the `clock`, along the last axis of `values`, to these `times`; NaN beyond it."""
    clock, first = np.unique(clock, return_index=True)
    return np.apply_along_axis(
        lambda own: np.interp(times, clock, own, np.nan, np.nan), -1, values[..., first]
    )


def _variable(source: FieldSource, output: Output) -> str:
    """Empty for a list that the model returns."""
    return source.variable_of(output) if output.at or output.polygon else ""


def _floor(output: Output, variable: str, values: np.ndarray) -> float:
    if variable in UNITS:
        return values.min()
    far_below = values.min() - FAR_BELOW * np.ptp(values)
    # The `min` of another statistic, such as a time of arrival, is not the series' own.
    return max(far_below, output.min) if output.series and output.min is not None else far_below


def _unit(output: Output, variable: str) -> str:
    """The output's own unit is the variable's, unless its statistic is a time."""
    is_a_time = output.statistic in ("time_of_max", "arrival", "time_above")
    return UNITS.get(variable, "" if is_a_time else output.unit)
