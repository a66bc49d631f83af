"""The default surrogate on models whose truth is known."""

import netCDF4
import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc
from support import reference_data
from threadpoolctl import threadpool_limits

from overbank.config.outputs import Output
from overbank.errors import OverbankError
from overbank.surrogates import fit
from overbank.surrogates.fit import Training, fit_surrogate
from overbank.surrogates.kriging_surrogate import KrigingSurrogate
from overbank.surrogates.regimes.floors import off_the_floor
from overbank.surrogates.selection import search
from overbank.surrogates.space import Space

RANGES = dict.fromkeys("abc", (0.0, 1.0))
POINTS = np.random.default_rng(7).random((1500, 3))
REGIME = Output(regime=True)


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


def design(runs, seed=0):
    return qmc.LatinHypercube(3, rng=seed).random(runs)


def fitted(model, runs, kind="auto", **outputs):
    x = design(runs) if isinstance(runs, int) else runs
    table = model(x)
    return fit_surrogate(x, table, dict.fromkeys(table, Output()) | outputs, RANGES, kind=kind)


def error(surrogate, model, name="y"):
    """RMSE as a share of the output's standard deviation."""
    truth = model(POINTS)[name]
    mean = surrogate.predict(POINTS)[0][:, surrogate.outputs.index(name)]
    return np.sqrt(np.mean((mean - truth) ** 2)) / truth.std()


def smooth(x):
    return {"y": np.sin(3 * x[:, 0] + x[:, 1]) + x[:, 2] * x[:, 0]}


def margin(x):
    return x[:, 0] + 0.5 * x[:, 1] ** 2 - 0.7


def stepped(x):
    return {"y": smooth(x)["y"] + 3 * (margin(x) > 0)}


def labelled(x):
    return stepped(x) | {"gate": np.where(margin(x) > 0, "open", "shut")}


@pytest.fixture(scope="module")
def gated():
    return fitted(labelled, 60, gate=REGIME)


def test_no_worse_than_plain_kriging_on_a_smooth_model():
    default = fitted(smooth, 30)
    assert error(default, smooth) < min(0.02, error(fitted(smooth, 30, "kriging"), smooth))
    assert default.regimes == [""]


def test_a_regime_keeps_its_jump(gated):
    values, regime = gated.respond(POINTS)
    is_open = gated.labels_of("gate")[regime] == "open"
    assert np.mean(is_open == (margin(POINTS) > 0)) > 0.93
    assert values[:, 0] == pytest.approx(smooth(POINTS)["y"] + 3 * is_open, abs=0.1)
    assert gated.q2["gate"] > 0.7


def test_regimes_beat_plain_kriging_over_designs():
    designs = [design(60, seed) for seed in range(3)]
    default = [error(fitted(labelled, x, gate=REGIME), labelled) for x in designs]
    plain = [error(fitted(stepped, x, "kriging"), stepped) for x in designs]
    assert np.mean(default) < 0.85 * np.mean(plain)


def test_predict_is_the_mean_over_regimes(gated):
    chances, means, sds = gated.predict_regimes(POINTS)
    mean, sd = gated.predict(POINTS)
    assert chances == pytest.approx(gated.regime_probabilities(POINTS))
    assert mean == pytest.approx(np.einsum("pr,rpk->pk", chances, means))
    second = np.einsum("pr,rpk->pk", chances, sds**2 + means**2)
    assert sd**2 == pytest.approx(second - mean**2, abs=1e-9)


def test_a_surrogate_of_some_outputs_answers_as_the_whole_does():
    def model(x):
        others = {"twin": 2 * stepped(x)["y"] + x[:, 2] / 9, "own": np.cos(5 * x[:, 2])}
        return {"flat": np.ones(len(x))} | labelled(x) | others

    whole = fitted(model, 40, gate=REGIME)
    for name in whole.outputs:
        some = whole.only([name])
        assert name in some.outputs
        assert len(some.outputs) <= 2
        columns = [whole.outputs.index(kept) for kept in some.outputs]
        for ours, theirs in zip(some.predict(POINTS), whole.predict(POINTS), strict=True):
            assert ours == pytest.approx(theirs[:, columns], abs=1e-6)
        assert some.paths(3, 0)(POINTS)[0].shape == (3, len(POINTS), len(columns))


