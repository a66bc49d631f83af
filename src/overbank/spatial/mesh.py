"""A triangular mesh: where a point lies in it, and how much of it a polygon covers.

Values are given at the nodes and are linear over each triangle. At a point, the weight of a corner
is therefore its barycentric coordinate: the area of the triangle that the point makes with the two
other corners, over the area of the whole. In a sum over the ground, a node stands for a third of
each of its triangles.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from overbank.errors import OverbankError

_EDGE_TOLERANCE = 1e-6  # of a triangle's size: about the rounding of single precision

Place = tuple[np.ndarray, np.ndarray]  # the corners of a point's triangle, and their weights


@dataclass(frozen=True)
class Mesh:
    """Nodes, the triangles that join them, and the bed level at each node in metres."""

    x: np.ndarray
    y: np.ndarray
    triangles: np.ndarray  # (count, 3), numbered from 0
    bed: np.ndarray
    scales: np.ndarray | None = None  # (nodes, 2): metres in a unit of x and of y, unless it is one

    def in_metres(self) -> np.ndarray:
        """(nodes, 2): x and y on a plane, at the mesh's mean scale."""
        points = np.column_stack([self.x, self.y])
        return points if self.scales is None else points * self.scales.mean(axis=0)

    def node_areas(self) -> np.ndarray:
        """The square metres that each node stands for."""
        region = self.region(None)
        return np.bincount(region.nodes, region.areas, len(self.x))

    def nearest_node(self, x: float, y: float) -> int:
        """Numbered from 0; the first of them if several are as near."""
        return int(np.argmin((self.x - x) ** 2 + (self.y - y) ** 2))

    def locate(self, x: float, y: float) -> Place:
        """The corners of the triangle that holds the point, and the weight of each there."""
        order, west, widest = self._by_west_edge
        margin = widest * _EDGE_TOLERANCE
        first, last = np.searchsorted(west, [x - widest - margin, x + margin])
        corners = self.triangles[order[first:last]]
        opposite = opposite_areas(self.x[corners] - x, self.y[corners] - y)
        with np.errstate(divide="ignore", invalid="ignore"):
            weights = opposite / opposite.sum(axis=1, keepdims=True)
        for inside in np.flatnonzero(weights.min(axis=1) >= -_EDGE_TOLERANCE):
            kept = np.where(weights[inside] > _EDGE_TOLERANCE, weights[inside], 0)
            return corners[inside], kept / kept.sum()
        node = self.nearest_node(x, y)
        raise OverbankError(
            f"the point ({x:.10g}, {y:.10g}) is off the mesh, which spans {self.extent}. "
            f"Move it inside: the nearest node is at ({self.x[node]:.10g}, {self.y[node]:.10g})."
        )

    @property
    def extent(self) -> str:
        x, y = self.x, self.y
        return f"x from {x.min():.10g} to {x.max():.10g}, y from {y.min():.10g} to {y.max():.10g}"

    def inside(self, polygon: Sequence[Sequence[float]]) -> np.ndarray:
        """Whether each node lies in the polygon."""
        return _inside(polygon, self.x, self.y)

    def region(self, polygon: Sequence[Sequence[float]] | None) -> "Region":
        """The triangles whose centre lies in the polygon; all of them without one."""
        corners = self.triangles
        if polygon is not None:
            centres = self.x[corners].mean(axis=1), self.y[corners].mean(axis=1)
            corners = corners[_inside(polygon, *centres)]
        if not len(corners):
            raise self._empty_polygon("triangle of the mesh")
        (x0, x1, x2), (y0, y1, y2) = self.x[corners].T, self.y[corners].T
        areas = np.abs((x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)) / 2
        if self.scales is not None:
            areas *= self.scales.prod(axis=1)[corners].mean(axis=1)
        shares = sum(np.bincount(nodes, areas / 3, len(self.x)) for nodes in corners.T)
        return Region(np.flatnonzero(shares), np.asarray(shares)[np.flatnonzero(shares)])

    def _empty_polygon(self, element: str) -> OverbankError:
        return OverbankError(
            f"the polygon holds no {element}, which spans {self.extent}. Move or widen it."
        )

    @cached_property
    def _by_west_edge(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The triangles in order of their least x, those values, and the widest one's width."""
        x = self.x[self.triangles.T]
        west = x.min(axis=0)
        order = np.argsort(west, kind="stable")
        return order, west[order], float((x.max(axis=0) - west).max())


@dataclass(frozen=True)
class Region:
    """Nodes, and the square metres that each stands for."""

    nodes: np.ndarray
    areas: np.ndarray

    def flooded(self, depth: np.ndarray, wet_depth: float) -> tuple[float, float]:
        """The flooded area and the volume of water, from the depth at every node of the mesh."""
        return self.area(depth, wet_depth), self.volume(depth)

    def area(self, depth: np.ndarray, wet_depth: float) -> float:
        return float(self.areas[depth[self.nodes] > wet_depth].sum())

    def volume(self, depth: np.ndarray) -> float:
        return float((self.areas * np.maximum(depth[self.nodes], 0)).sum())


def opposite_areas(dx: np.ndarray, dy: np.ndarray) -> np.ndarray:
    """Unscaled weights of a triangle's corners at a point, from their offsets on the last axis."""
    return dx[..., [1, 2, 0]] * dy[..., [2, 0, 1]] - dx[..., [2, 0, 1]] * dy[..., [1, 2, 0]]


def _inside(polygon: Sequence[Sequence[float]], x: np.ndarray, y: np.ndarray) -> np.ndarray:
    from matplotlib.path import Path as Outline

    return Outline([*polygon, polygon[0]]).contains_points(np.column_stack([x, y]))
