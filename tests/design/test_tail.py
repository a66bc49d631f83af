"""Where a tail design puts its runs, how far its ranges go, and what its results are worth."""

import numpy as np
import pytest
from analysis_cases import NORMAL, UNIT
from in_process import designed
from rare_problems import PROBLEMS, RareProblem, event_row, normal, tail_design
from scipy import stats

from overbank.config.study import Study
from overbank.design.domain import with_domain
from overbank.design.reach import impossible_share
from overbank.design.spread import spread_name
from overbank.design.tail import propose
from overbank.design.tail_rounds import round_sizes
from overbank.design.tail_scouts import Lookout
from overbank.laws.cross_entropy import cross_entropy_proposal
from overbank.laws.joint import JointLaw
from overbank.laws.margins import default_range
from overbank.laws.sampling import NormalSequence
from overbank.surrogates.fit import Training
from overbank.surrogates.space import Space

GEV = {"law": "gev", "location": 800, "scale": 200, "shape": 0.1}
PLANE = RareProblem([NORMAL] * 2, lambda a, b: 5 - 0.6 * a - 0.8 * b, stats.norm.sf(5))


def hazard(inputs, periods=(10_000,), **blocks):
    analysis = {"floods_per_year": 1, "return_periods": list(periods)} | blocks.pop("analysis", {})
    usual = {"outputs": {"y": {}}, "design": {"kind": "tail"}, "analysis": analysis}
    return with_domain(Study(inputs=inputs, **usual | blocks))


@pytest.mark.parametrize("inputs", [1, 3, 20])
@pytest.mark.parametrize("runs", [2, 6, 12, 60, 200, 5000])
def test_rounds_add_up(runs, inputs):
    sizes = round_sizes(runs, inputs)
    assert sum(sizes) == runs and len(sizes) <= 10 and min(sizes) > 0
    assert round_sizes(30, inputs, initial=10, round_runs=8) == [10, 8, 8, 4]


def test_ranges_move_only_for_rare_results():
    events = {"e": {"output": "y", "above": 1}}
    usual = with_domain(Study(inputs={"q": GEV}, outputs={"y": {}}, events=events))
    assert usual.ranges["q"] == default_range(usual.inputs["q"])
    study = hazard({"q": GEV, "k": UNIT, "z": NORMAL | {"range": [-1, 1]}}, [1e6])
    assert 1e-9 < stats.genextreme(-0.1, 800, 200).sf(study.ranges["q"][1]) < 1e-7
    assert study.ranges["k"] == (0, 1) and study.ranges["z"] == (-1, 1)
    assert spread_name(hazard({"q": GEV})) != spread_name(usual)


def test_ranges_reach_plausible_tails_but_not_absurd_floods():
    tops = [
        hazard({"q": GEV | {"errors": {"shape": error}}}).ranges["q"][1] for error in (0.1, 0.5)
    ]
    law = stats.genextreme(-0.1, 800, 200)
    assert tops[0] == pytest.approx(stats.genextreme(-0.275, 800, 200).isf(1e-4 / 3), rel=0.15)
    assert tops[1] == pytest.approx(law.median() + 10 * (law.isf(1e-4) - law.median()))


def test_a_positive_input_stays_positive():
    study = hazard({"friction": normal(30, 7)}, [1e6])
    assert study.ranges["friction"][0] > 0
    assert impossible_share(study, study.ranges) == pytest.approx(stats.norm.cdf(-29 / 7), rel=0.1)


@pytest.mark.parametrize("name", ["four far branches", "RP110", "RP111"])
def test_the_proposal_keeps_every_region(name):
    problem, rng = PROBLEMS[name], np.random.default_rng(0)
    law = JointLaw(problem.study())
    proposal = cross_entropy_proposal(lambda x: -problem.model(*x.T), law, rng)
    noise = proposal.shift(NormalSequence(2, rng).take(2**15), rng)
    mass = proposal.weights(noise) * (problem.model(*noise.T) < 0) / problem.truth
    assert mass.mean() == pytest.approx(1, abs=0.05)
    assert mass.std() / len(mass) ** 0.5 < 0.025


