"""Return levels, their errors and design floods, against closed forms."""

import numpy as np
import pytest
from analysis_cases import pair
from hazard_cases import GUMBEL, PERIODS, WIDE_NORMAL, gumbel_level, hazard_study, tables_of
from scipy import optimize, stats

from overbank.steps import hazard
from overbank.tables import read_result

Z = stats.norm.ppf(0.95)
SCORES = stats.norm.isf(1 / np.array(PERIODS))


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    """y = a + 2 b is normal, with a variance of 7 under a correlation of 0.5."""
    folder = tmp_path_factory.mktemp("plane")
    study = hazard_study(
        dict.fromkeys("ab", WIDE_NORMAL),
        outputs=["y", "freeboard"],
        dependence=[pair("a", "b", "gaussian", 0.5)],
        return_periods=[50, 5000, 500_000],
        floods_per_year=2,
        minima=["freeboard"],
    )
    read = tables_of(folder, study, lambda a, b: {"y": a + 2 * b, "freeboard": 3 - a})
    return study, folder, read


def test_levels_of_exact_laws_to_one_in_a_million(plane):
    found, scores = plane[2]("hazard"), stats.norm.isf([1e-2, 1e-4, 1e-6])
    exact = np.r_[np.sqrt(7) * scores, 3 - scores]
    assert found["value"].to_numpy() == pytest.approx(exact, abs=0.03)
    assert found["mean_hazard"].to_numpy() == pytest.approx(exact, abs=0.05)
    assert (found["low"] <= found["value"]).all()
    assert (found["value"] <= found["high"]).all()
    assert (found["high"] - found["low"]).max() < 0.15
    assert (found["from_laws"] == 0).all()
    assert plane[2]("yearly_means")["value"].to_numpy() == pytest.approx([0, 6], abs=0.05)


def test_the_design_flood_is_the_design_point(plane):
    floods = plane[2]("aimed_floods").query("output == 'y'")
    assert floods["flood"].tolist() == [1, 1, 1]
    exact = floods[["aimed"]].to_numpy() * [2, 2.5] / 7  # Σ s z / (s' Σ s)
    assert floods[["a", "b"]].to_numpy() == pytest.approx(exact, abs=0.12)
    assert (floods["a"] + 2 * floods["b"]).to_numpy() == pytest.approx(floods["aimed"], abs=0.01)


def test_two_quite_different_floods_are_both_given_and_both_inputs_ranked(tmp_path):
    study = hazard_study(dict.fromkeys("abc", WIDE_NORMAL), return_periods=[10_000])
    read = tables_of(tmp_path, study, lambda a, b, c: {"y": a * b}, runs=30)
    floods = read("aimed_floods").sort_values("a")
    side = np.sqrt(floods["aimed"].iloc[0])
    exact = [[-side, -side, 0], [side, side, 0]]
    assert floods[["a", "b", "c"]].to_numpy() == pytest.approx(np.array(exact), abs=0.25)
    assert floods["share"].to_numpy() == pytest.approx(0.5, abs=0.1)
    hazard.rank(study, tmp_path)
    assert read("hazard_importance")["value"].to_numpy() == pytest.approx([0.5, 0.5, 0], abs=0.05)


@pytest.fixture(scope="module")
def uncertain(tmp_path_factory):
    """Two studies whose flood law has a location that is known to 50 m³/s."""
    root, read = tmp_path_factory.mktemp("uncertain"), {}
    events = {"deep": {"output": "y", "above": gumbel_level(1000) / 1000}}
    for name, times, steps in ("today", 1, ["hazard", "uncertainty"]), ("wet", 1.2, ["hazard"]):
        law = GUMBEL | {"errors": {"location": 50}, "times": times}
        study = hazard_study({"q": law}, events=events)
        read[name] = tables_of(root / name, study, lambda q: {"y": q / 1000}, steps=steps)
    return root, read


def test_the_mean_hazard_is_near_the_median_among_common_floods(uncertain):
    start = uncertain[1]["today"]("hazard_curve").iloc[0]
    assert 1.25 <= start["return_period"] < 2
    assert start["mean_hazard"] == pytest.approx(start["value"], abs=0.01)