def test_paths_are_functions_that_jump_and_cover_the_truth(gated):
    paths = gated.paths(200, seed=0)
    values, regimes = paths(POINTS)
    assert paths(POINTS[900:])[0] == pytest.approx(values[:, 900:], abs=0.01)
    is_open = gated.labels_of("gate")[regimes] == "open"
    assert np.quantile(np.abs(values[..., 0] - smooth(POINTS)["y"] - 3 * is_open), 0.999) < 0.3
    assert is_open.mean(axis=0) == pytest.approx(gated.regime_probabilities(POINTS)[:, 0], abs=0.2)
    low, high = np.quantile(values[..., 0], [0.05, 0.95], axis=0)
    truth = stepped(POINTS)["y"]
    assert 0.8 < np.mean((low <= truth) & (truth <= high)) < 0.995


def test_a_jump_is_found_without_a_regime_output():
    surrogate = fitted(stepped, 60)
    assert "a jump found in the runs" in surrogate.description
    assert not surrogate.labels
    assert np.median(np.abs(surrogate.respond(POINTS)[0][:, 0] - stepped(POINTS)["y"])) < 0.01


@pytest.mark.parametrize("sign", [1, -1])
def test_a_margin_locates_the_edge_though_it_saturates(gated, sign):
    def with_margin(x):
        saturated = np.where(margin(x) > 0, 0.01 + 0.05 * np.sin(40 * x[:, 2]) ** 2, margin(x))
        return labelled(x) | {"margin": sign * saturated}

    def misses(surrogate):
        return np.sum(
            surrogate.labels_of("gate")[surrogate.respond(POINTS)[1]] != labelled(POINTS)["gate"]
        )

    surrogate = fitted(with_margin, 60, gate=REGIME, margin=Output(margin_of="gate"))
    assert surrogate.outputs == ["y"]
    assert misses(surrogate) < misses(gated) / 3


@pytest.mark.parametrize("declared", [Output(min=0), Output()])
def test_dry_stays_dry(declared):
    def depths(x):
        level = smooth(x)["y"]
        return {"y": (level - 0.9).clip(0), "z": (level - 0.7).clip(0)}

    surrogate = fitted(depths, 50, y=declared, z=declared)
    assert error(surrogate, depths) < error(fitted(depths, 50, "kriging"), depths) / 4
    dry = smooth(POINTS)["y"] < 0.8
    assert np.mean(surrogate.predict(POINTS)[0][dry, 0] == 0) > 0.99
    assert surrogate.paths(20, 0)(POINTS)[0].min() == 0


def test_paths_stay_dry_at_the_dry_runs_of_a_polder_that_fills_up():
    def depths(x):
        return {"y": (40 * (x[:, 0] - 0.3).clip(0) ** 2 * (1 + x[:, 1])).clip(max=3)}

    x = qmc.Halton(3, rng=3).random(40) ** [3, 1, 1]  # most floods are small
    surrogate = fit_surrogate(x, depths(x), {"y": Output(min=0)}, RANGES, seed=0)
    assert np.mean(surrogate.paths(200, 0)(x[depths(x)["y"] == 0])[0] > 0.005) < 0.005
    truth, drawn = depths(POINTS)["y"], surrogate.paths(200, 0)(POINTS)[0][..., 0]
    assert np.mean((drawn.min(axis=0) <= truth) & (truth <= drawn.max(axis=0))) > 0.95


def test_plain_kriging_respects_both_bounds():
    surrogate = fitted(
        lambda x: {"y": smooth(x)["y"].clip(0.5, 1)}, 20, "kriging", y=Output(min=0.5, max=1)
    )
    for values in (
        surrogate.predict(POINTS)[0],
        surrogate.respond(POINTS)[0],
        surrogate.paths(9, 0)(POINTS)[0],
    ):
        assert (values.min(), values.max()) == (0.5, 1)


def test_an_output_that_is_constant_in_one_regime():
    def flooded(x):
        return {"y": (margin(x) > 0) * (1 + smooth(x)["y"]), "gate": margin(x) > 0}

    surrogate = fitted(flooded, 50, gate=REGIME)
    values, regime = surrogate.respond(POINTS)
    assert values[:, 0] == pytest.approx(regime * (1 + smooth(POINTS)["y"]), abs=0.05)
    assert not values[regime == 0].any()
    values, regimes = surrogate.paths(5, 0)(POINTS)
    assert not values[regimes == 0].any() and values[regimes == 1].min() > 0.1


