"""maps.nc as the report reads it: its layers, and the ground that they stand for."""

from functools import cached_property

import numpy as np
import xarray as xr

from overbank.report.map_frame import Places
from overbank.report.results import StudyResults
from overbank.report.sections.maps_figures import Canvas
from overbank.report.words import number, with_unit
from overbank.spatial.layers import Ground
from overbank.spatial.mesh import Mesh
from overbank.spatial.selafin import Header
from overbank.spatial.ugrid import CRS

NEGLIGIBLE = 0.001  # metres


def metres(value: float) -> str:
    return with_unit(number(value, 2), "m")


def featured_places(results: StudyResults) -> Places:
    """Where outputs share a point, the first one names it."""
    points = ((results.study.outputs[name].at, name) for name in results.featured[::-1])
    return {results.place(name): at for at, name in dict(points).items() if at}


class MapFile:
    def __init__(self, results: StudyResults) -> None:
        self.data, self._results = xr.load_dataset(results.folder / "maps.nc"), results
        x, y, z = (self.data[f"mesh_node_{axis}"].to_numpy() for axis in "xyz")
        self.mesh = Mesh(x, y, self.data["mesh_face_nodes"].to_numpy().astype(int), z)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.data[name].to_numpy()

    def by(self, key: str, law: str = "dependent") -> dict:
        """The layers of this law that have the attribute `key`, by its value."""
        layers = self.data.filter_by_attrs(law=law).values()
        return {layer.attrs[key]: layer.to_numpy() for layer in layers if key in layer.attrs}

    @cached_property
    def areas(self) -> np.ndarray:
        return self["mesh_node_area"] if "mesh_node_area" in self.data else self.mesh.node_areas()

    def where_it_varies(self, values: np.ndarray, probabilities: list[float]) -> np.ndarray:
        """Quantiles over the ground, weighted by the relative spread: a river counts little."""
        spread = (self["sd_dependent"] / self["mean_dependent"].clip(NEGLIGIBLE)).clip(max=1)
        weights = self.areas * (spread + 1e-9 * (self["wet_runs"] > 0))
        return np.quantile(values, probabilities, weights=weights, method="inverted_cdf")

    @cached_property
    def canvas(self) -> Canvas:
        from overbank.spatial.rasters import metres_per_unit  # it is slow to import

        shown, mesh = self["wet_runs"] > 0, self.mesh
        for axis in (mesh.x, mesh.y):
            ends = self.where_it_varies(axis, [0.05, 0.95])
            shown &= np.abs(axis - ends.mean()) <= 0.65 * np.ptp(ends)
        crs = self.data[CRS].attrs.get("wkt") if CRS in self.data else None
        ground = Ground(Header(mesh.x, mesh.y, mesh.triangles), mesh.bed, crs)
        return Canvas(mesh, shown, featured_places(self._results), metres_per_unit(ground))

    @cached_property
    def doubt(self) -> str:
        """Why the maps must not be used; blank if they may."""
        error, spread = self.typical("error_dependent"), self.typical("sd_dependent")
        if error > max((1 - self._results.study.analysis.min_q2) ** 0.5 * spread, NEGLIGIBLE):
            return (
                f"Their emulator errs by about {metres(error)}, where the depth varies by "
                f"{metres(spread)} from one flood to another. Add runs."
            )
        if self._results.nothing_supported:
            return "They rest on the same runs, which support no other result."
        return ""

    def typical(self, name: str) -> float:
        """The root mean square over the ground that some run wets."""
        weights = self.areas * (self["wet_runs"] > 0)
        return float(np.sqrt(weights @ self[name] ** 2 / (weights.sum() or 1)))
