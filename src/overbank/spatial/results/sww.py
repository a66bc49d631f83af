"""ANUGA's SWW files, as anuga/file/sww.py writes them.

Coordinates count from the attributes `xllcorner` and `yllcorner`. A quantity that does not change
has no axis of time. ANUGA computes on triangles, and by default writes their values with `_c` after
the name. These are read where they exist, since the values at a vertex are means over wet and dry
triangles alike. Vertices are shared, or repeated for each triangle if the file is not smoothed.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import netCDF4
import numpy as np

from overbank.errors import OverbankError
from overbank.spatial.cells import mesh_of_cells, mesh_of_nodes
from overbank.spatial.results.frames import Frame, Results, speed_of_discharge
from overbank.spatial.results.netcdf import doubles, whole_dataset

_NEEDED = ("x", "y", "volumes", "time")


@contextmanager
def reading(path: Path) -> Iterator[Results]:
    with whole_dataset(path) as file:
        if missing := [name for name in _NEEDED if name not in file.variables]:
            raise OverbankError(f"it has no `{missing[0]}`, so it is no SWW file of ANUGA's.")
        suffix = next((s for s in ("_c", "") if _has(file, s, "stage", "elevation")), None)
        if suffix is None:
            raise OverbankError(
                "it lacks `stage` or `elevation`. Leave both in ANUGA's `quantities_to_be_stored`."
            )
        x, y = (doubles(file[axis]) + getattr(file, f"{axis}llcorner", 0) for axis in "xy")
        written = triangles = np.asarray(file["volumes"][:])
        if repeats_vertices := getattr(file, "smoothing", "Yes") != "Yes":
            points, same = np.unique(x + 1j * y, return_inverse=True)
            x, y, triangles = points.real, points.imag, same[written]

        by_cell, cells = mesh_of_cells(x, y, triangles)

        def at_nodes(values: np.ndarray) -> np.ndarray:
            if suffix:
                return values[cells]
            return values[written].mean(axis=1)[cells] if repeats_vertices else values

        mesh = by_cell if suffix or repeats_vertices else mesh_of_nodes(x, y, triangles)
        crs = f"EPSG:{file.epsg}" if hasattr(file, "epsg") else None
        yield Results(mesh, doubles(file["time"]), _frames(file, suffix, at_nodes), crs)


def _frames(
    file: netCDF4.Dataset, suffix: str, at_nodes: Callable[[np.ndarray], np.ndarray]
) -> Iterator[Frame]:
    def read(name: str, index: int) -> np.ndarray:
        variable = file[name + suffix]
        return at_nodes(doubles(variable, index if variable.ndim == 2 else slice(None)))

    count = len(file["time"])
    for index in range(count):
        bed = read("elevation", index)
        depth, speed, peak_depth = read("stage", index) - bed, None, None
        if _has(file, suffix, "xmomentum", "ymomentum"):
            speed = speed_of_discharge(read("xmomentum", index), read("ymomentum", index), depth)
        # From Collect_max_quantities_operator. Its `max_speed` counts films, and is left aside.
        if index == count - 1 and _has(file, suffix, "max_depth"):
            peak_depth = read("max_depth", index)
        yield Frame(depth, bed, speed, peak_depth)


def _has(file: netCDF4.Dataset, suffix: str, *names: str) -> bool:
    return all(name + suffix in file.variables for name in names)
