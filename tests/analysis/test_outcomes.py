"""Outputs that tie or scatter, and tables of runs that leave part of the law untried."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from analysis_cases import NORMAL, UNIT, box_points, pair, study_of
from in_process import analyse, designed, holds
from scipy import stats

from overbank.analysis.thresholds import Thresholds
from overbank.analysis.uncertainty import REFUTED
from overbank.design.coverage import gaps
from overbank.design.joint_coverage import beyond_runs
from overbank.steps import uncertainty
from overbank.surrogates.atoms import find_atoms, plateaus, step_of
from overbank.surrogates.kriging_surrogate import KrigingSurrogate
from overbank.surrogates.noise import fit_noise
from overbank.tables import read_result

SQUARE = dict.fromkeys("ab", UNIT)
POINTS = np.random.default_rng(0).random((400_000, 2))
UNBOUNDED = np.array([-np.inf, np.inf])


def study_with(*events, inputs=SQUARE, **blocks):
    named = {f"e{i}": {"output": "y"} | event for i, event in enumerate(events)}
    return study_of(inputs, outputs={"y": {}}, events=named, **blocks)


def solved(folder, study, model, x):
    read = analyse(folder, study, lambda a, b: {"y": model(a, b)}, x, "uncertainty")
    return read("events"), read("quantiles").set_index("probability")


def grid(lines, others=6):
    return np.array(list(itertools.product(np.linspace(0, 1, lines), np.linspace(0, 1, others))))


def pool(a, b):
    """Held at 0.4 with a probability of 0.45, and above it with one of 0.25."""
    return np.minimum(a + 0.2 * b, 0.4) + np.maximum(a + 0.2 * b - 0.85, 0)


TIED = {
    "a regulated level": (pool, 0.4),
    "a level held to a tolerance": (lambda a, b: pool(a, b) - 1e-5 * np.sin(999 * a) ** 2, 0.4),
    "a count": (lambda a, b: np.floor((a + 0.2 * b) / 0.3), 2),
    "tenths": (lambda a, b: np.round(0.4 * a + 0.2 * b, 1), 0.3),
    "a floor that few runs are on": (lambda a, b: np.maximum(a + 0.2 * b - 0.25, 0), 0),
    "a ceiling": (lambda a, b: np.minimum(a + 0.2 * b, 0.8), 0.8),
    "yes or no": (lambda a, b: (a + 0.2 * b > 0.6) * 1.0, 0),
}


@pytest.mark.parametrize(("model", "level"), TIED.values(), ids=TIED)
def test_tied_values_are_not_above_or_below_themselves(tmp_path, model, level):
    below = level - 2e-5  # under the tolerance too
    study = study_with({"above": level}, {"below": below})
    events, quantiles = solved(tmp_path, study, model, designed(study, 40))
    y = model(*POINTS.T)
    for (_, row), truth in zip(events.iterrows(), [y > level, y < below], strict=True):
        assert row["value"] == pytest.approx(truth.mean(), abs=0.06)
        assert holds(row, truth.mean(), slack=0.005)
        assert row["reliable"] == truth.any()
    for p in (0.05, 0.5):
        assert holds(quantiles.loc[p], np.quantile(y, p), slack=1e-3)


def test_a_ceiling_is_trusted_far_out_only_if_it_is_declared(tmp_path):
    study, (model, level) = study_with(), TIED["a ceiling"]
    quantiles = solved(tmp_path, study, model, designed(study, 20))[1]
    assert quantiles.loc[0.99, "value"] == level
    assert "declare that as the output's `max`" in quantiles.loc[0.99, "caution"]
    uncertainty.run(study_of(SQUARE, outputs={"y": {"max": level}}), tmp_path)
    assert read_result(tmp_path / "quantiles.csv")["reliable"].all()


def test_runs_that_contradict_a_probability_widen_and_flag_it(tmp_path):
    """The surrogate is told nothing of the plateau, as if it had gone unnoticed."""
    study = study_with({"above": 0.4})
    solved(tmp_path, study, pool, designed(study, 80))
    surrogate = KrigingSurrogate.load(tmp_path / "surrogate.nc")
    runs = surrogate.left_out
    blurred = runs.simulated + np.resize([1e-3, -1e-3], runs.simulated.shape)
    unaware = replace(surrogate, atoms=[], left_out=replace(runs, outcomes=blurred))
    unaware.save(tmp_path / "surrogate.nc")
    uncertainty.run(study, tmp_path)
    event = read_result(tmp_path / "events.csv").iloc[0]
    assert event["caution"] == REFUTED
    assert event["value"] > 0.4 and holds(event, 0.25, slack=0.05)
    # Nor can 70% of the law lie under 0.4, as these values say, while only 30% of the runs do.
    values, sunken = np.repeat([0.39, 0.5], [70, 30]), runs.simulated - 1e-3
    thresholds = Thresholds(replace(surrogate, left_out=replace(runs, outcomes=sunken)), POINTS)
    assert thresholds.bias("y", lambda y: y < 0.4) == pytest.approx(-0.45, abs=0.05)
    assert thresholds.refute("y", 0.5, values, 0.38, 0.3995)
    assert not thresholds.refute("y", 0.5, values, 0.38, 0.41)


def test_ordinary_and_rounded_values_have_no_plateau():
    y = np.random.default_rng(0).lognormal(0, 1, 300)
    assert find_atoms(y, y + 0.01, UNBOUNDED, np.empty(0)) is None
    assert plateaus(y**5) == plateaus(y.round(1)[y < 4]) == []
    assert plateaus(np.r_[y.round(2), [1.5] * 30]) == [(1.5, 1.5)]


def test_one_barely_wet_run_leaves_the_dry_ones_exactly_dry():
    assert plateaus(np.r_[[0] * 60, 0.0005, np.linspace(0.1, 5, 40) ** 1.1]) == [(0, 0)]


def test_whole_numbers_that_are_predicted_exactly_are_no_count():
    y = np.repeat(np.arange(9.0), 2)
    assert (step_of(y, y + 1e-7), step_of(y, y + 0.2)) == (0, 1)


def test_levels_that_are_unevenly_spaced_gain_none_between_them():
    y = np.repeat([0.0, 100, 300], 9)
    atoms = find_atoms(y, y + np.resize([-9, 9], 27), UNBOUNDED, np.empty(0))
    assert atoms(np.array([-50.0, 40, 60, 190, 210, 400])).tolist() == [0, 0, 100, 100, 300, 300]


@pytest.mark.parametrize("repeats", [1, 4])
def test_quantiles_and_events_include_the_noise(tmp_path, repeats):
    study, rng = study_with({"above": 2.2}), np.random.default_rng(0)

    def model(a, b):
        return 2 * a + 0.2 * b + 0.3 * rng.standard_normal(len(a))

    x = np.tile(designed(study, 160 // repeats), (repeats, 1))
    events, quantiles = solved(tmp_path, study, model, x)
    y = model(*POINTS.T)
    assert quantiles["reliable"].all()
    # Without the noise, the last would be 2.11 for 2.49, and the event would never happen.
    assert quantiles["value"].tolist() == pytest.approx(np.quantile(y, quantiles.index), abs=0.13)
    assert events["value"].item() == pytest.approx(np.mean(y > 2.2), rel=0.45)


def test_noise_has_a_profile_only_where_it_is_uneven():
    unit, normal = POINTS[:600], np.random.default_rng(0).standard_normal(600)
    assert fit_noise(unit, unit.sum(axis=1), normal).factors.tolist() == [1]
    noise = fit_noise(unit, unit[:, 0], normal * unit[:, 1] ** 2)
    assert noise.axis == 1
    assert noise.factors == pytest.approx(5**0.5 * noise.knots**2, rel=0.25, abs=0.01)


@pytest.mark.parametrize("lines", [2, 3])
def test_a_coarse_grid_does_not_cover_the_law(tmp_path, lines):
    quantiles = solved(tmp_path, study_with(), lambda a, b: 3 * a**0.4 + b / 2, grid(lines, 8))[1]
    assert quantiles["caution"].str.contains("no run has a between").all()


@pytest.mark.parametrize("lines", [5, 12])
def test_a_finer_grid_is_validated_by_whole_lines(tmp_path, lines):
    quantiles = solved(tmp_path, study_with(), lambda a, b: 3 * a**0.4 + b / 2, grid(lines))[1]
    assert holds(quantiles.loc[0.05], 1.136)
    smooth = solved(tmp_path, study_with(), lambda a, b: np.exp(a) + a * b, grid(lines))[1]
    assert smooth["reliable"].all() and (smooth["high"] - smooth["low"]).max() < 0.05


def test_a_grid_with_inexact_lines_has_gaps_and_one_of_a_choice_has_none():
    runs = grid(2, 12)
    assert list(gaps(runs + 1e-3 * POINTS[:24], POINTS[:999], "ab", {})) == ["a"]
    assert not gaps(runs, np.c_[POINTS[:999, 0].round(), POINTS[:999, 1]], "ab", {"a": ["x", "y"]})


def test_past_floods_support_their_own_law_and_not_the_independent_one(tmp_path):
    study = study_with(
        {"above": 3},
        inputs=dict.fromkeys("ab", NORMAL),
        dependence=[pair("a", "b", "gaussian", 0.9)],
    )
    x = np.random.default_rng(3).multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 50)
    solved(tmp_path, study, lambda a, b: a + b + 3 * np.maximum(a - b - 1.2, 0), x)
    events = read_result(tmp_path / "events.csv").set_index("law")
    assert "combinations of a, b beyond every run" in events.loc["independent", "caution"]
    assert holds(events.loc["independent"], 0.083)
    assert events.loc["dependent", "reliable"]
    assert events.loc["dependent", "value"] == pytest.approx(stats.norm.sf(3 / 3.8**0.5), rel=0.05)


def test_runs_that_tie_many_inputs_or_move_one_at_a_time_leave_corners_empty():
    rng = np.random.default_rng(0)
    runs, law = rng.standard_normal((150, 6)), rng.standard_normal((4096, 6))
    runs[:, 5] = runs[:, :5].sum(axis=1) / 5**0.5 + 0.1 * runs[:, 5]
    beyond, inputs = beyond_runs(runs, law, "abcdef")
    assert beyond.mean() > 0.5 and "f" in inputs
    sweep = np.full((40, 2), 0.5)
    sweep[:20, 0] = sweep[20:, 1] = np.linspace(0, 1, 20)
    assert beyond_runs(sweep, POINTS[:4096], "ab")[0].mean() > 0.2


@pytest.mark.parametrize(("size", "runs"), [(2, 20), (3, 200), (8, 30), (15, 150)])
def test_chance_alone_leaves_no_corner_or_gap_that_counts(size, runs):
    rng, names = np.random.default_rng(0), list("abcdefghijklmno"[:size])
    law, study = rng.random((4096, size)), study_of(dict.fromkeys(names, UNIT))
    for seed in range(20):
        assert not beyond_runs(rng.random((runs, size)), law, names)[0].any()
        design = box_points(study, runs, seed)
        assert not beyond_runs(design, law, names)[0].any() and not gaps(design, law, names, {})
