"""Where to run a fine model that has a coarse one beside it, and which of the two to run.

The error that matters, under the laws or in their tails, has two parts. More fine runs can remove
V_f, which is what is not known of the gap, and more coarse runs can remove V_c, the error of the
coarse surrogate. Each part is taken to fall in inverse proportion to its own runs, of which there
are n_f and n_c. So with f more fine runs and c more coarse ones, what is left is

    V_f n_f / (n_f + f) + V_c n_c / (n_c + c),                                          (1)

and a round takes the f and c that make this least for its cost. The coarse runs are then placed as
in a study of the coarse model alone, and the fine ones by `gap_points.py`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from overbank.config.designs import Tail
from overbank.config.study import Study
from overbank.design import adaptive, tail
from overbank.design.adaptive import LABEL_COST, candidates_of, safety
from overbank.design.domain import as_points, meet_constraints
from overbank.design.gap_points import gap_points, likely_losses
from overbank.design.tail_doubt import Doubt, DoubtFinder
from overbank.surrogates.fidelity.fit import fuse
from overbank.surrogates.fidelity.levels import (
    NO_TWIN,
    coarse_outputs,
    fit_coarse_level,
    fit_level,
    twins_of,
)
from overbank.surrogates.fidelity.predictor import FusedPredictor
from overbank.surrogates.fit import FEWEST_RUNS, MOST_RUNS, Training, surrogate_kind
from overbank.surrogates.kriging_surrogate import KrigingSurrogate
from overbank.surrogates.predictor import Predictor, mixture_moments
from overbank.surrogates.space import Space
from overbank.surrogates.subsets import farthest_points
from overbank.threads import on_one_thread

Finished = tuple[np.ndarray, Any]  # the inputs of the good runs, and the table of their outputs

# All these are judgements.
AIM_POINTS = 600  # that stand for the laws
MOST_CANDIDATES = 800  # of the coarse runs, among which the fine ones are chosen
NEAR_LEVEL = 10  # this many coarse runs tell the coarse level that matches an event's


@dataclass(frozen=True)
class Losses:
    """What a surrogate's error costs at the points `x`: (points, outputs and then the regime)."""

    x: np.ndarray
    fine: np.ndarray  # the part that more fine runs can remove
    coarse: np.ndarray
    doubt: Doubt | None  # in a tail design


@on_one_thread
def first_fine_points(
    study: Study,
    coarse_x: np.ndarray,
    coarse_table: Any,
    count: int,
    seed: int,
    fine_x: np.ndarray | None = None,
) -> np.ndarray:
    """At most `count` rows of `coarse_x` at which to run the fine model, beside any at `fine_x`."""
    taken, space = coarse_x[:0] if fine_x is None else fine_x, Space(study.ranges, study.choices)
    if len(np.unique(coarse_x, axis=0)) < FEWEST_RUNS:
        free = _free_rows(space, coarse_x, taken, seed)
        return free[farthest_points(space.unit(free), min(count, len(free)))]
    cheap = _of_coarse(study, coarse_table)
    training = Training(coarse_x, coarse_table, cheap.outputs, space, surrogate_kind(study), seed)
    space, predictor = training.space, training.pipeline.fit(training.runs)
    aims = candidates_of(study, space, AIM_POINTS, seed)
    if isinstance(study.design, Tail):
        # The whole law keeps a part, since the gap's trend is best seen over a wide span.
        rare = DoubtFinder(cheap, space, predictor, list(training.outputs), seed).find(AIM_POINTS).x
        aims = np.vstack([rare, aims[:: 4 if len(rare) else 1]])
    losses = likely_losses(predictor, space.unit(aims))
    return _among_coarse_runs(space, predictor, aims, losses, coarse_x, taken, None, count, seed)


