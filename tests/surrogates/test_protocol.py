"""The analyses need a surrogate's protocol alone: here they are given an exact function."""

import numpy as np
import pytest
from analysis_cases import NORMAL, linear_gaussian_indices, pair, study_of
from scipy.stats import norm

from overbank.analysis.events import event_probabilities
from overbank.analysis.propagation import propagate, quantiles
from overbank.analysis.sensitivity import surrogate_indices
from overbank.laws.joint import JointLaw
from overbank.surrogates.kriging_surrogate import KrigingSurrogate
from overbank.surrogates.protocol import SurrogateModel
from overbank.surrogates.space import Space

SLOPES, CORRELATION = np.array([1.0, 2.0]), np.array([[1, 0.5], [0.5, 1]])
SD = np.sqrt(SLOPES @ CORRELATION @ SLOPES)
STUDY = study_of(
    dict.fromkeys("ab", NORMAL),
    outputs={"y": {}},
    dependence=[pair("a", "b", "gaussian", 0.5)],
    events={"common": {"output": "y", "above": 2}, "rare": {"output": "y", "above": 10}},
)


class ExactFunction:
    """A function of one output, as a surrogate that has one regime and makes no error."""

    def __init__(self, function, ranges):
        self.function, self.ranges, self.space = function, ranges, Space(ranges, {})
        self.inputs, self.outputs, self.units = self.space.names, ["y"], [""]
        self.labels, self.atoms, self.left_out = {}, [], None
        self.q2, self.error_correlation = {"y": 1.0}, np.eye(1)

    def labels_of(self, name):
        return self.labels[name]

    def only(self, names):
        return self

    def trend(self):
        return self

    def without_atoms(self):
        return self

    def predict(self, x):
        return self.function(x)[:, None], np.zeros((len(x), 1))

    def predict_regimes(self, x, negligible=None):
        mean, sd = self.predict(x)
        return self.regime_probabilities(x), mean[None], sd[None]

    def regime_probabilities(self, x):
        return np.ones((len(x), 1))

    def respond(self, x):
        return self.predict(x)[0], np.zeros(len(x), int)

    def draw(self, x, rng, likeliest=False):
        return self.respond(x)

    def paths(self, count, seed):
        return lambda x: tuple(np.repeat(each[None], count, axis=0) for each in self.respond(x))


EXACT = ExactFunction(lambda x: x @ SLOPES, STUDY.ranges)


def test_both_implementations_have_every_member_of_the_protocol():
    members = {name for name in vars(SurrogateModel) if not name.startswith("_")}
    assert members <= {*dir(KrigingSurrogate), *KrigingSurrogate.__dataclass_fields__}
    assert members == {name for name in dir(EXACT) if not name.startswith("_")} - {"function"}


def test_quantiles_and_events_are_those_of_the_normal_law():
    law = JointLaw(STUDY)
    sample = propagate(EXACT, law, seed=0)
    value, low, high = quantiles(EXACT, sample, [0.1, 0.99], 0.9, seed=0)
    assert value[:, 0] == pytest.approx(norm.ppf([0.1, 0.99], scale=SD), rel=0.01)
    assert (high - low).max() < 0.05 * SD  # only sampling is uncertain
    found = event_probabilities(STUDY.events, EXACT, law, sample, 0.9, seed=0)
    assert found["common"].value == pytest.approx(norm.sf(2 / SD), rel=0.01)
    assert found["rare"].value == pytest.approx(norm.sf(10 / SD), rel=0.1)


class ManyOutputs(ExactFunction):
    """Output k is k + 1 times the function, but never under 0. Path j is higher by SHIFTS[j]."""

    SHIFTS = 0.5 * norm.ppf(np.arange(1, 60) / 60)

    def __init__(self, outputs):
        super().__init__(EXACT.function, STUDY.ranges)
        self.outputs, self.factors = outputs, 1.0 + np.array(outputs, int)

    def only(self, names):
        return ManyOutputs(names)

    def respond(self, x, shift=0):
        return np.outer((self.function(x) + shift).clip(0), self.factors), np.zeros(len(x), int)

    def paths(self, count, seed):
        def evaluate(x):
            assert len(x) == 2**12 and count == len(self.SHIFTS)  # an eighth of the sample
            return np.array([self.respond(x, shift)[0] for shift in self.SHIFTS]), None

        return evaluate


def test_paths_of_many_outputs_take_few_points_and_give_the_right_intervals(monkeypatch):
    monkeypatch.setattr("overbank.analysis.propagation.FEW_OUTPUTS", 2)
    many, probabilities = ManyOutputs(list(map(str, range(15)))), [0.05, 0.45, 0.8, 0.99]
    sample = propagate(many, JointLaw(STUDY), 0, probabilities)
    value, low, high = np.array(quantiles(many, sample, probabilities, 0.9, 0)) / many.factors
    exact = np.tile(norm.ppf(probabilities, scale=SD), (15, 1)).T
    assert value == pytest.approx(exact.clip(0), abs=0.05)
    assert high == pytest.approx((exact + 0.5 * norm.ppf(0.95)).clip(0), abs=0.15)
    assert low == pytest.approx((exact - 0.5 * norm.ppf(0.95)).clip(0), abs=0.15)
    assert not high[0].any()  # dry in every path


def test_indices_are_those_of_the_linear_gaussian_model():
    found = surrogate_indices(EXACT, JointLaw(STUDY), [["a"], ["b"]], 0.9, seed=0)
    expected = linear_gaussian_indices(SLOPES, CORRELATION)
    assert found.values[..., 0] == pytest.approx(expected, abs=0.01)
