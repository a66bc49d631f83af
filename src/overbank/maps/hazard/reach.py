"""Which of the terrain below the water's surface the water can get to.

A terrain model knows walls and pits that the mesh does not. The cells below the surface fall into
pools, joined side to side, so that a diagonal wall holds. A pool is flooded only if it holds a
source of the model's water. The model does not say where its water comes from, so the sources are
taken to be these:

- nodes that most floods wet. They are the river or the sea, and keep each reach between two bridge
  decks;
- in each connected body of the model's water, the nodes that flood first. A pool needs a fair share
  of them, since a polder floods all at once, and a walled plant inside it would count too.

Bodies are found twice: among all wet nodes, and among those under more than `SILL` of water. The
second leaves to the model any bank that its own mesh has. A polder that it floods over a dyke, or
through a breach, is thus not drained because the terrain's crest is a little higher.

Pools are labelled strip by strip, and those that meet across two strips are joined afterwards.
"""

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from overbank.maps.hazard.surface import NodeWater
from overbank.spatial.layers import Ground
from overbank.spatial.rasters import MeshCells, Strip

# All three are judgements.
SILL = 0.3  # metres
FIRST = 0.8  # nodes flood first if they do so at least this often, beside the one that does most
FAIR_SHARE = 0.25  # of those nodes, beside the pool that has the most


class Pools:
    """Give `survey` each strip from the top, then call `settle`, and then ask for `reached`."""

    def __init__(self, cells: MeshCells) -> None:
        self._cells, self._count = cells, 0  # pools are numbered from 1, and 0 is dry
        self._before: dict[int, int] = {}  # how many there are above each strip
        self._links = [np.zeros((2, 0), int)]
        self._last_row = np.zeros(cells.raster.width, int)
        self._of_nodes = np.zeros(len(cells.rows), int)
        self._flooded = np.zeros(1, bool)

    def survey(self, strip: Strip, below: np.ndarray) -> None:
        labels, count = ndimage.label(below)
        top, rows = strip.window.row_off, self._cells.rows

        def numbered(own: np.ndarray) -> np.ndarray:
            return np.where(own > 0, own + self._count, 0)

        pairs = np.array([self._last_row, numbered(labels[0])])
        self._links.append(np.unique(pairs[:, pairs.all(axis=0)], axis=1))
        nodes = np.flatnonzero((rows >= top) & (rows < top + len(labels)))
        self._of_nodes[nodes] = numbered(labels[rows[nodes] - top, self._cells.columns[nodes]])
        self._last_row, self._before[top] = numbered(labels[-1]), self._count
        self._count += count

    def settle(self, ground: Ground, water: NodeWater, chances: np.ndarray) -> None:
        """`chances` is the share of floods that wet each node."""
        whole = _components(np.hstack(self._links), self._count + 1)
        pools, wet = whole[self._of_nodes], water.depth > 0
        in_pool = wet & (self._of_nodes > 0)
        sources = [pools[in_pool & (chances > 0.5)]]
        triangles = ground.header.triangles
        sides = np.array([triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()])
        for member in wet, wet & (water.level > ground.bed + SILL):
            bodies = _components(sides[:, member[sides].all(axis=0)], len(wet))
            own = member & in_pool
            first = chances[own] >= FIRST * _greatest_in(bodies[own], chances[own])
            pairs = np.array([bodies[own][first], pools[own][first]])
            (body, pool), counts = np.unique(pairs, axis=1, return_counts=True)
            sources.append(pool[counts >= FAIR_SHARE * _greatest_in(body, counts)])
        self._flooded = np.isin(whole, np.concatenate(sources))

    def reached(self, strip: Strip, below: np.ndarray) -> np.ndarray:
        """Those of the cells `below`, as they were surveyed, that the water gets to."""
        labels, _ = ndimage.label(below)
        return below & self._flooded[self._before[strip.window.row_off] :][labels]


def _components(links: np.ndarray, count: int) -> np.ndarray:
    graph = coo_array((np.ones(links.shape[1], bool), tuple(links)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def _greatest_in(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, the greatest in its group."""
    greatest = np.zeros(groups.max(initial=0) + 1)
    np.maximum.at(greatest, groups, values)
    return greatest[groups]
