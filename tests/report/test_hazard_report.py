"""The report of a hazard study, whose labels are as long and as awkward as they may be."""

import contextlib
import re
import shutil
from dataclasses import replace
from pathlib import Path

import gis
import pandas as pd
import pytest
import reports
from hazard_cases import GUMBEL, gumbel_level

from overbank.config.maps import Maps
from overbank.config.report import Report
from overbank.report.assembly import assemble
from overbank.report.hazard_comparison import compare_hazards
from overbank.report.in_memory import ResultsInMemory, draw_figure
from overbank.report.results import StudyResults
from overbank.report.section import Section
from overbank.report.sections import coarse, design_floods, hazard, hazard_maps, profiles
from overbank.report.style import new_figure
from overbank.steps import hazard_maps_rasters
from overbank.tables import read_result, write_table

FLOW = "peak flow at the gauge upstream of the <old> town's bridge"
PLANT = "depth at the gate of the plant, beside the $5 pumping house"
CONFIG = {
    "report": {"title": "Floods <b>at</b> the plant", "author": "River Office", "date": 2031},
    "inputs": {
        "qmax": GUMBEL | {"errors": {"scale": 20}, "unit": "m³/s", "label": FLOW},
        "ks": {"law": "uniform", "min": -1, "max": 1, "label": "friction"},
    },
    "outputs": {"hp": {"unit": "m", "label": PLANT}},
    "analysis": {"floods_per_year": 1, "return_periods": [100, 1000]},
    "studies": {
        "today": {"runs": 20, "design": {"kind": "space_filling"}, "label": "present climate"},
        "wetter": {"runs": 20, "design": {"kind": "space_filling"},
                   "inputs": {"qmax": {"times": 1.2}}},
    },
}  # fmt: skip


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The page, its studies, and the faults of each figure. The pictures are left blank."""
    folder, faults = tmp_path_factory.mktemp("hazard"), {}

    def check(figure, stem):
        faults[stem] = reports.faults_of(figure)
        stem.parent.mkdir(parents=True, exist_ok=True)
        stem.with_suffix(".png").touch()

    studies = reports.analyse(folder, CONFIG, lambda x: {"hp": x["qmax"] / 1000 + x["ks"] / 100})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("overbank.report.section.save_figure", check)
        return reports.report(folder, studies), studies, faults


@pytest.fixture
def copy(made, tmp_path, monkeypatch):
    """A study folder of its own to edit, in which every figure that is drawn must be sound."""

    def check(figure, stem):
        assert not reports.faults_of(figure)
        stem.parent.mkdir(parents=True, exist_ok=True)
        stem.with_suffix(".png").touch()

    shutil.copytree(made[0].parent, tmp_path / "results")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("overbank.report.section.save_figure", check)
    today = made[1][0]
    return StudyResults(today.study, today.folder, list(today.files))


def built(module, results):
    section = Section("", results.folder / "figures")
    module.build(results, section)
    items = section.warnings + section.findings
    return " ".join(f"{item['headline']} {item['detail']}" for item in items), section.blocks


def test_page_one_says_the_levels_how_sure_what_drives_and_what_would_narrow(made):
    levels, sure, drives, narrow, compared = reports.statements(made[0], "cover")
    said = re.fullmatch(
        r"The (.*) reaches (.*) m once in 100 years and (.*) m once in 1 000 years.", levels
    )
    assert said[1] == PLANT
    assert [float(said[2]), float(said[3])] == pytest.approx(
        gumbel_level([100, 1000]) / 1000, abs=0.06
    )
    assert "between" in sure
    assert "was run in the model" in sure
    assert f"depends most on {FLOW}" in drives
    assert narrow.startswith("Only a longer record")
    assert re.search(
        r"by 1.2\), the 1 000-year .* is 0.4\d m higher than in the study “present climate”",
        compared,
    )


def test_labels_replace_names_and_stay_text(made):
    page = made[0].read_text(encoding="utf-8")
    assert "<h1>Floods &lt;b&gt;at&lt;/b&gt; the plant</h1><p>River Office · 2031</p>" in page
    assert "<old>" not in page
    assert not re.search(r"\b(qmax|ks|hp)\b", page.split('<section id="annex">')[0])
    assert "scale 200 ± 20; multiplied by 1.2" in page
    assert "also carries the error that the input laws state" in page


def test_no_label_is_cut_or_hidden(made):
    assert len(made[2]) > 10
    assert {stem: faults for stem, faults in made[2].items() if faults} == {}


def test_an_unreliable_level_is_not_printed_on_page_one(copy):
    levels = read_result(copy.folder / "hazard.csv", ["caution"])
    rare = levels["return_period"] == 1000
    levels.loc[rare, ["value", "high", "reliable", "caution"]] = (
        7.77,
        7.9,
        False,
        "no run reached it",
    )
    write_table(levels, copy.folder / "hazard.csv")
    assemble(copy.folder.parent, [copy.folder / "figures/report_part.json"], Report())
    page = copy.folder.parent / "report.html"
    warning, first, *_ = reports.statements(page, "cover")
    assert warning.endswith("once in 1 000 years. No run reached it.")
    assert first.endswith("once in 100 years.")
    assert not re.search(r"7\.[789]", page.read_text().split("<main>")[1].split("</section>")[0])


def test_several_design_floods_are_told(copy):
    floods = read_result(copy.folder / "design_floods.csv")
    other = floods.tail(1).assign(flood=2, share=0.3, simulated=9.0)
    write_table(pd.concat([floods, other]), copy.folder / "design_floods.csv")
    text, [table] = built(design_floods, copy)
    assert "Quite different floods give" in text
    assert table["columns"][-4:] == ["Share", "Aimed", "Simulated", "Miss"]
    assert table["rows"][0][-3] == built(hazard, copy)[1][1]["rows"][0][2]


@pytest.mark.parametrize(
    ("gain_ratio", "advice"), [(0.1, "to fine"), (1.2, "about as much"), (9, "to coarse")]
)
def test_coarse_runs_are_weighed(copy, gain_ratio, advice):
    row = {"output": "hp", "fine_runs": 12, "coarse_runs": 200, "weight": 1, "twins": 12}
    row |= {"rmse": 0.02, "rmse_fine_alone": 0.11, "mean_gap": -0.3, "sd_gap": 0.04}
    row |= {"largest_gap": -0.41, "other_regime": 2, "cost_ratio": 25, "gain_ratio": gain_ratio}
    write_table(pd.DataFrame([row]), copy.folder / "coarse.csv")
    copy.files.append("coarse.csv")
    text, _ = built(coarse, copy)
    assert "from 0.11\u00a0m to 0.020\u00a0m" in text
    assert "0.30\u00a0m lower" in text
    assert advice in text


def test_flood_maps_are_full_width_and_name_points_that_crowd_a_corner(copy):
    gis.maps_of(gis.mesh()).save(copy.folder / "hazard_maps.nc")
    hazard_maps_rasters.run(copy.study, Maps(), copy.folder)
    plant = copy.study.outputs["hp"]
    points = {
        name: plant.model_copy(update={"at": (gis.WEST + 1 + at, gis.SOUTH + 1)})
        for at, name in enumerate(["hp", "b", "c"])
    }
    study = copy.study.model_copy(update={"outputs": points})
    text, blocks = built(hazard_maps, StudyResults(study, copy.folder, ["hazard_maps.nc"]))
    # The shore of the plane lies 52.5 to 47.5 m from the river, along 200 m.
    assert "covers 1.0\u00a0ha once in 100\u00a0years" in text.replace("1.00", "1.0").replace(
        "0.99", "1.0"
    )
    figures = [block for block in blocks if block["kind"] == "figure"]
    assert [block["width"] for block in figures] == [100] * 7
    assert [block["stem"][-11:] for block in figures if block["cover"]] == ["depth_1000y"]


def test_an_unreliable_map_is_marked_and_is_not_offered_to_page_one(copy, monkeypatch):
    row = {"output": "hp", "return_period": 1000, "value": 2, "low": 1.9, "high": 2.1, "map": 3}
    row |= {
        "map_low": 0,
        "map_high": 9,
        "agrees": False,
        "reliable": False,
        "caution": "it differs",
    }
    write_table(pd.DataFrame([row]), copy.folder / "hazard_map_checks.csv")
    caution = "the emulator is poor; at hp, it differs"
    replace(gis.maps_of(gis.mesh()), cautions={1000: caution}).save(copy.folder / "hazard_maps.nc")
    hazard_maps_rasters.run(copy.study, Maps(), copy.folder)
    titles = {}

    def note(rasters, name, title, label, scale):
        titles[name] = title
        return new_figure(0.6).add_subplot().figure

    monkeypatch.setattr(hazard_maps.Rasters, "draw", note)
    copy.files += ["hazard_maps.nc", "hazard_map_checks.csv"]
    text, blocks = built(hazard_maps, copy)
    assert blocks[-1]["rows"][0][-2:] == ["3.00\u00a0†\n0 to 9.00", "no"]
    assert text.startswith(
        "Do not use the maps for 1\u202f000\u00a0years, marked †. The emulator is poor. It differs."
    )
    assert {name for name in titles if "†" in titles[name]} == {
        "depth_1000y",
        "flooding_return_period",
    }
    assert [block["stem"][-10:] for block in blocks if block.get("cover")] == ["depth_100y"]


def test_a_profile_may_be_dry_in_places_and_lack_a_bank(copy):
    rows = pd.DataFrame({"distance": [0, 50, 100], "level": [3, 2.5, None], "bed": [1, 1, 4]})
    rows = (
        rows.eval("low = level - 0.1")
        .eval("high = level + 0.1")
        .assign(left_bank=5, right_bank=None)
    )
    write_table(
        rows.assign(profile="river", return_period=100, reliable=False),
        copy.folder / "profiles.csv",
    )
    copy.files.append("profiles.csv")
    assert re.search("along river.* marked †", built(profiles, copy)[1][0]["caption"])


def test_the_curve_is_drawn_from_tables_in_memory(copy):
    tables = {name: copy.table(f"{name}.csv") for name in ("hazard", "hazard_curve")}
    figure = draw_figure("hazard", ResultsInMemory(copy.study, tables, {}, copy.surrogate))
    drawn = figure.axes[0].lines[0].get_ydata()
    assert list(drawn) == tables["hazard_curve"].query("law == 'dependent'")["value"].tolist()


def test_a_comparison_leads_with_the_output_that_changes(tmp_path):
    config = CONFIG | {"outputs": {"unmoved": {}, "hp": {}}}
    studies = reports.analyse(
        tmp_path, config, lambda x: {"unmoved": x["ks"], "hp": x["qmax"] / 1000}
    )
    section = Section("", tmp_path)
    with contextlib.chdir(tmp_path):
        compare_hazards([studies], {"wetter": ""}, Path("results"), section)
    assert re.search(r"hp is 0.4\d* higher", section.findings[0]["headline"])
