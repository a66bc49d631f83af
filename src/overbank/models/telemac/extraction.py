"""The declared outputs: what they need of a run, and their values."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from overbank.config.outputs import OVER_POLYGON, SOURCES, Output, PeakAt, allows
from overbank.errors import OverbankError, located
from overbank.files import digest
from overbank.models.base import StoredRun
from overbank.models.peaks import LEVEL_TOLERANCE, TOLERANCE, UNREACHED, Course, late_gain
from overbank.models.telemac import clock, printouts
from overbank.models.telemac.functions import UserFunction
from overbank.models.telemac.kept import KeptRun
from overbank.models.telemac.steering import Steering
from overbank.models.telemac.summary import Probes
from overbank.models.telemac.variables import OF_THE_GROUND, canonical
from overbank.models.time_series import arrival, sampled, time_above
from overbank.spatial.banks import describe_bank
from overbank.spatial.mesh import Mesh
from overbank.spatial.thinning.lift import Lift
from overbank.spatial.variables import MAIN

_PEAKS = ("max", "time_of_max")
_OF_THE_LEVEL = ("depth", "level", *OVER_POLYGON)  # these rise and fall with it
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
    def is_peak(self) -> bool:
        return self.statistic in _PEAKS

    @property
    def is_sparse_peak(self) -> bool:
        return self.is_peak and self.variable not in MAIN and not self.is_envelope


class Extraction:
    def __init__(
        self,
        outputs: Mapping[str, Output],
        constants: Mapping[str, Any],
        mesh: Callable[[], Mesh],
        lift: Callable[[], Lift | None] = lambda: None,
    ) -> None:
        """A thinned model gives its `lift`, and its outputs are read on the fine `mesh`."""
        self._lift = lift
        self._outputs, self._constants, self._mesh = outputs, constants, mesh
        self._readings = {n: Reading(o) for n, o in outputs.items() if o.at or o.polygon}
        self._functions = {
            name: UserFunction(output.code, output.function, f"outputs.{name}.function")
            for name, output in outputs.items()
            if output.function
        }
        at_points = [r.variable for r in self._readings.values() if r.kind == "points"]
        self.others = sorted(set(at_points).difference(MAIN))
        self.peaks = {name: reading for name, reading in self._readings.items() if reading.is_peak}
        self._demanding = {
            name: reading
            for name, reading in self._readings.items()
            if reading.needs_series or reading.variable in self.others
        }

    @cached_property
    def probes(self) -> Probes:
        probes = Probes(lift=self._lift())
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

    def shortfall(self, stored: StoredRun) -> str | None:
        """As `lacks`, and for a run of 0.1.0, whose series may have been misread as it ran."""
        if reason := self.lacks(stored.values):
            return reason
        if stored.values["results"] or stored.values.get("by_corner") or not self._demanding:
            return None
        return self._misread(KeptRun(stored, self._mesh(), self._lift()))

    def _misread(self, run: KeptRun) -> str | None:
        for name, reading in self._demanding.items():
            if reading.needs_series and self._series(run, reading) is None:
                if reading.kind == "regions":
                    return f"{name} needs a series in metres, and it was kept in the mesh's unit"
                return f"{name} is on a bank, and its series was kept with dry ground averaged in"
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
        at_points = {name: r for name, r in self._readings.items() if r.kind == "points"}
        run = self._open(stored, wanted=at_points.values())
        found = {name: self._series(run, reading) for name, reading in at_points.items()}
        return {name: (run.times, values) for name, values in found.items() if values is not None}

    def banks(self, stored: StoredRun) -> dict[str, str]:
        """The outputs whose point is dry or on a bank in this run, and what that means for each."""
        run, notes = self._open(stored), {}
        for name, reading in self._readings.items():
            if reading.kind == "points" and reading.variable not in OF_THE_GROUND:
                statistic = "final" if reading.statistic == "final" else "max"
                water = run.water(self.probes.points[reading.key], statistic)
                if note := describe_bank(water, statistic == "final"):
                    notes[name] = note
        return notes

    def cautions(self, stored: StoredRun, onset: float, allowed: PeakAt | None) -> dict[str, str]:
        """The maxima that are no flood's peak. `allowed` serves outputs that say nothing."""
        # The kept fields can judge a level, which spares reading a large result file again.
        by_fields = _OF_THE_LEVEL if stored.values.get("by_corner") else ()
        wanted = (reading for reading in self.peaks.values() if reading.variable not in by_fields)
        run, found = self._open(stored, wanted), {}
        for name, reading in self.peaks.items():
            if said := self._caution(run, reading, onset, reading.output.allow_peak_at or allowed):
                found[name] = said
        return found

    def _caution(
        self, run: KeptRun, reading: Reading, onset: float, allowed: PeakAt | None
    ) -> str | None:
        course, since = self._course(run, reading), onset
        # Water may run fastest early in a flood's rise, and a tracer has a timing of its own.
        if reading.variable not in _OF_THE_LEVEL and not self._surges(run, reading, onset):
            since = -np.inf
        said = course.caution(since, allowed) if course else None
        if reading.kind == "regions" or reading.variable in OF_THE_GROUND:
            return said
        place = self.probes.points[reading.key]
        if said == UNREACHED:  # unless the flood has passed it by, as beside a held level
            return None if run.is_on_its_way(place) is False else said
        is_dry = not run.water(place, "max").corner_depths.any()
        if is_dry and not allows(allowed, "end") and run.is_on_its_way(place):
            return UNREACHED
        return said

    def _surges(self, run: KeptRun, reading: Reading, onset: float) -> bool:
        """Whether this is a speed in a steady case, or where the start-up set the highest level."""
        if reading.variable != "speed":
            return False
        level = self._course(run, Reading(reading.output.model_copy(update={"variable": "level"})))
        is_start_up = level and level.at_start(onset) and not level.is_initial
        return onset == np.inf or bool(is_start_up)

    def _course(self, run: KeptRun, reading: Reading) -> Course | None:
        """None where no water came. Depth goes by the level, which also rises below a quay."""
        variable = "level" if reading.variable == "depth" else reading.variable
        times, series = run.times, run.series(reading.key, variable, self.probes)
        counted, depth = run.first_counted, np.inf
        first, gain = (
            (None, None) if series is None else (series[counted], late_gain(times, series))
        )
        if reading.kind == "regions":
            if series is None:
                return run.flooded_course(self.probes.regions[reading.key][0].nodes)
            if np.ptp(series) <= TOLERANCE * series.max():  # as the area between upright banks
                return None
            top = counted + series[counted:].argmax()
            peak, when, final = series[top], times[top], series[-1]
        else:
            place = self.probes.points[reading.key]
            highest = run.water(place, "max")
            peak, when, final = (run.value(place, variable, name) for name in (*_PEAKS, "final"))
            turned_back = reading.variable != "level" and not highest.depth and peak > final
            if variable in OF_THE_GROUND or turned_back or not highest.corner_depths.any():
                return None
            depth = highest.corner_depths.max() if variable == "level" else depth
            if series is None and variable == "level":
                fields = run.first_level(), run.late_gain()
                first, gain = (None if at is None else highest.mean(at[place[0]]) for at in fields)
        return Course(
            peak=np.asarray(peak),
            time_of_peak=np.asarray(when),
            first=first,
            late_gain=gain,
            final=np.asarray(final),
            tolerance=LEVEL_TOLERANCE if variable == "level" else TOLERANCE * abs(peak),
            start=times[0],
            end=times[-1],
            depth=depth,
        )

    def _series(self, run: KeptRun, reading: Reading) -> np.ndarray | None:
        return run.series(reading.key, reading.variable, self.probes)

    def _open(self, stored: StoredRun, wanted: Iterable[Reading] = ()) -> KeptRun:
        """A kept result file is read again if it must be, or if it has a `wanted` series."""
        if reason := self.shortfall(stored):
            raise OverbankError(f"A stored run is not enough: {reason}. Run `snakemake` again.")
        run = KeptRun(stored, self._mesh(), self._lift())
        if stored.values["results"] and (
            self.lacks(stored.values, may_reread=False)
            or self._misread(run)
            or any(self._series(run, reading) is None for reading in wanted)
        ):
            run.reread(self.probes, self.others)
        return run

    def _value(self, run: KeptRun, reading: Reading) -> float | list[float]:
        if reading.needs_series:
            return self._from_series(run, reading)
        if reading.kind == "regions":
            region, wet_depth = self.probes.regions[reading.key]
            if reading.variable == "volume":
                return run.final_volume(region)
            return region.area(run.field("depth", reading.statistic), wet_depth)
        nodes, weights = self.probes.points[reading.key]
        exact = reading.statistic == "final" or reading.output.from_printouts
        if not exact and np.isin(nodes[weights > 0], run.sparse_nodes(reading.variable)).any():
            raise OverbankError(
                f"the bed moves at this point, which hides its highest {reading.variable} from "
                f"this TELEMAC. Move the point, or {_ACCEPT}. Neither needs a new run."
            )
        return self._at_point(run, reading, reading.statistic)

    def _at_point(self, run: KeptRun, reading: Reading, statistic: str) -> float:
        return run.value(self.probes.points[reading.key], reading.variable, statistic)

    def _from_series(self, run: KeptRun, reading: Reading) -> float | list[float]:
        output, times, values = reading.output, run.times, self._series(run, reading)
        assert values is not None
        if output.times or reading.statistic != "series":  # nothing is known of a spin-up
            times, values = times[run.first_counted :], values[run.first_counted :]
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
