"""One surrogate from fine and coarse runs, against models known in closed form."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from two_meshes import OUTPUTS, SPACE, TOO_HIGH, dyke, levels, points

from overbank.api import Surrogate, analyse_runs, fit_surrogate, joint_law
from overbank.config.outputs import Output
from overbank.errors import OverbankError
from overbank.surrogates.fidelity.fit import fuse
from overbank.surrogates.fidelity.levels import fit_coarse_level, fit_level
from overbank.surrogates.fidelity.sources import points_of
from overbank.surrogates.kriging_surrogate import KrigingSurrogate
from overbank.surrogates.space import Space

X = points(500, seed=9)
TRUTH = dyke(X)
PLANE = Space({"a": (0.0, 1.0), "b": (0.0, 1.0)}, {})
AT = points(300, seed=9, inputs=2)


@cache
def fused():
    return fuse(*levels()).surrogate


def rmse(surrogate, x, y, column=0):
    return np.sqrt(np.mean((surrogate.predict(x)[0][:, column] - y) ** 2))


def wavy(x):
    return np.sin(7 * x[:, 0]) * np.cos(4 * x[:, 1]) + x[:, 1]


def on_plane(fine, coarse, runs=6, output=None, twins=True):
    """The surrogates of the fine runs alone and of both, for two functions of two inputs."""
    x, outputs = points(40, inputs=2), {"y": output or Output()}
    few = x[:runs] if twins else points(runs, seed=5, inputs=2)
    alone = fit_level(few, {"y": fine(few)}, outputs, PLANE)
    cheap = fit_coarse_level(x, {"y": coarse(x)}, outputs, PLANE)
    return alone.surrogate, fuse(alone, cheap).surrogate


def test_both_sets_of_runs_beat_either():
    both = rmse(fused(), X, TRUTH.depth)
    assert all(both < 0.4 * rmse(level.surrogate, X, TRUTH.depth) for level in levels())
    assert fused().coarse_weights == {"depth": 1, "breached": 1}


def test_the_boundary_moves_to_where_the_fine_model_breaches():
    def wrong(surrogate):
        return np.mean(surrogate.labels_of("breached")[surrogate.respond(X)[1]] != TRUTH.breached)

    assert wrong(levels()[1].surrogate) > 0.05
    assert wrong(fused()) < 0.01


def test_paths_agree_with_the_stated_deviations_and_hold_the_truth():
    values, regimes = fused().paths(300, seed=1)(X)
    mean, sd = fused().predict(X)
    assert np.median(np.abs(values.mean(axis=0) - mean) / sd) < 0.3
    assert 0.9 < np.median(values.std(axis=0) / sd) < 1.4  # Student's law adds a fifth
    assert np.abs((regimes == 1).mean(axis=0) - fused().regime_probabilities(X)[:, 1]).max() < 0.2
    low, high = np.quantile(values[..., 0], [0.05, 0.95], axis=0)
    assert np.mean((low <= TRUTH.depth) & (TRUTH.depth <= high)) > 0.85
    assert np.allclose(fused().paths(300, seed=1)(X[:7])[0], values[:, :7], atol=1e-4)


def test_a_stored_or_narrowed_surrogate_answers_alike(tmp_path):
    fused().save(tmp_path / "s.nc")
    for other in KrigingSurrogate.load(tmp_path / "s.nc"), fused().only(["depth"]), fused().trend():
        assert np.allclose(other.predict(X), fused().predict(X))
    assert np.array_equal(fused().only([]).respond(X)[1], fused().respond(X)[1])
    values, regimes = fused().draw(X, np.random.default_rng(0))
    same = regimes == fused().respond(X)[1]
    assert same.mean() > 0.95
    assert np.allclose(values[same], fused().respond(X)[0][same], atol=0.01)


def test_checking_runs_widen_the_deviations():
    wider = fused().widened_by(X[:10], TRUTH[["depth"]].to_numpy()[:10] + 1)
    assert np.median(wider.predict(X)[1] / fused().predict(X)[1]) > 3


def test_four_fine_runs_that_never_breach_borrow_the_breach():
    coarse = levels()[1]
    x = coarse.x[dyke(coarse.x).breached == "0"][:4]
    surrogate = fuse(fit_level(x, dyke(x), OUTPUTS, SPACE), coarse).surrogate
    assert surrogate.labels == {"breached": ["0", "1"]}
    assert rmse(surrogate, X, TRUTH.depth) < 0.6 * rmse(coarse.surrogate, X, TRUTH.depth)


@pytest.mark.slow
def test_a_coarse_model_may_lack_an_output_and_the_regime():
    x, outputs = points(30), OUTPUTS | {"width2": Output(), "wave": Output()}

    def with_more(table):
        return table.assign(width2=table.width**2, wave=wavy(table.to_numpy()[:, :2].astype(float)))

    fine = fit_level(x[:8], with_more(dyke(x[:8])), outputs, SPACE)
    table = with_more(dyke(x, TOO_HIGH))[["wave"]].assign(depth=np.nan, breached="")
    surrogate = fuse(fine, fit_coarse_level(x, table, outputs, SPACE)).surrogate
    assert surrogate.coarse_weights == {"depth": 0, "width2": 0, "wave": 1, "breached": 0}
    assert np.allclose(surrogate.predict(X)[0][:, :2], fine.surrogate.predict(X)[0][:, :2])
    assert np.isfinite(surrogate.paths(3, 0)(X)[0]).all()


def test_a_coarse_table_in_other_units_and_of_opposite_sign_helps_without_twins():
    alone, both = on_plane(
        lambda x: 2 + wavy(x), lambda x: -328 * wavy(x), output=Output(min=0), twins=False
    )
    assert rmse(both, AT, 2 + wavy(AT)) < 0.1 * rmse(alone, AT, 2 + wavy(AT))


def test_coarse_runs_of_something_else_are_dropped():
    alone, both = on_plane(lambda x: x[:, 0] + x[:, 1] ** 2, wavy, runs=10)
    assert both is alone


def test_a_gap_that_is_constant_at_the_fine_runs_is_in_doubt_far_from_them():
    x, outputs = points(40, inputs=2), {"y": Output()}
    few = x[x[:, 0] < 0.4][:6]
    fine = fit_level(few, {"y": np.exp(few.sum(axis=1)) + 0.1}, outputs, PLANE)
    both = fuse(fine, fit_coarse_level(x, {"y": np.exp(x.sum(axis=1))}, outputs, PLANE)).surrogate
    at = np.array([few[0], [0.6, few[0, 1]], [0.9, few[0, 1]]])
    for sds in both.predict(at)[1][:, 0], both.paths(200, 0)(at)[0].std(axis=0)[:, 0]:
        assert sds[0] < 0.01 and 0.05 < sds[1] < 0.6 * sds[2]


@pytest.mark.slow
def test_coarse_labels_are_spelt_as_the_fine_ones():
    coarse = dyke(points(30)).assign(breached=lambda table: table.breached.astype(float))
    fine = coarse[:6].assign(breached=coarse.breached[:6] > 0)
    outputs = {"breached": {"regime": True}}
    surrogate = fit_surrogate(fine, fine, outputs, SPACE.ranges, coarse=coarse)
    assert surrogate.coarse_weights == {"breached": 1}
    assert surrogate.labels == {"breached": ["False", "True"]}


def test_a_gap_does_not_wet_dry_ground():
    def flood(x, factor):
        return (
            factor * np.sqrt((x[:, 0] + 0.3 * np.sin(5 * x[:, 1]) - 0.5).clip(0) + 0.01)
            - factor / 10
        )

    def depth(x, factor):
        return flood(x, factor).round(12).clip(0)

    both = on_plane(lambda x: depth(x, 1.1), lambda x: depth(x, 1), 7, Output(min=0))[1]
    dry = AT[:, 0] + 0.3 * np.sin(5 * AT[:, 1]) < 0.35
    assert both.coarse_weights["y"] > 0.5
    assert np.mean(both.respond(AT[dry])[0] == 0) > 0.95
    # An error of the gap that did not fade would wet half of the paths.
    assert np.mean(both.paths(50, 0)(AT[dry])[0] == 0) > 0.75


@pytest.mark.parametrize("scale", [0.0, 4.0, -2.0])
def test_points_come_back_from_the_unit_box(scale):
    ranges = {"bank": (0, 2), "flow": (10.0, 500.0), "gate": (0, 1)}
    space = Space(ranges, {"bank": list("abc"), "gate": list("ab")}, scales={"flow": scale})
    x = np.array([[0, 3.0, 1], [2, 77.0, 0], [1, 900.0, 1]])
    assert np.allclose(points_of(space, space.unit(x)), x)


@pytest.mark.parametrize("shared", [False, True])
def test_coarse_noise_is_passed_on_only_if_the_fine_model_shares_it(shared):
    def noisy(x):
        return 2 * x[:, 0] + x[:, 1] + 0.15 * np.sin(1e5 * x[:, 0])

    def fine(x):
        return 0.3 + (noisy(x) if shared else 2 * x[:, 0] + x[:, 1]) + 0.02 * wavy(x)

    x, outputs = points(40, inputs=2), {"y": Output()}
    alone = fit_level(x[:5], {"y": fine(x[:5])}, outputs, PLANE)
    both = fuse(alone, fit_coarse_level(x, {"y": noisy(x)}, outputs, PLANE)).surrogate
    scatter = np.std(both.draw(AT, np.random.default_rng(0))[0] - both.respond(AT)[0])
    assert scatter > 0.05 if shared else scatter < 0.03


@pytest.mark.slow
def test_a_jump_that_nobody_declared_is_corrected_on_each_side():
    x, outputs = points(90), {"depth": Output()}
    fine = fit_level(x[:10], dyke(x[:10]), outputs, SPACE)
    coarse = fit_coarse_level(x, dyke(x, TOO_HIGH / 2), outputs, SPACE)
    both = fuse(fine, coarse).surrogate
    assert len(both.regimes) == 2
    errors = [np.abs(s.respond(X)[0][:, 0] - TRUTH.depth) for s in (both, coarse.surrogate)]
    assert np.median(errors[0]) < 0.2 * np.median(errors[1])


def test_the_python_api_takes_coarse_runs_and_names_their_faults(tmp_path):
    x = pd.DataFrame(points(24, inputs=2), columns=["b", "a"])
    coarse = x.assign(y=np.sin(5 * x.a) + x.b)
    fine = coarse[:5].assign(y=coarse.y[:5] + 0.5)
    fit_surrogate(fine, fine, "y", PLANE.ranges, coarse=coarse).save(tmp_path / "s.nc")
    surrogate = Surrogate.load(tmp_path / "s.nc")
    assert surrogate.coarse_weights == {"y": 1}
    assert surrogate.predict({"a": 0.4, "b": 0.7})[0] == pytest.approx(np.sin(2) + 1.2, abs=0.02)
    faults = {"none of the outputs": x, "one data frame": 3, "at least 3 runs": coarse[:2]}
    for message, given in faults.items():
        with pytest.raises(OverbankError, match=f"coarse: .*{message}"):
            fit_surrogate(fine, fine, "y", PLANE.ranges, coarse=given)


def polder(x, too_low=0.0):
    """It fills by half a metre as soon as the river passes its crest."""
    head = 2 * x[:, 0] + 0.3 * x[:, 1] - 1.2 - too_low
    return {"polder": (head > 0) * (0.5 + 0.8 * head), "breached": np.where(head > 0, "1", "0")}


@pytest.mark.parametrize("is_declared", [False, True])
def test_a_polder_that_the_coarse_model_fills_late_has_its_whole_depth_at_once(is_declared):
    outputs = {"polder": Output(min=0)} | ({"breached": Output(regime=True)} if is_declared else {})
    x = points(60, inputs=2)
    fine = fit_level(x[:20], polder(x[:20]), outputs, PLANE)
    both = fuse(fine, fit_coarse_level(x, polder(x, 0.55), outputs, PLANE)).surrogate
    found, truth = both.respond(AT)[0][:, 0], polder(AT)["polder"]
    agree = (found > 0) == (truth > 0)
    assert agree.mean() > 0.95
    assert found[agree] == pytest.approx(truth[agree], abs=0.02)


def test_a_crowd_of_wet_fine_runs_is_never_taken_for_the_dry_side():
    """A tail design crowds its runs where the coarse model has not yet filled."""
    coarse_x, outputs = points(60, inputs=2), {"polder": Output(min=0)}
    crowd = points(8, seed=1, inputs=2)
    crowd[:, 0] = 0.65 + 0.01 * crowd[:, 0] - 0.15 * crowd[:, 1]
    x = np.vstack([coarse_x[:12], crowd])
    coarse = fit_coarse_level(coarse_x, polder(coarse_x, 0.55), outputs, PLANE)
    both = fuse(fit_level(x, polder(x), outputs, PLANE), coarse).surrogate
    assert both.respond(x)[0][:, 0] == pytest.approx(polder(x)["polder"], abs=0.02)


def overbank(x, ground, power=1.0):
    """The depth on ground at this height, under a level that rises from 0 to about 5 m."""
    return (3 * x[:, 0] * (1 + 0.3 * np.sin(5 * x[:, 1])) + x[:, 1] - ground).clip(0) ** power


@pytest.mark.parametrize(("coarse_ground", "bound"), [(1.0, 0), (1.0, None), (1.9, 0), (1.9, None)])
def test_the_waters_edge_moves_with_the_gap(coarse_ground, bound):
    models = (lambda x: overbank(x, 1.5), lambda x: overbank(x, coarse_ground))
    both = on_plane(*models, runs=10, output=Output(min=bound))[1]
    depths, truth = both.respond(AT)[0][:, 0], overbank(AT, 1.5)
    assert np.abs(depths - truth).max() < 0.03
    assert np.mean((depths > 0) == (truth > 0)) > 0.98
    far_from_it = overbank(AT, 1.0) == 0
    assert not both.predict(AT[far_from_it])[1].any()


@pytest.mark.parametrize(("coarse_ground", "power"), [(1.2, 1.5), (1.7, 0.5)])
def test_the_edge_keeps_its_shape_as_it_moves(coarse_ground, power, tmp_path):
    models = (lambda x: overbank(x, 2.0, power), lambda x: overbank(x, coarse_ground, power))
    on_plane(*models, runs=14, output=Output(min=0))[1].save(tmp_path / "s.nc")
    both, truth = KrigingSurrogate.load(tmp_path / "s.nc"), overbank(AT, 2.0, power)
    assert both.respond(AT)[0][:, 0] == pytest.approx(truth, abs=0.02)
    assert both.predict(AT)[0][:, 0] == pytest.approx(truth, abs=0.02)
    assert np.median(both.paths(21, 0)(AT)[0][..., 0], axis=0) == pytest.approx(truth, abs=0.15)


def test_fading_never_keeps_a_correction_from_drying_the_ground():
    blend = replace(fused().predictor.blends[0], levels=np.zeros(1), fade=1.0)
    coarse, corrected = np.array([0.0, 0.2, 0.2, 0.2, 2]), np.array([0.3, 0.05, 0.7, -0.5, 2.4])
    assert blend.faded(0, corrected, coarse) == pytest.approx([0, 0.05, 0.3, -0.1, 2.4])


@pytest.mark.parametrize(("fine_film", "coarse_film"), [(0, 0.005), (0.005, 0)])
def test_a_film_in_one_model_does_not_hide_the_waters_edge(fine_film, coarse_film):
    def model(ground, film):
        return lambda x: overbank(x, ground) + film * (1 + x[:, 1])

    both = on_plane(model(1.7, fine_film), model(2.0, coarse_film), 12, Output(min=0))[1]
    assert rmse(both, AT, model(1.7, fine_film)(AT)) < 0.02


def test_a_table_of_coarse_runs_need_not_keep_to_the_bounds():
    coarse = pd.DataFrame(points(40, inputs=2), columns=["a", "b"])
    fine = coarse[:8].assign(y=wavy(coarse.to_numpy()[:8]) + 2)
    law = joint_law({name: {"law": "uniform", "min": 0, "max": 1} for name in "ab"})
    coarse["y"] = -100 * (wavy(coarse.to_numpy()) + 2)
    found = analyse_runs(fine, law, {"y": {"min": 0}}, coarse=coarse)
    assert found.surrogate.coarse_weights == {"y": 1}
