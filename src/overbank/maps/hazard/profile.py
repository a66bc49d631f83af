"""A long profile: the levels for each return period along a line, over the bed and the banks.

The banks are read from the model's bed, on sections square to the line. Where the ground falls away
behind a rise, the bank is the crest with the greatest such fall, which is a dyke's if there is one.
Elsewhere it is the point seen at the steepest angle from the line. That is the top of the channel's
side, where the ratio of its width to its depth is least (Wolman 1955).

Reference
    Wolman, M. G. (1955). The natural channel of Brandywine Creek, Pennsylvania. U.S. Geological
        Survey Professional Paper 271.
"""

import numpy as np
import pandas as pd

from overbank.maps.hazard.layers import HIGH, LOW, VALUE, HazardMaps
from overbank.maps.hazard.surface import NodeWater
from overbank.spatial.banks import water_at
from overbank.spatial.lines import Locator, stations
from overbank.spatial.rasters import metres_per_unit

COLUMNS = ["profile", "return_period", "distance", "x", "y", "level", "low", "high", "depth"]
COLUMNS += ["bed", "left_bank", "right_bank", "left_offset", "right_offset", "reliable", "caution"]
SECTION_POINTS = 400  # on each side of the line
CREST = 0.2  # metres: the least fall behind a crest; a judgement


def long_profile(maps: HazardMaps, line: np.ndarray, bank_search: float) -> pd.DataFrame:
    """A row for each return period and station. The levels are NaN where the line is dry."""
    locator, scales = Locator(maps.ground), metres_per_unit(maps.ground)
    distance, points, headings = stations(line, scales)
    corners, weights = locator.locate(*points.T)
    table = pd.DataFrame({"distance": distance, "x": points[:, 0], "y": points[:, 1]})
    table["bed"] = (maps.ground.bed[corners] * weights).sum(axis=1)
    offsets = np.linspace(0, bank_search, SECTION_POINTS + 1)
    for side, turn in ("left", [-1, 1]), ("right", [1, -1]):
        outwards = headings[:, ::-1] * turn / scales
        sections = points[:, None] + offsets[:, None] * outwards[:, None]
        around, shares = locator.locate(*sections.reshape(-1, 2).T)
        beds = (maps.ground.bed[around] * shares).sum(axis=1).reshape(len(points), -1)
        table[[f"{side}_bank", f"{side}_offset"]] = [_bank(offsets, bed) for bed in beds]

    ends, periods = (VALUE, LOW, HIGH), range(len(maps.periods))
    waters = [[NodeWater.of(maps, end, period) for end in ends] for period in periods]
    levels = np.array([[water.level[corners] for water in own] for own in waters])
    depths = np.array([[water.depth[corners] for water in own] for own in waters])
    found = water_at(weights, levels, depths)
    wet = found.depth >= maps.wet_depth
    level = np.where(wet & ("level" in maps.values), found.level, np.nan)
    depth = found.depth * wet
    table = pd.concat(
        table.assign(return_period=years, level=own[0], low=own[1], high=own[2], depth=deep[0])
        for years, own, deep in zip(maps.periods, level, depth, strict=True)
    )
    cautions = table["return_period"].map(maps.caution)
    return table.assign(reliable=cautions == "", caution=cautions)


def _bank(offsets: np.ndarray, bed: np.ndarray) -> tuple[float, float]:
    """Its level and its distance from the line; NaN if the ground does not rise on this side."""
    bed = bed[: np.append(np.isnan(bed), True).argmax()]  # the section ends with the mesh
    if len(bed) < 2 or bed.max() <= bed[0]:
        return np.nan, np.nan
    highest = np.maximum.accumulate(bed)
    falls = np.where(highest > bed[0] + CREST, highest - bed, 0)
    if falls.max() >= CREST:
        top = bed[: falls.argmax()].argmax()
    else:
        slopes = (bed[1:] - bed[0]) / offsets[1 : len(bed)]
        top = 1 + np.flatnonzero(slopes >= 0.999 * slopes.max())[-1]
    return bed[top], offsets[top]
