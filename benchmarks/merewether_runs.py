"""Merewether on ANUGA, as a study folder whose store holds fine, coarse and held-out runs.

    python benchmarks/merewether_runs.py [FOLDER]

Other benchmarks import it. The flood of June 2007 brought 19.7 m³/s. There is no gauge, so the law
of the yearly largest flow is assumed, and makes that a flood of about 50 years. Runs that exist
are kept, so this can be stopped and started again.
"""

import contextlib
import itertools
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import ROOT, WORK, reference_data
from scipy import stats
from scipy.interpolate import PchipInterpolator
from scipy.stats import qmc

from overbank.campaign.case import open_runs
from overbank.campaign.manifest import Manifest
from overbank.campaign.plan import Plan
from overbank.campaign.worker import work

FOLDER = WORK / "merewether"
FINE, COARSE = {"square": 6}, {"square": 12}  # metres: 14,416 and 3,536 triangles
FLOW_OF_2007, LOCATION, SCALE = 19.7, 8, 3
RETURN_PERIODS = [100, 1000, 10000]  # flows of 21.8, 28.7 and 35.6 m³/s
RANGES = {"flow": (6, 44), "road_friction": (0.012, 0.032), "other_friction": (0.025, 0.075)}
FINE_RUNS, COARSE_RUNS = 14, 84
DIRECT_FLOWS = np.linspace(17, 42, 6)


def direct_points():
    """Six flows at each of four frictions; then the flood of 2007, and the 1,000-year flow.

    The frictions are the two-point Gauss rule of each uniform law, so they weigh alike.
    """
    road, other = (
        np.mean(span) + np.ptp(span) / np.sqrt(12) * np.array([-1, 1])
        for span in list(RANGES.values())[1:]
    )
    grid = [(flow, *both) for both in itertools.product(road, other) for flow in DIRECT_FLOWS]
    return np.array([*grid, (FLOW_OF_2007, 0.02, 0.04), (28.7, 0.022, 0.05)])


def fine_points():
    unit = qmc.LatinHypercube(3, scramble=False, optimization="random-cd", seed=1).random(FINE_RUNS)
    unit = (unit - unit.min(axis=0)) / np.ptp(unit, axis=0)  # out to the ends of each range
    return qmc.scale(unit, *np.transpose(list(RANGES.values())))


def config(studies):
    data = reference_data("merewether").resolve()
    frictions = {
        name: {"law": "uniform", "min": low, "max": high, "unit": "s/m^(1/3)"}
        for name, (low, high) in list(RANGES.items())[1:]
    }
    flow = {"law": "gumbel", "location": LOCATION, "scale": SCALE, "range": RANGES["flow"]}
    return {
        "seed": 1,
        "model": {
            "kind": "python",
            "function": "model.py:flood",
            "constants": {"data": str(data), **FINE},
            "results": "flood.sww",
            "crs": "EPSG:32756",
            "allow_peak_at": "end",  # the inflow is steady, and the streets fill until the end
        },
        "inputs": {"flow": flow | {"unit": "m³/s"}, **frictions},
        "outputs": {"mark": {"variable": "level", "points": str(data / "marks.csv"), "unit": "m"}},
        "analysis": {"floods_per_year": 1, "return_periods": RETURN_PERIODS},
        "studies": studies,
    }


def given(name):
    return {"design": {"kind": "points", "file": f"{name}.csv"}}


def both_meshes():
    return given("fine") | {"coarse": {"runs": COARSE_RUNS, "model": {"constants": COARSE}}}


def end_to_end():
    """Studies that calibrate the frictions on the marks, then map on the 1 m terrain."""
    data = reference_data("merewether").resolve()
    both = both_meshes()
    gauged = {"law": "normal", "mean": FLOW_OF_2007, "sd": 0.5, "range": RANGES["flow"]}
    calibrated = {
        name: {"law": "posterior", "study": "hindcast", "range": RANGES[name]}
        for name in list(RANGES)[1:]
    }
    marks = {"columns": {"output": "name", "value": "level"}, "errors": {"model": "constant"}}
    return {
        "hindcast": both
        | {"inputs": {"flow": gauged}, "observed": str(data / "marks.csv"), "calibration": marks},
        "hazard": both | {"inputs": calibrated, "maps": {"terrain": str(data / "terrain.asc")}},
    }


