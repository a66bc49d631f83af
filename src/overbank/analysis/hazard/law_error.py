"""The error of the laws themselves, carried into any result.

A result θ is first found under the central law, with an interval that holds the errors of the
surrogate and of sampling. It is then found again under each plausible law k, twice: with the
surrogate's best guess, and with one sample path. All use the same small sample of noise, and so
does the central law, whose precise result then corrects them all:

    θₖ = θ(law k, small sample) + θ(central, large sample) − θ(central, small sample).

The value is the median of the θₖ. Each arm of the interval joins that of the θₖ to the central
law's own, as the root of the sum of their squares. It is made longer where the sample paths reach
further, as they do when a heavy tail leaves the runs behind. The squared ratio of the width that
the laws alone give to the whole width is the share of the variance that only a longer record
removes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from overbank.analysis.hazard.proposal import MOST_OVERSAMPLING, TailProposal
from overbank.analysis.intervals import bounds
from overbank.laws.cross_entropy import oversampling
from overbank.laws.flood_sample import each_law
from overbank.laws.plausible import PLAUSIBLE_LAWS, PlausibleLaws
from overbank.surrogates.protocol import SurrogateModel

# The values below are judgements.
ROWS = 4096  # the small sample
MOSTLY = 0.5  # of a tail outside the runs' ranges, at which a law's result is a guess
NEVER = 8.0  # the normal score that stands for a probability of 0 or 1


@dataclass(frozen=True)
class Floods:
    """A weighted sample under one law, with what the surrogate or a path of it gives."""

    values: np.ndarray  # (points, outputs)
    regime: np.ndarray
    probability: np.ndarray  # per flood, of each point
    rate: float  # floods a year
    outside: np.ndarray  # whether each point lies outside the runs' ranges

    @classmethod
    def at(
        cls,
        x: np.ndarray,
        probability: np.ndarray,
        rate: float,
        surrogate: SurrogateModel,
        rng: np.random.Generator,
    ) -> "Floods":
        """The best guess at each point, with any noise of the model."""
        # A slight doubt of the regime of ordinary floods would outweigh a rare tail. Doubt belongs
        # in the interval, where the sample paths put it.
        values, regime = surrogate.draw(x, rng, likeliest=True)
        return cls(values, regime, probability, rate, surrogate.space.outside(x).sum(axis=1) > 0)


# Any array of results, and for each the share of its tail that lies outside the runs' ranges.
Statistic = Callable[[Floods], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Estimates:
    """Arrays of one shape."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    from_laws: np.ndarray


@dataclass(frozen=True)
class UnderLaws:
    """Results on the small sample. All but `central` have a first axis for the plausible laws."""

    central: np.ndarray
    best: np.ndarray
    on_paths: np.ndarray
    outside: np.ndarray

    def map(self, change: Callable[[np.ndarray], np.ndarray]) -> "UnderLaws":
        """The same change to the results of every law, but not to `outside`."""
        return UnderLaws(
            change(self.central), change(self.best), change(self.on_paths), self.outside
        )

    def columns(self, at: slice) -> "UnderLaws":
        """A part of the last axis."""
        return replace(self.map(lambda each: each[..., at]), outside=self.outside[..., at])

    def corrected(self, precise: np.ndarray) -> "UnderLaws":
        """The θₖ of this module's equation."""
        return self.map(lambda each: shifted(each, self.central, precise))

    def guessed(self, interval: float) -> np.ndarray:
        """The share of laws under which a result is a guess; 0 if too few to move the interval."""
        share = np.mean(self.outside > MOSTLY, axis=0)
        return np.where(share > (1 - interval) / 2, share, 0)


def shifted(results: np.ndarray, rough: np.ndarray, precise: np.ndarray) -> np.ndarray:
    """`results` + `precise` − `rough`, but for those that lie on a plateau, such as dry ground."""
    moved = results + (precise - rough)
    if results.ndim == rough.ndim:
        return moved
    lowest, highest = results.min(axis=0), results.max(axis=0)
    for end, clip in (lowest, np.maximum), (highest, np.minimum):
        is_plateau = (np.sum(results == end, axis=0) > 1) & (lowest < highest)
        moved = np.where(is_plateau, np.where(results == end, end, clip(moved, end)), moved)
    return moved


def under_laws(
    statistic: Statistic,
    surrogate: SurrogateModel,
    laws: PlausibleLaws,
    proposal: TailProposal,
    seed: int,
) -> UnderLaws:
    """The `statistic` under the central law and each plausible one."""
    rows = ROWS * min(oversampling(laws.central), MOST_OVERSAMPLING)
    sample = proposal.sample(rows, np.random.default_rng([seed, 4]))
    taken = [(laws.central, laws.rate), *laws.take(PLAUSIBLE_LAWS)]
    best, on_paths, outside = [], [], []
    for k, (x, probability) in enumerate(each_law(taken, *sample, seed)):
        # Every law gets the same noise of the model, as it does of the inputs.
        floods = Floods.at(x, probability, taken[k][1], surrogate, np.random.default_rng(seed))
        result, share = statistic(floods)
        best.append(result)
        if k:
            values, regime = surrogate.paths(1, seed + k)(x)
            on_paths.append(statistic(replace(floods, values=values[0], regime=regime[0]))[0])
            outside.append(share)
    return UnderLaws(best[0], np.array(best[1:]), np.array(on_paths), np.array(outside))


def with_law_error(
    value: ArrayLike, low: ArrayLike, high: ArrayLike, found: UnderLaws, interval: float
) -> Estimates:
    """From the central law's result and interval, and what `under_laws` has `found`."""
    value, low, high = map(np.asarray, (value, low, high))
    found = found.corrected(value)
    median = np.median(found.best, axis=0)
    law_low, law_high = bounds(median, found.best, interval)
    path_low, path_high = bounds(median, found.on_paths, interval)
    lower = np.minimum(median - np.hypot(median - law_low, value - low), path_low)
    upper = np.maximum(median + np.hypot(law_high - median, high - value), path_high)
    # No end may pass all that was seen, which keeps it within the bounds of the output.
    every = np.concatenate([found.best, found.on_paths, [low, high]])
    lower, upper = np.clip([lower, upper], every.min(axis=0), every.max(axis=0))
    width = upper - lower
    share = np.divide(law_high - law_low, width, out=np.zeros_like(width), where=width > 0)
    return Estimates(median, lower, upper, share.clip(0, 1) ** 2)


def probabilities_with_law_error(
    value: ArrayLike, low: ArrayLike, high: ArrayLike, found: UnderLaws, interval: float
) -> Estimates:
    """`with_law_error` on the scale of normal quantiles, as for the interval of any event."""

    def score(probability: ArrayLike) -> np.ndarray:
        return ndtri(np.clip(probability, 0, 1)).clip(-NEVER, NEVER)

    def probability(scores: np.ndarray) -> np.ndarray:
        return np.where(abs(scores) < NEVER, ndtr(scores), scores > 0)

    scores = found.map(score)
    # Where either sample never met the event, their ratio corrects nothing.
    is_unmet = (abs(scores.central) == NEVER) | (abs(score(value)) == NEVER)
    scores = replace(scores, central=np.where(is_unmet, score(value), scores.central))
    joined = with_law_error(score(value), score(low), score(high), scores, interval)
    value, low, high = map(probability, (joined.value, joined.low, joined.high))
    return Estimates(value, low, high, joined.from_laws)


def guess_caution(share: float) -> str:
    """The caution for a share from `UnderLaws.guessed`."""
    text = f"under {share:.0%} of the plausible laws it lies outside the runs' ranges"
    return text if share else ""
