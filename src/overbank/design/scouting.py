"""Regimes that a study declares and its runs have not reached, and where to look for them.

Kriging cannot lead there, as it knows nothing of a label that it never saw. A margin can: the
label changes where the margin changes sign. Without one, the best guess is that a threshold acts on
something that rises or falls with each input, so that the regime holds a corner of the law.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from overbank.config.analysis import Event
from overbank.config.labels import label
from overbank.config.outputs import Output
from overbank.config.study import Study
from overbank.design.domain import as_points, meet_constraints
from overbank.design.spread import spread_points
from overbank.surrogates.fit import FEWEST_RUNS, Training
from overbank.surrogates.space import Space
from overbank.surrogates.subsets import farthest_points

# All these are judgements.
CANDIDATES = 2048
# The shape of the beta law that pushes candidates out: two in three values lie in a design's outer
# tenths.
CORNER_SHAPE = 0.2
OPTIMISM = 2.0  # deviations by which a margin may be nearer to zero than predicted
SHORTLIST = 10  # with a margin, each scout is chosen among this many of the best candidates


def holds(event: Event, outcomes: np.ndarray) -> np.ndarray:
    """Whether the event happens, from the numbers or the labels of its output."""
    if event.above is not None:
        return outcomes > event.above
    if event.below is not None:
        return outcomes < event.below
    return outcomes == (event.equals if outcomes.dtype.kind in "fi" else label(event.equals))


def unreached_labels(study: Study, runs: Any, checks: Any = None) -> dict[str, str]:
    """For each regime output that lacks a label in the table of `runs`, the words that say so.

    To declare a regime is to say that it has two labels at least. An event or a checking run may
    name one more.
    """
    found = {}
    for name in (name for name, output in study.outputs.items() if output.regime):
        seen = set(map(label, runs[name]))
        named = {label(event.equals) for event in study.events.values() if event.output == name}
        if checks is not None:
            named |= set(map(label, checks[name]))
        if missing := sorted(named - seen):
            found[name] = f"{name} was never {' or '.join(missing)}"
        elif len(seen) == 1:
            found[name] = f"{name} was always {seen.pop()}"
    return found


def scout(
    study: Study,
    space: Space,
    x: np.ndarray,
    table: Any,
    count: int,
    seed: int,
    safety: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """`count` points that may reach a missing label; none if the runs at `x` have them all.

    `safety` falls from one to zero at points where a run is likely to fail.
    """
    if not (unreached := unreached_labels(study, table)):
        return np.empty((0, x.shape[1]))
    unit = np.random.default_rng(seed).beta(CORNER_SHAPE, CORNER_SHAPE, (CANDIDATES, x.shape[1]))
    candidates = spread_points(study)(unit.clip(1e-9, 1 - 1e-9))
    candidates = candidates[meet_constraints(study, as_points(study, candidates))]
    if len(candidates) < count:
        return np.empty((0, x.shape[1]))
    weights = safety(candidates)
    margins = [n for n, o in study.outputs.items() if o.margin_of in unreached and n in table]
    if margins and len(np.unique(x, axis=0)) >= FEWEST_RUNS:
        nearness = np.max([_nearness(space, x, table[n], candidates, seed) for n in margins], 0)
        best = np.lexsort([-nearness, weights < 0.5])[: SHORTLIST * count]
        candidates, weights = candidates[best], weights[best]

    chosen = farthest_points(
        space.unit(candidates), count, apart_from=space.unit(x), weights=weights
    )
    return candidates[chosen]


def _nearness(
    space: Space, x: np.ndarray, margin: Any, candidates: np.ndarray, seed: int
) -> np.ndarray:
    """How far past zero the margin may be at each candidate, in units of its spread."""
    margin = np.asarray(margin, float)
    margin = -np.sign(np.median(margin)) * margin / (margin.std() or 1)
    training = Training(x, {"margin": margin}, {"margin": Output()}, space, seed=seed)
    _, means, sds = training.pipeline.fit(training.runs).predict(training.space.unit(candidates))
    return (means + OPTIMISM * sds).max(axis=0)[:, 0]
