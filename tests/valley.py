"""A made-up valley of any size: a winding channel, a dyke beside it, rough ground and two islands.

The mesh is a shaken grid that follows none of these, which is the hardest case for thinning.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from overbank.spatial.mesh import Mesh

CELL = 5.0  # metres
CREST, FLOOR = 2.0, -3.0  # above the plain


def offset(x, y):
    """Metres north of the channel's middle."""
    return y - 150 - 40 * np.sin(x / 90)


def valley(columns, rows, seed=0):
    rng = np.random.default_rng(seed)
    row, column = np.divmod(np.arange(columns * rows), columns)
    is_hole = np.zeros((rows - 1, columns - 1), bool)
    is_hole[4:9, 20:30] = is_hole[6:7, 50:51] = True
    is_inner = (row > 10) & (row < rows - 1) & (column > 0) & (column < columns - 1)
    x, y = (CELL * (at + is_inner * rng.uniform(-0.2, 0.2, len(at))) for at in (column, row))
    grid = np.arange(columns * rows).reshape(rows, columns)
    a, b, c, d = (v[~is_hole] for v in (grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]))
    used, triangles = np.unique(np.stack([a, b, c, a, c, d], axis=-1), return_inverse=True)
    section = [-22, -12, 12, 22, 50, 56, 64, 70], [0, FLOOR, FLOOR, 0, 0, CREST, CREST, 0]
    bed = np.interp(offset(x, y), *section) + rng.normal(0, 0.03, len(x))
    bed += 0.3 * np.sin(x / 47) * np.sin(y / 61) * (np.abs(offset(x, y) - 20) > 70)
    return Mesh(x[used], y[used], triangles.reshape(-1, 3).astype(np.int32), bed[used])


def ends(mesh):
    """The nodes of the two open boundaries, across the channel."""
    at_end = (mesh.x == 0) | (mesh.x == mesh.x.max())
    return np.flatnonzero(at_end & (np.abs(offset(mesh.x, mesh.y)) < 25))


def spill_level(mesh, first, second):
    """The lowest level at which water joins any of the first nodes to any of the second."""
    start, end = mesh.triangles.ravel(), mesh.triangles[:, [1, 2, 0]].ravel()
    top = np.maximum(mesh.bed[start], mesh.bed[end])
    low, high = mesh.bed.min(), mesh.bed.max()
    while high - low > 0.005:
        wet = top < (level := (low + high) / 2)
        graph = coo_array((wet[wet], (start[wet], end[wet])), shape=(len(mesh.x),) * 2)
        pool = connected_components(graph, directed=False)[1]
        low, high = (low, level) if np.isin(pool[first], pool[second]).any() else (level, high)
    return high


def dyke_level(mesh):
    """The level of the dyke's lowest gap."""
    north = offset(mesh.x, mesh.y)
    return spill_level(mesh, np.abs(north) < 12, north > 80)


def sill_level(mesh):
    """The level of the highest sill in the channel."""
    nodes = ends(mesh)
    return spill_level(mesh, nodes[mesh.x[nodes] == 0], nodes[mesh.x[nodes] > 0])
