"""The estimators against closed forms and brute force."""

import numpy as np
import pytest
from analysis_cases import (
    BETA,
    CORRELATION,
    LINEAR,
    NORMAL,
    UNIT,
    grid_indices,
    indices_from,
    linear_gaussian_indices,
    pair,
    study_of,
)
from scipy import stats

from overbank.analysis.indices import SampleBudget, estimate_indices
from overbank.analysis.reference import given_data_first_order, random_permutation_shapley
from overbank.analysis.sensitivity import ranking
from overbank.laws.cross_entropy import cross_entropy_proposal
from overbank.laws.joint import JointLaw

EXACT = linear_gaussian_indices(BETA, CORRELATION)
ISHIGAMI = JointLaw(study_of({n: {"law": "uniform", "min": -np.pi, "max": np.pi} for n in "abc"}))


def linear(x):
    return x @ BETA[:, None]


def ishigami(x):
    a, b, c = x.T
    return (np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2)[:, None]


def test_linear_gaussian_case_through_a_vine():
    found = estimate_indices(linear, JointLaw(LINEAR), seed=0)
    assert EXACT[2, :4] == pytest.approx([0.029269, 0.491378, 0.117923, 0.257046], abs=1e-6)
    assert found.values[..., 0] == pytest.approx(EXACT, abs=0.002)
    assert found.shapley.sum() == pytest.approx(1, abs=1e-12)


def test_ishigami_at_any_scale_and_a_constant():
    found = estimate_indices(lambda x: ishigami(x) * [1e-6, 1e6, 0] + [0, 1e9, 3], ISHIGAMI, 0)
    exact = [[0.3139, 0.4424, 0], [0.5576, 0.4424, 0.2437], [0.4357, 0.4424, 0.1218]]
    for k in (0, 1):
        assert found.values[..., k] == pytest.approx(np.array(exact), abs=0.005)
    assert np.isnan(found.values[..., 2]).all()


def test_groups_are_players():
    groups = [["x1", "x2", "x6"], ["x3"], ["x4", "x5"], ["x7", "x8"], ["x9"]]

    def explained(subset):
        at = [int(name[1]) - 1 for group in subset for name in groups[group]]
        across = CORRELATION[at] @ BETA
        return across @ np.linalg.solve(CORRELATION[np.ix_(at, at)], across)

    found = estimate_indices(linear, JointLaw(LINEAR), 0, players=groups)
    assert found.values[..., 0] == pytest.approx(indices_from(explained, 5), abs=0.003)


def test_a_jump_under_a_constrained_vine_matches_brute_force():
    edges = [pair("a", "b", "frank", 5), pair("b", "c", "bb8", -3, -0.7, rotation=90)]
    law = JointLaw(
        study_of(dict.fromkeys("abc", UNIT), dependence=edges, constraints=["a < c + 0.504"])
    )

    def function(x):
        return (x[:, 0] * x[:, 2] + (x[:, 1] > 0.6) * x[:, 0])[:, None]

    grid = (np.indices([60] * 3).reshape(3, -1).T + 0.5) / 60
    exact = grid_indices(
        function(grid).reshape([60] * 3), np.exp(law.logpdf(grid)).reshape([60] * 3)
    )
    found = estimate_indices(function, law, 0, SampleBudget())
    assert found.values[..., 0] == pytest.approx(exact, abs=0.012)


def test_outputs_that_rest_on_plateaus_match_brute_force():
    inputs = dict.fromkeys("abc", UNIT)
    law = JointLaw(study_of(inputs, dependence=[pair("a", "b", "gaussian", 0.4)]))

    def function(x):
        a, b, c = x.T
        return np.column_stack([3 + (a > 0.7) * (b > 0.4) * (c - 0.4), np.fmin(1.5, 3 - a - c)])

    grid = (np.indices([60] * 3).reshape(3, -1).T + 0.5) / 60
    mass = np.exp(law.logpdf(grid)).reshape([60] * 3)
    exact = [grid_indices(y.reshape([60] * 3), mass) for y in function(grid).T]
    found = estimate_indices(function, law, 0)
    assert found.values == pytest.approx(np.stack(exact, axis=-1), abs=0.006)


def test_thirty_inputs_cost_no_more_than_their_number():
    weights = 1 / np.arange(1, 31)
    law = JointLaw(study_of({f"x{i:02}": UNIT for i in range(30)}))
    evaluated = []

    def product(x):
        evaluated.append(len(x))
        return np.prod(1 + np.sqrt(3) * weights * (2 * x - 1) / 2, axis=1, keepdims=True)

    found = estimate_indices(product, law, 0, SampleBudget())
    parts = weights**2 / 4
    t, w = np.polynomial.legendre.leggauss(16)
    factors = 1 + np.outer((t + 1) / 2, parts)
    exact = parts * (w / 2 @ (factors.prod(axis=1, keepdims=True) / factors))
    assert found.shapley[:, 0] == pytest.approx(exact / exact.sum(), abs=0.01)
    assert sum(evaluated) < 200_000


def test_indices_of_an_event_of_one_in_ten_thousand():
    law = JointLaw(study_of(dict.fromkeys("abc", NORMAL)))
    beta, level = np.array([0.8, 0.6, 0]), stats.norm.isf(1e-4)
    score = np.linspace(-9, 9, 4001)

    def explained(subset):
        known = np.sqrt(np.sum(beta[subset] ** 2))
        if known > 0.99:
            return 1e-4 - 1e-8
        chance = stats.norm.sf((level - known * score) / np.sqrt(1 - known**2))
        return np.trapezoid(chance**2 * stats.norm.pdf(score), score) - 1e-8

    proposal = cross_entropy_proposal(lambda x: x @ beta - level, law, np.random.default_rng(0))
    found = estimate_indices(
        lambda x: 1.0 * (x @ beta > level)[:, None],
        law,
        0,
        SampleBudget(tolerance=0.005),
        proposal=proposal,
    )
    assert found.values[..., 0] == pytest.approx(indices_from(explained, 3), abs=0.015)


def test_li_and_mahadevan():
    x = ISHIGAMI.sample(2**15, 0)
    first = given_data_first_order(x, ishigami(x))
    assert first[:, 0] == pytest.approx([0.3139, 0.4424, 0], abs=0.01)


def test_random_permutations():
    effects = random_permutation_shapley(linear, JointLaw(LINEAR), 0, permutations=4000)
    assert effects[:, 0] == pytest.approx(EXACT[2], abs=0.03)
    assert effects.sum() == pytest.approx(1)


def test_a_rank_is_settled_only_if_it_beats_all_below():
    values = np.array([0.2, 0.5, 0.21, 0.01])
    draws = values + 0.02 * np.random.default_rng(0).standard_normal((59, 4))
    order, ahead, settled = ranking(values, draws, 0.9)
    assert order.tolist() == [1, 2, 0, 3]
    assert settled.tolist() == [True, False, True, True]
    assert ahead[0] == 1
    assert 0.4 < ahead[1] < 0.9
