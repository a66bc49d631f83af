"""The table of draws that a fit writes, as a study reads it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML
from scipy import stats
from support import ROOT

from overbank.api import OverbankError, fit_record, joint_law
from overbank.config.dependence import Dependence
from overbank.config.laws import Input
from overbank.config.study import Study
from overbank.design.reach import reach
from overbank.laws.fitting.copula_draws import copula_draws
from overbank.laws.fitting.folder import write_laws
from overbank.laws.fitting.procedure import FitOptions, fit_file
from overbank.laws.fitting.vine import fit_vine
from overbank.laws.pairs import pair_copula
from overbank.laws.plausible import PlausibleLaws, plausible_margins

EXAMPLE = ROOT / "examples" / "hazard"


@pytest.fixture(scope="module")
def fitted():
    """As the config of the hazard example says it was made."""
    options = FitOptions(
        history=EXAMPLE / "history.csv", history_years="1800-1979", history_threshold=400
    )
    return fit_file(EXAMPLE / "gauge.csv", options).fitted


def test_the_hazard_example_holds_the_laws_of_its_record(fitted):
    config = YAML(typ="safe").load(EXAMPLE / "config" / "config.yaml")
    for name, keys in fitted.blocks("floods/draws.csv")["inputs"].items():
        written, fresh = Input(**config["inputs"][name]), Input(**keys)
        assert (written.law, written.draws) == (fresh.law, fresh.draws)
        assert written.parameters == pytest.approx(fresh.parameters, rel=0.01)


def test_a_study_gets_the_interval_of_the_fit(fitted, tmp_path):
    study = Study.model_validate(YAML(typ="safe").load(write_laws(fitted, tmp_path)))
    laws = [law for law, _ in PlausibleLaws(study).take(200)]
    durations, peaks = np.transpose([[m.ppf(0.999) for m in law.margins] for law in laws])
    own = fitted.peaks["qmax"].return_levels(np.array([1000])).iloc[0]
    assert np.quantile(peaks, [0.05, 0.95]) == pytest.approx(own[["low", "high"]].tolist(), 0.02)
    assert 0.04 < durations.std() / durations.mean() < 0.12


@pytest.mark.parametrize(
    ("here", "out", "named"),
    [
        ("study", "floods", "floods/draws.csv"),
        (".", "study/fits/a", "fits/a/draws.csv"),
        ("study/config", "../floods", "floods/draws.csv"),
        ("study", "../floods", "../floods/draws.csv"),
    ],
)
def test_the_draws_are_named_as_the_study_finds_them(
    fitted, tmp_path, monkeypatch, here, out, named
):
    (tmp_path / "study/config").mkdir(parents=True)
    (tmp_path / "study/config/config.yaml").touch()
    monkeypatch.chdir(tmp_path / here)
    path = YAML(typ="safe").load(write_laws(fitted, Path(out)))["inputs"]["qmax"]["draws"]
    assert path == named
    assert (tmp_path / "study" / path).is_file()


def test_a_fit_made_outside_any_study_can_be_copied_into_one(fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = write_laws(fitted, Path("floods"))
    assert blocks.startswith("# Copy draws.csv into the study") and str(tmp_path) not in blocks
    (tmp_path / "study").mkdir()
    monkeypatch.chdir(tmp_path / "study")
    laws = PlausibleLaws(Study.model_validate(YAML(typ="safe").load(blocks)))
    with pytest.raises(OverbankError, match=r"floods/draws\.csv does not exist.* copy it there"):
        laws.take(2)
    (tmp_path / "floods").rename("floods")
    assert len(laws.take(2)) == 2


def test_the_draws_do_not_follow_a_change_of_family(fitted, tmp_path):
    blocks = write_laws(fitted, tmp_path).replace("law: gamma", "law: weibull")
    with pytest.raises(OverbankError, match="the draws of another law than this weibull"):
        PlausibleLaws(Study.model_validate(YAML(typ="safe").load(blocks))).take(2)


@pytest.mark.parametrize("period", [100, 10_000, 1e6])
def test_default_ranges_reach_the_interval_of_a_short_record(period):
    peaks = pd.Series(stats.genextreme(-0.1, 800, 200).rvs(30, random_state=31), name="qmax")
    fit = fit_record(peaks, per_year=1)
    analysis = {"floods_per_year": 1, "return_periods": [period]}
    study = Study(inputs=fit.law.study.inputs, analysis=analysis)
    top = reach(study, "qmax")[1]
    beyond = [1 - law.cdf(top) for law in plausible_margins(study, "qmax", 200)]
    assert np.mean(np.array(beyond) > 0.5 / period) < 0.05


@pytest.mark.parametrize(
    ("copula", "rotation", "parameters"), [("gaussian", 0, [0.6]), ("tawn1", 90, [-3, 0.6])]
)
def test_the_draws_of_a_copula_have_the_error_of_kendalls_tau(copula, rotation, parameters):
    edge = Dependence(pair=("u", "v"), copula=copula, rotation=rotation, parameters=parameters)
    ranks = pd.DataFrame(pair_copula(edge).sample(150, seeds=[1]), columns=["u", "v"])
    (fit,) = fit_vine(ranks)
    draws = copula_draws(fit, "aic", np.random.default_rng(0))
    taus = [
        pair_copula(
            Dependence(
                pair=("u", "v"), copula=name, rotation=turn, parameters=pd.Series(par).dropna()
            )
        ).tau
        for name, turn, *par in draws[:100].itertuples(index=False)
    ]
    assert taus[0] == fit.fitted_tau
    assert np.mean(taus) == pytest.approx(fit.fitted_tau, abs=0.03)
    assert 0.025 < np.std(taus) < 0.06  # about 0.045, over samples of this size


def test_a_short_record_leaves_a_dependence_on_the_peak_plausible():
    random = np.random.default_rng(0)
    floods = pd.DataFrame({"qmax": random.gumbel(300, 80, 30), "hours": random.gamma(9, 2, 30)})
    fit = fit_record(floods, per_year=2)
    laws = PlausibleLaws(fit.law.study).take(25)
    taus = [stats.kendalltau(*law.sample(256, 0).T).statistic for law, _ in laws]
    assert fit.dependence["copula"].tolist() == ["independence"]
    assert 0.05 < np.std(taus) < 0.2
    assert np.std([rate for _, rate in laws]) == pytest.approx(2 / np.sqrt(30), rel=0.4)


def test_the_peak_alone_over_a_higher_threshold():
    floods = pd.read_csv(EXAMPLE / "gauge.csv")
    fit = fit_record(floods, peak_only=True, threshold=190)
    (spec,) = fit.law.study.inputs.values()
    assert (spec.law, spec.location) == ("gpd", 190)
    assert fit.floods_per_year == pytest.approx((floods["qmax (m³/s)"] >= 190).mean(), rel=1e-3)


def test_a_threshold_below_what_the_table_holds_is_refused():
    with pytest.raises(OverbankError, match="cannot hold all the floods"):
        fit_record(EXAMPLE / "gauge.csv", threshold=10)


@pytest.mark.parametrize("skew", [-0.5, 0, 0.5])
def test_openturns_gets_log_pearson_and_an_allowance(skew):
    keys = {"law": "logpearson3", "meanlog10": 3, "sdlog10": 0.2, "skew": skew}
    law = joint_law({"q": keys | {"times": 1.2, "min": 900}})
    flood = law.margins[0].ppf(0.99)
    assert law.to_openturns().computeCDF([flood]) == pytest.approx(0.99, abs=1e-6)
