"""What the cost of 15 fine runs of the dyke buys, when part of it goes to coarse runs."""

import warnings
from functools import cache, partial

import numpy as np
import pairs
import pandas as pd
from common import figure, record, reference_data
from coarse_cases import judged, kept, rmse

from overbank.analysis.runs import input_array
from overbank.design.fidelity import first_fine_points
from overbank.surrogates.fidelity.fit import fuse
from overbank.surrogates.fidelity.levels import fit_coarse_level, fit_level
from overbank.surrogates.space import Space

DEPTHS = ["P7", "P9", "P18", "P20"]
BUDGET, FINE_RUNS, SEEDS = 15, 8, range(3)
THINNED_RATIO = 30  # the cost of a run on the official mesh, in runs on its thinned copy
DEFAULT_RATIO = 132 / 1.8  # and in runs on the default mesh
OFFICIAL_COARSE = 200, 90  # its runs from the dependent law, and over the ranges


@cache
def dyke():
    return pairs.load("dyke")


def fit(how, table, seed=0):
    study = dyke().study
    return how(inputs(table), table, study.outputs, Space(study.ranges, study.choices), seed=seed)


def inputs(table):
    return input_array(dyke().study, table)


def compare(fine, coarse, coarse_level, held_out, seed, peer=True):
    """The errors of Overbank, of each set of runs alone, and of SMT on the same runs."""
    level, at = fit(fit_level, fine, seed), (inputs(held_out), held_out[DEPTHS].to_numpy())
    found = judged(fuse(level, coarse_level).surrogate, *at)
    found["alone"] = judged(level.surrogate, *at)["rmse"]
    found["coarse"] = judged(coarse_level.surrogate, *at)["rmse"]
    return found | ({"smt": rmse(smt(fine, coarse, at[0]) - at[1])} if peer else {})


def smt(fine, coarse, x):
    """SMT's multi-fidelity kriging, with the kernel that suits a jump best, kept above zero."""
    from smt.applications.mfk import MFK

    columns = []
    for name in DEPTHS:
        model = MFK(theta0=[0.1] * x.shape[1], corr="matern32", hyper_opt="TNC", n_start=1)
        model.options["print_global"] = False
        model.set_training_values(inputs(coarse), coarse[name].to_numpy(), name=0)
        model.set_training_values(inputs(fine), fine[name].to_numpy())
        with warnings.catch_warnings(action="ignore"):
            model.train()
        columns.append(model.predict_values(x).clip(0))
    return np.hstack(columns)


def stand_in(seed, ratio, peer):
    """Fine runs can be chosen only among the coarse runs whose twin is stored."""
    fine, coarse = (runs.table.query("role == 'design'") for runs in (dyke().fine, dyke().coarse))
    coarse = coarse.sample(int((BUDGET - FINE_RUNS) * ratio), random_state=seed)
    twins = coarse[coarse.index.isin(fine.index)]
    points = first_fine_points(dyke().study, inputs(twins), twins, FINE_RUNS, seed)
    few = fine[(inputs(fine)[:, None] == points).all(axis=2).any(axis=1)]
    return compare(few, coarse, fit(fit_coarse_level, coarse, seed), checks(), seed, peer)


def checks():
    return dyke().fine.table.query("role == 'check'")


def fine_only():
    surrogate = fit(fit_level, dyke().fine.table.query("role == 'design'")).surrogate
    return judged(surrogate, inputs(checks()), checks()[DEPTHS].to_numpy())


def official(half):
    """Half of the official mesh's 30 dependent runs are held out, and so are their twins."""

    def read(name):
        return pd.read_csv(reference_data(f"dyke_breach/{name}.csv"), dtype={"breached": str})

    dependent, box = read("official_dependent"), read("official_mesh")
    held_out = dependent[half::2]
    coarse = read("dependent_check").drop(held_out.index)[: OFFICIAL_COARSE[0]]
    coarse = pd.concat([coarse, read("box_design")[: OFFICIAL_COARSE[1]]])
    level, pool = fit(fit_coarse_level, coarse), pd.concat([dependent.drop(held_out.index), box])
    count = int(BUDGET - len(coarse) / DEFAULT_RATIO)
    return [
        compare(pool.sample(count, random_state=seed), coarse, level, held_out, seed, seed == 0)
        for seed in SEEDS
    ]