def test_a_rare_event_is_right_and_reliable_and_the_design_stops():
    study = PLANE.study(runs=60)
    x = tail_design(study, PLANE.table, precision=0.1)
    row = event_row(study, PLANE.table, x)
    assert len(x) < 45 and row["caution"] == ""
    assert row["value"] == pytest.approx(PLANE.truth, rel=0.05)


def test_a_rare_event_that_the_runs_near_it_mispredict_is_not_reliable():
    def rough(a, b):
        return {"g": PLANE.model(a, b) + 0.7 * np.sin(1e3 * a)}

    study, rng = PLANE.study(), np.random.default_rng(0)
    x = np.vstack([designed(study, 10), rng.normal([3, 4], 0.5, (9, 2))])
    assert "runs near this level are mispredicted" in event_row(study, rough, x)["caution"]


def test_scouts_meet_a_region_that_nothing_hints_at():
    study = PLANE.study()
    x = np.random.default_rng(0).normal(size=(10, 2))
    scouts = Lookout(study, x, 1e-5, 0).scouts(8, lambda points: np.ones(len(points)))
    angles = np.linspace(0, 2 * np.pi, 50)
    assert ((scouts @ [np.cos(angles), np.sin(angles)]).max(axis=0) > stats.norm.isf(1e-5)).all()


def test_runs_go_to_the_levels_of_each_output_and_of_heavy_plausible_laws():
    def placed(flow):
        outputs = {"y": {}, "low": {}}
        study = hazard({"q": flow, "z": NORMAL}, outputs=outputs, analysis={"minima": ["low"]})
        x = designed(study, 10)
        q, z = x.T
        table = {
            "y": np.log(q) + 0.1 * np.sin(q / 300 + z),
            "low": z + 0.3 * np.sin(2 * z + q / 500),
        }
        return propose(study, x, table, 16, 0).T

    level = stats.genextreme(-0.1, 800, 200).isf(1e-4)
    q, z = placed(GEV)
    assert np.sum(abs(q / level - 1) < 0.25) >= 2 and np.sum(abs(z + 3.7) < 0.6) >= 2
    assert placed(GEV | {"errors": {"shape": 0.1}})[0].max() > max(1.5 * level, q.max())


def test_runs_keep_to_ranges_constraints_and_choices_and_away_from_failures():
    inputs = {
        "a": NORMAL | {"range": [-3, 3]},
        "b": NORMAL,
        "c": {"law": "choice", "values": ["left", "middle", "right"]},
    }
    study = hazard(inputs, [1000], constraints=["a < b + 2"])
    x = designed(study, 30)
    good, failed = x[x[:, 1] < 1.5], x[x[:, 1] >= 1.5]
    table = {"y": good @ [1, 0.5, 0.2] + 0.2 * np.sin(2 * good[:, 0])}
    new = propose(study, good, table, 8, 0, failed)
    assert len(np.unique(new, axis=0)) == 8 and set(new[:, 2]) <= {0, 1, 2}
    assert (abs(new[:, 0]) <= 3).all() and (new[:, 0] < new[:, 1] + 2).all()
    assert new[:, 1].max() < 2


@pytest.mark.parametrize("runs", [0, 2, 10])
def test_with_nothing_to_learn_from_runs_spread_out_and_go_on(runs):
    study = hazard({"a": NORMAL, "b": GEV})
    new = propose(study, designed(study, 10)[:runs], {"y": np.zeros(runs)}, 6, 0, precision=0.5)
    assert len(np.unique(new, axis=0)) == 6


def test_pieces_follow_a_kink_and_are_not_found_in_noise():
    rng = np.random.default_rng(0)
    x, points = rng.random((30, 2)), rng.uniform(0.2, 0.8, (200, 2))

    def kinked(x):
        return np.maximum(x[:, 0] + x[:, 1], 3 * x[:, 0] - x[:, 1] ** 2)

    def fitted(y):
        space = Space(dict.fromkeys("ab", (0, 1)), {})
        training = Training(x, {"y": y}, hazard({"a": UNIT}).outputs, space, "piecewise")
        return training.pipeline.fit(training.runs)

    assert fitted(kinked(x)).respond(points)[0][:, 0] == pytest.approx(kinked(points), abs=0.01)
    assert not fitted(x[:, 0] + rng.normal(0, 0.2, 30)).regimes.labels
