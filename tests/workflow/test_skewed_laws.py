"""Designs follow the laws, keep their points when the laws change, and say when they miss them."""

import json

import pandas as pd
import pytest
from toy import Toy

SKEWED = {"law": "loguniform", "min": 1e-6, "max": 1}
EVEN = {"law": "uniform", "min": 1e-6, "max": 1}


@pytest.mark.slow
def test_a_design_that_misses_a_new_law_is_kept_flagged_and_mended_as_plan_offers(tmp_path):
    toy = Toy(tmp_path, runs=20)
    toy.config["inputs"]["a"] = EVEN
    before = toy.snakemake("runs").runs()
    toy.config["inputs"]["a"] = SKEWED
    quantiles = toy.folder / "results/main/quantiles.csv"
    assert toy.snakemake("results/main/quantiles.csv").started == 0
    assert pd.read_csv(quantiles)["caution"].str.contains("do not cover the law").all()
    assert "Set `runs: 30`: the 10 new runs" in toy.overbank("plan").stdout

    toy.config["studies"]["main"]["runs"] = 30
    assert toy.snakemake("results/main/quantiles.csv").started == 10
    assert toy.runs().head(20).equals(before)
    assert pd.read_csv(quantiles)["reliable"].all()
    assert json.loads(toy.overbank("plan", "--json").stdout)["studies"][0]["offers"] == []


def test_studies_that_differ_in_a_law_share_runs_where_those_cover_both(tmp_path):
    toy = Toy(tmp_path, runs=20)
    toy.config["inputs"]["a"] = EVEN
    toy.config["studies"] |= {
        "near": {"runs": 20, "inputs": {"a": EVEN | {"law": "triangular", "mode": 0.3}}},
        "far": {"runs": 20, "inputs": {"a": SKEWED}},
    }
    assert toy.snakemake("runs").started == 40
    assert toy.runs("near").equals(toy.runs("main"))
    assert 8 <= (toy.runs("far")["a"] < 1e-3).sum() <= 12
    toy.config["studies"] = {"renamed": toy.config["studies"]["near"]}
    assert toy.snakemake("runs").started == 0