@pytest.mark.parametrize("kind", ["auto", "kriging"])
def test_duplicates_constants_and_extreme_scales(kind):
    def awkward(x):
        y = smooth(x)["y"]
        return {
            "tiny": 1e-6 * y,
            "huge": 1e6 * y,
            "offset": 1e6 + 1e-3 * y,
            "still": np.full(len(x), 0.1),
        }

    x = np.vstack([design(25), design(25)[:9], design(25)[:3] + 1e-8])
    scale = np.array([1e-6, 1.0, 1e6])
    ranges = {name: (0, high) for name, high in zip("abc", scale, strict=True)}
    surrogate = fit_surrogate(
        x * scale, awkward(x), dict.fromkeys(awkward(x), Output()), ranges, kind=kind
    )
    (mean, sd), truth = surrogate.predict(POINTS * scale), pd.DataFrame(awkward(POINTS))
    assert (np.sqrt(((mean - truth) ** 2).mean()) <= 0.06 * truth.std()).all()
    assert (mean[:, 3] == 0.1).all() and not sd[:, 3].any() and np.isnan(surrogate.q2["still"])
    assert (surrogate.paths(3, 0)(POINTS * scale)[0][..., 3] == 0.1).all()


def test_an_input_that_spans_decades():
    def spread_out(x):
        return np.column_stack([10 ** (12 * x[:, 0] - 6), x[:, 1:]])

    x, ranges = design(40), RANGES | {"a": (1e-6, 1e6)}
    surrogate = fit_surrogate(spread_out(x), smooth(x), {"y": Output()}, ranges)
    errors = surrogate.predict(spread_out(POINTS))[0][:, 0] - smooth(POINTS)["y"]
    assert errors.std() < 0.02


def test_a_grid_of_runs_does_not_mislead_the_choice_of_form():
    grid = np.reshape(np.meshgrid(*[np.linspace(0, 1, 4)] * 3), (3, -1)).T
    assert error(fitted(smooth, grid), smooth) < 1.05 * error(
        fitted(smooth, grid, "kriging"), smooth
    )


def test_choices_have_no_order():
    x = design(48)
    x[:, 2] = np.arange(48) % 4
    y = np.sin(3 * x[:, 0]) + np.array([0, 5, -2, 1])[x[:, 2].astype(int)]
    choices = {"c": ["north", "east", "south", "west"]}
    for kind in ("auto", "kriging"):
        surrogate = fit_surrogate(
            x, {"y": y}, {"y": Output()}, RANGES | {"c": (0, 3)}, choices, kind
        )
        mean = surrogate.predict(np.array([[0.5, 0.5, c] for c in range(4)]))[0][:, 0]
        assert mean == pytest.approx(np.sin(1.5) + np.array([0, 5, -2, 1]), abs=0.02)


def test_several_regime_outputs_with_many_rare_or_single_labels():
    def model(x):
        stage = np.digitize(x[:, 0], [0.3, 0.6, 0.98])
        return {
            "y": stage + 4 * (x[:, 1] > 0.5) + x[:, 2],
            "stage": stage,
            "side": x[:, 1] > 0.5,
            "same": ["x"] * len(x),
        }

    surrogate = fitted(model, 70, stage=REGIME, side=REGIME, same=REGIME)
    assert len(surrogate.regimes) == 8 and surrogate.regimes[3] == "1/True/x"
    assert surrogate.regime_probabilities(POINTS).sum(axis=1) == pytest.approx(1)
    for regimes in surrogate.respond(POINTS)[1], surrogate.paths(10, 0)(POINTS)[1]:
        for name in ("stage", "side"):
            assert (
                np.mean(surrogate.labels_of(name)[regimes] == model(POINTS)[name].astype(str)) > 0.9
            )
    assert error(surrogate, model) < 0.3


def test_a_yes_or_no_as_the_only_output_of_sixty_inputs():
    x = np.random.default_rng(0).random((1200, 60))
    failed = x[:, 4] + x[:, 50] > 1.1
    ranges = {f"x{i:02}": (0, 1) for i in range(60)}
    surrogate = fit_surrogate(x[:200], {"failed": failed[:200]}, {"failed": REGIME}, ranges)
    values, regime = surrogate.respond(x[200:])
    assert values.shape == (1000, 0)
    assert np.mean(regime == failed[200:]) > 0.94


@pytest.mark.parametrize("runs", [3, 4, 7])
@pytest.mark.parametrize("kind", ["auto", "kriging"])
def test_very_few_runs_give_finite_answers(runs, kind):
    surrogate = fitted(labelled, runs, kind, gate=REGIME)
    assert np.isfinite([*surrogate.predict(POINTS), *surrogate.paths(4, 0)(POINTS)[0]]).all()


def test_validation_is_not_fooled_by_noise():
    x, rng = design(30), np.random.default_rng(0)
    table = {f"y{i}": rng.standard_normal(30) for i in range(3)}
    twice = {name: np.tile(y, 2) for name, y in table.items()}
    result = Training(
        np.vstack([x, x]), twice, dict.fromkeys(table, Output()), Space(RANGES, {})
    ).fit()
    truth = pd.DataFrame(twice).to_numpy()
    for mean, _ in result.predictions.values():
        assert np.mean((mean - truth) ** 2) > 0.9 * truth.var()


