"""The streets of Merewether under a steady inflow, on ANUGA. It writes flood.sww."""

from pathlib import Path

import anuga
import numpy as np
from matplotlib.path import Path as Outline
from scipy.ndimage import map_coordinates

INLET, INLET_RADIUS = (382265, 6354280), 10
HOUSE_HEIGHT = 3
DURATION, PRINTOUT_PERIOD = 600, 30


def flood(given):
    data = Path(given["data"])
    header = dict(np.loadtxt(data / "terrain.asc", str, max_rows=6))
    terrain = np.loadtxt(data / "terrain.asc", skiprows=6)[::-1]
    corner = np.array([header["xllcorner"], header["yllcorner"]], float)
    cell = float(header["cellsize"])
    size = cell * np.array(terrain.shape[::-1])

    # Each square of the mesh is four triangles. Coordinates count from the terrain's corner.
    across, along = (size // given["square"]).astype(int)
    origin = anuga.Geo_reference(56, *corner, hemisphere="southern")
    domain = anuga.Domain(*anuga.rectangular_cross(across, along, *size), geo_reference=origin)
    domain.set_name("flood")
    centres = domain.centroid_coordinates

    def inside(polygon):
        return Outline(polygon - corner).contains_points(centres)

    # The terrain has no data on parts of its rim, so the next row or column stands in.
    pixels = (centres / cell - 0.5)[:, ::-1].T
    bed = map_coordinates(terrain[1:-1, 1:-1], pixels - 1, order=1, mode="nearest")
    assert bed.min() > 0
    houses = np.loadtxt(data / "houses.csv", str, delimiter=",", skiprows=1)
    for house in np.unique(houses[:, 0]):
        bed[inside(houses[houses[:, 0] == house, 1:].astype(float))] += HOUSE_HEIGHT
    on_road = inside(np.loadtxt(data / "roads.csv", delimiter=",", skiprows=1))
    friction = np.where(on_road, given["road_friction"], given["other_friction"])
    for name, values in {"elevation": bed, "stage": bed, "friction": friction}.items():
        domain.set_quantity(name, values, location="centroids")

    wall, outlet = anuga.Reflective_boundary(domain), anuga.Transmissive_boundary(domain)
    domain.set_boundary({"left": wall, "bottom": wall, "right": outlet, "top": outlet})
    inlet = anuga.Region(domain, center=INLET, radius=INLET_RADIUS)
    anuga.Inlet_operator(domain, inlet, Q=given["flow"])
    for _ in domain.evolve(yieldstep=PRINTOUT_PERIOD, finaltime=DURATION):
        pass
