"""One study's maps less another's, with bounds in which the errors that they share cancel.

The difference is taken draw by draw, between draws under the same plausible law. An error of the
flood's law then moves both alike, and so does the emulator's error if the model is the same. The
other study's mesh may differ: its water is read at this one's nodes, as at any point.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from overbank.analysis.support import join_cautions
from overbank.maps.blocks import in_blocks
from overbank.maps.hazard.layers import DRAWS_FILE, MAPS_FILE, HazardMaps, median_and_bounds
from overbank.spatial.banks import water_at
from overbank.spatial.layers import Ground
from overbank.spatial.lines import Locator, moved_to


def difference(folder: Path, other_folder: Path) -> HazardMaps:
    """On the mesh of the study in `folder`.

    The change of depth is NaN off the other's mesh and where both are always dry. That of the level
    is NaN unless both are wet in most of the best guesses.
    """
    maps, other = (HazardMaps.load(own / MAPS_FILE) for own in (folder, other_folder))
    ours, theirs = (xr.load_dataset(own / DRAWS_FILE) for own in (folder, other_folder))
    paired = _pair(ours["law"].to_numpy(), theirs["law"].to_numpy())
    depth, level = _depth_and_level(ours, maps.ground)
    their_draws = _depth_and_level(theirs, other.ground)
    header, interval = maps.ground.header, maps.facts["interval"]
    x, y = moved_to(header.x, header.y, maps.ground.crs, other.ground.crs)
    corners, weights = Locator(other.ground).locate(x, y)

    def changes(block: slice) -> np.ndarray:
        depths, levels = (own[..., corners[block]][:, paired] for own in their_draws)
        water = water_at(weights[block], levels, depths)
        wet = np.array([depth[..., block], water.depth]) > 0
        change = np.array([depth[..., block] - water.depth, level[..., block] - water.level])
        found = np.array([median_and_bounds(own, interval) for own in change])
        found[..., np.isnan(weights[block, 0])] = np.nan
        found[0][:, ~wet.any(axis=(0, 1, 2))] = np.nan
        found[1][:, (wet[:, 1].mean(axis=1) <= 0.5).any(axis=0)] = np.nan
        return found

    depth_change, level_change = np.concatenate(list(in_blocks(changes, len(x))), axis=-1)
    values = {"depth_change": depth_change}
    if "level" in ours and "level" in theirs:
        values["level_change"] = level_change
    facts = maps.facts | {"against": other.facts["study"]}
    cautions = {
        period: join_cautions(
            *(
                f"in {own.facts['study']}: {why}"
                for own in (maps, other)
                if (why := own.caution(period))
            )
        )
        for period in maps.periods
    }
    return replace(maps, values=values, flooding=None, facts=facts, cautions=cautions)


def _depth_and_level(draws: xr.Dataset, ground: Ground) -> tuple[np.ndarray, np.ndarray]:
    depth = draws["depth"].to_numpy()
    return depth, draws["level"].to_numpy() if "level" in draws else depth + ground.bed


def _pair(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """For each of our draws, the other's under the same law. Those without one pair in order."""
    paired = np.empty(len(ours), int)
    _, in_ours, in_theirs = np.intersect1d(ours, theirs, return_indices=True)
    paired[in_ours] = in_theirs
    paired[~np.isin(ours, theirs)] = np.flatnonzero(~np.isin(theirs, ours))
    return paired
