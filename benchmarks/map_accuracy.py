"""Maps and series of the dyke study against TELEMAC runs that the emulators never saw."""

import contextlib
import warnings

import numpy as np
from common import figure, record
from dyke_maps import FOLDER, RESULTS, STUDY, make, scikit_learn_process
from scipy.special import erf
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

from overbank.analysis.runs import input_array
from overbank.api import Surrogate, load_study
from overbank.campaign.fields import StoredFields
from overbank.maps.depth import MapEmulator
from overbank.maps.fit import METHODS, FieldFitter
from overbank.maps.hazard_fields import HazardFields
from overbank.maps.mesh_runs import find_breaches
from overbank.maps.runs import design_of
from overbank.maps.series import SeriesEmulator, gather_series
from overbank.maps.statistics import sample_statistics
from overbank.report.results import StudyResults
from overbank.report.sections.maps import MapFile, at_points
from overbank.steps.run_table import read_runs

DEPTHS, WET, REPEATS, DRAWS = [0.1, 0.5, 1.0], 0.01, 16, 39


def rmse(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def usual_recipe(unit, values, new):
    """(points, locations), from components that hold 99.9% of the variance."""
    components = PCA(0.999, svd_solver="full")
    scores = components.fit_transform(values.T.astype(float))
    with warnings.catch_warnings(action="ignore"):
        fitted = [scikit_learn_process(unit.shape[1]).fit(unit, score) for score in scores.T]
    return components.inverse_transform(np.column_stack([f.predict(new) for f in fitted])).clip(0)


def compare(what, chosen, fit, predict, baseline, error, target):
    """Rows for the default, then for each method forced."""
    ours, theirs = error(predict(chosen)), error(baseline)
    text = f"{ours / theirs:.2f} ({ours:.3f} m by `{chosen.method}`, against {theirs:.3f} m)"
    goal = ("≤ 0.7, aim 0.5", ours <= 0.7 * theirs) if target else ()
    yield figure(f"{what}: RMSE against the usual recipe's", text, *goal)
    fields = (chosen if method == chosen.method else fit(method) for method in METHODS)
    errors = (f"`{field.method}` {error(predict(field)):.3f} m" for field in fields)
    yield figure(f"{what}: RMSE by method", ", ".join(errors))


def map_figures(study, surrogate, runs, checks):
    x, new = input_array(study, runs), input_array(study, checks)
    design, rows = design_of(surrogate, x, runs)
    source, names = StoredFields(study), runs["run"].iloc[rows]
    depths, truth = source.max_fields(names, "depth"), source.max_fields(checks["run"], "depth").T
    field, breaches = (
        MapEmulator.load(RESULTS).field,
        find_breaches(source.mesh(), source.final_beds(names), depths),
    )
    baseline = usual_recipe(design.unit, depths, surrogate.space.unit(new))
    wet = (truth >= WET).any(axis=0)
    yield from compare(
        f"Map, {wet.sum()} wet nodes",
        field,
        lambda method: FieldFitter(WET).fit(design, depths.copy(), method, breaches),
        lambda field: field.predict(surrogate, new)[0],
        baseline,
        lambda predicted: rmse((predicted - truth)[:, wet]),
        target=True,
    )
    mean, sd = field.predict(surrogate, new)
    found = f"{rmse(sd[:, wet]):.3f} m expected, {rmse((mean - truth)[:, wet]):.3f} m found"
    yield figure("The map's own estimate of its error", found)

    fields = HazardFields(surrogate, MapEmulator.load(RESULTS))
    draws = [fields.everywhere(fields.draw(k)(new)("depth", slice(None)).T) for k in range(DRAWS)]
    low, high = np.sort(draws, axis=0)[[1, -2]]
    held = ((low <= truth) & (truth <= high))[truth >= WET].mean()
    what = "Wet nodes of the runs within the 90% bounds of the drawn errors"
    yield figure(what, f"{held:.1%}", "85–97%", 0.85 <= held <= 0.97)

    # Each point comes several times, since its regime is drawn.
    above = sample_statistics(field, surrogate, new.repeat(REPEATS, 0), [], DEPTHS, study.seed)[3]
    for depth, ours in zip(DEPTHS, field.everywhere(above), strict=True):
        direct = (truth > depth).mean(axis=0)
        open_ = (direct > 0.02) & (direct < 0.98)
        missed, usually = (
            open_ & (np.abs(p - direct) > 0.05 + 1e-6) for p in (ours, (baseline > depth).mean(0))
        )
        near, theirs = (1 - nodes.sum() / open_.sum() for nodes in (missed, usually))
        on_dyke = sum(missed[dyke.nodes].sum() for dyke in breaches)
        # Both sides have the same floods, so only those that they put on either side add noise.
        noise = np.sqrt(((mean > depth) != (truth > depth)).mean(axis=0)[open_] / len(new))
        unbiased = erf(0.05 / (2**0.5 * noise.clip(1e-9))).mean()
        yield figure(
            f"Nodes whose probability of passing {depth:g} m is within 0.05 of the runs'",
            f"{near:.1%} of {open_.sum()} (usual recipe: {theirs:.1%}); {on_dyke} of the "
            f"{missed.sum()} others are on the dyke; sampling alone would leave {unbiased:.1%}",
            "≥ 95%",
            near >= 0.95,
        )


def point_figures(study):
    results = StudyResults(study, RESULTS, ["maps.nc", "quantiles.csv", "laws.csv"])
    table = at_points(results, MapFile(results))
    inside = table["map"].between(table["low"], table["high"])
    beyond = (table["map"] - table["map"].clip(table["low"], table["high"])).abs().max()
    yield figure(
        "Quantiles of the map within the intervals of the four points, both laws",
        f"{inside.sum()} of {len(table)}" + f"; the worst is {beyond:.3f} m out" * bool(beyond),
        "all",
        inside.all(),
    )


def series_figures(study, surrogate, runs, checks):
    new, series = input_array(study, checks), SeriesEmulator.load(RESULTS)
    design, rows = design_of(surrogate, input_array(study, runs), runs)
    source = StoredFields(study)
    values = gather_series(source, runs["run"].iloc[rows], study.outputs)[2].reshape(-1, len(rows))
    truth = gather_series(source, checks["run"], study.outputs)[2].reshape(-1, len(checks)).T
    scale, fitter = (
        series.scales.repeat(series.times.shape[1]),
        FieldFitter(0.01, series.times.shape[1]),
    )
    yield from compare(
        "Series at the four points",
        series.field,
        lambda method: fitter.fit(design, (values / scale[:, None]).astype(np.float32), method),
        lambda field: field.predict(surrogate, new)[0] * scale,
        usual_recipe(design.unit, values, surrogate.space.unit(new)),
        lambda predicted: rmse(predicted - truth),
        target=False,
    )


def main():
    make("maps.nc", "series.nc", "quantiles.csv")
    study, surrogate = load_study(STUDY, FOLDER), Surrogate.load(RESULTS / "surrogate.nc")
    runs, checks = (read_runs(study, RESULTS, role) for role in ("design", "check"))
    with contextlib.chdir(FOLDER), threadpool_limits(1):
        figures = [
            *map_figures(study, surrogate, runs, checks),
            *point_figures(study),
            *series_figures(study, surrogate, runs, checks),
        ]
    method = (
        f"The dyke study's {len(runs)} runs over the ranges train every emulator, and "
        f"{len(checks)} further TELEMAC runs from the dependent law judge them. A node is wet if "
        "any of those puts 1 cm on it. The usual recipe is scikit-learn's principal components, to "
        "99.9% of the variance, with a Gaussian process for each (Matérn 5/2, a length scale per "
        "input, fitted noise), clipped at zero. Overbank's defaults were chosen with these "
        "checking runs in view. Sampling alone is what an emulator with no bias would score on so "
        "few runs, if it put as many of them on the wrong side of the depth."
    )
    record("map_accuracy", "Accuracy of maps and series", method, figures)


if __name__ == "__main__":
    main()
