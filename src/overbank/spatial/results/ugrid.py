"""NetCDF files by the UGRID 1.0 conventions, with values on the faces or the nodes of a 2D mesh.

A quantity is known by its CF standard name, or else by its own name. Any two of depth, level and
bed give the third. D-Flow FM gives one standard name to several variables, such as the level now
(`s1`) and a step before (`s0`), so its names come first.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import netCDF4
import numpy as np

from overbank.errors import OverbankError
from overbank.spatial.cells import mesh_of_cells, mesh_of_nodes
from overbank.spatial.mesh import Mesh
from overbank.spatial.results.frames import Frame, Results
from overbank.spatial.results.netcdf import doubles, whole_dataset

# Each quantity's names, with or without the mesh's in front, and then its standard names.
_NAMES = {
    "depth": (
        ("waterdepth", "water_depth"),
        ("sea_floor_depth_below_sea_surface", "flood_water_thickness"),
    ),
    "level": (
        ("s1", "level", "water_level", "waterlevel", "stage"),
        (
            "water_surface_height_above_reference_datum",
            "sea_surface_height",
            "sea_surface_height_above_geoid",
            "sea_surface_height_above_mean_sea_level",
            "sea_surface_elevation",
        ),
    ),
    "bed": (("mor_bl", "flowelem_bl", "bed", "bed_level"), ("altitude", "surface_altitude")),
    "speed": (("ucmaga", "ucmag", "speed"), ("sea_water_speed", "flood_water_speed")),
    "u": (("ucxa", "ucx", "u"), ("sea_water_x_velocity", "eastward_sea_water_velocity")),
    "v": (("ucya", "ucy", "v"), ("sea_water_y_velocity", "northward_sea_water_velocity")),
}
_METRES = ("m", "meter", "meters", "metre", "metres")
_SECONDS = {"s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
_SECONDS |= {"hr": 3600, "d": 86400, "day": 86400}

Quantities = dict[str, netCDF4.Variable]


@contextmanager
def reading(path: Path) -> Iterator[Results]:
    with whole_dataset(path) as file:
        topology = _topology(file)
        coordinates = [file[name] for name in topology.node_coordinates.split()[:2]]
        x, y = map(doubles, coordinates)
        faces, face_axis = _faces(file, topology)
        mesh: Mesh
        if found := _quantities(file, topology.name, axis := face_axis):
            mesh, places = mesh_of_cells(x, y, faces)
        elif found := _quantities(file, topology.name, axis := coordinates[0].dimensions[0]):
            mesh, places = mesh_of_nodes(x, y, faces), np.arange(len(x))
        else:
            raise OverbankError(
                "it has no depth of water on its faces or nodes, nor a level and a bed. Name them "
                "`water_depth`, or `water_level` and `bed_level`."
            )
        water = found["depth" if "depth" in found else "level"]
        clock = next((dimension for dimension in water.dimensions if dimension != axis), None)
        times = _seconds(file, clock)
        found = {name: v for name, v in found.items() if set(v.dimensions) <= {axis, clock}}
        frames = _frames(found, clock, times, places)
        yield Results(mesh, times, frames, _crs(file, coordinates[0]))


def _topology(file: netCDF4.Dataset) -> netCDF4.Variable:
    meshes = file.get_variables_by_attributes(cf_role="mesh_topology")
    meshes = [mesh for mesh in meshes if hasattr(mesh, "face_node_connectivity")]
    if len(meshes) != 1:
        raise OverbankError(
            f"it holds {len(meshes) or 'no'} 2D meshes by the UGRID conventions. Write one, with "
            "`cf_role: mesh_topology` and `face_node_connectivity`."
        )
    return meshes[0]


def _faces(file: netCDF4.Dataset, topology: netCDF4.Variable) -> tuple[np.ndarray, str]:
    """(faces, most corners), numbered from 0 and filled up with -1; and the faces' dimension."""
    variable = file[topology.face_node_connectivity]
    axis = getattr(topology, "face_dimension", variable.dimensions[0])
    corners = np.ma.masked_invalid(variable[:]).astype(float) - getattr(variable, "start_index", 0)
    corners = corners.filled(-1).clip(min=-1).astype(int)
    return corners if variable.dimensions[0] == axis else corners.T, axis


