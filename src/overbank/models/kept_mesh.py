"""The mesh of a model that only its results tell: the first run leaves it beside the runs."""

import json
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from overbank.errors import OverbankError
from overbank.files import atomic_folder, file_digest, once_per_version
from overbank.spatial.cells import CellMesh
from overbank.spatial.mesh import Mesh
from overbank.spatial.results.frames import Frame, Results

_FILE = Path("mesh", "mesh.npz")
_SAME_PLACE = 1e-6  # of the mesh's extent: the rounding of single precision


@dataclass(frozen=True)
class KeptMesh:
    """Its bed is the first run's at its start. Runs keep how theirs differs, so they name it."""

    mesh: Mesh  # in the file's coordinates, whatever their unit
    crs: str | None
    fields: tuple[str, ...]  # of depth, level and speed
    has_printouts: bool
    name: str

    def difference(self, other: Mesh) -> str | None:
        """How a run's mesh is not this one, in words."""
        mesh = self.mesh
        if len(other.x) != len(mesh.x):
            return f"has {len(other.x):,} nodes, and that of earlier runs {len(mesh.x):,}"
        if not np.array_equal(other.triangles, mesh.triangles):
            return "joins its nodes otherwise than that of earlier runs"
        shift = np.hypot(other.x - mesh.x, other.y - mesh.y).max()
        if shift > _SAME_PLACE * max(np.ptp(mesh.x), np.ptp(mesh.y)):
            return f"has nodes up to {shift:.3g} away from those of earlier runs"
        return None

    def in_system(self, crs: str | None) -> Mesh:
        """The mesh with the metres that its unit stands for on the ground, unless it is one."""
        if not crs:
            return self.mesh
        import pyproj

        from overbank.spatial.true_scale import ground_metres

        system, mesh = pyproj.CRS(crs), self.mesh
        unit = system.axis_info[0].unit_conversion_factor
        if system.is_geographic and np.abs(mesh.y * unit).max() > np.pi / 2:
            raise OverbankError(
                f"model.crs: {system.name} is in degrees, but the mesh spans {mesh.extent}. "
                "Give the system that the results are written in."
            )
        scales = ground_metres(crs, mesh.x, mesh.y)
        return mesh if (scales == 1).all() else replace(mesh, scales=scales)


def find_mesh(runs_folder: Path | None) -> KeptMesh | None:
    if runs_folder is None or not (runs_folder / _FILE).exists():
        return None
    return _load(runs_folder / _FILE)


def keep_mesh(runs_folder: Path, results: Results, first: Frame) -> KeptMesh:
    """The mesh of earlier runs, or else this one. Of runs that end together, one wins."""
    if not (runs_folder / _FILE).exists():
        mesh = results.mesh
        given = {"depth": first.depth, "level": first.bed, "speed": first.speed}
        facts = {
            "crs": results.crs,
            "fields": [name for name, values in given.items() if values is not None],
            "has_printouts": len(results.times) > 1,
        }
        arrays = {"x": mesh.x, "y": mesh.y, "triangles": mesh.triangles}
        arrays["bed"] = np.zeros(len(mesh.x)) if first.bed is None else first.bed
        arrays |= {"areas": mesh.areas} if isinstance(mesh, CellMesh) else {}
        with atomic_folder(runs_folder / _FILE.parent) as draft:
            np.savez_compressed(draft / _FILE.name, facts=json.dumps(facts), **arrays)  # type: ignore[arg-type]
    return _load(runs_folder / _FILE)


@once_per_version
def _load(path: Path) -> KeptMesh:
    try:
        with path.open("rb") as file:
            arrays = dict(np.load(file))
    except (zipfile.BadZipFile, ValueError, EOFError):
        raise OverbankError(
            f"{path} is damaged. Restore it from a backup, or delete it to have it made again."
        ) from None
    facts = json.loads(arrays.pop("facts").item())
    mesh = CellMesh(**arrays) if "areas" in arrays else Mesh(**arrays)
    return KeptMesh(
        mesh, facts["crs"], tuple(facts["fields"]), facts["has_printouts"], file_digest(path)
    )
