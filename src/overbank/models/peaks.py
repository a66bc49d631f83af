"""Whether a maximum is a flood's peak, or only the greatest value before the run was cut off."""

import math
from dataclasses import dataclass

import numpy as np

from overbank.config.outputs import PeakAt, allows

LAST_SHARE = 0.1  # of the run: the stretch over which a rise at its end is measured
FIRST_SHARE = 0.002  # of the run: a peak this early is the initial state
LEVEL_TOLERANCE = 0.01  # metres
# A sheet of rain is still rising if it gains this share of its depth, and a millimetre.
SHALLOW_SHARE, SHALLOW_TOLERANCE = 0.05, 0.001
TOLERANCE = 0.02  # of the maximum, for what is not a level
MAP_SHARE = 0.1  # of the flooded nodes: fewer are puddles that fill or drain in any flood

AT_START = "the maximum is that of the initial state or the start-up"
RISING = "still rising when the run ends"
UNSETTLED = "the maximum falls on the last time step"
UNREACHED = "the flood has not raised the water above its initial state when the run ends"
CUT_SHORT = "the run ends before its inflow peaks"
_LENGTHEN = (
    "Lengthen the run (with TELEMAC, by DURATION or by `model.duration: flood` and "
    "`model.after_flood`); if the greatest value within the run is meant, add `allow_peak_at: end`."
)
CURES = {
    AT_START: "For a steady case use `statistic: final`; to leave a start-up out, set "
    "`model.spin_up`; if the initial state is meant, add `allow_peak_at: start`.",
    RISING: _LENGTHEN,
    UNREACHED: _LENGTHEN,
    CUT_SHORT: _LENGTHEN,
    UNSETTLED: "These runs kept too little to tell whether it had settled. If it had, or if the "
    "greatest value within the run is meant, add `allow_peak_at: end`.",
}


@dataclass(frozen=True)
class Course:
    """A quantity over one run, at one place or at many."""

    peak: np.ndarray
    time_of_peak: np.ndarray
    first: np.ndarray | None  # none if the run did not keep it
    late_gain: np.ndarray | None  # over the last share of the run; likewise
    final: np.ndarray
    tolerance: float
    start: float
    end: float
    depth: float = math.inf  # of the water, where the quantity is a level at one place
    share: float = 0  # of the places, which may miss their peak without a caution

    @property
    def is_initial(self) -> np.ndarray:
        if self.first is None:
            return self.time_of_peak <= self.start + FIRST_SHARE * (self.end - self.start)
        return np.asarray(self.peak <= self.first + self.tolerance)

    def at_start(self, onset: float) -> np.ndarray:
        """Whether the peak is the initial state, or comes before the flood sets in at `onset`.

        A steady flow that settles at its maximum has no peak to miss.
        """
        falls = self.peak > self.final + self.tolerance
        return falls & (self.is_initial | (self.time_of_peak < onset))

    def at_end(self) -> np.ndarray:
        if self.late_gain is None:
            return np.isclose(self.time_of_peak, self.end, rtol=1e-6)
        is_late = self.time_of_peak >= late_time(self.start, self.end)
        is_highest = self.final >= self.peak - self.tolerance
        in_shallows = max(SHALLOW_SHARE * self.depth, SHALLOW_TOLERANCE)
        return is_late & is_highest & (self.late_gain > min(self.tolerance, in_shallows))

    def caution(self, onset: float, allowed: PeakAt | None) -> str | None:
        """What is wrong with the maximum, if anything."""
        if not allows(allowed, "end") and self.at_end().mean() > self.share:
            return UNSETTLED if self.late_gain is None else RISING
        if not allows(allowed, "start") and self.at_start(onset).mean() > self.share:
            return AT_START
        has_flood = self.start < onset < math.inf
        if has_flood and not allowed and self.is_initial.mean() > self.share:
            return UNREACHED
        return None


def late_time(start: float, end: float) -> float:
    return end - LAST_SHARE * (end - start)


def late_gain(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Over the last share of the run, with straight lines between printouts."""
    return values[-1] - np.interp(late_time(times[0], times[-1]), times, values)
