"""Reliable results are right, on problems that invite narrow intervals and wrong values."""

import shutil

import numpy as np
import pandas as pd
import pytest
from analysis_cases import NORMAL, UNIT, box_points, pair, study_of
from in_process import analyse, dependent_rows, designed, holds
from problems import Problem
from scipy import stats
from support import ROOT, call, reference_data

from overbank.analysis.events import proposal_for
from overbank.analysis.indices import SampleBudget, estimate_indices
from overbank.laws.joint import JointLaw
from overbank.surrogates.kriging_surrogate import KrigingSurrogate

WIDE = NORMAL | {"range": [-6.5, 6.5]}
LOGNORMAL = {"law": "lognormal", "meanlog": 0, "sdlog": 2}


def test_a_wide_log_normal_input_gets_its_index(tmp_path):
    study = study_of({"a": LOGNORMAL, "b": UNIT}, outputs={"y": {}})

    def model(a, b):
        return {"y": np.log(a) + 6**0.5 * b}  # variances 4 and 0.5

    read = analyse(tmp_path, study, model, designed(study, 20), "sensitivity")
    first = read("indices").query("`index` == 'first'")
    assert first["value"].tolist() == pytest.approx([8 / 9, 1 / 9], abs=0.01)
    assert first["reliable"].all()


def test_a_model_that_is_linear_in_a_skewed_input_keeps_its_straight_scale(tmp_path):
    study = study_of({"a": LOGNORMAL | {"sdlog": 1}, "b": UNIT}, outputs={"y": {}})
    analyse(tmp_path, study, lambda a, b: {"y": a - 9 * b}, designed(study, 20))
    x = JointLaw(study).sample(1000, 0)
    predicted = KrigingSurrogate.load(tmp_path / "surrogate.nc").predict(x)[0][:, 0]
    assert predicted == pytest.approx(x[:, 0] - 9 * x[:, 1], abs=0.05)


def test_runs_spread_evenly_do_not_cover_a_skewed_law(tmp_path):
    study = study_of({"a": LOGNORMAL, "b": UNIT}, outputs={"y": {}})
    x = box_points(study, 40, 0)
    read = analyse(tmp_path, study, lambda a, b: {"y": np.log(a) + b}, x, "uncertainty")
    assert read("quantiles")["caution"].str.contains("lowest 50% of the law of a").all()


@pytest.mark.parametrize("dependence", [[], [pair("a", "b", "gaussian", 0.5)]])
def test_constraints_do_not_shrink_a_rare_event(tmp_path, dependence):
    # By symmetry, neither constraint changes the law of the sum.
    spread = np.sqrt(4 + len(dependence))
    study = study_of(
        dict.fromkeys("abcd", WIDE),
        constraints=["a < b", "c < d"],
        dependence=dependence,
        outputs={"y": {}},
        events={"rare": {"output": "y", "above": spread * stats.norm.isf(1e-5)}},
    )
    read = analyse(
        tmp_path, study, lambda *x: {"y": np.sum(x, axis=0)}, designed(study, 40), "uncertainty"
    )
    [event] = read("events").itertuples()
    assert event.value == pytest.approx(1e-5, rel=0.1)
    assert event.reliable


def test_effects_on_a_rare_event_under_a_constraint(tmp_path):
    """Against a sum over a grid. With `a` held high, hardly any fresh `b` meets the constraint."""
    event = {"output": "y", "above": 2.0}
    study = study_of(
        dict.fromkeys("ab", WIDE), constraints=["a < b"], outputs={"y": {}}, events={"e": event}
    )
    analyse(tmp_path, study, lambda a, b: {"y": (a + b) / 2}, designed(study, 20))
    surrogate, law = KrigingSurrogate.load(tmp_path / "surrogate.nc"), JointLaw(study)
    proposal = proposal_for(study.events["e"], surrogate, law, 0)
    found = estimate_indices(
        lambda x: (x.mean(axis=1, keepdims=True) > 2) * 1.0,
        law,
        0,
        SampleBudget(4096, 8192),
        proposal=proposal,
    )
    a, b = np.meshgrid(*[np.linspace(-6, 7, 1300)] * 2, indexing="ij")
    mass = stats.norm.pdf(a) * stats.norm.pdf(b) * (a < b)
    mass, happens = mass / mass.sum(), (a + b) / 2 > 2
    chance = mass[happens].sum()
    first = [
        ((mass * happens).sum(axis) ** 2 / np.fmax(mass.sum(axis), 1e-300)).sum() for axis in (1, 0)
    ]
    exact = (np.array(first) - chance**2) / (chance - chance**2)
    assert found.first[:, 0] == pytest.approx(exact, abs=0.02)


