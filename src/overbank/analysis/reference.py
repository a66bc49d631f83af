"""Two classical estimators, against which the faster one is checked."""

import numpy as np

from overbank.analysis.indices import Function
from overbank.laws.joint import JointLaw


def _variance(y: np.ndarray) -> np.ndarray:
    """NaN for a constant output, which has no indices."""
    return np.where(np.ptp(y, axis=0) > 0, y.var(axis=0, ddof=1), np.nan)


def given_data_first_order(x: np.ndarray, y: np.ndarray, bins: int | None = None) -> np.ndarray:
    """First-order indices (inputs, k) from one sample of the law (Li and Mahadevan 2016).

    Each input is cut into bins of equal probability: S = 1 − E Var[Y | bin] / Var Y.
    """
    bins = bins or round(np.sqrt(len(x)))
    within = np.empty((x.shape[1], y.shape[1]))
    for i, column in enumerate(x.T):
        # Equal values, such as those of a choice, stay in one bin.
        cuts = np.quantile(column, np.arange(1, bins) / bins)
        label = np.searchsorted(cuts, column)
        groups = [y[label == each] for each in np.unique(label)]
        squares = sum(((group - group.mean(axis=0)) ** 2).sum(axis=0) for group in groups)
        within[i] = squares / (len(x) - len(groups))
    return 1 - within / _variance(y)


def random_permutation_shapley(
    function: Function, law: JointLaw, seed: int, permutations: int = 10_000, inner: int = 3
) -> np.ndarray:
    """Shapley effects (inputs, k) by random permutations (Song, Nelson and Staum 2016).

    For each prefix of a permutation, the rest is drawn once and the prefix `inner` times given it.
    """
    rng, size = np.random.default_rng(seed), len(law.names)

    def draw(count: int) -> np.ndarray:
        return law.scores(rng.standard_normal((count, size)), rng)

    y = function(law.values(draw(permutations * inner)))
    variance = _variance(y)
    ranks = rng.random((permutations, size)).argsort(axis=1)
    effects = np.zeros((size, len(variance)))
    previous = np.zeros((permutations, len(variance)))
    for length in range(1, size + 1):
        current = np.broadcast_to(variance, previous.shape)
        if length < size:
            z = draw(permutations).repeat(inner, axis=0)
            held = (ranks >= length).repeat(inner, axis=0)
            noise = rng.standard_normal(z.shape)
            for factor, at in zip(law.factors, law.columns, strict=True):
                z[:, at] = factor.redraw(z[:, at], held[:, at], noise[:, at], rng)
            current = (
                function(law.values(z))
                .reshape(permutations, inner, len(variance))
                .var(axis=1, ddof=1)
            )
        effects += (ranks == length - 1).T @ (current - previous)
        previous = current.copy()
    return effects / (permutations * variance)
