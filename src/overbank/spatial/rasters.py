"""North-up rasters over a mesh: their cells, the values that those take, and GeoTIFF files.

A raster is handled one strip of rows at a time, so that its size does not decide the memory used.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.features import rasterize
from rasterio.transform import Affine
from rasterio.windows import Window

from overbank.errors import OverbankError
from overbank.files import atomic
from overbank.spatial.layers import BLANK, Ground
from overbank.spatial.mesh import opposite_areas
from overbank.spatial.true_scale import ground_metres

MOST_CELLS, LONGEST_SIDE = 10**9, 60_000
USUAL_CELLS = 4_000_000  # the most that a cell size of our own choosing gives
TILE = 256  # cells along each side of a file's tiles; a strip is a whole number of them high
STRIP_CELLS = 1_000_000
_SLACK = 1e-6  # of a cell: positions closer than this are one


@dataclass(frozen=True)
class Raster:
    """`transform` takes a column and a row to x and y, in the mesh's coordinates."""

    transform: Affine
    width: int
    height: int
    crs: str | None

    @classmethod
    def covering(
        cls, ground: Ground, size: tuple[float, float], corner: tuple[float, float] = (0, 0)
    ) -> "Raster":
        """The cells of this width and height that cover the mesh. Their lines meet at `corner`."""
        columns = (ground.header.x.astype(float) - corner[0]) / size[0]
        rows = (corner[1] - ground.header.y.astype(float)) / size[1]
        first = [int(np.floor(along.min() + _SLACK)) for along in (columns, rows)]
        last = [int(np.ceil(along.max() - _SLACK)) for along in (columns, rows)]
        width, height = max(last[0] - first[0], 1), max(last[1] - first[1], 1)
        if width * height > MOST_CELLS or max(width, height) > LONGEST_SIDE:
            raise OverbankError(
                f"a raster over the mesh would have {width:,} by {height:,} cells. The limits are "
                f"{MOST_CELLS:,} in all and {LONGEST_SIDE:,} on a side: give a larger `cell_size`."
            )
        west, north = corner[0] + first[0] * size[0], corner[1] - first[1] * size[1]
        return cls(Affine(size[0], 0, west, 0, -size[1], north), width, height, ground.crs)

    @classmethod
    def over(cls, ground: Ground, cell_size: float | None = None) -> "Raster":
        """With cells of `cell_size` metres; by default a grid's own, or a size for the mesh."""
        x, y = ground.header.x, ground.header.y
        if cell_size is None and (own := _own_cell_size(ground)):
            return cls.covering(ground, (own, own), (x.min() - own / 2, y.max() + own / 2))
        scales = metres_per_unit(ground)
        cell_size = cell_size or _round_cell_size(ground)
        return cls.covering(ground, (cell_size / scales[0], cell_size / scales[1]))

    def strips(self) -> list[Window]:
        rows = TILE * max(STRIP_CELLS // (TILE * self.width), 1)
        tops = range(0, self.height, rows)
        return [Window(0, top, self.width, min(rows, self.height - top)) for top in tops]


def metres_per_unit(ground: Ground) -> np.ndarray:
    """Of x and of y, on the ground at the middle of the mesh."""
    x, y = (own.astype(float) for own in (ground.header.x, ground.header.y))
    middle = (np.array([own.min() + own.max()]) / 2 for own in (x, y))
    return ground_metres(ground.crs, *middle)[0]


def _own_cell_size(ground: Ground) -> float | None:
    """If the nodes are the centres of a grid's cells, which all stand for the same area."""
    if ground.areas is None or np.ptp(ground.areas) > 0:
        return None
    return float(np.ptp(ground.header.x[ground.header.triangles[0]]))


def _round_cell_size(ground: Ground) -> float:
    """1, 2 or 5 times a power of ten: up to half the side of the smallest tenth of triangles."""
    header, scales = ground.header, metres_per_unit(ground)
    x, y = header.x * scales[0], header.y * scales[1]
    doubled_areas = np.abs(opposite_areas(*_from_first(x, y, header.triangles)).sum(axis=1))
    sizes = np.outer(10.0 ** np.arange(-4, 7), [1, 2, 5]).ravel()
    fine = sizes[max(np.searchsorted(sizes, np.quantile(doubled_areas, 0.1) ** 0.5 / 1.99) - 1, 0)]
    return float(max(fine, sizes[sizes**2 * USUAL_CELLS >= np.ptp(x) * np.ptp(y)][0]))


def _from_first(x: np.ndarray, y: np.ndarray, triangles: np.ndarray) -> list[np.ndarray]:
    """The corners' coordinates, less those of each triangle's first corner."""
    return [along[triangles] - along[triangles[:, :1]] for along in (x, y)]


@dataclass(frozen=True)
class Strip:
    """Where in the mesh the centres of some rows of cells lie. Arrays are (rows, columns)."""

    window: Window
    triangles: np.ndarray  # those of the mesh that reach the strip
    holder: np.ndarray  # each cell's place in `triangles`, from 1; 0 off the mesh
    weights: list[np.ndarray]  # of the second and third corners of that triangle

    def interpolate(self, at_corners: np.ndarray) -> np.ndarray:
        """From values (the mesh's triangles, 3). NaN off the mesh, and where a corner is NaN."""
        first, *others = np.vstack([np.full(3, np.nan), at_corners[self.triangles]]).T
        values = first.astype(np.float32)[self.holder]
        for other, weight in zip(others, self.weights, strict=True):
            values += (other - first).astype(np.float32)[self.holder] * weight
        return values


class MeshCells:
    """A mesh laid on a raster. `columns` and `rows` are those of the cell under each node."""

    def __init__(self, ground: Ground, raster: Raster) -> None:
        self.raster, self._triangles = raster, ground.header.triangles
        x, y = ground.header.x.astype(float), ground.header.y.astype(float)
        self._u, self._v = ~raster.transform * (x, y)
        self.columns = self._u.astype(int).clip(0, raster.width - 1)
        self.rows = self._v.astype(int).clip(0, raster.height - 1)
        own = _own_cell_size(ground)  # a grid that is drawn on its own cells needs no interpolation
        self.are_nodes = bool(own and np.isclose(own, raster.transform.a) and self._centred().all())
        rows = self.rows[self._triangles]
        self._top, self._bottom = rows.min(axis=1), rows.max(axis=1)

    def strip(self, window: Window) -> Strip:
        top, shape = window.row_off, (window.height, window.width)
        near = np.flatnonzero((self._bottom >= top) & (self._top < top + window.height))
        corners, u, v = self._triangles[near], self._u, self._v - top
        rings = np.stack([u, v], axis=1)[corners[:, [0, 1, 2, 0]]]
        shapes = (
            ({"type": "Polygon", "coordinates": [ring.tolist()]}, number)
            for number, ring in enumerate(rings, 1)
        )
        holder = np.zeros(shape, np.int32)
        if len(near):
            rasterize(shapes, out=holder)
        # GDAL leaves out the centres that lie on two of the mesh's sides, as those of a grid do.
        number, corner = np.nonzero((self._centred() & (v > 0) & (v < window.height))[corners])
        nodes = corners[number, corner]
        holder[self.rows[nodes] - top, self.columns[nodes]] = number + 1

        def of_cells(by_triangle: np.ndarray) -> np.ndarray:
            return np.append(0, by_triangle).astype(np.float32)[holder]

        (_, u1, u2), (_, v1, v2) = (offsets.T for offsets in _from_first(u, v, corners))
        area = u1 * v2 - u2 * v1
        area[area == 0] = np.inf
        across = np.arange(0.5, shape[1], dtype=np.float32) - of_cells(u[corners[:, 0]])
        down = np.arange(0.5, shape[0], dtype=np.float32)[:, None] - of_cells(v[corners[:, 0]])
        weights = [
            across * of_cells(v2 / area) - down * of_cells(u2 / area),
            down * of_cells(u1 / area) - across * of_cells(v1 / area),
        ]
        return Strip(window, near, holder.astype(np.intp), weights)

    def _centred(self) -> np.ndarray:
        """Whether each node lies at the centre of its cell."""
        return (np.abs(self._u % 1 - 0.5) < _SLACK) & (np.abs(self._v % 1 - 0.5) < _SLACK)


@contextmanager
def new_raster(path: Path, raster: Raster, **options: Any) -> Iterator[Any]:
    """A tiled, compressed GeoTIFF of one band, open for writing. It appears only once whole."""
    profile = {"driver": "GTiff", "count": 1, "width": raster.width, "height": raster.height}
    profile |= {"tiled": True, "blockxsize": TILE, "blockysize": TILE, "bigtiff": "if_safer"}
    profile |= {"crs": raster.crs, "transform": raster.transform, "compress": "deflate"}
    with atomic(path) as draft, rasterio.open(draft, "w", zlevel=1, **profile, **options) as file:
        yield file


@contextmanager
def new_map(
    path: Path, raster: Raster, title: str, unit: str, tags: Mapping[str, Any]
) -> Iterator[Any]:
    """A raster of real numbers that says what it holds. `write_strip` fills it."""
    with new_raster(path, raster, dtype="float32", nodata=BLANK, predictor=3) as file:
        file.descriptions, file.units = (title,), (unit,)
        file.update_tags(TIFFTAG_IMAGEDESCRIPTION=title, TIFFTAG_SOFTWARE="Overbank", **tags)
        yield file


def write_strip(file: Any, window: Window, values: np.ndarray) -> None:
    """NaN becomes nodata. Digits under 1/8192 are dropped: they are noise, and would not pack."""
    rounded = np.rint(values * np.float32(8192)) / np.float32(8192)
    rounded[np.isnan(rounded)] = BLANK
    file.write(rounded, 1, window=window)
