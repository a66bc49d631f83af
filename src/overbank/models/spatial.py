"""What a model adds to `Model` if it computes on a mesh or a grid.

Outputs of such a model are read at points and over polygons, and its studies can have maps. The
rest of Overbank asks `isinstance(model, SpatialModel)`, or `isinstance(spec, SpatialSpec)` where it
has only the config, and never which solver it is.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from overbank.config.models import SpatialSpec
from overbank.config.outputs import Output
from overbank.config.study import Point
from overbank.errors import OverbankError, located
from overbank.models.base import Model, StoredRun
from overbank.models.scripts import Script
from overbank.spatial import selafin
from overbank.spatial.cells import CellMesh
from overbank.spatial.layers import Ground
from overbank.spatial.mesh import Mesh
from overbank.spatial.points import read_named_points
from overbank.spatial.variables import standard_name
from overbank.spatial.zones import Zones
from overbank.text import decode

WHOLE_MESH = "all"

Spec = TypeVar("Spec", bound=SpatialSpec)
Series = tuple[np.ndarray, np.ndarray]  # times in seconds, and the value at each


class Boundary(Protocol):
    """A stretch of the mesh's edge that water may cross."""

    @property
    def number(self) -> int: ...

    @property
    def nodes(self) -> np.ndarray: ...

    @property
    def kind(self) -> str: ...


@dataclass(frozen=True)
class Overview:
    """What a user must see of a case before trusting it; `overbank check` draws and prints it."""

    boundaries: Sequence[Boundary] = ()
    zones: Zones | None = None  # of friction
    zone_values: Mapping[str, str] = field(default_factory=dict)  # each one's formula, or value
    lines: Sequence[str] = ()  # the same in words


class SpatialModel(Model[Spec]):
    """Fields are arrays over the nodes of `mesh`. `DepthModel` is the easy way to write one."""

    def __init__(self, spec: Spec, outputs: Mapping[str, Output], root: Path) -> None:
        super().__init__(spec, expand_outputs(outputs, root), root)

    @abstractmethod
    def read_mesh(self) -> Mesh:
        """The mesh that all runs share; a raster model gives `Grid(...).mesh`. Called once."""

    @abstractmethod
    def max_depth(self, run: StoredRun) -> np.ndarray:
        """The greatest depth of water at each node during the run, in metres."""

    @property
    def knows_mesh(self) -> bool:
        """False until the first run, for a model whose mesh only its results tell."""
        return True

    def mesh(self) -> Mesh:
        return self._mesh

    def fields_kept(self, run: StoredRun) -> tuple[str, ...]:
        """Which of `depth`, `level` and `speed` the run can give to `max_field`."""
        return ("depth", "level")

    def max_field(self, run: StoredRun, variable: str) -> np.ndarray:
        """The greatest depth (m), level (m) or speed (m/s) at each node during the run.

        Where the ground stayed dry, the level is that run's bed, and the depth and speed are zero.
        A model whose bed differs between runs, or that keeps speeds, overrides this.
        """
        if variable == "depth":
            return self.max_depth(run)
        if variable == "level":
            return self.mesh().bed + self.max_depth(run)
        raise OverbankError(f"the {self.spec.kind} model keeps no {variable}, so it has no map.")

    def final_bed(self, run: StoredRun) -> np.ndarray:
        """The bed level at each node when the run ends, from which maps find a breach."""
        return self.mesh().bed

    def series(self, run: StoredRun) -> dict[str, Series]:
        """The series of each output that has a point, unless the run did not keep it."""
        return {}

    def variable_of(self, output: Output) -> str:
        """One spelling for the output's variable: `depth`, `level`, `speed`, or the solver's."""
        return standard_name(output.variable) or str(output.variable)

    def banks(self, run: StoredRun) -> dict[str, str]:
        """The outputs whose point is dry or on a bank in this run, in words."""
        return {}

    def map_caution(self, run: StoredRun) -> str | None:
        """Why the maximum depth is no flood's peak over much of the flooded ground, if so."""
        return None

    def overview(self, point: Point) -> Overview:
        """The open boundaries and the friction zones of a run at this point."""
        return Overview()

    def ground(self) -> Ground:
        """The mesh as the files of maps hold it."""
        mesh = self.mesh()
        header = selafin.Header(mesh.x, mesh.y, mesh.triangles, double=True)
        triangles_tell_areas = mesh.scales is None and not isinstance(mesh, CellMesh)
        areas = None if triangles_tell_areas else mesh.node_areas()
        return Ground(header, mesh.bed, self.as_configured.crs, areas)

    def check_crs(self) -> None:
        """Refuse a `model.crs` that would stop the maps after the runs."""
        if crs := self.spec.crs:
            import pyproj

            try:
                pyproj.CRS(crs)
            except pyproj.exceptions.CRSError:
                raise OverbankError(
                    f"model.crs: '{crs}' is no known coordinate system. Give one such as EPSG:2154."
                ) from None

    @cached_property
    def _mesh(self) -> Mesh:
        return self.read_mesh()


def expand_outputs(outputs: Mapping[str, Output], root: Path) -> dict[str, Output]:
    """The outputs made whole, so that no file is needed to read them afterwards.

    A `points` table gives one output NAME_row for each row. Polygons and functions are read in.
    """
    expanded: dict[str, Output] = {}
    for name, output in outputs.items():
        for full_name, full in _expanded(name, output, root).items():
            if full_name in expanded:
                raise OverbankError(f"outputs.{name}: '{full_name}' is given twice. Rename one.")
            expanded[full_name] = full
    return expanded


def _expanded(name: str, output: Output, root: Path) -> dict[str, Output]:
    if output.function and not output.code:
        script = Script(root, output.function, f"outputs.{name}.function")
        script.check()
        return {name: output.model_copy(update={"code": decode(script.path.read_bytes())})}
    if isinstance(output.polygon, str) and output.polygon != WHOLE_MESH:
        with located(f"outputs.{name}.polygon"):
            corners = [at for _, at in read_named_points(root / output.polygon)]
            if len(corners) < 3:
                raise OverbankError(f"{output.polygon} has fewer than three corners. Add some.")
        return {name: output.model_copy(update={"polygon": corners})}
    if not output.points:
        return {name: output}
    with located(f"outputs.{name}.points"):
        rows = read_named_points(root / output.points)
        if len(dict(rows)) < len(rows):
            raise OverbankError(f"{output.points} gives a name twice. Rename or remove a row.")
    return {
        f"{name}_{row}": output.model_copy(update={"points": None, "at": at}) for row, at in rows
    }
