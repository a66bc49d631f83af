"""Breaches whose place along a dyke differs from run to run.

Depth on a dyke jumps as a breach comes to cover the node, and no kriging over the inputs follows
that. So the runs are aligned on the breach, as in curve registration by landmarks (Ramsay and Li
1998). With s the place along the dyke, and m(x) and ℓ(x) the breach's middle and length,

    h(s, x) = within((s − m) / ℓ + ½, x)   where |s − m| < ℓ / 2,   and   beside(s, x)   elsewhere.

All of m, ℓ, `within` and `beside` are smooth in the inputs x, and are emulated apart. `within` is
held at a few stations from one end of the breach to the other, on each of some lines that run
along the dyke, side by side.

The first node past each end, the flank, keeps its bed but is often far deeper than the crest beyond
it. Left in `beside`, it would be a spike that moves with the breach, and that kriging would smear
over the whole crest. So the flanks are aligned too, and fade into `beside` over one more node.

References
----------
Ramsay, J. O. and Li, X. (1998). Curve registration. Journal of the Royal Statistical Society,
    Series B 60(2), 351–363.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from overbank.storage import stored

if TYPE_CHECKING:
    from overbank.maps.emulator import ConditionalField

STATIONS = 5  # along a breach, its ends included; stored emulators rest on this number
# The rest are judgements.
LOWERED = 0.02  # metres: a bed that ends this far below that of another run gave way
LINES = 32  # the dyke's width is cut into this many steps
FEWEST_RUNS, FEWEST_NODES, MOST_DYKES = 8, 8, 12
MOST_COVERED = 0.9  # a dyke that gives way as a whole is served by the regime alone
LEAST_UNBROKEN = 0.9  # the share of runs that must show one breach, and not several
WIDEST_GAP = 3  # within one breach, in units of the greatest spacing of nodes along the dyke


@dataclass(frozen=True)
class BreachAlignment:
    """The runs on one dyke: a connected set of nodes, at each of which some run lowers the bed."""

    nodes: np.ndarray  # in rising order
    along: np.ndarray  # s at each node, from 0 to 1
    lines: np.ndarray  # the line that each node lies on
    ends: np.ndarray  # (2, runs): s at the ends of each run's breach; NaN where the bed held
    beside: np.ndarray  # (nodes, runs): the heights, bridged over the breach and its flanks
    within: np.ndarray  # the heights in the breach, (lines × stations, runs), then on its flanks
    step: float  # the greatest spacing of nodes, in s

    @property
    def opened(self) -> np.ndarray:
        """The runs that have a breach."""
        return np.flatnonzero(np.isfinite(self.ends[0]))

    def of_runs(self, rows: np.ndarray) -> BreachAlignment:
        names = ("ends", "beside", "within")
        return replace(self, **{name: getattr(self, name)[:, rows] for name in names})

    def among(self, locations: np.ndarray) -> BreachAlignment:
        """With only the nodes among these locations, which are in rising order, numbered anew."""
        kept = np.isin(self.nodes, locations)
        rows = {name: getattr(self, name)[kept] for name in ("along", "lines", "beside")}
        return replace(self, nodes=np.searchsorted(locations, self.nodes[kept]), **rows)


@stored("Breach", lines="lanes")
@dataclass(frozen=True)
class BreachEmulator:
    """The emulators of m, ℓ and `within`. The field's own emulator gives `beside`."""

    nodes: np.ndarray
    along: np.ndarray
    lines: np.ndarray
    opens: np.ndarray  # per state: 0 if the bed held in all its runs
    middle: ConditionalField  # of m + 1, since an emulator of heights gives nothing below 0
    length: ConditionalField
    within: ConditionalField
    step: float = 0.0  # 0 in files of formats 1 and 2, which have no flanks

    def at(self, unit: np.ndarray, states: np.ndarray) -> Callable[[np.ndarray, np.ndarray], None]:
        """A function that cuts the breach of each point into the heights of some locations."""
        emulators = self.middle, self.length, self.within
        [middle], [length], within = (each.at(unit, states)(slice(None)) for each in emulators)
        length = length * (self.opens > 0)[states]
        split = len(within) // (STATIONS + 2) * STATIONS if self.step else len(within)
        profiles = within[:split].reshape(-1, STATIONS, len(unit))
        flanks = within[split:].reshape(-1, 2, len(unit))

        def cut(locations: np.ndarray, heights: np.ndarray) -> None:
            own = np.searchsorted(self.nodes, locations).clip(max=len(self.nodes) - 1)
            rows = np.flatnonzero(self.nodes[own] == locations)
            own = own[rows]
            offset = (self.along[own, None] + 1).astype(np.float32) - middle  # s − m
            past_end = np.abs(offset) - length / 2
            if self.step:
                node, point = np.nonzero((past_end < 1.5 * self.step) & (length > 0))
                share = (1.5 - past_end[node, point] / self.step).clip(max=1)
                flank = flanks[self.lines[own[node]], (offset[node, point] > 0).astype(int), point]
                heights[rows[node], point] += share * (flank - heights[rows[node], point])
            node, point = np.nonzero(past_end < 0)
            place = (offset[node, point] / length[point] + 0.5) * (STATIONS - 1)
            station, line = place.astype(int).clip(0, STATIONS - 2), self.lines[own[node]]
            before, after = profiles[line, station, point], profiles[line, station + 1, point]
            heights[rows[node], point] = before + (place - station) * (after - before)

        return cut


