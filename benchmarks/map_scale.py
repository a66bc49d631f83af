"""The speed of subemulators, and the time and memory of mapping half a million nodes."""

import contextlib
import json
import os
import shutil
import sys
import time
import warnings

import numpy as np
from common import ROOT, WORK, figure, measured, record
from dyke_maps import FOLDER, RESULTS, STUDY, make, scikit_learn_process
from threadpoolctl import threadpool_limits

from overbank.analysis.runs import input_array
from overbank.api import Study, Surrogate, load_study
from overbank.campaign.case import case_name, open_runs
from overbank.campaign.fields import StoredFields
from overbank.campaign.store import Store
from overbank.maps.depth import MapEmulator
from overbank.maps.fit import FieldFitter, FieldRuns
from overbank.maps.mesh_runs import find_breaches
from overbank.maps.runs import design_of
from overbank.models.base import Result
from overbank.spatial import selafin
from overbank.steps.run_table import read_runs
from overbank.threads import ONE_THREAD
from overbank.workflow.settings import settings_files

sys.dont_write_bytecode = True
sys.path.append(str(ROOT / "resources" / "dyke_breach"))
import make_mesh  # noqa: E402

LOOPED_NODES, PARTS, THREADS = 12, 26, 2
FIELDS = tuple(Study.model_fields)
LARGE = WORK / "large_maps"


def speed_figures(study, surrogate):
    runs, checks = (read_runs(study, RESULTS, role) for role in ("design", "check"))
    design, rows = design_of(surrogate, input_array(study, runs), runs)
    names, new = runs["run"].iloc[rows], input_array(study, checks)
    source = StoredFields(study)
    depths, truth = source.max_fields(names, "depth"), source.max_fields(checks["run"], "depth")
    start = time.process_time()
    sample = FieldRuns(
        design, depths, find_breaches(source.mesh(), source.final_beds(names), depths)
    )
    [emulator] = FieldFitter(0.01).emulators(sample, ["subemulators"])
    ours = time.process_time() - start

    nodes = np.random.default_rng(0).choice(len(depths), LOOPED_NODES, replace=False)
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        looped = [scikit_learn_process(new.shape[1]).fit(design.unit, y) for y in depths[nodes]]
    theirs = (time.process_time() - start) * len(depths) / LOOPED_NODES
    yield figure(
        f"Subemulators of {len(depths)} nodes against a loop of scikit-learn fits",
        f"{theirs / ours:.0f} times faster ({ours:.1f} s against {theirs:.0f} s)",
        "≥ 50 times",
        theirs >= 50 * ours,
    )
    unit, states = surrogate.space.unit(new), surrogate.predictor.regimes.states
    predictions = (
        emulator.at(unit, states[surrogate.respond(new)[1]])(nodes),
        np.clip([process.predict(unit) for process in looped], 0, None),
    )
    errors = (np.sqrt(np.mean((values - truth[nodes]) ** 2)) for values in predictions)
    yield figure("Their RMSE at the looped nodes", "{:.3f} m against {:.3f} m".format(*errors))


