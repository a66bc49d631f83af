"""Time and memory of every rule, command and Python call, at the usual size and ten times it.

About 35 minutes of one core. Arguments name some of the `PARTS`, and renew only their figures.
"""

import json
import shutil
import sys
from functools import partial

import interface_calls as calls
import interface_cases as cases
import numpy as np
from common import FIGURES, ROOT, figure, record
from cluster import private_cluster, why_unavailable
from interface_timing import command, found, make, note, rules
from ruamel.yaml import YAML
from support import make_study
from threadpoolctl import threadpool_limits

FOLDER = cases.FOLDER
ESTUARY_RULES = {
    "pilot, simulate, gather, collect": "results/main/runs.csv",
    "screening": "results/main/screening.csv",
    "surrogate": "results/main/surrogate.nc",
    "uncertainty": "results/main/quantiles.csv",
    "sensitivity": "results/main/indices.csv",
    "reference_indices": "results/main/reference_indices.csv",
    "classifiers": "results/main/classifiers.csv",
    "importance": "results/main/importance.csv",
    "figures": "results/main/figures/report_part.json",
    "provenance, report": "results/report.html",
    "all, with nothing to do": "all",
}
HAZARD_RULES = {
    "hazard": "results/main/hazard.csv",
    "hazard_importance": "results/main/hazard_importance.csv",
    "aim_floods, gather_floods, design_floods": "results/main/design_floods.csv",
}
COARSE_RULES = {
    "collect_coarse, with all the runs": "runs",
    "surrogate, from coarse and fine runs": "results/main/surrogate.nc",
    "coarse": "results/main/coarse.csv",
}
VALLEY_RULES = {
    "map_emulator": "results/today/map_emulator.nc",
    "maps": "results/today/maps.nc",
    "hazard_fields": "results/today/hazard_fields.nc",
    "hazard_maps": "results/today/hazard_maps.nc",
    "rasters": "results/today/gis/extents.gpkg",
    "profiles": "results/today/profiles.csv",
}
DYKE_RULES = {
    "series_emulator": "results/main/series_emulator.nc",
    "series": "results/main/series.nc",
}


def tables():
    command(FOLDER, "no input", "--help")
    shutil.rmtree(FOLDER / "new", ignore_errors=True)
    command(FOLDER, "the dyke study", "init", "new")
    for scale in (1, 10):
        years = 10 * scale
        cases.flows(8766 * years, "h", 60).to_csv(FOLDER / "gauge.csv", index=False)
        arguments = "fit", "gauge.csv", "--flow", "observed"
        command(FOLDER, f"{years} years of hours", *arguments, called="fit RECORD")
        cases.annual_maxima(50 * scale).to_csv(FOLDER / "peaks.csv", index=False)
        arguments = "fit", "peaks.csv", "--per-year", 1
        command(FOLDER, f"{50 * scale} years", *arguments, called="fit ANNUAL_MAXIMA")
        cases.events(100 * scale).to_csv(FOLDER / "events.csv", index=False)
        command(FOLDER, f"{100 * scale:,} events", "fit", "events.csv", called="fit EVENTS")
        cases.flows(365 * years, "D", 8).to_csv(FOLDER / "flows.csv", index=False)
        command(FOLDER, f"{years} years of days", "errors", "flows.csv")


def estuary(size, runs, gauges, rows):
    folder = cases.estuary(FOLDER / size, runs, gauges)
    command(folder, size, "check")
    command(folder, size, "plan")
    rules(folder, size, ESTUARY_RULES)
    command(folder, size, "status")
    command(folder, size, "retry")
    if not why_unavailable():
        with private_cluster(2):
            command(folder, size, "cancel")
    calls.in_a_study(folder, size, rows)
    ranges = {name: (spec["min"], spec["max"]) for name, spec in cases.INPUTS.items()}
    cases.points(ranges, rows).to_csv(folder / "points.csv", index=False)
    command(folder, f"{size}, {rows:,} points", "predict", "main", "points.csv")

    cases.change_studies(folder, main={"runs": runs, "observed": "marks.csv"})
    make(folder, "results/main/surrogate.nc")
    rules(folder, size, {"calibrate": "results/main/posterior.csv"})
    with (folder / "model.py").open("a") as model:
        model.write("HARMLESS = True\n")
    command(folder, size, "reuse", "--why", "a name that nothing reads")
    cases.change_studies(folder, rounds=cases.last_round("adaptive", runs))
    rules(folder, size, {"place_round, one adaptive round and its runs": "runs"})


def hazard(size, runs, gauges):
    keys = cases.UNCERTAIN | {"studies": {"main": cases.last_round("tail", runs)}}
    folder = cases.estuary(FOLDER / f"hazard, {size}", runs, gauges, **keys)
    rules(folder, size, {"place_round, one tail round and all the runs": "runs"})
    rules(folder, size, {"surrogate, of a tail design": "results/main/surrogate.nc"})
    costs = rules(folder, size, HAZARD_RULES)
    seconds, megabytes = zip(costs["hazard"], costs["hazard_importance"], strict=True)
    note("The whole hazard analysis", size, sum(seconds), max(megabytes))


