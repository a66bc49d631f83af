"""Strips of the mesh whose bed gives way over a stretch that differs from run to run.

Depth on a dyke jumps as a breach comes to cover the node, and no kriging over the inputs follows
that. So the runs are aligned on the stretch, as in curve registration (Ramsay and Li 1998). That
gives three smooth fields: where the stretch lies, the depth beside it, and the depth within it.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

STATIONS = 5  # along a stretch, its ends included
LANES = 32  # at most, side by side across a strip
FEWEST_RUNS, FEWEST_NODES, MOST_STRIPS = 8, 8, 12
MOST_COVERED = 0.9  # a strip that gives way as a whole is served by the regime alone
LEAST_UNBROKEN = 0.9  # the share of runs that must show one stretch, and not several


@dataclass(frozen=True)
class Strip:
    nodes: np.ndarray  # in rising order
    along: np.ndarray  # each node's place, from 0 to 1
    lanes: np.ndarray  # each node's lane
    ends: np.ndarray  # (2, runs): of each run's stretch; NaN where the bed held
    beside: np.ndarray  # (nodes, runs): the heights, bridged over the stretch from its two ends
    within: np.ndarray  # (lanes × stations, runs): the heights in the stretch

    @property
    def opened(self) -> np.ndarray:
        return np.flatnonzero(np.isfinite(self.ends[0]))

    def of_runs(self, rows: np.ndarray) -> "Strip":
        names = ("ends", "beside", "within")
        return replace(self, **{name: getattr(self, name)[:, rows] for name in names})

    def among(self, locations: np.ndarray) -> "Strip":
        """Numbered as in these locations, which are in rising order."""
        kept = np.isin(self.nodes, locations)
        rows = {name: getattr(self, name)[kept] for name in ("along", "lanes", "beside")}
        return replace(self, nodes=np.searchsorted(locations, self.nodes[kept]), **rows)


def find_strips(
    places: np.ndarray, triangles: np.ndarray, lowered: np.ndarray, heights: np.ndarray
) -> list[Strip]:
    """`lowered` tells where the bed gave way; like `heights`, it is (nodes, runs)."""
    nodes = np.flatnonzero(lowered.any(axis=1))
    edges = triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
    links = coo_array((np.ones(triangles.size), edges), shape=(len(places),) * 2).tocsr()
    parts = connected_components(links[nodes][:, nodes], directed=False)[1]
    strips = []
    for part in np.argsort(-np.bincount(parts), kind="stable")[:MOST_STRIPS]:
        if len(own := nodes[parts == part]) >= FEWEST_NODES:
            along, across = _coordinates(places[own])
            if (ends := _stretches(along, lowered[own])) is not None:
                strips.append(_aligned(own, along, across, ends, heights[own]))
    return strips


def _coordinates(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Along the strip and across it, each from 0 to 1."""
    offsets = places - places.mean(axis=0)
    across, along = (offsets @ np.linalg.eigh(offsets.T @ offsets)[1]).T
    bend = np.vander((along - along.min()) / np.ptp(along), 4)
    across = across - bend @ np.linalg.lstsq(bend, across)[0]
    return bend[:, -2], (across - across.min()) / max(np.ptp(across), 1e-3 * np.ptp(along))


def _stretches(along: np.ndarray, lowered: np.ndarray) -> np.ndarray | None:
    """The ends of each run's stretch, if these are breaches that shift."""
    order = np.argsort(along)
    along, step = along[order], np.diff(along[order]).max()
    runs = np.flatnonzero(lowered.any(axis=0))
    ends, unbroken = np.full((2, lowered.shape[1]), np.nan), 0
    for run in runs:
        fallen = along[lowered[order, run]]
        ends[:, run] = fallen[0] - step / 2, fallen[-1] + step / 2
        unbroken += np.diff(fallen).max(initial=0) <= 3 * step
    enough = len(runs) >= FEWEST_RUNS and unbroken >= LEAST_UNBROKEN * len(runs)
    return ends if enough and np.nanmean(ends[1] - ends[0]) < MOST_COVERED else None


def _aligned(
    nodes: np.ndarray, along: np.ndarray, across: np.ndarray, ends: np.ndarray, heights: np.ndarray
) -> Strip:
    middles, lanes = np.unique(np.round(across * LANES) / LANES, return_inverse=True)
    places, heights = np.column_stack([along, across]), heights.T.copy()

    def nearest(allowed: np.ndarray, stations: np.ndarray) -> np.ndarray:
        """(lanes, stations): the nearest allowed node to each."""
        tree = KDTree(places[allowed], balanced_tree=False, compact_nodes=False)
        return np.flatnonzero(allowed)[tree.query(np.dstack(np.meshgrid(stations, middles)))[1]]

    covered = (along > ends[0, :, None]) & (along < ends[1, :, None])
    usual = (heights * ~covered).sum(axis=0) / (~covered).sum(axis=0).clip(1)
    within = np.zeros((len(middles) * STATIONS, len(heights)), np.float32)
    for run in np.flatnonzero(covered.any(axis=1)):
        inside, (start, end), own = covered[run], ends[:, run], heights[run]
        within[:, run] = own[nearest(inside, np.linspace(start, end, STATIONS))].ravel()
        if not inside.all():
            first, last = (own - usual)[nearest(~inside, ends[:, run])][lanes[inside]].T
            share = (along[inside] - start) / (end - start)
            own[inside] = (usual[inside] + first + share * (last - first)).clip(0)
    return Strip(nodes, along, lanes, ends, np.ascontiguousarray(heights.T), within)
