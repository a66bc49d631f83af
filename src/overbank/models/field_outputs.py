"""A spatial model whose outputs Overbank reads from the fields that its runs keep."""

from abc import abstractmethod
from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np

from overbank.config.outputs import OVER_POLYGON, Output
from overbank.errors import OverbankError, located
from overbank.files import digest
from overbank.models.base import StoredRun
from overbank.models.kept_fields import KeptFields
from overbank.models.spatial import Series, SpatialModel, Spec
from overbank.models.time_series import arrival, sampled, time_above
from overbank.spatial.banks import describe_bank
from overbank.spatial.mesh import Mesh, Place, Region


class FieldOutputs(SpatialModel[Spec]):
    """It reads the outputs that have a point or a polygon; `kept` gives it a run's fields."""

    @abstractmethod
    def kept(self, run: StoredRun) -> KeptFields:
        """With every series that `needs_series` asks for."""

    def needs_series(self, output: Output) -> bool:
        """Nodes peak at different times, so the sum of their maxima is no volume that ever was."""
        statistic = output.statistic or "max"
        if output.at:
            return statistic not in ("max", "final", "time_of_max")
        return statistic != "final" and (self.variable_of(output), statistic) != ("area", "max")

    def max_depth(self, run: StoredRun) -> np.ndarray:
        return run.array("max_depth")

    def extract(self, run: StoredRun) -> dict[str, Any]:
        kept, values = self.kept(run), {}
        for name, place in self.places.items():
            with located(f"outputs.{name}"):
                values[name] = self._value(self.outputs[name], place, kept)
        return values

    def series(self, run: StoredRun) -> dict[str, Series]:
        return self.series_in(self.kept(run))

    def series_in(self, kept: KeptFields) -> dict[str, Series]:
        """Those that were kept at the points, and those that are declared over polygons."""
        return {
            name: (kept.times, self._series(self.outputs[name], place, kept))
            for name, place in self.places.items()
            if len(kept.times) > 1
            and (
                self.outputs[name].series
                or (isinstance(place, tuple) and kept.has_series_at(place))
            )
        }

    def banks(self, run: StoredRun) -> dict[str, str]:
        kept, notes = self.kept(run), {}
        for name, place in self.places.items():
            if not isinstance(place, Region):
                is_final = self.outputs[name].statistic == "final"
                if note := describe_bank(
                    kept.water(place, "final" if is_final else "max"), is_final
                ):
                    notes[name] = note
        return notes

    def cautions(self, run: StoredRun) -> dict[str, str]:
        kept, found = self.kept(run), {}
        for name, place in self.places.items():
            output = self.outputs[name]
            if output.statistic in (None, "max", "time_of_max"):
                nodes = place.nodes if isinstance(place, Region) else place[0][place[1] > 0]
                if caution := self._caution(kept, nodes, output):
                    found[name] = caution
        return found

    def map_caution(self, run: StoredRun) -> str | None:
        return self._caution(self.kept(run), np.arange(len(self.mesh().x)), Output())

    def check_output(self, output: Output, fields: Collection[str], has_printouts: bool) -> None:
        """Refuse an output that these of depth, level and speed cannot give."""
        kind, variable = self.spec.kind, self.variable_of(output)
        if variable not in (known := (*fields, *OVER_POLYGON)):
            raise OverbankError(
                f"the {kind} model gives no {variable}. Choose among {', '.join(known)}."
            )
        if not has_printouts and (output.statistic not in (None, "max") or variable == "volume"):
            raise OverbankError(
                f"the {kind} model gives only the maximum depth at each node, and nothing over "
                "time. Ask for the `max` of a depth, a level or an area."
            )

    @property
    def on_the_mesh(self) -> dict[str, Output]:
        return {
            name: output for name, output in self.outputs.items() if output.at or output.polygon
        }

    @cached_property
    def places(self) -> dict[str, Place | Region]:
        mesh, places = self.mesh(), {}  # the mesh first, or an output is blamed for its faults
        for name, output in self.on_the_mesh.items():
            with located(f"outputs.{name}"):
                places[name] = _locate(mesh, output)
        return places

    @cached_property
    def probes(self) -> tuple[np.ndarray, dict[str, tuple[Region, float]]]:
        """The nodes whose series the points need; and each polygon, with its wet depth."""
        corners, regions = [], {}
        for name, place in self.places.items():
            if isinstance(place, Region):
                regions[self.place_key(self.outputs[name])] = place, self.outputs[name].wet_depth
            else:
                corners.append(place[0])
        return np.unique(np.array(corners, int)), regions

    def place_key(self, output: Output) -> str:
        """Names the output's point or polygon, to ask a stored run for its series."""
        # Areas that were summed before `crs` told the mesh's unit are not in square metres.
        place = output.at or [output.polygon, output.wet_depth, self.mesh().scales is None]
        return digest(place)[:10]

    def _value(
        self, output: Output, place: Place | Region, kept: KeptFields
    ) -> float | list[float]:
        variable, statistic = self.variable_of(output), output.statistic or "max"
        if not self.needs_series(output):
            if isinstance(place, Region):
                flooded = place.flooded(kept.field("depth", statistic), output.wet_depth)
                return flooded[OVER_POLYGON.index(variable)]
            return float(kept.at_point(place, variable, statistic))
        times, values = kept.times, self._series(output, place, kept)
        match statistic:
            case "series":
                return sampled(times, values, output.times)
            case "time_of_max":  # as for an arrival, ground that stays dry gets the run's end
                return float(times[values.argmax() if np.ptp(values) else -1])
            case "arrival" | "time_above":
                assert output.threshold is not None
                measure = arrival if statistic == "arrival" else time_above
                return measure(times, values - output.threshold)
        return float(values.max())

    def _series(self, output: Output, place: Place | Region, kept: KeptFields) -> np.ndarray:
        variable = self.variable_of(output)
        if isinstance(place, Region):
            return kept.flooded(self.place_key(output))[:, OVER_POLYGON.index(variable)]
        return kept.at_point(place, variable, "series")

    def _caution(self, kept: KeptFields, nodes: np.ndarray, output: Output) -> str | None:
        """Why the maxima at those of these nodes that were flooded are no flood's peak, if so."""
        course = kept.course(nodes)
        allowed = output.allow_peak_at or self.as_configured.allow_peak_at
        # When the flood sets in is not known, so no peak is too early but the initial state.
        return course.caution(-np.inf, allowed) if course else None


def _locate(mesh: Mesh, output: Output) -> Place | Region:
    if output.at:
        return mesh.locate(*output.at)
    return mesh.region(output.polygon if isinstance(output.polygon, list) else None)