def spread(values, form=".3f"):
    return f"{values.median():{form}} (worst {values.max():{form}})"


def rows_of(what, cases, target=None):
    table = pd.DataFrame(cases)
    peer, harm = (table["rmse"] / table["smt"]).dropna(), table["rmse"] / table["alone"]
    covered = table["coverage"]
    return [
        figure(
            f"{what}: RMSE in m",
            f"{spread(table['rmse'])}; coarse runs alone {table['coarse'].median():.3f}"
            + (f"; 150 fine runs {target:.3f}" if target else ""),
            "that of 150 fine runs" if target else "",
            table["rmse"].median() <= target if target else None,
        ),
        figure(
            f"{what}: over SMT's MFK on the same runs",
            spread(peer, ".2f"),
            "at most 0.5",
            peer.median() <= 0.5,
        ),
        figure(
            f"{what}: over the same fine runs alone",
            spread(harm, ".2f"),
            "at most 1.1",
            harm.max() <= 1.1,
        ),
        figure(
            f"{what}: within the 90% interval",
            f"{covered.mean():.0%} ({covered.min():.0%} to {covered.max():.0%})",
            "85 to 97%",
            0.85 <= covered.mean() <= 0.97,
        ),
    ]


def main():
    real = dyke().fine.table["cpu_seconds"].mean() / dyke().coarse.table["cpu_seconds"].mean()
    counted = [kept(f"dyke {s}", partial(stand_in, s, THINNED_RATIO, True)) for s in SEEDS]
    dear = [kept(f"dyke at cost {s}", partial(stand_in, s, real, False)) for s in SEEDS]
    halves = [case for h in (0, 1) for case in kept(f"official {h}", partial(official, h))]
    gap = dyke().coarse.table.loc[checks().index, DEPTHS] - checks()[DEPTHS]
    figures = [
        *rows_of("Official mesh", halves),
        *rows_of("Stand-in", counted, kept("dyke 150", fine_only)["rmse"]),
        figure(
            f"Stand-in, with a coarse run at its own cost, 1/{real:.1f}: RMSE in m",
            spread(pd.DataFrame(dear)["rmse"]),
        ),
        figure(
            "Stand-in: RMSE in m of the coarse runs themselves, less their true mean gap",
            f"{rmse(gap - gap.mean()):.3f}",
        ),
    ]
    method = (
        f"Each case costs {BUDGET} fine runs, and is judged on held-out fine runs from the "
        "dependent law, by the mean RMSE of the four depths. Figures are medians over "
        f"{len(SEEDS)} seeds. The official mesh has only 38 stored runs. Each half of the 30 "
        "dependent ones is held out in turn, with its twins, and the fine runs are drawn at random "
        f"from the rest. Its coarse model is the default mesh, at 1/{DEFAULT_RATIO:.0f} of the "
        f"cost: {OFFICIAL_COARSE[0]} stored runs from the law and {OFFICIAL_COARSE[1]} over the "
        "ranges, which have no margins. SMT is fitted there for one seed of each half. Since 150 "
        "official runs are too slow to measure, the default mesh also stands in as the fine model, "
        f"with its thinned copy as the coarse one, and {len(checks())} held-out runs. There a "
        f"coarse run is counted at 1/{THINNED_RATIO}, as on the official mesh. The coarse runs "
        f"are drawn from a space-filling design, and Overbank chooses {FINE_RUNS} fine ones among "
        "them. No run is placed adaptively."
    )
    record("coarse_dyke", "Coarse runs on the dyke", method, figures)


if __name__ == "__main__":
    main()
