"""Return levels from 100 TELEMAC runs, against importance sampling on direct runs."""

import shutil
import sys

import numpy as np
import pandas as pd
import pyvinecopulib as pv
from common import ROOT, WORK, figure, measured, record
from scipy import stats
from support import make_study

PERIODS, OUTPUTS, SEEDS = [100, 1000, 10_000], ["plant", "bridge"], [101, 102, 103]
REPLICATES, ROWS = 8, 128
SHIFTS = np.array([2.0, 2.7, 3.3, 3.9])  # of the peak's normal score, in the reference's sample
FOLDER = WORK / "hazard_telemac"
CONFIG = {
    "model": {"kind": "telemac", "case": "case", "steering": "valley.cas", "run_seconds": 1},
    "inputs": {
        "qmax": {"law": "gev", "location": 180, "scale": 55, "shape": 0.1},
        "d": {"law": "lognormal", "meanlog": 1.6, "sdlog": 0.2},
        "ks": {"law": "uniform", "min": 25, "max": 35},
    },
    "dependence": [{"pair": ["qmax", "d"], "copula": "gumbel", "parameters": [1.5]}],
    "outputs": {
        "bridge": {"variable": "level", "statistic": "max", "at": [4000, 15], "unit": "m"},
        "plant": {"variable": "depth", "statistic": "max", "at": [3500, 120], "min": 0},
    },
}


def reference_sample():
    """Points and weights, drawn without any of Overbank's code."""
    u = np.vstack([stats.qmc.Sobol(3, rng=seed).random(ROWS) for seed in range(REPLICATES)])
    score = stats.norm.ppf(u[:, 0]) + np.resize(np.repeat(SHIFTS, ROWS // len(SHIFTS)), len(u))
    weights = stats.norm.pdf(score) / stats.norm.pdf(score[:, None] - SHIFTS).mean(axis=1)
    copula = pv.Bicop(family=pv.families.gumbel, parameters=np.array([[1.5]]))
    duration = copula.hinv1(np.column_stack([stats.norm.cdf(score), u[:, 1]]))
    points = {
        "qmax": stats.genextreme(-0.1, 180, 55).isf(stats.norm.sf(score)),
        "d": stats.lognorm(0.2, scale=np.exp(1.6)).ppf(duration),
        "ks": 25 + 10 * u[:, 2],
    }
    return pd.DataFrame(points).round(4), weights


def levels_of(values, weights):
    order = np.argsort(-values)
    passed = (np.cumsum(weights[order]) - weights[order] / 2) / len(values)
    return np.interp(1 / np.array(PERIODS), passed, values[order])


def reference():
    """Levels and their standard errors, each (outputs, periods)."""
    points, weights = reference_sample()
    direct = {"design": {"kind": "points", "file": "points.csv"}}
    make_study(FOLDER, CONFIG | {"studies": {"direct": direct}})
    shutil.copytree(ROOT / "examples/hazard/case", FOLDER / "case", dirs_exist_ok=True)
    points.to_csv(FOLDER / "points.csv", index=False)
    measured(FOLDER, "snakemake", "--cores", 1, "runs")
    runs = pd.read_csv(FOLDER / "results/direct/runs.csv")
    assert np.allclose(runs[list(points)], points)
    assert (runs["status"] == "ok").all()
    values, parts = runs[OUTPUTS].to_numpy().T, np.split(np.arange(len(runs)), REPLICATES)
    replicates = [[levels_of(y[part], weights[part]) for y in values] for part in parts]
    error = np.std(replicates, axis=0, ddof=1) / np.sqrt(REPLICATES)
    return np.array([levels_of(y, weights) for y in values]), error


def study(seed):
    analysis = {"floods_per_year": 1, "return_periods": PERIODS}
    studies = {f"seed{seed}": {"runs": 100}}
    make_study(FOLDER, CONFIG | {"seed": seed, "analysis": analysis, "studies": studies})
    files = [f"results/seed{seed}/{name}.csv" for name in ("hazard", "design_floods", "runs")]
    measured(FOLDER, "snakemake", "--cores", 1, *files)
    hazard, floods, runs = (pd.read_csv(FOLDER / file) for file in files)
    hazard = hazard.query("law == 'dependent'").set_index("output").loc[OUTPUTS]
    return hazard, abs(floods["simulated"] - floods["aimed"]), len(runs)


def main():
    truth, error = reference()
    if "reference" in sys.argv:
        return
    hazards, misses, runs = zip(*map(study, SEEDS), strict=True)
    found, truth = pd.concat(hazards), np.tile(truth.ravel(), len(SEEDS))
    worst, slack = abs(found["value"] - truth).max(), 1.9 * np.tile(error.ravel(), len(SEEDS))
    held = (found["low"] - slack <= truth) & (truth <= found["high"] + slack)
    record(
        "hazard_telemac",
        "Return levels on TELEMAC",
        "The valley of `examples/hazard`, with an untruncated GEV peak, a duration joined to it by "
        "a Gumbel copula, and a uniform friction, all taken as exact. The depth at the plant and "
        f"the level at the bridge, at 100, 1,000 and 10,000 years, from {len(SEEDS)} seeds of the "
        f"default design. The reference is {REPLICATES * ROWS:,} direct runs, by importance "
        "sampling written apart from Overbank.",
        [
            figure("Runs in a study", f"at most {max(runs)}", "100", max(runs) <= 100),
            figure("Worst error of a level", f"{100 * worst:.1f} cm", "5 cm", worst <= 0.05),
            figure("Largest standard error of the reference", f"{100 * error.max():.1f} cm"),
            figure(
                "Intervals that meet the reference's own 90% interval",
                f"{held.sum()} of {len(held)}",
            ),
            figure("Levels marked reliable", f"{found['reliable'].sum()} of {len(found)}"),
            figure(
                "Worst miss of a design flood's direct run",
                f"{100 * pd.concat(misses).max():.1f} cm",
            ),
        ],
    )


if __name__ == "__main__":
    main()