def test_long_tables_are_searched_and_fitted_in_part(monkeypatch):
    monkeypatch.setattr(fit, "MOST_RUNS", 60)
    monkeypatch.setattr(search, "SEARCH_RUNS", 25)
    x = design(90)
    result = Training(x, smooth(x), {"y": Output()}, Space(RANGES, {})).fit()
    assert "Fitted to 60 of the runs" in result.surrogate.description
    assert result.predictions["loo"][0][:, 0] == pytest.approx(smooth(x)["y"], abs=0.01)


def test_refusals_name_the_cure():
    with pytest.raises(OverbankError, match="at least 3 different runs, and there are 1"):
        fitted(smooth, np.full((9, 3), 0.5))
    with pytest.raises(OverbankError, match=r"outputs\.y: .* remove `regime: true`"):
        fitted(smooth, 20, y=REGIME)


def test_the_file_gives_the_same_surrogate(gated, tmp_path):
    path = tmp_path / "surrogate.nc"
    gated.save(path)
    loaded = KrigingSurrogate.load(path)
    assert np.array_equal(loaded.predict(POINTS), gated.predict(POINTS))
    assert np.array_equal(loaded.paths(3, 1)(POINTS)[0], gated.paths(3, 1)(POINTS)[0])
    assert (loaded.q2, loaded.regimes, loaded.ranges) == (gated.q2, gated.regimes, gated.ranges)

    with netCDF4.Dataset(path, "a") as file:
        file.format_version = 99
    with pytest.raises(OverbankError, match="later version"):
        KrigingSurrogate.load(path)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(OverbankError, match="damaged"):
        KrigingSurrogate.load(path)


def test_the_dyke_is_predicted_far_better_than_by_plain_kriging():
    runs, check = (
        pd.read_csv(reference_data(f"dyke_breach/box_{name}.csv")) for name in ("design", "check")
    )
    inputs, depths = sorted(runs.columns[:9]), list(runs.columns[9:13])
    ranges = {name: (runs[name].min(), runs[name].max()) for name in inputs}
    outputs = dict.fromkeys(depths, Output(min=0)) | {"breached": REGIME}

    def rmse(kind):
        surrogate = fit_surrogate(runs[inputs].to_numpy(), runs, outputs, ranges, kind=kind)
        errors = surrogate.predict(check[inputs].to_numpy())[0] - check[depths]
        return np.sqrt((errors**2).mean()).mean()

    assert rmse("auto") < 0.65 * rmse("kriging")


@pytest.mark.parametrize("is_declared", [False, True])
def test_two_polders_that_leap_at_different_levels_are_each_kept_dry_or_deep(is_declared):
    def model(x):
        level = x[:, 0] + 0.3 * x[:, 1]
        depths = {
            name: (level > crest) * (1 + level - crest) for name, crest in [("a", 0.5), ("b", 0.9)]
        }
        return depths | {"breached": (level > 0.5).astype(int)}

    x, checks = np.split(np.random.default_rng(0).random((560, 2)), [60])
    outputs = {"a": Output(min=0), "b": Output(min=0)}
    outputs |= {"breached": Output(regime=True)} if is_declared else {}
    space = Space({"q": (0, 1), "sea": (0, 1)}, {})
    surrogate = Training(x, model(x), outputs, space, "piecewise").fit().surrogate
    found, truth = surrogate.respond(checks)[0], model(checks)
    assert not ((found > 0.01) & (found < 0.9)).any()
    assert np.mean(abs(found[:, 1] - truth["b"]) < 0.01) > 0.95
    assert list(surrogate.labels) == ["breached"] * is_declared


def test_no_sample_path_breaches_a_dyke_in_the_floods_that_it_was_seen_to_hold():
    x = np.random.default_rng(0).random((40, 2))
    table = {"level": x[:, 0] - (x[:, 0] > 0.6), "breached": (x[:, 0] > 0.6).astype(int)}
    outputs = {"level": Output(), "breached": Output(regime=True)}
    surrogate = Training(x, table, outputs, Space({"q": (0, 1), "k": (0, 1)}, {})).fit().surrogate
    breached = surrogate.paths(500, 0)(x)[1]
    assert np.sum(breached != table["breached"], axis=1).max() <= 4


def test_a_leap_shows_in_a_few_wet_runs_that_are_far_apart():
    assert off_the_floor(np.array([0] * 20 + [2, 2.2, 4.1, 5.1])).sum() == 4
    assert off_the_floor(np.array([0] * 20 + [0.5, 2.2, 4.1, 5.1])) is None
