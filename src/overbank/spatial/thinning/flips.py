"""Edge flips, which swap the diagonal of two triangles where that gives them a better shape."""

import numpy as np

from overbank.spatial.thinning.collapses import MOST_NEIGHBOURS
from overbank.spatial.thinning.costs import Quadrics
from overbank.spatial.thinning.triangles import areas, edges, quality, sides, twins

_GOOD_ENOUGH, _LEAST_GAIN = 0.7, 1.1


def flip(
    triangles: np.ndarray, quadrics: Quadrics, zones: np.ndarray, on_wall: np.ndarray
) -> np.ndarray:
    """Flip in place, and return the nodes whose triangles changed.

    No flip moves the bed by more than a move of one cell costs, so none cuts a crest or dams a
    channel. Nor does one cross the border of a zone, or join two walls.
    """
    x, y, bed = quadrics.points
    shapes, twin = quality(*sides(x, y, triangles)), twins(triangles)
    edge = np.flatnonzero(twin > np.arange(len(twin)))
    before = np.minimum(shapes[edge // 3], shapes[twin[edge] // 3])
    edge, before = edge[before < _GOOD_ENOUGH], before[before < _GOOD_ENOUGH]
    start, end = (ends[edge] for ends in edges(triangles))
    left, right = triangles.ravel()[edge], triangles.ravel()[twin[edge]]
    pairs = np.stack([edge // 3, twin[edge] // 3])
    new = np.column_stack([left, start, right]), np.column_stack([right, end, left])

    def volume(corners: np.ndarray) -> np.ndarray:
        return areas(x, y, corners) * (bed[corners] - bed[start, None]).sum(axis=1) / 3

    # The two surfaces enclose a tetrahedron, whose height is where the diagonals cross.
    enclosed = sum(map(volume, new)) - sum(map(volume, triangles[pairs]))
    height = 3 * enclosed / (areas(x, y, new[0]) + areas(x, y, new[1])).clip(1e-12)
    after = np.minimum(*(quality(*sides(x, y, corners)) for corners in new))
    degree = np.bincount(triangles.ravel())
    wanted = np.flatnonzero(
        (after > _LEAST_GAIN * before.clip(0))
        & (quadrics.importance[start] * height**2 <= quadrics.cell_cost**2)
        & (
            (zones[start] != zones[end])
            | (zones[left] == zones[start]) & (zones[right] == zones[end])
        )
        & ~(on_wall[left] & on_wall[right])
        & (np.maximum(degree[left], degree[right]) < MOST_NEIGHBOURS)
    )
    # Where two flips want one triangle, that which mends the worse shape has it.
    wanted = wanted[np.argsort(before[wanted], kind="stable")]
    rank, owner = np.arange(len(wanted)), np.full(len(triangles), len(wanted))
    for side in pairs:
        np.minimum.at(owner, side[wanted], rank)
    made = wanted[(owner[pairs[:, wanted]] == rank).all(axis=0)]
    for side, corners in zip(pairs, new, strict=True):
        triangles[side[made]] = corners[made]
    return triangles[pairs[:, made]].ravel()
