"""The posterior of a few parameters, by adaptive importance sampling (Oh and Berger 1992).

Points are drawn from a proposal q and weighted by posterior / q. The weighted mean and covariance
give the next proposal, until it resembles the posterior. With two or three parameters this needs
far fewer evaluations than a Markov chain, and each round is one array operation.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import optimize, special
from scipy.stats import qmc

LogDensity = Callable[[np.ndarray], np.ndarray]  # (points, parameters) → (points,)

DRAWS = 999  # with the best fit, a table of 1,000 laws
ADAPTING_POINTS, FINAL_POINTS, MOST_ROUNDS = 2**10, 2**14, 12
LONG_RECORD = 500  # values, from which the posterior is nearly normal and needs fewer points
GOOD_SHARE = 0.3  # of the points that count, from which a proposal is kept
FEWEST_TO_ADAPT = 30  # points that count, for a mean and a covariance
MOST_CELLS = 2**20  # points times values in one array
WIDENING = 0.7  # a logistic proposal of this scale is 1.27 times as wide as the posterior


def _finite(log_density: LogDensity, points: np.ndarray) -> np.ndarray:
    """Laws that cannot give the values have no density, whatever SciPy makes of them."""
    with np.errstate(all="ignore"):
        found = log_density(points)
    return np.where(np.isfinite(found), found, -np.inf)


def find_mode(log_density: LogDensity, start: np.ndarray) -> tuple[np.ndarray, float]:
    """The likeliest parameters and their log density. Parameters are of order one."""
    if len(start):
        simplex = start + np.vstack([np.zeros(len(start)), 0.2 * np.eye(len(start))])
        start = optimize.minimize(
            lambda trial: min(-_finite(log_density, trial[None])[0], 1e300),
            start,
            method="Nelder-Mead",
            options={"initial_simplex": simplex, "xatol": 1e-3, "fatol": 1e-3, "maxfev": 400},
        ).x
    return start, float(_finite(log_density, start[None])[0])


def _effective_size(weights: np.ndarray) -> float:
    return float(1 / np.sum(weights**2))


class WeightedPosterior:
    """Weighted `points` from a log density, which rests on `size` values and peaks near `start`."""

    def __init__(
        self, log_density: LogDensity, start: np.ndarray, size: int, random: np.random.Generator
    ) -> None:
        self._log_density, self._size, self._random = log_density, size, random
        centre, root = start, np.eye(len(start)) / math.sqrt(size)
        for _ in range(MOST_ROUNDS):
            points, log_weights = self._propose(centre, root, ADAPTING_POINTS)
            if (possible := np.isfinite(log_weights).sum()) < 2 * FEWEST_TO_ADAPT:
                root = root / 3
                continue
            weights = special.softmax(log_weights)
            is_good = _effective_size(weights) > GOOD_SHARE * possible
            # A few points that take all the weight would shrink the proposal onto themselves.
            while _effective_size(weights) < FEWEST_TO_ADAPT:
                weights = special.softmax(log_weights := log_weights / 2)
            centre = weights @ points
            root = np.linalg.cholesky(np.atleast_2d(np.cov(points.T, aweights=weights)))
            if is_good:
                break
        count = FINAL_POINTS if size < LONG_RECORD else FINAL_POINTS // 8
        points, log_weights = self._propose(centre, root, count)
        is_possible = np.isfinite(log_weights)
        self.points, self.weights = points[is_possible], special.softmax(log_weights[is_possible])

    @property
    def effective_size(self) -> float:
        """As many independent draws would tell as much."""
        return _effective_size(self.weights)

    def _propose(
        self, centre: np.ndarray, root: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Quasi-random points, and their log weights. Logistic tails reach past normal ones."""
        u = qmc.Sobol(len(centre), rng=self._random).random(count).clip(1e-12, 1 - 1e-12)
        points = centre + WIDENING * special.logit(u) @ root.T
        blocks = np.array_split(points, math.ceil(count * self._size / MOST_CELLS))
        density = np.concatenate([_finite(self._log_density, block) for block in blocks])
        return points, density - np.log(u * (1 - u)).sum(axis=1)

    def draws(self, by: np.ndarray | None = None) -> np.ndarray:
        """Equally likely parameters: one from each of `DRAWS` slices of `by`, in its order."""
        order = np.argsort(self.points[:, -1] if by is None else by)
        found = np.searchsorted(np.cumsum(self.weights[order]), (np.arange(DRAWS) + 0.5) / DRAWS)
        return self.points[order[found]]
