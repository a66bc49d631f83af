"""Time and memory of every rule, command and main Python call, at the usual size and ten times it.

About 25 minutes. Arguments name some of `estuary`, `tables` and `dyke`, and record nothing.
"""

import shutil
import sys
import time
from collections import defaultdict

import interface_cases as cases
import numpy as np
from common import ROOT, figure, measured, record
from cluster import private_cluster, why_unavailable
from ruamel.yaml import YAML
from support import make_study

FOLDER = cases.FOLDER
ESTUARY_RULES = {
    "pilot, simulate, gather, collect": "results/main/runs.csv",
    "surrogate": "results/main/surrogate.nc",
    "uncertainty": "results/main/quantiles.csv",
    "sensitivity": "results/main/indices.csv",
    "reference_indices": "results/main/reference_indices.csv",
    "classifiers": "results/main/classifiers.csv",
    "importance": "results/main/importance.csv",
    "figures": "results/main/figures/report_part.json",
    "provenance, report": "results/report.html",
    "all, with nothing to do": "all",
    "": "results/marks/surrogate.nc --configfile marks.yaml",
    "calibrate": "results/marks/posterior.csv --configfile marks.yaml",
    "place_round, a whole adaptive design": "runs --configfile adaptive.yaml",
}
DYKE_RULES = {
    "": "results/main/surrogate.nc",
    "collect from TELEMAC runs": "results/main/runs.csv --force",
    " ": "results/main/surrogate.nc",
    "map_emulator": "results/main/map_emulator.nc",
    "maps": "results/main/maps.nc",
    "series_emulator": "results/main/series_emulator.nc",
    "series": "results/main/series.nc",
}
found = defaultdict(list)


def note(what, size, seconds, megabytes=None):
    memory = f", {megabytes:,.0f} MB" if megabytes else ""
    found[what].append(f"{size}: {seconds:.{1 if seconds >= 1 else 2}f} s{memory}")
    print(what, found[what][-1], file=sys.stderr)


def rules(folder, size, targets):
    """A target with no name is only a step on the way to the next."""
    for name, target in targets.items():
        cost = measured(folder, "snakemake", *target.split(), "--cores", 2)
        if name.strip():
            note(f"Rule {name}", size, *cost)


def overbank(folder, size, *arguments, called=None):
    note(f"`overbank {called or arguments[0]}`", size, *measured(folder, "overbank", *arguments))


def python_calls(folder, size, rows):
    import pandas as pd

    from overbank import api

    def timed(name, call, *arguments, size=size):
        start = time.perf_counter()
        result = call(*arguments)
        note(f"`{name}`", size, time.perf_counter() - start)
        return result

    study = api.load_study("main", folder)
    law = api.JointLaw(study, dependent=True)
    many = f"{size}, {rows:,} points"
    x = timed("JointLaw.sample", law.sample, rows, 0, size=f"{rows:,} points")
    runs = pd.read_csv(folder / "results/main/runs.csv")
    training = runs[study.varying].to_numpy(), runs, study.outputs, study.ranges
    surrogate = timed("fit_surrogate", api.fit_surrogate, *training)
    timed("Surrogate.predict", surrogate.predict, x, size=many)
    timed("Surrogate.respond", surrogate.respond, x, size=many)
    timed("estimate_indices", api.estimate_indices, lambda x: surrogate.respond(x)[0], law, 0)
    cases.points(study.ranges, rows).to_csv(folder / "points.csv", index=False)
    overbank(folder, many, "predict", "main", "points.csv")


def estuary():
    for size, runs, gauges, rows in (
        ("usual", 200, 5, 10_000),
        ("2,000 runs", 2000, 5, 10_000),
        ("50 outputs", 200, 50, 100_000),
    ):
        folder = cases.estuary(FOLDER / size, runs, gauges)
        overbank(folder, size, "check")
        overbank(folder, size, "plan")
        rules(folder, size, ESTUARY_RULES)
        for command in ("status", "retry"):
            overbank(folder, size, command)
        if not why_unavailable():
            with private_cluster(2):
                overbank(folder, size, "cancel")
        python_calls(folder, size, rows)


def tables():
    overbank(FOLDER, "no input", "--help")
    shutil.rmtree(FOLDER / "new", ignore_errors=True)
    overbank(FOLDER, "the dyke study", "init", "new")
    for scale in (1, 10):
        years = 10 * scale
        cases.flows(8766 * years, "h", 60).to_csv(FOLDER / "gauge.csv", index=False)
        arguments = "fit", "gauge.csv", "--flow", "observed"
        overbank(FOLDER, f"{years} years of hours", *arguments, called="fit RECORD")
        cases.events(100 * scale).to_csv(FOLDER / "events.csv", index=False)
        overbank(FOLDER, f"{100 * scale:,} events", "fit", "events.csv", called="fit EVENTS")
        cases.flows(365 * years, "D", 8).to_csv(FOLDER / "flows.csv", index=False)
        overbank(FOLDER, f"{years} years of days", "errors", "flows.csv")


def dyke():
    config = YAML(typ="safe").load(ROOT / "config" / "config.yaml")
    config |= {"store": str(FOLDER / "dyke_store"), "events": {}}
    config["studies"] = {"main": {"runs": 100, "maps": {}}}
    regime = {name: output for name, output in config["outputs"].items() if "at" not in output}
    places = np.random.default_rng(8).uniform([2050, 60], [2950, 450], (40, 2)).round().tolist()
    for count in (40, 4):  # in this order, the same runs serve both
        config["outputs"] = regime | {
            f"p{i}": {"variable": "depth", "statistic": "max", "at": at, "min": 0}
            for i, at in enumerate(places[:count])
        }
        folder = FOLDER / f"dyke_{count}"
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(ROOT / "resources", make_study(folder, config) / "resources")
        rules(folder, f"{count} points", DYKE_RULES)
        overbank(folder, f"{count} points", "check", "--no-run", called="check --no-run, TELEMAC")


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    for part in (tables, estuary, dyke):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
    if not sys.argv[1:]:
        record(
            "interfaces",
            "Every interface",
            "Wall time, and the memory of the largest process, from a cold start; a rule's time "
            "includes Snakemake's own. The usual study is a Python model of an estuary: 8 inputs, "
            "a vine of 3 and a pair, a regime, 200 runs, 5 outputs and 2 events. With 50 outputs "
            "it has 11 events. The rules of maps use 100 runs of the dyke, at random points. For "
            "larger meshes see map_scale and streaming, and for more runs, large_campaign.",
            [figure(what, "; ".join(sizes)) for what, sizes in found.items()],
        )
