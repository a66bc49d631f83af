"""A stored run, as outputs and users' functions read it."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from overbank.errors import OverbankError
from overbank.models.base import StoredRun
from overbank.models.peaks import LAST_SHARE, LEVEL_TOLERANCE, MAP_SHARE, Course, late_time
from overbank.models.telemac.summary import EVERY_NODE, Probes, frames_of, summarise
from overbank.models.telemac.variables import ENVELOPES, canonical, lifted, value_in
from overbank.spatial import selafin
from overbank.spatial.banks import FILM, WET, Water, water_at
from overbank.spatial.mesh import Mesh, Place, Region
from overbank.spatial.thinning.lift import Lift
from overbank.spatial.variables import MAIN

RESULTS = "results.slf"
_EXTENTS = ["area", "volume"]
_PREFIXES = {"max": "max", "final": "final", "time_of_max": "time_of"}
_FLAT = 0.025  # metres: a triangle whose bed varies less has no bank


class KeptRun:
    """With a `lift`, the run is a thinned one, and is read on `mesh`, which is the fine one."""

    def __init__(self, run: StoredRun, mesh: Mesh, lift: Lift | None = None) -> None:
        self.inputs, self.mesh = run.inputs, mesh
        self._run, self._lift = run, lift
        self._lifted: dict[str, np.ndarray] = {}
        self._contents: Mapping[str, Any] = run.values
        self._arrays: dict[str, np.ndarray] = {}

    @cached_property
    def listing(self) -> str:
        with self._run.open("run.log") as file:
            return file.read().decode("latin-1")

    @property
    def times(self) -> np.ndarray:
        """The times of the printouts, in seconds."""
        return self._array("times")

    @property
    def first_counted(self) -> int:
        """The first printout that counts: not the initial state, if a spin-up is left out."""
        return int(self._contents["skip_first"])

    def field(self, variable: str = "depth", statistic: str = "max") -> np.ndarray:
        """`max`, `final` or `time_of_max` at every node."""
        return self._field(variable, statistic, EVERY_NODE)

    def _field(self, variable: str, statistic: str, nodes: np.ndarray | slice) -> np.ndarray:
        name = self._name(variable)
        if statistic not in _PREFIXES or name not in self._variables:
            raise OverbankError(
                f"a run keeps {', '.join(_PREFIXES)} of {', '.join(self._variables)}, and no "
                f"{statistic} of {variable}. Declare an output of that variable."
            )
        if (name, statistic) == ("depth", "time_of_max"):
            name = "level"
        return self._at_nodes(_PREFIXES[statistic], name, nodes)

    def at(self, x: float, y: float, variable: str = "depth", statistic: str = "max") -> float:
        """`max`, `final` or `time_of_max` at a point, as an output there would give it."""
        return self.value(self.mesh.locate(x, y), variable, statistic)

    def value(self, place: Place, variable: str, statistic: str) -> float:
        name, at_corners = self._name(variable), self._field(variable, statistic, place[0])
        is_final = statistic == "final" and name not in ENVELOPES
        water = self.water(place, "final" if is_final else "max")
        if statistic != "time_of_max":
            return float(value_in(water, name, at_corners))
        # Ground that stayed dry has no such time; a level is that of the water beside it.
        is_wet = water.corner_depths.any() if name == "level" else water.depth > 0
        return float(water.mean(at_corners) if is_wet else self.times[-1])

    def water(self, place: Place, statistic: str) -> Water:
        """At its highest (`max`), or at the end (`final`)."""
        nodes, weights = place
        return water_at(weights, *(self._field(n, statistic, nodes) for n in ("level", "depth")))

    def final_volume(self, region: Region) -> float:
        depth = self.field("depth", "final")
        if self._lift:
            depth = self._lift.conserved(self._array("final_depth"), depth)
        return region.volume(depth)

    def first_level(self) -> np.ndarray | None:
        """At every node, the level at the first printout that counts, if it was kept."""
        return self._at_nodes("first", "level") if self._contents.get("by_corner") else None

    def late_gain(self) -> np.ndarray | None:
        """At every node, the rise in level over the last share of the run, if it was kept."""
        if not self._contents.get("by_corner"):
            return None
        start, end = self.times[[0, -1]]
        gain = self.field("level", "final") - self._at_nodes("late", "level")
        return gain * LAST_SHARE * (end - start) / (end - self._array("late_time"))

    def flooded_course(self, nodes: np.ndarray | slice = EVERY_NODE) -> Course | None:
        """The level at those of these nodes that ever held more than a film, if any did."""
        depths = self.field("depth")
        flooded = np.arange(len(depths))[nodes][depths[nodes] > FILM[0]]
        if not len(flooded):
            return None
        first, gain = self.first_level(), self.late_gain()
        return Course(
            peak=self.field("level")[flooded],
            time_of_peak=self.field("level", "time_of_max")[flooded],
            first=None if first is None else first[flooded],
            late_gain=None if gain is None else gain[flooded],
            final=self.field("level", "final")[flooded],
            tolerance=LEVEL_TOLERANCE,
            start=self.times[0],
            end=self.times[-1],
            share=MAP_SHARE,
        )

    def is_on_its_way(self, place: Place) -> bool | None:
        """Whether the nearest water that the run has raised still rises, and might get here.

        None if no water was raised, or if the run kept too little to tell.
        """
        if not self._raised:
            return None
        nodes, tree, reach = self._raised
        corners, weights = place
        x, y, ground = (weights @ of[corners] for of in (self.mesh.x, self.mesh.y, self.mesh.bed))
        nearest = nodes[tree.query([x, y])[1]]
        return bool(reach[nearest] > ground and self._joins(nearest, corners, reach[nearest]))

    def _joins(self, node: int, others: np.ndarray, level: float) -> bool:
        """Whether ground below this level leads from the node to any of the others."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        is_low = self.field("level", "final") - self.field("depth", "final") < level
        edges = self.mesh.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
        edges = edges[is_low[edges].all(axis=1)]
        graph = coo_array((np.ones(len(edges), bool), edges.T), shape=(len(is_low),) * 2)
        basin = connected_components(graph, directed=False)[1]
        return bool(basin[node] in basin[others])

    @cached_property
    def _raised(self) -> tuple[np.ndarray, Any, np.ndarray] | None:
        """The raised nodes, their search tree, and the level after as long a run again."""
        from scipy.spatial import KDTree

        first, gain, final = self.first_level(), self.late_gain(), self.field("level", "final")
        if first is None or gain is None:
            return None
        peak = self.field("level")
        if not len(nodes := np.flatnonzero(peak > first + FILM[0])):
            return None
        is_rising = (gain > LEVEL_TOLERANCE) & (final >= peak - LEVEL_TOLERANCE)
        places = np.column_stack([self.mesh.x[nodes], self.mesh.y[nodes]])
        tree = KDTree(places, balanced_tree=False, compact_nodes=False)
        return nodes, tree, np.where(is_rising, final + gain / LAST_SHARE, -np.inf)

    def sparse_nodes(self, variable: str) -> np.ndarray:
        """Where a moving bed hid the maximum from the solver, so that printouts had to tell it."""
        name = self._name(variable)
        nodes = self._array(f"sparse_{name}") if name in ("depth", "level") else np.empty(0, int)
        if self._lift and len(nodes):
            return np.flatnonzero(np.isin(self._lift.thinning.corners(), nodes).any(axis=1))
        return nodes

    def series(self, key: str, variable: str, probes: Probes) -> np.ndarray | None:
        """At a point or over a region of `probes`, if the run kept enough to tell it."""
        name = self._name(variable)
        kind, names = ("points", self._variables) if name not in _EXTENTS else ("regions", _EXTENTS)
        if key not in self._contents[kind] or name not in names:
            return None
        at, column = self._contents[kind].index(key), names.index(name)
        by_corner = self._contents.get("by_corner")
        if kind == "regions":  # 0.1.0 measured them in the mesh's own unit
            in_metres = by_corner or self.mesh.scales is None
            return self._array(kind)[:, at, column] if in_metres else None
        if not by_corner:
            return self._off_banks(self._array(kind)[:, :, at], name, probes.points[key])
        corners = self._array("corners")[:, :, at]
        depths, levels = corners[:, MAIN.index("depth")], corners[:, MAIN.index("level")]
        if name in ENVELOPES:
            depths, levels = np.maximum.accumulate(depths), np.maximum.accumulate(levels)
        return value_in(water_at(probes.points[key][1], levels, depths), name, corners[:, column])

    def _off_banks(self, series: np.ndarray, name: str, place: Place) -> np.ndarray | None:
        """0.1.0 kept means over all three corners, which hold unless a shore lay among them."""
        nodes, weights = (values[place[1] > 0] for values in place)
        depth, level = series[:, MAIN.index("depth")], series[:, MAIN.index("level")]
        values = series[:, self._variables.index(name)]
        final_bed = self.field("level", "final")[nodes] - self.field("depth", "final")[nodes]
        beds = np.array([self.mesh.bed[nodes], final_bed])
        if np.ptp(beds, axis=1).max() <= _FLAT:
            return values
        dry = depth <= WET * weights.min()
        if not (dry | (level > beds.max() + WET)).all():
            return None
        return np.where(dry, final_bed.min(), values) if name == "level" else values

    def reread(self, probes: Probes, others: list[str]) -> None:
        """Summarise the kept result file afresh, for outputs declared since the run."""
        contents = self._contents
        others = [*dict.fromkeys([*contents["others"], *map(self._name, others)])]
        late = late_time(*self.times[[0, -1]])
        with self._run.open(RESULTS) as file:
            frames = frames_of(selafin.Reader(file), contents["own"])
            self._arrays = summarise(frames, probes, others, contents["skip_first"], late)
        self._lifted = {}
        self._contents = {**contents, **probes.contents(), "others": others}

    @property
    def _variables(self) -> list[str]:
        return [*MAIN, *self._contents["others"]]

    def _name(self, variable: str) -> str:
        return self._contents["own"].get(variable.upper()) or canonical(variable)

    def _at_nodes(
        self, prefix: str, name: str, nodes: np.ndarray | slice = EVERY_NODE
    ) -> np.ndarray:
        key = f"{prefix}_{name}"
        if not self._lift:
            return self._array(key)[nodes]
        if nodes is not EVERY_NODE:
            return self._on_fine_mesh(self._lift, prefix, name, nodes)
        if key not in self._lifted:
            self._lifted[key] = self._on_fine_mesh(self._lift, prefix, name, nodes)
        return self._lifted[key]

    def _on_fine_mesh(
        self, lift: Lift, prefix: str, name: str, nodes: np.ndarray | slice
    ) -> np.ndarray:
        values = self._array(f"{prefix}_{name}")
        if prefix in ("first", "late"):  # only their level is kept
            return lift.water(values, np.maximum(values - lift.coarse_bed, 0), nodes).level
        state = "final" if prefix == "final" and name not in ENVELOPES else "max"
        water = lift.water(self._array(f"{state}_level"), self._array(f"{state}_depth"), nodes)
        if prefix == "time_of":
            return water.mean(values[lift.thinning.corners(nodes)])
        return lifted(lift, water, name, values, nodes)

    def _array(self, name: str) -> np.ndarray:
        if name not in self._arrays:
            self._arrays[name] = self._run.array(name)
        return self._arrays[name]