def align_breaches(
    places: np.ndarray, triangles: np.ndarray, lowered: np.ndarray, heights: np.ndarray
) -> list[BreachAlignment]:
    """One alignment for each dyke whose breach moves.

    `lowered` tells where the bed gave way. Like `heights`, it is (nodes, runs).
    """
    nodes = np.flatnonzero(lowered.any(axis=1))
    edges = triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
    links = coo_array((np.ones(triangles.size), edges), shape=(len(places),) * 2).tocsr()
    dykes = connected_components(links[nodes][:, nodes], directed=False)[1]
    alignments = []
    for dyke in np.argsort(-np.bincount(dykes), kind="stable")[:MOST_DYKES]:
        if len(own := nodes[dykes == dyke]) >= FEWEST_NODES:
            along, across = _coordinates(places[own])
            if (ends := _breach_ends(along, lowered[own])) is not None:
                alignments.append(_aligned(own, along, across, ends, heights[own]))
    return alignments


def _coordinates(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Along the dyke's principal axis, and across a cubic that follows its curve; from 0 to 1."""
    offsets = places - places.mean(axis=0)
    across, along = (offsets @ np.linalg.eigh(offsets.T @ offsets)[1]).T
    cubic = np.vander((along - along.min()) / np.ptp(along), 4)
    across = across - cubic @ np.linalg.lstsq(cubic, across)[0]
    return cubic[:, -2], (across - across.min()) / max(np.ptp(across), 1e-3 * np.ptp(along))


def _breach_ends(along: np.ndarray, lowered: np.ndarray) -> np.ndarray | None:
    """The ends of each run's breach; None unless the runs show single breaches that move."""
    order = np.argsort(along)
    along, step = along[order], np.diff(along[order]).max()
    runs = np.flatnonzero(lowered.any(axis=0))
    ends, unbroken = np.full((2, lowered.shape[1]), np.nan), 0
    for run in runs:
        fallen = along[lowered[order, run]]
        ends[:, run] = fallen[0] - step / 2, fallen[-1] + step / 2
        unbroken += np.diff(fallen).max(initial=0) <= WIDEST_GAP * step
    enough = len(runs) >= FEWEST_RUNS and unbroken >= LEAST_UNBROKEN * len(runs)
    return ends if enough and np.nanmean(ends[1] - ends[0]) < MOST_COVERED else None


def _aligned(
    nodes: np.ndarray, along: np.ndarray, across: np.ndarray, ends: np.ndarray, heights: np.ndarray
) -> BreachAlignment:
    middles, lines = np.unique(np.round(across * LINES) / LINES, return_inverse=True)
    places, heights = np.column_stack([along, across]), heights.T.copy()

    def nearest(allowed: np.ndarray, stations: np.ndarray) -> np.ndarray:
        """(lines, stations): the nearest allowed node to each."""
        tree = KDTree(places[allowed], balanced_tree=False, compact_nodes=False)
        return np.flatnonzero(allowed)[tree.query(np.dstack(np.meshgrid(stations, middles)))[1]]

    def between(limits: np.ndarray) -> np.ndarray:
        """(runs, nodes)."""
        return (along > limits[0, :, None]) & (along < limits[1, :, None])

    step = float(np.diff(np.sort(along)).max())
    outer_ends = ends + np.array([[-step], [step]])
    covered, disturbed = between(ends), between(outer_ends)
    usual = (heights * ~disturbed).sum(axis=0) / (~disturbed).sum(axis=0).clip(1)
    within = np.zeros((len(middles) * (STATIONS + 2), len(heights)), np.float32)
    for run in np.flatnonzero(covered.any(axis=1)):
        inside, own = covered[run], heights[run]
        stations = nearest(inside, np.linspace(ends[0, run], ends[1, run], STATIONS))
        flanks = nearest(inside if inside.all() else ~inside, ends[:, run])
        within[:, run] = own[np.append(stations, flanks)]
        # Bridge the gap with the usual depth, plus a line between its two ends.
        if not (gap := disturbed[run]).all():
            start, end = outer_ends[:, run]
            first, last = (own - usual)[nearest(~gap, outer_ends[:, run])][lines[gap]].T
            share = (along[gap] - start) / (end - start)
            own[gap] = (usual[gap] + first + share * (last - first)).clip(0)
    return BreachAlignment(nodes, along, lines, ends, np.ascontiguousarray(heights.T), within, step)
