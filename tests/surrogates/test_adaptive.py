"""Where adaptive rounds put their runs."""

import numpy as np
import pytest
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

from overbank.config.designs import Adaptive
from overbank.config.study import Study
from overbank.design.adaptive import RESIDUE, KrigingError, propose
from overbank.design.domain import with_domain
from overbank.laws.joint import JointLaw
from overbank.surrogates.fit import fit_surrogate

UNIFORM = {"law": "uniform", "min": 0, "max": 1}


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def study_of(**settings):
    outputs = {"y": {}, "gate": {"regime": True}}
    return with_domain(
        Study(**{"inputs": dict.fromkeys("ab", UNIFORM), "outputs": outputs} | settings)
    )


def model(x):
    is_open = x[:, 0] + x[:, 1] ** 2 > 0.8
    return {"y": np.sin(3 * x[:, 0]) * x[:, 1] + 2 * is_open, "gate": is_open}


def design(runs):
    return qmc.LatinHypercube(2, rng=0).random(runs)


def test_rounds_halve_the_error_under_the_law():
    study = study_of(dependence=[{"pair": ["a", "b"], "copula": "gaussian", "parameters": [0.8]}])
    x = design(15)
    for seed in range(3):
        x = np.vstack([x, propose(study, x, model(x), 10, seed)])
    points = JointLaw(study).sample(4000, 99)

    def rmse(x):
        mean = fit_surrogate(x, model(x), study.outputs, study.ranges).predict(points)[0][:, 0]
        return np.sqrt(np.mean((mean - model(points)["y"]) ** 2))

    assert len(np.unique(x, axis=0)) == 45
    assert rmse(x) < 0.6 * rmse(design(45))


def test_runs_keep_to_ranges_constraints_and_choices_and_away_from_failures():
    inputs = {
        "a": {"law": "normal", "mean": 0.5, "sd": 1, "range": [0, 1]},
        "b": UNIFORM,
        "c": {"law": "choice", "values": ["left", "middle", "right"]},
    }
    study = study_of(inputs=inputs, constraints=["a < b + 0.3"])
    x = np.column_stack([design(45), np.arange(45) % 3])
    good, failed = x[x[:, 1] < 0.6], x[x[:, 1] >= 0.6]
    new = propose(study, good, model(good), 20, 0, failed)
    assert new.shape == (20, 3) and set(new[:, 2]) <= {0, 1, 2}
    assert (new[:, 0] >= 0).all() and (new[:, 0] < new[:, 1] + 0.3).all()
    assert new[:, 1].max() < 0.8
    assert np.array_equal(new, propose(study, good, model(good), 20, 0, failed))


@pytest.mark.parametrize("runs", [0, 2, 10])
def test_with_nothing_to_learn_from_runs_spread_out(runs):
    x = design(10)[:runs] / 4
    new = propose(study_of(), x, {"y": np.zeros(runs), "gate": ["shut"] * runs}, 8, 0)
    assert len(np.unique(new, axis=0)) == 8 and np.ptp(new, axis=0).min() > 0.7


@pytest.mark.parametrize("runs", [4, 12, 70, 200, 2000])
def test_rounds_add_up(runs):
    sizes = Adaptive(kind="adaptive").sizes(runs, 9)
    assert sum(sizes) == runs and len(sizes) <= 11 and min(sizes) > 0


@pytest.mark.parametrize("margin", [False, True])
def test_rounds_look_for_a_label_that_no_run_has_given(margin):
    outputs = {"y": {}, "gate": {"regime": True}} | ({"m": {"margin_of": "gate"}} if margin else {})
    study = study_of(inputs=dict.fromkeys("abcde", UNIFORM), outputs=outputs)

    def rare(x):  # the gate opens on 0.5% of the law
        over = x[:, 3] * x[:, 4] - 0.9
        return {"y": x[:, 0] + x[:, 1], "gate": over > 0, "m": over}

    x = qmc.LatinHypercube(5, rng=0).random(15)
    assert not rare(x)["gate"].any()
    for seed in range(1 if margin else 4):
        x = np.vstack([x, propose(study, x, rare(x), 5, seed)])
    assert rare(x)["gate"].any()


@pytest.mark.parametrize("length", [0.05, 2])
def test_gains_that_are_updated_are_those_of_the_conditioned_covariance(length):
    rng = np.random.default_rng(0)
    points, cost, information = rng.random((200, 1, 2)), rng.random(200), rng.uniform(0.9, 1, 200)
    covariance = np.exp(-((points - points[:, 0]) ** 2).sum(axis=2) / length**2)
    error = KrigingError(covariance.copy(), cost, information)
    for _ in range(100):
        exact = information * (cost @ covariance**2) / (covariance.diagonal().clip(0) + RESIDUE)
        assert error.gains() == pytest.approx(exact, abs=1e-4 * exact.max())
        error.condition_on(at := exact.argmax())
        share = information[at] / (covariance[at, at] + RESIDUE)
        covariance -= share * np.outer(covariance[at], covariance[at])
