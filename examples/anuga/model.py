"""One flood down the valley of terrain.asc, on ANUGA. It writes flood.sww."""

import anuga
import numpy as np
from anuga.operators.collect_max_quantities_operator import Collect_max_quantities_operator
from scipy.ndimage import map_coordinates

DURATION, PRINTOUT_PERIOD = 1200, 40  # seconds
TIME_OF_PEAK = 400
INLET = [(8, 100), (8, 145)]  # across the river, in metres from the terrain's south-west corner


def flood(given):
    """`given` holds the inputs and the constants of config/config.yaml."""
    header = {key: float(value) for key, value in np.loadtxt("terrain.asc", str, max_rows=5)}
    terrain = np.loadtxt("terrain.asc", skiprows=5)[::-1]
    corner, cell = np.array([header["xllcorner"], header["yllcorner"]]), header["cellsize"]
    size = cell * np.array([header["ncols"], header["nrows"]])

    # Each square of the mesh is four triangles. The mesh must not depend on the inputs.
    squares = (size / given["square"]).round().astype(int)
    origin = anuga.Geo_reference(xllcorner=corner[0], yllcorner=corner[1])
    domain = anuga.Domain(*anuga.rectangular_cross(*squares, *size), geo_reference=origin)
    domain.set_name("flood")

    pixels = (domain.centroid_coordinates / cell - 0.5)[:, ::-1].T
    bed = map_coordinates(terrain, pixels, order=1, mode="nearest")
    domain.set_quantity("elevation", bed, location="centroids")
    domain.set_quantity("stage", bed, location="centroids")
    domain.set_quantity("friction", given["manning"])

    wall = anuga.Reflective_boundary(domain)
    fall = anuga.Dirichlet_boundary([bed.min() - 1, 0, 0])
    domain.set_boundary({"left": wall, "top": wall, "bottom": wall, "right": fall})

    def hydrograph(time):
        share = time / TIME_OF_PEAK
        return given["peak"] * (share * np.exp(1 - share)) ** 3

    anuga.Inlet_operator(domain, corner + INLET, Q=hydrograph)
    # With this, the greatest depths are those of every time step, and not only of the printouts.
    Collect_max_quantities_operator(domain, store_to_sww=True)
    for _ in domain.evolve(yieldstep=PRINTOUT_PERIOD, finaltime=DURATION):
        pass