@on_one_thread
def propose_both(
    study: Study,
    fine: Finished,
    coarse: Finished,
    fine_count: int,
    coarse_count: int,
    cost_ratio: float,
    seed: int,
    failed: np.ndarray | None = None,
    coarse_failed: np.ndarray | None = None,
    anywhere: bool = True,
) -> tuple[np.ndarray, np.ndarray]:
    """The points of the next round: those of the fine model, and those of the coarse one.

    The round may cost as much as `fine_count` fine runs and `coarse_count` coarse ones, where a
    fine run costs `cost_ratio` coarse ones. With no `coarse_count`, as for a table, only fine runs
    are placed. They may lie `anywhere` if the caller can add their twins, or needs none, and are
    otherwise at the points of finished coarse runs. There are no points at all once a tail design
    is precise enough.
    """
    cheap, nothing = _of_coarse(study, coarse[1]), coarse[0][:0]
    failed = nothing if failed is None else failed

    def more_coarse(of: Study, count: int) -> np.ndarray:
        return _propose(of, coarse, count, seed, coarse_failed) if count else nothing

    if min(len(np.unique(x, axis=0)) for x, _ in (fine, coarse)) < FEWEST_RUNS:
        first = first_fine_points(study, *coarse, fine_count, seed, np.vstack([fine[0], failed]))
        return first, more_coarse(cheap, coarse_count)

    space, kind = Space(study.ranges, study.choices), surrogate_kind(study)
    surrogate = fuse(
        fit_level(fine[0], fine[1], study.outputs, space, kind, seed),
        fit_coarse_level(coarse[0], coarse[1], study.outputs, space, kind, seed),
    ).surrogate
    budget, predictor = fine_count + coarse_count / cost_ratio, surrogate.predictor
    precision = study.design.precision if isinstance(study.design, Tail) else None
    if not isinstance(predictor, FusedPredictor):
        # The coarse runs do nothing so far. Each fine run still gets a twin, in case they come to.
        count = int(budget / (1 + 1 / cost_ratio) + 1e-9) if coarse_count else fine_count
        points = _propose(study, fine, count, seed, failed, precision) if count else nothing
        return points, points if coarse_count else nothing

    losses = losses_of(study, surrogate, seed)
    if precision and losses.doubt:
        lookout = tail.lookout_for(study, coarse[0], fine[1], losses.doubt, seed)
        if tail.is_precise(cheap, *coarse, losses.doubt, lookout, precision):
            return nothing, nothing
    runs, pool = (len(fine[0]), len(coarse[0])), coarse[0]
    if coarse_count:
        fine_count, coarse_count = share_budget(
            (losses.fine.sum(), losses.coarse.sum()), runs, budget, cost_ratio
        )
    if anywhere:  # the coarse runs crowd their own boundaries and levels, not the fine model's
        pool = np.vstack([pool, losses.x[meet_constraints(study, as_points(study, losses.x))]])
    within = losses.fine[:, :-1].sum(axis=1), losses.fine[:, -1]
    points = _among_coarse_runs(
        surrogate.space, predictor, losses.x, within, pool, fine[0], failed, fine_count, seed
    )
    return points, more_coarse(_with_coarse_levels(cheap, surrogate, predictor), coarse_count)


def share_budget(
    losses: tuple[float, float], runs: tuple[int, int], budget: float, cost_ratio: float
) -> tuple[int, int]:
    """The numbers of fine and coarse runs that minimise equation 1, for a `budget` in fine runs.

    A round at most doubles the coarse runs, so that the next can still learn from it, and there are
    never more of them than a surrogate can be fitted to.
    """
    fine = np.arange(int(budget + 1e-9) + 1)
    most = max(min(runs[1], MOST_RUNS - runs[1]), 0)
    coarse = np.minimum(((budget - fine) * cost_ratio + 1e-9).astype(int), most)
    left = losses[0] * runs[0] / (runs[0] + fine) + losses[1] * runs[1] / (runs[1] + coarse)
    best = int(left.argmin())
    return int(fine[best]), int(coarse[best])


