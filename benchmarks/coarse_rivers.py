"""Whether coarse runs do harm on real meshes, where both models have a noise of their own."""

from functools import partial

import pairs
import pandas as pd
from common import figure, record
from coarse_cases import judged, kept

from overbank.analysis.runs import input_array
from overbank.surrogates.fidelity.fit import fuse
from overbank.surrogates.fidelity.levels import fit_coarse_level, fit_level
from overbank.surrogates.space import Space

SEEDS, FINE_RUNS = range(10), (6, 12)


def measure(name):
    pair = pairs.load(name)
    study, fine, rows = pair.study, pair.fine.table, []

    def fit(how, table, seed=0):
        space = Space(study.ranges, study.choices)
        return how(input_array(study, table), table, pair.fine.model.outputs, space, seed=seed)

    coarse = fit(fit_coarse_level, pair.coarse.table.query("role == 'design'"))
    checks = fine.query("role == 'check'")
    at = input_array(study, checks), checks[coarse.surrogate.outputs].to_numpy()
    for seed in SEEDS:
        for count in FINE_RUNS:
            few = fine.query("role == 'design'").sample(count, random_state=seed)
            level = fit(fit_level, few, seed)
            alone = judged(level.surrogate, *at)["rmse"]
            rows.append(judged(fuse(level, coarse).surrogate, *at) | {"alone": alone})
    return rows


def main():
    figures = []
    for name in ("culm", "malpasset"):
        table = pd.DataFrame(kept(name, partial(measure, name)))
        ratios, covered = table["rmse"] / table["alone"], table["coverage"]
        figures += [
            figure(
                f"{name.capitalize()}: RMSE over that of the same fine runs alone",
                f"{ratios.median():.2f} (worst {ratios.max():.2f}); "
                f"over 1.1 in {sum(ratios > 1.1)} of {len(ratios)} designs",
                "at most 1.1",
                ratios.max() <= 1.1,
            ),
            figure(
                f"{name.capitalize()}: held-out runs within the 90% interval",
                f"{covered.mean():.0%} ({covered.min():.0%} to {covered.max():.0%})",
                "85 to 97%",
                0.85 <= covered.mean() <= 0.97,
            ),
        ]
    method = (
        "The pairs are those of `benchmarks/pairs.py`. Each has 76 coarse runs, and "
        f"{' or '.join(map(str, FINE_RUNS))} fine ones drawn at random from 16, for {len(SEEDS)} "
        "seeds. The RMSE is the mean over the depths at the case's points, on 8 held-out fine runs "
        "whose twins are held out too."
    )
    record("coarse_rivers", "Coarse runs on real rivers", method, figures)


if __name__ == "__main__":
    main()
