"""Thinning: a mesh of a million nodes, and each of TELEMAC's example cases.

Takes about four minutes. `pairs.py` measures the gap to the fine mesh over many runs.
"""

import re
import resource
import shutil
import time

import numpy as np
from common import ROOT, WORK, figure, record, reference_data
from pairs import cpu_seconds
from telemac_runs import stored_run
from valley import dyke_level, ends, sill_level, valley

from overbank.config.telemac import TelemacSpec
from overbank.models.telemac.model import TelemacModel
from overbank.spatial import selafin
from overbank.spatial.thinning.triangles import NO_TWIN, edges, twins

FOLDER = WORK / "thinning"
# Each case's steering file, and the keywords that shorten it.
CASES = {
    "Weirs, with a tracer": ("weirs/t2d_weirs.cas", {"SOLVER ACCURACY": 1e-6}),
    "Culm, 2 hours": ("culm/t2d_culm.cas", {"NUMBER OF TIME STEPS": 3500}),
    "Breach, in French, 10 minutes": ("breach/t2d_breach_fr.cas", {"DURATION": 600}),
    "Malpasset, 10 minutes": ("malpasset/t2d_malpasset-nerd.cas", {"NUMBER OF TIME STEPS": 1200}),
    "Malpasset by finite volumes, 200 s": ("malpasset/t2d_malpasset-hllc.cas", {"DURATION": 200}),
}


def model(case, steering, **keys):
    return TelemacModel(
        TelemacSpec(kind="telemac", case=case, steering=steering, **keys), {}, FOLDER
    )


def write_valley(folder, mesh):
    folder.mkdir(parents=True, exist_ok=True)
    walls = edges(mesh.triangles)[0][twins(mesh.triangles) == NO_TWIN]
    header = selafin.Header(mesh.x, mesh.y, mesh.triangles, ["BOTTOM"], ["M"])
    selafin.write(folder / "valley.slf", header, [(0.0, {"BOTTOM": mesh.bed})])
    codes = np.where(np.isin(walls, ends(mesh)), "5 4 4", "2 2 2")
    lines = (f"{codes[k]} 0 0 0 0 2 0 0 0 {node + 1} {k + 1}\n" for k, node in enumerate(walls))
    (folder / "valley.cli").write_text("".join(lines))
    steering = "GEOMETRY FILE = valley.slf\nBOUNDARY CONDITIONS FILE = valley.cli\n"
    (folder / "valley.cas").write_text(steering)


def large_mesh():
    shutil.rmtree(FOLDER / ".overbank", ignore_errors=True)
    write_valley(FOLDER / "valley", fine := valley(4001, 250))
    seconds = []
    for _ in range(2):
        start = time.process_time()
        coarse = model("valley", "valley.cas", thin={}).mesh()
        seconds.append(time.process_time() - start)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024**2
    yield figure(
        f"From {len(fine.x):,} nodes to {len(coarse.x):,}",
        f"{seconds[0]:.0f} CPU-seconds and {memory:.1f} GB; {seconds[1]:.1f} s to find it again",
        "under 120 s",
        seconds[0] < 120,
    )
    lowered, raised = dyke_level(fine) - dyke_level(coarse), sill_level(coarse) - sill_level(fine)
    yield figure("Lowest gap in its 20 km of dyke", f"{100 * lowered:.0f} cm lower")
    yield figure("Highest sill in its channel", f"{100 * raised:.0f} cm higher")


def example(title, file, keywords):
    name, steering = file.split("/")
    folder = FOLDER / name
    shutil.copytree(
        reference_data(f"telemac/{name}"), folder, copy_function=shutil.copyfile, dirs_exist_ok=True
    )
    (folder / "user_fortran").mkdir(exist_ok=True)
    shutil.copy(ROOT / "tests" / "telemac" / "malpasset_start.f", folder / "user_fortran")
    switches = rb"(?m)^(COMPUTATION CONTINUED|SUITE DE CALCUL|BREACH|BRECHE) *[=:].*"  # of v8
    (folder / steering).write_bytes(re.sub(switches, b"", (folder / steering).read_bytes()))
    fine, coarse = (model(name, steering, keywords=keywords, thin=thin) for thin in (None, {}))
    coarse.check([{}])
    runs, costs = [], []
    shutil.rmtree(folder / "runs", ignore_errors=True)  # so that they are timed
    for each in (fine, coarse):
        before = cpu_seconds()
        runs.append(stored_run(each, {}, folder / "runs"))
        costs.append(cpu_seconds() - before)
    fields = (coarse.max_field(runs[1], variable) for variable in ("level", "depth"))
    depth = fine.max_depth(runs[0])
    gaps = np.abs(coarse.thinned.lift.water(*fields, slice(None)).depth - depth)[depth > 0.05]
    return figure(
        title,
        f"{len(depth):,} to {len(coarse.mesh().x):,} nodes; {costs[0]:.1f} to {costs[1]:.1f} "
        f"CPU-seconds; gap {np.median(gaps):.2f} m at the median and {np.quantile(gaps, 0.9):.2f} "
        f"m at 90%, in {np.median(depth[depth > 0.05]):.1f} m of water",
    )


def main():
    FOLDER.mkdir(parents=True, exist_ok=True)
    examples = []
    for title, case in CASES.items():
        examples.append(example(title, *case))
        print(examples[-1]["measured"], flush=True)
    method = (
        "The large mesh is a made-up valley with a winding channel and dyke that its edges do not "
        "follow. Its time runs from the case's files to the thinned mesh, on one core. TELEMAC's "
        "examples (open TELEMAC-MASCARET consortium, GPL-3.0) are shortened, and run once without "
        "and once with `thin: {}`. Gaps are in maximum depth, over the fine mesh's wet nodes. "
        "Costs include the solver's start, and for Malpasset compiling its Fortran."
    )
    record("thinning", "Thinning a mesh", method, [*large_mesh(), *examples])


if __name__ == "__main__":
    main()
