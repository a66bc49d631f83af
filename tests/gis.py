"""Flood maps on planes, whose rasters are known in closed form, and GDAL's own readers."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import rasterio
from matplotlib.tri import Triangulation
from rasterio.transform import from_origin

from overbank.maps.hazard.layers import HazardMaps
from overbank.spatial.layers import Ground
from overbank.spatial.selafin import Header

WEST, SOUTH, CRS = 700_000, 6_600_000, "EPSG:2154"
RISES = np.array([-0.1, 0, 0.2])[:, None] + [0, 0.5]  # of each end, at each of two return periods


def bed(x, y):
    """A valley side, 200 m by 100, that rises from the river at y = 0. x and y are local."""
    return 10 + 0.04 * y + 0 * x


def level(x, y):
    return 12.1 - 0.001 * x + 0 * y


def mesh(bed=bed, step=20, crs=CRS):
    grid = np.meshgrid(np.arange(0, 201, step), np.arange(0, 101, step))
    x, y = (axis.ravel().astype(float) for axis in grid)
    return Ground(Header(x + WEST, y + SOUTH, Triangulation(x, y).triangles), bed(x, y), crs)


def maps_of(ground, level=level):
    """The lowest nodes are wet in every flood, and the others ever more seldom."""
    x, y = ground.header.x - WEST, ground.header.y - SOUTH
    depth = (level(x, y) + RISES[..., None] - ground.bed).clip(0)
    wet = np.where(depth > 0.01, 1, np.nan)
    values = {"depth": np.nan_to_num(depth * wet), "level": (ground.bed + depth) * wet}
    values["speed"] = (1 + x / 200) * wet
    flooding = np.outer([0.5, 1, 2], 10 ** (ground.bed - ground.bed.min())).clip(1)
    facts = {"study": "s", "interval": 0.9, "wet_depth": 0.01, "floods_per_year": 1}
    return HazardMaps(ground, [100.0, 1000.0], values, flooding, facts)


def centres(west=-10, north=110, shape=(120, 220)):
    """The local x and y of 1 m cells; by default a terrain that is larger than the mesh."""
    return np.meshgrid(west + 0.5 + np.arange(shape[1]), north - 0.5 - np.arange(shape[0]))


def write_terrain(path, heights, west=-10, north=110, unit=None, **options):
    profile = {"driver": "AAIGrid" if path.suffix == ".asc" else "GTiff", "crs": CRS, "count": 1}
    profile |= {"transform": from_origin(WEST + west, SOUTH + north, 1, 1), "dtype": "float32"}
    height, width = heights.shape
    with rasterio.open(path, "w", width=width, height=height, **profile | options) as file:
        file.write(heights, 1)
        if unit:
            file.units = (unit,)
    return str(path)


def read(path):
    """The values, NaN for nodata, and the local x and y of each cell."""
    with rasterio.open(path) as file:
        columns, rows = np.meshgrid(np.arange(file.width) + 0.5, np.arange(file.height) + 0.5)
        x, y = file.transform * (columns, rows)
        return file.read(1, masked=True).filled(np.nan), x - WEST, y - SOUTH


def gdal(tool, *arguments):
    if not shutil.which(tool):
        pytest.skip("GDAL's tools are not installed")
    done = subprocess.run([tool, *map(str, arguments)], capture_output=True, text=True, check=True)
    assert not done.stderr
    return json.loads(done.stdout) if "-json" in arguments else done.stdout
