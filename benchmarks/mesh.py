"""The default dyke mesh against the official one, and why a few runs differ.

Four runs on the official mesh take two minutes each; they are kept in the work folder.
"""

import re
import sys

import numpy as np
import pandas as pd
from common import ROOT, WORK, figure, record, reference_data
from telemac_runs import DYKE, dyke_model, stored_run

POINTS = ["P7", "P9", "P18", "P20"]
FOLDER = WORK / "mesh"
MORE_RUNS = 3


def outcome(model, point):
    """The four depths, and when the breach opened."""
    run = stored_run(model, point, FOLDER)
    with run.open("run.log") as log:
        opened = re.search(rb"CREATION OF BREACH.*\s+AT TIME :\s+(\S+)", log.read())
    values = model.extract(run)
    return np.array([values[name] for name in POINTS]), float(opened[1]) if opened else np.inf


def opening_at(time):
    """The default mesh, with a breach that opens at this time whatever the level."""
    template = (ROOT / DYKE.model.case / "breach.txt.j2").read_text()
    timed = FOLDER / f"breach_at_{time:g}.txt.j2"
    timed.write_text(template.replace("control_level=cc", f"start={min(time, 1e9)}"))
    return dyke_model(files={"breach.txt": str(timed)})


def worst(gaps):
    return float(np.abs(gaps).max() * 100)


def main():
    table = pd.read_csv(reference_data("dyke_breach/official_mesh.csv"))
    design = pd.read_csv(reference_data("dyke_breach/box_design.csv"))
    case = reference_data("telemac/breach")
    stand_ins = {"mesh.slf": "geo_breach.slf", "mesh.cli": "geo_breach.cli"}
    stand_ins["steady.slf"] = "ini_breach.slf"
    official = dyke_model(
        files={name: str(case / file) for name, file in stand_ins.items()},
        keywords={"TIME STEP": 1, "GRAPHIC PRINTOUT PERIOD": 240},
    )
    default, halved = dyke_model(), dyke_model(keywords={"TIME STEP": 5})
    points = table[list(DYKE.inputs)].to_dict("records")
    gaps, halved_gaps = (
        np.array([outcome(model, point)[0] for point in points]) - table[POINTS].to_numpy()
        for model in (default, halved)
    )
    median = np.median(np.abs(gaps)) * 100
    figures = [
        figure("Median gap, default mesh", f"{median:.1f} cm", "under 2 cm", median < 2),
        figure("Worst gap", f"{worst(gaps):.1f} cm", "under 6 cm, or explained", None),
        figure("Median gap with a 5 s step", f"{np.median(np.abs(halved_gaps)) * 100:.1f} cm"),
    ]
    index = int(np.abs(gaps).max(axis=1).argmax())
    deep = design.query("cf < 3 and breached == 1").nlargest(MORE_RUNS, "loc")
    timed_gaps = []
    for point in [points[index], *deep[list(DYKE.inputs)].to_dict("records")]:
        name = f"Breach at {point['loc']:.0f} m down to {point['cf']:.1f} m"
        print(f"{name}: running the official mesh", file=sys.stderr)
        depths, time = outcome(official, point)
        ours, our_time = outcome(default, point)
        timed = opening_at(time)
        shorter = timed.spec.model_copy(update={"keywords": {"TIME STEP": 2.5}})
        fine = dyke_model(**dict(shorter))
        timed_gaps.append([worst(outcome(model, point)[0] - depths) for model in (timed, fine)])
        measured = (
            f"opens at {our_time:.0f} s against {time:.0f} s; gap {worst(ours - depths):.1f} cm, "
            f"{timed_gaps[-1][0]:.1f} cm if opened at the same time, "
            f"{timed_gaps[-1][1]:.1f} cm with a 2.5 s step too"
        )
        figures.append(figure(name, measured))
    left = np.max(timed_gaps, axis=0)[1]
    again = worst(outcome(official, points[index])[0] - table[POINTS].to_numpy()[index])
    figures += [
        figure(
            "Worst of these, same time and 2.5 s step", f"{left:.1f} cm", "under 6 cm", left < 6
        ),
        figure("Our run on the official mesh against the reference run", f"{again:.2f} cm"),
    ]
    method = (
        f"Maximum depth at the four points, in {len(points)} reference runs on the official mesh "
        f"(13,648 nodes, 1 s step). The worst of them and {MORE_RUNS} more deep breaches far "
        "downstream are run again on the official mesh, then on the default one (914 nodes, 10 s) "
        "with the breach made to open when it did on the official mesh. So few runs miss the "
        "largest gaps, which docs/dyke-case.md gives for the dependent law."
    )
    record("mesh", "The dyke case's default mesh", method, figures)


if __name__ == "__main__":
    main()
