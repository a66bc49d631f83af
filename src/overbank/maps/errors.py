"""Draws of an emulator's own error, as functions of the inputs.

At location j, in the state s of the regimes, a draw of the error is

    c σⱼₛ ε(x, s).

ε is a draw of the error of kriging under the location's covariance (`gp/regression.py`). It is
smooth in the inputs x, and large where runs are few, as they are over most of the ranges after a
tail design. All locations with that covariance share it, so a draw is right location by location,
but overstates the error of a sum over them. c = √(ν / χ²) is drawn once, and makes the errors
follow Student's law, as the surrogate's do.

The scales come from runs that were left out of the fit. Let dᵢ be the deviation that kriging gives
ε at run i, and dₛ its median in the state. Let tⱼᵢ be the size of the error at run i, times dₛ /
dᵢ: the error that it would be at an ordinary point of that state. A run that is dry at the
location, and is predicted so, says nothing of the error in deeper water and is not counted. With
nⱼₛ runs left,

    mⱼₛ = (Σᵢ tⱼᵢ + n₀ mⱼ) / (nⱼₛ + n₀),      σⱼₛ = κ mⱼₛ / dₛ,

where mⱼ is the mean of t over all states. A location that only coarse runs wet has no t, and takes
the median m of the others. The one factor κ is set so that 90% intervals hold 90% of the errors,
each against the m of the other runs (a jackknife; Barber et al. 2021). So it allows for tails
heavier than a normal law's, and for how little a handful of runs tells of m.

The states lend each other errors in the field's own unit, never as multiples of d. A covariance
serves many locations, and where some of them are dry throughout a state, it can make dₛ millions of
times smaller there than in the next.

References
----------
Barber, R. F., Candès, E. J., Ramdas, A. and Tibshirani, R. J. (2021). Predictive inference with the
    jackknife+. The Annals of Statistics 49(1), 486–507.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import stdtrit

from overbank.maps.blocks import Heights, fill, spaced
from overbank.maps.runs import FieldDesign
from overbank.storage import stored
from overbank.surrogates.gp.covariance import Covariance
from overbank.surrogates.gp.regression import Evaluator, Kriging
from overbank.surrogates.paths import DEGREES_OF_FREEDOM

COVERAGE = 0.9
# Three judgements.
PRIOR_RUNS = 2  # n₀
POOLED_LOCATIONS = 4000  # that set κ
# Of dᵢ / dₛ. Beside another run, kriging expects no error, but a shore or a basis still makes one.
LEAST_DEVIATION = 0.1

# From points in the unit box, and the state of each, to the errors at some locations.
ErrorDraw = Callable[[np.ndarray, np.ndarray], Heights]
Folds = list[tuple[np.ndarray, np.ndarray]]  # the runs that each leaves out, and the others


@stored("FieldError")
@dataclass(frozen=True)
class FieldError:
    """One source of error: that of kriging from the runs of `design`."""

    design: FieldDesign
    covariances: list[Covariance]
    choices: np.ndarray  # each location's covariance
    scales: np.ndarray  # σ: (locations, states)

    @classmethod
    def calibrated(
        cls,
        design: FieldDesign,
        covariances: list[Covariance],
        choices: np.ndarray,
        folds: Folds,
        errors: np.ndarray,
    ) -> "FieldError":
        """From the `errors` (locations, runs) in these folds; NaN where a run is not counted."""
        by_state = np.array([_left_out_deviations(design, each, folds) for each in covariances])
        usual = _usual_deviations(by_state, design.states)  # dₛ: (covariances, states)
        deviations = by_state[:, design.states, np.arange(len(design))] / usual[:, design.states]
        deviations = deviations.clip(LEAST_DEVIATION)
        member = np.eye(design.state_count)[design.states]

        def sizes(locations: np.ndarray | slice) -> np.ndarray:
            return np.abs(errors[locations]) / deviations[choices[locations]]  # t

        def mean_sizes(block: slice) -> np.ndarray:
            t = sizes(block)
            sums, counts = np.nan_to_num(t) @ member, np.isfinite(t) @ member
            return _shrunk(sums, counts, sums.sum(1, keepdims=True), counts.sum(1, keepdims=True))

        scales = fill(np.empty((len(errors), design.state_count), np.float32), mean_sizes, 1)
        unseen = np.isnan(errors).all(axis=1)
        if not unseen.all():
            scales[unseen] = np.median(scales[~unseen], axis=0)
        scales *= _jackknife_factor(sizes(spaced(len(errors), POOLED_LOCATIONS)), member)
        scales /= usual[choices]
        return cls(design, covariances, choices, scales)

    def draw(self, rng: np.random.Generator) -> ErrorDraw:
        factor = np.float32(DEGREES_OF_FREEDOM / rng.chisquare(DEGREES_OF_FREEDOM)) ** 0.5
        seeds = rng.integers(2**32, size=len(self.covariances))

        @cache
        def function(choice: int) -> Evaluator:
            return self._krigings[choice].errors(1, np.random.default_rng(seeds[choice]))

        def at(unit: np.ndarray, states: np.ndarray) -> Heights:
            shapes = np.zeros((len(self.covariances), len(unit)), np.float32)  # c ε
            for choice in np.unique(self.choices):
                shapes[choice] = factor * function(choice)(unit)[states, np.arange(len(unit)), 0]
            return lambda some: self.scales[some][:, states] * shapes[self.choices[some]]

        return at

    @cached_property
    def _krigings(self) -> list[Kriging]:
        return [self.design.kriging(covariance) for covariance in self.covariances]


def _left_out_deviations(design: FieldDesign, covariance: Covariance, folds: Folds) -> np.ndarray:
    """(states, runs): the deviation of ε at each run, given only the runs outside its fold."""
    variances = np.empty((design.state_count, len(design)))
    for rows, others in folds:
        variances[:, rows] = design.take(others).kriging(covariance).variances(design.unit[rows])
    return np.sqrt(variances)


def _usual_deviations(deviations: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Their median over the runs of each state; over all runs, for a state that has none."""
    member = states == np.arange(deviations.shape[1])[:, None]
    member |= ~member.any(axis=1, keepdims=True)
    return np.nanmedian(np.where(member, deviations, np.nan), axis=2)


def _shrunk(
    sums: np.ndarray, counts: np.ndarray, all_sums: np.ndarray, all_counts: np.ndarray
) -> np.ndarray:
    """m, from the sums of t and their counts, within a state and over all of them."""
    return (sums + PRIOR_RUNS * all_sums / all_counts.clip(1)) / (counts + PRIOR_RUNS)


def _jackknife_factor(t: np.ndarray, member: np.ndarray) -> float:
    """κ. `member` (runs, states) marks the state of each run."""
    counted, t = np.isfinite(t), np.nan_to_num(t)
    same_state, any_state = member @ member.T - np.eye(len(member)), 1 - np.eye(len(member))
    others = _shrunk(t @ same_state, counted @ same_state, t @ any_state, counted @ any_state)
    if not (judged := counted & (others > 0)).any():
        return (np.pi / 2) ** 0.5  # that of a normal law
    ratios = t[judged] / others[judged]
    return float(np.quantile(ratios, COVERAGE) / stdtrit(DEGREES_OF_FREEDOM, (1 + COVERAGE) / 2))
