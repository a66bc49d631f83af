"""The calibration step and its section of the report, on studies whose answers are known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc
from support import make_study

from overbank.campaign.plan import Plan
from overbank.config.study import Study
from overbank.laws.doubts import CAUTION_COLUMN, inherited_cautions
from overbank.laws.margins import margin
from overbank.report.results import StudyResults
from overbank.report.section import Section
from overbank.report.sections import calibration
from overbank.steps import calibrate

UNIT = {"law": "uniform", "min": 0, "max": 1}
NORMAL = {"law": "normal", "mean": 0, "sd": 1}
RESULTS = Path("results/found")

pytestmark = pytest.mark.filterwarnings(r"ignore:\s*ArviZ is undergoing")


@pytest.fixture
def calibrated(tmp_path, monkeypatch):
    """Calibrate a vectorised model directly, and return posterior.csv."""
    monkeypatch.chdir(tmp_path)

    def run(returned, inputs, observed, dependence=(), **settings):
        config = {
            "model": {"kind": "python", "function": "model.py:evaluate", "vectorised": True},
            "inputs": inputs,
            "dependence": dependence,
            "outputs": {name: {} for name in returned},
            "studies": {"found": {"observed": "seen.csv", "calibration": settings}},
        }
        body = ", ".join(f"{name!r}: {formula}" for name, formula in returned.items())
        model = f"import numpy as np\ndef evaluate(x):\n    return {{{body}}}\n"
        make_study(tmp_path, config, {"model.py": model, "seen.csv": observed})
        plan = Plan()
        plan.check()
        plan.store.create()
        plan.study("found").case.stage()
        calibrate.run(plan.study("found").study, RESULTS)
        return pd.read_csv(RESULTS / "posterior.csv", index_col="input")

    return run


def section():
    """Its headlines, as one text."""
    built = Section("Calibration", RESULTS / "figures")
    calibration.build(
        StudyResults(Plan().study("found").study, RESULTS, ["posterior.csv", "fit.csv"]), built
    )
    return [
        " ".join(item["headline"] for item in items) for items in (built.findings, built.warnings)
    ]


def test_a_linear_gaussian_posterior_with_a_copula_is_exact(calibrated):
    import arviz

    copula = [{"pair": ["b", "a"], "copula": "gaussian", "parameters": [0.8]}]
    inputs = {"b": NORMAL | {"unit": "m"}, "a": NORMAL, "draw": UNIT}
    table = calibrated({"y": "2 * x['a']"}, inputs, "output,value,sd\ny,2,0.5", copula, ess=4000)
    mean, variance = 16 / 17, 1 / 17
    exact = pd.DataFrame(
        {"mean": [0.8 * mean, mean], "sd": np.sqrt([0.36 + 0.64 * variance, variance])}, ["b", "a"]
    )
    exact = exact.assign(mode=exact["mean"], low=exact["mean"] - 1.645 * exact["sd"])
    error = (table.loc[exact.index, exact.columns] - exact).div(exact["sd"], axis=0).abs()
    assert (error.max() < [0.05, 0.04, 0.2, 0.1]).all()
    assert list(table.columns[:5]) == ["mean", "sd", "mode", "low", "high"]
    assert table["determined"].to_dict() == {"b": True, "a": True, "draw": False}
    assert pd.read_csv(RESULTS / "posterior_samples.csv").shape == (4000, 3)

    chains = arviz.from_netcdf(RESULTS / "chains.nc")
    assert chains.posterior["b"].attrs["units"] == "m"
    assert float(arviz.rhat(chains)["a"]) == pytest.approx(table["r_hat"]["a"])
    assert float(arviz.ess(chains)["b"]) == pytest.approx(table["ess_bulk"]["b"])
    findings, warnings = section()
    assert "cannot determine draw" in findings and not warnings


def test_unconverged_chains_put_no_estimate_in_any_file(calibrated, capfd):
    import arviz

    table = calibrated({"y": "x['a']"}, {"a": UNIT}, "y,sd\n0.5,0.1", chains=4, max_steps=100)
    assert table.loc["a", "mean":"determined"].isna().all() and not table["converged"]["a"]
    assert pd.read_csv(RESULTS / "posterior_samples.csv").empty
    assert pd.read_csv(RESULTS / "fit.csv").empty
    assert not table["reliable"]["a"] and "did not converge" in table["caution"]["a"]
    assert "posterior" not in arviz.from_netcdf(RESULTS / "chains.nc").groups()
    assert "did not converge" in capfd.readouterr().err
    assert section() == ["", "The calibration did not converge, so it gives no estimate."]


def test_a_choice_gets_its_exact_probabilities(calibrated):
    site = {"law": "choice", "values": ["north", "east", "south"], "weights": [0.5, 0.3, 0.2]}
    table = calibrated(
        {"y": "x['a'] + 2 * (x['site'] == 'south')"}, {"site": site, "a": NORMAL}, "y,sd\n2.5,1"
    )
    odds = np.array(site["weights"]) * np.exp(-(np.array([2.5, 2.5, 0.5]) ** 2) / 4)
    shares = pd.read_csv(RESULTS / "posterior_samples.csv")["site"].value_counts(normalize=True)
    assert list(shares[site["values"]]) == pytest.approx(odds / odds.sum(), abs=0.03)
    assert table["mode"]["site"] == "south"
    assert "site at south (probability 5" in section()[0]


def test_observations_that_the_model_cannot_reach_are_flagged(calibrated):
    formula = "np.where(x['a'] < 0.2, np.nan, x['a'])"
    table = calibrated({"y": formula}, {"a": UNIT}, "y,sd\n1.5,0.05")
    assert not table["reliable"]["a"] and "model's own error" in table["caution"]["a"]
    assert all(said in section()[1] for said in ("unreliable", "no number"))


def test_a_posterior_pressed_against_a_limit_is_flagged(calibrated):
    table = calibrated({"y": "x['a']"}, {"a": UNIT}, "y,sd\n1.02,0.01")
    assert table["caution"]["a"] == "the observations press a against the end of the law or range"


@pytest.mark.parametrize(("seen", "reliable"), [(2.5, True), (9, False), (-4, False)])
def test_a_posterior_far_in_an_open_tail_of_its_prior_is_flagged(calibrated, seen, reliable):
    table = calibrated({"y": "x['a']"}, {"a": NORMAL}, f"y,sd\n{seen},0.05")
    assert table["reliable"]["a"] == reliable
    assert reliable or "put a far out in the tail of the prior" in table["caution"]["a"]


def simple_machine(friction, sd=0.01):
    """Brynjarsdóttir and O'Hagan's: the model lacks the friction, and the true `a` is 0.65."""
    effort = np.linspace(0.2, 4, 11)
    work = 0.65 * effort / (1 + friction * effort) + np.random.default_rng(1).normal(0, 0.01, 11)
    rows = "".join(f"y{i},{value},{sd}\n" for i, value in enumerate(work))
    model = {f"y{i}": f"{x} * x['a']" for i, x in enumerate(effort)}
    return model, {"a": UNIT}, "output,value,sd\n" + rows


@pytest.mark.parametrize(
    ("sd", "errors"), [(0.01, []), (0.01, {"model": "constant"}), ("", {"model": "constant"})]
)
def test_a_model_that_cannot_fit_covers_the_truth_and_is_flagged(calibrated, capfd, sd, errors):
    row = calibrated(*simple_machine(1 / 20, sd), errors=errors).loc["a"]
    assert 0.2 < row["low"] < 0.65 < row["high"] < 0.9
    assert not row["reliable"] and "follows a pattern" in row["caution"]
    assert row["caution"] in capfd.readouterr().err
    findings, warnings = section()
    assert "no reliable value" in findings and "unreliable" in warnings

    # A few of the draws, saved again as a French spreadsheet would, still carry the doubt.
    draws = pd.read_csv(RESULTS / "posterior_samples.csv")
    draws.head(200).to_csv("copy.csv", sep=";", decimal=",", index=False)
    for source, name in (({"study": "found"}, "of found"), ({"file": "copy.csv"}, "in copy.csv")):
        inputs = {"a": {"law": "posterior", "range": (0, 1), **source}}
        inherited = f"the posterior {name} is unreliable: {row['caution']}"
        assert inherited_cautions(Study(inputs=inputs)) == [inherited]
        assert inherited_cautions(Study(inputs=inputs, fixed={"a": 0.5})) == []
        assert margin(Study(inputs=inputs).inputs["a"], "a").ppf(0.5) == pytest.approx(
            row["mean"], abs=0.03
        )


def test_a_model_that_fits_keeps_its_exact_posterior(calibrated):
    row = calibrated(*simple_machine(0)).loc["a"]
    assert row["sd"] == pytest.approx(0.01 / np.linalg.norm(np.linspace(0.2, 4, 11)), rel=0.05)
    assert row["reliable"] and pd.isna(row["caution"])
    assert list(pd.read_csv(RESULTS / "posterior_samples.csv")) == ["a"]


def test_without_the_allowance_the_narrow_posterior_is_still_flagged(calibrated):
    row = calibrated(*simple_machine(1 / 20), model_error=False).loc["a"]
    assert row["mean"] == pytest.approx(0.563, abs=0.004) and row["sd"] < 0.002
    assert not row["reliable"]

    # As release 0.1.0 stored it, with no verdict, the report still doubts it.
    stored = pd.read_csv(RESULTS / "posterior.csv").drop(columns=["reliable", "caution"])
    stored.to_csv(RESULTS / "posterior.csv", index=False)
    assert "unreliable" in section()[1]


def test_understated_errors_without_a_pattern_are_inferred_and_stay_reliable(calibrated):
    values = np.random.default_rng(0).normal(5, 0.4, 30)
    observed = "y,sd\n" + "".join(f"{value},0.05\n" for value in values)
    row = calibrated({"y": "10 * x['a']"}, {"a": UNIT}, observed).loc["a"]
    student_sd = values.std(ddof=1) / np.sqrt(30) * np.sqrt(29 / 27)
    assert 10 * row["sd"] == pytest.approx(student_sd, rel=0.06) and row["reliable"]
    assert "stated errors are too small" in section()[0]


def test_a_calibration_inherits_the_doubt_of_its_prior(calibrated):
    draws = pd.DataFrame({"a": np.linspace(0, 1, 200), CAUTION_COLUMN: "the surrogate is poor"})
    draws.to_csv("earlier.csv", index=False)
    prior = {"law": "posterior", "file": "earlier.csv", "range": [0, 1]}
    row = calibrated({"y": "x['a']"}, {"a": prior}, "y,sd\n0.5,0.1").loc["a"]
    assert row["caution"] == "the posterior in earlier.csv is unreliable: the surrogate is poor"


def test_an_unknown_error_is_inferred_with_the_inputs(calibrated):
    values = np.random.default_rng(0).normal(5, 0.4, 30)
    wide = {"a": {"law": "uniform", "min": 0, "max": 10}}
    observed = "\n".join(["y", *map(str, values)])
    table = calibrated({"y": "x['a']"}, wide, observed, errors={"model": "constant"})
    student_sd = values.std(ddof=1) / np.sqrt(30) * np.sqrt(29 / 27)
    assert table["mean"]["a"] == pytest.approx(values.mean(), abs=0.005)
    assert table["sd"]["a"] == pytest.approx(student_sd, rel=0.05)


def test_a_round_of_runs_goes_where_the_posterior_lies(tmp_path):
    (tmp_path / "seen.csv").write_text("y,z,sd\n0.7,0.09,0.005")
    study = Study(
        inputs={"a": UNIT, "b": UNIT},
        ranges={"a": (0, 1), "b": (0, 1)},
        outputs={"y": {}, "z": {}},
        observed=str(tmp_path / "seen.csv"),
    )
    runs = pd.DataFrame(qmc.LatinHypercube(2, rng=0).random(20), columns=["a", "b"])
    x = calibrate.propose(study, runs.assign(y=runs["a"], z=runs["b"] ** 2), 6, seed=0)
    assert len(np.unique(x, axis=0)) == 6
    assert np.abs(x - [0.7, 0.3]).max() < 0.05


def test_the_best_draw_fits_the_data_and_is_not_a_corner_of_the_copula(calibrated):
    tie = [{"pair": ["a", "b"], "copula": "gaussian", "parameters": [0.96]}]
    seen = "output,value,sd\ny,0.5,0.4\n"
    table = calibrated({"y": "x['a']"}, {"a": UNIT, "b": UNIT}, seen, tie)
    assert table.loc["a", "best"] == pytest.approx(0.5, abs=0.01)
