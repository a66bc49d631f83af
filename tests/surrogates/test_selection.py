"""The choice of form on noisy and heavy-tailed runs, and the deviations that go with it."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import openturns as ot
import pytest
from scipy.stats import qmc

from overbank.config.outputs import Output
from overbank.surrogates.fit import fit_surrogate
from overbank.surrogates.gp.covariance import Covariance, Term, legendre_products
from overbank.surrogates.gp.evidence import log_evidence
from overbank.surrogates.gp.likelihood import (
    log_likelihoods,
    maximise,
    pack,
    prior_precision,
    unpack,
)
from overbank.surrogates.gp.regression import Kriging
from overbank.surrogates.kriging_surrogate import KrigingSurrogate
from overbank.surrogates.model_form import shifted_exp, shifted_log, shifted_slope
from overbank.surrogates.selection.chaos import select_degrees
from overbank.surrogates.selection.films import film_top

NOISE = 0.3
POINTS = np.random.default_rng(7).random((1500, 6))


def polynomial(unit):
    a, b, c, d, e, _ = (2 * unit - 1).T
    return 3 * a * b + 2 * c**2 + 2 * d * e + 2 * a * e**2


def fitted(model, size, count, noise=0.0):
    x = qmc.LatinHypercube(size, rng=0).random(count)
    y = model(x) + noise * np.random.default_rng(0).standard_normal(count)
    return fit_surrogate(x, {"y": y}, {"y": Output()}, dict.fromkeys("abcdef"[:size], (0, 1)))


def errors_and_sds(surrogate, model):
    points = POINTS[:, : len(surrogate.inputs)]
    mean, sd = surrogate.predict(points)
    return mean[:, 0] - model(points), sd[:, 0]


@pytest.fixture(scope="module")
def chaos():
    return fitted(polynomial, 6, 60, NOISE)


def test_products_are_those_of_openturns_and_go_on_straight_beyond_the_box():
    degrees = np.array([[1, 0], [2, 3], [0, 8]])
    basis = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * 2)
    z = POINTS[:50, :2] - 0.5
    expected = np.hstack([basis.build(row.tolist())(2 * z) for row in degrees])
    assert legendre_products(z, degrees) == pytest.approx(expected)
    beyond = legendre_products(np.array([[0.3, -0.5], [0.3, -1.5], [0.3, -2.5]]), degrees)
    assert np.diff(beyond, 2, axis=0) == pytest.approx(0, abs=1e-9)
    line = np.array([[-2.0, 0], [3, 0]])
    assert legendre_products(line, degrees[:1])[:, 0] == pytest.approx(12**0.5 * line[:, 0])


def test_the_polynomials_of_a_model_are_picked():
    y = polynomial(POINTS[:80])
    picked = {"".join(map(str, row)) for row in select_degrees(POINTS[:80], y - y.mean())}
    assert picked >= {"110000", "002000", "000110", "100020", "100000"}


def test_an_input_of_two_values_gets_no_higher_degree():
    unit = np.column_stack([POINTS[:40, 0].round(), POINTS[:40, 1]])
    degrees = select_degrees(unit, unit[:, 0] * np.sin(3 * unit[:, 1]))
    assert degrees[:, 0].max() == 1


def test_a_chaos_is_chosen_for_a_noisy_polynomial(chaos):
    errors, sds = errors_and_sds(chaos, polynomial)
    assert "sparse polynomial chaos" in chaos.description
    assert np.sqrt(np.mean(errors**2)) < 0.8 * NOISE
    errors += NOISE * np.random.default_rng(1).standard_normal(len(errors))
    assert np.mean(np.abs(errors) < 1.645 * sds) == pytest.approx(0.9, abs=0.09)


def test_a_chaos_alone_is_least_squares_with_its_prediction_error():
    degrees, unit, new = np.array([[1, 0], [1, 2]]), POINTS[:20, :2], POINTS[20:25, :2]
    y = np.random.default_rng(0).standard_normal((20, 1))
    alone = Covariance([], np.zeros(2), np.ones(1), chaos=degrees)
    model = Kriging(alone, unit, y, np.zeros(20, int))
    at_runs, at_new = (
        np.c_[np.ones(len(x)), legendre_products(x - 0.5, degrees)] for x in (unit, new)
    )
    coefficients, squares = np.linalg.lstsq(at_runs, y)[:2]
    variances = 1 + np.diag(at_new @ np.linalg.solve(at_runs.T @ at_runs, at_new.T))
    assert model.means(new)[0] == pytest.approx(at_new @ coefficients)
    assert model.variances(new)[0] * model.process_variances == pytest.approx(
        variances * squares / 17
    )
    drawn = model.errors(2000, np.random.default_rng(0))(new)[0]
    assert drawn.var(axis=1).mean() == pytest.approx(variances.mean(), rel=0.2)


def test_a_chaos_is_not_fooled_by_pure_noise():
    surrogate = fitted(lambda x: 0 * x[:, 0], 6, 40, noise=1)
    assert "chaos" not in surrogate.description
    assert surrogate.q2["y"] < 0.15


def test_a_stored_chaos_predicts_without_openturns(chaos, tmp_path):
    chaos.save(tmp_path / "s.nc")
    assert np.array_equal(
        KrigingSurrogate.load(tmp_path / "s.nc").predict(POINTS), chaos.predict(POINTS)
    )
    program = (
        "import sys, numpy; from overbank.surrogates import fit;"
        "fit.KrigingSurrogate.load(sys.argv[1]).predict(numpy.zeros((1, 6)));"
        "assert 'openturns' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "s.nc"], check=True)


def test_noise_is_not_interpolated_and_is_drawn_at_its_own_size():
    def model(x):
        return 2 * np.sin(4 * x[:, 0]) + np.exp(x[:, 1] * x[:, 2])

    surrogate = fitted(model, 4, 80, NOISE)
    assert errors_and_sds(surrogate, model)[0].std() < 0.55 * NOISE
    # Points this close differ by nothing but the noise.
    drawn = surrogate.paths(200, seed=0)(0.5 + 0.02 * POINTS[:200, :4])[0]
    assert np.median(drawn.std(axis=1)) == pytest.approx(NOISE, rel=0.25)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_long_tail_over_a_datum_is_kriged_on_shifted_logarithms(sign, tmp_path):
    def model(x):
        return sign * (np.exp(4 * x[:, 0] * x[:, 1] + 2 * np.sin(2 * x[:, 2])) - 20)

    fitted(model, 3, 40).save(tmp_path / "s.nc")
    surrogate, truth = KrigingSurrogate.load(tmp_path / "s.nc"), model(POINTS)
    errors, sds = errors_and_sds(surrogate, model)
    assert "on shifted logarithms" in surrogate.description
    assert errors.std() < 0.02 * truth.std()
    assert np.mean(np.abs(errors) < 1.645 * sds) > 0.85
    drawn = surrogate.paths(40, seed=0)(POINTS[:, :3])[0]
    assert np.median(drawn, axis=0)[:, 0] == pytest.approx(truth, rel=0.1, abs=0.5)


def test_the_deviation_of_an_exact_fit_covers_its_rounding():
    def model(x):
        return np.exp(x @ [6, 4, 2])

    errors, sds = errors_and_sds(fitted(model, 3, 30), model)
    assert np.abs(errors).max() < 1e-4
    assert np.mean(np.abs(errors) < 1.645 * sds) > 0.9


def test_the_shifted_logarithm_inverts_on_both_sides_of_its_origin():
    y, shift = np.linspace(-9, 9, 50)[:, None], np.array([[2.0, 3.0], [0.5, -0.1]])
    values = shifted_log(y, shift)
    assert shifted_exp(values, shift) == pytest.approx(np.hstack([y, y]))
    slopes = (shifted_log(y + 1e-7, shift) - values) / 1e-7
    assert shifted_slope(y, shift) == pytest.approx(slopes, rel=1e-4)


def test_the_evidence_is_the_likelihood_averaged_over_the_prior():
    rng = np.random.default_rng(0)
    unit = rng.random((40, 1))
    y = np.sin(9 * unit) + 0.2 * rng.standard_normal((40, 1))
    prior = Covariance([Term("Gaussian", np.array([3.0]))], np.zeros(1), np.array([0.05]))
    model = Kriging(prior, unit, y, np.zeros(40, int))
    draws = rng.multivariate_normal(pack(prior), np.linalg.inv(prior_precision(prior)), 4000)
    draws[:, -1] = 0  # no warp
    models = (replace(model, covariance=unpack(prior, draw)) for draw in draws)
    likelihoods = [log_likelihoods(drawn.system, y)[0] for drawn in models]
    best = replace(model, covariance=maximise(model, prior, warped=False))
    expected = np.logaddexp.reduce(likelihoods) - np.log(len(draws))
    assert log_evidence(best, prior, warped=False) == pytest.approx(expected, abs=0.5)


def test_noisy_outputs_with_a_choice_and_a_constant_input_share_a_chaos(capfd):
    rng = np.random.default_rng(0)
    x = np.column_stack([POINTS[:70, :5], rng.integers(3, size=70), np.full(70, 0.5)])
    truth = polynomial(x[:, :6]) + (x[:, 5] == 1)
    table = {name: sign * truth + rng.normal(0, NOISE, 70) for name, sign in [("y", 1), ("z", -2)]}
    ranges = dict.fromkeys("abcdeg", (0, 1)) | {"f": (0, 2)}
    outputs = dict.fromkeys(table, Output())
    surrogate = fit_surrogate(x, table, outputs, ranges, {"f": ["sand", "clay", "rock"]})
    assert "Kriging of y, z: sparse polynomial chaos" in surrogate.description
    assert surrogate.predict(x)[0] == pytest.approx(truth[:, None] * [1, -2], abs=3 * NOISE)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("power", [0.5, 1, 1.5])
def test_the_power_with_which_an_output_leaves_its_floor_is_found(power):
    def depth(unit):
        a, b = unit.T[:2]
        return 2 + (3 * a * (1 + 0.3 * np.sin(5 * b)) + b - 2).clip(0) ** power

    unit, ranges = qmc.Sobol(2, rng=3).random(64), dict.fromkeys("ab", (0, 1))
    surrogate = fit_surrogate(unit, {"y": depth(unit)}, {"y": Output(min=2)}, ranges)
    assert surrogate.predictor.groups[0].form.onset == power
    found = surrogate.respond(POINTS[:, :2])[0][:, 0]
    assert np.mean((found > 2) != (depth(POINTS) > 2)) < 0.003


def test_a_film_on_dry_ground_does_not_put_depths_on_a_logarithmic_scale():
    def depth(unit):
        a, b = unit.T[:2]
        return (3 * a * (1 + 0.3 * np.sin(5 * b)) + b - 2.5).clip(0) + 0.002 + 0.004 * a

    unit, ranges = qmc.Sobol(2, rng=3).random(64), dict.fromkeys("ab", (0, 1))
    surrogate = fit_surrogate(unit, {"y": depth(unit)}, {"y": Output(min=0)}, ranges)
    errors = surrogate.respond(POINTS[:, :2])[0][:, 0] - depth(POINTS)
    assert "taking a film for dry" in surrogate.description
    assert np.sqrt(np.mean(errors**2)) < 0.01


@pytest.mark.parametrize("sigma", [1, 2, 3])
def test_a_long_tail_is_seldom_even_tried_as_a_film(sigma):
    samples = np.random.default_rng(0).lognormal(0, sigma, (200, 100))
    assert np.mean([np.isfinite(film_top(y)) for y in samples]) < 0.1
