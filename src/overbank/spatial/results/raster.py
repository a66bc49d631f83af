"""A raster of the maximum depth, and the terrain under it, in any form that GDAL reads.

Most solvers leave dry ground without data, and its extent differs from run to run. So a cell
without data is dry, and only the terrain's own gaps lie outside the domain.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
from rasterio.warp import Resampling, reproject

from overbank.errors import OverbankError, located
from overbank.spatial.cells import CellMesh
from overbank.spatial.grid import Grid
from overbank.spatial.heights import HIGHEST, in_metres, unit_of
from overbank.spatial.results.frames import Frame, Results

MOST_CELLS = 25_000_000  # each is a node of the maps, and takes about 200 bytes while it is read


@contextmanager
def reading(path: Path, terrain: Path | None = None) -> Iterator[Results]:
    with rasterio.open(path) as raster:
        if raster.width * raster.height > MOST_CELLS:
            raise OverbankError(
                f"it has over {MOST_CELLS:,} cells. Write a coarser or smaller one; "
                "`maps.terrain` can still draw the maps on a finer terrain."
            )
        if raster.transform.is_identity:
            raise OverbankError("it does not say where it lies. Write it with its georeference.")
        depth = _depths(raster)
        bed = _terrain_under(raster, terrain) if terrain else np.zeros(raster.shape)
        transform, crs = raster.transform, raster.crs
    grid = Grid(bed, west=0, north=0, cell_size=1)  # in columns and rows, which may be askew
    x, y = transform * (grid.mesh.x, -grid.mesh.y)
    areas = np.full(len(x), abs(transform.determinant))
    mesh = CellMesh(x, y, grid.mesh.triangles, np.zeros(len(x)), areas=areas)
    frame = Frame(grid.at_nodes(depth), grid.mesh.bed if terrain else None)
    yield Results(mesh, np.zeros(1), [frame], crs.to_string() if crs else None)


def _first_band(raster: rasterio.DatasetReader, highest: float = HIGHEST) -> np.ndarray:
    """In metres; NaN where it has no data."""
    unit = unit_of(raster, "State one of these in its band")
    dtype = np.result_type(raster.dtypes[0], np.float32)
    as_written = raster.read(1, masked=True, out_dtype=dtype).filled(np.nan)
    return in_metres(as_written, raster, unit, highest)


def _depths(raster: rasterio.DatasetReader) -> np.ndarray:
    """A vast depth is not read as dry ground, since a solver that diverges writes one too."""
    depth = np.nan_to_num(_first_band(raster, highest=np.inf).astype(float), posinf=np.inf)
    if depth.max() > HIGHEST:
        raise OverbankError(
            f"it holds a depth of {depth.max():.6g} m. If that marks dry ground, declare it as "
            "the file's nodata; if not, the solver has diverged."
        )
    return depth


def _terrain_under(raster: rasterio.DatasetReader, path: Path) -> np.ndarray:
    """Its mean over each cell of the raster; NaN where it has no data."""
    with rasterio.open(path) as terrain:
        with located(f"the terrain {path.name}"):
            heights = _first_band(terrain)
        if (terrain.shape, terrain.transform) == (raster.shape, raster.transform):
            return heights
        # A file that names no system is taken to be in that of the other. If neither does, any
        # one serves, as nothing is then projected.
        crs = raster.crs or terrain.crs or "EPSG:3857"
        bed = np.full(raster.shape, np.nan)
        reproject(
            heights,
            bed,
            src_transform=terrain.transform,
            src_crs=terrain.crs or crs,
            src_nodata=np.nan,
            dst_transform=raster.transform,
            dst_crs=crs,
            dst_nodata=np.nan,
            resampling=Resampling.average,
        )
    if np.isnan(bed).all():
        raise OverbankError(f"the terrain {path.name} lies elsewhere. Check `model.terrain`.")
    return bed
