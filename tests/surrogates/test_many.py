"""The shortcuts for many inputs and for many runs, against the plain ways."""

import numpy as np
import pytest

from overbank.config.outputs import Output
from overbank.surrogates import validation
from overbank.surrogates.fit import Training
from overbank.surrogates.gp.kernels import KERNELS, Kernel
from overbank.surrogates.pipeline import Pipeline
from overbank.surrogates.space import Space


def test_the_additive_kernel_of_many_inputs_has_its_definitions_values_and_gradient():
    rng = np.random.default_rng(0)
    scales = rng.permutation(np.r_[0, np.geomspace(1e-4, 90, 39)])
    z, others = scales * rng.uniform(-0.5, 0.5, (25, 40)), scales * rng.uniform(-1, 2, (7, 40))
    weight = np.cov(rng.standard_normal((25, 30)))
    gaps = z[:, None] - z
    each = np.exp(-(gaps**2) / 2) / 40
    value, trace_gradient = KERNELS["additive"].with_gradient(z)
    assert value == pytest.approx(each.sum(axis=2), abs=1e-12)
    exact = -2 * np.einsum("ij,ijk->ik", weight, gaps * each)
    assert trace_gradient(weight) == pytest.approx(exact, abs=1e-10)
    across = np.exp(-((others[:, None] - z) ** 2) / 2).mean(axis=2)
    assert KERNELS["additive"].between(others, z) == pytest.approx(across, abs=1e-12)


@pytest.mark.parametrize("name", ["additive", "Gaussian", "Matérn 3/2", "Matérn 5/2"])
def test_moving_one_input_changes_a_kernel_as_computing_it_afresh_does(name):
    z, moved = np.random.default_rng(1).normal(size=(2, 12, 4))
    afresh = np.array(list(Kernel.differences(KERNELS[name], z, moved)))
    assert np.array(list(KERNELS[name].differences(z, moved))) == pytest.approx(afresh, abs=1e-12)


def test_folds_that_share_their_choices_never_see_their_own_runs(monkeypatch):
    monkeypatch.setattr(validation, "REFINE_RUNS", 60)
    x = np.random.default_rng(2).random((60, 2))
    over = x[:, 0] + x[:, 1] ** 2 > 0.8
    table = {"y": np.sin(3 * x[:, 0]) + over * (1 + x[:, 1]), "over": over}
    outputs = {"y": Output(), "over": Output(regime=True)}
    training = Training(x, table, outputs, Space({"a": (0, 1), "b": (0, 1)}, {}))
    runs, fit, fits = training.runs, Pipeline.fit, []
    monkeypatch.setattr(Pipeline, "fit", lambda *given: fits.append(given) or fit(*given))

    before = validation.cross_validate(training.pipeline, runs, lambda done: None)
    assert len(fits) == 2
    assert np.median(abs(before.means["kfold"] - runs.y)) < 0.01
    assert np.mean(before.probabilities.argmax(axis=1) == runs.labels[:, 0]) > 0.9
    runs.y[0] += 5
    after = validation.cross_validate(training.pipeline, runs, lambda done: None)
    for method in ("loo", "kfold"):
        assert after.means[method][0] == pytest.approx(before.means[method][0], abs=1e-3)
