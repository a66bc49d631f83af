import numpy as np
import pandas as pd
import pytest
from reports import statements
from scipy import stats
from support import call

from overbank.config.dependence import Dependence
from overbank.config.load import load_config, resolve_study
from overbank.config.study import Study
from overbank.errors import OverbankError
from overbank.laws.check import check_laws
from overbank.laws.fitting.fit import FitRequest, fit_law
from overbank.laws.fitting.margins import fit_margin
from overbank.laws.fitting.sources import Source
from overbank.laws.fitting.vine import fit_vine
from overbank.laws.joint import JointLaw
from overbank.laws.margins import margin
from overbank.laws.pairs import pair_copula

REST = "model: {kind: table, file: runs.csv}\noutputs: {y: {}}\nstudies: {main: {}}\n"


def loaded(tmp_path, blocks):
    (tmp_path / "config.yaml").write_text(blocks + REST, encoding="utf-8")
    study = resolve_study(load_config(tmp_path / "config.yaml"), "main")
    check_laws(study)
    return study


@pytest.mark.parametrize(
    ("law", "truth", "threshold"),
    [
        ("gev", stats.genextreme(-0.25, 300, 60), None),
        ("gpd", stats.genpareto(0.25, 10, 40), 10),
        ("weibull", stats.weibull_min(2.5, 0, 3e-6), None),
        ("normal", stats.norm(-4e6, 2), None),
        ("uniform", stats.uniform(7.2, 0.8), None),
    ],
)
def test_the_true_margin_is_chosen(law, truth, threshold):
    best = fit_margin(truth.rvs(1500, random_state=1), "bic", threshold)[0]
    levels = np.array([0.05, 0.5, 0.95])
    assert best.spec.law == law
    assert margin(best.spec).ppf(levels) == pytest.approx(truth.ppf(levels), abs=0.2 * truth.std())


def test_a_heavy_tail_gets_a_range_but_is_not_cut():
    values = stats.genpareto(0.45, 10, 40).rvs(60, random_state=4)
    spec = fit_margin(values, threshold=10, laws=["gpd"])[0].spec
    assert spec.range == pytest.approx((10, values.min() + 3 * np.ptp(values)), rel=1e-3)
    assert margin(spec).cdf(spec.range[1]) < 0.9999


def test_the_likelihood_is_scipys_maximum():
    values = stats.genextreme(-0.1, 300, 30).rvs(80, random_state=2)
    best = stats.genextreme(*stats.genextreme.fit(values, 0, loc=300, scale=30)).logpdf(values)
    assert fit_margin(values, laws=["gev"])[0].score == pytest.approx(6 - 2 * best.sum(), abs=0.02)


@pytest.mark.parametrize(
    ("copula", "rotation", "parameters"),
    [("tawn2", 180, [3.02, 0.48]), ("tawn1", 90, [-3, 0.5]), ("clayton", 270, [-2])],
)
def test_an_asymmetric_pair_is_found_the_right_way_round(copula, rotation, parameters):
    truth = pair_copula(
        Dependence(pair=("u", "v"), copula=copula, rotation=rotation, parameters=parameters)
    )
    drawn = truth.sample(600, seeds=[1])
    (fit,) = fit_vine(pd.DataFrame(drawn, columns=["u", "v"]), "bic")
    assert (fit.edge.pair, fit.edge.copula, fit.edge.rotation) == (("u", "v"), copula, rotation)
    assert fit.edge.parameters == pytest.approx(parameters, rel=0.2)


def test_the_written_blocks_load_and_give_the_law_of_the_events(tmp_path):
    names = ["q: peak", "1e3", "no"]
    truth = JointLaw(
        Study.model_validate(
            {
                "inputs": {
                    name: {"law": "lognormal", "meanlog": 1, "sdlog": 0.5} for name in names
                },
                "dependence": [
                    {"pair": names[:2], "copula": "gumbel", "parameters": [2.5]},
                    {"pair": names[:0:-1], "copula": "clayton", "rotation": 90, "parameters": [-3]},
                    {"pair": names[::2], "given": ["1e3"], "copula": "frank", "parameters": [2.5]},
                ],
            }
        )
    )
    events = pd.DataFrame(truth.sample(700, seed=0), columns=truth.names)
    fitted = fit_law(events, FitRequest(criterion="bic", per_year=2.5))
    study = loaded(tmp_path, fitted.yaml())
    assert study.inputs == {name: fits[0].spec for name, fits in fitted.margins.items()}
    assert study.dependence == [fit.edge for fit in fitted.edges]
    assert study.analysis.floods_per_year == 2.5
    fresh = truth.sample(4096, seed=1)
    assert abs(np.mean(truth.logpdf(fresh) - JointLaw(study).logpdf(fresh))) < 0.03


