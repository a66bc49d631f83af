"""Maps for return periods, their differences and long profiles, on floods that are known."""

import json
from dataclasses import replace
from functools import cache

import gis
import numpy as np
import pyproj
import pytest
from gis import SOUTH, WEST
from scipy import stats

from overbank.analysis.hazard.levels import return_levels
from overbank.config.maps import Maps
from overbank.config.study import Study
from overbank.errors import OverbankError
from overbank.maps.hazard import floods
from overbank.maps.hazard.difference import difference
from overbank.maps.hazard.layers import MAPS_FILE, HazardMaps
from overbank.maps.hazard.statistics import return_levels_by_row
from overbank.maps.hazard.strata import one_of_each, stratify
from overbank.spatial.lines import read_line
from overbank.steps import hazard_maps, hazard_maps_rasters
from overbank.tables import read_result

PERIODS, RATE = np.array([100, 10_000]), 2
RARE = stats.norm.isf(1 / (RATE * PERIODS))[:, None]


class Estuary:
    """Exact `HazardFields`. The flow sets the level upstream, and the tide downstream."""

    variables, wet_depth = ("depth", "level", "speed"), 0.01

    def __init__(self, step=20, rise=0, error=0):
        self.ground, self.rise, self.error = gis.mesh(step=step), rise, error
        self.nodes = np.arange(len(self.ground.bed))
        self.angle = (self.ground.header.x - WEST) * np.pi / 400

    def best(self, x, shift=0):
        def at(variable, block):
            angle, bed = self.angle[block, None], self.ground.bed[block, None]
            level = 11 + 0.4 * (np.cos(angle) * x[:, 0] + np.sin(angle) * x[:, 1])
            depth = (level + self.rise + shift - bed).clip(0).astype(np.float32)
            return {"depth": depth, "level": depth + bed, "speed": depth**0.5}[variable]

        return at

    def draw(self, number, seed):
        shift = self.error * np.random.default_rng([seed, number]).normal()
        return lambda x: self.best(x, shift=shift)


def study(name, **flow):
    normal = {"law": "normal", "mean": 0, "sd": 1}
    analysis = {"floods_per_year": RATE, "return_periods": PERIODS.tolist()}
    inputs = {"flow": normal | flow, "tide": normal}
    return Study(name=name, inputs=inputs, ranges=dict.fromkeys(inputs, (-9, 9)), analysis=analysis)


UNSURE = {"errors": {"mean": 0.5}}
STUDIES = {
    "exact": (study("exact"), Estuary(), "a"),
    "today": (study("today", **UNSURE), Estuary(error=0.1), "a"),
    "future": (study("future", times=1.2, **UNSURE), Estuary(error=0.1), "a"),
    "works": (study("works", **UNSURE), Estuary(step=25, rise=0.3, error=0.1), "b"),
}


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    @cache
    def made(name):
        folder = tmp_path_factory.mktemp(name)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(floods, "SAMPLE_FLOODS", 4096)
            patch.setattr(floods, "PROBES", 16)
            patch.setattr(floods, "STRATA", 256)
            hazard_maps.make_maps(*STUDIES[name], folder).save(folder / MAPS_FILE)
        return folder

    return made


def test_each_node_has_the_return_levels_of_its_own_tail(folder_of):
    maps = HazardMaps.load(folder_of("exact") / MAPS_FILE)
    bed, (low, depth, high) = maps.ground.bed, maps.values["depth"]
    exact = (11 + 0.4 * RARE - bed).clip(0)
    wet = exact > 0
    assert depth == pytest.approx(exact, abs=0.02)
    assert ((low <= exact) & (exact <= high))[wet].mean() > 0.85
    assert (high - low).max() < 0.15  # sampling is the only error here
    assert maps.values["speed"][1][wet] == pytest.approx(depth[wet] ** 0.5, abs=1e-3)
    assert np.array_equal(np.isnan(maps.values["level"][1]), ~wet)
    years = 1 / (RATE * stats.norm.sf((bed - 11) / 0.4))
    # The strata are few among the everyday floods, far from the return periods.
    assert maps.flooding[1] == pytest.approx(np.where(years < 1e5, years, np.nan), 0.2, nan_ok=True)


def test_the_bounds_carry_the_errors_of_the_law_and_of_the_emulator(folder_of):
    maps = HazardMaps.load(folder_of("today") / MAPS_FILE)
    low, value, high = maps.values["level"][:, :, [0, 10]]  # at the river's two ends
    assert value == pytest.approx(np.tile(11 + 0.4 * RARE, 2), abs=0.05)
    spread = np.hypot([0.4 * 0.5, 0], 0.1)
    assert high - low == pytest.approx(np.tile(2 * 1.645 * spread, (2, 1)), rel=0.25)


def test_a_rough_error_widens_the_bounds_but_does_not_move_the_flood_s_edge(tmp_path, monkeypatch):
    class Marsh(Estuary):
        def draw(self, number, seed):
            def at(x):
                best = self.best(x)
                noise = 0.05 * np.random.default_rng(number).normal(size=len(x))
                return lambda variable, block: (best(variable, block) + noise).clip(0)

            return at

    monkeypatch.setattr(floods, "SAMPLE_FLOODS", 1024)
    marsh = Marsh()
    maps = hazard_maps.make_maps(study("marsh"), marsh, "a", tmp_path)
    _, depth, high = maps.values["depth"]
    assert np.array_equal(depth > 0, marsh.ground.bed < 11 + 0.4 * RARE)
    assert (high > 0).all()


