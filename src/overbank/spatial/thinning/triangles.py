"""The shape of triangles and how they join. Triangles run anticlockwise.

Edge 3t + k of a mesh is that of triangle t which faces its corner k.
"""

import numpy as np

NEXT, PREVIOUS = [1, 2, 0], [2, 0, 1]
NO_TWIN = -1


def quality(ax: np.ndarray, ay: np.ndarray, bx: np.ndarray, by: np.ndarray) -> np.ndarray:
    """4√3 area / Σ side², from two sides that leave one corner (Bank and Smith 1997).

    It is 1 for an equilateral triangle, 0 for a flat one, and negative for one turned over.
    """
    half_squares = ax * (ax - bx) + ay * (ay - by) + bx * bx + by * by
    return np.sqrt(3) * (ax * by - ay * bx) / np.maximum(half_squares, 1e-300)


def sides(x: np.ndarray, y: np.ndarray, triangles: np.ndarray) -> tuple[np.ndarray, ...]:
    """The two sides that leave each triangle's first corner, as `quality` takes them."""
    first, second, third = triangles.T
    return x[second] - x[first], y[second] - y[first], x[third] - x[first], y[third] - y[first]


def areas(x: np.ndarray, y: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Negative for a triangle that runs clockwise."""
    ax, ay, bx, by = sides(x, y, triangles)
    return (ax * by - ay * bx) / 2


def edges(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The node at which each edge starts, and that at which it ends."""
    return triangles[:, NEXT].ravel(), triangles[:, PREVIOUS].ravel()


def twins(triangles: np.ndarray) -> np.ndarray:
    """For each edge, the same edge in the triangle on its other side, or NO_TWIN on the outline."""
    start, end = edges(triangles)
    keys = np.minimum(start, end).astype(np.int64) << 32 | np.maximum(start, end)
    order = np.argsort(keys)
    paired = np.flatnonzero(np.diff(keys[order]) == 0)
    twin = np.full(len(keys), NO_TWIN)
    twin[order[paired]], twin[order[paired + 1]] = order[paired + 1], order[paired]
    return twin


def least_around(triangles: np.ndarray, values: np.ndarray, nodes: int) -> np.ndarray:
    """For each node, the least of the values of its triangles."""
    least = np.full(nodes, np.inf)
    for corner in triangles.T:
        np.minimum.at(least, corner, values)
    return least
