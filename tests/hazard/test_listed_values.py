"""Return levels under laws that are lists of values: a posterior's draws, or observations."""

import numpy as np
import pandas as pd
import pytest
from hazard_cases import WIDE_NORMAL, hazard_study, tables_of
from scipy import stats

from overbank.api import OverbankError, joint_law
from overbank.config.study import Study
from overbank.laws.doubts import inherited_cautions
from overbank.laws.draw_cells import draws_at
from overbank.laws.sampling import NormalSequence


def posterior(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)
    return {name: {"law": "posterior", "file": str(path), "range": [-5, 5]} for name in columns}


@pytest.mark.parametrize(("count", "columns"), [(1, 2), (7, 1), (37, 3)])
def test_every_draw_is_as_likely_as_any_other(count, columns):
    rng = np.random.default_rng(0)
    draws = rng.lognormal(size=(count, columns))
    found = draws_at(draws, NormalSequence(columns, rng).take(2**15))
    rows, times = np.unique(found, axis=0, return_counts=True)
    assert np.array_equal(rows, np.unique(draws, axis=0))
    assert times == pytest.approx(2**15 / count, rel=0.04)


def test_a_higher_noise_gives_a_higher_draw():
    draws = np.random.default_rng(0).permutation(5)[:, None]
    noise = stats.norm.ppf([[1e-300], [0.19], [0.21], [0.5], [0.79], [0.81], [1]])
    assert draws_at(draws, noise).ravel().tolist() == [0, 0, 1, 2, 3, 4, 4]


def test_a_thin_ridge_is_not_blurred(tmp_path):
    angle = np.random.default_rng(0).uniform(0, 2 * np.pi, 2000)
    ring = posterior(tmp_path / "ring.csv", b=3 * np.cos(angle), c=3 * np.sin(angle))
    study = hazard_study({"a": WIDE_NORMAL} | ring)
    read = tables_of(tmp_path, study, lambda a, b, c: {"y": 0.3 * a + b**2 + c**2}, runs=50)
    truth = 9 + 0.3 * stats.norm.isf([1e-2, 1e-4])
    assert read("hazard")["value"].tolist() == pytest.approx(truth, abs=0.02)


def test_the_interval_holds_the_sampling_error_of_few_draws(tmp_path):
    b = np.random.default_rng(1).normal(size=200)
    study = hazard_study({"a": WIDE_NORMAL} | posterior(tmp_path / "b.csv", b=b))
    row = tables_of(tmp_path, study, lambda a, b: {"y": 4 * a + b})("hazard").iloc[0]
    assert row["reliable"]
    assert (row["high"] - row["low"]) / 2 == pytest.approx(1.9 / np.sqrt(200), rel=0.5)


@pytest.mark.parametrize("is_posterior", [False, True])
def test_a_level_beyond_the_last_value_is_unreliable(tmp_path, is_posterior):
    b = stats.norm.ppf((np.random.default_rng(0).permutation(400) + 0.5) / 400)
    laws = posterior(tmp_path / "b.csv", b=b)
    if not is_posterior:
        laws = {"b": {"law": "empirical", "data": b.tolist()}}
    study = hazard_study({"a": WIDE_NORMAL} | laws, ("y", "z"), return_periods=[10, 10_000])
    table = tables_of(tmp_path, study, lambda a, b: {"y": b, "z": a + b / 100})("hazard")
    assert table["caution"].str.contains("it rests on").tolist() == [False, True, False, False]


def test_another_input_does_not_give_an_empirical_law_a_tail(tmp_path):
    b = stats.norm.ppf((np.arange(200) + 0.5) / 200)
    laws = {"a": WIDE_NORMAL, "b": {"law": "empirical", "data": b.tolist()}}
    study = hazard_study(laws, return_periods=[10, 10_000])
    table = tables_of(tmp_path, study, lambda a, b: {"y": a + b})("hazard")
    assert table["caution"].str.contains("it rests on").tolist() == [False, True]


def test_a_mean_over_a_chain_that_hardly_moved_is_unreliable(tmp_path):
    b = np.repeat(np.linspace(-1, 1, 6), 100)
    study = hazard_study({"a": WIDE_NORMAL} | posterior(tmp_path / "b.csv", b=b))
    means = tables_of(tmp_path, study, lambda a, b: {"y": 10 + a + b})("yearly_means")
    assert "it rests on 6 of the posterior's draws" in means["caution"].iloc[0]


def test_weighted_draws_are_refused(tmp_path):
    b, weight = np.random.default_rng(0).random((2, 200))
    laws = posterior(tmp_path / "glue.csv", b=b, Weight=weight)
    assert joint_law(laws).names == ["b", "Weight"]
    with pytest.raises(OverbankError, match="'Weight' weights the draws"):
        joint_law({"b": laws["b"]})


@pytest.mark.parametrize(("value", "is_doubted"), [(0.5, False), (3, True)])
def test_a_value_that_is_fixed_among_few_draws_is_doubted(tmp_path, value, is_doubted):
    b, c = np.random.default_rng(0).normal(size=(2, 2000))
    study = Study(inputs=posterior(tmp_path / "p.csv", b=b, c=b + c), fixed={"b": value})
    assert any("near its fixed value" in each for each in inherited_cautions(study)) == is_doubted
