import floods
import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import lsq_linear

from overbank.maps import blocks, dry_ground, fit, outer_product
from overbank.maps.covariances import PooledFit
from overbank.maps.emulator import ConditionalField, KrigedRows
from overbank.maps.errors import FieldError
from overbank.maps.fit import METHODS, FieldFitter, FieldRuns
from overbank.maps.outer_product import nearest_kronecker
from overbank.maps.runs import FieldDesign, design_of
from overbank.surrogates.gp.covariance import Covariance, Term
from overbank.surrogates.selection.search import Candidate

NEW = floods.points(300, seed=5)
BREACHED = (floods.margin(NEW) > 0).astype(int)


def smooth(x):
    return FieldDesign(x, np.zeros(len(x), int), 1)


def covariance(inputs):
    return Candidate(("Matérn 3/2",), (), warped=False).prior(inputs, np.array([20]))


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize("method", METHODS)
def test_each_method_follows_the_flood_and_keeps_dry_ground_dry(method):
    surrogate, field = floods.fitted(method)
    truth = floods.depths(NEW).T
    depths = field.everywhere(field.in_regimes(surrogate, NEW, BREACHED)(slice(None)).T)
    assert rmse(depths - truth) < 0.03
    assert not ((depths != 0) & (depths < floods.FILM)).any()
    assert not depths[:, floods.BED > 2.5].any()
    assert not depths[BREACHED == 0][:, floods.POLDER].any()
    assert (depths[BREACHED == 1][:, floods.POLDER] > 0.2).all()
    assert np.mean(depths[truth == 0] > 0) < 0.05


def test_the_mean_mixes_the_regimes_and_knows_its_error():
    surrogate, field = floods.fitted()
    on_edge = np.array([[0.5, 0.55, 0.5]])
    chance = surrogate.regime_probabilities(on_edge)[0, 1]
    [mean], [sd] = field.predict(surrogate, on_edge)
    flooded = floods.depths(on_edge * [1, 1.001, 1])[floods.POLDER, 0]
    assert 0.05 < chance < 0.95
    assert mean[floods.POLDER] == pytest.approx(chance * flooded, abs=0.03)
    assert sd[floods.POLDER] == pytest.approx(np.sqrt(chance * (1 - chance)) * flooded, abs=0.03)


def test_cross_validation_picks_the_best_method_on_a_sample_of_a_large_field(monkeypatch):
    monkeypatch.setattr(fit, "COMPARED", 60)
    _, field = floods.fitted.__wrapped__("auto")
    assert set(field.scores) == set(METHODS)
    assert field.scores[field.method] <= 1.2 * min(field.scores.values())
    assert np.array_equal(field.squared_errors, floods.fitted(field.method)[1].squared_errors)


def test_subemulators_give_each_location_the_inputs_that_matter_there():
    x = floods.points(40)

    def field(x):
        return (2 + np.sin(9 * x.T)).repeat(5, axis=0).astype(np.float32)

    shared, own = FieldFitter(0).emulators(FieldRuns(smooth(x), field(x)), METHODS[:2])
    errors = [e.at(NEW, 0 * BREACHED)(slice(None)) - field(NEW) for e in (shared, own)]
    assert rmse(errors[1]) < 0.02 < 0.1 < rmse(errors[0])


def test_threads_change_no_number(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK", 50)
    _, design, x = floods.trained()
    sample = FieldRuns(design, floods.depths(x)[floods.BED < 1])
    one, many = (
        FieldFitter(0.01, threads=n).emulators(sample, ["subemulators"])[0] for n in (1, 3)
    )
    assert np.array_equal(one.rows.values, many.rows.values)


def test_dry_runs_get_the_most_probable_heights_below_ground(monkeypatch):
    monkeypatch.setattr(dry_ground, "ITERATIONS", 2000)
    design = smooth(floods.points(25))
    heights = (design.unit @ [1, 0.5, 0] - 0.7).clip(0).astype(np.float32)
    system, is_dry = design.kriging(covariance(3)).system, heights == 0
    white = system.whiten - system.basis @ system.basis.T @ system.whiten
    expected = lsq_linear(white[:, is_dry], -white @ heights, (-np.inf, 0), method="bvls").x
    [extended] = dry_ground.BelowGround(design, covariance(3))(heights[None])
    assert expected.min() < -0.05
    assert extended[is_dry] == pytest.approx(expected, abs=1e-3)
    assert np.array_equal(extended[~is_dry], heights[~is_dry])


def test_the_nearest_kronecker_product_is_that_of_the_rearranged_matrix():
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(30, 12)) @ rng.normal(size=(12, 12))
    blocks = (samples.T @ samples / 30).reshape(3, 4, 3, 4).swapaxes(1, 2).reshape(9, 16)
    u, sizes, v = np.linalg.svd(blocks)
    expected = sizes[0] * np.kron(u[:, 0].reshape(3, 3), v[0].reshape(4, 4))
    found = np.kron(*nearest_kronecker(samples.reshape(30, 3, 4)))
    assert found == pytest.approx(expected, abs=1e-4)


