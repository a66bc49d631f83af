"""Adaptive rounds on real TELEMAC, against DiceKriging on runs over the ranges.

The runs take about half a core-hour, once: they stay in the benchmarks' store.
"""

import shutil

import numpy as np
import pandas as pd
from common import ROOT, WORK, figure, measured, record
from peers import dice_kriging, rscript
from rich.progress import track
from support import make_study
from surrogate_cases import CONFIG, as_case, ours, rmse, spread
from threadpoolctl import threadpool_limits

SEEDS, RUNS, CHECKS = (1, 2, 3), 200, 200
SIZES = (40, 50, 60, 70, 80, 100, 120, 160, RUNS)


def campaign(seed):
    """The runs over the ranges, the adaptive runs in the order made, and any checking runs."""
    folder = WORK / f"adaptive_{seed}"
    studies = {
        "ranges": {"runs": RUNS, "checks": CHECKS if seed == SEEDS[0] else 0},
        "adaptive": {"runs": RUNS, "design": {"kind": "adaptive"}},
    }
    make_study(folder, CONFIG | {"seed": seed, "store": str(WORK / "store"), "studies": studies})
    shutil.copytree(ROOT / "resources", folder / "resources", dirs_exist_ok=True)
    files = [f"results/{study}/runs.csv" for study in studies]
    measured(folder, "snakemake", *files, "--cores", 2)
    ranges, adaptive = (pd.read_csv(folder / file).query("status == 'ok'") for file in files)
    return ranges.query("role == 'design'"), adaptive, ranges.query("role == 'check'")


def runs_to_match(curve, baseline):
    """The fewest runs from which the error stays under the baseline."""
    matching = [size for at, size in enumerate(SIZES) if max(curve[at:]) <= baseline]
    return min(matching, default=np.inf)


rscript()
threadpool_limits(1)
boxes, adaptives, checks = zip(*map(campaign, track(SEEDS, "Campaigns")), strict=True)
check = checks[0]
dice = [rmse(mean, check) for mean in dice_kriging([as_case(box, check) for box in boxes])[0]]
on_ranges = [rmse(ours(box, check), check) for box in boxes]
curves = np.array([[rmse(ours(runs[:size], check), check) for size in SIZES] for runs in adaptives])
ratios = curves[:, -1] / dice
needed = list(map(runs_to_match, curves, dice))
medians = zip(SIZES, np.median(curves, axis=0), strict=True)
record(
    "adaptive_dyke",
    "Adaptive design on TELEMAC",
    f"The dyke study through Snakemake, with {len(SEEDS)} seeds (median and extremes). RMSE is the "
    f"mean over the four depths, on {CHECKS} direct runs from the dependent law. DiceKriging has a "
    f"linear trend and {RUNS} space-filling runs. Smaller campaigns are the first runs of the "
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
