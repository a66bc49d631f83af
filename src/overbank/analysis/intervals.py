"""Intervals that carry the error of the surrogate and that of sampling.

A kriging surrogate is a probability law over functions. A sample path is one function drawn from
it: a plausible version of the model, which agrees with every run. A result θ is computed again on
each of m paths, and sampling error is added to each of these draws:

    θ_j = θ(path j) + s t_j,    j = 1 … m,

where s is the standard error over r independent quasi-random samples, and t_j follows Student's law
with r − 1 degrees of freedom. The interval comes from the quantiles of the θ_j (Oakley and O'Hagan
2002; Le Gratiet et al. 2014). benchmarks/interval_coverage.py measures how often it is right.

References
    Le Gratiet, L., Cannamela, C. and Iooss, B. (2014). A Bayesian approach for global sensitivity
        analysis of (multifidelity) computer codes. SIAM/ASA Journal on Uncertainty Quantification
        2, 336–363.
    Oakley, J. and O'Hagan, A. (2002). Bayesian inference for the uncertainty distribution of
        computer model outputs. Biometrika 89, 769–784.
"""

import warnings

import numpy as np
from scipy.special import ndtr, ndtri

# Both are judgements, which trade the precision of an interval's ends against time.
REPLICATES = 8  # r, the independent samples whose spread gives the sampling error
FEWEST_PATHS, MOST_PATHS = 59, 199  # the limits on m


def path_count(interval: float) -> int:
    """Enough draws for about three to fall beyond each end of the interval."""
    return int(np.clip(round(6 / (1 - interval)) - 1, FEWEST_PATHS, MOST_PATHS))


def bounds(value: np.ndarray, draws: np.ndarray, interval: float) -> tuple[np.ndarray, np.ndarray]:
    """The central interval of `draws` (first axis), widened if need be to hold `value`."""
    if not np.size(value):  # as for a study with no events
        return value, value
    tails = [(1 - interval) / 2, (1 + interval) / 2]
    with warnings.catch_warnings(action="ignore"):  # what is undefined in every draw stays NaN
        # Weibull's positions make a further draw fall inside with just the stated probability.
        low, high = np.nanquantile(draws, tails, axis=0, method="weibull")
    return np.minimum(low, value), np.maximum(high, value)


def symmetric_bounds(value: np.ndarray, draws: np.ndarray, interval: float) -> np.ndarray:
    """Low and high, with the longer arm of `bounds` on both sides of the value.

    Draws are rougher than the surrogate and so lean one way, whereas its error goes either way.
    """
    low, high = bounds(value, draws, interval)
    arm = np.maximum(value - low, high - value)
    return np.array([value - arm, value + arm])


def probability_bounds(value: np.ndarray, draws: np.ndarray, interval: float) -> np.ndarray:
    """`symmetric_bounds` for probabilities, on the scale of their normal quantiles.

    A rough draw of the model passes a high level more often than the surrogate does, so without
    this the lower end of a rare event would be the value itself.
    """
    low, high = bounds(value, draws, interval)
    inner = (value > 0) & (value < 1)
    score, below, above = ndtri(np.where(inner, [value, low, high], 0.5).clip(1e-300, 1 - 1e-16))
    # An end at 0 or 1 is infinitely far on this scale, and says nothing of the other side.
    arm = np.maximum(np.where(low > 0, score - below, 0), np.where(high < 1, above - score, 0))
    mirrored = np.where(inner, ndtr([score - arm, score + arm]), [low, high])
    return np.array([np.minimum(low, mirrored[0]), np.maximum(high, mirrored[1])])


def standard_error(replicates: np.ndarray) -> np.ndarray:
    """The standard error of the mean over the first axis."""
    return replicates.std(axis=0, ddof=1) / np.sqrt(len(replicates))


def with_sampling_error(draws: np.ndarray, error: np.ndarray, seed: int) -> np.ndarray:
    """Add s t_j to each draw: Student's law, since s is known from only a few replicates."""
    return draws + error * np.random.default_rng(seed).standard_t(REPLICATES - 1, draws.shape)
