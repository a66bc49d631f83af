"""Hazard curves and coarse runs through `analyse_runs`."""

import numpy as np
import pytest

from overbank.api import OverbankError, analyse_runs, joint_law

LAW = joint_law({name: {"law": "uniform", "min": 0, "max": 1} for name in "qk"})
YEARLY = {"floods_per_year": 1, "return_periods": [50]}


def test_levels_design_floods_and_differences_from_five_fine_runs():
    """The sum of two uniform inputs passes 1.8 with a probability of 0.2² / 2, or 1 in 50."""
    coarse = LAW.sample_table(40).eval("depth = 0.8 * (q + k) + 0.3")
    fine = coarse.head(5).eval("depth = q + k")
    today = analyse_runs(fine, LAW, "depth", coarse=coarse, analysis=YEARLY)
    assert today.hazard()["value"].to_numpy() == pytest.approx(1.8, abs=0.02)
    assert today.design_floods()[["q", "k"]].to_numpy() == pytest.approx(0.9, abs=0.03)
    drawn = np.concatenate([line.get_ydata() for line in today.plot("hazard").axes[0].lines])
    assert drawn.max() == pytest.approx(1.8, abs=0.05)
    assert today.table("coarse")["output"].tolist() == ["depth"]
    raised = analyse_runs(coarse.eval("depth = q + k - 0.5"), LAW, "depth", analysis=YEARLY)
    assert np.allclose(raised.hazard_difference(today)["value"], -0.5, atol=0.02)


def test_a_rare_low_is_not_taken_from_a_rare_high():
    runs = LAW.sample_table(8).eval("depth = q + k")
    highs, lows = (
        analyse_runs(runs, LAW, "depth", analysis=YEARLY | {"minima": minima})
        for minima in ([], ["depth"])
    )
    assert set(highs.hazard_difference(lows)["statistic"]) == {"yearly_mean"}


def test_what_is_missing_is_named():
    runs = LAW.sample_table(8).eval("depth = q + k")
    with pytest.raises(OverbankError, match="return periods"):
        analyse_runs(runs, LAW, "depth").hazard()
    with pytest.raises(OverbankError, match="coarse: it has none of the outputs"):
        analyse_runs(runs, LAW, "depth", coarse=runs.rename(columns={"depth": "h"}))
