"""Where fine runs go, how a round's cost is shared, and what coarse.csv and `reliable` say."""

from collections import Counter
from functools import cache

import numpy as np
import pandas as pd
import pytest
from two_meshes import SPACE, TOO_HIGH, as_runs, dyke, levels, points, study

from overbank.analysis.coarse import compare_meshes
from overbank.analysis.support import Support, gather_evidence
from overbank.design import fidelity
from overbank.design.coverage import gaps
from overbank.design.fidelity import first_fine_points, propose_both, share_budget
from overbank.laws.joint import JointLaw
from overbank.surrogates.fidelity.fit import fuse
from overbank.surrogates.fidelity.levels import fit_coarse_level, fit_level

X = points(50)
FINE, COARSE = dyke(X[:8]), dyke(X, TOO_HIGH)


@cache
def fit():
    return fuse(*levels())


@pytest.fixture
def fitted_once(monkeypatch):
    """The fits of these very runs are at hand already."""
    monkeypatch.setattr(fidelity, "fit_level", lambda *_: levels()[0])
    monkeypatch.setattr(fidelity, "fit_coarse_level", lambda *_: levels()[1])


def rows_in(x, pool):
    return [int(np.flatnonzero((pool == row).all(axis=1))[0]) for row in x]


def test_the_first_fine_runs_are_new_twins_in_both_regimes():
    rows = rows_in(first_fine_points(study(), X, COARSE, 5, seed=0, fine_x=X[:2]), X)
    assert len(set(rows)) == 5
    assert min(rows) >= 2
    assert set(COARSE.breached[rows]) == {"0", "1"}
    assert COARSE.margin[rows].abs().min() < 0.15


def test_there_are_no_more_fine_points_than_free_coarse_ones():
    assert sorted(rows_in(first_fine_points(study(), X[:5], COARSE[:5], 9, 0, X[:2]), X)) == [
        2,
        3,
        4,
    ]


def test_new_fine_runs_complete_old_ones_that_miss_the_law():
    old = X[X[:, 2] > 0.7][:10]
    both = np.vstack([old, first_fine_points(study(), X, COARSE, 4, 0, old)])
    assert "width" in gaps(old, points(999), SPACE.names, {})
    assert not gaps(both, points(999), SPACE.names, {}) and both[:, 2].min() < 0.2


@pytest.mark.slow
def test_rounds_step_along_to_a_boundary_that_lies_far_from_the_coarse_one():
    def model(x, crest):
        level = x[:, 1] + 0.3 * x[:, 2]
        return pd.DataFrame({"depth": level, "breached": np.where(level > crest, "1", "0")})

    outputs = {name: study().outputs[name] for name in ("depth", "breached")}
    unmeasured, coarse = study().model_copy(update={"outputs": outputs}), model(X, 0.7)
    x = X[np.argsort(np.abs(coarse.depth - 0.68))[:6]]
    one_sided = fuse(
        fit_level(x, model(x, 1.0), outputs, SPACE), fit_coarse_level(X, coarse, outputs, SPACE)
    ).surrogate
    assert 0.1 < one_sided.regime_probabilities(np.array([[0.5, 0.85, 0.5]]))[0, 1] < 0.9
    for seed in range(3):
        new = propose_both(unmeasured, (x, model(x, 1.0)), (X, coarse), 3, 0, 1.0, seed)[0]
        x = np.vstack([x, new])
    depth = model(x, 1.0).depth
    assert depth[depth > 1].min() - depth[depth < 1].max() < 0.1
    assert depth.min() < 0.4


def test_the_budget_follows_the_gain_for_its_cost():
    # At the optimum, the runs stand as √(V n / cost): here 1 to 10, from 10 and 60.
    assert share_budget((1.0, 5 / 3), (10, 60), budget=4, cost_ratio=10) == (0, 40)
    assert share_budget((1.0, 1e-4), (10, 60), budget=4, cost_ratio=10) == (4, 0)
    assert share_budget((1.0, 1.0), (10, 100), budget=4, cost_ratio=10) == (2, 20)
    assert share_budget((1e-4, 1.0), (10, 100), budget=4, cost_ratio=100) == (3, 100)


def test_a_round_keeps_to_its_budget(fitted_once):
    fine, coarse = propose_both(study(), (X[:8], FINE), (X, COARSE), 2, 5, 5.0, 1, anywhere=False)
    assert 2.7 < len(fine) + len(coarse) / 5 <= 3
    assert all(row >= 8 for row in rows_in(fine, X))


def test_a_table_gets_only_fine_runs(fitted_once):
    fine, coarse = propose_both(study(), (X[:8], FINE), (X, COARSE), 3, 0, 1.0, seed=1)
    assert (len(fine), len(coarse)) == (3, 0)


@pytest.mark.slow
def test_a_tail_round_aims_at_the_fine_models_event(fitted_once):
    tail = study(design={"kind": "tail"}, events={"deep": {"output": "depth", "above": 2.3}})
    fine, coarse = propose_both(tail, (X[:8], FINE), (X, COARSE), 2, 8, 4.0, seed=1)
    assert np.median(np.abs(dyke(np.vstack([fine, coarse])).depth - 2.3)) < 0.35


def test_the_table_of_the_two_meshes():
    table = compare_meshes(study(), fit().surrogate, as_runs(FINE, 100), as_runs(COARSE, 2))
    depth, breached = table.set_index("output").to_dict("index").values()
    assert depth["mean_gap"] == pytest.approx((COARSE.depth[:8] - FINE.depth).mean())
    assert depth["other_regime"] == (COARSE.breached[:8] != FINE.breached).sum()
    assert (depth["twins"], depth["cost_ratio"], breached["weight"]) == (8, 50, 1)
    errors = fit().predictions["kfold"][0][:, 0] - FINE.depth
    assert depth["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert depth["rmse"] < depth["rmse_fine_alone"]
    dear = compare_meshes(study(), fit().surrogate, as_runs(FINE, 1), as_runs(COARSE, 1e4))
    cheap = compare_meshes(study(), fit().surrogate, as_runs(FINE, 1e6), as_runs(COARSE, 1))
    assert (dear["next"][0], cheap["next"][0]) == ("fine", "coarse")


def caution(found, table):
    predicted = found.predictions["kfold"][0][:, 0]
    predictions = pd.DataFrame({"method": "kfold", "predicted": predicted})
    evidence = gather_evidence(study(), found.surrogate, as_runs(table, 1), predictions, Counter())
    return Support(study(), found.surrogate, evidence, JointLaw(study())).of_surrogate("depth")


def test_coarse_runs_cover_the_law_but_only_fine_ones_show_the_gap():
    assert caution(levels()[0].fit, FINE)
    assert not caution(fit(), FINE)
    intact = X[dyke(X).breached == "0"][:6]
    fine = fit_level(intact, dyke(intact), study().outputs, levels()[0].training.space)
    assert "no fine run has breached = 1" in caution(fuse(fine, levels()[1]), dyke(intact))
