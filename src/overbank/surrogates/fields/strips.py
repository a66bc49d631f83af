"""Strips of the mesh whose bed gives way over a stretch that differs from run to run.

Depth on a dyke jumps as a breach comes to cover the node, and no kriging over the inputs follows
that. So the runs are aligned on the stretch, as in curve registration (Ramsay and Li 1998). That
gives three smooth fields: where the stretch lies, the depth beside it, and the depth along it.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

STATIONS = 5  # along a stretch, its ends included
FEWEST_RUNS, FEWEST_NODES, MOST_STRIPS = 8, 8, 12
MOST_COVERED = 0.9  # a strip that gives way as a whole is served by the regime alone
LEAST_UNBROKEN = 0.9  # the share of runs that must show one stretch, and not several
LANES = 32


@dataclass(frozen=True)
class Strip:
    nodes: np.ndarray  # in rising order
    along: np.ndarray  # from 0 to 1
    across: np.ndarray  # likewise
    ends: np.ndarray  # (2, runs): of each run's stretch; NaN where the bed held

    def of_runs(self, rows: np.ndarray) -> "Strip":
        return replace(self, ends=self.ends[:, rows])

    def among(self, locations: np.ndarray) -> "Strip":
        """Numbered as in these locations, which are in rising order."""
        kept = np.isin(self.nodes, locations)
        nodes = np.searchsorted(locations, self.nodes[kept])
        return Strip(nodes, self.along[kept], self.across[kept], self.ends)

    def covered(self) -> np.ndarray:
        return (self.along[:, None] > self.ends[0]) & (self.along[:, None] < self.ends[1])

    def opened(self) -> np.ndarray:
        return np.flatnonzero(self.covered().any(axis=0))

    def beside(self, heights: np.ndarray) -> np.ndarray:
        """The strip's heights, bridged over each stretch from the nodes at its two ends."""
        covered = self.covered()
        usual = (heights * ~covered).sum(axis=1) / (~covered).sum(axis=1).clip(1)
        bridged = heights.copy()
        for run in np.flatnonzero(covered.any(axis=0) & ~covered.all(axis=0)):
            inside, (start, end) = covered[:, run], self.ends[:, run]
            sides = self._nearest(~inside, np.array([start, end]), self.across[inside])
            first, last = (heights[:, run] - usual)[sides].T
            share = (self.along[inside] - start) / (end - start)
            bridged[inside, run] = (usual[inside] + first + share * (last - first)).clip(0)
        return bridged

    def within(self, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each node's lane; and the heights at each lane's stations, in the `opened` runs."""
        across, lanes = np.unique(np.round(self.across * LANES) / LANES, return_inverse=True)
        covered, found = self.covered(), []
        for run in self.opened():
            stations = np.linspace(*self.ends[:, run], STATIONS)
            found.append(heights[self._nearest(covered[:, run], stations, across).ravel(), run])
        return lanes, np.column_stack(found)

    def _nearest(self, allowed: np.ndarray, along: np.ndarray, across: np.ndarray) -> np.ndarray:
        """(across, along): the nearest allowed node to each of these places."""
        tree = KDTree(np.column_stack([self.along, self.across])[allowed])
        return np.flatnonzero(allowed)[tree.query(np.dstack(np.meshgrid(along, across)))[1]]


def find_strips(
    places: np.ndarray, triangles: np.ndarray, nodes: np.ndarray, moved: np.ndarray
) -> list[Strip]:
    """`moved` (nodes, runs) tells where the bed changed; `nodes` are those where it ever did."""
    edges = triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
    links = coo_array((np.ones(triangles.size), edges), shape=(len(places),) * 2).tocsr()
    parts = connected_components(links[nodes][:, nodes], directed=False)[1]
    sizes = np.bincount(parts)
    large = [part for part in np.argsort(-sizes, kind="stable") if sizes[part] >= FEWEST_NODES]
    found = (_strip(places, nodes[parts == p], moved[parts == p]) for p in large[:MOST_STRIPS])
    return [strip for strip in found if strip]


def _strip(places: np.ndarray, nodes: np.ndarray, moved: np.ndarray) -> Strip | None:
    if len(runs := np.flatnonzero(moved.any(axis=0))) < FEWEST_RUNS:
        return None
    offsets = places[nodes] - places[nodes].mean(axis=0)
    across, along = (offsets @ np.linalg.eigh(offsets.T @ offsets)[1]).T
    across = across - np.polynomial.Polynomial.fit(along, across, 3)(along)  # the strip may bend
    across = (across - across.min()) / max(np.ptp(across), 1e-3 * np.ptp(along))
    along = (along - along.min()) / np.ptp(along)
    step = np.diff(np.sort(along)).max()
    ends, unbroken = np.full((2, moved.shape[1]), np.nan), 0
    for run in runs:
        fallen = np.sort(along[moved[:, run]])
        ends[:, run] = fallen[0] - step / 2, fallen[-1] + step / 2
        unbroken += np.diff(fallen).max(initial=0) <= 3 * step
    strip = Strip(nodes, along, across, ends)
    shifts = strip.covered()[:, runs].mean() < MOST_COVERED
    return strip if shifts and unbroken >= LEAST_UNBROKEN * len(runs) else None