def test_past_breaches_with_blanks_identifiers_and_choices(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "Année": random.integers(1846, 2020, 40),
            "row": range(40),
            "length (m)": np.r_[np.nan, random.lognormal(5, 0.7, 39)],
            "site": ["=north"] * 30 + ["south"] * 10,
        }
    )
    table.to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    source = Source(tmp_path / "t.csv")
    assert not source.is_record()
    assert list(source.events(())) == ["length"]
    events = source.events(["length", "site"])
    request = FitRequest(laws={"length": "gamma"}, units=events.attrs["units"])
    inputs = loaded(tmp_path, fit_law(events, request).yaml()).inputs
    assert (inputs["length"].law, inputs["length"].unit) == ("gamma", "m")
    assert (inputs["site"].values, inputs["site"].weights) == (["=north", "south"], [30, 10])


@pytest.mark.parametrize(
    ("values", "laws", "message"),
    [
        (range(5), {}, "only 5 events"),
        ([1, 2] * 10, {}, "2 different values"),
        (range(20), {"x": "gpb"}, "Did you mean 'gpd'"),
        (range(-5, 15), {"x": "lognormal"}, "no lognormal law can give"),
    ],
)
def test_what_cannot_be_fitted_is_refused(values, laws, message):
    with pytest.raises(OverbankError, match=message):
        fit_law(pd.DataFrame({"x": np.array(values, float)}), FitRequest(laws=laws))


def test_the_command_turns_a_record_into_a_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    hours = np.arange(24 * 730)
    flow = np.full(len(hours), 10.0)
    for start in range(100, len(hours) - 400, 440):
        peak = 100 + random.exponential(80)
        length = peak / 4 * random.lognormal(0, 0.2)
        flow += np.interp(
            hours, start + length * np.array([0, random.uniform(0.2, 0.5), 1]), [0, peak, 0]
        )
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(hours, "h")
    pd.DataFrame({"date": dates, "Q": 1000 * flow}).to_csv(tmp_path / "gauge.csv", index=False)
    options = ["--scale", 0.001, "--unit", "m³/s", "--threshold", 90]
    done = call(tmp_path, "overbank", "fit", "gauge.csv", *options)

    study, floods = loaded(tmp_path, done.stdout), pd.read_csv(tmp_path / "gauge_fit/floods.csv")
    assert done.stdout == (tmp_path / "gauge_fit/laws.yaml").read_text(encoding="utf-8")
    assert (len(floods), study.constraints) == (39, ["tm < d"])
    assert study.analysis.floods_per_year == pytest.approx(19.5, abs=0.05)
    assert [spec.unit for spec in study.inputs.values()] == ["m³/s", "s", "s"]
    law = JointLaw(study)
    medians = np.median(law.sample(2048, seed=0), axis=0)
    assert medians == pytest.approx(floods[law.names].median().to_numpy(), rel=0.15)
    assert "per flood, not per year" in done.stderr
    assert "The 100-year qmax" in " ".join(statements(tmp_path / "gauge_fit/report.html"))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_column_that_follows_another_keeps_its_ties_to_the_rest(tmp_path, sign):
    random = np.random.default_rng(0)
    flow = random.gumbel(300, 80, 40)
    events = pd.DataFrame(
        {"hours": flow * random.lognormal(0, 0.2, 40), "flow": flow, "stage": sign * flow**0.6}
    )
    law = JointLaw(loaded(tmp_path, fit_law(events, FitRequest()).yaml()))
    drawn = pd.DataFrame(law.sample(512, seed=0), columns=law.names)[events.columns]
    assert (drawn.corr("kendall") - events.corr("kendall")).abs().max(axis=None) < 0.1
