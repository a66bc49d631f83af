"""The verdict on the maps of each return period, and the files that carry it."""

from dataclasses import replace
from types import SimpleNamespace

import floods
import gis
import numpy as np
import pandas as pd
import pyogrio.raw
import pytest
import rasterio
from gis import SOUTH, WEST

from overbank.config.maps import Maps
from overbank.config.study import Study
from overbank.maps.fit import FieldFitter
from overbank.maps.hazard import checks
from overbank.maps.hazard.layers import MAPS_FILE, HazardMaps
from overbank.maps.hazard.statistics import _mirrored
from overbank.steps import hazard_maps, hazard_maps_rasters
from overbank.tables import read_result

PLACE = (WEST + 110, SOUTH + 10)
VALUES = {"level": 11.99 + gis.RISES, "depth": 1.59 + gis.RISES, "speed": 1.55 + 0 * gis.RISES}
OTHERS = {"time": {"at": PLACE, "statistic": "time_of_max"}, "cost": {}}
STUDY = Study(outputs={name: {"at": PLACE, "variable": name} for name in VALUES} | OTHERS)
MAPS = gis.maps_of(gis.mesh())


def hazard(**changes):
    """The true hazard.csv, with these changes to the 1,000-year level."""
    rows = [
        {"output": name, "return_period": period, "law": "dependent", "caution": np.nan}
        | dict(zip(("low", "value", "high"), VALUES.get(name, gis.RISES)[:, at], strict=True))
        | (changes if (name, at) == ("level", 1) else {})
        for name in STUDY.outputs
        for at, period in enumerate(MAPS.periods)
    ]
    return pd.DataFrame(rows)


def test_each_variable_is_read_at_its_point():
    table = checks.at_points(STUDY, MAPS, hazard())
    assert set(table["output"]) == set(VALUES)
    assert table[["map_low", "map", "map_high"]].to_numpy() == pytest.approx(
        table[["low", "value", "high"]].to_numpy()
    )
    assert checks.by_period(table, MAPS.periods, "") == {100: "", 1000: ""}


@pytest.mark.parametrize(
    ("changes", "caution"),
    [
        ({"value": 12.55}, ""),
        ({"value": 12.7}, "at level, the map differs from hazard.csv"),
        ({"high": 15}, "at level, the map differs from hazard.csv"),
        ({"caution": "no run passed 12"}, "at level, no run passed 12"),
    ],
)
def test_a_period_is_doubted_if_a_point_disagrees_or_is_itself_doubted(changes, caution):
    table = checks.at_points(STUDY, MAPS, hazard(**changes))
    assert checks.by_period(table, MAPS.periods, "") == {100: "", 1000: caution}


def test_maps_with_no_point_or_a_poor_emulator_are_doubted():
    _, design, _ = floods.trained()
    noise = np.random.default_rng(0).uniform(1, 2, (5, len(design))).astype(np.float32)
    field = FieldFitter(floods.FILM).fit(design, noise, "outer_product")
    poor = checks.emulator_caution(SimpleNamespace(field=field, missed_peaks="{}"), 0.8)
    assert poor.startswith("the emulator of the depth is poor")
    table = checks.at_points(Study(outputs=OTHERS), MAPS, hazard())
    assert checks.by_period(table, [100], poor) == {100: f"{poor}; {checks.UNCHECKED}"}


def test_every_file_carries_the_verdict(tmp_path):
    why = "at quai, Q² is 0.3"
    replace(MAPS, cautions={1000: why}).save(tmp_path / MAPS_FILE)
    assert HazardMaps.load(tmp_path / MAPS_FILE).cautions == {100: "", 1000: why}
    settings = Maps(cell_size=10, profiles={"river": [PLACE, (WEST, SOUTH)]})
    hazard_maps_rasters.run(STUDY, settings, tmp_path)
    hazard_maps.write_profiles(STUDY, settings, tmp_path)

    def verdict(name):
        with rasterio.open(tmp_path / "gis" / f"{name}.tif") as file:
            return file.tags()["reliable"], file.tags().get("caution")

    assert verdict("depth_100y") == ("true", None)
    assert verdict("level_1000y_low") == ("false", why)
    assert verdict("flooding_return_period")[0] == "false"
    about, _, _, columns = pyogrio.raw.read(tmp_path / "gis" / "extents.gpkg")
    extents = pd.DataFrame(dict(zip(about["fields"], columns, strict=True)))
    for table in extents, read_result(tmp_path / "profiles.csv"):
        assert table["reliable"].equals(table["return_period"] == 100)
        assert set(table["caution"][~table["reliable"]]) == {why}


def test_a_mirrored_draw_rises_with_the_return_period():
    best, drawn = ({"depth": np.array(own)[:, None]} for own in ([1, 1.1], [1, 1.5]))
    assert _mirrored(drawn, best)["depth"][:, 0] == pytest.approx([0.7, 1])
