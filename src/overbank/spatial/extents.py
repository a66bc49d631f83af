"""The outlines of flooded ground, as a GeoPackage."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pyogrio.raw
import rasterio
import shapely
from rasterio.features import shapes
from shapely.geometry import shape

from overbank.files import atomic


def outlines(classes: Path, count: int) -> list[shapely.MultiPolygon]:
    """For each of the values 1 to `count` in this raster, the cells that have it."""
    parts: list[list[shapely.Polygon]] = [[] for _ in range(count)]
    with rasterio.open(classes) as file:
        band = rasterio.band(file, 1)
        for polygon, value in shapes(band, mask=band):
            parts[int(value) - 1].append(shape(polygon))
    return [shapely.MultiPolygon(polygons) for polygons in parts]


def write_geopackage(
    path: Path,
    layers: Mapping[str, Sequence[shapely.MultiPolygon]],
    columns: Mapping[str, Mapping[str, np.ndarray]],
    crs: str | None,
) -> None:
    """Each layer has one feature for each of its shapes, with that layer's `columns`."""
    with atomic(path) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        for name, features in layers.items():
            pyogrio.raw.write(
                draft,
                shapely.to_wkb(features),
                list(columns[name].values()),
                list(columns[name]),
                layer=name,
                driver="GPKG",
                geometry_type="MultiPolygon",
                crs=crs,
                dataset_options={"VERSION": "1.2"},  # later ones make older programs warn
            )
