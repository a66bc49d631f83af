"""Return levels and yearly means are reliable where the runs support them, and only there."""

import numpy as np
import pandas as pd
import pytest
from analysis_cases import NORMAL
from hazard_cases import gumbel_level
from rare_problems import RareProblem, tail_design

from overbank.analysis.hazard import curve
from overbank.analysis.hazard.verification import verified, verified_means
from overbank.api import analyse_runs, joint_law
from overbank.laws.parameter_draws import with_error
from overbank.steps import design_floods, hazard, surrogate
from overbank.tables import read_result, write_table

FLOW = {"law": "gumbel", "location": 800, "scale": 200}
YEARLY = {"floods_per_year": 1, "return_periods": [100, 10_000]}


def after_tail_design(folder, laws, model, runs, **output):
    """hazard.csv and yearly_means.csv under the dependent law."""
    problem = RareProblem(laws, model, truth=np.nan)
    study = problem.study(runs=runs, seed=4, events={}, analysis=YEARLY, outputs={"g": output})
    x = tail_design(study, problem.table)
    about = {"run": range(runs), "status": "ok", "reason": "", "role": "design"}
    table = pd.DataFrame(x, columns=study.varying).assign(g=model(*x.T), **about)
    write_table(table, folder / "runs.csv")
    surrogate.run(study, folder)
    hazard.run(study, folder)
    design_floods.run(study, folder)
    return (
        read_result(folder / f"{name}.csv", ["caution"]).query("law == 'dependent'")
        for name in ("hazard", "yearly_means")
    )


def test_a_tail_design_too_small_to_look_about_says_so(tmp_path):
    """Surge and wind together give the 10,000-year level, 4.62, and no slope leads there."""

    def level(flow, surge, wind):
        return np.maximum((flow / 360) ** 0.6, 2.2 * np.minimum(surge, wind) - 0.5)

    levels, _ = after_tail_design(tmp_path, [FLOW, NORMAL, NORMAL], level, runs=12)
    assert "32 runs would do" in levels["caution"].iloc[-1]


def test_a_polder_that_is_seldom_wet_has_a_reliable_dry_level_and_a_mean(tmp_path):
    """Beyond 2,000, a Gumbel flow's excess is exponential, with the law's scale as its mean."""

    def depth(flow, wind):
        return np.maximum(flow - 2000, 0) / 1000

    levels, means = after_tail_design(tmp_path, [FLOW, NORMAL], depth, runs=30, min=0)
    assert levels["value"].tolist() == pytest.approx([0, gumbel_level(10_000) / 1000 - 2], abs=0.02)
    assert means["value"].item() == pytest.approx(0.2 * np.exp(-6), rel=0.1)
    assert levels["reliable"].all()
    assert means["reliable"].item()


def test_a_damage_that_leaps_from_nothing_needs_no_declared_regime(tmp_path):
    """The polder floods once in 130 years. The wet side's formula is large for everyday floods."""
    crest = gumbel_level(130)

    def damage(flow, wind):
        return (flow > crest) * (2 + ((flow - crest) / 400) ** 2)

    levels, means = after_tail_design(tmp_path, [FLOW, NORMAL], damage, runs=40, min=0)
    assert levels["value"].tolist() == pytest.approx([0, damage(gumbel_level(10_000), 0)], rel=0.02)
    assert means["value"].item() == pytest.approx((2 + 2 * 0.5**2) / 130, rel=0.1)
    assert levels["reliable"].iloc[-1]


def test_a_level_that_the_runs_leave_wide_open_is_not_reliable():
    x = np.random.default_rng(0).uniform([300, -4], [3500, 4], (60, 2))
    runs = pd.DataFrame(x, columns=["q", "w"]).assign(h=x[:, 0] / 1000)
    law = joint_law({"q": FLOW, "w": NORMAL})
    sure = analyse_runs(runs, law, "h", analysis=YEARLY).hazard()
    runs["h"] += 0.4 * np.sin(runs["q"] / 150) * np.cos(2 * runs["w"])
    unsure = analyse_runs(runs, law, "h", analysis=YEARLY).hazard()
    assert not sure["caution"].str.contains("its return period").any()
    assert unsure["caution"].str.contains("its return period").any()


@pytest.mark.parametrize(
    ("simulated", "refuted"),
    [([0, 0], [False, True]), ([0.3, 0.6], [True, False]), ([1e-4, 0.63], [False, False])],
)
def test_a_direct_run_that_gives_another_value_refutes_its_level(simulated, refuted):
    level = {"output": "h", "return_period": [100, 1000], "value": [0, 0.6], "caution": ""}
    levels = pd.concat(
        pd.DataFrame(level).assign(law=law, low=[0, 0.59], high=[0, 0.61])
        for law in ("dependent", "independent")
    )
    floods = pd.DataFrame(level).assign(simulated=simulated)
    found = verified(levels, levels, floods)
    assert (~found["reliable"]).tolist() == 2 * refuted
    assert found["caution"].str.startswith("a direct run").tolist() == 2 * refuted
    means = verified_means(pd.DataFrame({"output": ["h", "other"], "caution": ""}), found)
    assert means["reliable"].tolist() == [not any(refuted), True]


@pytest.mark.parametrize("wet_runs", ["failed", "never made"])
def test_a_mean_damage_needs_runs_among_the_floods_that_cause_it(wet_runs):
    law = joint_law({"q": FLOW})
    runs = pd.DataFrame({"q": np.linspace(300, 2400 if wet_runs == "failed" else 1900, 24)})
    runs["damage"] = np.where(runs["q"] > 2100, np.nan, 0)
    found = analyse_runs(runs, law, {"damage": {"min": 0}}, analysis=YEARLY, max_failed=0.3)
    assert not found.table("yearly_means")["reliable"].any()


def test_the_mean_hazard_stays_on_a_plateau():
    curves = np.tile([1.0, 2, 3, 3, 3, 4], (5, 1))
    assert curve._mean_hazard(curves, 10.0 ** np.arange(6)) == pytest.approx(curves[0])


def test_only_errors_that_are_typed_alike_are_shared():
    given = (800, 60), (800, 60), (850, 70)
    one, same, other = (with_error(*typed, "q.location", 200, False) for typed in given)
    assert np.std(same - one) == 0
    assert np.std(other - one) == pytest.approx(np.hypot(60, 70), rel=0.1)
