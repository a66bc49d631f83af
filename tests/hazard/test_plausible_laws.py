"""Tables of draws and standard errors, as laws."""

import numpy as np
import pandas as pd
import pytest
from analysis_cases import NORMAL, pair
from hazard_cases import GUMBEL, hazard_study, write_draws
from pydantic import ValidationError
from scipy import stats

from overbank.errors import OverbankError
from overbank.laws.check import check_laws
from overbank.laws.flood_sample import flood_sample
from overbank.laws.plausible import PlausibleLaws, plausible_margins


@pytest.fixture
def draws(tmp_path):
    columns = {"q__location": (800, 40), "q__scale": (200, 20), "floods_per_year": (3, 0.3)}
    return write_draws(tmp_path / "draws.csv", **columns, **{"q:d__par": (0.5, 0.1)})


def far_quantiles(law):
    return np.array([m.ppf(0.999) for m in plausible_margins(hazard_study({"q": law}), "q", 40)])


def test_an_edited_law_moves_its_draws_as_an_allowance_does(draws):
    fitted = GUMBEL | {"draws": draws}
    before = far_quantiles(fitted)
    assert before.std() == pytest.approx(np.hypot(40, 6.9 * 20), rel=0.3)
    assert far_quantiles(fitted | {"times": 1.2}) == pytest.approx(1.2 * before)
    assert far_quantiles(fitted | {"location": 960, "scale": 240}) == pytest.approx(1.2 * before)
    assert far_quantiles(fitted | {"location": 900}) == pytest.approx(before + 100)


def test_draws_saved_by_a_french_spreadsheet_give_the_same_laws(draws, tmp_path):
    table = pd.read_csv(draws).rename(columns=str.upper)
    table.to_csv(tmp_path / "saved.csv", sep=";", decimal=",", index=False)
    saved = far_quantiles(GUMBEL | {"draws": str(tmp_path / "saved.csv")})
    assert saved == pytest.approx(far_quantiles(GUMBEL | {"draws": draws}))


def test_copulas_and_rates_follow_the_table(draws):
    inputs = {"q": GUMBEL | {"draws": draws}, "d": NORMAL}
    edge = pair("q", "d", "gaussian", 0.5, draws=draws)
    laws = PlausibleLaws(hazard_study(inputs, dependence=[edge], floods_per_year=6)).take(25)
    noise = np.random.default_rng(0).standard_normal((1000, 2))
    sample = flood_sample(laws, noise, np.ones(1000), seed=0)
    assert [sample.rates.mean(), sample.rates.std()] == pytest.approx([6, 0.6], abs=0.25)
    assert sample.frequencies.sum(axis=1) == pytest.approx(sample.rates)
    correlations = [stats.spearmanr(x).statistic for x in sample.x]
    assert [np.mean(correlations), np.std(correlations)] == pytest.approx([0.48, 0.1], abs=0.05)


@pytest.mark.parametrize(
    ("inputs", "edges", "message"),
    [
        ({"q": GUMBEL | {"draws": "none.csv"}}, [], "inputs.q: draws: none.csv does not exist"),
        ({"flow": GUMBEL | {"draws": "draws.csv"}}, [], "no column such as 'flow.location'"),
        ({"q": NORMAL | {"draws": "draws.csv"}}, [], "draws of another law"),
        ({"q": {"law": "uniform", "min": 0, "max": 1, "errors": {"max": 2}}}, [], "gives no law"),
        (
            {"q": {"law": "normal", "mean": 5, "sd": 0.05, "max": 10, "errors": {"mean": 4}}},
            [],
            r"a draw within its `errors` \(.*mean 1.*Make `errors` smaller, or widen min and max",
        ),
        (
            {"q": GUMBEL, "d": NORMAL},
            [pair("q", "d", "gaussian", 0.7, draws="draws.csv")],
            "cannot follow an edit",
        ),
    ],
)
def test_draws_that_do_not_fit_are_refused(draws, tmp_path, monkeypatch, inputs, edges, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(OverbankError, match=message):
        check_laws(hazard_study(inputs, dependence=edges))


@pytest.mark.parametrize(
    ("law", "analysis", "message"),
    [
        (GUMBEL | {"errors": {"shape": 0.1}}, {}, "this law has no 'shape'"),
        (GUMBEL, {"floods_per_year": None}, "give floods_per_year too"),
        (GUMBEL, {"return_periods": [0.01]}, "Give years"),
    ],
)
def test_impossible_keys_are_refused(law, analysis, message):
    with pytest.raises(ValidationError, match=message):
        hazard_study({"q": law}, **analysis)
