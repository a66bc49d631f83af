"""What the store and the plan make of a tail design's rounds, with a stand-in that places them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rounds import RARE, Rounds

from overbank.campaign.aims import aim_of
from overbank.campaign.compute import Compute
from overbank.campaign.cost import estimates
from overbank.campaign.design_floods import points_to_run
from overbank.campaign.site import Site
from overbank.design import adaptive, tail
from overbank.steps import design_floods

CLIMATE = {"q": {"times": 1.2}}


@pytest.fixture(autouse=True)
def quick_rounds(tmp_path, monkeypatch):
    """The precision that n runs reach is 1 / n."""

    def propose(study, x, table, count, seed, failed=None, precision=None):
        count = min(count, max(round(1 / precision) - len(x), 0)) if precision else count
        low, high = np.array([study.ranges[name] for name in study.varying]).T
        return np.random.default_rng([seed, len(x)]).uniform(low, high, (count, len(low)))

    monkeypatch.setattr(tail, "propose", propose)
    monkeypatch.setattr(adaptive, "propose", propose)
    monkeypatch.chdir(tmp_path)


def rare(**studies):
    campaign = Rounds(**studies)
    campaign.config["analysis"] = dict(RARE)
    return campaign


def design(**keys):
    return {"kind": "tail", "initial": 8, "round_runs": 6, **keys}


def test_tail_is_the_default_only_where_there_are_return_periods_and_runs_to_place():
    Path("t.csv").write_text("q,k,y\n90,0.1,1\n110,0.9,2\n")
    Path("seen.csv").write_text("output,value,sd\ny,20,1\n")
    campaign = rare(
        plain={},
        told={"design": {"kind": "space_filling"}},
        table={"model": {"kind": "table", "file": "t.csv"}},
        calibrated={"runs": 20, "observed": "seen.csv"},
    )
    kinds = [plan.study.design.kind for plan in campaign.plan().studies]
    assert kinds == ["tail", *["space_filling"] * 3]


def test_a_design_ends_at_its_precision_and_goes_on_only_when_asked_for_more():
    campaign = rare(s={"runs": 32, "design": design(precision=1 / 17)})
    study = campaign.config["studies"]["s"]
    assert campaign.run() == {"s": 17}
    study["design"]["precision"] = 0.5
    assert not campaign.plan().study("s").has_work

    study["design"]["precision"] = 1 / 21
    before = campaign.points("s")
    assert campaign.run() == {"s": 4}
    assert before < campaign.points("s")

    campaign.config["analysis"]["return_periods"] = [100, 500, 1000]
    assert campaign.plan().study("s").open_rounds
    del study["design"]["precision"]
    assert campaign.run() == {"s": 11}
    study["runs"] = 35
    assert campaign.run() == {"s": 3}
    study["runs"] = 20
    assert campaign.run() == {} and len(campaign.tables["s"]) == 20


def test_a_study_that_changes_only_a_law_borrows_every_run_and_keeps_them():
    campaign = rare(
        today={"runs": 20, "design": design()},
        later={"runs": 20, "design": design(precision=0.01), "inputs": CLIMATE},
    )
    to_do = {e.study: e.to_do for e in estimates(campaign.plan().parts, Site(Compute()))}
    started = campaign.run()
    assert started == {"today": to_do["today"], "later": to_do["later"]}
    assert started["today"] == 20 and 5 <= started["later"] <= 7
    assert campaign.points("today") < campaign.points("later")

    before = campaign.points("later")
    del campaign.config["studies"]["today"]
    assert campaign.run() == {} and campaign.points("later") == before


def test_a_law_study_that_is_added_later_stops_at_a_precision_of_its_own():
    campaign = rare(today={"runs": 20, "design": design()})
    campaign.run()
    campaign.config["studies"]["later"] = {"runs": 20, "inputs": CLIMATE}
    assert campaign.run().get("later", 0) <= 2
    assert campaign.points("today") <= campaign.points("later")


@pytest.mark.parametrize(
    "former", [{"kind": "space_filling"}, {"kind": "adaptive"}, {"kind": "adaptive", "initial": 6}]
)
def test_a_study_that_turns_to_a_tail_design_keeps_all_its_runs(former):
    campaign = Rounds(s={"runs": 20, "design": former})
    campaign.run()
    before = campaign.points("s")
    campaign.config["analysis"] = dict(RARE)
    study = campaign.config["studies"]["s"]
    study["design"] = {"kind": "tail", "precision": 0.001}
    assert 5 <= campaign.run()["s"] <= 7  # a quarter more, and a few where the ranges have grown
    assert before < campaign.points("s")

    before = campaign.points("s")
    study["runs"] = 32
    campaign.run()
    assert before < campaign.points("s") and len(campaign.points("s")) == 32


def test_return_periods_cost_no_study_its_runs_whichever_lends():
    campaign = Rounds(today={"runs": 16}, later={"runs": 24, "inputs": CLIMATE})
    campaign.run()
    before = {name: campaign.points(name) for name in ("today", "later")}
    campaign.config["analysis"] = dict(RARE)
    campaign.run()
    assert all(points <= campaign.points(name) for name, points in before.items())


def test_the_runs_of_another_model_do_not_make_a_tail_design_start_larger():
    campaign = Rounds(s={"runs": 20})
    campaign.run()
    campaign.config["analysis"] = dict(RARE)
    campaign.config["model"]["function"] = "model.py:coarse"
    assert campaign.run() == {"s": 20}
    assert campaign.plan().study("s").design.initial == 10


def test_the_aim_follows_files_of_draws_but_no_unit():
    campaign = rare(s={})
    edge = {"pair": ["q", "k"], "copula": "gaussian", "parameters": [0.3], "draws": "d.csv"}
    campaign.config["dependence"] = [edge]

    def aim(step):
        Path("d.csv").write_text("q:k.par\n" + "".join(f"{0.3 + step * i}\n" for i in range(25)))
        return aim_of(campaign.plan().study("s").study)

    first = aim(0.01)
    campaign.config["outputs"]["y"]["unit"] = "m"
    assert aim(0.01) == first != aim(0.02)


@pytest.mark.parametrize("kind", ["adaptive", "tail"])
@pytest.mark.parametrize("runs", [1, 5, 11, 14, 20])
def test_few_runs_of_many_inputs_are_planned(kind, runs):
    campaign = rare(s={"runs": runs, "design": {"kind": kind}})
    campaign.config["inputs"] |= {n: {"law": "uniform", "min": 0, "max": 1} for n in "abcdefg"}
    plan = campaign.plan().study("s")
    assert len(plan.pending) + sum(round_.runs for round_ in plan.open_rounds) == runs
    assert plan.is_analysed == (runs >= 12)


@pytest.mark.parametrize("kind", ["space_filling", "adaptive"])
def test_other_designs_of_a_hazard_are_shared_across_an_allowance_too(kind):
    study = {"runs": 40, "design": {"kind": kind}}
    plan = rare(today=study, later=study | {"inputs": CLIMATE}).plan()
    to_do = {e.study: e.to_do for e in estimates(plan.parts, Site(Compute()))}
    assert to_do["today"] == 40 and to_do["later"] <= 8


def test_design_floods_are_run_once_each_and_the_likeliest_first():
    study = rare(s={"design_flood_runs": 3}).plan().study("s").study
    rows = [(100, 1, 150), (100, 2, 160), (1000, 1, 200), (1000, 2, 210), (1000, 1, 200)]
    aimed = pd.DataFrame(rows, columns=["return_period", "flood", "q"]).assign(k=1)
    assert [point["q"] for point in points_to_run(study, aimed)] == [200, 150, 210]


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"design_flood_runs": 0}, "`design_flood_runs` allows 0 runs"),
        ({"model": {"kind": "table", "file": "t.csv"}}, "a table model cannot make new runs"),
    ],
)
def test_design_floods_that_are_not_run_say_why(entry, reason):
    Path("t.csv").write_text("q,k,y\n" + "".join(f"{90 + i},0.{i},{i}\n" for i in range(9)))
    Path("aimed_floods.csv").write_text("output,return_period,flood,q,k,aimed\ny,100,1,97,0.5,7\n")
    for name in "aimed_levels.csv", "aimed_means.csv", "hazard_curve.csv":
        Path(name).write_text("output,law,return_period,value,caution\ny,dependent,100,7,\n")
    plan = rare(s=entry).plan().study("s")
    assert plan.has_hazard and not plan.floods
    design_floods.run(plan.study, Path())
    [flood] = pd.read_csv("design_floods.csv").to_dict("records")
    assert np.isnan(flood["simulated"]) and flood["reason"] == f"not run: {reason}"
