"""Coarse runs in the config, the plan and the store."""

import contextlib
import io
import json
from pathlib import Path

import numpy as np
import pytest
from rounds import COARSE, MODELS, RARE, Rounds
from support import make_study

from overbank.campaign import ledger
from overbank.campaign.offers import offers
from overbank.campaign.outdated import BASIS, basis_of, changes_since_results
from overbank.campaign.plan import Plan
from overbank.commands.check import check
from overbank.commands.plan import plan as show_plan
from overbank.commands.retry import retry
from overbank.commands.reuse import reuse
from overbank.commands.status import status as show_status
from overbank.design import adaptive, fidelity
from overbank.errors import OverbankError
from overbank.files import write_json

FINE, CHEAP = "s", "s (coarse)"


@pytest.fixture(autouse=True)
def quick_rounds(tmp_path, monkeypatch):
    """Stand-ins that place points without fitting anything."""

    def propose(study, x, table, count, seed, failed=None):
        low, high = np.array([study.ranges[name] for name in study.varying]).T
        return np.random.default_rng([seed, len(x)]).uniform(low, high, (count, len(low)))

    def first_fine_points(study, coarse_x, coarse_table, count, seed, fine_x):
        return np.array([row for row in coarse_x.tolist() if row not in fine_x.tolist()][:count])

    def propose_both(study, fine, coarse, fine_count, coarse_count, ratio, seed, *failed):
        """It asks for far more coarse runs than it was offered, and for no fine one if it can."""
        if not coarse_count:
            return first_fine_points(study, *coarse, fine_count, seed, fine[0]), fine[0][:0]
        return fine[0][:0], propose(study, *coarse, 5 * coarse_count, seed)

    monkeypatch.setattr(adaptive, "propose", propose)
    monkeypatch.setattr(fidelity, "first_fine_points", first_fine_points)
    monkeypatch.setattr(fidelity, "propose_both", propose_both)
    monkeypatch.chdir(tmp_path)


def both(runs=4, coarse_runs=16, **keys):
    return Rounds(s={"runs": runs, "coarse": {"runs": coarse_runs, "model": dict(COARSE)}, **keys})


def said_by(command, **options):
    with contextlib.redirect_stdout(io.StringIO()) as screen:
        command(**options)
    return screen.getvalue()


def test_each_fine_run_is_chosen_among_the_coarse_ones_and_checks_stay_fine():
    campaign = both(checks=2)
    assert campaign.plan().study("s").is_analysed
    assert campaign.run() == {FINE: 6, CHEAP: 16}
    fine, coarse = campaign.tables[FINE], campaign.tables[CHEAP]
    assert list(fine) == list(coarse) and (fine["core_seconds"] >= 0).all()
    assert set(coarse["role"]) == {"design"}
    assert fine.merge(coarse, on=["q", "k"])["role_x"].tolist() == ["design"] * 4

    campaign.config["studies"]["s"]["runs"] = 6
    campaign.config["studies"]["s"]["coarse"]["runs"] = 20
    assert campaign.run() == {FINE: 2, CHEAP: 4}


def test_return_periods_that_are_added_later_keep_the_runs_of_both_meshes():
    campaign = both()
    campaign.run()
    before = {title: campaign.points(title) for title in (FINE, CHEAP)}
    campaign.config["analysis"] = dict(RARE)
    assert FINE not in campaign.run()
    assert all(points <= campaign.points(title) for title, points in before.items())


def test_old_fine_runs_are_used_and_get_twins():
    Path("old.csv").write_text("q,k\n80,0.25\n90,0.5\n120,0.75\n9000,0.5\n")
    campaign = Rounds(old={"design": {"kind": "points", "file": "old.csv"}})
    campaign.run()
    campaign.config["studies"] = both(runs=5).config["studies"]
    assert campaign.run() == {FINE: 2, CHEAP: 16}
    assert {(80, 0.25), (90, 0.5), (120, 0.75)} < campaign.points(FINE) < campaign.points(CHEAP)

    campaign.config["studies"]["other"] = {"runs": 3, "fixed": {"k": 0.3}}
    assert campaign.run() == {"other": 3} and len(campaign.tables[FINE]) == 5


