"""The heights or depths in a raster, in metres, from its own scale and the unit that it states."""

from typing import Any

import numpy as np
import pyproj

from overbank.errors import OverbankError

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "us-ft": 1200 / 3937}
_SPELLINGS = {
    "m": ("m", "metre", "metres", "meter", "meters"),
    "cm": ("cm", "centimetre", "centimeter"),
    "mm": ("mm", "millimetre", "millimeter"),
    "ft": ("ft", "foot", "feet", "international foot"),
    "us-ft": ("us-ft", "ftus", "foot_us", "us survey foot", "us survey feet"),
}
# Heights outside these, in metres, are marks for no data that the file did not declare.
LOWEST, HIGHEST = -900, 9000


def unit_of(file: Any, cure: str, given: str | None = None) -> str:
    """The one `given`, or that of the band, or of the vertical coordinate system, or metres."""
    axes = pyproj.CRS(file.crs.to_wkt()).axis_info if file.crs else []
    vertical = [axis.unit_name for axis in axes if axis.direction == "up"]
    stated = given or file.units[0] or (*vertical, "m")[0]
    for unit, spellings in _SPELLINGS.items():
        if stated.strip().lower() in spellings:
            return unit
    raise OverbankError(f"its heights are in '{stated:.40}'. {cure}: {', '.join(METRES)}.")


def in_metres(as_written: np.ndarray, file: Any, unit: str, highest: float = HIGHEST) -> np.ndarray:
    """NaN for any value that can only be a mark for no data."""
    with np.errstate(over="ignore"):
        heights = as_written * file.scales[0] + file.offsets[0]
    heights *= METRES[unit]
    heights[(heights < LOWEST) | (heights > highest) | (as_written == -9999)] = np.nan
    return heights