def test_a_difference_cancels_the_errors_that_two_studies_share(folder_of):
    change = difference(folder_of("future"), folder_of("today"))
    river = change.values["level_change"][:, :, :11]
    angle = Estuary().angle[:11]
    rise = 0.4 * RARE * (np.hypot(1.2 * np.cos(angle), np.sin(angle)) - 1)
    assert river[1] == pytest.approx(rise, abs=0.05)
    # Each study's own bounds are up to 0.74 wide. A fifth of the law's error is left, and sampling.
    assert (river[2] - river[0]).max() < 0.25
    assert np.isnan(change.values["depth_change"][..., -1]).all()  # always dry in both


def test_a_difference_between_two_meshes_and_its_rasters(folder_of):
    folder = folder_of("works")
    hazard_maps.write_difference(folder, folder_of("today"))
    hazard_maps_rasters.run(STUDIES["works"][0], Maps(), folder, has_difference=True)
    ends = (folder / "gis" / f"level_change_100y{end}.tif" for end in ("_low", "", "_high"))
    low, value, high = (gis.read(path)[0] for path in ends)
    assert np.nanmax(np.abs(value - 0.3)) < 0.07
    # The law's error cancels, and those of two models' emulators add.
    assert np.nanmedian(high - low) == pytest.approx(2 * 1.645 * 0.1 * 2**0.5, rel=0.25)


def test_levels_by_row_are_those_of_the_points():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(30, 300)).clip(0) + 500).astype(np.float32)
    frequencies, targets = rng.exponential(0.01, 300), np.array([1e-6, 0.02, 0.3, 2.5, 50])
    expected = return_levels(values.T, frequencies, targets).T
    assert return_levels_by_row(values, frequencies, targets) == pytest.approx(expected, abs=5e-3)


def test_ground_that_only_far_rarer_floods_wet_is_dry():
    values, frequencies = np.array([[0, 0.3, 0]], np.float32), np.array([0.5, 1e-5, 0.5])
    targets = np.array([1e-6, 1e-4])
    assert return_levels_by_row(values, frequencies, targets)[0] == pytest.approx([0.3, 0])
    assert return_levels(values.T, frequencies, targets)[:, 0] == pytest.approx([0.3, 0])


def test_one_flood_of_each_stratum_keeps_every_frequency_unbiased():
    rng = np.random.default_rng(0)
    values, frequencies = (
        rng.normal(size=(400, 2)),
        rng.exponential(1, 400) * (rng.random(400) > 0.3),
    )
    strata = stratify(values[:, :1], frequencies, np.array([10.0]), 20)
    drawn = [one_of_each(strata, frequencies, rng) for _ in range(500)]
    found = np.array([totals @ (values[rows] > 1) for rows, totals in drawn])
    assert found.mean(axis=0) == pytest.approx(frequencies @ (values > 1), rel=0.08)
    assert found[:, 0].std() < found[:, 1].std() / 5  # the strata follow the first column


def test_a_long_profile_has_the_levels_over_the_bed_a_dyke_and_a_natural_bank(tmp_path):
    def bed(x, y):  # a dyke behind a berm to the left of the flow, and a plain to its right
        across = np.interp(y, [0, 30, 40, 50, 60, 70, 80, 90], [12, 11, 9, 9, 11, 11.2, 13, 11])
        return across - 0.002 * x

    gis.maps_of(gis.mesh(bed, step=10)).save(tmp_path / MAPS_FILE)
    (table := tmp_path / "line.csv").write_text(f"x;y\n{WEST},5;{SOUTH + 45}\n{WEST + 99};{SOUTH}")
    lines = {"river": [(WEST, SOUTH + 45), (WEST + 250, SOUTH + 45)], "ashore": str(table)}
    hazard_maps.write_profiles(Study(), Maps(profiles=lines), tmp_path)
    found = read_result(tmp_path / "profiles.csv").query("return_period == 1000")
    assert (
        found.query("profile == 'river' and distance > 200")[["bed", "level"]].isna().all(axis=None)
    )
    river = found.query("profile == 'river' and distance <= 200")
    x = river["distance"].to_numpy()
    expected = {"bed": 9, "left_bank": 13, "right_bank": 11}
    expected = {name: value - 0.002 * x for name, value in expected.items()}
    expected |= {end: gis.level(x, 0) + rise for end, rise in {"low": 0.4, "high": 0.7}.items()}
    expected |= {"level": gis.level(x, 0) + 0.5, "left_offset": 35, "right_offset": 15}
    for name, values in expected.items():
        assert river[name].to_numpy() == pytest.approx(values, abs=1e-3), name
    assert found.query("profile == 'ashore'")["x"].iloc[0] == WEST + 0.5


def test_a_line_from_a_gis_file_is_brought_to_the_mesh_and_one_off_it_is_refused(tmp_path):
    line, ground = [(WEST + 5.0, SOUTH + 5.0), (WEST + 90.0, SOUTH + 40.0)], gis.mesh()
    degrees = pyproj.Transformer.from_crs(gis.CRS, 4326, always_xy=True).itransform(line)
    path = tmp_path / "river.geojson"
    path.write_text(json.dumps({"type": "LineString", "coordinates": list(degrees)}))
    assert read_line(str(path), ground) == pytest.approx(np.array(line), abs=1e-3)
    with pytest.raises(OverbankError, match="all off the mesh"):
        read_line(str(path), replace(ground, crs=None))
    path.write_text(json.dumps({"type": "Point", "coordinates": [3, 46]}))
    with pytest.raises(OverbankError, match="must hold one line"):
        read_line(str(path), ground)
