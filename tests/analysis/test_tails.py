"""Indices where rare values hold much of the variance, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from analysed import results_of
from analysis_cases import NORMAL, indices_from, pair, study_of
from scipy import stats

from overbank import api
from overbank.analysis.indices import estimate_indices
from overbank.laws.joint import JointLaw

WIDE = NORMAL | {"range": [-6.5, 6.5]}
GATE = {"law": "choice", "values": ["open", "stuck", "shut"], "weights": [60000, 1, 39999]}
PARETO = {"law": "gpd", "location": 0, "scale": 1, "shape": 0.48}
PARETO_VARIANCE = stats.genpareto(0.48).var()


def indices(function, inputs, **blocks):
    law = JointLaw(study_of(inputs, **blocks))
    return estimate_indices(lambda x: function(*x.T)[:, None], law, 0)


def share(variance):
    """Of a term that is added to one of unit variance."""
    return variance / (1 + variance)


@pytest.mark.parametrize("chance", [1e-3, 1e-5, 1e-9])
def test_a_rare_step(chance):
    edge, jump = stats.norm.isf(chance), chance**-0.5
    found = indices(lambda a, b: a + jump * (b > edge), dict.fromkeys("ab", NORMAL))
    assert found.values == pytest.approx(0.5, abs=0.006)


def test_a_rare_value_in_the_middle_of_a_choice_that_acts_with_another_input():
    found = indices(
        lambda a, gate, q: a + 300 * (gate == 1) * q, {"a": NORMAL, "g": GATE, "q": NORMAL}
    )
    joint = share(0.9)
    exact = [[1 - joint, 0, 0], [1 - joint, joint, joint], [1 - joint, joint / 2, joint / 2]]
    assert found.values[..., 0] == pytest.approx(np.array(exact), abs=0.006)


def test_a_rare_corner_where_no_input_is_extreme():
    edge = 2 * stats.norm.isf(1e-5)
    found = indices(lambda a, *rest: a + 300 * (sum(rest) > edge), dict.fromkeys("abcde", NORMAL))
    exact = [1 - share(0.9), *[share(0.9) / 4] * 4]
    assert (abs(found.shapley[:, 0] - exact) < 3 * found.errors[2, :, 0]).all()
    assert found.errors[2].max() < 0.025


def test_a_log_normal_input_under_a_copula_and_a_constraint():
    """The constraint only halves an input that the function ignores."""
    inputs = {"a": NORMAL, "b": {"law": "lognormal", "meanlog": 0, "sdlog": 2}, "c": NORMAL}
    found = indices(
        lambda a, b, c, d: a + b / 50,
        inputs | {"d": NORMAL},
        dependence=[pair("b", "c", "gaussian", 0.9)],
        constraints=["d > 0"],
    )

    def explained(subset):
        known = 1 if 1 in subset else 0.81 * (2 in subset)
        return (0 in subset) + np.exp(4) * np.expm1(4 * known) / 2500

    assert found.values[..., 0] == pytest.approx(indices_from(explained, 4), abs=0.008)


def test_pareto_tails_with_and_without_a_variance():
    law = api.JointLaw(api.Study(inputs={"q": PARETO, "u": NORMAL}))
    found = api.estimate_indices(
        lambda x: x[:, 1:] + x[:, :1] ** [0.5, 1, 2] * [1, 0.03, 2e-5], law
    )
    assert found.shapley[0, 1] == pytest.approx(share(0.03**2 * PARETO_VARIANCE), abs=0.004)
    assert found.converged.tolist() == [True, False, False]
    assert np.isinf(found.variance).tolist() == [False, False, True]


def test_a_function_need_not_be_defined_far_out_in_the_law():
    law = api.JointLaw(api.Study(inputs=dict.fromkeys("ab", NORMAL)))
    runs = pd.DataFrame(np.random.default_rng(0).uniform(-5.5, 5.5, (20, 2)), columns=["a", "b"])
    ranges = dict.fromkeys("ab", (-5.5, 5.5))
    fitted = api.fit_surrogate(runs, runs.eval("y = a + b"), "y", ranges, kind="kriging")
    for function in fitted, lambda x: np.sqrt(x + 5.5).sum(axis=1):
        assert api.estimate_indices(function, law).shapley == pytest.approx(0.5, abs=0.005)


def test_a_study_whose_gate_seldom_sticks(tmp_path):
    gate = {"law": "choice", "values": ["open", "stuck"], "weights": [99999, 1]}
    study = study_of({"a": WIDE, "b": WIDE, "gate": gate}, outputs={"y": {}})

    def model(a, b, gate):
        return {"y": a + b / 2 + 1000 * (gate == "stuck")}

    read = results_of(tmp_path, study, model, 40, "sensitivity")
    effects = read("indices").query("`index` == 'shapley'")
    assert effects["value"].tolist() == pytest.approx(np.array([1, 0.25, 10]) / 11.25, abs=0.005)
    assert effects["reliable"].all()


def test_a_study_whose_variance_lies_beyond_its_ranges(tmp_path):
    skewed = {"law": "lognormal", "meanlog": 0, "sdlog": 1.5}
    study = study_of(
        {"k": skewed, "q": PARETO, "u": NORMAL},
        outputs={name: {} for name in ("skewed", "pareto", "endless", "tame")},
    )

    def model(k, q, u):
        terms = {"skewed": k / 10, "pareto": 0.03 * q, "endless": 2e-5 * q**2, "tame": np.log(k)}
        return {name: u + term for name, term in terms.items()}

    read = results_of(tmp_path, study, model, 50, "sensitivity")
    rows = read("indices").query("`index` == 'shapley' and input == 'u'").set_index("output")
    variances = {
        "skewed": stats.lognorm(1.5).var() / 100,
        "pareto": 0.03**2 * PARETO_VARIANCE,
        "tame": 1.5**2,
    }
    for output, variance in variances.items():
        value, low, high = rows.loc[output, ["value", "low", "high"]]
        assert value == pytest.approx(1 - share(variance), abs=0.015)
        assert low <= 1 - share(variance) <= high
    assert rows["reliable"].to_dict() == {"skewed": 1, "pareto": 0, "endless": 0, "tame": 1}
    assert "no finite variance" in rows.loc["endless", "caution"]


def test_a_slight_doubt_of_the_regime_does_not_swamp_a_far_quantile():
    """The damage's formula is large for calm floods too, where the dyke surely holds."""
    flow = np.r_[np.linspace(-4, 1, 4), np.linspace(1.5, 5, 20)]
    runs = pd.DataFrame({"q": flow, "w": np.random.default_rng(0).uniform(-4, 4, len(flow))})
    runs = runs.assign(damage=(flow > 2) * (1 + (flow - 2) ** 2), breached=(flow > 2).astype(int))
    found = api.analyse_runs(
        runs,
        api.joint_law({"q": NORMAL, "w": NORMAL}),
        {"damage": {"min": 0}, "breached": {"regime": True}},
        analysis={"probabilities": [0.9999]},
    ).table("quantiles")
    assert found["value"].iloc[-1] == pytest.approx(1 + (stats.norm.ppf(0.9999) - 2) ** 2, rel=0.04)