def _quantities(file: netCDF4.Dataset, mesh: str, axis: str) -> Quantities:
    """Those along this dimension, if they tell the depth. Layers of a 3D model are left out."""
    along = [v for v in file.variables.values() if axis in v.dimensions and v.ndim <= 2]
    named = {v.name.lower().removeprefix(f"{mesh.lower()}_"): v for v in along}
    standard = {getattr(v, "standard_name", None): v for v in reversed(along)}
    found = {}
    for quantity, (names, standard_names) in _NAMES.items():
        known = [*map(named.get, names), *map(standard.get, standard_names)]
        if known := [variable for variable in known if variable is not None]:
            found[quantity] = known[0]
    # Coastal models give this name to the bed's depth below a datum, which has no axis of time.
    if (depth := named.get("depth")) is not None and (depth.ndim == 2 or "level" not in found):
        found.setdefault("depth", depth)
    for variable in (found[name] for name in ("depth", "level", "bed") if name in found):
        if (unit := getattr(variable, "units", "m")).lower() not in _METRES:
            raise OverbankError(f"`{variable.name}` is in '{unit}'. Write it in metres.")
        if hasattr(variable, "flag_values"):  # D-Flow FM's class map has the names of its map
            raise OverbankError(f"`{variable.name}` holds classes. Name the file of values.")
    return found if "depth" in found or found.keys() >= {"level", "bed"} else {}


def _seconds(file: netCDF4.Dataset, clock: str | None) -> np.ndarray:
    """Since the date that the file counts from. A file of maxima alone has one frame."""
    if clock is None:
        return np.zeros(1)
    if clock not in file.variables:
        raise OverbankError(f"its dimension `{clock}` has no values. Write the time of each frame.")
    unit = (getattr(file[clock], "units", "") or "s").split()[0].lower()
    if not (seconds := _SECONDS.get(unit) or _SECONDS.get(unit.removesuffix("s"))):
        raise OverbankError(f"`{clock}` is in '{unit}'. Write seconds, minutes, hours or days.")
    return seconds * doubles(file[clock])


def _frames(
    found: Quantities, clock: str | None, times: np.ndarray, places: np.ndarray
) -> Iterator[Frame]:
    had_water = False
    for index, time in enumerate(times):
        values = {}
        for name, variable in found.items():
            at = tuple(index if axis == clock else slice(None) for axis in variable.dimensions)
            values[name] = np.ma.asarray(variable[at], float)[places]
        # xarray's fill value is NaN, so a run that diverged would seem to have dried out.
        has_values = values["depth" if "depth" in values else "level"].count() > 0
        if had_water and not has_values:
            raise OverbankError(
                f"it has no value at {time:g} s: the run diverged or was cut short."
            )
        frame = _frame(values)
        had_water = bool((frame.depth > 0).any())
        yield frame


def _frame(found: Mapping[str, np.ma.MaskedArray]) -> Frame:
    # Dry ground may have the fill value. A NaN that is not the fill value stays, and fails the run.
    bed = found.get("bed")
    depth = (found["depth"] if "depth" in found else found["level"] - found["bed"]).filled(0)
    if "level" in found and "depth" in found:
        # Under water this is the bed of the moment, though the file may name only the first one.
        under = found["level"] - depth
        has_moved = (depth > 0) & np.ma.filled(bed is not None and abs(under - bed) > 1e-3, True)
        bed = under if bed is None else np.ma.where(has_moved, under, bed)
    speed = None
    if "speed" in found:
        speed = found["speed"].filled(0)
    elif found.keys() >= {"u", "v"}:
        speed = np.hypot(found["u"].filled(0), found["v"].filled(0))
    if bed is not None and np.ma.is_masked(bed):
        raise OverbankError("its bed level is missing in places. Write `bed_level` everywhere.")
    return Frame(depth, None if bed is None else np.ma.getdata(bed), speed)


def _crs(file: netCDF4.Dataset, abscissa: netCDF4.Variable) -> str | None:
    for variable in file.variables.values():
        # D-Flow FM writes 0 for a system that it does not know.
        if str(code := getattr(variable, "epsg", 0)).isdigit() and int(code):
            return f"EPSG:{code}"
        if text := getattr(variable, "crs_wkt", None):
            return text
    return "EPSG:4326" if getattr(abscissa, "standard_name", "") == "longitude" else None