def write_study(folder):
    """config.yaml has a study for each set of runs, and end_to_end.yaml those of `end_to_end`."""
    (folder / "config").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(ROOT / "Snakefile", folder / "Snakefile")
    shutil.copyfile(ROOT / "benchmarks" / "merewether" / "model.py", folder / "model.py")
    for name, points in {"fine": fine_points(), "direct": direct_points()}.items():
        table = pd.DataFrame(points.round(5), columns=list(RANGES))
        table.to_csv(folder / f"{name}.csv", index=False)
    studies = {name: given(name) for name in ("fine", "coarse", "direct")}
    studies["coarse"]["model"] = {"constants": COARSE}
    low, high = RANGES["flow"]
    even = both_meshes() | {"inputs": {"flow": {"law": "uniform", "min": low, "max": high}}}
    for name, own in {
        "config": studies,
        "even": {"even": even},
        "end_to_end": end_to_end(),
    }.items():
        (folder / "config" / f"{name}.yaml").write_text(json.dumps(config(own), indent=1))
    # Overbank spreads the coarse points itself and records them, so that other studies borrow them.
    with contextlib.chdir(folder):
        plan = Plan(Path("config/even.yaml")).study("even")
        plan.case.store.create()
        plan.design.record()
    twins_first = pd.DataFrame([*plan.design.points, *plan.coarse.design.points]).drop_duplicates()
    twins_first[list(RANGES)].to_csv(folder / "coarse.csv", index=False)


def make_runs(folder, name, most=None):
    """Those of this study that the store lacks, one at a time."""
    with contextlib.chdir(folder):
        plan = Plan().study(name)
        plan.case.store.create()
        runs = dict(itertools.islice(plan.pending.items(), most))
        told = {"title": name, "store": plan.study.store, "outputs": plan.study.outputs}
        assert not work(Manifest(**told, **plan.case.for_jobs(), runs=runs))


def load(name, folder=FOLDER):
    """The model of `fine`, `coarse` or `direct`, a table of its finished runs, and those runs."""
    with contextlib.chdir(folder):
        plan = Plan().study(name)
        names = [run for run in plan.runs if run in plan.records]
        model, runs = open_runs(plan.study, names)
        runs = list(runs)
        rows = [run.inputs | model.extract(run) for run in runs]
    return model, pd.DataFrame(rows, index=pd.Index(names, name="run")).reset_index(), runs


def reference_map(variable, period, folder=FOLDER):
    """The value at each fine node that is passed once in `period` years, from direct runs alone.

    The frictions follow their uniform laws. At each of the four, a node's value is taken to rise
    with the flow, and is interpolated between the six flows that were run.
    """
    model, _, runs = load("direct", folder)
    fields = np.array([model.max_field(run, variable) for run in runs[:24]]).reshape(4, 6, -1)
    law = stats.gumbel_r(LOCATION, SCALE)
    edges = np.linspace(DIRECT_FLOWS[0], DIRECT_FLOWS[-1], 251)
    chances = -np.diff(np.append(law.sf(edges[:-1]), 0))
    rising = PchipInterpolator(DIRECT_FLOWS, np.maximum.accumulate(fields, axis=1), axis=1)
    values = rising((edges[1:] + edges[:-1]) / 2).astype(np.float32).reshape(4 * 250, -1)
    order = np.argsort(-values, axis=0)
    passed = np.cumsum(np.tile(chances / 4, 4)[order], axis=0) >= 1 / period
    return np.take_along_axis(values, order, axis=0)[passed.argmax(axis=0), np.arange(len(order.T))]


def main(folder=FOLDER):
    write_study(folder)
    for name in ("fine", "direct", "coarse"):
        make_runs(folder, name)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
