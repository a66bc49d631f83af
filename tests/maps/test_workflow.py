"""A small study on real TELEMAC, which has no `maps` block at first."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dyke import POINT, SHORT
from support import ROOT, call, make_study

from overbank.api import load_study
from overbank.models.telemac.geometry import read_mesh
from overbank.report.results import StudyResults
from overbank.report.section import Section
from overbank.report.sections import maps_series

FILES = [f"results/small/{name}" for name in ("maps.nc", "series.nc")]


def snakemake(folder, config, *arguments):
    done = call(make_study(folder, config), "snakemake", *arguments, "--cores", 2)
    return set(re.findall(r"^(?:local)?rule (\w+):", done.stdout + done.stderr, re.MULTILINE))


def test_maps_and_series_from_the_store_and_what_reruns_them(tmp_path):
    shutil.copytree(ROOT / "resources" / "dyke_breach", tmp_path / "case")
    constants = {name: value for name, value in POINT.items() if name not in ("ks", "qmax")}
    model = {"kind": "telemac", "case": "case", "steering": "breach.cas", "constants": constants}
    config = {
        "model": model | {"keywords": SHORT},
        "inputs": {
            "qmax": {"law": "uniform", "min": 500, "max": 600},
            "ks": {"law": "uniform", "min": 12, "max": 18},
        },
        "outputs": {
            "P7": {"at": [2250, 100], "min": 0},
            "P7_arrival": {"at": [2250, 100], "statistic": "arrival", "threshold": 0.1},
            "river": {"at": [1000, 13], "variable": "level"},
        },
        "studies": {"small": {"runs": 10}},
    }
    snakemake(tmp_path, config, *FILES)
    maps, series = (xr.load_dataset(tmp_path / name, decode_timedelta=False) for name in FILES)
    runs = pd.read_csv(tmp_path / "results" / "small" / "runs.csv")
    nodes, weights = read_mesh(tmp_path / "case" / "mesh.slf").locate(2250, 100)
    median = maps["quantile_50_dependent"][nodes].to_numpy() @ weights
    assert median == pytest.approx(runs["P7"].median(), abs=runs["P7"].std() / 2)
    assert 0 < maps["error_dependent"].median() < 0.05
    assert not maps["mean_difference"].any()
    assert series["point"].to_numpy().tolist() == ["P7", "river"]
    peaks = series["quantiles"].sel(law="dependent", probability=0.5).max("time")
    assert peaks.to_numpy() == pytest.approx(runs[["P7", "river"]].median().to_numpy(), rel=0.1)
    assert not series["quantiles"].sel(point="P7", time=0).any()
    assert np.isnan(series["shapley"].sel(time=0)).all()

    section, study = Section("Series", tmp_path), load_study("small", tmp_path)
    maps_series.build(StudyResults(study, tmp_path / "results" / "small", ["series.nc"]), section)
    assert [block["kind"] for block in section.blocks] == ["figure", "figure", "text"]

    config["studies"]["small"]["maps"] = {"depths": [0.3]}
    config["dependence"] = [{"pair": ["ks", "qmax"], "copula": "gaussian", "parameters": [0.5]}]
    assert snakemake(tmp_path, config, *FILES, "-n") == {"maps", "series"}
    config["studies"]["small"]["maps"] = {"method": "outer_product"}
    assert {"map_emulator", "series_emulator"} < snakemake(tmp_path, config, *FILES, "-n")


RECESSION = """\
import numpy as np


def flow(x):
    return {"q": list(x["gain"] * x["peak"] * np.exp(-x["decay"] * np.arange(6)))}
"""


@pytest.mark.slow
def test_the_list_of_a_python_model_reaches_series_nc_from_fine_and_coarse_runs(tmp_path):
    (tmp_path / "model.py").write_text(RECESSION)
    coarse = {"runs": 24, "model": {"constants": {"gain": 1.2}}}
    config = {
        "model": {"kind": "python", "function": "model.py:flow", "constants": {"gain": 1}},
        "inputs": {
            "peak": {"law": "uniform", "min": 10, "max": 30},
            "decay": {"law": "uniform", "min": 0, "max": 1},
        },
        "outputs": {"q": {"statistic": "series", "step": 3600, "unit": "m³/s", "min": 0}},
        "studies": {"small": {"runs": 8, "coarse": coarse}},
    }
    snakemake(tmp_path, config, FILES[1])
    series = xr.load_dataset(tmp_path / FILES[1], decode_timedelta=False)
    hours = series["time"].to_numpy()[1:] / 3600
    mean = series["mean"].sel(law="dependent", point="q").to_numpy()
    assert mean == pytest.approx([20, *(20 * (1 - np.exp(-hours)) / hours)], rel=0.02)
    assert json.loads(series.attrs["coarse"])["weight"] > 0.5
