"""How far an input's default range goes.

The usual range leaves 0.01% of a law beyond each open end, which is too much beside a rarer result.

Return periods. With p the probability per flood of the longest one, all the ends together leave
p / 10 of the central law. Each also reaches the quantile at p / 3 of 96% of the plausible laws, so
that runs can support the upper end of a 90% interval, with a few laws to spare. Wide `errors` leave
laws plausible whose floods no model could carry, so that part stops at p^(−1/4) times the distance
from the median to the central law's own quantile at p, or at five times if that is more. A shape ξ
larger by 1/4 stretches a tail that much, and the default prior of a fit seldom allows more.

Rare events, in a tail design. Their probability is not known beforehand, so each end leaves 1e-11,
but stops at three times its usual distance from the median. The design's first runs stay well
within that, and later ones go only as far as a result needs.

A law such as the normal may pass zero far out although its input, a flow or a friction, cannot. So
a usual range that is positive stays so. `reliable` says where any of these limits matters.
"""

from collections.abc import Mapping

import numpy as np

from overbank.config.designs import Tail
from overbank.config.study import Study
from overbank.laws.margins import default_range, margin
from overbank.laws.plausible import PLAUSIBLE_LAWS, plausible_margins, uncertain_inputs

# All these are judgements, which the text above explains.
LEFT_OUTSIDE = 0.1
PLAUSIBLE_TAIL, PLAUSIBLE_SHARE, PLAUSIBLE_STRETCH = 1 / 3, 0.96, 5
PLAUSIBLE_SHAPE = 0.25
EVENT_TAIL, EVENT_STRETCH = 1e-11, 3
POSITIVE_FLOOR = 0.25  # of the usual lower end


def rarest_probability(study: Study) -> float | None:
    """The probability per flood of the longest return period, if there is one."""
    periods, rate = study.analysis.return_periods, study.analysis.floods_per_year
    return min(1 / (rate * max(periods)), 0.5) if periods and rate else None


def reach(study: Study, name: str) -> tuple[float, float]:
    """The range of an input that is given none."""
    low, high = _wanted(study, name)
    floor = _positive_floor(study, name)
    if low < floor and (low <= 0 or margin(study.inputs[name], name).ppf(0.0) < 0):
        return floor, high
    return low, high


def impossible_share(study: Study, ranges: Mapping[str, tuple[float, float]]) -> float:
    """The probability that is outside `ranges` only because they were stopped short of zero."""
    return sum(
        float(margin(study.inputs[name], name).cdf(low))
        for name, (low, _) in ranges.items()
        if low == _positive_floor(study, name)
    )


def _positive_floor(study: Study, name: str) -> float:
    spec = study.inputs[name]
    usual = default_range(spec)[0] if _is_widened(study, name) and not spec.range else 0
    return float(f"{POSITIVE_FLOOR * usual:.10g}") if usual > 0 else -np.inf


def _aims_at_events(study: Study) -> bool:
    return isinstance(study.design, Tail) and bool(
        study.events or not study.analysis.return_periods
    )


def _is_widened(study: Study, name: str) -> bool:
    spec = study.inputs[name]
    is_open = None in (spec.min, spec.max) and not (spec.values or spec.study)
    return is_open and (_aims_at_events(study) or bool(study.analysis.return_periods))


def _wanted(study: Study, name: str) -> tuple[float, float]:
    spec = study.inputs[name]
    usual = default_range(spec)
    if not _is_widened(study, name):
        return usual
    law, ends = margin(spec, name), [np.array(usual)]
    median = law.ppf(0.5)

    def within(far: np.ndarray, near: np.ndarray, stretch: float) -> np.ndarray:
        return far.clip(*(median + stretch * (near - median)))

    if _aims_at_events(study):
        ends.append(within(law.ppf([EVENT_TAIL, 1 - EVENT_TAIL]), ends[0], EVENT_STRETCH))
    if p := rarest_probability(study):
        tail = LEFT_OUTSIDE * p / (2 * len(study.inputs.keys() - study.fixed.keys()))
        ends.append(law.ppf([tail, 1 - tail]))
        if name in uncertain_inputs(study):
            tails = [PLAUSIBLE_TAIL * p, 1 - PLAUSIBLE_TAIL * p]
            lows, highs = np.transpose(
                [each.ppf(tails) for each in plausible_margins(study, name, PLAUSIBLE_LAWS)]
            )
            far = np.r_[np.quantile(lows, 1 - PLAUSIBLE_SHARE), np.quantile(highs, PLAUSIBLE_SHARE)]
            stretch = max(PLAUSIBLE_STRETCH, p**-PLAUSIBLE_SHAPE)
            ends.append(within(far, law.ppf([p, 1 - p]), stretch))
    # Rounding keeps the range, and so the runs, the same from one version of SciPy to the next.
    low, high = (float(f"{end:.10g}") for end in (np.min(ends), np.max(ends)))
    return low, high
