"""One weighted sample of floods under each plausible law, all made from the same noise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from overbank.laws.draw_cells import draws_at
from overbank.laws.joint import JointLaw

Laws = Sequence[tuple[JointLaw, float]]  # each with its floods a year, from `PlausibleLaws.take`


@dataclass(frozen=True)
class FloodSample:
    x: np.ndarray  # (laws, points, inputs)
    frequencies: np.ndarray  # (laws, points): the floods a year that each point stands for
    rates: np.ndarray  # (laws,): all floods a year


def each_law(
    laws: Laws, noise: np.ndarray, weights: np.ndarray, seed: int, part: int = 0, parts: int = 1
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For one law after another, the points (points, inputs) and the probability of each.

    `weights` are those of the importance proposal that `noise` was drawn from. A point that breaks
    a constraint has no probability, and the others share what it loses.

    A posterior gives its own draws, since the law fitted to them blurs a thin ridge. Only one
    `part` of them is used, so that the spread over all `parts` holds their sampling error.
    """
    drawn: dict[int, np.ndarray] = {}
    for at, draws in laws[0][0].posteriors if laws else ():
        stretch = np.array_split(draws, min(parts, len(draws)))[part % len(draws)]
        drawn |= zip(at, draws_at(stretch, noise[:, at]).T, strict=True)
    scores: dict[tuple[object, ...], np.ndarray] = {}
    unchanged: dict[int, tuple[object, np.ndarray, np.ndarray]] = {}
    for law, _ in laws:
        x, allowed = np.empty(noise.shape), np.ones(len(noise), bool)
        for place, (factor, at) in enumerate(zip(law.factors, law.columns, strict=True)):
            if place not in unchanged or unchanged[place][0] is not factor:
                if (key := factor.scores_key) not in scores:
                    rng = np.random.default_rng([seed, place])
                    scores[key] = factor.free_scores(noise[:, at], rng)
                values = factor.values(scores[key])
                for column in drawn.keys() & at:
                    values[:, at.index(column)] = drawn[column]
                unchanged[place] = factor, values, factor.allowed(values)
            x[:, at] = unchanged[place][1]
            allowed &= unchanged[place][2]
        kept = weights * allowed
        yield x, kept / max(kept.sum(), 1e-300)


def flood_sample(laws: Laws, noise: np.ndarray, weights: np.ndarray, seed: int) -> FloodSample:
    """`each_law`, all at once and in floods a year."""
    x, probabilities = map(np.array, zip(*each_law(laws, noise, weights, seed), strict=True))
    rates = np.array([rate for _, rate in laws])
    return FloodSample(x, probabilities * rates[:, None], rates)
