"""The next round of runs, placed where they decide return levels and rare events.

`tail_doubt.py` finds the floods that the surrogate may put on the wrong side of each level. They
are the candidates, and their doubt is the cost of the kriging variance there. Runs are then chosen
one after the other as in `adaptive.py`, each for the doubt that it removes from all the others, so
that a round spreads over the levels, the outputs and the failure regions.

Some runs of each round are scouts. They look for labels that no run has given (`scouting.py`), and
for failure regions that no run has met (`tail_scouts.py`).
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from overbank.config.analysis import Event
from overbank.config.study import Study
from overbank.design.adaptive import (
    MOST_GROUPS,
    KrigingError,
    boundary_error,
    candidates_of,
    most_gainful,
    safety,
)
from overbank.design.domain import as_points, meet_constraints
from overbank.design.reach import rarest_probability
from overbank.design.scouting import holds, scout, unreached_labels
from overbank.design.tail_doubt import KEPT_POINTS, LEAST_PROBABILITY, Doubt, DoubtFinder
from overbank.design.tail_scouts import MOST_UNSEEN, Lookout, ample_runs
from overbank.surrogates.fit import FEWEST_RUNS, Training, surrogate_kind
from overbank.surrogates.output_groups import GroupPosterior
from overbank.surrogates.pipeline import with_states
from overbank.surrogates.predictor import Predictor
from overbank.surrogates.runs import Runs
from overbank.surrogates.selection.search import QUICK_MENU
from overbank.surrogates.space import Space
from overbank.surrogates.validation import calibrate_deviations, cross_validate
from overbank.threads import on_one_thread

# All these are judgements. benchmarks/tail_design.py measures the designs that they give.
EARLY_SCOUTS, LATE_SCOUTS = 0.4, 0.2  # their share of a round, before and after half of the runs
# Scouts take an event that no run has shown to be no rarer than this.
UNSEEN_PROBABILITY = 1e-5
CANDIDATES_PER_RUN, LEAST_SAFETY = 3, 0.01  # with fewer that are so safe, runs go elsewhere
LARGEST_RESIDUAL = 5  # in deviations, so that one wild error cannot decide


class _SharpError(KrigingError):
    """A model gives the same answer twice, so a run beside a chosen one has little left to tell.

    Equation 2 of `adaptive.py` misses this for a run that brings only part of a value, such as a
    label. It matters here, where most of the doubt may lie in one small place.
    """

    def condition_on(self, at: int) -> None:
        variances = self.variances.clip(0) + self._residue
        shared = (self.column(at) ** 2 / (variances * variances[at])).clip(0, 1)
        super().condition_on(at)
        self.information = self.information * (1 - shared**2)


@on_one_thread
def propose(
    study: Study,
    x: np.ndarray,
    table: Any,
    count: int,
    seed: int,
    failed: np.ndarray | None = None,
    precision: float | None = None,
) -> np.ndarray:
    """`count` new points, given the finished runs at `x` with their outputs in `table`.

    There are none once the surrogate's error in every probability is under the share `precision`.
    """
    space, predictor, doubt = Space(study.ranges, study.choices), None, None
    size = max(KEPT_POINTS, CANDIDATES_PER_RUN * count)
    tried = x if failed is None or not len(failed) else np.vstack([x, failed])
    if len(np.unique(x, axis=0)) < FEWEST_RUNS:
        lookout = lookout_for(study, tried, table, None, seed)
    else:
        training = Training(x, table, study.outputs, space, surrogate_kind(study), seed)
        space, runs = training.space, training.runs
        pipeline = replace(training.pipeline, menu=QUICK_MENU)
        fitted = pipeline.fit(runs)

        def doubt_of(predictor: Predictor) -> Doubt:
            finder = DoubtFinder(study, space, predictor, list(training.outputs), seed)
            return finder.find(size)

        doubt = doubt_of(predictor := _calibrated(fitted, runs))
        lookout = lookout_for(study, tried, table, doubt, seed)
        if precision and is_precise(study, x, table, doubt, lookout, precision):
            # The results will rest on errors that are cross-validated, so these have the last word.
            validation = cross_validate(pipeline, runs, lambda done: None)
            doubt = doubt_of(predictor := calibrate_deviations(fitted, runs, validation))
            if doubt.error <= precision:
                return np.empty((0, len(space.names)))

    safety_at = safety(space, x, failed)
    chosen = scout(study, space, x, table, -(-count // 2), seed, safety_at)
    share = EARLY_SCOUTS if 2 * len(x) < (study.runs or 0) else LATE_SCOUTS
    scouts = int(share * (count - len(chosen)) + np.random.default_rng(seed).random())
    if count - len(chosen) > 1 and (study.runs or 0) < ample_runs(len(space.names)):
        # So small a design supports no result until it has looked about.
        scouts = max(scouts, (count - len(chosen)) // 2)
    chosen = np.vstack([chosen, lookout.scouts(scouts, safety_at)])

    if predictor and doubt:
        # Floods that were moved to the edge of the ranges may break a constraint, or coincide.
        doubt = doubt.at(np.flatnonzero(meet_constraints(study, as_points(study, doubt.x))))
        points, weights = doubt.x, safety_at(doubt.x) if len(doubt.x) else np.empty(0)
        usable = len(np.unique(points[weights > LEAST_SAFETY], axis=0))
        if wanted := min(count - len(chosen), usable // CANDIDATES_PER_RUN):
            unit, taken = space.unit(points), space.unit(np.vstack([tried, chosen]))
            errors = list(_kriging_errors(predictor, unit, doubt))
            chosen = np.vstack([chosen, points[most_gainful(errors, unit, weights, taken, wanted)]])
    if left := count - len(chosen):  # nothing has varied yet, or no run can go where the doubt is
        spread = candidates_of(study, space, size, seed)
        taken = space.unit(np.vstack([tried, chosen]))
        rows = most_gainful([], space.unit(spread), safety_at(spread), taken, left)
        chosen = np.vstack([chosen, spread[rows]])
    return chosen


def lookout_for(study: Study, x: np.ndarray, table: Any, doubt: Doubt | None, seed: int) -> Lookout:
    """What the runs at `x` have seen of the regions that would matter to the rarest target."""
    wanted = [p] if (p := rarest_probability(study)) else []
    for event, p in doubt.probabilities if doubt else ():
        if event in study.events.values():
            wanted.append(p if p and _is_shown(event, table) else max(p, UNSEEN_PROBABILITY))
    return Lookout(study, x, min(wanted, default=UNSEEN_PROBABILITY), seed)


def is_precise(
    study: Study, x: np.ndarray, table: Any, doubt: Doubt, lookout: Lookout, precision: float
) -> bool:
    """Whether the design may stop: every target is within `precision`, and it has looked about."""
    return (
        doubt.error <= precision
        and len(doubt.x) > 0  # an output that has never varied may yet do so
        and not unreached_labels(study, table)
        and all(
            _is_shown(event, table) for event, p in doubt.probabilities if p > LEAST_PROBABILITY
        )
        and (len(x) >= ample_runs(x.shape[1]) or lookout.unseen <= MOST_UNSEEN)
    )


def _is_shown(event: Event, table: Any) -> bool:
    """Whether it happened in some run."""
    outcomes = np.asarray(table[event.output])
    is_level = event.equals is None
    return bool(holds(event, outcomes.astype(float if is_level else str)).any())


def _calibrated(predictor: Predictor, runs: Runs) -> Predictor:
    """The predictor, with its deviations widened where the left-out errors are larger."""
    runs, groups = with_states(predictor, runs), []
    rows = np.arange(len(runs))
    for group in predictor.groups:
        form = group.form
        mean, sd = (a[runs.states, rows] for a in GroupPosterior(form, runs).leave_one_out(rows))
        errors = (form.encode(runs.y[:, form.columns]) - mean) / (sd + 1e-150)
        squares = np.minimum(errors**2, LARGEST_RESIDUAL**2)
        free = form.sides(runs) == 0
        inflation = np.sqrt((squares * free).sum(axis=0) / free.sum(axis=0).clip(1)).clip(1)
        groups.append(replace(group, inflation=group.inflation * inflation))
    return replace(predictor, groups=groups)


def _kriging_errors(predictor: Predictor, unit: np.ndarray, doubt: Doubt) -> Iterator[KrigingError]:
    """The error of each kriged function at the candidates `unit`, which costs their `doubt`."""
    in_state = predictor.regimes.by_state(predictor.probabilities(unit))
    costs = [doubt.of_outputs[:, group.form.columns].sum(axis=1) for group in predictor.groups]
    for worst in np.argsort([-cost.sum() for cost in costs])[:MOST_GROUPS]:
        covariances = predictor.groups[worst].kriging.covariances(unit)
        for covariance, chance in zip(covariances, in_state, strict=True):
            cost = costs[worst] * chance / covariance.diagonal().clip(1e-300)
            yield _SharpError(covariance, cost, chance)

    augmented, boundaries = predictor.augmented(unit), predictor.classifier.boundaries
    unsure = np.array([ndtr(-np.abs(each.score(augmented))) + 1e-300 for each in boundaries])
    for boundary, share in zip(boundaries, unsure / unsure.sum(axis=0), strict=True):
        error = boundary_error(boundary, augmented, doubt.of_regimes * share)
        yield _SharpError(error.covariance, error.cost, error.information)
