"""Depth, level and speed for each return period at the nodes; differences; long profiles."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from overbank.campaign.case import case_name
from overbank.config.maps import Maps
from overbank.config.study import Study
from overbank.errors import located
from overbank.files import digest
from overbank.maps.hazard import checks
from overbank.maps.hazard.difference import difference
from overbank.maps.hazard.layers import (
    DIFFERENCE_FILE,
    DRAWS_FILE,
    MAPS_FILE,
    HazardMaps,
    save_draws,
    summarise,
)
from overbank.maps.hazard.profile import COLUMNS, long_profile
from overbank.maps.hazard.statistics import draw_return_levels
from overbank.maps.hazard_fields import HazardFields, load_fields
from overbank.spatial.lines import read_line
from overbank.steps.progress import say, throttled
from overbank.tables import read_result, write_table


def run(study: Study, folder: Path, threads: int = 1, has_hazard: bool = True) -> None:
    """A study whose outputs are all series has no hazard.csv."""
    fields = load_fields(folder)
    maps = make_maps(study, fields, case_name(study), folder, threads)
    table = pd.DataFrame(columns=checks.COLUMNS)
    if has_hazard:
        hazard = read_result(folder / "hazard.csv", text=["output", "caution"])
        table = checks.at_points(study, maps, hazard)
    write_table(table, folder / checks.CHECKS_FILE)
    everywhere = checks.emulator_caution(fields.depth, study.analysis.min_q2)
    cautions = checks.by_period(table, maps.periods, everywhere)
    replace(maps, cautions=cautions).save(folder / MAPS_FILE)
    for period, caution in cautions.items():
        if caution:
            say(study, f"warning: the {period:,.7g}-year maps are not reliable: {caution}")


def make_maps(
    study: Study, fields: HazardFields, case: str, folder: Path, threads: int = 1
) -> HazardMaps:
    """It writes their draws. Studies of the same `case` draw the same errors of its emulator."""
    seed = int(digest([study.seed, case])[:8], 16)
    draws = draw_return_levels(study, fields, seed, threads, throttled(partial(say, study)))
    save_draws(draws, study.analysis.return_periods, folder / DRAWS_FILE)
    return summarise(study, draws, fields.ground, fields.wet_depth)


def write_difference(folder: Path, other_folder: Path) -> None:
    difference(folder, other_folder).save(folder / DIFFERENCE_FILE)


def write_profiles(study: Study, settings: Maps, folder: Path) -> None:
    maps, tables = HazardMaps.load(folder / MAPS_FILE), []
    for name, given in settings.profiles.items():
        with located(f"studies.{study.name}.maps.profiles.{name}"):
            line = read_line(given, maps.ground)
        tables.append(long_profile(maps, line, settings.bank_search).assign(profile=name))
    table = pd.concat(tables)[COLUMNS] if tables else pd.DataFrame(columns=COLUMNS)
    table = table.round(dict.fromkeys(COLUMNS[5:], 4) | {"x": 8, "y": 8})
    write_table(table, folder / "profiles.csv")
