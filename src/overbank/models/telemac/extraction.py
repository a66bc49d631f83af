"""The declared outputs: what they need of a run, and their values."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from overbank.config.outputs import SOURCES, Output
from overbank.errors import OverbankError, located
from overbank.files import digest
from overbank.models.base import StoredRun
from overbank.models.telemac import clock, printouts
from overbank.models.telemac.functions import UserFunction
from overbank.models.telemac.kept import KeptRun
from overbank.models.telemac.mesh import Mesh
from overbank.models.telemac.steering import Steering
from overbank.models.telemac.summary import Probes, extent
from overbank.models.telemac.variables import MAIN, canonical

_PEAKS = ("max", "time_of_max")
_ACCEPT = "add `from_printouts: true` to the output to accept a maximum that may be too low"


class Reading:
    """An output at a point or over a polygon."""

    def __init__(self, output: Output) -> None:
        self.output = output
        self.variable = canonical(output.variable or "depth")
        self.statistic = output.statistic or "max"
        self.kind = "points" if output.at else "regions"
        self.key = digest(output.at or [output.polygon, output.wet_depth])[:10]
        from_fields = ["final", *_PEAKS] if output.at else ["final"]
        self.needs_series = self.statistic not in from_fields and not self.is_envelope

    @property
    def is_envelope(self) -> bool:
        """The largest area is all the ground that was ever flooded, known at every step."""
        return (self.variable, self.statistic) == ("area", "max")

    @property
    def is_sparse_peak(self) -> bool:
        return self.statistic in _PEAKS and self.variable not in MAIN and not self.is_envelope


class Extraction:
    def __init__(
        self, outputs: Mapping[str, Output], constants: Mapping[str, Any], mesh: Callable[[], Mesh]
    ) -> None:
        self._outputs, self._constants, self._mesh = outputs, constants, mesh
        self._readings = {n: Reading(o) for n, o in outputs.items() if o.at or o.polygon}
        self._functions = {
            name: UserFunction(output.code, output.function, f"outputs.{name}.function")
            for name, output in outputs.items()
            if output.function
        }
        at_points = [r.variable for r in self._readings.values() if r.kind == "points"]
        self.others = sorted(set(at_points).difference(MAIN))
        self._demanding = {
            name: reading
            for name, reading in self._readings.items()
            if reading.needs_series or reading.variable in self.others
        }

    @cached_property
    def probes(self) -> Probes:
        probes = Probes()
        for name, reading in self._readings.items():
            output = reading.output
            with located(f"outputs.{name}"):
                if output.at:
                    probes.points[reading.key] = self._mesh().locate(*output.at)
                elif reading.key not in probes.regions:
                    corners = output.polygon if isinstance(output.polygon, list) else None
                    probes.regions[reading.key] = self._mesh().region(corners), output.wet_depth
        return probes

    def check(self, steering: Steering, names: list[str]) -> None:
        for name, output in self._outputs.items():
            if not any(getattr(output, source) for source in SOURCES):
                raise OverbankError(
                    f"outputs.{name}: say where it is read, with one of {', '.join(SOURCES)}. "
                    "For example: {variable: depth, statistic: max, at: [x, y]}."
                )
        for function in self._functions.values():
            function.uses(names)
        every_step = steering.number(clock.PERIOD, 1) == 1
        every_step &= not clock.has_finite_volumes(steering)
        for name, reading in self._readings.items():
            with located(f"outputs.{name}"):
                if reading.variable in self.others:
                    printouts.mnemonic_of(steering, reading.variable)
                if reading.is_sparse_peak and not (every_step or reading.output.from_printouts):
                    raise OverbankError(
                        f"TELEMAC follows no maximum of {reading.variable} between printouts. "
                        f"Set {clock.PERIOD} = 1, or {_ACCEPT}."
                    )
        _ = self.probes

    def lacks(self, values: Mapping[str, Any], may_reread: bool = True) -> str | None:
        rereads = may_reread and values["results"]
        for name, reading in self._demanding.items():
            variable = values["own"].get(reading.variable, reading.variable)
            kept = values["printed"] if rereads else values["others"]
            if reading.variable in self.others and variable not in kept:
                return f"{name} needs {reading.variable}, which was not kept"
            if reading.needs_series and not rereads and reading.key not in values[reading.kind]:
                return f"{name} needs a series that was not kept"
        return None

    def values(self, stored: StoredRun) -> dict[str, Any]:
        run = self._open(stored)
        values: dict[str, Any] = {}
        for name, output in self._outputs.items():
            if output.listing:
                values[name] = int(output.listing in run.listing)
            elif output.function:
                value = self._functions[name].call(run, {**self._constants, **stored.inputs})
                values[name] = np.asarray(value).tolist()
            else:
                with located(f"outputs.{name}"):
                    values[name] = self._value(run, self._readings[name])
        return values

    def series(self, stored: StoredRun) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        run = self._open(stored)
        at_points = {name: r for name, r in self._readings.items() if r.kind == "points"}
        if stored.values["results"] and any(
            reading.key not in stored.values["points"] for reading in at_points.values()
        ):
            run.reread(self.probes, self.others)
        found = {name: run.series(r.key, r.variable) for name, r in at_points.items()}
        return {name: (run.times, values) for name, values in found.items() if values is not None}

    def _open(self, stored: StoredRun) -> KeptRun:
        if reason := self.lacks(stored.values):
            raise OverbankError(f"A stored run is not enough: {reason}. Run `snakemake` again.")
        run = KeptRun(stored, self._mesh())
        if self.lacks(stored.values, may_reread=False):
            run.reread(self.probes, self.others)
        return run

    def _value(self, run: KeptRun, reading: Reading) -> float | list[float]:
        if reading.needs_series:
            return self._from_series(run, reading)
        if reading.kind == "regions":
            depth = run.field("depth", reading.statistic)
            area, volume = extent(depth, *self.probes.regions[reading.key])
            return area if reading.variable == "area" else volume
        nodes, weights = self.probes.points[reading.key]
        exact = reading.statistic == "final" or reading.output.from_printouts
        if not exact and np.isin(nodes[weights > 0], run.sparse_nodes(reading.variable)).any():
            raise OverbankError(
                f"the bed moves at this point, which hides its highest {reading.variable} from "
                f"this TELEMAC. Move the point, or {_ACCEPT}. Neither needs a new run."
            )
        return self._at_point(run, reading, reading.statistic)

    def _at_point(self, run: KeptRun, reading: Reading, statistic: str) -> float:
        nodes, weights = self.probes.points[reading.key]
        if statistic == "time_of_max":  # ground that stayed dry has no such time
            wet = weights * (run.field("depth")[nodes] > 0)
            if not wet.any():
                return float(run.times[-1])
            weights = wet / wet.sum()
        return float(run.field(reading.variable, statistic)[nodes] @ weights)

    def _from_series(self, run: KeptRun, reading: Reading) -> float | list[float]:
        output, times, values = reading.output, run.times, run.series(reading.key, reading.variable)
        assert values is not None
        if reading.statistic == "series":
            return sampled(times, values, output.times)
        if reading.statistic in _PEAKS:
            return float((values if reading.statistic == "max" else times)[values.argmax()])
        assert output.threshold is not None
        if reading.variable in MAIN and values.max() <= output.threshold:
            # The threshold may have been passed between two printouts: the solver's peak tells.
            when, peak = (self._at_point(run, reading, name) for name in reversed(_PEAKS))
            at = np.searchsorted(times, when)
            times, values = np.insert(times, at, when), np.insert(values, at, peak)
        measure = arrival if reading.statistic == "arrival" else time_above
        return measure(times, values - output.threshold)


def sampled(times: np.ndarray, values: np.ndarray, wanted: list[float] | None) -> list[float]:
    if not wanted:
        return values.tolist()
    slack = 1e-6 * abs(times[-1])  # files hold times in single precision
    if min(wanted) < times[0] - slack or max(wanted) > times[-1] + slack:
        raise OverbankError(f"`times` must lie within the run, {times[0]:g} to {times[-1]:g} s.")
    return np.interp(wanted, times, values).tolist()


def arrival(times: np.ndarray, excess: np.ndarray) -> float:
    """When `excess`, linear between printouts, first passes zero; if never, the run's end."""
    if not (excess > 0).any():
        return float(times[-1])
    first = int(np.argmax(excess > 0))
    around = slice(max(first - 1, 0), first + 1)
    return float(np.interp(0, excess[around], times[around]))


def time_above(times: np.ndarray, excess: np.ndarray) -> float:
    above, size = np.maximum(excess, 0), np.abs(excess)
    shares = (above[1:] + above[:-1]) / np.maximum(size[1:] + size[:-1], np.finfo(float).tiny)
    return float(shares @ np.diff(times))
