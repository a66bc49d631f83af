"""Where to run a fine model that has a coarse one beside it, and which of the two to run."""

from typing import Any

import numpy as np

from overbank.config.study import Study
from overbank.design.adaptive import propose
from overbank.surrogates.space import Space
from overbank.surrogates.subsets import farthest_points

Finished = tuple[np.ndarray, Any]  # the inputs of the good runs, and the table of their outputs


def first_fine_points(
    study: Study,
    coarse_x: np.ndarray,
    coarse_table: Any,
    count: int,
    seed: int,
    fine_x: np.ndarray | None = None,
) -> np.ndarray:
    """At most `count` rows of `coarse_x` at which to run the fine model, beside any at `fine_x`."""
    known = coarse_x[:0] if fine_x is None else fine_x
    free = ~(coarse_x[:, None] == known).all(axis=2).any(axis=1)
    space = Space(study.ranges, study.choices)
    count = min(count, int(free.sum()))
    rows = farthest_points(space.unit(coarse_x[free]), count, apart_from=space.unit(known))
    return coarse_x[free][rows]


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
) -> tuple[np.ndarray, np.ndarray]:
    """The points of the next round: those of the fine model, and those of the coarse one.

    The round may cost as much as `fine_count` fine runs and `coarse_count` coarse ones, where a
    fine run costs `cost_ratio` coarse ones. Every fine point is that of a finished coarse run, or
    among the coarse points. With no `coarse_count`, as for a table, only fine runs are placed.
    """
    more = (
        propose(study, *coarse, coarse_count, seed, coarse_failed) if coarse_count else fine[0][:0]
    )
    tried = fine[0] if failed is None else np.vstack([fine[0], failed])
    return first_fine_points(study, *coarse, fine_count, seed, tried), more
