"""The Strickler coefficient of the Malpasset valley, from the depths of the 1964 scale model.

Six TELEMAC runs of about a minute each, which the store keeps.
"""

import re
import shutil

import numpy as np
import pandas as pd
from common import ROOT, WORK, figure, measured, record, reference_data
from support import make_study

RUNS, STRICKLER, SECONDS = 6, (15, 60), 2400
ERROR_MODELS = {"log": "relative errors", "constant": "errors of one size"}


def prepare(folder):
    source = reference_data("telemac/malpasset")
    case = folder / "case"
    (case / "user_fortran").mkdir(parents=True, exist_ok=True)
    for path in (*source.glob("geo_*"), source / "measured.csv"):
        shutil.copyfile(path, case / path.name)
    start = ROOT / "tests" / "telemac" / "malpasset_start.f"
    shutil.copyfile(start, case / "user_fortran" / "user_condin_h.f")
    steering = (source / "t2d_malpasset-nerd.cas").read_text()
    steering = re.sub("(FRICTION COEFFICIENT =).*", r"\1 {{ ks }}", steering)
    steering = re.sub("(NUMBER OF TIME STEPS =).*", rf"\1 {2 * SECONDS}", steering)
    columns = {"output": "gauge", "value": "max_depth"}
    config = {
        "model": {
            "kind": "telemac",
            "case": "case",
            "steering": "malpasset.cas",
            "run_seconds": 60,
        },
        "inputs": {"ks": {"law": "uniform", "min": STRICKLER[0], "max": STRICKLER[1]}},
        "outputs": {
            "depth": {"points": "case/measured.csv", "unit": "m", "min": 0},
            "last_peak": {"at": [12723, 2485], "statistic": "time_of_max", "unit": "s"},
        },
        "studies": {
            name: {
                "runs": RUNS,
                "observed": "case/measured.csv",
                "calibration": {"columns": columns, "errors": {"model": name}},
            }
            for name in ERROR_MODELS
        },
    }
    return make_study(folder, config, {"case/malpasset.cas.j2": steering})


def rows(results, errors):
    ks = pd.read_csv(results / "posterior.csv").iloc[0]
    fit = pd.read_csv(results / "fit.csv")
    fit = fit.sort_values("output", key=lambda names: names.str[7:].astype(int))
    misfit = fit["simulated"] - fit["observed"]
    assert ks["converged"]
    yield figure(
        f"Strickler coefficient, with {errors}",
        f"mode {ks['mode']:.0f}, 90% interval {ks['low']:.0f} to {ks['high']:.0f} m^(1/3)/s"
        + ("" if ks["determined"] else "; hardly narrower than the prior"),
    )
    at_gauges = (
        f"{name[6:]} {value:+.1f}" for name, value in zip(fit["output"], misfit, strict=True)
    )
    yield figure(
        "Its remaining misfit, simulated less measured",
        f"RMS {np.sqrt((misfit**2).mean()):.2f} m, or "
        f"{np.sqrt(((misfit / fit['observed']) ** 2).mean()):.0%}: {', '.join(at_gauges)} m",
    )


if __name__ == "__main__":
    folder = prepare(WORK / "malpasset_friction")
    measured(folder, "snakemake", "--cores", 2)
    results = folder / "results"
    runs = pd.read_csv(results / "log" / "runs.csv")
    rising = ", ".join(f"{ks:.0f}" for ks in runs["ks"][runs["last_peak"] >= SECONDS]) or "none"
    reach = np.ptp(runs.filter(like="depth_").to_numpy(), axis=0)
    limits = [
        figure(
            "How far friction moves a gauge's depth", f"{reach.min():.1f} to {reach.max():.1f} m"
        ),
        figure(f"Runs whose last gauge was still rising at {SECONDS} s", f"Strickler {rising}"),
    ]
    record(
        "malpasset_friction",
        "Friction of the Malpasset valley",
        f"One Strickler coefficient, uniform on {STRICKLER[0]} to {STRICKLER[1]} beforehand, from "
        f"nine maximum depths of the 1964 scale model, through a surrogate of {RUNS} TELEMAC runs. "
        "The depths come with no stated error, so its size is inferred too. The case is an example "
        "of the open TELEMAC-MASCARET consortium.",
        [row for name, errors in ERROR_MODELS.items() for row in rows(results / name, errors)]
        + limits,
    )