def losses_of(study: Study, surrogate: KrigingSurrogate, seed: int) -> Losses:
    """What the error of a surrogate of both sets of runs costs, where the study's design aims."""
    space, predictor, doubt = surrogate.space, surrogate.predictor, None
    assert isinstance(predictor, FusedPredictor)
    if isinstance(study.design, Tail):
        doubt = DoubtFinder(study, space, predictor, surrogate.outputs, seed).find(AIM_POINTS)
    if doubt and len(doubt.x):
        variances = predictor.doubts(space.unit(doubt.x))
        whole = np.column_stack([doubt.of_outputs, doubt.of_regimes])
        fine, coarse = whole * variances / (variances.sum(axis=0) + 1e-300)
        return Losses(doubt.x, fine, coarse, doubt)

    x = candidates_of(study, space, AIM_POINTS, seed)
    mean, sd = mixture_moments(predictor.regimes, *predictor.predict(space.unit(x)))
    spread = mean.var(axis=0) + np.mean(sd**2, axis=0)
    worth = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    # A wrong regime costs the jump of every output, and a little for its own sake.
    wrong = (
        LABEL_COST * max(len(worth), 1) * (1 - np.sum(surrogate.regime_probabilities(x) ** 2, 1))
    )
    variances = predictor.doubts(space.unit(x))
    within = variances[..., :-1].sum(axis=0)
    whole = np.column_stack([within * worth, (sd**2 - within).clip(0) @ worth + wrong])
    fine, coarse = whole * variances / (variances.sum(axis=0) + 1e-300)
    return Losses(x, fine, coarse, doubt)


def _propose(
    study: Study,
    runs: Finished,
    count: int,
    seed: int,
    failed: np.ndarray | None,
    precision: float | None = None,
) -> np.ndarray:
    """The next runs of one model by itself."""
    if isinstance(study.design, Tail):
        return tail.propose(study, *runs, count, seed, failed, precision)
    return adaptive.propose(study, *runs, count, seed, failed)


def _of_coarse(study: Study, table: Any) -> Study:
    """The study with only those outputs and events that the coarse runs have."""
    outputs = coarse_outputs(study.outputs, table)
    events = {name: event for name, event in study.events.items() if event.output in outputs}
    runs = study.coarse.runs if study.coarse else study.runs
    return study.model_copy(update={"outputs": outputs, "events": events, "runs": runs})


def _with_coarse_levels(cheap: Study, surrogate: KrigingSurrogate, fused: FusedPredictor) -> Study:
    """The coarse study, with each event at the coarse level where the fine model meets its own."""
    source, events = fused.coarse.surrogate, dict(cheap.events)
    fine, coarse = (each.respond(fused.coarse_x)[0] for each in (surrogate, source))
    for column, place, blend in fused.blended:
        for name, event in cheap.events.items():
            level = event.below if event.above is None else event.above
            if event.output != source.outputs[place] or level is None or not blend.slope:
                continue
            near = np.argsort(np.abs(fine[:, column] - level))[:NEAR_LEVEL]
            moved = np.median(coarse[near, place] + (level - fine[near, column]) / blend.slope)
            side = "above" if (event.above is not None) == (blend.slope > 0) else "below"
            events[name] = event.model_copy(update={"above": None, "below": None, side: moved})
    return cheap.model_copy(update={"events": events})


def _among_coarse_runs(
    space: Space,
    predictor: Predictor | FusedPredictor,
    aims: np.ndarray,
    losses: tuple[np.ndarray, np.ndarray],
    pool: np.ndarray,
    done: np.ndarray,
    failed: np.ndarray | None,
    count: int,
    seed: int,
) -> np.ndarray:
    """At most `count` rows of `pool` where the fine model has not been tried."""
    free = _free_rows(space, pool, done if failed is None else np.vstack([done, failed]), seed)
    if not (count := min(count, len(free))):
        return free[:0]
    weights, taken = safety(space, done, failed)(free), space.unit(done[-AIM_POINTS:])
    rows = gap_points(predictor, space.unit(aims), losses, space.unit(free), taken, weights, count)
    return free[rows]


def _free_rows(space: Space, pool: np.ndarray, tried: np.ndarray, seed: int) -> np.ndarray:
    """Distinct rows of `pool` that are within the ranges and not among those `tried`."""
    pool = np.unique(pool[~space.outside(pool).any(axis=1)], axis=0)
    free = pool[twins_of(space.unit(pool), space.unit(tried)) == NO_TWIN]
    return np.random.default_rng(seed).permutation(free)[:MOST_CANDIDATES]
