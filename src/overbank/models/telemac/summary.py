"""What is kept of a run, from one pass over its results: fields per node, and series."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from overbank.models.base import RunFailed
from overbank.models.telemac import variables
from overbank.spatial import selafin
from overbank.spatial.banks import WET
from overbank.spatial.mesh import Region
from overbank.spatial.thinning.lift import Lift
from overbank.spatial.variables import MAIN

EVERY_NODE = slice(None)

Fields = Mapping[str, np.ndarray]


@dataclass
class Probes:
    """Where series are wanted. Keys are stable names, which a stored run can be asked for."""

    points: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    regions: dict[str, tuple[Region, float]] = field(default_factory=dict)  # and the wet depth
    lift: Lift | None = None  # for a thinned run, whose points and regions are on the fine mesh

    def read(
        self, frame: Fields, names: Sequence[str], nodes: np.ndarray | slice
    ) -> list[np.ndarray]:
        """These variables of a frame, at nodes that are numbered as the probes number them."""
        if not self.lift:
            return [variables.field(frame, name, nodes) for name in names]
        whole = {n: variables.field(frame, n, EVERY_NODE) for n in {*names, "level", "depth"}}
        water = self.lift.water(whole["level"], whole["depth"], nodes)
        return [variables.lifted(self.lift, water, name, whole[name], nodes) for name in names]

    def extents(self, frame: Fields) -> list[tuple[float, float]]:
        """The flooded area and the volume of water in each region."""
        if not self.regions:
            return []
        (depth,) = self.read(frame, ["depth"], EVERY_NODE)
        held = self.lift.conserved(frame["H"], depth) if self.lift else depth
        return [(r.area(depth, wet), r.volume(held)) for r, wet in self.regions.values()]

    def contents(self) -> dict[str, Any]:
        """What a run's record says of its series. Release 0.1.0 kept none by corner."""
        return {"points": list(self.points), "regions": list(self.regions), "by_corner": True}


def mnemonics_of(header: selafin.Header, own: Mapping[str, str]) -> list[str]:
    """`own` names the case's tracers."""
    return [own.get(name.upper()) or variables.mnemonic(name) for name in header.variables]


def frames_of(reader: selafin.Reader, own: Mapping[str, str]) -> Iterator[tuple[float, Fields]]:
    """Frames keyed by mnemonic."""
    names = mnemonics_of(reader.header, own)
    for time, fields in reader.frames():
        yield time, dict(zip(names, fields.values(), strict=False))


def summarise(
    frames: Iterable[tuple[float, Fields]],
    probes: Probes,
    others: Collection[str] = (),
    skip_first: bool = False,
    late: float = np.inf,
) -> dict[str, np.ndarray]:
    """`others` are variables besides the main ones. `skip_first` leaves the start out of maxima.

    The level is also kept from the last printout that is not after the time `late`, nor the final
    one. It tells whether the water was still rising at the end.
    """
    names = [*MAIN, *others]
    corners = np.array([nodes for nodes, _ in probes.points.values()], int).reshape(-1, 3)
    times: list[float] = []
    at_points, in_regions = [], []
    peaks = _Peaks(others)
    frame: Fields = {}
    for time, following in frames:
        if len(times) == 1 or (times and times[-1] <= late):
            late_level = {"late_time": np.array(times[-1]), "late_level": frame["S"].copy()}
        frame = following
        _require_sound(frame, time, others)
        if times or not skip_first:
            peaks.see(frame, time)
        times.append(time)
        at_points.append(probes.read(frame, names, corners))
        in_regions.append(probes.extents(frame))
    if len(times) < 2:
        raise RunFailed("TELEMAC printed no result after its start")
    finals = {f"final_{name}": variables.field(frame, name, EVERY_NODE) for name in names}
    fields = peaks.maxima(frame) | late_level | finals
    return {name: values.astype(values.dtype.type) for name, values in fields.items()} | {
        "times": np.array(times),
        "corners": np.array(at_points),  # (time, variable, point, corner)
        "regions": np.array(in_regions).reshape(len(times), -1, 2),  # (time, region, area|volume)
    }


def _require_sound(frame: Fields, time: float, others: Collection[str]) -> None:
    for name in ("H", "U", "V", "S", "B", "MAXZ", *others):
        if name not in frame:
            raise RunFailed(f"TELEMAC printed no variable {name}, only {', '.join(frame)}")
        if not np.isfinite(frame[name]).all():
            raise RunFailed(f"the run diverged: {name} is not finite at {time:g} s")


class _Peaks:
    """The solver's own maxima, completed from printouts where it keeps none."""

    def __init__(self, others: Collection[str]) -> None:
        self.others = others
        self.start: dict[str, np.ndarray] = {}
        self.seen: dict[str, np.ndarray] = {}

    def see(self, frame: Fields, time: float) -> None:
        depth, bed = frame["H"], frame["B"]
        if not self.start:
            self.start = {name: variables.field(frame, name, EVERY_NODE).copy() for name in MAIN}
            self.start["bed"], self.moved = bed.copy(), np.zeros(len(bed), bool)
        self.moved |= bed != self.start["bed"]
        wet = depth > WET
        self._raise("level", np.where(wet, frame["S"], -np.inf))
        self._raise("depth", np.where(wet, depth, 0))
        for name in self.others:
            when = self.seen.setdefault(f"time_of_{name}", np.full(len(bed), time))
            when[frame[name] > self.seen.get(name, np.inf)] = time
            self._raise(name, frame[name])

    def _raise(self, name: str, values: np.ndarray) -> None:
        self.seen[name] = np.maximum(self.seen.get(name, values), values)

    def maxima(self, last: Fields) -> dict[str, np.ndarray]:
        """`sparse_` arrays list the nodes whose maximum only printouts tell."""
        start, seen, moved = self.start, self.seen, self.moved
        top_bed = np.maximum(start["bed"], last["B"])
        if "MAXH" in last:
            depth, sparse_depth = last["MAXH"], np.zeros_like(moved)
        else:
            depth, sparse_depth = np.maximum(last["MAXZ"] - top_bed, 0), moved
        depth = np.maximum(depth, seen["depth"])
        # MAXZ starts at the initial bed, so it misses all water that stays below that in a breach.
        hidden = moved & (last["MAXZ"] <= start["bed"])
        level = np.maximum(np.where(hidden, last["B"], last["MAXZ"]), seen["level"])
        speed = np.maximum(last["MAXV"], np.where(start["depth"] > WET, start["speed"], 0))
        return {
            "max_depth": depth,
            "max_level": level,
            "max_speed": speed,
            "first_level": start["level"],
            "time_of_level": last["TMXZ"],
            "time_of_speed": last["TMXV"],
            "sparse_depth": np.flatnonzero(sparse_depth),
            "sparse_level": np.flatnonzero(hidden & (depth > 0)),
            **{f"max_{name}": seen[name] for name in self.others},
            **{f"time_of_{name}": seen[f"time_of_{name}"] for name in self.others},
        }
