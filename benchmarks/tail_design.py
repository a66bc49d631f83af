"""The tail design on rare events of known probability, beside OpenTURNS' active learning.

Each finished case is kept under benchmarks/work, so the benchmark can be resumed.
"""

import json
import pickle
import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
from common import WORK, figure, record
from in_process import designed
from rare_problems import PROBLEMS, event_row, tail_design
from tail_cases import UNSEEN, unseen_problem
from tail_peer import learn, probability

from overbank.design.tail import propose

SEEDS, PEER_SEEDS = range(100, 110), range(100, 105)
PRECISION = 0.02  # stated only with more than three inputs, where stopping early saves much time
FOLDER = WORK / "tail_design"


def problem_named(name):
    return PROBLEMS.get(name) or unseen_problem(name)


def ours(problem, seed):
    study, start = problem.study(seed=seed), time.process_time()
    x = tail_design(study, problem.table, PRECISION if len(problem.laws) > 3 else None)
    seconds = time.process_time() - start
    row = event_row(study, problem.table, x)
    ratios = {key: row[key] / problem.truth for key in ("value", "low", "high")}
    return ratios | {"runs": len(x), "caution": row["caution"], "seconds": seconds}


def peer(name, seed):
    problem, learnt = problem_named(name), FOLDER / f"peer {name} {seed}.pickle"
    if not learnt.exists():
        try:
            learnt.write_bytes(pickle.dumps(learn(problem, seed)))
        except (RuntimeError, TypeError) as error:  # its sampler gives up where it sees no failure
            return {"value": np.nan, "runs": np.nan, "caution": str(error)}
    surrogate, runs = pickle.loads(learnt.read_bytes())
    return {"value": probability(problem, surrogate, seed) / problem.truth, "runs": runs}


def large_round():
    """CPU seconds for a round of 10 after 100 runs: a vine, uncertain laws and 40 outputs."""
    polder, rng = PROBLEMS["polder"], np.random.default_rng(0)
    laws = [polder.laws[0] | {"errors": {"scale": 30, "shape": 0.08}}, *polder.laws[1:]]
    study = replace(polder, laws=laws).study(
        outputs={f"y{k}": {"min": 0} for k in range(40)},
        events={},
        analysis={"floods_per_year": 3, "return_periods": [100, 1000, 10_000]},
    )
    x = designed(study, 100)
    level, others = 7.6 - polder.table(*x.T)["g"], (x - x.mean(axis=0)) / x.std(axis=0)
    table = {
        name: (level - rng.uniform(0, 5) + np.tanh(others) @ rng.normal(0, 1, 5)).clip(0)
        for name in study.outputs
    }
    start = time.process_time()
    propose(study, x, table, 10, 0, precision=0.1)
    return time.process_time() - start


def case(who, name, seed):
    path = FOLDER / f"{who} {name} {seed}.json"
    if not path.exists():
        found = peer(name, seed) if who == "peer" else ours(problem_named(name), seed)
        path.write_text(json.dumps(found))
        print(who, name, seed, found, flush=True)
    return json.loads(path.read_text()) | {"problem": name, "seed": seed}


def cases(who, seeds, names=PROBLEMS):
    table = pd.DataFrame(case(who, name, seed) for seed in seeds for name in names)
    return table.assign(close=abs(table["value"] - 1) <= 0.1)


def summary(table):
    low, high, runs = table["value"].min(), table["value"].max(), table["runs"].median()
    return f"{table['close'].sum()} of {len(table)}; {low:.2f} to {high:.2f}; {runs:.0f} runs"


def unseen_figures():
    own, theirs = (cases(who, PEER_SEEDS, UNSEEN) for who in ("ours", "peer"))
    gross = ~own.loc[own["caution"] == "", "value"].between(0.5, 2)
    missed = own.loc[~own["close"], "problem"].value_counts()
    return [
        figure("other problems: within 10%; ratios to the truth; median", summary(own)),
        figure(
            "other problems: OpenTURNS, where it answered", summary(theirs.dropna(subset="value"))
        ),
        figure(
            "other problems: our misses", ", ".join(f"{k} {n}" for k, n in missed.items()) or "none"
        ),
        figure(
            "other problems: reliable, yet off by a factor of two",
            f"{gross.sum()} of {len(gross)}",
            "none",
            not gross.any(),
        ),
    ]


def main(count=None):
    """`count` seeds, or all of them."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    theirs, own = cases("peer", PEER_SEEDS), cases("ours", SEEDS[:count])
    reliable = own[own["caution"] == ""]
    gross = int((~reliable["value"].between(0.5, 2)).sum())
    covered = (own["low"] <= 1) & (own["high"] >= 1)
    answered = theirs.dropna(subset="value")
    shared = own.merge(answered, on=["problem", "seed"], suffixes=("", "_peer"))
    missed, missed_by_peer = (int((~shared[key]).sum()) for key in ("close", "close_peer"))
    seconds = large_round()
    rows = [
        figure(
            "within 10%; ratios to the truth; median",
            summary(own),
            "90%",
            own["close"].mean() >= 0.9,
        ),
        figure("marked reliable", f"{len(reliable)} of {len(own)}"),
        figure("of those, off by a factor of two", str(gross), "none", not gross),
        figure(
            f"misses beside OpenTURNS', on the {len(shared)} cases that it answered",
            f"{missed} against {missed_by_peer}",
            "at most half",
            2 * missed <= missed_by_peer,
        ),
        figure("cases in which OpenTURNS stopped with an error", str(len(theirs) - len(answered))),
        figure(
            "90% intervals that hold the truth",
            f"{covered.mean():.0%}; {covered[reliable.index].mean():.0%} of the reliable",
        ),
        figure(
            "CPU time of a round: 100 runs, 40 outputs, a vine and uncertain laws",
            f"{seconds:.0f} s",
            "under 30 s",
            seconds < 30,
        ),
        figure("CPU time of all rounds of a design, at worst", f"{own['seconds'].max():.0f} s"),
        *unseen_figures(),
        *(
            figure(
                name,
                f"{summary(own[own['problem'] == name])}; "
                f"{(reliable['problem'] == name).sum()} reliable. "
                f"OpenTURNS: {summary(answered[answered['problem'] == name])}",
            )
            for name in PROBLEMS
        ),
    ]
    record(
        "tail_design",
        "Rare events",
        f"The {len(PROBLEMS)} problems of `tests/rare_problems.py`, with probabilities from 4e-3 "
        f"to 6e-9, over {own['seed'].nunique()} seeds that played no part in development; the "
        "problems did. The estuary and the polder have a vine and a declared breach. Each has at "
        "most 60 runs, or ten an input if that is more, in at most ten rounds, with default "
        f"ranges. Those with more than three inputs state `precision: {PRECISION}`, and may stop "
        "early. The design, the surrogate, the event and its cautions are the product's own. "
        "OpenTURNS' `ActiveLearningReliabilityAlgorithm` has the same budget over "
        f"{len(PEER_SEEDS)} seeds, and adds one run at a time: Matérn 5/2 with a linear trend and "
        "room for long length scales, a start that spans five deviations, subset sampling, and "
        "the U function to 4. It cannot use the breach's label or margin. Its last surrogate is "
        "sampled as ours is, so that its own sampling error does not count against it. "
        f"The {len(UNSEEN)} other problems, of `benchmarks/tail_cases.py`, played no part in "
        f"development. Both methods have {len(PEER_SEEDS)} seeds of each.",
        rows,
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
