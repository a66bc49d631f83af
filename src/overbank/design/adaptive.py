"""The next round of runs, placed where they most reduce the surrogate's error under the laws.

The criterion is the integrated mean squared error (Sacks et al. 1989). If a kriged function has the
posterior covariance C, a run at c lowers its variance at x by C(x, c)² / C(c, c), whatever value
the run gives. Over candidates x that are drawn from the laws, the run so gains

    gain(c) = information(c) · Σₓ cost(x) C(x, c)² / C(c, c).                          (1)

The cost is that of a unit of variance at x. The information is the share of an exact value that the
run brings: it may fall in another regime, or give only a label. Gains are summed over the outputs
in each regime, and over the boundaries between regimes, where a wrong guess costs the whole jump
(in the spirit of Bect et al. 2012). The best candidate is taken, and before the next is chosen,

    C(x, x') falls by information(c) · C(x, c) C(c, x') / C(c, c).                     (2)

This needs the covariances of kriging, so it works on a `Predictor` and not on any surrogate.

References
----------
Bect, J., Ginsbourger, D., Li, L., Picheny, V. and Vazquez, E. (2012). Sequential design of computer
    experiments for the estimation of a probability of failure. Statistics and Computing 22,
    773-793.
Sacks, J., Welch, W. J., Mitchell, T. J. and Wynn, H. P. (1989). Design and analysis of computer
    experiments. Statistical Science 4, 409-423.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg.blas import dsymv
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from overbank.config.study import Study
from overbank.design.domain import as_points, meet_constraints
from overbank.design.scouting import scout
from overbank.design.spread import spread_points
from overbank.laws.joint import both_laws
from overbank.surrogates.fit import FEWEST_RUNS, Training
from overbank.surrogates.predictor import Predictor, mixture_moments
from overbank.surrogates.regimes.boundaries import CERTAIN, RegimeBoundary, fit_boundary
from overbank.surrogates.space import Space

# All these are judgements. benchmarks/adaptive_dyke.py measures the designs that they give.
CANDIDATES = 1600
# Of the candidates, which also weigh the error, this share is spread as a design is, so that
# a regime that the laws seldom reach can still be found. The two laws share the rest equally.
EXPLORING = 0.1
MOST_GROUPS = 4  # only this many groups of outputs count: those with the largest errors
LABEL_COST = 0.02  # of a wrong regime even if no output jumps, in variances of each output
RESIDUE = 1e-9  # of a function's largest variance; below it, a run is taken to teach nothing
MOST_PENDING = 64  # falls of the covariance that wait to be subtracted; it sets only the speed
SUM_ANEW = 1e-3  # sums that have fallen to this share are computed again, before rounding shows


@dataclass
class KrigingError:
    """The error of one kriged function at the candidates.

    C is large, so the falls of equation 2 are kept as vectors v, with C(x, x') − Σ v(x) v(x') in
    its place, and are subtracted many at a time. Meanwhile each changes the sum of equation 1 by

        v(c)² Σₓ cost(x) v(x)² − 2 v(c) Σₓ cost(x) v(x) C(x, c).                       (3)
    """

    covariance: np.ndarray  # C, but for the falls that are still pending
    cost: np.ndarray  # of a unit of variance at each candidate
    information: np.ndarray  # the share of an exact value that a run at each candidate brings

    def __post_init__(self) -> None:
        self.variances = self.covariance.diagonal().copy()
        self._residue = RESIDUE * self.variances.max() + 1e-300
        self._falls = np.empty((0, len(self.cost)))
        self._sums: np.ndarray | None = None  # of equation 1, once they have been asked for
        self._summed_anew = 0.0  # their total when they were last computed in full

    def gains(self) -> np.ndarray:
        """Equation 1, for a run at each candidate."""
        if self._sums is None:
            self.covariance -= self._falls.T @ self._falls.copy()
            self._falls = self._falls[:0]
            self._sums = np.einsum("cx,cx,x->c", self.covariance, self.covariance, self.cost)
            self._summed_anew = self._sums.sum()
        return self.information * self._sums / (self.variances.clip(0) + self._residue)

    def column(self, at: int) -> np.ndarray:
        """The covariances of this candidate with all."""
        return self.covariance[at] - self._falls[:, at] @ self._falls

    def condition_on(self, at: int) -> None:
        """Equation 2, for a run at this candidate."""
        column = self.column(at)
        fall = column * np.sqrt(self.information[at] / (max(column[at], 0) + self._residue))
        if self._sums is not None:
            costly = self.cost * fall
            across = dsymv(1.0, self.covariance.T, costly) - self._falls @ costly @ self._falls
            self._sums = (self._sums + fall * (fall * (costly @ fall) - 2 * across)).clip(0)
            if len(self._falls) >= MOST_PENDING or self._sums.sum() < SUM_ANEW * self._summed_anew:
                self._sums = None
        self._falls = np.vstack([self._falls, fall])
        self.variances -= fall**2


def propose(
    study: Study,
    x: np.ndarray,
    table: Any,
    count: int,
    seed: int,
    failed: np.ndarray | None = None,
) -> np.ndarray:
    """`count` new points, given the finished runs at `x` with their outputs in `table`."""
    space, predictor = Space(study.ranges, study.choices), None
    if len(np.unique(x, axis=0)) >= FEWEST_RUNS:
        training = Training(x, table, study.outputs, space, study.surrogate, seed)
        space, predictor = training.space, training.pipeline.fit(training.runs)

    safety_at = safety(space, x, failed)
    scouts = scout(study, space, x, table, -(-count // 2), seed, safety_at)
    candidates = candidates_of(study, space, max(CANDIDATES, 3 * count), seed)
    unit = space.unit(candidates)
    errors = list(kriging_errors(predictor, unit)) if predictor else []
    taken = space.unit(np.vstack([x, scouts]))
    chosen = most_gainful(errors, unit, safety_at(candidates), taken, count - len(scouts))
    return np.vstack([scouts, candidates[chosen]])


def most_gainful(
    errors: list[KrigingError], unit: np.ndarray, weights: np.ndarray, taken: np.ndarray, count: int
) -> list[int]:
    """`count` of the candidates `unit`, one after the other, by their gains times their `weights`.

    `taken` holds the points that are already run or chosen.
    """
    gap, chosen = cdist(unit, taken).min(axis=1, initial=np.inf), []
    for _ in range(count):
        gains = sum((error.gains() for error in errors), np.zeros(len(unit)))
        gains *= gap > 0
        # While nothing has varied, look where no run has been.
        best = int(np.argmax(weights * (gains if gains.any() else gap)))
        chosen.append(best)
        gap = np.minimum(gap, cdist(unit, unit[[best]])[:, 0])
        for error in errors:
            error.condition_on(best)
    return chosen


def candidates_of(study: Study, space: Space, size: int, seed: int) -> np.ndarray:
    """Points of both laws and of the ranges, within the ranges and the constraints."""
    per_law = round(size * (1 - EXPLORING) / 2)
    drawn = [law.sample(per_law, 2 * seed + i) for i, law in enumerate(both_laws(study).values())]
    even = np.random.default_rng(seed).random((size - 2 * per_law, len(space.names)))
    x = np.vstack([*drawn, spread_points(study)(even)])
    x = x[~space.outside(x).any(axis=1)]
    return x[meet_constraints(study, as_points(study, x))]


def safety(
    space: Space, good: np.ndarray, failed: np.ndarray | None
) -> Callable[[np.ndarray], np.ndarray]:
    """A weight for any points, which falls from one where runs succeed to next to zero.

    It is (2 P(success) − 1)², from a boundary between the `good` and the `failed` runs.
    """
    if failed is None or not len(failed) or not len(good):
        return lambda x: np.ones(len(x))
    tried = space.unit(np.vstack([good, failed]))
    boundary = fit_boundary(
        tried, 0, np.arange(len(tried)) < len(good), np.full(len(tried), np.nan)
    )
    return lambda x: (2 * ndtr(boundary.score(space.unit(x))) - 1).clip(1e-6) ** 2


def kriging_errors(predictor: Predictor, unit: np.ndarray) -> Iterator[KrigingError]:
    """The error of each kriged function at the candidates `unit`.

    An output's errors are counted against its variance, so that its unit does not matter.
    """
    chances, means, sds = predictor.predict(unit)
    mean, sd = mixture_moments(predictor.regimes, chances, means, sds)
    variances = mean.var(axis=0) + np.mean(sd**2, axis=0)
    worth = np.divide(1, variances, out=np.zeros_like(variances), where=variances > 0)
    in_state = predictor.regimes.by_state(chances)

    errors = [
        in_state * (sds[..., group.form.columns] ** 2 @ worth[group.form.columns])
        for group in predictor.groups
    ]
    for worst in np.argsort([-error.sum() for error in errors])[:MOST_GROUPS]:
        covariances = predictor.groups[worst].kriging.covariances(unit)
        for covariance, error, chance in zip(covariances, errors[worst], in_state, strict=True):
            yield KrigingError(covariance, error / covariance.diagonal().clip(1e-300), chance)

    # A wrong regime costs the jump between the two likeliest, and a little for its own sake.
    ranked = np.argsort(-in_state, axis=0)[[0, min(1, len(in_state) - 1)]]
    first, second = means[ranked, np.arange(len(unit))]
    jump = (first - second) ** 2 @ worth + LABEL_COST * max(len(worth), 1)
    augmented = predictor.augmented(unit)
    for boundary in predictor.classifier.boundaries:
        score = boundary.score(augmented).clip(-CERTAIN, CERTAIN)
        yield boundary_error(boundary, augmented, jump * np.exp(-(score**2)) / (2 * np.pi))


def boundary_error(
    boundary: RegimeBoundary, augmented: np.ndarray, cost: np.ndarray
) -> KrigingError:
    """The error of a boundary at the candidates, whose whole variance at each has this `cost`."""
    covariance = boundary.kriging.covariances(boundary.columns(augmented))[0]
    score = boundary.score(augmented).clip(-CERTAIN, CERTAIN)
    # Fisher's information in a yes or no, φ² / (Φ (1 − Φ)), where the value itself has one.
    from_label = np.exp(-(score**2)) / (2 * np.pi) / (ndtr(score) * ndtr(-score))
    exact = sum(ndtr(side * score) for side in boundary.trusted)
    information = exact + (1 - exact) * from_label
    return KrigingError(covariance, cost / covariance.diagonal().clip(1e-300), information)
