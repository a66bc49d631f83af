"""Data frames with the headings, indexes and orders that pandas users really have."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from overbank.api import (
    OverbankError,
    analyse_runs,
    calibrate,
    fit_record,
    fit_surrogate,
    joint_law,
    screen_inputs,
)

PEAKS = np.random.default_rng(0).gumbel(300, 80, 40)


@pytest.mark.parametrize(
    "data",
    [
        pd.Series(PEAKS, name="01594440"),
        pd.DataFrame(PEAKS),
        pd.Series(PEAKS, pd.RangeIndex(40, name="storm")),
    ],
)
def test_only_the_peaks_are_fitted(data):
    events = fit_record(data, laws={"qmax": "gumbel"}, per_year=1).events
    assert events.to_dict("list") == {"qmax": pytest.approx(PEAKS)}


def test_runs_of_two_campaigns():
    runs = pd.DataFrame({"q": PEAKS, "depth": PEAKS**0.6})
    both = pd.concat({"january": runs[:20], "february": runs[20:]})
    assert screen_inputs(both, ["q"], ["depth"]).equals(screen_inputs(runs, ["q"], ["depth"]))


@pytest.mark.parametrize("left_behind", [np.nan, 0.0])
def test_failed_runs_are_not_fitted(left_behind):
    runs = pd.DataFrame({"q": np.linspace(0, 1, 11), "status": "ok"}).eval("depth = 1 + q")
    runs.loc[5, ["status", "depth"]] = "failed", left_behind
    surrogate = fit_surrogate(runs, runs, "depth", {"q": (0, 1)})
    assert surrogate.predict([0.5])[0] == pytest.approx(1.5, abs=1e-3)


def test_coarse_runs_that_give_a_code_for_no_data_spoil_no_prediction(capsys):
    runs = pd.DataFrame({"q": np.linspace(0, 1, 41)}).eval("depth = sin(9 * q)")
    coarse = runs.assign(depth=(runs["depth"] + 0.2).mask(runs["q"] > 0.9, -9999))
    fine, between = runs[::7], runs[3:36]
    surrogate = fit_surrogate(fine, fine, "depth", {"q": (0, 1)}, coarse=coarse)
    assert surrogate.predict(between)[0][:, 0] == pytest.approx(between["depth"], abs=0.01)
    assert "4 of 41 runs are left out" in capsys.readouterr().err
    law = joint_law({"q": {"law": "uniform", "min": 0, "max": 1}})
    found = analyse_runs(fine, law, "depth", coarse=coarse, max_failed=0.2)
    assert (found.table("coarse_runs")["status"] == "failed").sum() == 4


def test_scipy_s_newer_distributions():
    law = joint_law({"q": stats.truncate(stats.Normal(mu=3, sigma=2), lb=3)})
    assert np.median(law.sample(1024)) == pytest.approx(stats.norm(3, 2).ppf(0.75), abs=0.01)


def test_a_series_whose_rows_could_be_matched_in_two_ways():
    observed = pd.DataFrame({"time": [2, 1, 0], "level": [5, 3, 1], "sd": 0.1})
    prior = {"z": {"law": "uniform", "min": -5, "max": 5}}
    with pytest.raises(OverbankError, match="not in order of time"):
        calibrate(lambda x: {"level": 1 + x["z"] * observed["time"]}, prior, observed)
