"""What it costs to move a node onto another, by the quadrics of Garland and Heckbert (1997).

Each triangle of the fine mesh gives its corners a few linear functions f(d) of a move d = (dx, dy,
dz), and a move costs Σ f(d)², in m². A node that absorbs another takes over its functions, so the
cost is always measured from the fine mesh. The functions are:

- the height above the triangle's plane. A node on a crest, a bank or the floor of a channel lies on
  several planes, and so can only slide along the line where they meet;
- the distance moved, in widths of that triangle. Flat ground is therefore thinned evenly, and stays
  finest where the modeller made it finest;
- where the triangle straddles two zones, the distance moved across their border.

Sums are written out, with no matrix product, so that every processor rounds them alike and makes
the same mesh.
"""

from itertools import combinations_with_replacement

import numpy as np

from overbank.spatial.thinning.triangles import NEXT, PREVIOUS, areas, least_around

# Ground this far above the lowest within _RINGS cells counts half: hills matter less than dykes.
_HIGH_GROUND, _RINGS = 5.0, 12
# A move by one cell costs as a change of bed of this share of the mesh's usual roughness...
_SHARE_OF_ROUGHNESS = 0.3
# ...or at least of this many metres. Across the border of a zone it costs so many times more.
_LEAST_CELL_COST, _ZONE_FACTOR = 0.01, 4.0
_MOST_AREA_WEIGHT = 100
_PAIRS = list(combinations_with_replacement(range(3), 2))


class Quadrics:
    """The cost of a move d of each node, as dᵀ A d + 2 bᵀ d + c."""

    def __init__(self, points: np.ndarray, triangles: np.ndarray, zones: np.ndarray) -> None:
        """`points` is (3, nodes): x, y and the bed, in metres."""
        self.points, count = points, points.shape[1]
        self._a = {pair: np.zeros(count) for pair in _PAIRS}
        self._b, self._c = np.zeros((3, count)), np.zeros(count)
        x, y, bed = points
        self.importance = 1 / (1 + (_height_above_valley(bed, triangles) / _HIGH_GROUND) ** 2)

        # The gradient of each corner's barycentric coordinate, as (triangles, 3).
        doubled = np.maximum(2 * areas(x, y, triangles), 1e-12)[:, None]
        along_x = (y[triangles[:, NEXT]] - y[triangles[:, PREVIOUS]]) / doubled
        along_y = (x[triangles[:, PREVIOUS]] - x[triangles[:, NEXT]]) / doubled

        def gradient(values: np.ndarray) -> list[np.ndarray]:
            return [(along * values).sum(axis=1) for along in (along_x, along_y)]

        # A large triangle holds more water. A small one counts no less: it is there for a reason.
        size = (doubled[:, 0] / np.median(doubled)).clip(1, _MOST_AREA_WEIGHT)
        weight = np.sqrt(size * self.importance[triangles].max(axis=1))
        slopes = gradient(bed[triangles] - bed[triangles[:, :1]])
        self.add(triangles, [weight * slopes[0], weight * slopes[1], -weight])
        self.cell_cost = max(_SHARE_OF_ROUGHNESS * self._roughness(triangles), _LEAST_CELL_COST)
        for corner in range(3):
            self.add(triangles, [self.cell_cost * g[:, corner] for g in (along_x, along_y)])
        across = gradient(zones[triangles] != zones[triangles[:, :1]])
        self.add(triangles, [_ZONE_FACTOR * self.cell_cost * g for g in across])

    def add(self, nodes: np.ndarray, gradient: list[np.ndarray]) -> None:
        """Give the nodes of each row the function with that row's gradient in x, y and maybe z."""
        for i, j in combinations_with_replacement(range(len(gradient)), 2):
            product = np.repeat(gradient[i] * gradient[j], nodes.shape[1])
            self._a[i, j] += np.bincount(nodes.ravel(), product, len(self._c))

    def cost(self, nodes: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Of all that the two stand for, once each node has moved onto its target."""
        return self._moved(nodes, targets) + self._c[targets]

    def merge(self, nodes: np.ndarray, targets: np.ndarray) -> None:
        move = self._move(nodes, targets)
        np.add.at(self._c, targets, self._moved(nodes, targets))
        for i in range(3):
            shift = sum(self._a[min(i, j), max(i, j)][nodes] * move[j] for j in range(3))
            np.add.at(self._b[i], targets, self._b[i][nodes] + shift)
        for entries in self._a.values():
            np.add.at(entries, targets, entries[nodes])

    def _move(self, nodes: np.ndarray, targets: np.ndarray) -> list[np.ndarray]:
        return [axis[targets] - axis[nodes] for axis in self.points]

    def _moved(self, nodes: np.ndarray, targets: np.ndarray) -> np.ndarray:
        move = self._move(nodes, targets)
        total = self._c[nodes] + sum(2 * self._b[i][nodes] * move[i] for i in range(3))
        for (i, j), entries in self._a.items():
            total += (1 if i == j else 2) * entries[nodes] * move[i] * move[j]
        return np.maximum(total, 0)

    def _roughness(self, triangles: np.ndarray) -> float:
        """The median height of a node above the planes of a neighbour's six or so triangles."""
        return float(np.sqrt(np.median(self._moved(triangles[:, 0], triangles[:, 1])) / 6))


def _height_above_valley(bed: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    lowest = bed
    for _ in range(_RINGS):
        around = least_around(triangles, lowest[triangles.T].min(axis=0), len(bed))
        lowest = np.minimum(lowest, around)
    return bed - lowest
