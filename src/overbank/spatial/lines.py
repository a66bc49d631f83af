"""Users' lines, the stations along them, and where many points at once lie in a mesh."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyproj
import shapely

from overbank.errors import OverbankError, located
from overbank.spatial.layers import Ground
from overbank.spatial.mesh import opposite_areas
from overbank.spatial.points import read_named_points
from overbank.spatial.polygons import on_mesh

STATIONS = 200  # along a line, besides its own vertices
_LAYERS = (".geojson", ".json", ".shp", ".gpkg")
_ON_SIDE = 1e-5  # of a triangle's size: a point this near one of its sides is on it


class Locator:
    """As `Mesh.locate`, for arrays of points, some of which may be off the mesh."""

    def __init__(self, ground: Ground) -> None:
        header = ground.header
        self._triangles = header.triangles
        self._x, self._y = (own.astype(float)[header.triangles] for own in (header.x, header.y))
        margin = _ON_SIDE * (np.ptp(self._x, axis=1) + np.ptp(self._y, axis=1))
        lows = (own.min(axis=1) - margin for own in (self._x, self._y))
        highs = (own.max(axis=1) + margin for own in (self._x, self._y))
        self._boxes = shapely.STRtree(shapely.box(*lows, *highs))

    def locate(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The corners and their weights, (points, 3) each. The weights are NaN off the mesh."""
        point, near = self._boxes.query(shapely.points(x, y))
        areas = opposite_areas(self._x[near] - x[point, None], self._y[near] - y[point, None])
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = areas / areas.sum(axis=1, keepdims=True)
        inside = shares.min(axis=1) >= -_ON_SIDE
        shares = np.where(shares > _ON_SIDE, shares, 0)[inside]
        corners, weights = np.zeros((len(x), 3), int), np.full((len(x), 3), np.nan)
        corners[point[inside]] = self._triangles[near[inside]]
        weights[point[inside]] = shares / shares.sum(axis=1, keepdims=True)
        return corners, weights


def moved_to(
    x: np.ndarray, y: np.ndarray, source: str | None, target: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """The points in another coordinate system. Unless both are known, they are taken for one."""
    if not (source and target) or source == target:
        return x, y
    return pyproj.Transformer.from_crs(source, target, always_xy=True).transform(x, y)


def read_line(given: str | Sequence[tuple[float, float]], ground: Ground | None) -> np.ndarray:
    """Its vertices (count, 2) in the mesh's coordinates, from a list or the name of a file."""
    if not isinstance(given, str):
        line = np.array(given, float)
    elif Path(given).suffix.lower() in _LAYERS:
        with located(given):
            line = _line_of_layer(Path(given), ground.crs if ground else None)
    else:
        line = np.array([point for _, point in read_named_points(Path(given))])
    line = line[np.append(True, np.diff(line, axis=0).any(axis=1))]
    if len(line) < 2:
        raise OverbankError("a line needs two different points or more. Add some.")
    if ground and np.isnan(Locator(ground).locate(*stations(line, np.ones(2))[1].T)[1]).all():
        x, y = ground.header.x, ground.header.y
        raise OverbankError(
            f"the line, from ({line[0, 0]:.10g}, {line[0, 1]:.10g}), is all off the mesh, which "
            f"spans x from {x.min():.10g} to {x.max():.10g} and y from {y.min():.10g} to "
            f"{y.max():.10g}. Give it in the mesh's coordinates."
        )
    return line


def _line_of_layer(path: Path, mesh_crs: str | None) -> np.ndarray:
    import pyogrio

    if not path.is_file():
        raise OverbankError("it does not exist. Mend the name, or put the file there.")
    try:
        with warnings.catch_warnings(action="ignore"):
            layers = [name for name, geometry in pyogrio.list_layers(path) if geometry]
            if len(layers) != 1:
                raise OverbankError(f"it has {len(layers)} layers. Export the line alone.")
            meta, _, geometries, _ = pyogrio.raw.read(path, layer=layers[0], columns=[])
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError):
        raise OverbankError(
            "it cannot be read as a vector layer. Check that it is whole."
        ) from None
    parts = shapely.get_parts(shapely.from_wkb(geometries))
    parts = parts[shapely.get_type_id(parts) == shapely.GeometryType.LINESTRING]
    line = (
        shapely.line_merge(shapely.multilinestrings(parts), directed=True) if len(parts) else None
    )
    if not isinstance(line, shapely.LineString):
        raise OverbankError(
            "it must hold one line, or pieces that run end to end in one direction."
        )
    return shapely.get_coordinates(on_mesh(np.array([line]), meta["crs"], mesh_crs))


def stations(line: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Their distances along the line in metres, their points, and the line's direction at each.

    `scales` are the metres in a unit of x and of y.
    """
    along = np.append(0, np.cumsum(np.hypot(*(np.diff(line, axis=0) * scales).T)))
    distance = np.linspace(0, along[-1], STATIONS + 1)
    if len(line) <= STATIONS:
        distance = np.unique(np.append(distance, along).round(3))

    def at(distances: np.ndarray) -> np.ndarray:
        return np.column_stack([np.interp(distances, along, own) for own in line.T])

    step = along[-1] / STATIONS / 2
    headings = (at(distance + step) - at(distance - step)) * scales
    return distance, at(distance), headings / (np.hypot(*headings.T)[:, None] + 1e-300)
