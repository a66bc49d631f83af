"""Thinning a mesh by rounds of collapses, each of which takes the cheapest that do not touch."""

import numpy as np

from overbank.spatial.mesh import Mesh
from overbank.spatial.thinning.collapses import Collapses, independent
from overbank.spatial.thinning.costs import Quadrics
from overbank.spatial.thinning.flips import flip
from overbank.spatial.thinning.outline import Outline
from overbank.spatial.thinning.transfer import Thinning, locate
from overbank.spatial.thinning.triangles import areas, least_around, quality, sides

_ROUND_SHARE = 0.3  # of the nodes that can go, only the cheapest so many compete in a round
# A new triangle may be this poor, which is about 1 by 20; or, where the modeller drew long
# triangles, have this share of their quality.
_POOREST, _SHARE_OF_OWN_QUALITY = 0.08, 0.3
_FLIP_EVERY, _LAST_FLIPS = 3, 4


def thin(mesh: Mesh, nodes: int, kept: np.ndarray, zones: np.ndarray) -> Thinning:
    """Thin the mesh to so many nodes, or as near to that as its shapes allow.

    The nodes numbered in `kept` stay. `zones` labels each node, and every label keeps a node.
    """
    count = len(mesh.x)
    x, y = mesh.in_metres().T
    points = np.stack([x - x.min(), y - y.min(), mesh.bed])
    x, y = points[:2]
    triangles = mesh.triangles.astype(np.intp)
    triangles = np.where(areas(x, y, triangles)[:, None] < 0, triangles[:, ::-1], triangles)
    quadrics = Quadrics(points, triangles, zones)
    outline = Outline(triangles, quadrics)
    own_quality = least_around(triangles, quality(*sides(x, y, triangles)), count)
    worst_allowed = (_SHARE_OF_OWN_QUALITY * own_quality).clip(1e-6, _POOREST)
    collapses = Collapses(quadrics, outline, worst_allowed)

    is_left = np.isfinite(own_quality)  # a node of no triangle is dropped
    is_free = is_left & ~outline.corners
    is_free[kept] = is_free[_middles(x, y, zones)] = False
    heir, target, cost = np.arange(count), np.arange(count), np.full(count, np.inf)
    is_stale, rounds = is_free.copy(), 0
    # Equal costs, as on a regular grid, are ranked in a scattered order that never varies.
    jitter = 1 + 1e-3 * (np.arange(count) * 0.6180339887498949 % 1)
    while (excess := is_left.sum() - nodes) > 0:
        stale = np.flatnonzero(is_stale & is_free)
        target[stale], cost[stale] = collapses.best(triangles, stale)
        if not len(able := np.flatnonzero(is_free & np.isfinite(cost))):
            break
        able = able[np.argsort(cost[able] * jitter[able], kind="stable")]
        competing = min(int(_ROUND_SHARE * len(able)) + 1, 2 * excess)
        gone = independent(triangles, able[:competing], count)[:excess]

        quadrics.merge(gone, target[gone])
        outline.remove(gone)
        np.minimum.at(worst_allowed, target[gone], worst_allowed[gone])
        heir[gone], is_left[gone], is_free[gone] = target[gone], False, False
        triangles, is_stale = _collapsed(triangles, heir, gone)
        if (rounds := rounds + 1) % _FLIP_EVERY == 0:
            is_stale[flip(triangles, quadrics, zones, outline.holds)] = True
    for _ in range(_LAST_FLIPS if rounds else 0):
        flip(triangles, quadrics, zones, outline.holds)

    while (heir != heir[heir]).any():
        heir = heir[heir]
    number = np.cumsum(is_left) - 1
    holder, weights = locate(x, y, triangles, heir, outline.holds)
    return Thinning(np.flatnonzero(is_left), number[triangles].astype(np.int32), holder, weights)


def _collapsed(
    triangles: np.ndarray, heir: np.ndarray, gone: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The triangles after a round, and the nodes whose best collapse it may have changed."""
    is_stale = np.zeros(len(heir), bool)
    is_stale[gone] = is_stale[heir[gone]] = True
    is_stale[triangles[is_stale[triangles.T].any(axis=0)]] = True
    first, second, third = (triangles := heir[triangles]).T
    return triangles[(first != second) & (second != third) & (third != first)], is_stale


def _middles(x: np.ndarray, y: np.ndarray, zones: np.ndarray) -> np.ndarray:
    """For each zone, its node that is nearest to its centre."""
    _, zone, sizes = np.unique(zones, return_inverse=True, return_counts=True)
    distance = sum((axis - (np.bincount(zone, axis) / sizes)[zone]) ** 2 for axis in (x, y))
    firsts = np.lexsort((np.asarray(distance), zone))[np.cumsum(sizes) - sizes]
    return firsts if len(sizes) > 1 else firsts[:0]
