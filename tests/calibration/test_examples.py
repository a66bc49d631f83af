"""Each example as `overbank init` makes it, run small through the workflow."""

import pandas as pd
import pytest
from ruamel.yaml import YAML
from support import call


def run_example(tmp_path, name, edit, *targets):
    call(tmp_path, "overbank", "init", name, "--example", name)
    path = tmp_path / name / "config" / "config.yaml"
    config = YAML().load(path)
    edit(config["studies"])
    YAML().dump(config, path)
    call(tmp_path / name, "snakemake", *targets, "--cores", 2)
    return tmp_path / name / "results"


def assert_found(folder, must_be_reliable=True, **truths):
    table = pd.read_csv(folder / "posterior.csv", index_col="input").loc[list(truths)]
    assert table["determined"].all()
    assert table["reliable"].all() or not must_be_reliable
    assert ((table["mean"] - pd.Series(truths)).abs() < 3 * table["sd"]).all()


@pytest.mark.slow
def test_spill_and_its_posterior_as_the_law_of_another_study(tmp_path):
    def edit(studies):
        studies["sensitivity"]["runs"] = 30
        ranges = {"place": [4, 10], "release": [1, 2.6]}
        studies["after"] = {
            "runs": 20,
            "model": {"function": "model.py:summarise"},
            "inputs": {
                n: {"law": "posterior", "study": "source", "range": r} for n, r in ranges.items()
            },
            "fixed": {"load": 1200, "velocity": 0.92, "dispersion": 47, "section": 80, "decay": 0},
            "outputs": {"arrival": {}},
        }

    files = ("results/sensitivity/indices.csv", "results/after/quantiles.csv")
    results = run_example(tmp_path, "spill", edit, *files)
    indices = pd.read_csv(results / "sensitivity" / "indices.csv").query("index == 'total'")
    largest = indices.groupby("input")["value"].max()
    assert largest[["velocity", "dispersion"]].min() > 0.3
    assert largest[["section", "decay"]].max() < 0.03
    assert_found(results / "source", load=1200, place=6.5, release=1.75)
    # Place and time are each vague, but drawn together they keep the arrival that was seen.
    arrival = pd.read_csv(results / "after" / "quantiles.csv").set_index(["law", "probability"])
    width = arrival["value"].xs(0.95, level=1) - arrival["value"].xs(0.05, level=1)
    assert width["dependent"] < 0.2 * width["independent"]


@pytest.mark.slow
def test_rainfall_runoff(tmp_path):
    pytest.importorskip("hydrogr")

    def edit(studies):
        studies["river"]["calibration"] |= {"period": ["2000-06-01", "2001-06-01"], "ess": 400}
        studies["river"]["fixed"] = {"X2": -0.8, "X3": 70}

    results = run_example(tmp_path, "rainfall-runoff", edit)
    assert_found(results / "river", X1=320, X4=2.3)
    assert "error.phi" in (results / "report.html").read_text()


@pytest.mark.slow
def test_hindcast_on_telemac_with_a_round_of_runs(tmp_path):
    def edit(studies):
        study = studies["hindcast"]
        study["runs"] = 6
        study["fixed"] |= {"l": 110, "loc": 2620, "cc": 7.42, "do": 1500}
        study["calibration"] |= {"rounds": 1, "round_runs": 2}

    results = run_example(tmp_path, "hindcast", edit, "results/hindcast/posterior.csv")
    # Eight runs may make a poor surrogate.
    assert_found(results / "hindcast", must_be_reliable=False, ks=13)
    runs = pd.read_csv(results / "hindcast" / "runs.csv")
    assert len(runs) == 8 and runs["ks"].tail(2).between(12, 14).all()


@pytest.mark.slow
def test_a_costly_models_series_is_emulated(tmp_path):
    def edit(studies):
        del studies["sensitivity"]
        studies["source"]["runs"] = 24
        studies["source"]["fixed"] |= {"place": 6.5, "release": 1.75, "velocity": 0.92}

    results = run_example(tmp_path, "spill", edit, "results/source/posterior.csv")
    assert_found(results / "source", load=1200, dispersion=47)
