"""One flood on a small plain, written in each format that a solver might use.

The plain is 80 by 40 m and rises to the north. The water is a level pool whose surface goes up and
comes down again, so every depth, level and volume has a closed form.
"""

import netCDF4
import numpy as np
import rasterio

from overbank.spatial import selafin

WEST, SOUTH, CELL = 382_000.25, 6_354_000.25, 10
TIMES = np.array([0.0, 600, 1200, 1800])
LEVELS = 100 + np.array([0.0, 1.5, 2.5, 1.0])
SPEEDS = np.array([0.0, 1.0, 0.5, 0.25])

_i, _j = np.meshgrid(np.arange(9), np.arange(5))
X, Y = WEST + CELL * _i.ravel(), SOUTH + CELL * _j.ravel()
_first = (9 * _j + _i)[:-1, :-1].ravel()
SQUARES = np.column_stack([_first, _first + 1, _first + 10, _first + 9])
TRIANGLES = np.vstack([SQUARES[:, [0, 1, 2]], SQUARES[:, [0, 2, 3]]])


def bed_at(y):
    return 100 + (y - SOUTH) / 10


def depths_over(bed):
    return np.maximum(LEVELS[:, None] - bed, 0)


def write_dflow(path, lift=0.0, east=0.0, format="NETCDF4", **attributes):
    """As D-Flow FM does: values on the faces, corners counted from 1, and a triangle among them."""
    faces = np.ma.masked_less([*SQUARES[1:], [0, 1, 10, -1], [0, 10, 9, -1]], 0)
    bed = bed_at(np.ma.array(Y[faces.filled(0)], mask=faces.mask).mean(axis=1).data)
    depths = depths_over(bed)
    with netCDF4.Dataset(path, "w", format=format) as file:
        sizes = {"node": len(X), "face": len(faces), "corner": 4, "time": None, "edge": 3}
        for name, size in sizes.items():
            file.createDimension(name, size)

        def add(name, axes, values, kind="f8", **told):
            variable = file.createVariable(name, kind, axes, fill_value=-999)
            variable.setncatts(told | attributes.get(name, {}))
            variable[:] = values

        add("projected_coordinate_system", (), 0, "i4", epsg=0)
        mesh = {"node_coordinates": "mesh2d_node_x mesh2d_node_y", "face_dimension": "face"}
        mesh |= {"cf_role": "mesh_topology", "face_node_connectivity": "mesh2d_face_nodes"}
        add("mesh2d", (), 0, "i4", **mesh)
        add("mesh2d_node_x", ["node"], X + east)
        add("mesh2d_node_y", ["node"], Y)
        add("mesh2d_node_z", ["node"], 0, standard_name="altitude")
        add("mesh2d_face_nodes", ["face", "corner"], faces + 1, "i4", start_index=1)
        add("time", ["time"], TIMES / 60, units="minutes since 2007-06-08 00:00:00 +00:00")
        add("mesh2d_flowelem_bl", ["face"], bed + lift, standard_name="altitude")
        over_time, of_depth = ["time", "face"], "sea_floor_depth_below_sea_surface"
        add("mesh2d_s0", over_time, 0 * depths, standard_name="sea_surface_height")
        add("mesh2d_s1", over_time, bed + lift + depths, standard_name="sea_surface_height")
        add("mesh2d_hu", ["time", "edge"], np.ones((4, 3)), standard_name=of_depth)
        add("mesh2d_waterdepth", over_time, np.ma.masked_equal(depths, 0), standard_name=of_depth)
        add("mesh2d_ucx", over_time, 0.6 * SPEEDS[:, None] * (depths > 0))
        add("mesh2d_ucy", over_time, -0.8 * SPEEDS[:, None] * (depths > 0))


def write_xugrid(path):
    """By xugrid itself: values on the nodes, with time as the last axis and as dates."""
    import xarray as xr
    import xugrid

    grid = xugrid.Ugrid2d(X, Y, -1, SQUARES)
    depths, node = depths_over(bed_at(Y)), grid.node_dimension
    variables = {
        "eta": ((node, "time"), (bed_at(Y) + depths).T, {"standard_name": "sea_surface_height"}),
        "z": (node, bed_at(Y), {"standard_name": "altitude"}),
        "speed": ((node, "time"), (SPEEDS[:, None] * (depths > 0)).T),
    }
    dates = np.datetime64("2007-06-08") + TIMES.astype("timedelta64[s]")
    xugrid.UgridDataset(xr.Dataset(variables, {"time": dates}), grid).ugrid.to_netcdf(path)


def write_selafin(path, beds=None):
    """In French, with an origin, and with the solver's highest level 0.1 m above the pool's."""
    names = ["HAUTEUR D'EAU", "FOND", "VITESSE U", "VITESSE V", "COTE MAXIMUM"]
    header = selafin.Header(X, Y, TRIANGLES, names, ["M"] * 5, origin=(382_000, 6_354_000))
    frames = []
    for index, bed in enumerate([bed_at(Y)] * 4 if beds is None else beds):
        depth = depths_over(bed)[index]
        highest = np.maximum(bed_at(Y), 102.6)
        values = depth, bed, SPEEDS[index] * (depth > 0), 0, highest
        frames.append((TIMES[index], dict(zip(names, values, strict=True))))
    selafin.write(path, header, frames)


def write_raster(path, values, transform=None, **keys):
    """By default with its first row to the north."""
    transform = transform or rasterio.Affine(CELL, 0, WEST, 0, -CELL, SOUTH + 40)
    height, width = values.shape
    keys = {"count": 1, "dtype": "float32", "nodata": -9999, "transform": transform} | keys
    with rasterio.open(path, "w", width=width, height=height, **keys) as raster:
        raster.write(values.astype("float32"), 1)


RASTER_BED = np.tile(bed_at(SOUTH + np.arange(35, 0, -10))[:, None], 8)
RASTER_DEPTH = np.where(RASTER_BED < 102.5, 102.5 - RASTER_BED, -9999)