def test_a_regime_that_no_run_reached_spoils_tails_and_indices(tmp_path):
    study = study_of(dict.fromkeys("ab", UNIT), outputs={"y": {}, "breached": {"regime": True}})

    def model(a, b):
        return {"y": a + b, "breached": 0}

    read = analyse(tmp_path, study, model, designed(study, 60), "uncertainty", "sensitivity")
    quantiles = read("quantiles").set_index("probability")
    assert quantiles["reliable"].to_dict() == {0.05: 0, 0.2: 1, 0.5: 1, 0.95: 0, 0.99: 0}
    assert "breached was always 0" in quantiles.loc[0.99, "caution"]
    assert not read("indices")["reliable"].any()


def test_checking_runs_that_disagree_change_the_flags(tmp_path):
    study = study_of(dict.fromkeys("ab", UNIT), outputs={"y": {}})
    checks = np.random.default_rng(0).random((20, 2))

    def model(a, b):  # a ripple that the design happens to miss
        return {"y": a + b + 0.6 * np.isin(a, checks[:, 0]) * np.sin(40 * a)}

    read = analyse(tmp_path, study, model, designed(study, 20), "uncertainty", checks=checks)
    assert read("quantiles")["caution"].str.contains("poor on the checking runs").all()
    assert read("accuracy")["q2_checks"].item() < 0.7 < read("accuracy")["q2_weighted"].item()


def run_fault(name, folder, *targets):
    shutil.copytree(reference_data(f"faults/studies/{name}"), folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    shutil.copy(ROOT / "Snakefile", folder)
    call(folder, "snakemake", *(f"results/s/{target}.csv" for target in targets), "--cores", 1)
    return lambda target: dependent_rows(folder / f"results/s/{target}.csv")


def test_the_log_uniform_study(tmp_path):
    read = run_fault("loguniform", tmp_path / "study", "quantiles", "indices")
    indices = read("indices").set_index(["index", "input"])
    rows = {
        1.85: read("quantiles").set_index("probability").loc[0.5],
        0.738: indices.loc["first", "x00"],
        0.191: indices.loc["total", "x01"],
    }
    for truth, row in rows.items():
        assert row["reliable"] and holds(row, truth, slack=0.005)
        assert row["value"] == pytest.approx(truth, rel=0.1)


def test_the_constrained_study(tmp_path):
    [value] = run_fault("constraint", tmp_path / "study", "events")("events")["value"]
    assert value == pytest.approx(1e-4, rel=0.1)


def test_the_study_whose_breach_is_rare(tmp_path):
    read = run_fault("breach", tmp_path / "study", "events")
    quantiles = read("quantiles").set_index("probability")
    rows = {0.0103: read("events").iloc[0], 3.26: quantiles.loc[0.995], 3.87: quantiles.loc[0.999]}
    assert all(holds(row, truth) or not row["reliable"] for truth, row in rows.items())


def test_the_study_that_fails_beyond_its_range(tmp_path):
    event = run_fault("beyond_range", tmp_path / "study", "events")("events").iloc[0]
    assert holds(event, 1.1e-4) and not event["reliable"]
    assert "outside the runs' ranges" in event["caution"]
    assert "inflow `range: [" in call(tmp_path / "study", "overbank", "plan").stdout


@pytest.mark.slow
def test_a_slice_of_the_benchmark(tmp_path):
    """One small problem of each law; benchmarks/reliability.py has the full count."""
    small = {}
    for problem in map(Problem, range(5000, 5240, 5)):
        if problem.size <= 4:
            small.setdefault(problem.law, problem)
    rows = pd.concat(p.solve(tmp_path, p.truths(2**19, 2**13)) for p in small.values())
    reliable = rows[rows["reliable"]]
    assert len(small) == 6 and len(reliable) > len(rows) / 2
    assert reliable["covered"].mean() >= 0.8
    assert reliable["gross"].sum() <= 1