def test_the_plan_asks_for_more_fine_runs_if_the_old_ones_miss_the_law():
    Path("old.csv").write_text("q,k\n" + "".join(f"{70 + 7 * n},0.{70 + n}\n" for n in range(10)))
    campaign = Rounds(old={"design": {"kind": "points", "file": "old.csv"}})
    campaign.run()
    campaign.config["studies"] = both(runs=10, coarse_runs=30).config["studies"]
    [offer] = (text for text in offers(campaign.plan().study("s")) if "fine runs" in text)
    assert "lowest 50% of the law of k" in offer and "`runs: 15`" in offer


def test_an_edit_of_the_coarse_model_repeats_no_fine_run_and_outdates_the_results():
    campaign = both()
    campaign.run()
    plan = campaign.plan().study("s")
    write_json(Path("results/s", BASIS), basis_of(plan.study, plan.case, plan.coarse.case))
    Path("results/s/runs.csv").touch()
    campaign.config["studies"]["s"]["coarse"]["model"]["constants"] = {"fails_above": 2}
    [change] = changes_since_results(campaign.plan(), "s")
    assert change.endswith("of the coarse model")
    assert campaign.run() == {CHEAP: 16}


def test_rounds_keep_within_both_counts_whatever_mesh_they_favour():
    campaign = both(runs=9, coarse_runs=30, design={"kind": "adaptive"})
    sizes = [round_.runs for round_ in campaign.plan().study("s").open_rounds]
    assert sizes[0] == 0 and sum(sizes) == 8
    assert campaign.run() == {FINE: 9, CHEAP: 30}
    assert campaign.points(FINE) < campaign.points(CHEAP)


def test_either_mesh_can_be_a_table():
    rows = np.random.default_rng(0).uniform([60, 0, 0], [170, 1, 9], (12, 3))
    np.savetxt("t.csv", rows, delimiter=",", header="q,k,y", comments="")
    table = {"kind": "table", "file": "t.csv"}
    whole = {"kind": "python", **COARSE}
    campaign = Rounds(
        s={"runs": 4, "coarse": {"model": table}},
        t={"runs": 4, "model": table, "coarse": {"runs": 10, "model": whole}},
    )
    assert campaign.run() == {"s": 4, "t (coarse)": 10}
    assert campaign.points("s") < campaign.points("s (coarse)")
    assert campaign.points("t") < campaign.points("t (coarse)")


def test_failed_coarse_runs_stop_the_study_before_its_fine_runs():
    campaign = both()
    campaign.config["studies"]["s"]["coarse"]["model"]["constants"] = {"fails_above": 0.8}
    with pytest.raises(OverbankError, match=r"(?s)3 of 16 coarse runs.*too long.*`coarse.model`"):
        campaign.run()
    assert campaign.started[FINE] == 1
    status = {
        line["study"]: line for line in json.loads(said_by(show_status, as_json=True))["studies"]
    }
    assert (status[FINE]["waiting"], status[CHEAP]["failed"]) == (3, 3)
    assert "again: 3." in said_by(retry, study="s")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"coarse": {"runs": 30}}, "s.coarse: .* coarser version of a python model"),
        ({"coarse": {"model": {"functoin": "x"}}}, "s.coarse.model: .*Did you mean 'function'"),
        ({"coarse": {"model": {"function": "model.py:fine"}}}, "the same runs as the study's own"),
        ({"coarse": {"model": {"function": "none.py:f"}}}, "s.coarse: .*none.py"),
        ({"coarse": {"model": {"kind": "table", "file": "none.csv"}}}, "s.coarse: .*none.csv"),
        ({"coarse": {"model": COARSE, "runs": 7}, "runs": 9}, "7 runs are fewer than the 9 fine"),
        ({"coarse": {"model": COARSE, "runs": 70}, "runs": 2}, "at least 3 fine runs"),
        ({"coarse": {"model": COARSE}, "design": {"kind": "sweep"}}, "a sweep has no surrogate"),
    ],
)
def test_what_cannot_work_is_refused(entry, message):
    with pytest.raises(OverbankError, match=message):
        Rounds(s=entry).plan()


def test_each_mesh_has_its_own_ranks_time_and_line():
    campaign = both(ranks=4)
    campaign.config["model"] |= {"run_seconds": 900, "max_seconds": 5000}
    campaign.config["studies"]["s"]["coarse"]["model"]["run_seconds"] = 225
    assert campaign.plan().study("s").study.coarse.model.max_seconds is None
    lines = json.loads(said_by(show_plan, as_json=True, cores=4))["studies"]
    found = [(line["study"], line["to_do"], line["core_hours"]) for line in lines]
    assert found == [(FINE, 4, 4), (CHEAP, 16, 1)]