def coarse():
    for runs in 12, 120:
        studies = {"main": {"runs": runs, "coarse": {"model": {"constants": {"bias": 0.3}}}}}
        folder = cases.estuary(FOLDER / f"coarse_{runs}", runs, 5, studies=studies)
        rules(folder, f"{runs} and {10 * runs:,} runs", COARSE_RULES)


def valley():
    for columns in 64, 200:
        folder = cases.valley(FOLDER / f"valley_{columns}", columns)
        size = f"{columns * (columns // 2):,} nodes"
        make(folder, "results/today/hazard.csv results/future/hazard.csv")
        rules(folder, size, VALLEY_RULES)
        make(folder, "results/future/hazard_maps.nc")
        rules(folder, size, {"map_difference": "results/future/hazard_difference.nc"})
        rules(folder, size, {"hazard_differences": "results/hazard_differences.csv"})
        (folder / "flood.csv").write_text("flow,ks,tide\n600,30,2\n")
        arguments = "predict", "today", "flood.csv", "--map", "flood.nc"
        command(folder, size, *arguments, called="predict --map")
        cases.change_studies(folder, today=cases.VALLEY_STUDY)
        tables = "quantiles.csv indices.csv hazard_importance.csv design_floods.csv series.nc"
        make(folder, " ".join(f"results/today/{name}" for name in tables.split()))
        rules(folder, size, {"figures, report, with hazard curves and maps": "all"})


def dyke():
    config = YAML(typ="safe").load(ROOT / "config" / "config.yaml")
    config |= {"store": str(FOLDER / "dyke_store"), "events": {}}
    config["studies"] = {"main": {"runs": 40, "maps": {}}}
    regime = {name: output for name, output in config["outputs"].items() if "at" not in output}
    places = np.random.default_rng(8).uniform([2050, 60], [2950, 450], (40, 2)).round().tolist()
    for count in (40, 4):  # in this order, the same runs serve both
        config["outputs"] = regime | {
            f"p{i}": {"variable": "depth", "statistic": "max", "at": at, "min": 0}
            for i, at in enumerate(places[:count])
        }
        folder, size = FOLDER / f"dyke_{count}", f"{count} points"
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(ROOT / "resources", make_study(folder, config) / "resources")
        make(folder, "runs")
        rules(folder, size, {"collect from TELEMAC runs": "results/main/runs.csv --force"})
        make(folder, "results/main/surrogate.nc")
        rules(folder, size, DYKE_RULES)
        command(folder, size, "check", "--no-run", called="check --no-run, TELEMAC")
    command(FOLDER, "already there", "install")


def python():
    for part in calls.laws, calls.records, calls.analyses, calls.calibration:
        for scale in 1, 10:
            part(scale)


PARTS = {
    "estuary": partial(estuary, "usual", 200, 5, 10_000),
    "hazard": partial(hazard, "usual", 100, 5),
    **{part.__name__: part for part in (tables, coarse, valley, dyke, python)},
    "estuary_runs": partial(estuary, "2,000 runs", 2000, 5, 10_000),
    "hazard_runs": partial(hazard, "1,000 runs", 1000, 5),
    "estuary_outputs": partial(estuary, "50 outputs", 200, 50, 100_000),
    "hazard_outputs": partial(hazard, "50 outputs", 100, 50),
}
METHOD = (
    "CPU time, user and system, of all processes on one thread, and the memory of the largest "
    "process. The machine was shared, which wall time would show far more; even so, a busy "
    "neighbour nearly doubles CPU time here. Rules and commands start cold, and a rule's time "
    "includes Snakemake's own, which the row with nothing to do shows. The usual study is a Python "
    "model of an estuary: 8 inputs, a vine of 3 and a pair, a regime, 200 runs, 5 outputs and 2 "
    "events. With 50 outputs it has 11 events. For hazard curves it has 100 runs, no events, three "
    "return periods, and errors on two margins and a copula; the whole hazard analysis is the "
    "rules hazard and hazard_importance. A round adds the last tenth of the runs; a default design "
    "has nine or ten rounds. `analyse_runs` is given one output. Maps come from 60 runs of a "
    "made-up valley with 3 inputs, and series from 40 runs of the dyke, at random points. For "
    "larger meshes see map_scale, streaming and flood_maps, and for more runs, large_campaign."
)

if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    if sys.argv[1:]:
        for row in json.loads((FIGURES / "interfaces.json").read_text(encoding="utf-8"))["figures"]:
            found[row["what"]] = dict(cost.split(": ") for cost in row["measured"].split("; "))
    with threadpool_limits(1):
        for name in sys.argv[1:] or PARTS:
            PARTS[name]()
    figures = [
        figure(what, "; ".join(f"{size}: {cost}" for size, cost in costs.items()))
        for what, costs in found.items()
    ]
    record("interfaces", "Every interface", METHOD, figures)
