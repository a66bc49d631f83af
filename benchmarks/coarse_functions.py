"""Whether coarse runs ever do harm, on the pairs of functions of the `mf2` package."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from common import figure, record
from coarse_cases import judged, kept
from scipy.stats import qmc

from overbank.config.outputs import Output
from overbank.config.study import Study
from overbank.design.fidelity import first_fine_points
from overbank.surrogates.fidelity.fit import fuse
from overbank.surrogates.fidelity.levels import fit_coarse_level, fit_level
from overbank.surrogates.space import Space

with warnings.catch_warnings(action="ignore"):
    import mf2

SEEDS, FINE_RUNS, COARSE_RUNS, HELD_OUT = range(10, 13), (6, 15), 64, 1024
OUTPUTS = {"y": Output()}


def measure(pair, seed):
    names = [f"x{k}" for k in range(pair.ndim)]
    ends = zip(pair.l_bound.tolist(), pair.u_bound.tolist(), strict=True)
    space = Space(dict(zip(names, ends, strict=True)), {})
    laws = {name: {"law": "uniform", "min": a, "max": b} for name, (a, b) in space.ranges.items()}
    study = Study(inputs=laws, outputs=OUTPUTS, ranges=space.ranges)
    x, held_out = (
        qmc.scale(qmc.Sobol(pair.ndim, rng=rng).random(count), pair.l_bound, pair.u_bound)
        for rng, count in ((seed, COARSE_RUNS), (seed + 50, HELD_OUT))
    )
    table, truth, rows = {"y": pair.low(x)}, pair.high(held_out), []
    coarse = fit_coarse_level(x, table, OUTPUTS, space, seed=seed)
    chosen = first_fine_points(study, x, table, max(FINE_RUNS), seed)
    for count in FINE_RUNS:
        fine = fit_level(
            chosen[:count], {"y": pair.high(chosen[:count])}, OUTPUTS, space, seed=seed
        )
        alone = judged(fine.surrogate, held_out, truth)
        both = judged(fuse(fine, coarse).surrogate, held_out, truth)
        ratio = both["rmse"] / alone["rmse"]
        rows.append({"pair": pair.name, "runs": count, "ratio": ratio, "covered": both["coverage"]})
    return rows


def main():
    cases = [(pair, seed) for pair in mf2.bi_fidelity_functions for seed in SEEDS]
    found = [kept(f"{pair.name} {seed}", partial(measure, pair, seed)) for pair, seed in cases]
    table = pd.DataFrame([row for rows in found for row in rows])
    worst, covered = table.loc[table["ratio"].idxmax()], table.groupby("pair")["covered"].mean()
    medians = table.groupby("pair")["ratio"].median().sort_values()
    figures = [
        figure(
            f"RMSE over that of the same fine runs alone, the worst of {len(table)} cases",
            f"{worst.ratio:.2f} ({worst.pair}, {worst.runs} runs); "
            f"{np.sum(table['ratio'] > 1.1)} above 1.1",
            "at most 1.1",
            worst.ratio <= 1.1,
        ),
        figure(
            "The same, the median for each pair",
            ", ".join(f"{name} {ratio:.2g}" for name, ratio in medians.items()),
        ),
        figure(
            "Held-out points within the 90% interval",
            f"{covered.mean():.0%}; by pair from {covered.min():.0%} ({covered.idxmin()}) to "
            f"{covered.max():.0%} ({covered.idxmax()})",
            "85 to 97%",
            0.85 <= covered.mean() <= 0.97,
        ),
    ]
    method = (
        f"Each of mf2's {len(medians)} pairs has {COARSE_RUNS} coarse runs from a Sobol' sequence, "
        f"among which Overbank chooses {' and '.join(map(str, FINE_RUNS))} fine ones. Errors are "
        f"taken at {HELD_OUT:,} other points, for {len(SEEDS)} seeds. The method was developed on "
        "these pairs, with other designs and seeds. Seeds 0 to 2 once showed 3.3 on Currin's pair "
        "and led to a change, so these are fresh ones."
    )
    record("coarse_functions", "Coarse runs on test functions", method, figures)


if __name__ == "__main__":
    main()
