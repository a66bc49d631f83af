"""Atoms: values that an output takes again and again, as a dry floor, a regulated level or a count.

Kriging passes near such a value and never rests on it, so half of its probability would count as
above it. Predictions are therefore rounded to the steps of a count, and those near a plateau are
moved onto it. How near is set by quantile mapping: as many left-out predictions as runs must fall
below, on and above the plateau.

The rules that recognise an atom are this package's own, and their constants are judgements.
tests/analysis/test_outcomes.py holds the cases that they must get right.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from overbank.storage import stored

LEAST_TIES = 3  # the fewest runs at one value that make a plateau
STANDS_OUT = 4  # rounded values tie everywhere, so a plateau needs this many times its neighbours
# A cluster has gaps under TIGHT deviations of the output, this share of the runs, and nothing else
# within APART times its width.
TIGHT, CLUSTER_SHARE, APART = 1e-3, 0.05, 3
EXACT_SHARE = 0.75  # with this share of its runs at one value, only that value is the plateau
STRAYS = 0.25  # with a smaller share of its runs predicted off it, a plateau is left as it is
RAMP = 3  # predictions are unchanged from this many times as far as those that are moved onto it
EXACT = 1e-3  # of a step: an output predicted as well as this is smooth, and tried at round inputs
FAR = 1e300  # stands for infinity, to which no line can be interpolated


@stored("Atoms")
@dataclass(frozen=True)
class Atoms:
    """A map that never decreases, from one output's kriged values to those that it can take."""

    kriged: np.ndarray  # the knots of a broken line, beyond which nothing changes
    taken: np.ndarray
    step: float = 0.0
    origin: float = 0.0
    limits: tuple[float, float] = (-FAR, FAR)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if len(self.kriged):
            within = (values >= self.kriged[0]) & (values <= self.kriged[-1])
            values = np.where(within, np.interp(values, self.kriged, self.taken), values)
        if self.step:
            values = self.origin + self.step * np.rint((values - self.origin) / self.step)
            # Three steps of 0.1 must not be above a threshold of 0.3.
            values = values.round(9 - int(np.log10(self.step))).clip(*self.limits)
        return values

    def acts_at(self, level: float) -> bool:
        """Whether the map changes values near this level."""
        return bool(self.step or self.kriged[0] <= level <= self.kriged[-1])


def plateaus(y: np.ndarray) -> list[tuple[float, float]]:
    """The bottom and top of each level that more runs share than rounding or chance explains."""
    levels, ties = np.unique(y, return_counts=True)
    needed = np.full(len(levels), LEAST_TIES)
    if len(levels) > 2 and _spacing(levels) and not _has_missing_steps(levels, ties):
        beside = np.pad(ties, 1, mode="reflect")
        needed = np.maximum(STANDS_OUT * (beside[:-2] + beside[2:]) / 2, CLUSTER_SHARE * len(y))
    found = {(level, level) for level in levels[ties >= needed]}
    # A solver holds a level only to its tolerance, so a tight cluster that stands apart counts too.
    gaps = np.diff(levels, prepend=-FAR, append=FAR)
    for start, end in itertools.pairwise(np.flatnonzero(gaps > TIGHT * y.std())):
        bottom, top = levels[start], levels[end - 1]
        many = ties[start:end].sum() >= max(LEAST_TIES + 1, CLUSTER_SHARE * len(y))
        # A few barely wet runs beside many dry ones do not make a film of all the dry ground.
        is_exact = ties[start:end].max() >= max(LEAST_TIES, EXACT_SHARE * ties[start:end].sum())
        if many and not is_exact and 0 < APART * (top - bottom) < min(gaps[start], gaps[end]):
            found = {each for each in found if not bottom <= each[0] <= top} | {(bottom, top)}
    return sorted(found)


def step_of(y: np.ndarray, predicted: np.ndarray) -> float:
    """The step of a count or of coarsely rounded values, or else 0."""
    levels, ties = np.unique(y, return_counts=True)
    if len(levels) < 2 or _has_missing_steps(levels, ties):
        return 0.0
    step = _spacing(levels) if len(levels) > 2 and np.mean(ties > 1) > 0.5 else 0.0
    if not step and (levels == levels.round()).all() and ties.max() > 1:
        step = 1.0
    return step if np.abs(predicted - y).max() > EXACT * step else 0.0


def find_atoms(
    y: np.ndarray, predicted: np.ndarray, bounds: np.ndarray, censored_at: np.ndarray
) -> Atoms | None:
    """One output's atoms, from its runs and their left-out predictions; None if it needs none."""
    step, levels, ordered = step_of(y, predicted), np.unique(y), np.sort(predicted)
    origin, limits = float(levels[0]), (max(bounds[0], -FAR), min(bounds[1], FAR))
    rounded = Atoms(np.empty(0), np.empty(0), step, origin, limits)(predicted)
    flat = []
    for bottom, top in plateaus(y):
        on_it = rounded[(y >= bottom) & (y <= top)]
        strays = np.mean(on_it != on_it.clip(bottom, top))
        if strays > STRAYS and not (bottom == top and top in censored_at):
            flat.append((bottom, top))
    bottoms, tops = np.reshape(flat, (-1, 2)).T
    knots = []
    for bottom, top in flat:
        knots += [
            *-_side(-bottom, -y, -ordered[::-1], -tops)[::-1],
            *_side(top, y, ordered, bottoms),
        ]
    if not (knots or step):
        return None
    kriged, taken = np.reshape(knots, (-1, 2)).T
    return Atoms(kriged, taken, step, origin, limits)


def _side(level: float, y: np.ndarray, ordered: np.ndarray, flat: np.ndarray) -> np.ndarray:
    """The knots above a plateau's top, as rows (kriged, taken).

    `ordered` holds the predictions, and `flat` the bottoms of all the plateaus.
    """
    if level == y.max():
        return np.array([[level + 1e-9 * y.std(), level], [FAR, level]])
    # Each plateau keeps to its own half of the way to the next.
    room = (flat[flat > level].min(initial=FAR) - level) / 2
    if y[y > level].min() in flat:
        return np.array([[level + room * (1 - 1e-9), level]])
    count = np.sum(y <= level)
    last, following = ordered[count - 1 : count + 1] - level
    # Left-out errors exceed those of the final fit, so slack is added only where it is free.
    slack = min((following - last) / 2, abs(last), TIGHT * y.std())
    reach = np.clip(last + slack, 1e-9 * y.std(), room / 2)
    end = level + min(RAMP * reach, room)
    return np.array([[level + reach, level], [end, end]])


def _spacing(levels: np.ndarray) -> float:
    """The smallest gap between the levels, if all the others are multiples of it; or else 0."""
    gaps = np.diff(levels)
    multiples = gaps / gaps.min()
    if np.abs(multiples - multiples.round()).max() > 1e-3:
        return 0.0
    return float(np.ptp(levels) / multiples.round().sum())


def _has_missing_steps(levels: np.ndarray, ties: np.ndarray) -> bool:
    """Whether the levels are common but uneven, as for pumps that give 0, 100 or 300."""
    gaps = np.diff(levels)
    uneven = gaps.max() > 1.5 * gaps.min() or (len(gaps) == 1 and gaps[0] != 1)
    return bool(uneven and ties.min() >= LEAST_TIES)
