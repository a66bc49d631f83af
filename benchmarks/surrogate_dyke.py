"""The default surrogate against DiceKriging, on the reference runs of the dyke case."""

import numpy as np
import pandas as pd
from common import figure, record
from peers import dice_kriging
from surrogate_cases import as_case, ours, reference_runs, rmse, spread
from threadpoolctl import threadpool_limits

SEEDS = range(3)
threadpool_limits(1)
design, box, dependent = map(reference_runs, ("box_design", "box_check", "dependent_check"))
points = pd.concat([box, dependent])

predicted = {
    "DiceKriging": dice_kriging([as_case(design, points)] * len(SEEDS))[0],
    "default": [ours(design, points, seed) for seed in SEEDS],
    "`surrogate: kriging`": [ours(design, points, seed, "kriging") for seed in SEEDS],
    "default, without the regime output": [
        ours(design.drop(columns="breached"), points, seed) for seed in SEEDS
    ],
}
figures = []
for where, check, rows in [
    ("over the ranges", box, slice(len(box))),
    ("under the dependent law", dependent, slice(len(box), None)),
]:
    errors = {who: [rmse(mean[rows], check) for mean in means] for who, means in predicted.items()}
    figures += [figure(f"RMSE {where}, m: {who}", spread(some)) for who, some in errors.items()]
    ratio = np.median(errors["default"]) / np.median(errors["DiceKriging"])
    goal = ("≤ 0.65, aiming for 0.5", ratio <= 0.65) if check is box else ()
    figures.append(figure(f"Default over DiceKriging, {where}", f"{ratio:.2f}", *goal))

record(
    "surrogate_dyke",
    "Surrogate of the dyke case",
    "Trained on a Latin hypercube of 200 TELEMAC runs, which say whether the dyke breached but "
    "have no margin. RMSE is the mean over the four depths, on 200 other runs over the ranges and "
    f"256 from the dependent law: median and extremes of {len(SEEDS)} seeds of each fit. "
    "DiceKriging has a linear trend.",
    figures,
)
