"""From a table of runs to the result files, on models whose answers are known."""

import importlib
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from analysis_cases import NORMAL, UNIT, box_points, pair, study_of
from pydantic import ValidationError
from scipy import stats

from overbank.analysis.check import check_analysis
from overbank.errors import OverbankError
from overbank.tables import read_result, write_table

WIDE = NORMAL | {"range": [-5, 5]}
SPREAD = {"independent": np.sqrt(5), "dependent": np.sqrt(7)}  # of 2a + b


def analyse(folder, study, x, outputs, *steps, failed=False):
    runs = pd.DataFrame(x, columns=study.varying).assign(**outputs)
    for name, labels in study.choices.items():
        runs[name] = np.array(labels)[runs[name].round().astype(int)]
    status = np.where(failed, "failed", "ok") if np.ndim(failed) else "ok"
    write_table(runs.assign(run="r", status=status, reason="", role="design"), folder / "runs.csv")
    for step in ("surrogate", *steps):
        importlib.import_module(f"overbank.steps.{step}").run(study, folder)
    return lambda name: read_result(folder / f"{name}.csv", text=["caution"])


@pytest.fixture(scope="module")
def linear(tmp_path_factory):
    study = study_of(
        {"idle": WIDE, "a": WIDE | {"unit": "m"}, "b": WIDE, "held": WIDE},
        fixed={"held": 0},
        dependence=[pair("a", "b", "gaussian", 0.5)],
        groups={"both": ["a", "b", "held"]},
        outputs={"y": {"unit": "m"}, "still": {}, "junk": {}},
        events={
            "common": {"output": "y", "below": -1},
            "rare": {"output": "y", "above": 8.3},
            "never": {"output": "still", "above": 4},
        },
        analysis={"floods_per_year": 2},
    )
    x = box_points(study, 40, 0)
    junk = np.random.default_rng(0).standard_normal(40)
    folder = tmp_path_factory.mktemp("linear")
    outputs = {"y": 2 * x[:, 0] + x[:, 1], "still": 3.0, "junk": junk}
    return folder, analyse(
        folder, study, x, outputs, "uncertainty", "sensitivity", "reference_indices"
    )


def test_quantiles(linear):
    table = linear[1]("quantiles")
    y = table[table["output"] == "y"]
    exact = stats.norm.ppf(y["probability"]) * y["law"].map(SPREAD)
    assert y["value"].to_numpy() == pytest.approx(exact, abs=0.04)
    assert ((y["low"] <= y["value"]) & (y["value"] <= y["high"]) & y["reliable"]).all()
    assert (y["high"] - y["low"]).max() < 0.15
    assert y.loc[y["probability"] == 0.99, "return_period"].tolist() == pytest.approx([50, 50])
    still = table[table["output"] == "still"]
    assert (still[["value", "low", "high"]] == 3).all(axis=None)
    assert still["reliable"].all()
    assert table.loc[table["output"] == "junk", "caution"].str.contains("poor").all()


def test_events_down_to_one_in_ten_thousand(linear):
    table = linear[1]("events").set_index(["event", "law"])
    for law, spread in SPREAD.items():
        assert table.loc[("common", law), "value"] == pytest.approx(
            stats.norm.cdf(-1 / spread), abs=0.003
        )
        rare = table.loc["rare", law]
        assert rare["value"] == pytest.approx(stats.norm.sf(8.3 / spread), rel=0.06)
        assert rare["return_period"] == pytest.approx(0.5 / rare["value"])
        assert rare["low"] < rare["value"] < rare["high"] < 1.3 * rare["low"]
        never = table.loc["never", law]
        assert (never["value"], never["reliable"]) == (0, False)
        assert never["high"] == pytest.approx(3 / 40, rel=0.05)


def test_indices_groups_and_rankings(linear):
    read = linear[1]
    table = read("indices")
    shapley = table.query("output == 'y' and `index` == 'shapley'")
    assert shapley["input"].tolist() == ["idle", "a", "b"] * 2
    assert shapley["value"].tolist() == pytest.approx([0, 0.8, 0.2, 0, 37 / 56, 19 / 56], abs=0.003)
    assert table.loc[table["output"] == "still", "value"].isna().all()
    assert not table.loc[table["output"] == "junk", "reliable"].any()
    groups = read("group_indices").query("output == 'y'").groupby("input")["value"].mean()
    assert groups.to_dict() == pytest.approx({"both": 1, "idle": 0}, abs=0.002)
    ranks = read("rankings").query("output == 'y' and `index` == 'shapley' and law == 'dependent'")
    assert ranks["input"].tolist() == ["a", "b", "idle"]
    assert ranks["settled"].all()
    assert ranks["negligible"].tolist() == [False, False, True]


def test_classical_estimators_agree(linear):
    both = (
        linear[1]("reference_indices")
        .merge(linear[1]("indices"), on=["output", "law", "index", "input"])
        .query("output == 'y'")
    )
    assert len(both) == 12
    assert both["value_x"].to_numpy() == pytest.approx(both["value_y"], abs=0.02)


def test_samples_pair_inputs_with_outputs(linear):
    samples = xr.load_dataset(linear[0] / "samples.nc")
    assert samples["a"].attrs == {"role": "input", "units": "m"}
    assert np.abs(samples["y"] - 2 * samples["a"] - samples["b"]).max() < 0.05
    assert xr.corr(samples["a"], samples["b"], "sample").values == pytest.approx([0, 0.5], abs=0.01)


