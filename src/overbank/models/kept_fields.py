"""What is kept of a run's fields, from one pass over its printouts, and how it is read back.

Every node keeps its maxima and its final state, so that such an output, declared later, needs no
run. Series are kept only at the corners around the declared points, and as sums over the declared
polygons. Beds and levels are kept as heights over the mesh's bed, which all runs share: dry ground
is then all zeros, and takes next to no room, while a bed that differs between runs stays exact.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from overbank.models import peaks
from overbank.models.base import RunFailed
from overbank.spatial.banks import FILM, WET, Water, water_at
from overbank.spatial.mesh import Mesh, Place, Region
from overbank.spatial.results.frames import Frame

_BED_MOVED = 1e-3  # metres: a smaller change is the rounding of single precision


def summarise(
    times: np.ndarray,
    frames: Iterable[Frame],
    datum: np.ndarray,
    nodes: np.ndarray,
    regions: Sequence[tuple[Region, float]],
) -> dict[str, np.ndarray]:
    """`datum` is the mesh's bed. Series are kept at `nodes`, and over regions with a wet depth."""
    size = len(datum)
    depth_peak, level_peak, speed_peak = (_Peak(size, times[-1]) for _ in range(3))
    late = peaks.late_time(times[0], times[-1])
    late_place = np.interp(late, times, np.arange(len(times)))
    late_level, at_nodes, flooded = np.zeros(size), [], []
    for index, (time, frame) in enumerate(zip(times, frames, strict=True)):
        _require_finite(frame, time)
        depth = np.maximum(frame.depth, 0)  # some schemes leave small negative depths
        bed = np.zeros(size) if frame.bed is None else frame.bed - datum
        bed[np.abs(bed) < _BED_MOVED] = 0
        speed = np.zeros(size) if frame.speed is None else np.where(depth > WET, frame.speed, 0)
        if index == 0:
            first_bed, first_level, moved = bed, bed + depth, np.zeros(size, bool)
        moved |= np.abs(bed - first_bed) > _BED_MOVED
        depth_peak.see(depth, time, depth > 0)
        level_peak.see(bed + depth, time, depth > WET)
        speed_peak.see(speed, time, speed > 0)
        late_level += max(0, 1 - abs(index - late_place)) * (bed + depth)
        at_nodes.append([depth[nodes], bed[nodes], speed[nodes]])
        flooded.append([region.flooded(depth, wet_depth) for region, wet_depth in regions])

    max_depth, max_speed = depth_peak.value.clip(0), speed_peak.value.clip(0)
    if frame.peak_depth is not None:  # where the bed moved, it is not known over which one it stood
        max_depth = np.maximum(max_depth, np.where(moved, 0, frame.peak_depth))
    if frame.peak_speed is not None:
        max_speed = np.maximum(max_speed, np.where(max_depth > WET, frame.peak_speed, 0))
    is_lifted = moved & np.isfinite(level_peak.value)
    fields = {
        "max_depth": max_depth,
        "max_bed": np.where(is_lifted, level_peak.value - max_depth, bed),  # so, with it, the level
        "max_speed": max_speed,
        "final_depth": depth,
        "final_bed": bed,
        "final_speed": speed,
        "first_level": first_level,
        "late_gain": bed + depth - late_level,
        "time_of_level": level_peak.time,
        "time_of_speed": speed_peak.time,
    }
    fields |= dict(zip(_SERIES, np.swapaxes(at_nodes, 0, 1), strict=True))
    return {name: values.astype(np.float32) for name, values in fields.items()} | {
        "times": times,
        "nodes": nodes,
        "flooded": np.reshape(flooded, (len(times), len(regions), 2)),  # area, then volume
    }


_SERIES = ("series_depth", "series_bed", "series_speed")


class _Peak:
    """The greatest value so far at each node, and when it came; `end` where none did."""

    def __init__(self, size: int, end: float) -> None:
        self.value, self.time = np.full(size, -np.inf), np.full(size, end, float)

    def see(self, values: np.ndarray, time: float, counts: np.ndarray) -> None:
        higher = counts & (values > self.value)
        self.value[higher], self.time[higher] = values[higher], time


def _require_finite(frame: Frame, time: float) -> None:
    for name, values in vars(frame).items():
        if values is not None and not np.isfinite(values).all():
            quantity = name.replace("_", " ")
            raise RunFailed(f"the run diverged: its {quantity} is not finite at {time:g} s")


class KeptFields:
    """The arrays of `summarise`, each read when first wanted. `regions` names its regions."""

    def __init__(
        self, read: Callable[[str], np.ndarray], mesh: Mesh, regions: Sequence[str] = ()
    ) -> None:
        self.array, self._mesh, self._regions = cache(read), mesh, list(regions)

    @classmethod
    def of(cls, arrays: Mapping[str, Any], mesh: Mesh, regions: Sequence[str] = ()) -> "KeptFields":
        return cls(arrays.__getitem__, mesh, regions)

    @property
    def times(self) -> np.ndarray:
        return self.array("times")

    def field(self, variable: str, statistic: str) -> np.ndarray:
        """The `max` or `final` depth, level, speed or bed at every node."""
        if variable == "level":
            return self.field("bed", statistic) + self.field("depth", statistic)
        values = self.array(f"{statistic}_{variable}")
        return self._mesh.bed + values if variable == "bed" else values

    def has_series_at(self, place: Place) -> bool:
        return bool(np.isin(place[0], self.array("nodes")).all())

    def water(self, place: Place, statistic: str) -> Water:
        """At a point: the `max`, the `final` state or the `series`."""
        corners, weights = place
        depths = self._at_corners("depth", corners, statistic)
        beds = self._mesh.bed[corners] + self._at_corners("bed", corners, statistic)
        return water_at(weights, beds + depths, depths)

    def at_point(self, place: Place, variable: str, statistic: str) -> np.ndarray:
        """`statistic` is as for `water`, or `time_of_max`, which is that of the wet corners."""
        if statistic == "time_of_max":
            times = self.array("time_of_speed" if variable == "speed" else "time_of_level")
            return self.water(place, "max").mean(times[place[0]])
        water = self.water(place, statistic)
        if variable == "speed":
            return water.mean(self._at_corners("speed", place[0], statistic)) * (water.depth > 0)
        return water.level if variable == "level" else water.depth

    def flooded(self, region: str) -> np.ndarray:
        """(times, 2): the flooded area, and the volume."""
        return self.array("flooded")[:, self._regions.index(region)]

    def course(self, nodes: np.ndarray) -> peaks.Course | None:
        """That of the level at those of these nodes that were flooded, if any was."""
        flooded = nodes[self.array("max_depth")[nodes] > FILM[0]]
        if not len(flooded) or len(self.times) < 2:
            return None

        def at(*names: str) -> np.ndarray:
            return np.sum([self.array(name)[flooded] for name in names], axis=0)

        return peaks.Course(
            peak=at("max_bed", "max_depth"),
            time_of_peak=at("time_of_level"),
            first=at("first_level"),
            late_gain=at("late_gain"),
            final=at("final_bed", "final_depth"),
            tolerance=peaks.LEVEL_TOLERANCE,
            start=self.times[0],
            end=self.times[-1],
            share=peaks.MAP_SHARE,
        )

    def _at_corners(self, variable: str, corners: np.ndarray, statistic: str) -> np.ndarray:
        if statistic == "series":
            corners = np.searchsorted(self.array("nodes"), corners)
        return self.array(f"{statistic}_{variable}")[..., corners]
