"""Studies that lack most of what a report can show."""

import numpy as np
import pandas as pd
import pytest
import reports
import xarray as xr
from reports import uniform

from overbank.config.study import Study
from overbank.models.peaks import RISING
from overbank.report.results import StudyResults
from overbank.report.section import MINOR, Section
from overbank.report.sections import inputs, maps_series, peaks


def page_of(folder, model, **config):
    page = reports.report(folder, reports.analyse(folder, config, model))
    return " ".join(page.read_text(encoding="utf-8").split())


def test_one_input_has_one_law_and_nothing_to_rank(tmp_path):
    page = page_of(
        tmp_path,
        lambda x: {"level": 212 + 0.1 * x["a"]},
        inputs=uniform("a"),
        outputs={"level": {"unit": "m"}},
        studies={"main": {"runs": 12}},
    )
    assert "The 95% quantile of level is 212.095 m" in page
    assert "level exceeds 212.095 m in 1 flood out of 20" in page
    assert "ependent" not in page
    assert "ranking" not in page


def test_a_sweep_of_a_regime_says_where_it_changes(tmp_path):
    page = page_of(
        tmp_path,
        lambda x: {"state": np.where(x["a"] > 0.6, "breached", "intact")},
        inputs=uniform("a", "b"),
        outputs={"state": {"regime": True}},
        studies={"main": {"design": {"kind": "sweep", "values": 5}}},
    )
    assert "from intact to breached as a goes from 0.50 to 0.75" in page


def test_a_few_runs_are_listed_without_probabilities(tmp_path):
    page = page_of(
        tmp_path,
        lambda x: {"y": x["a"]},
        inputs=uniform("a", "b"),
        outputs={"y": {}},
        studies={"main": {"runs": 2}},
    )
    assert "With 2 runs, this study gives results but no probabilities" in page


def test_a_constant_output_is_said_to_be_so(tmp_path):
    page = page_of(
        tmp_path,
        lambda x: {"y": 0 * x["a"]},
        inputs=uniform("a", "b"),
        outputs={"y": {}},
        studies={"main": {"runs": 12}},
    )
    assert "No run moves y (0)" in page


@pytest.mark.slow
def test_sixty_inputs_and_only_a_yes_or_no(tmp_path):
    page = page_of(
        tmp_path,
        lambda x: {"fails": (2 * x["x7"] + x["x31"] > 1.7).astype(int)},
        inputs=uniform(*(f"x{at}" for at in range(60))),
        outputs={"fails": {"regime": True}},
        events={"failure": {"output": "fails", "equals": 1}},
        studies={"main": {"runs": 300}},
    )
    assert "failure is decided mostly by x7 and x31" in page


@pytest.mark.slow
def test_parts_are_ranked_before_and_after_averaging(tmp_path):
    page = page_of(
        tmp_path,
        lambda x: {f"margin_{at}": x["q"] - 2 * x[f"crest_{at}"] for at in "12"},
        inputs=uniform("q", "crest_1", "crest_2", "idle"),
        outputs={"margin_1": {}, "margin_2": {}},
        events={f"over_{at}": {"output": f"margin_{at}", "above": 0} for at in "12"}
        | {"never": {"output": "margin_1", "above": 5}},
        analysis={
            "parts": {
                "dyke": {
                    "events": ["over_1", "over_2"],
                    "inputs": {"crest": ["crest_1", "crest_2"]},
                }
            }
        },
        studies={"main": {"runs": 80}},
    )
    assert "Rankings over the parts of dyke" in page
    assert "For never, do not use the event probabilities marked †" in page


def test_a_sweep_whose_runs_all_failed_says_so(tmp_path):
    page = page_of(
        tmp_path,
        lambda x: {"y": np.nan * x["a"]},
        inputs=uniform("a", "b"),
        outputs={"y": {}},
        studies={"main": {"design": {"kind": "sweep", "values": 3}}},
    )
    assert "6 of 6 runs failed" in page


def test_a_study_of_series_alone_lists_its_inputs(tmp_path):
    study = Study(inputs=uniform("a"), outputs={"level": {"statistic": "series"}})
    section = Section("", tmp_path)
    inputs.build(StudyResults(study, tmp_path, ["surrogate.nc"]), section)
    assert [block["caption"] for block in section.blocks] == ["The inputs that vary."]


def test_among_many_outputs_only_the_reliable_ones_are_summed_up(tmp_path):
    noise = np.random.default_rng(0).normal(size=24)
    page = page_of(
        tmp_path,
        lambda x: {f"y{at}": at * x["a"] + 0.1 * x["b"] for at in range(1, 7)} | {"wild": noise},
        inputs=uniform("a", "b"),
        outputs={name: {} for name in ("y1", "y2", "y3", "y4", "y5", "y6", "wild")},
        dependence=[{"pair": ["a", "b"], "copula": "gaussian", "parameters": [0.5]}],
        studies={"main": {"runs": 24}},
    )
    assert "too poor to conclude anything about wild" in page
    assert "Over 6 outputs where it is reliable" in page
    assert "a is the leading cause for 6 of the 6 outputs" in page


@pytest.mark.parametrize(("cautioned", "is_minor"), [([3, 40, 99], True), ([97, 98, 99], False)])
def test_a_few_missed_peaks_reach_page_one_only_if_they_are_the_highest(
    tmp_path, cautioned, is_minor
):
    results = StudyResults(Study(outputs={"y": {}}), tmp_path, [])
    results.finished = pd.DataFrame({"y": np.arange(100.0), "reason": ""})
    results.finished.loc[cautioned, "reason"] = f"y: {RISING}"
    section = Section("", tmp_path)
    peaks.build(results, section)
    assert [warning["place"] == MINOR for warning in section.warnings] == [is_minor]


def test_a_list_with_no_clock_is_drawn_by_step_and_gives_the_finding(tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr("overbank.report.section.save_figure", lambda it, stem: drawn.append(it))
    steps, probabilities = np.arange(9001.0), [0.05, 0.25, 0.5, 0.75, 0.95]
    shape = xr.DataArray(np.sin(np.pi * steps / 9000), {"time": steps})
    shape = shape.expand_dims(law=["dependent"], point=["flow"])
    series = xr.Dataset(
        {
            "quantiles": shape * xr.DataArray([2.0, 3, 4, 5, 6], {"probability": probabilities}),
            "shapley": xr.ones_like(shape).expand_dims(input=["a"]),
            "sd": shape,
            "error": shape / 100,
        },
        {
            "time_unit": ("point", ["step"]),
            "quantity": ("point", ["flow"]),
            "unit": ("point", ["mm"]),
        },
        {"method": "subemulators", "cross_validation": '{"subemulators": 0.1}'},
    )
    series.to_netcdf(tmp_path / "series.nc")
    study = Study(inputs=uniform("a"), outputs={"flow": {"statistic": "series", "label": "runoff"}})
    section = Section("", tmp_path)
    maps_series.build(StudyResults(study, tmp_path, ["series.nc"]), section)
    assert section.findings[0]["headline"] == "The median of runoff peaks at 4.0\u00a0mm."
    [panel] = drawn[0].axes
    assert (panel.get_xlabel(), panel.lines[0].get_xdata()[-1]) == ("Step", 9000)