def test_probability_that_the_runs_do_not_cover(tmp_path):
    site = {"law": "choice", "values": ["north", "south"]}
    study = study_of(
        {"a": UNIT | {"range": [0.1, 1]}, "b": UNIT, "site": site},
        constraints=["b < 0.8"],
        max_failed=0.2,
        outputs={"y": {}},
    )
    x = box_points(study, 80, 0)
    x[:, 2] = x[:, 2].round()
    read = analyse(tmp_path, study, x, {"y": x.sum(axis=1)}, "uncertainty", failed=x[:, 0] > 0.9)
    laws = read("laws")
    assert not laws["has_dependence"].any()
    assert laws["rejected"].tolist() == pytest.approx([0.2, 0.2], abs=0.002)
    assert laws["outside_ranges"].tolist() == pytest.approx([0.1, 0.1], abs=0.002)
    assert laws["near_failed"].tolist() == pytest.approx([0.1, 0.1], abs=0.05)
    cautions = read("quantiles").query("law == 'dependent'").set_index("probability")["caution"]
    assert "outside the runs' ranges" in cautions[0.05]
    assert "where runs failed" in cautions[0.99]
    assert pd.isna(cautions[0.5])
    samples = xr.load_dataset(tmp_path / "samples.nc")
    assert json.loads(samples["site"].attrs["labels"]) == ["north", "south"]


def test_four_rankings_of_a_yes_or_no_over_two_sections(tmp_path):
    study = study_of(
        dict.fromkeys(["crest1", "crest2", "flow", "idle1", "idle2"], UNIT),
        outputs={"fails1": {"regime": True}, "fails2": {"regime": True}},
        events={f"e{i}": {"output": f"fails{i}", "equals": True} for i in (1, 2)},
        analysis={
            "parts": {
                "sections": {
                    "events": ["e1", "e2"],
                    "inputs": {"crest": ["crest1", "crest2"], "idle": ["idle1", "idle2"]},
                }
            }
        },
    )
    x = box_points(study, 150, 0)
    fails = {f"fails{i + 1}": 1 * (x[:, 2] > x[:, i]) for i in (0, 1)}
    read = analyse(tmp_path, study, x, fails, "uncertainty", "classifiers", "importance")
    assert read("quantiles").empty
    assert read("events")["value"].tolist() == pytest.approx([0.5] * 4, abs=0.04)
    assert (read("importance_scores")["auc"] > 0.9).all()
    importance = read("importance").query("event == 'e1' and law != 'independent'")
    assert importance.groupby("method")["value"].sum().tolist() == pytest.approx([1] * 4)
    matters = importance["input"].isin(["crest1", "flow"])
    assert (importance.loc[matters, "value"] > 0.3).all()
    assert not importance.loc[matters, "noise"].any()
    assert importance.loc[~matters, "noise"].mean() > 0.8
    parts = read("importance_parts").query("law != 'independent'")
    parts = parts.pivot(index=["averaging", "method"], columns="input", values="value")
    assert parts.shape == (8, 3)
    assert (parts["idle"] < 0.15).all()
    assert parts.loc[("after", "shapley"), "crest"] == pytest.approx(0.5, abs=0.06)
    assert parts.loc[("before", "shapley"), "flow"] == pytest.approx(0.625, abs=0.06)


@pytest.mark.slow
def test_sixty_inputs_and_only_a_yes_or_no(tmp_path):
    study = study_of(
        {f"x{i:02}": UNIT for i in range(60)},
        outputs={"breach": {"regime": True}},
        events={"breach": {"output": "breach", "equals": "yes"}},
    )
    x = box_points(study, 600, 0)
    outcome = np.where(x[:, 3] + x[:, 17] - 0.8 * x[:, 40] > 0.8, "yes", "no")
    steps = "uncertainty", "sensitivity", "classifiers", "importance"
    importance = analyse(tmp_path, study, x, {"breach": outcome}, *steps)("importance")
    for _, ranking in importance.groupby(["method", "law"]):
        assert set(ranking.nlargest(3, "value")["input"]) == {"x03", "x17", "x40"}
        assert 3 <= (~ranking["noise"]).sum() <= 6


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ({"events": {"e": {"output": "y"}}}, "exactly one"),
        ({"events": {"e": {"output": "r", "above": 0}}}, "use equals"),
        ({"events": {"e": {"output": "y", "equals": 1}}}, "regime: true"),
        ({"groups": {"a": ["b"]}}, "already the name"),
        ({"analysis": {"probabilities": [95]}}, "0.9999"),
        ({"analysis": {"parts": {"p": {"events": ["e", "f"]}}}}, "parts.p: 'e' is not an event"),
    ],
)
def test_refusals(blocks, message):
    outputs = {"y": {}, "r": {"regime": True}}
    with pytest.raises((OverbankError, ValidationError), match=message):
        check_analysis(study_of(dict.fromkeys("ab", UNIT), outputs=outputs, **blocks))


def test_a_single_input(tmp_path):
    events = {"high": {"output": "y", "above": 0.25}}
    study = study_of({"a": UNIT}, outputs={"y": {"min": 0}}, events=events)
    x = box_points(study, 16, 0)
    steps = "uncertainty", "sensitivity", "classifiers", "importance"
    read = analyse(tmp_path, study, x, {"y": np.fmax(x[:, 0] - 0.3, 0)}, *steps)
    assert (read("quantiles")["low"] >= 0).all()
    assert read("events")["value"].tolist() == pytest.approx([0.45, 0.45], abs=0.01)
    assert read("indices")["value"].tolist() == pytest.approx([1] * 6)
    assert read("importance")["value"].tolist() == pytest.approx([1] * 5)
