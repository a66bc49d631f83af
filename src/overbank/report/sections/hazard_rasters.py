"""The folder gis/ as the report reads it. Its libraries are slow to import, so they come late."""

from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from overbank.config.maps import ENDS
from overbank.report.results import StudyResults
from overbank.report.sections.maps_figures import Canvas, Extent
from overbank.report.sections.maps_file import featured_places
from overbank.spatial.mesh import Mesh

MOST_PIXELS = 1800  # along the longer side, though a raster may have 60,000


class Rasters:
    """Rasters go by the names of their files, without .tif."""

    def __init__(self, results: StudyResults) -> None:
        from overbank.maps.hazard.layers import HIGH, MAPS_FILE, HazardMaps

        self._results, self._folder = results, results.folder / "gis"
        self.maps = HazardMaps.load(results.folder / MAPS_FILE)
        self._wet = self.maps.values["depth"][HIGH, -1] > 0
        self.is_wet = bool(self._wet.any())
        self._last_read: dict[str, tuple[np.ma.MaskedArray, Extent]] = {}

    @cached_property
    def canvas(self) -> Canvas:
        """Framed on all the ground that may be wet."""
        from overbank.spatial.rasters import metres_per_unit

        ground = self.maps.ground
        mesh = Mesh(ground.header.x, ground.header.y, ground.header.triangles, ground.bed)
        return Canvas(mesh, self._wet, featured_places(self._results), metres_per_unit(ground))

    def has(self, name: str) -> bool:
        return (self._folder / f"{name}.tif").exists()

    def tags(self, name: str) -> dict[str, str]:
        import rasterio

        with rasterio.open(self._folder / f"{name}.tif") as file:
            return dict(file.tags())

    def read(self, name: str) -> tuple[np.ma.MaskedArray, Extent]:
        """Thinned to what a page can show, with the southernmost row first."""
        import rasterio

        if name not in self._last_read:
            with rasterio.open(self._folder / f"{name}.tif") as file:
                shape = np.ceil(np.array(file.shape) / max(1, max(file.shape) / MOST_PIXELS))
                values = file.read(1, out_shape=tuple(shape.astype(int)), masked=True)
                west, south, east, north = file.bounds
            self._last_read = {name: (values[::-1], (west, east, south, north))}
        return self._last_read[name]

    def values(self, name: str) -> np.ndarray:
        """Those of the cells that have one."""
        return self.read(name)[0].compressed()

    def draw(self, name: str, title: str, label: str, scale: ScalarMappable) -> Figure:
        return self.canvas.raster(*self.read(name), title, label, scale)

    def hectares(self, layer: str) -> pd.DataFrame:
        """A layer of extents.gpkg, by return period and bound; zero where it has no feature."""
        import pyogrio.raw

        path = self._folder / "extents.gpkg"
        table = pd.DataFrame(0.0, self.maps.periods, list(ENDS))
        if layer in pyogrio.list_layers(path)[:, 0]:
            about, *_, columns = pyogrio.raw.read(path, layer=layer, read_geometry=False)
            for row in pd.DataFrame(dict(zip(about["fields"], columns, strict=True))).itertuples():
                table.loc[row.return_period, row.bound] = row.area_m2 / 1e4
        return table
