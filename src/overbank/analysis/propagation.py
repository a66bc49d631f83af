"""A law's sample passed through the surrogate, and the quantiles of the outputs.

Of n values in rising order, the quantile at the probability p is the one of rank ⌊n p⌋ + 1. Its
interval comes from the same quantile of each sample path, as `intervals.py` describes.

With many outputs, the paths are evaluated on the sample's first points only. The rank r is found at
which the quantile q lies among those points, and a path's quantile is taken as

    q + (the path's value of rank r) − (the surrogate's value of rank r).

So the error of the smaller sample, which the path and the surrogate share, mostly cancels.

A slight doubt of the regime of ordinary floods would outweigh a far tail. So a rare quantile takes
each point in its likeliest regime, unless most paths go further, as `events.py` does.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from overbank.analysis.intervals import (
    REPLICATES,
    path_count,
    standard_error,
    symmetric_bounds,
    with_sampling_error,
)
from overbank.laws.joint import JointLaw
from overbank.surrogates.protocol import SurrogateModel

# The values below are judgements.
ROWS = 2**15  # the smallest sample
RARE = 0.01  # the probability under which a tail or an event is rare
PATH_QUANTILE = 0.25  # "most sample paths" are all but this share
TAIL_ROWS = 50  # the fewest points beyond a quantile
PATH_NUMBERS = 20_000_000  # values of sample paths that are held in memory at a time
FEW_OUTPUTS = 64  # paths of more are drawn for this many at a time, and on fewer points
PATH_ROWS, PATH_TAIL_ROWS = 2**12, 40  # the fewest such points: in all, and beyond a quantile


@dataclass(frozen=True)
class PropagatedSample:
    """REPLICATES independent samples, end to end; a weighted mean estimates a mean of the law."""

    x: np.ndarray  # (points, inputs)
    values: np.ndarray  # (points, outputs)
    regime: np.ndarray  # (points,), as indices into the surrogate's regimes
    weights: np.ndarray  # (points,)


def propagate(
    surrogate: SurrogateModel, law: JointLaw, seed: int, probabilities: Sequence[float] = (0.5,)
) -> PropagatedSample:
    """A sample large enough for these quantiles."""
    rows = _rows(ROWS, TAIL_ROWS, probabilities)
    rng = np.random.default_rng(seed)
    x = np.vstack([law.sample(rows // REPLICATES, rng) for _ in range(REPLICATES)])
    # Each output's values lie together, and are drawn in pieces to bound the memory.
    values, regime = np.empty((rows, len(surrogate.outputs)), order="F"), np.empty(rows, int)
    size = rows // _blocks(surrogate)
    for piece in (slice(start, start + size) for start in range(0, rows, size)):
        values[piece], regime[piece] = surrogate.draw(x[piece], rng)
    return PropagatedSample(x, values, regime, np.ones(rows))


def _rows(in_all: int, beyond: int, probabilities: Sequence[float]) -> int:
    """The least power of two that gives so many points in all, and so many beyond each quantile."""
    return 2 ** math.ceil(math.log2(max(in_all, *(beyond / min(p, 1 - p) for p in probabilities))))


def _blocks(surrogate: SurrogateModel) -> int:
    return max(1, math.ceil(len(surrogate.outputs) / FEW_OUTPUTS))


def path_batches(
    surrogate: SurrogateModel, x: np.ndarray, interval: float, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The surrogate's sample paths at x, a few at a time to bound the memory."""
    count = path_count(interval)
    size = max(1, PATH_NUMBERS // (len(x) * max(len(surrogate.outputs), 1)))
    for start in range(0, count, size):
        yield surrogate.paths(min(size, count - start), seed + start)(x)


def _ranks(probabilities: Sequence[float], rows: int) -> np.ndarray:
    """The places of the quantiles among so many values in rising order, counted from 0."""
    return (np.array(probabilities) * rows).astype(int)


def _ranks_among(few: np.ndarray, every: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """The places in `few` of the values that have these places in `every`. Both are in order.

    Among equal values, as on dry ground, a place is as far along them in one as in the other.
    """
    (first, end), (first_of_few, end_of_few) = (
        [values.searchsorted(every[ranks], side) for side in ("left", "right")]
        for values in (every, few)
    )
    places = first_of_few + (ranks - first) * (end_of_few - first_of_few) // (end - first)
    return places.clip(max=len(few) - 1)


def _of_paths(
    surrogate: SurrogateModel, x: np.ndarray, ranks: np.ndarray, interval: float, seed: int
) -> np.ndarray:
    """Each path's values at `ranks`, from (probabilities, outputs) to (paths, the same)."""
    found = np.empty((path_count(interval), *ranks.shape))
    for block in np.array_split(range(len(surrogate.outputs)), _blocks(surrogate)):
        names = [surrogate.outputs[k] for k in block]
        part, done = surrogate.only(names), 0
        for values, _ in path_batches(part, x, interval, seed):
            for k, name in zip(block, names, strict=True):
                # Sorting is several times faster than np.quantile's selection.
                ordered = np.sort(values[:, :, part.outputs.index(name)])
                found[done : done + len(values), :, k] = ordered[:, ranks[:, k]]
            done += len(values)
            del values  # before the next are made
    return found


def _without_doubt_of_regime(
    surrogate: SurrogateModel,
    sample: PropagatedSample,
    probabilities: np.ndarray,
    value: np.ndarray,
    draws: np.ndarray,
) -> np.ndarray:
    """The quantiles `value`, with the rare ones found again as this module's opening says."""
    is_rare = np.minimum(probabilities, 1 - probabilities).round(12) < RARE
    if not (sample.regime.any() and is_rare.any()):
        return value
    moved = sample.regime != surrogate.only([]).respond(sample.x)[1]
    ranks, likeliest = _ranks(probabilities.tolist(), len(sample.x)), np.empty_like(value)
    for k, others in enumerate(surrogate.respond(sample.x[moved])[0].T):
        likeliest[:, k] = np.sort(np.append(sample.values[~moved, k], others))[ranks]
    outward = np.where(probabilities > 0.5, 1, -1)[:, None]
    most = np.quantile(outward * draws, PATH_QUANTILE, axis=0)
    found = outward * np.maximum(outward * likeliest, np.minimum(outward * value, most))
    return np.where(is_rare[:, None], found, value)


def quantiles(
    surrogate: SurrogateModel,
    sample: PropagatedSample,
    probabilities: Sequence[float],
    interval: float,
    seed: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Value, low and high, each (probabilities, outputs)."""
    rows, outputs = sample.values.shape
    path_rows = _rows(max(PATH_ROWS, rows // _blocks(surrogate)), PATH_TAIL_ROWS, probabilities)
    value, error, of_few = np.empty((3, len(probabilities), outputs))
    ranks, ranks_of_few = _ranks(probabilities, rows), np.empty(value.shape, int)
    for k, values in enumerate(sample.values.T):
        every, few = np.sort(values), np.sort(values[:path_rows])
        replicates = np.sort(values.reshape(REPLICATES, -1))
        error[:, k] = standard_error(replicates[:, _ranks(probabilities, rows // REPLICATES)])
        ranks_of_few[:, k] = _ranks_among(few, every, ranks)
        value[:, k], of_few[:, k] = every[ranks], few[ranks_of_few[:, k]]
    of_paths = _of_paths(surrogate, sample.x[:path_rows], ranks_of_few, interval, seed)
    draws = of_paths + (value - of_few)
    value = _without_doubt_of_regime(surrogate, sample, np.array(probabilities), value, draws)
    ends = symmetric_bounds(value, with_sampling_error(draws, error, seed), interval)
    # No end may pass a bound of the output.
    lowest = np.minimum(sample.values.min(axis=0), of_paths.min(axis=0))
    highest = np.maximum(sample.values.max(axis=0), of_paths.max(axis=0))
    low, high = ends.clip(lowest, highest)
    return value, low, high
