"""No key of an output is ignored, and no value beyond its bounds counts."""

import contextlib

import pytest
from studies import Quick, command_study, python_study
from support import make_study

from overbank.campaign.collect import table_of_runs
from overbank.campaign.plan import Plan
from overbank.campaign.status import campaign_status
from overbank.errors import OverbankError


@pytest.mark.parametrize(
    "output",
    [
        {"at": [1, 2]},
        {"statistic": "max"},
        {"variable": "area", "polygon": "all"},
        {"listing": "BREACH"},
        {"function": "f.py:f"},
        {"wet_depth": 0.1},
    ],
)
@pytest.mark.parametrize("kind", ["command", "table"])
def test_a_key_that_only_telemac_heeds_is_refused(tmp_path, kind, output):
    study = command_study(tmp_path, 1)
    if kind == "table":
        study.config["model"] = {"kind": "table", "file": "runs.csv"}
    study.config["outputs"]["y"] = output
    with pytest.raises(
        OverbankError, match=f"outputs.y: only a model with a mesh .*`{next(iter(output))}`"
    ):
        study.table()
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize("bound_first", [True, False])
def test_a_value_beyond_a_bound_fails_its_run_until_the_bound_is_mended(tmp_path, bound_first):
    study = python_study(tmp_path, -9999)
    if not bound_first:
        study.config["outputs"]["y"] = {"min": -10_000}
        study.y()
    study.config["outputs"]["y"] = {"min": 0}
    table = study.table()
    assert set(table["reason"]) == {"output y is -9999, below its `min`"}
    assert table["y"].isna().all()
    with contextlib.chdir(tmp_path):
        assert campaign_status(Plan()).studies[0].failed == 3
    study.config["outputs"]["y"] = {"min": -10_000}
    assert (study.y(), study.started) == (-9999, 0)


@pytest.mark.parametrize(("code", "bound"), [(-9999, "min"), (9.96921e36, "max")])
def test_a_code_for_no_data_fails_its_run_unless_a_bound_admits_it(tmp_path, code, bound):
    study = python_study(tmp_path, code)
    table = study.table()
    assert table["y"].isna().all() and table["reason"].str.contains("a missing value").all()
    study.config["outputs"]["y"] = {bound: 2 * code}
    assert (study.y(), study.started) == (code, 0)


def test_a_tables_values_are_bounded_too_but_for_rounding(tmp_path):
    rows = "a,y\n0.1,-1e-12\n0.2,-9999\n0.3,5.0000001\n0.4,5.01\n"
    study = Quick(tmp_path, {"kind": "table", "file": "made.csv"}, {"made.csv": rows})
    make_study(tmp_path, study.config | {"outputs": {"y": {"min": 0, "max": 5}}})
    with contextlib.chdir(tmp_path):
        plan = Plan(overrides={"studies": {"s": {"runs": 4}}}).study("s")
    table = table_of_runs(plan.study, ["a"], {"design": plan.design.points})
    assert table["status"].tolist() == ["ok", "failed", "ok", "failed"]
    assert table["y"].dropna().tolist() == [0, 5]
