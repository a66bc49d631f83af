"""The posterior of flood peaks, with and without historical floods."""

import emcee
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import reference_data

from overbank.config.laws import Input
from overbank.errors import OverbankError
from overbank.laws.fitting.frequency import flood_frequency
from overbank.laws.fitting.history import Gauged, History, HistoryRequest, read_history
from overbank.laws.fitting.low_floods import low_flood_threshold
from overbank.laws.fitting.peaks import PeakChoices, Peaks, fit_peaks
from overbank.laws.fitting.priors import read_prior
from overbank.laws.fitting.procedure import FitOptions, fit_file
from overbank.laws.margins import default_range, margin
from overbank.report.records.return_levels import observed_periods

MAXIMA = stats.genextreme(-0.1, 200, 60).rvs(40, random_state=0)
OLD = pd.DataFrame({"year": [1800, 1850], "low": [700.0, 500], "high": [700.0, np.inf]})


def fitted(peaks, law=None, **priors):
    priors = {key: read_prior(text, key) for key, text in priors.items()}
    return fit_peaks(peaks, {}, PeakChoices(law, priors), np.random.default_rng(0))


def test_the_posterior_with_history_and_a_poisson_rate_is_emcees():
    values = 100 + stats.genpareto(0.1, 0, 60).rvs(60, random_state=1)
    fit = fitted(Peaks(values, 3, threshold=100, history=History(OLD, 1780, 1879, 500)))

    def log_posterior(theta):
        rate, scale, xi = np.exp(theta[:, :1]), np.exp(theta[:, 1:2]), theta[:, 2:]
        density = stats.genpareto.logpdf(np.r_[values, 700], xi, 100, scale).sum(1, keepdims=True)
        over = stats.genpareto.sf(500, xi, 100, scale)
        with np.errstate(divide="ignore"):
            counts = 62 * np.log(rate) - rate * (20 + 100 * over) + np.log(over)
        return (density + counts + stats.norm.logpdf(xi, 0.1, 0.15)).ravel()

    random = np.random.RandomState(0)
    start = [np.log(3), np.log(60), 0.1] + 0.03 * random.randn(64, 3)
    sampler = emcee.EnsembleSampler(64, 3, log_posterior, vectorize=True)
    sampler.run_mcmc(emcee.State(start, random_state=random.get_state()), 500)
    rate, scale, xi = sampler.get_chain(discard=100, flat=True).T
    levels = stats.genpareto.isf(1 / (1000 * np.exp(rate)), xi, 100, np.exp(scale))
    ours = fit.return_levels(np.array([1000])).iloc[0][["low", "median", "high"]]
    assert ours.tolist() == pytest.approx(np.quantile(levels, [0.05, 0.5, 0.95]), rel=0.04)
    assert np.log(fit.rates).std() == pytest.approx(rate.std(), rel=0.12)


def test_an_exponential_scale_has_its_inverse_gamma_posterior():
    excess = stats.expon(0, 50).rvs(30, random_state=2)
    draws = fitted(Peaks(100 + excess, 2, threshold=100), "exponential").draws["scale"]
    exact = stats.invgamma(30, scale=excess.sum())
    assert draws[1:].quantile([0.05, 0.95]).tolist() == pytest.approx(exact.interval(0.9), rel=0.01)


@pytest.mark.parametrize(
    ("prior", "mean", "sd"),
    [("normal:-0.3,0.01", -0.3, 0.01), ("flat:0.4,0.43", 0.415, 0.0087)],
)
def test_a_narrow_prior_decides_the_shape(prior, mean, sd):
    shapes = fitted(Peaks(MAXIMA, 1, True), shape=prior).draws["shape"]
    assert (shapes.mean(), shapes.std()) == (pytest.approx(mean, abs=sd), pytest.approx(sd, 0.15))


def test_martins_and_stedingers_prior_has_their_moments():
    xi = np.linspace(-0.499, 0.499, 999)
    weights = np.exp(read_prior("Martins-Stedinger", "shape").logpdf(xi))
    assert np.average(xi, weights=weights) == pytest.approx(0.1, abs=1e-4)
    assert np.cov(xi, aweights=weights, ddof=0) ** 0.5 == pytest.approx(0.122, abs=1e-3)


@pytest.mark.parametrize("text", ["jeffreys", "normal:0.1", "normal:3,1", "flat:0.5,-0.5"])
def test_an_impossible_prior_is_refused(text):
    with pytest.raises(OverbankError, match="--shape-prior"):
        read_prior(text, "shape")


@pytest.mark.parametrize(
    ("history", "published"),
    [(False, [253, 184, 542, 543, 317, 1853]), (True, [244, 197, 331, 497, 347, 818])],
)
def test_the_kamp_has_its_published_floods(history, published):
    old = {"history": reference_data("rivers/kamp_history.csv"), "history_years": "1600-1950"}
    options = FitOptions(shape_prior="flat", **(old if history else {}))
    fit = fit_file(reference_data("rivers/kamp_maxima.csv"), options).fitted.peaks["flow"]
    levels = fit.return_levels(np.array([100, 1000]))[["best_fit", "low", "high"]]
    assert levels.to_numpy().ravel() == pytest.approx(published, rel=0.05)


def test_the_garonnes_files_tell_their_rate_threshold_and_period():
    options = FitOptions(history=reference_data("rivers/garonne_history.csv"))
    fit = fit_file(reference_data("rivers/garonne_peaks.csv"), options).fitted.peaks["flow"]
    history = fit.peaks.history
    assert (fit.best.spec.law, fit.peaks.rate) == ("gpd", 151 / 65)
    assert (history.first, history.last, history.threshold) == (1759, 1912, 6200)
    # Thirteen or more floods over 6,200 m³/s in 219 years: the least of them is a 16-year flood.
    assert observed_periods(fit.peaks).query("flow == 6200")["period"].min() < 17


