"""A user's terrain model, read as heights in metres on the cells of a raster over the mesh."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import rasterio
from rasterio.enums import Resampling
from rasterio.errors import RasterioError
from rasterio.transform import Affine
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from overbank.config.maps import Maps
from overbank.errors import OverbankError, located
from overbank.spatial.heights import HIGHEST, METRES, in_metres, unit_of
from overbank.spatial.layers import Ground
from overbank.spatial.rasters import Raster

# Formats that hold their own cells. Others, such as GDAL's VRT, may name further files or hosts.
_FORMATS: dict[str, dict[str, str]] = {"GTiff": {}, "AAIGrid": {"DATATYPE": "Float32"}}
_PLACELESS = 'LOCAL_CS["unknown",UNIT["metre",1]]'  # GDAL warps nothing that has no system
COMPARED_NODES = 400
OTHER_DATUM = 2.0  # metres: a terrain this far to one side of the bed, nearly everywhere, is wrong


class Terrain:
    """An open terrain file. Where it or the mesh has no coordinate system, they share one."""

    def __init__(self, file: Any, maps: Maps, ground: Ground) -> None:
        self._file, self._maps, self._ground = file, maps, ground
        self._own_crs = pyproj.CRS(file.crs.to_wkt()) if file.crs else None
        self._unit, self._to_file = _unit_of(file, maps), None
        if self._own_crs and ground.crs and not self._own_crs.is_engineering:
            theirs, ours = self._own_crs.to_2d(), pyproj.CRS(ground.crs).to_2d()
            if not theirs.equals(ours, ignore_axis_order=True):
                self._to_file = pyproj.Transformer.from_crs(ours, theirs, always_xy=True)

    def raster(self) -> Raster:
        """Over the whole mesh: the terrain's own cells if they can be kept, or cells as large."""
        ground, cells = self._ground, self._file.transform
        if self._maps.cell_size:
            raster = Raster.over(ground, self._maps.cell_size)
        elif self._to_file is None and cells.is_rectilinear and cells.a:
            raster = Raster.covering(ground, (abs(cells.a), abs(cells.e)), (cells.c, cells.f))
        else:
            size = float(f"{self._cell_on_mesh():.2g}")
            raster = Raster.covering(ground, (size, size))
        crs = ground.crs or (self._own_crs.to_2d().to_wkt() if self._own_crs else None)
        return Raster(raster.transform, raster.width, raster.height, crs)

    def heights(self, raster: Raster, window: Window) -> np.ndarray:
        """On these cells of the raster; NaN where the terrain has none."""
        source, target = (self._file.crs, raster.crs) if self._to_file else (_PLACELESS,) * 2
        with (
            _reading(self._maps),
            WarpedVRT(
                self._file,
                src_crs=source,
                crs=target,
                transform=raster.transform * Affine.translation(window.col_off, window.row_off),
                width=window.width,
                height=window.height,
                # Between cells of one size, any mean would lower the walls that are one cell thick.
                resampling=Resampling.bilinear if self._maps.cell_size else Resampling.nearest,
                dtype="float32",
                nodata=np.nan,
            ) as warped,
        ):
            return self._in_metres(warped.read(1))

    def compare(self) -> float:
        """The median height of the terrain over the model's bed, at a sample of the nodes.

        A terrain that lies elsewhere, or is plainly in another unit or datum, is refused.
        """
        with _reading(self._maps):
            heights, bed = self._at_nodes()
            above = heights - bed
            misfit = float(np.median(np.abs(above)))
            if not self._maps.terrain_unit and misfit > OTHER_DATUM / 4:
                self._refuse_other_unit(heights, bed, misfit)
            low, median, high = np.quantile(above, [0.1, 0.5, 0.9])
            if self._maps.terrain_offset is None and max(low, -high) > OTHER_DATUM:
                raise OverbankError(
                    f"it lies {abs(median):.2f} m {'above' if median > 0 else 'below'} the model's "
                    "bed nearly everywhere, as in another datum or unit. Give `terrain_offset` in "
                    "metres, which is 0 if the heights are right, or `terrain_unit`."
                )
        return float(median)

    def _refuse_other_unit(self, heights: np.ndarray, bed: np.ndarray, misfit: float) -> None:
        offset = self._maps.terrain_offset or 0
        as_written = (heights - offset) / METRES[self._unit]
        for unit, metres in METRES.items():
            converted = as_written * metres + offset
            # The relief must shrink to the bed's too, or a terrain that is only higher might pass.
            fits = np.median(np.abs(converted - bed)) < misfit / 4
            if fits and np.std(converted - bed) < np.std(heights - bed) / 2:
                raise OverbankError(
                    f"read in {self._unit}, its heights are {misfit:.2f} m off the model's bed, "
                    f"which they fit if they are in {unit}. Give `terrain_unit: {unit}`, or "
                    f"`terrain_unit: {self._unit}` if they are right."
                )

    def _at_nodes(self) -> tuple[np.ndarray, np.ndarray]:
        """The terrain's heights and the model's bed, at nodes that the terrain covers."""
        file, header = self._file, self._ground.header
        x, y = header.x.astype(float), header.y.astype(float)
        # Triangles' centres too, since a small terrain may lie between the nodes of a coarse mesh.
        x, y, bed = (
            np.append(values, values[header.triangles].mean(axis=1))
            for values in (x, y, self._ground.bed)
        )
        columns, rows = ~file.transform * (
            self._to_file.transform(x, y) if self._to_file else (x, y)
        )
        on_file = (columns >= 0) & (columns < file.width) & (rows >= 0) & (rows < file.height)
        covered = np.flatnonzero(on_file)
        if not len(covered):
            west, south, east, north = file.bounds
            raise OverbankError(
                f"it covers no part of the mesh. It spans x from {west:.8g} to {east:.8g} and y "
                f"from {south:.8g} to {north:.8g}; the mesh spans x from {x.min():.8g} to "
                f"{x.max():.8g} and y from {y.min():.8g} to {y.max():.8g}. Check `model.crs`, and "
                "that the terrain states its own coordinate system (an ASCII grid, in a .prj file)."
            )
        covered = np.random.default_rng(0).permutation(covered)[:COMPARED_NODES]
        covered = covered[np.argsort(rows[covered])]
        cells = (Window(int(columns[at]), int(rows[at]), 1, 1) for at in covered)
        read = (file.read(1, window=cell, masked=True, out_dtype="float32") for cell in cells)
        as_written = np.array([cell.filled(np.nan).item() for cell in read])
        # Too high for metres may be right for another unit, so only the low marks are dropped.
        heights = self._in_metres(as_written, highest=1e7)
        if np.isnan(heights).all():
            raise OverbankError(
                "it has only nodata over the mesh. Check that it is the right tile."
            )
        return heights[~np.isnan(heights)], bed[covered][~np.isnan(heights)]

    def _in_metres(self, as_written: np.ndarray, highest: float = HIGHEST) -> np.ndarray:
        heights = in_metres(as_written, self._file, self._unit, highest)
        return heights + (self._maps.terrain_offset or 0)

    def _cell_on_mesh(self) -> float:
        """The side of a square as large as one of the terrain's cells, in the mesh's units."""
        area = abs(self._file.transform.determinant)
        if self._to_file:
            x, y = self._ground.header.x.astype(float), self._ground.header.y.astype(float)
            step = np.ptp(x) / 100
            east, north = x.mean() + np.array([0, step, 0]), y.mean() + np.array([0, 0, step])
            there = np.array(self._to_file.transform(east, north))
            area *= step**2 / abs(np.linalg.det(there[:, 1:] - there[:, :1]))
        return float(area**0.5)


