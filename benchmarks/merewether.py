"""Merewether from end to end on ANUGA: calibration, then rasters for each return period."""

import contextlib
import json
import time
from dataclasses import replace

import merewether_runs as case
import numpy as np
import pandas as pd
import rasterio
from common import figure, measured, record
from flood_maps import coverage
from map_accuracy import rmse, usual_recipe
from scipy import stats
from scipy.interpolate import PchipInterpolator
from threadpoolctl import threadpool_limits

from overbank.campaign.plan import Plan
from overbank.config.laws import Input
from overbank.maps.hazard.layers import MAPS_FILE, HazardMaps, summarise
from overbank.maps.hazard.statistics import draw_return_levels, return_levels_by_row
from overbank.maps.hazard.surface import NodeWater
from overbank.maps.hazard_fields import LevelAndSpeed, load_fields
from overbank.spatial.banks import water_at
from overbank.spatial.lines import Locator
from overbank.steps import hazard_maps_rasters

CONFIG, RESULTS = "config/maps.yaml", case.FOLDER / "results"
COARSE_RUNS = 48
INPUTS, WET = list(case.RANGES), 0.01
FRICTIONS = INPUTS[1:]
FLOW = stats.gumbel_r(case.LOCATION, case.SCALE)
EXACT_FLOWS = slice(1, 5)  # of the six direct ones: floods of about 100 to 16,000 years


def runs_of(name):
    """The model, the inputs (runs, 3) and the depths (runs, nodes)."""
    model, table, runs = case.load(name)
    depths = np.array([model.max_field(run, "depth") for run in runs])
    return model, table[INPUTS].to_numpy(), np.where(depths < WET, 0, depths)


def peers(new):
    """The usual recipe's depths at the points `new`, without and with the coarse runs."""
    (fine, x, depths), (coarse, coarse_x, coarse_depths) = runs_of("fine"), runs_of("coarse")
    coarse_x, coarse_depths = coarse_x[:COARSE_RUNS], coarse_depths[:COARSE_RUNS]
    low, high = np.transpose(list(case.RANGES.values()))
    x, coarse_x, new = ((points - low) / (high - low) for points in (x, coarse_x, new))
    corners, weights = Locator(coarse.ground()).locate(fine.mesh().x, fine.mesh().y)
    lifted = np.nan_to_num((coarse_depths[:, corners] * weights).sum(axis=-1))
    gaps = depths - lifted[: len(x)] + 100  # the recipe allows no negative value
    both = usual_recipe(coarse_x, lifted.T, new) + usual_recipe(x, gaps.T, new) - 100
    found = {"fine runs": usual_recipe(x, depths.T, new), "both meshes": both}
    return {name: np.where(own < WET, 0, own).astype(np.float32) for name, own in found.items()}


def interpolated(x, depths, new):
    """Between the direct runs: cubic in the flow, and bilinear in n^0.6, as in uniform flow."""
    by_flow = PchipInterpolator(case.DIRECT_FLOWS, depths[:24].reshape(4, 6, -1), axis=1)
    first, last = x[[0, 23], 1:] ** 0.6
    road, other = ((new[:, 1:] ** 0.6 - first) / (last - first)).T
    weights = np.array([a * b for a in (1 - road, road) for b in (1 - other, other)])
    found = np.empty((len(new), depths.shape[1]), np.float32)
    for flow in np.unique(new[:, 0]):
        found[new[:, 0] == flow] = weights[:, new[:, 0] == flow].T @ by_flow(flow)
    return np.where(found < WET, 0, found)


def calibrated_floods():
    """Flows in steps of 0.25 m³/s, each with 24 draws of the frictions; and their frequencies."""
    posterior = pd.read_csv(RESULTS / "hindcast" / "posterior_samples.csv")
    edges = np.arange(17, 42.1, 0.25)
    flows, chances = (edges[1:] + edges[:-1]) / 2, -np.diff(np.append(FLOW.sf(edges[:-1]), 0))
    frictions = posterior[FRICTIONS].sample(24 * len(flows), replace=True, random_state=0)
    return np.column_stack([flows.repeat(24), frictions]), chances.repeat(24) / 24


