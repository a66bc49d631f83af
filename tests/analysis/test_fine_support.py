"""With coarse runs, a result is reliable only where fine runs support it."""

import numpy as np
import pandas as pd
import pytest
from two_meshes import points

from overbank.api import analyse_runs, calibrate, fit_surrogate, joint_law

LAW = joint_law(
    {"k": {"law": "uniform", "min": 0, "max": 1}, "q": {"law": "exponential", "scale": 1}}
)
UNIT = points(40, inputs=2)
# Twelve points from the law, and then points that reach far into its tail.
POINTS = pd.DataFrame({"k": UNIT[:, 0], "q": np.r_[-np.log1p(-UNIT[:12, 1]), 10 * UNIT[12:, 1]]})
COARSE = POINTS.eval("h = sqrt(1 + q) + 0.5 * sin(4 * k)")
FINE = COARSE.eval("h = h + 0.1 + 0.1 * (q - 4) * (q > 4)")
RARE = {"probabilities": [0.5, 0.8, 0.999], "floods_per_year": 1, "return_periods": [5, 1000]}
FAR = "no fine run is near"


def dependent(table):
    return table.query("law == 'dependent'")


@pytest.mark.slow
def test_ordinary_results_are_reliable_and_those_beyond_the_fine_runs_are_not():
    events = {"usual": {"output": "h", "above": 2}, "rare": {"output": "h", "above": 3.2}}
    found = analyse_runs(FINE[:12], LAW, "h", events=events, analysis=RARE, coarse=COARSE)
    quantiles, events, hazard = map(dependent, (found.quantiles(), found.events(), found.hazard()))
    for table in quantiles, events, hazard:
        assert table["reliable"][:-1].all() and FAR in table["caution"].iloc[-1]
    truth = LAW.sample_table(2**18).eval(
        "sqrt(1 + q) + 0.5 * sin(4 * k) + 0.1 + 0.1 * (q - 4) * (q > 4)"
    )
    assert quantiles["low"].iloc[-1] < truth.quantile(0.999) < quantiles["high"].iloc[-1]
    assert events["runs"].iloc[-1] == 0
    assert found.shapley_effects()["reliable"].all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The posterior is unreliable")
def test_fine_runs_in_a_part_of_the_law_support_neither_indices_nor_a_posterior_elsewhere():
    fine = COARSE.query("k > 0.65")[:9].eval("h = h + 0.1")
    found = analyse_runs(fine, LAW, "h", coarse=COARSE)
    assert not found.shapley_effects()["reliable"].any()
    assert not found.quantiles()["reliable"].any()

    surrogate = fit_surrogate(fine, fine, "h", {"k": (0, 1), "q": (0, 10)}, coarse=COARSE)
    seen = pd.DataFrame({"output": ["h"], "value": [2.0], "sd": [0.1]})
    for low, high, is_far in (0, 0.4, True), (0.7, 1, False):
        prior = {"k": {"law": "uniform", "min": low, "max": high}}
        prior["q"] = {"law": "uniform", "min": 0, "max": 8}
        assert (FAR in calibrate(surrogate, joint_law(prior), seen).caution) == is_far


@pytest.mark.slow
def test_dropped_coarse_runs_change_nothing():
    noise = POINTS.assign(h=np.random.default_rng(0).normal(size=len(POINTS)))
    fine = FINE[:12].eval("h = sqrt(1 + q) + k")
    both, alone = (analyse_runs(fine, LAW, "h", coarse=coarse) for coarse in (noise, None))
    pd.testing.assert_frame_equal(both.quantiles(), alone.quantiles())