@contextmanager
def open_terrain(maps: Maps, ground: Ground) -> Iterator[Terrain]:
    with checked_file(maps) as file:
        with _reading(maps):
            terrain = Terrain(file, maps, ground)
        yield terrain


@contextmanager
def checked_file(maps: Maps) -> Iterator[Any]:
    """The terrain's file, with all the checks that need no mesh."""
    with ExitStack() as stack:
        with _reading(maps):
            path = Path(maps.terrain or "").absolute()
            if not path.is_file():
                raise OverbankError("it does not exist. Mend the name, or put the file there.")
            file = stack.enter_context(_open(path))
            if file.count != 1:
                raise OverbankError(f"it has {file.count} bands. Give one with the heights alone.")
            if file.transform.is_identity:
                raise OverbankError("it does not say where it lies. Export it as a GeoTIFF.")
            # Is it whole? GDAL never returns from seeking a row far past the end of an ASCII grid,
            # so that is read in order.
            last = file.height - 1
            for row in range(0 if file.driver == "AAIGrid" else last, last + 1):
                file.read(1, window=Window(file.width - 1, row, 1, 1))
            _unit_of(file, maps)
        yield file


def _unit_of(file: Any, maps: Maps) -> str:
    return unit_of(file, "Give `terrain_unit`", maps.terrain_unit)


def _open(path: Path) -> Any:
    for driver, options in _FORMATS.items():
        with suppress(RasterioError), warnings.catch_warnings(action="ignore"):
            return rasterio.open(path, driver=driver, **options)
    raise OverbankError("it is neither a whole GeoTIFF nor an ESRI ASCII grid. Export it as one.")


@contextmanager
def _reading(maps: Maps) -> Iterator[None]:
    """Names the terrain in any error, and turns those of GDAL and PROJ into ours."""
    with located(f"terrain: {maps.terrain}"):
        try:
            yield
        except RasterioError:
            raise OverbankError("it is damaged or cut short. Copy or export it again.") from None
        except pyproj.exceptions.ProjError:
            raise OverbankError(
                "its coordinate system cannot be turned into the model's. Check `model.crs`."
            ) from None