def test_the_outer_product_solves_what_the_whole_covariance_matrix_would(monkeypatch):
    rng, runs, new, points, times, ratio = np.random.default_rng(0), 12, 5, 3, 4, 7.0
    unit, prior = rng.random((runs + new, 2)), covariance(2)
    design = smooth(unit[:runs])
    values = (9 + rng.normal(size=(points * times, runs))).astype(np.float32)
    monkeypatch.setattr(outer_product, "_likeliest_ratio", lambda *_: ratio)
    rows = outer_product.outer_product(PooledFit(design, prior, values, values), times)
    emulator = ConditionalField(design, rows, np.ones((len(values), 1)), 0)

    centred = values - values.mean(axis=1, keepdims=True)
    space, time = nearest_kronecker(centred.T.reshape(runs, points, times).astype(float))
    by_input = prior.matrix(unit - 0.5, np.zeros(len(unit), int))
    outputs = ratio * np.kron(space, time) * runs / (runs - 1)
    whole = np.kron(outputs, by_input[:runs, :runs]) + np.eye(values.size)
    trend = block_diag(*np.ones((len(values), runs, 1)))
    system = np.block([[whole, trend], [trend.T, np.zeros((len(values),) * 2)]])
    weights, levels = np.split(np.linalg.solve(system, np.append(values, [0] * 12)), [values.size])
    expected = (np.kron(outputs, by_input[runs:, :runs]) @ weights).reshape(-1, new)
    found = emulator.at(unit[runs:], np.zeros(new, int))(slice(None))
    assert found == pytest.approx(expected + levels[:, None], abs=1e-3)


def test_the_outer_product_takes_noise_off_series():
    x, rng = floods.points(40), np.random.default_rng(0)
    shape = np.outer([1, 2, 3], np.sin(np.linspace(0.3, 3, 20))).reshape(-1, 1)
    truth = 3 + shape * x[:, 0]
    noisy = (truth + rng.normal(0, 0.1, truth.shape)).astype(np.float32)
    rows = outer_product.outer_product(PooledFit(smooth(x), covariance(3), noisy, noisy), 20)
    assert rmse(rows.values - truth) < 0.05


@pytest.mark.parametrize("depth", [0, 2.7])
def test_a_field_that_never_changes_from_three_runs(depth):
    surrogate, design, _ = floods.trained()
    field = FieldFitter(0.01).fit(design.take(np.arange(3)), np.full((4, 3), depth, np.float32))
    mean, sd = field.predict(surrogate, NEW[:5])
    assert mean == pytest.approx(np.full((5, 4), depth), abs=1e-5)
    assert sd.max() < 1e-5


def test_repeated_runs_count_once_and_labels_overrule_the_surrogate():
    surrogate, _, x = floods.trained()
    x = np.vstack([x, x[:5]])
    labels = 1 - floods.table(x)["breached"]
    design, rows = design_of(surrogate, x, {"breached": labels})
    assert rows.tolist() == list(range(len(x) - 5))
    assert np.array_equal(design.states, surrogate.predictor.regimes.states[labels[rows]])


def river_and_polder(x):
    """Three nodes in a river, and five in a polder that fills fast once the flow passes 0.7."""
    flow = x[:, 1] + 0.05 * x[:, 0]
    river = 1 + 3 * flow**0.6
    polder = np.where(flow > 0.7, np.minimum(river, 1 + 20 * (flow - 0.7)), 0)
    heights = [river - bed for bed in (0, 0.5, 2.5)] + [polder - bed / 10 for bed in range(5)]
    return FieldDesign(x, (flow > 0.7).astype(int), 2), np.clip(heights, 0, None).astype("f4")


@pytest.mark.parametrize("method", METHODS)
def test_a_polder_that_one_regime_leaves_dry_does_not_spoil_the_river_in_the_other(method):
    field = FieldFitter(floods.FILM).fit(*river_and_polder(floods.points(30)[:, :2]), method)
    new, truth = river_and_polder(NEW[:, :2])
    found = field.given_regime.at(new.unit, new.states)(slice(None))
    assert rmse((found - truth)[:2, new.states == 1]) < 0.03
    assert field.q2() > 0.95


@pytest.mark.parametrize("ratio", [1, 1e14])
def test_drawn_errors_are_as_large_as_those_found_however_the_regimes_variances_differ(ratio):
    design, new = (river_and_polder(x[:, :2])[0] for x in (floods.points(40), NEW))
    terms = [Term("Matérn 3/2", np.full(2, 3.0), ratio**state, state) for state in (0, 1)]
    apart = Covariance(terms, np.zeros(2), np.full(2, 1e-6), shifted=(1,))
    rng, sizes = np.random.default_rng(0), np.array([0.05, 0.2])
    found = sizes[design.states] * rng.normal(size=(20, len(design)))
    error = FieldError.calibrated(design, [apart], np.zeros(20, int), fit.folds_of(design), found)
    draws = np.array([error.draw(rng)(new.unit, new.states)(slice(None)) for _ in range(20)])
    drawn = [rmse(draws[..., new.states == state]) for state in (0, 1)]
    assert drawn == pytest.approx(sizes, rel=0.6)


def test_high_ground_stays_dry_in_floods_smaller_than_any_run():
    x = floods.points(40)[:, :1]
    below_ground = (4 * (x.T - 0.4) ** 2 - 0.65).astype(np.float32)  # back at 0 in the least run
    rows = KrigedRows([covariance(1)], np.zeros(1, int), below_ground)
    field = ConditionalField(smooth(x), rows, np.ones((1, 1)), floods.FILM)
    [depths] = field.at(np.array([[-0.1], [0.4], [0.9]]), np.zeros(3, int))(slice(None))
    assert depths == pytest.approx([0, 0, 0.35], abs=0.01)