def test_log_pearson_gives_bulletin_17cs_flood_for_a_river_with_dry_years():
    options = FitOptions(per_year=1, laws={"Q_peak_cfs": "logpearson3"}, censor_below=782)
    (fit,) = fit_file(reference_data("agencies/orestimba_peaks.csv"), options).fitted.peaks.values()
    assert fit.return_levels(np.array([100]))["median"].item() == pytest.approx(13_820, rel=0.05)


def test_only_floods_far_below_the_others_are_low():
    flows = stats.lognorm(0.4, scale=100).ppf(np.linspace(0.02, 0.98, 40))
    assert low_flood_threshold(flows) is None
    assert low_flood_threshold(np.r_[2, 3, 5, flows[3:]]) == flows[3]


@pytest.mark.parametrize(("skew", "factor"), [(1, 3.02256), (0, 2.32635), (-1, 1.58838)])
def test_log_pearson_has_the_tabled_frequency_factors(skew, factor):
    law = margin(spec := Input(law="logpearson3", meanlog10=3, sdlog10=0.25, skew=skew))
    flood = 10 ** (3 + 0.25 * factor)
    assert (law.ppf(0.99), law.cdf(flood)) == pytest.approx((flood, 0.99), rel=1e-5)
    assert np.exp(law.logpdf(flood)) == pytest.approx(
        law.cdf(flood + 0.5) - law.cdf(flood - 0.5), 1e-3
    )
    assert default_range(spec)[0] > 0


def test_no_plausible_law_gives_a_negative_peak():
    spec = fitted(Peaks(stats.expon(5, 100).rvs(30, random_state=0), 1, True)).best.spec
    assert (spec.law, spec.range) == ("gev", None)
    assert spec.min > 0


WATER_YEARS = 12 * np.arange(1980, 2010) + np.tile([10, 14, 17], 10)
SCATTERED = np.sort(np.random.default_rng(0).integers(12 * 1980, 12 * 2000, 60))


@pytest.mark.parametrize(
    ("months", "stated", "per_year", "is_annual"),
    [
        (WATER_YEARS, None, 1, True),
        (np.r_[WATER_YEARS, WATER_YEARS + 12 * 60], None, 1, True),
        (SCATTERED, None, 3, False),
        (SCATTERED, 1, 1, False),
        (np.r_[SCATTERED, SCATTERED + 12 * 40], None, None, False),
        (12 * np.arange(1700, 2000, 25), None, None, False),
    ],
)
def test_the_dates_tell_annual_maxima_from_other_peaks(months, stated, per_year, is_annual):
    found = flood_frequency(pd.Series(months), stated)
    assert (found.per_year, found.is_annual) == (per_year, is_annual)


def history_of(tmp_path, text, period="1700-1959", threshold=500):
    (tmp_path / "old.csv").write_text(text, encoding="utf-8")
    request = HistoryRequest(tmp_path / "old.csv", period, threshold, pd.Series(range(1960, 2000)))
    return read_history(request, Gauged("qmax", MAXIMA, "m³/s", 40, is_annual=True))


@pytest.mark.parametrize(
    "text",
    [
        "year,flow,low,high\n1800,700,,\n1850,,500,\n",
        "Crues anciennes\n\nAnnée;Min;Max\n1800;700,0;700,0\n\n1850;500,0;\n",
        "date,lower (L/s),upper (L/s)\n1800-03-02,700000,700000\nMay 1850,500000,\n",
        "year,low,high\n1800,700,700\n1800,600,600\n1850,500,\n1870,300,400\n",
    ],
)
def test_each_form_of_a_history_gives_its_floods(tmp_path, text):
    floods = history_of(tmp_path, text).floods.sort_values("year")
    assert floods.to_numpy() == pytest.approx(OLD.to_numpy())


@pytest.mark.parametrize(
    ("text", "period", "message"),
    [
        ("year,flow\n1800,700\n", "1850-1950", "line 2 lies outside 1850–1950"),
        ("year,flow\n1800,700\n", "1700-1980", "count twice"),
        ("year,flow\n1800,700\n", "1950-1700", "is no period"),
        ("year,flow\n1800,700000\n", "1700-1950", "in the unit of the fit"),
        ("year,low,high\n1800,700,600\n", "1700-1950", "line 2 has its low above its high"),
        ("flow\n700\n800\n", "1700-1950", "need the columns year and flow"),
    ],
)
def test_an_impossible_history_is_refused(tmp_path, text, period, message):
    with pytest.raises(OverbankError, match=message):
        history_of(tmp_path, text, period)


@pytest.mark.parametrize("count", [1, 4])
def test_a_history_with_no_stated_period_has_its_true_length_on_average(tmp_path, count):
    random, lengths = np.random.default_rng(0), []
    for _ in range(100):
        years = random.choice(np.arange(1660, 1960), count, replace=False)
        text = "year,flow\n" + "".join(f"{year},700\n" for year in years)
        lengths.append(history_of(tmp_path, text, period=None).years)
    # From the first flood on, they would be 150 and 240 years long.
    assert np.mean(lengths) == pytest.approx(300, rel=0.1)


def test_centuries_with_no_great_flood_lower_the_interval(tmp_path):
    quiet = history_of(tmp_path, "year,flow\n", threshold=600)
    alone, longer = (
        fitted(Peaks(MAXIMA, 1, True, history=history))
        .return_levels(np.array([1000]))["high"]
        .item()
        for history in (None, quiet)
    )
    assert longer < 0.85 * alone
