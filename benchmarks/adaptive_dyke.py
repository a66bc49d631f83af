"""Adaptive rounds on real TELEMAC, against DiceKriging on runs over the ranges.

The runs take about 25 core-minutes, once: they stay in the benchmarks' store.
"""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from common import ROOT, WORK, figure, measured, record
from peers import dice_kriging, rscript
from support import make_study
from surrogate_cases import CONFIG, as_case, ours, reference_runs, rmse, spread
from threadpoolctl import threadpool_limits

SEEDS, RUNS, CHECKS = (1, 2, 3), 200, 200
SIZES = (40, 50, 60, 70, 80, 100, 120, 160, RUNS)


def campaign(name, seed, study):
    """The runs of a study, in the order made."""
    folder, table = WORK / f"adaptive_{seed}", f"results/{name}/runs.csv"
    settings = {"seed": seed, "store": str(WORK / "store"), "studies": {name: study}}
    make_study(folder, CONFIG | settings)
    shutil.copytree(ROOT / "resources", folder / "resources", dirs_exist_ok=True)
    print(f"Running the study '{name}' with seed {seed}", file=sys.stderr)
    measured(folder, "snakemake", table, "--cores", 1)
    return pd.read_csv(folder / table).query("status == 'ok'")


def adaptive_campaign(seed):
    return campaign("adaptive", seed, {"runs": RUNS, "design": {"kind": "adaptive"}})


def runs_to_match(curve, baseline):
    """The fewest runs from which the error stays under the baseline."""
    matching = [size for at, size in enumerate(SIZES) if max(curve[at:]) <= baseline]
    return min(matching, default=np.inf)


rscript()
threadpool_limits(1)
reference = reference_runs("box_design")
with ThreadPoolExecutor(2) as pool:
    adaptives = list(pool.map(adaptive_campaign, SEEDS))
direct = campaign("ranges", SEEDS[0], {"runs": RUNS, "checks": CHECKS})
boxes, check = [direct.query("role == 'design'"), reference], direct.query("role == 'check'")
dice = [rmse(mean, check) for mean in dice_kriging([as_case(box, check) for box in boxes])[0]]
on_ranges = [rmse(ours(box, check), check) for box in boxes]
curves = np.array([[rmse(ours(runs[:size], check), check) for size in SIZES] for runs in adaptives])
ratios = curves[:, -1] / min(dice)
needed = [runs_to_match(curve, min(dice)) for curve in curves]
medians = zip(SIZES, np.median(curves, axis=0), strict=True)
record(
    "adaptive_dyke",
    "Adaptive design on TELEMAC",
    f"The dyke study through Snakemake, with {len(SEEDS)} seeds (median and extremes). RMSE is the "
    f"mean over the four depths, on {CHECKS} direct runs from the dependent law. DiceKriging has a "
    f"linear trend and {RUNS} runs over the ranges: the default design, and the reference Latin "
    "hypercube. Ratios take the better of the two. Smaller campaigns are the first runs of an "
    "adaptive one.",
    [
        figure("RMSE, m: DiceKriging, runs over the ranges", spread(dice)),
        figure("RMSE, m: default surrogate, the same runs", spread(on_ranges)),
        figure(f"RMSE, m: default surrogate, {RUNS} adaptive runs", spread(curves[:, -1])),
        figure(
            "Adaptive over DiceKriging", spread(ratios, ".2f"), "≤ 0.5", np.median(ratios) <= 0.5
        ),
        figure(
            "Runs that match DiceKriging's 200",
            spread(needed, ".0f"),
            "aiming for 70",
            np.median(needed) <= 70,
        ),
        figure("RMSE, m, by adaptive runs", ", ".join(f"{n}: {error:.3f}" for n, error in medians)),
    ],
)
