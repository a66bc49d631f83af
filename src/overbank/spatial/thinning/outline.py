"""The walls and islands of a mesh while it is thinned. Their nodes only slide along them."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from overbank.spatial.thinning.costs import Quadrics
from overbank.spatial.thinning.triangles import NO_TWIN, edges, twins

INSIDE = -1
_MOST_STRAY = 0.9  # how far a wall may move, in lengths of the shortest fine edge there
_WALL_FACTOR = 8.0  # moving a wall by that length costs as much as so many cells of flat ground


class Outline:
    def __init__(self, triangles: np.ndarray, quadrics: Quadrics) -> None:
        self._x, self._y = x, y = quadrics.points[:2]
        start, end = edges(triangles)
        lengths = np.sqrt((x[end] - x[start]) ** 2 + (y[end] - y[start]) ** 2).clip(1e-9)
        shortest = np.full(len(x), np.inf)
        np.minimum.at(shortest, start, lengths)
        np.minimum.at(shortest, end, lengths)
        outer = twins(triangles) == NO_TWIN
        start, end, lengths = start[outer], end[outer], lengths[outer]

        self.following, self.preceding = np.full((2, len(x)), INSIDE)
        self.following[start], self.preceding[end] = end, start
        self.holds = self.following != INSIDE
        self.corners = self._corners(start, end)
        # For the edge that starts at each node: how much further it may move from the fine wall.
        self._room = np.zeros(len(x))
        cell = np.minimum(shortest[start], shortest[end])
        self._room[start] = _MOST_STRAY * cell
        scale = _WALL_FACTOR * quadrics.cell_cost / (cell * lengths)
        normal = [scale * (y[end] - y[start]), scale * (x[start] - x[end])]
        quadrics.add(np.column_stack([start, end]), normal)

    def room_without(self, nodes: np.ndarray) -> np.ndarray:
        """The room left to the edge that would replace each node's two; negative if it has none."""
        before, after = self.preceding[nodes], self.following[nodes]
        ex, ey = self._x[after] - self._x[before], self._y[after] - self._y[before]
        dx, dy = self._x[nodes] - self._x[before], self._y[nodes] - self._y[before]
        along = ((dx * ex + dy * ey) / np.maximum(ex * ex + ey * ey, 1e-300)).clip(0, 1)
        distance = np.sqrt((dx - along * ex) ** 2 + (dy - along * ey) ** 2)
        return np.minimum(self._room[before], self._room[nodes]) - distance

    def remove(self, nodes: np.ndarray) -> None:
        """No two of them are neighbours."""
        nodes = nodes[self.holds[nodes]]
        before, after = self.preceding[nodes], self.following[nodes]
        self._room[before] = self.room_without(nodes)
        self.following[before], self.preceding[after] = after, before

    def _corners(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Nodes that stay: where outlines touch, and the four far corners of each outline."""
        count = len(self._x)
        graph = coo_array((np.ones(len(start), bool), (start, end)), shape=(count, count))
        loop = connected_components(graph, directed=False)[1][start]
        x, y = self._x[start], self._y[start]
        stays = np.bincount(start, minlength=count) > 1
        for reach in (x + y, x - y, -x - y, y - x):
            order = np.lexsort((y, reach, loop))
            stays[start[order[np.unique(loop[order], return_index=True)[1]]]] = True
        is_sliver = np.bincount(loop, stays[start]) < 3  # it could shrink to a line
        stays[start[is_sliver[loop]]] = True
        return stays