def test_check_compares_the_meshes_and_reuse_keeps_the_runs_of_both():
    campaign = both(ranks=2)
    campaign.run()
    said = said_by(check)
    assert "on 2 ranks" in said and "times as much as a coarse one" in said
    fine, coarse, gap = map(float, said.split("coarse - fine")[1].splitlines()[1].split()[1:])
    assert coarse == pytest.approx(0.9 * fine + 0.5, rel=1e-4) == fine + gap

    Path("model.py").write_text(MODELS + "UNUSED = 1\n")
    assert said_by(reuse).count("earlier runs are kept") == 2
    assert campaign.run() == {}


@pytest.mark.parametrize("kind", ["python", "table"])
def test_a_coarse_model_may_lack_some_outputs_but_not_all(kind):
    rows = np.random.default_rng(0).uniform([60, 0, 0], [170, 1, 9], (16, 3))
    np.savetxt("t.csv", rows, delimiter=",", header="q,k,y", comments="")
    campaign = both()
    Path("model.py").write_text(
        MODELS + "def more(x):\n    return fine(x) | dict(yy=1, wet='a', course=[1, 2])"
    )
    campaign.config["model"]["function"] = "model.py:more"
    campaign.config["outputs"] |= {"yy": {}, "wet": {"regime": True}}
    campaign.config["outputs"]["course"] = {"statistic": "series"}
    if kind == "table":
        campaign.config["studies"]["s"]["coarse"]["model"] = {"kind": "table", "file": "t.csv"}
    assert campaign.run()[FINE] == 4
    coarse = campaign.tables[CHEAP]
    assert set(coarse["status"]) == {"ok"} and coarse["y"].count() == 16
    assert coarse[["yy", "wet"]].isna().all(axis=None)
    assert kind == "table" or "gives no yy, wet, course:" in said_by(check)

    del campaign.config["outputs"]["y"]
    make_study(Path(), campaign.config)
    with pytest.raises(OverbankError, match=r"any other output.*'y'|none of the study's outputs"):
        said_by(check)


def test_a_coarse_run_fails_if_it_lacks_an_output_that_others_give():
    campaign = both(max_failed=0.5)
    Path("model.py").write_text(
        "def fine(x):\n    return dict(y=x['q'], v=1)\n"
        "def coarse(x):\n    return fine(x) if x['k'] < 0.75 else dict(y=1)"
    )
    campaign.config["outputs"]["v"] = {}
    campaign.run()
    coarse = campaign.tables[CHEAP]
    assert (coarse["status"] == "failed").tolist() == (coarse["k"] >= 0.75).tolist()
    assert coarse["y"].count() == 12


def test_check_says_whether_the_coarse_run_is_too_far_off():
    both()
    assert "close enough" in said_by(check)
    Path("model.py").write_text(MODELS.replace("0.9", "0.6"))
    assert "far off in y" in said_by(check)


def test_a_climate_study_borrows_the_runs_of_both_meshes():
    campaign = both(design={"kind": "space_filling"})
    campaign.config["analysis"] = RARE
    studies = campaign.config["studies"]
    studies["later"] = studies["s"] | {"inputs": {"q": {"times": 1.1}}}
    started = campaign.run()
    assert "later" not in started and started.get("later (coarse)", 0) <= 3
    assert campaign.points("later") == campaign.points("s") < campaign.points("later (coarse)")


def test_analysis_jobs_are_not_charged_to_the_fine_runs():
    both().plan()
    fine = Plan().study("s")
    jobs = [("simulate", fine, 8), ("simulate", fine.coarse, 4), ("surrogate", fine, 2)]
    for rule, plan, cpus in jobs:
        serves = [[plan.title, plan.case.name]]
        ledger.Entry(rule, "", cpus, serves=serves, rules=[rule], cpus=cpus, seconds=3600).save()
    lines = [line.split() for line in said_by(show_status).splitlines()[1:4]]
    assert [(line[1], line[-2]) for line in lines] == [
        ("0", "8.0"),
        ("(analysis)", "2.0"),
        ("(coarse)", "4.0"),
    ]