def rasters(folder):
    """(return periods, rows, columns) of depth, with zero for dry ground."""
    found = []
    for period in case.RETURN_PERIODS:
        with rasterio.open(folder / "gis" / f"depth_{period}y.tif") as file:
            found.append(file.read(1, masked=True).filled(0))
    return np.array(found)


def drawn(study, ours, depths, name):
    """The rasters of these depths (return periods, nodes), drawn just as ours are."""
    folder, depths = case.FOLDER / "compared" / name, np.where(depths < WET, 0, depths)
    values = {"depth": np.array([depths] * 3), "level": np.array([depths + ours.ground.bed] * 3)}
    replace(ours, values=values).save(folder / MAPS_FILE)
    hazard_maps_rasters.run(study, study.maps, folder)
    return rasters(folder)


def success(found, reference):
    """The critical success index of each map: flooded in both, over flooded in either."""
    wet = np.array([found, reference]).reshape(2, len(found), -1) > 0
    return wet.all(axis=0).sum(axis=1) / wet.any(axis=0).sum(axis=1)


def against(what, ours, others, reference):
    index, wet = success(ours, reference).min(), reference > 0
    yield figure(f"{what}: least critical success index", f"{index:.3f}", "0.95", index >= 0.95)
    error = rmse((ours - reference)[wet])
    errors = {name: rmse((own - reference)[wet]) for name, own in others.items()}
    ratio = error / min(errors.values())
    theirs = ", ".join(f"{1000 * own:.1f} mm from {name}" for name, own in errors.items())
    measure = f"{ratio:.2f}: {1000 * error:.1f} mm against {theirs}"
    yield figure(f"{what}: depth error over the peer's", measure, "0.5", ratio <= 0.5)


def exact_figures(study, x, direct, others):
    """With the frictions held at a direct run's, that run is the map of its flow's period."""
    fields = replace(load_fields(RESULTS / "hazard"), others=LevelAndSpeed(has_level=False))
    periods = (1 / FLOW.sf(case.DIRECT_FLOWS[EXACT_FLOWS])).tolist()
    analysis = study.analysis.model_copy(update={"return_periods": periods})
    rows, found = np.arange(24).reshape(4, 6)[:, EXACT_FLOWS], []
    for frictions in x[rows[:, 0], 1:]:
        held = {
            name: Input(law="uniform", min=n - 1e-7, max=n + 1e-7)
            for name, n in zip(FRICTIONS, frictions, strict=True)
        }
        own = study.model_copy(update={"inputs": study.inputs | held, "analysis": analysis})
        draws = draw_return_levels(own, fields, model_seed=1)
        found.append(summarise(own, draws, fields.ground, WET).values["depth"])
    ours, reference = np.concatenate(found, axis=1), direct[rows.ravel()]
    what = "16 maps at given frictions"
    yield from against(
        what, ours[1], {n: own[rows.ravel()] for n, own in others.items()}, reference
    )
    wet = (reference > 0) | (ours[1] > 0)
    yield coverage(f"{what}: wet nodes whose 90% bounds hold the run", ours, reference, wet)


