"""Runs that look for a failure region which no run has met.

Kriging cannot lead to a region that nothing hints at, such as a cliff beyond a gentle slope. But a
region that matters is large. In normal scores z, one of probability Φ(−β) with a flat edge is

    u · z > β √(uᵀ R u),

for some direction u, where R is the correlation of the scores. If a run lies there, the direction
has been seen. Scouts are taken from a shell a little beyond β, each time the one that sees the most
directions not yet seen. A threshold seldom acts on many inputs, so directions have one to three.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from overbank.config.study import Study
from overbank.design.domain import as_points, meet_constraints
from overbank.laws.joint import JointLaw

# All these are judgements.
DIRECTIONS, MOST_ACTIVE = 768, 3
LESSER_REGION = 0.3  # a region counts from this share of the rarest target's probability
SHELL = 1.25  # its radius, in units of β: a farther scout sees more, but is a less likely flood
LEAST_SIGHT = 0.01  # the share of the directions that is worth a run
# A design has looked about once it has seen all but this share of the directions. With many inputs
# it never will, and then needs so many runs, and so many more for each input.
MOST_UNSEEN, AMPLE_RUNS, AMPLE_RUNS_PER_INPUT = 0.05, 20, 4


def ample_runs(inputs: int) -> int:
    """The runs after which a design counts as having looked about."""
    return AMPLE_RUNS + AMPLE_RUNS_PER_INPUT * inputs


class Lookout:
    """What the runs at `x` have seen of the regions that would matter beside `probability`."""

    def __init__(self, study: Study, x: np.ndarray, probability: float, seed: int) -> None:
        law, rng = JointLaw(study), np.random.default_rng([seed, 5])
        size, beta = len(law.names), max(-ndtri(LESSER_REGION * probability), 1)
        directions = _sparse_directions(size, rng)
        usual = law.weighted_scores(rng.standard_normal((DIRECTIONS, size)), rng)[0]
        limits = beta * (usual @ directions.T).std(axis=0)

        def sees(points: np.ndarray) -> np.ndarray:
            shares = np.column_stack([m.cdf(c) for m, c in zip(law.margins, points.T, strict=True)])
            z = ndtri(shares.clip(1e-15, 1 - 1e-15))
            z[:, [name in study.choices for name in law.names]] = 0
            return z @ directions.T > limits

        shell = law.weighted_scores(SHELL * beta * _sparse_directions(size, rng), rng)[0]
        points = law.values(shell).clip(*np.array([study.ranges[n] for n in law.names]).T)
        self._candidates = points[meet_constraints(study, as_points(study, points))]
        self._sights = sees(self._candidates)
        # A direction that the ranges or the constraints close cannot be seen, and does not count.
        self._unseen = self._sights.any(axis=0) & ~sees(x).any(axis=0)

    @property
    def unseen(self) -> float:
        """The share of the directions that no run has seen."""
        return float(self._unseen.mean())

    def scouts(self, count: int, safety: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """At most `count` points. `safety` falls from one to zero where runs are likely to fail."""
        if not (count and self._unseen.any()):
            return self._candidates[:0]
        weights, unseen, chosen = safety(self._candidates), self._unseen.copy(), []
        for _ in range(count):
            gains = weights * self._sights[:, unseen].sum(axis=1) / DIRECTIONS
            if gains.max() < LEAST_SIGHT:
                break
            chosen.append(int(gains.argmax()))
            unseen &= ~self._sights[chosen[-1]]
        return self._candidates[chosen]


def _sparse_directions(size: int, rng: np.random.Generator) -> np.ndarray:
    active = rng.integers(1, min(size, MOST_ACTIVE) + 1, (DIRECTIONS, 1))
    rank = rng.random((DIRECTIONS, size)).argsort(axis=1)
    directions = rng.standard_normal((DIRECTIONS, size)) * (rank < active)
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)
