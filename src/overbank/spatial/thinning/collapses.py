"""Half-edge collapses: a node is merged into a neighbour, which stays where it is."""

from dataclasses import dataclass

import numpy as np

from overbank.spatial.thinning.costs import Quadrics
from overbank.spatial.thinning.outline import Outline
from overbank.spatial.thinning.triangles import edges, quality

MOST_NEIGHBOURS = 10
# A gap in a crest costs as that change of bed under so many triangles. One within a few times
# the cost of a cell is the ground's own roughness.
_GAP_WEIGHT, _NOISE = 1000, 3
_CHUNK = 2000  # nodes at a time, so that the arrays fit the processor's cache


@dataclass(frozen=True)
class Collapses:
    quadrics: Quadrics
    outline: Outline
    worst_allowed: np.ndarray  # the least quality of a new triangle at each node

    def best(self, triangles: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each node's cheapest target, and its cost, which is infinite if it has none."""
        corners = triangles.ravel()
        degree = np.bincount(corners, minlength=len(self.worst_allowed))
        is_asked = np.zeros(len(degree), bool)
        is_asked[nodes] = True
        facing = np.flatnonzero(is_asked[corners])
        facing = facing[np.argsort(corners[facing], kind="stable")]
        first = np.cumsum(degree[nodes]) - degree[nodes]
        start, end = edges(triangles)

        targets, costs = nodes.copy(), np.full(len(nodes), np.inf)
        for size in np.unique(degree[nodes][degree[nodes] > 1]):
            alike = np.flatnonzero(degree[nodes] == size)
            for rows in np.array_split(alike, 1 + len(alike) // _CHUNK):
                ring = facing[first[rows] + np.arange(size)[:, None]]
                targets[rows], costs[rows] = self._best(nodes[rows], start[ring], end[ring], degree)
        return targets, costs

    def _best(
        self, nodes: np.ndarray, start: np.ndarray, end: np.ndarray, degree: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """`start` and `end` are (edges, nodes): the ring of edges that face each node."""
        outline, (x, y, _) = self.outline, self.quadrics.points
        on_wall = outline.holds[nodes]
        targets = np.where(on_wall, outline.following[nodes], start)
        targets[0] = np.where(on_wall, outline.preceding[nodes], start[0])

        # A target joins each edge of the ring in a new triangle, but for the edges that it ends.
        apex = targets[:, None]
        is_new = (start != apex) & (end != apex)
        at_x, at_y = x[apex], y[apex]
        shapes = quality(x[start] - at_x, y[start] - at_y, x[end] - at_x, y[end] - at_y)
        # The solver has no free velocity in a triangle whose three corners are on walls.
        is_walled = outline.holds[start] & outline.holds[end] & ~on_wall & outline.holds[apex]
        worst = np.where(is_new, np.where(is_walled, 0, shapes), 1).min(axis=1)

        neighbours = degree[targets] + len(start) - np.where(on_wall, 1, 4)
        allowed = worst >= self.worst_allowed[nodes]
        allowed &= neighbours <= np.maximum(MOST_NEIGHBOURS, degree[targets])
        allowed[:, on_wall] &= outline.room_without(nodes[on_wall]) >= 0
        costs = self.quadrics.cost(nodes, targets) + self._gap_cost(nodes, targets, start, end)
        costs = np.where(allowed, costs / worst.clip(1e-9), np.inf)
        best = costs.argmin(axis=0), np.arange(len(nodes))
        return targets[best], costs[best]

    def _gap_cost(
        self, nodes: np.ndarray, targets: np.ndarray, start: np.ndarray, end: np.ndarray
    ) -> np.ndarray:
        """The cost of a gap in a crest, or of a sill in a channel, which is a crest upside down.

        One gap floods a whole plain, however little of the bed it moves. A node is part of a crest
        up to the highest level at which it alone joins two stretches of higher ground in its ring.
        """
        quadrics, outline = self.quadrics, self.outline
        on_wall, bed = outline.holds[nodes], quadrics.points[2]
        gaps = np.zeros(targets.shape)
        for sign in (1, -1):
            at_start, at_end, own = sign * bed[start], sign * bed[end], sign * bed[nodes]
            last = sign * bed[np.where(on_wall, outline.preceding[nodes], nodes)]
            levels = np.minimum(np.vstack([at_start, last]), own) - _NOISE * quadrics.cell_cost
            stretches = ((at_start < levels[:, None]) & (at_end >= levels[:, None])).sum(axis=1)
            # A wall closes the ring, and holds water back as high ground does.
            first = sign * bed[outline.following[nodes]]
            stretches += on_wall & (last < levels if sign > 0 else first >= levels)
            crest = np.where(stretches > 1, levels, -np.inf).max(axis=0)
            gaps += np.maximum(crest - sign * bed[targets], 0)
        return _GAP_WEIGHT * quadrics.importance[nodes] * gaps**2


def independent(triangles: np.ndarray, nodes: np.ndarray, count: int) -> np.ndarray:
    """Those of `nodes` that a pass through them in order would take, never taking two neighbours.

    Their collapses share no triangle, and so can all be made at once (Blelloch et al. 2012).
    """
    rank = np.full(count, -1)
    rank[nodes] = np.arange(len(nodes))
    start, end = (rank[ends] for ends in edges(triangles))
    rivals = (start >= 0) & (end >= 0)
    earlier, later = np.minimum(start, end)[rivals], np.maximum(start, end)[rivals]
    is_open, is_taken = np.ones(len(nodes), bool), np.zeros(len(nodes), bool)
    while is_open.any():
        wins = is_open.copy()
        wins[later] = False
        is_taken |= wins
        is_open &= ~wins
        is_open[later[wins[earlier]]] = False
        undecided = is_open[earlier] & is_open[later]
        earlier, later = earlier[undecided], later[undecided]
    return nodes[is_taken]
