"""Tail rounds, design floods and coarse runs, through Snakemake."""

import json

import pandas as pd
import pytest
from toy import MODEL, Toy

COARSE = """
def coarse(x):
    with open(x["starts"], "a") as starts:
        print("coarse", x["a"], x["b"], file=starts)
    return {"y": 0.9 * x["a"] + 2 * x["b"] ** 2 + 0.1}
"""
FAILING = """
def evaluate(x, usual=evaluate):
    if x["b"] == float(open(x["starts"] + ".fault").read()):
        raise ValueError("the disk is haunted")
    return usual(x)
"""


def with_coarse(tmp_path, **keys):
    toy = Toy(tmp_path, runs=4, files={"model.py": MODEL + COARSE})
    coarse = {"runs": 20, "model": {"function": "model.py:coarse"}}
    toy.config["studies"]["main"] |= {"coarse": coarse, **keys}
    return toy


def result(toy, name, study="main"):
    return pd.read_csv(toy.folder / "results" / study / name)


def plan_of(toy):
    lines = json.loads(toy.overbank("plan", "--json").stdout)["studies"]
    return {line["study"]: line["to_do"] for line in lines}


def test_coarse_runs_go_first_after_a_pilot_of_each_mesh(tmp_path):
    toy = with_coarse(tmp_path).snakemake("runs")
    is_coarse = [start.startswith("coarse") for start in toy.starts()]
    assert is_coarse == [True, False] + [True] * 19 + [False] * 3
    assert len(toy.runs().merge(result(toy, "coarse_runs.csv"), on=["a", "b"])) == 4


@pytest.mark.slow
def test_design_floods_are_planned_run_once_and_retried(tmp_path):
    toy = Toy(tmp_path, runs=14, files={"model.py": MODEL + FAILING})
    fault = tmp_path / "starts.fault"
    fault.write_text("-1")
    toy.config["model"]["trace"] = False
    toy.config["inputs"]["b"] = {"law": "normal", "mean": 1, "sd": 0.2}
    toy.config["analysis"] = {"floods_per_year": 1, "return_periods": [100, 1000]}
    design = {"kind": "tail", "initial": 8, "round_runs": 3}
    toy.config["studies"]["main"]["design"] = design
    assert plan_of(toy) == {"main": 14, "main (design floods)": 6}

    toy.snakemake("results/main/aimed_floods.csv")
    fault.write_text(str(result(toy, "aimed_floods.csv")["b"].iloc[-1]))
    target = "results/main/design_floods.csv"
    floods = result(toy.snakemake(target), "design_floods.csv")
    assert toy.started == len(floods) - 1
    assert pd.isna(floods["simulated"].iloc[-1]) and "haunted" in floods["reason"].iloc[-1]
    assert toy.snakemake(target).rules == set()

    fault.write_text("-1")
    assert "again: 1." in toy.overbank("retry").stdout
    floods = result(toy.snakemake(target), "design_floods.csv")
    assert toy.started == 1 and "surrogate" not in toy.rules
    assert floods["simulated"].tolist() == pytest.approx(floods["a"] + 2 * floods["b"] ** 2)
    assert floods["simulated"].tolist() == pytest.approx(floods["aimed"], rel=0.02)
    assert result(toy, "hazard.csv")["value"].tolist()[-2:] == pytest.approx(floods["aimed"])
    assert len(toy.runs()) == 14 and set(plan_of(toy).values()) == {0}
    assert toy.snakemake(target).rules == set()


@pytest.mark.slow
def test_a_climate_study_waits_for_the_rounds_that_it_borrows(tmp_path):
    toy = Toy(tmp_path)
    toy.config["inputs"]["b"] = {"law": "normal", "mean": 1, "sd": 0.2}
    toy.config["analysis"] = {"floods_per_year": 1, "return_periods": [1000]}
    today = {"runs": 30, "design": {"kind": "tail", "round_runs": 6, "precision": 0.2}}
    toy.config["studies"] = {"main": today, "later": today | {"inputs": {"b": {"times": 1.1}}}}
    toy.snakemake("runs")
    assert len(toy.runs()) < 30 and "ends there" in toy.said
    assert set(toy.runs()["run"]) <= set(toy.runs("later")["run"])
    assert toy.started == len(toy.runs("later")) <= len(toy.runs()) + 10
    assert toy.snakemake("runs").rules == set()


@pytest.mark.slow
def test_a_coarse_study_is_reported_with_its_hazard_and_found_up_to_date(tmp_path):
    toy = with_coarse(tmp_path, runs=7)
    toy.config["analysis"] = {"floods_per_year": 1, "return_periods": [100]}
    toy.snakemake()
    coarse = result(toy, "coarse_runs.csv")
    assert (len(toy.runs().merge(coarse, on=["a", "b"])), len(coarse)) == (7, 20)
    floods = result(toy, "design_floods.csv")
    assert floods["simulated"].tolist() == pytest.approx(floods["a"] + 2 * floods["b"] ** 2)
    provenance = json.loads((toy.folder / "results/provenance.json").read_text())
    assert provenance["studies"]["main"]["coarse"]["runs"] == coarse["run"].tolist()
    assert toy.snakemake().rules == set()


@pytest.mark.slow
def test_calibration_rounds_get_coarse_twins(tmp_path):
    toy = with_coarse(tmp_path, observed="seen.csv", calibration={"rounds": 1, "round_runs": 3})
    (toy.folder / "seen.csv").write_text("output,value,sd\ny,1.2,0.1\n")
    toy.snakemake("results/main/posterior.csv")
    assert len(toy.runs().merge(result(toy, "coarse_runs.csv"), on=["a", "b"])) == 7