def enlarge(study):
    """A store of the same runs on a far finer mesh, over rough ground that is often dry."""
    lines = make_mesh.COLUMNS, make_mesh.ROWS
    fine = [make_mesh.divided(line, PARTS) for line in lines]
    x, y, triangles = make_mesh.grid(*fine)
    spread = [
        np.column_stack([np.interp(to, line, unit) for unit in np.eye(len(line))]).astype("f4")
        for to, line in zip(fine, lines, strict=True)
    ]
    runs = read_runs(study, RESULTS)["run"]
    model, stored = open_runs(study, runs)
    mesh = model.mesh()
    old = np.searchsorted(lines[0], mesh.x), np.searchsorted(lines[1], mesh.y)
    new = np.searchsorted(fine[0], x), np.searchsorted(fine[1], y)

    def refined(values):
        table = np.zeros(list(map(len, lines)), "f4")
        table[old] = values
        return (spread[0] @ table @ spread[1].T)[new]

    store = Store(LARGE / "store")
    shutil.copytree(Store(WORK / "store").cases / study.case, store.cases / study.case)
    header = selafin.Header(x, y, triangles, ["BOTTOM"], ["M"])
    bed = refined(mesh.bed)
    geometry = store.cases / study.case / model.spec.files["mesh.slf"]
    selafin.write(geometry, header, [(0, {"BOTTOM": bed})])
    bumps = np.random.default_rng(0).uniform(0, 2, len(x)).astype("f4") * (y > 44)
    (log := LARGE / "log").touch()
    for name, run in zip(runs, stored, strict=True):
        lowered = mesh.bed - run.array("final_level") + run.array("final_depth")
        arrays = {
            "max_depth": (refined(model.max_depth(run)) - bumps).clip(0),
            "final_level": -refined(lowered.round(2)),
            "final_depth": np.zeros_like(bed),
        }
        facts, result = {"inputs": run.inputs}, Result(run.values, arrays)
        store.shelf(case_name(study)).save(name, facts, result, log)


def scale_figures(study):
    shutil.rmtree(LARGE, ignore_errors=True)
    enlarge(study)
    results = LARGE / "results" / STUDY
    results.mkdir(parents=True)
    shutil.copy(RESULTS / "surrogate.nc", results)
    read_runs(study, RESULTS).to_csv(results / "runs.csv", index=False)
    with contextlib.chdir(LARGE):
        [settings] = settings_files(
            study.model_copy(update={"store": "store"}), FIELDS, refresh=False
        )
    files = {"emulator": f"results/{STUDY}/map_emulator.nc", "ugrid": f"results/{STUDY}/maps.nc"}
    job = {"input": {"settings": [settings]}, "output": files, "log": ["log"], "threads": THREADS}
    job["params"] = {"method": "auto", "wet_depth": 0.01}
    jobs = [
        json.dumps(job | {"rule": rule, "script": str(ROOT / f"workflow/scripts/{rule}.py")})
        for rule in ("map_emulator", "maps")
    ]
    (fit, mapped), sizes = zip(
        *(measured(LARGE, "python", "-m", "overbank.workflow.script", job) for job in jobs),
        strict=True,
    )
    field = MapEmulator.load(results).field
    runs = len(field.given_regime.design)
    yield figure(
        f"{runs} runs on {len(field.wet_runs):,} nodes, fitted and mapped",
        f"{fit + mapped:.0f} s ({fit:.0f} s to read, validate and fit by `{field.method}`)",
        "≤ 300 s",
        fit + mapped <= 300,
    )
    yield figure("Peak memory", f"{max(sizes) / 1024:.1f} GB", "≤ 4 GB", max(sizes) <= 4096)


def main():
    make("surrogate.nc")
    study, surrogate = load_study(STUDY, FOLDER), Surrogate.load(RESULTS / "surrogate.nc")
    with contextlib.chdir(FOLDER), threadpool_limits(1):
        figures = [*speed_figures(study, surrogate), *scale_figures(study)]
    method = (
        f"Speed is CPU time on the dyke study, with no validation on either side. The loop fits "
        f"{LOOPED_NODES} random nodes (Matérn 5/2, a length scale per input, fitted noise) and is "
        "scaled to all. The large case interpolates the study's TELEMAC runs onto a finer mesh, "
        "with bumps of up to 2 m on the floodplain, so that most nodes there are dry in some runs. "
        f"Its time is that of the workflow's two steps on {THREADS} threads, from the store to "
        "maps.nc and maps.slf: the choice of method, validation at every node, and all layers "
        "under both laws."
    )
    record("map_scale", "Speed and scale of maps", method, figures)


if __name__ == "__main__":
    os.environ |= ONE_THREAD  # as the rules do
    main()
