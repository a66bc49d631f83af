"""The metres on the ground that a unit of a coordinate system stands for.

A national grid or a UTM zone is true to a few thousandths, and engineers take its metres as they
are. Web Mercator (EPSG:3857) is not: at 51° it makes an area two and a half times too large.

Reference
    Snyder, J. P. (1987). Map Projections: A Working Manual. U.S. Geological Survey Professional
        Paper 1395.
"""

import numpy as np
import pyproj

NEARLY_TRUE = 0.01  # a projection whose lengths and areas err by less is taken as true; a judgement
_SAMPLED = 64  # points at which that is judged


def ground_metres(crs: str | None, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(points, 2): in a unit of x and of y. Their product is the m² in a unit square."""
    if not (crs and len(x)):
        return np.ones((len(x), 2))
    system = pyproj.CRS(crs).to_2d()
    unit = system.axis_info[0].unit_conversion_factor  # in radians, or in metres
    if system.is_geographic:
        return unit * _radii(system, y * unit)
    if system.is_projected and _is_within_its_area(system, float(x.mean()), float(y.mean())):
        some = slice(None, None, 1 + len(x) // _SAMPLED)
        ratios = _projected(system, x[some], y[some]) / unit
        if np.abs(np.column_stack([ratios, ratios.prod(axis=1)]) - 1).max() > NEARLY_TRUE:
            return _projected(system, x, y)
    return np.broadcast_to(unit, (len(x), 2))


def _radii(system: pyproj.CRS, latitude: np.ndarray) -> np.ndarray:
    """Those of the parallel and of the meridian (Snyder 1987, equations 4-18 and 4-20)."""
    earth = system.get_geod()
    assert earth
    flattened = 1 - earth.es * np.sin(latitude) ** 2
    radii = np.cos(latitude) / flattened**0.5, (1 - earth.es) / flattened**1.5
    return earth.a * np.column_stack(radii)


def _projected(system: pyproj.CRS, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """From the ground covered by a step along x, and by one along y across the first."""
    steps = np.array([[0.0, 1, 0], [0, 0, 1]])[..., None]
    east, north = np.radians(_to_degrees(system).transform(x + steps[0], y + steps[1]))
    turns = (east[1:] - east[0] + np.pi) % (2 * np.pi) - np.pi
    parallel, meridian = _radii(system, north[0]).T
    along_x, along_y = parallel * turns + 1j * meridian * (north[1:] - north[0])
    area = np.abs((along_x.conjugate() * along_y).imag)
    return np.column_stack([np.abs(along_x), area / np.abs(along_x)])


def _is_within_its_area(system: pyproj.CRS, x: float, y: float) -> bool:
    """Elsewhere, the coordinates are a model's own, and the system tells only their unit."""
    east, north = _to_degrees(system).transform(x, y)
    if not np.isfinite([east, north]).all():
        return False
    # Well-known text may leave the area out, whereas the register has it.
    code = None if system.area_of_use else system.to_epsg()
    area = (pyproj.CRS(code) if code else system).area_of_use
    return area is None or area.south <= north <= area.north


def _to_degrees(system: pyproj.CRS) -> pyproj.Transformer:
    """On its own ellipsoid, so that no datum is shifted."""
    degrees = pyproj.crs.GeographicCRS(datum=system.datum)
    return pyproj.Transformer.from_crs(system, degrees, always_xy=True)
