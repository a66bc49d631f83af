"""Depth, level and speed for each return period at the nodes; differences; long profiles."""

from functools import partial
from pathlib import Path

import pandas as pd

from overbank.campaign.case import case_name
from overbank.config.maps import Maps
from overbank.config.study import Study
from overbank.errors import located
from overbank.files import digest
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
from overbank.tables import write_table


def run(study: Study, folder: Path, threads: int = 1) -> None:
    write_maps(study, load_fields(folder), case_name(study), folder, threads)


def write_maps(
    study: Study, fields: HazardFields, case: str, folder: Path, threads: int = 1
) -> None:
    """Studies of the same `case` draw the same errors of its emulator."""
    seed = int(digest([study.seed, case])[:8], 16)
    draws = draw_return_levels(study, fields, seed, threads, throttled(partial(say, study)))
    save_draws(draws, study.analysis.return_periods, folder / DRAWS_FILE)
    summarise(study, draws, fields.ground, fields.wet_depth).save(folder / MAPS_FILE)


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
