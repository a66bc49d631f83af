"""Whether runs cover each input's law, and the least change to a design that would make them.

Runs must lie on both sides of each input's bulk, and try each of its choices. Cross-validation
cannot tell this, since it measures the error where the runs are. A law that is narrow but has runs
on both sides is covered: the surrogate interpolates it, and says how well.

The rules are this package's own, and their constants are judgements.
"""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from overbank.config.study import Point, Study
from overbank.design.domain import Ranges, as_numbers
from overbank.design.space_filling import SpaceFillingDesign, adapted
from overbank.laws.joint import JointLaw
from overbank.laws.margins import margin
from overbank.surrogates.space import Space

# Each of these outer parts of a law must hold a fifth of the runs that a draw from it would put
# there. An even spread passes for a normal or a Gumbel law, and fails for a wide log-normal one.
OUTER_PARTS, LEAST_SHARE = (0.5, 0.2), 0.2
AMPLE_RUNS_PER_INPUT = 30  # a larger design need not put more runs there than one of this size
# A gap this many times the usual one is between lines of a grid, even if their values are inexact.
# Unless it is under FINE_GRID of the runs' span, it may hold at most MOST_BETWEEN of the law.
GRID_GAP, FINE_GRID, MOST_BETWEEN = 30, 0.15, 0.3
COUNTABLE = 50  # from this many points of a sample, a probability is known well enough
SAMPLE_ROWS = 2**12  # of the sample of the law that a design is set against
# Runs that barely pass would leave the law thinly covered, so half as many again is the least.
GROWTHS = (1.5, 2, 3, 5)


def outside_ranges(law: JointLaw, sample: np.ndarray, space: Space) -> tuple[float, np.ndarray]:
    """The probability beyond the ranges: in all, and for each input.

    It is set against events far too rare for `sample` to show, so it comes from the margins.
    """
    outside = space.outside(sample)
    each = outside.mean(axis=0)
    for factor, columns in zip(law.factors, law.columns, strict=True):
        for name, own_law, column in zip(factor.names, factor.margins, columns, strict=True):
            if name in space.choices:
                continue
            below, within = own_law.cdf(space.ranges[name])
            tails = below + (1 - within)
            if factor.keeps_margins:
                each[column] = tails
            elif (count := outside[:, column].sum()) < COUNTABLE:
                # Constraints can do no more than concentrate the law on the share that they keep.
                # And a sample that shows none rules out more than 3 / its size (the rule of three).
                bound = min(tails / factor.accepted_share, (count + 3) / len(sample))
                each[column] = max(each[column], bound)
    anywhere = outside.any(axis=1)
    return float(anywhere.mean() if anywhere.sum() >= COUNTABLE else each.sum()), each


def gaps(
    runs: np.ndarray, sample: np.ndarray, names: Sequence[str], choices: Mapping[str, list[str]]
) -> dict[str, str]:
    """For each input whose law the runs miss, a sentence that says so. `sample` is of the law."""
    return _gaps(runs.T, sample, names, choices)


def _gaps(
    columns: Iterable[np.ndarray],
    sample: np.ndarray,
    names: Sequence[str],
    choices: Mapping[str, list[str]],
) -> dict[str, str]:
    found = {}
    for name, tried, drawn in zip(names, columns, sample.T, strict=True):
        size = min(len(tried), AMPLE_RUNS_PER_INPUT * len(names))
        if name in choices:
            for index in np.setdiff1d(np.rint(drawn), np.rint(tried))[:1]:
                found[name] = f"no run has {name} = {choices[name][int(index)]}"
            continue
        for part in OUTER_PARTS:
            low, high = np.quantile(drawn, [part, 1 - part])
            count, side = min((np.sum(tried <= low), "lowest"), (np.sum(tried >= high), "highest"))
            if count < int(LEAST_SHARE * part * size):
                found[name] = (
                    f"{count} of {len(tried)} runs lie in the {side} {part:.0%} of the law "
                    f"of {name}"
                )
                break
        if name not in found and (between := _between_levels(tried, drawn)):
            found[name] = f"no run has {name} {between}"
    return found


def _between_levels(tried: np.ndarray, drawn: np.ndarray) -> str:
    """Where two lines of a grid leave much of the law between them, words that say so."""
    tried = np.sort(tried)
    widths, drawn = np.diff(tried), np.sort(drawn)
    if not len(widths):
        return ""
    shares = np.searchsorted(drawn, tried[1:]) - np.searchsorted(drawn, tried[:-1], "right")
    wide = (widths > GRID_GAP * np.median(widths)) & (widths > FINE_GRID * np.ptp(tried))
    shares = np.where(wide, shares / len(drawn), 0)
    if shares[at := shares.argmax()] <= MOST_BETWEEN:
        return ""
    return (
        f"between {tried[at]:.4g} and {tried[at + 1]:.4g}, where {shares[at]:.0%} of its law lies"
    )


def law_gaps(study: Study, points: Sequence[Point]) -> dict[str, str]:
    """By input, how these points miss its law. A posterior that is still to come is not judged."""
    if not points or any(spec.study for spec in study.inputs.values()):
        return {}
    sample = JointLaw(study, dependent=False).sample(SAMPLE_ROWS, study.seed)
    columns = (as_numbers(study, points, name) for name in study.varying)
    return _gaps(columns, sample, study.varying, study.choices)


def runs_that_cover(study: Study, design: SpaceFillingDesign, runs: int) -> int | None:
    """The size at which `design` covers the laws, as its new points follow them; or None."""
    for size in (math.ceil(growth * runs) for growth in GROWTHS):
        if not law_gaps(study, adapted(design, study, size, ()).first(size)):
            return size
    return None


def ranges_that_leave(study: Study, probability: float) -> Ranges:
    """Wider ranges, for the inputs that need them, which leave at most this probability outside."""
    numbers = [n for n in study.varying if n not in study.choices and not study.inputs[n].study]
    wider = {}
    for name in numbers:
        tail = probability / (2 * len(numbers))
        law, (low, high) = margin(study.inputs[name], name), study.ranges[name]
        far, (below, within) = law.ppf([tail, 1 - tail]), law.cdf([low, high])
        if below > tail or 1 - within > tail:
            wider[name] = (min(low, far[0]), max(high, far[1]))
    return wider