def test_levels_carry_the_error_of_the_law(uncertain):
    found = uncertain[1]["today"]("hazard")
    exact = (gumbel_level(PERIODS)[:, None] + [0, -50 * Z, 50 * Z]) / 1000
    assert found[["value", "low", "high"]].to_numpy() == pytest.approx(exact, abs=0.005)
    assert (found["from_laws"] > 0.95).all()
    assert found["reliable"].all()
    # A normal error s of a Gumbel's location raises the mean hazard by s² / (2 scale).
    raised = (found["mean_hazard"] - found["value"]).to_numpy()
    assert raised == pytest.approx(50**2 / 400 / 1000, abs=0.003)


def test_quantiles_events_and_means_carry_it_too(uncertain):
    read = uncertain[1]["today"]
    quantiles = read("quantiles")
    exact = np.add(stats.gumbel_r(800, 200).ppf(quantiles[["probability"]]), [0, -50 * Z, 50 * Z])
    assert quantiles[["value", "low", "high"]].to_numpy() == pytest.approx(exact / 1000, abs=0.008)
    event, factor = read("events").iloc[0], np.exp(50 * Z / 200)
    exact = [1e-3, 1e-3 / factor, 1e-3 * factor, 1e-3 * np.exp(0.25**2 / 2)]
    assert event[["value", "low", "high", "mean"]].tolist() == pytest.approx(exact, rel=0.1)
    assert event["return_period_low"] == pytest.approx(1 / event["high"])
    assert event["from_laws"] > 0.9
    mean = read("yearly_means").iloc[0]
    exact = (800 + 200 * np.euler_gamma + np.array([0, -50 * Z, 50 * Z])) / 1000
    assert mean[["value", "low", "high"]].tolist() == pytest.approx(exact, abs=0.005)


def test_a_difference_cancels_the_error_that_two_studies_share(uncertain):
    root = uncertain[0]
    hazard.compare([root / "today", root / "wet"], root / "differences.csv")
    found = read_result(root / "differences.csv").query("law == 'dependent'")
    assert found["statistic"].tolist() == ["level", "level", "yearly_mean"]
    base = np.append(gumbel_level(PERIODS), 800 + 200 * np.euler_gamma)
    exact = 0.2 * (base[:, None] + [0, -50 * Z, 50 * Z]) / 1000
    assert found[["value", "low", "high"]].to_numpy() == pytest.approx(exact, abs=0.006)


def test_an_uncertain_rate_and_dry_ground(tmp_path):
    law = {"law": "exponential", "location": 500, "scale": 200, "range": [500, 3200]}
    study = hazard_study(
        {"q": law},
        outputs={"y": {"min": 0}},
        return_periods=[2, 10_000],
        floods_per_year=3,
        floods_per_year_error=0.6,
    )
    read = tables_of(tmp_path, study, lambda q: {"y": np.maximum(q - 1000, 0) / 1000})
    dry, deep = read("hazard")[["value", "low", "high", "mean_hazard", "from_laws"]].to_numpy()
    assert dry.tolist() == [0, 0, 0, 0, 0]
    exact = (200 * (np.log(30_000) + 0.2 * Z * np.array([0, -1, 1])) - 500) / 1000
    assert deep[1] < exact[1] < deep[0] < exact[2] < deep[2]
    assert (deep[2] - deep[1]) * np.sqrt(deep[4]) == pytest.approx(exact[2] - exact[1], rel=0.15)


def test_a_level_whose_heavy_laws_leave_the_runs_behind_is_not_reliable(tmp_path):
    law = GUMBEL | {"law": "gev", "shape": 0, "errors": {"shape": 0.15}, "range": [0, 3500]}
    found = tables_of(tmp_path, hazard_study({"q": law}), lambda q: {"y": q / 1000})("hazard")
    assert "of the plausible laws it lies outside" in found["caution"].iloc[1]
    assert "plausible laws" not in found["caution"].iloc[0]


def test_an_uncertain_constrained_law(tmp_path):
    """Of a normal law with an uncertain mean, only what lies under 3 is kept."""
    law = WIDE_NORMAL | {"errors": {"mean": 0.3}, "range": [-6, 3]}
    study = hazard_study({"a": law}, return_periods=[100])
    study = study.model_copy(update={"constraints": ["a < 3"]})
    found = tables_of(tmp_path, study, lambda a: {"y": a})("hazard").iloc[0]
    exact = [
        optimize.brentq(lambda z, m=m: stats.truncnorm(-9, 3 - m, m).sf(z) - 0.01, 0, 3)
        for m in (0, -0.3 * Z, 0.3 * Z)
    ]
    assert found[["value", "low", "high"]].tolist() == pytest.approx(exact, abs=0.02)