def figures():
    study, maps = Plan(case.FOLDER / CONFIG).study("hazard").study, RESULTS / "hazard" / MAPS_FILE
    ours, (_, x, direct) = HazardMaps.load(maps), runs_of("direct")
    posterior = pd.read_csv(RESULTS / "hindcast" / "posterior_samples.csv")[FRICTIONS]
    spans = posterior.quantile([0.5, 0.05, 0.95]).T.to_numpy()
    measure = "; ".join("{:.3f} ({:.3f}–{:.3f})".format(*span) for span in spans)
    yield figure("Calibrated Manning's n, on roads and elsewhere", measure)

    floods, frequencies = calibrated_floods()
    others = peers(np.vstack([x, floods]))
    targets = 1 / np.array(case.RETURN_PERIODS)

    def return_depths(depths):
        return return_levels_by_row(np.ascontiguousarray(depths.T), frequencies, targets).T

    reference = return_depths(interpolated(x, direct, floods))
    reference[reference < WET] = 0
    theirs = {n: drawn(study, ours, return_depths(own[len(x) :]), n) for n, own in others.items()}
    what = "Calibrated, on the 1 m terrain"
    yield from against(
        what, rasters(RESULTS / "hazard"), theirs, drawn(study, ours, reference, "runs")
    )
    depths = ours.values["depth"]
    wet = (reference > 0) | (depths[1] > 0)
    yield coverage("Calibrated: wet nodes whose bounds hold the reference", depths, reference, wet)
    error = rmse((interpolated(x, direct, x[24:]) - direct[24:])[direct[24:] > 0])
    yield figure("That reference's own error, at two further runs", f"{1000 * error:.1f} mm")
    yield from exact_figures(study, x, direct, others)
    yield agreement(study, ours)
    start = time.process_time()
    fields = load_fields(RESULTS / "hazard")
    draw_return_levels(study, fields, model_seed=1)
    seconds = time.process_time() - start
    what = f"Depth, level and speed on {len(ours.ground.bed):,} nodes, {len(fields.nodes):,} wet"
    yield figure(f"{what}: processor time", f"{seconds:.0f} s", "60 s", seconds < 60)


def agreement(study, ours):
    """The maps' levels at the five marks, against those of hazard.csv."""
    table = pd.read_csv(RESULTS / "hazard" / "hazard.csv").query("law == 'dependent'")
    gaps = []
    for row in table.itertuples():
        place = np.array(study.outputs[row.output].at)[:, None]
        corners, weights = Locator(ours.ground).locate(*place)
        water = NodeWater.of(ours, 1, ours.periods.index(row.return_period))
        gaps.append(water_at(weights, water.level[corners], water.depth[corners]).level - row.value)
    worst = 1000 * np.abs(gaps).max()
    return figure("Greatest gap between the maps and hazard.csv at the marks", f"{worst:.0f} mm")


METHOD = (
    "Snakemake calibrates two frictions on the five marks of June 2007, and then maps the 100-, "
    "1,000- and 10,000-year floods from 14 fine and 48 coarse runs of ANUGA. The flow's law is an "
    "assumed Gumbel. There are two references, both from 24 other fine runs: six flows at four "
    "pairs of frictions. Under the calibrated law, they are interpolated, and two further runs "
    "give the error of that; all maps are then drawn on the 1 m terrain by the same code. With the "
    "frictions held at one pair, a run is itself the map for the period of its flow, wherever the "
    "depth rises with the flow; these are compared at the nodes. The peer is principal components "
    "(99.9% of the variance) with scikit-learn's Gaussian processes, on the fine runs alone, or on "
    "the coarse runs plus the gap between the meshes; the better of the two counts. Errors are "
    "RMSE where the reference is wet."
)


def write_config():
    studies = case.end_to_end()
    for study in studies.values():
        study["coarse"]["runs"] = COARSE_RUNS
    (case.FOLDER / CONFIG).write_text(json.dumps(case.config(studies), indent=1))


def main():
    case.main()
    write_config()
    targets = (f"results/hazard/{name}" for name in ("gis/extents.gpkg", "hazard.csv"))
    measured(case.FOLDER, "snakemake", *targets, "--cores", 1, "--configfile", CONFIG)
    with contextlib.chdir(case.FOLDER), threadpool_limits(1):
        record("merewether", "Merewether on ANUGA", METHOD, list(figures()))


if __name__ == "__main__":
    main()
