"""How the runs of one input are spread over its range.

Runs spread evenly would miss a skewed law, and runs drawn from the law would miss its tails. So
they follow a mixture, whose distribution function is

    G(x) = ½ F(x) + ½ t(x).

F is that of the law, cut to the range. t is the position of x on the scale of `surrogates/space.py`
that puts the law's median in the middle of the range: a straight one for a symmetric law, and the
logarithm for a log-normal one. Uniform and log-uniform inputs are thus spread just as their laws
are.

A tail design's ranges reach much farther than its first runs need go. There t is the position of
the normal score Φ⁻¹(F(x)) between −R and R, where R is a little beyond the rarest return level.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.special import ndtr, ndtri

from overbank.config.designs import Tail
from overbank.config.laws import Input
from overbank.config.study import Study
from overbank.design.reach import rarest_probability
from overbank.files import digest, file_digest
from overbank.laws.margins import margin
from overbank.surrogates.space import centring_scale, from_scale, to_scale

LAW_SHARE = 0.5  # the weight of F in G (a judgement)
KNOTS = 1025  # G is inverted on a table with this many values from each of its two parts
# R is this far beyond the score of the rarest return level, but within these limits; with events
# alone it is the upper one. They are judgements.
START_MARGIN, START_REACH = 0.5, (3.0, 4.5)
_NOT_OF_THE_SPREAD = {"unit", "label", "range", "draws", "errors"}


def spread_points(study: Study) -> Callable[[np.ndarray], np.ndarray]:
    """The function that takes points spread evenly in the unit box to inputs of the study."""
    far = _start_reach(study)
    each = [_spread(study.inputs[name], name, *study.ranges[name], far) for name in study.varying]
    return lambda unit: np.column_stack([f(column) for f, column in zip(each, unit.T, strict=True)])


def _start_reach(study: Study) -> float | None:
    """R, for a tail design."""
    if not isinstance(study.design, Tail):
        return None
    return float(np.clip(START_MARGIN - ndtri(rarest_probability(study) or 0), *START_REACH))


def _spread(
    spec: Input, name: str, low: float, high: float, far: float | None
) -> Callable[[np.ndarray], np.ndarray]:
    """The inverse of G for one input. `far` is R, if there is one."""
    if spec.values:
        return lambda unit: np.rint(low - 0.5 + unit * (high - low + 1))  # equal shares
    if not follows_law(spec):
        return lambda unit: low + unit * (high - low)
    law = margin(spec, name)
    first, last = law.cdf([low, high])
    if not last > first:
        return lambda unit: low + unit * (high - low)
    if far and None in (spec.min, spec.max):
        lowest, highest = ndtri([first, last]).clip(-far, far)
        scores = np.linspace(lowest, highest, KNOTS)
        if scores[-1] > scores[0]:
            likely = (ndtr(scores) - ndtr(scores[0])) / np.ptp(ndtr(scores))
            mixed = LAW_SHARE * likely + (1 - LAW_SHARE) * np.linspace(0, 1, KNOTS)
            return lambda unit: law.ppf(ndtr(np.interp(unit, mixed, scores))).clip(low, high)
    scale = float(centring_scale((law.ppf((first + last) / 2) - low) / (high - low)))
    even = low + (high - low) * from_scale(np.linspace(0, 1, KNOTS), scale)
    likely = law.ppf(first + (last - first) * ndtr(np.linspace(-5, 5, KNOTS)))
    values = np.unique(np.concatenate([even, likely]).clip(low, high))
    by_law = (law.cdf(values) - first) / (last - first)
    by_scale = to_scale((values - low) / (high - low), scale)
    shares = LAW_SHARE * by_law + (1 - LAW_SHARE) * by_scale
    return lambda unit: np.interp(unit, shares, values)


def spread_name(study: Study) -> str:
    """Studies with the same name spread their runs alike; it is blank for an even spread."""
    laws = {
        name: study.inputs[name].model_dump(
            mode="json", exclude=_NOT_OF_THE_SPREAD, exclude_defaults=True
        )
        for name in study.varying
        if follows_law(study.inputs[name])
    }
    files = [file_digest(Path(law["file"])) for law in laws.values() if "file" in law]
    far = [] if (reach := _start_reach(study)) is None else [round(reach, 6)]
    return digest([laws, files, *far]) if laws else ""


def follows_law(spec: Input) -> bool:
    """Whether an input's runs depend on its law.

    A flat law needs no following, and a posterior that is still to come is not known when runs are
    planned.
    """
    return not (spec.values or spec.law == "uniform" or spec.study)
