"""A surrogate's accuracy where a law lies, which need not be where the runs are.

Each measure is a predictivity coefficient, with the mean and the variance taken under the law:

    Q² = 1 − E[(predicted − simulated)²] / Var Y.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from overbank.surrogates.protocol import SurrogateModel

# The values below are judgements.
PATH_ROWS, PATHS = 1024, 16  # points of the law, and sample paths, for the expected error
NEIGHBOURS = 3  # runs that share the weight of each point of the law, lest one error decide
FEW_CHECKS = 5  # fewer have no variance worth the name, and are set against the law's


@dataclass(frozen=True)
class Compared:
    """Runs at `x`, with what the model and a surrogate gave: (runs, outputs)."""

    x: np.ndarray
    simulated: np.ndarray
    predicted: np.ndarray

    @property
    def squared_errors(self) -> np.ndarray:
        return (self.predicted - self.simulated) ** 2


@dataclass(frozen=True)
class LawAccuracy:
    """Q² for each output; NaN for a constant one, and for `checks` where there are none."""

    weighted: np.ndarray  # of left-out runs, each weighted by the probability that lies near it
    expected: np.ndarray  # by the errors that the surrogate itself predicts
    checks: np.ndarray


def law_accuracy(
    surrogate: SurrogateModel, sample: np.ndarray, left_out: Compared, checks: Compared, seed: int
) -> LawAccuracy:
    """The three Q² under the law whose points are in `sample`."""
    x, space = sample[:PATH_ROWS], surrogate.space
    trend = surrogate.trend()
    central, drawn = trend.respond(x)[0], trend.paths(PATHS, seed)(x)[0]
    # Draws of the model overstate its noise, to be safe. Here it counts at its measured size.
    noisy, quiet = (
        each.without_atoms().draw(x, np.random.default_rng(seed))[0] for each in (surrogate, trend)
    )
    noise = np.mean((noisy - quiet) ** 2, axis=0)
    variance = np.mean([path.var(axis=0) for path in drawn], axis=0) + noise
    variance[variance <= (1e-12 * np.abs(central).max(axis=0)) ** 2] = np.nan
    squares = np.mean([((path - central) ** 2).mean(axis=0) for path in drawn], axis=0)
    expected = 1 - (squares + noise) / variance

    nearest = KDTree(space.unit(left_out.x)).query(space.unit(x), NEIGHBOURS)[1].ravel()
    # The runs nearest to a narrow law lie outside it, and are judged by their own spread.
    spread = np.maximum(variance, left_out.simulated[nearest].var(axis=0))
    weighted = 1 - left_out.squared_errors[nearest].mean(axis=0) / spread

    checked = np.full(len(variance), np.nan)
    if len(checks.x):
        own = checks.simulated.var(axis=0)
        spread = np.where((own > 0) & (len(checks.x) >= FEW_CHECKS), own, variance)
        errors = checks.squared_errors.mean(axis=0)
        with np.errstate(invalid="ignore"):
            checked = 1 - errors / spread
        # An output that the surrogate takes for constant is refuted by any run that differs.
        checked[np.isnan(spread) & (errors > (1e-9 * np.abs(central).max(axis=0)) ** 2)] = 0
    return LawAccuracy(weighted, expected, checked)
