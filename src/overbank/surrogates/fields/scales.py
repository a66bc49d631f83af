"""Covariances over the inputs, each fitted to a few locations that stand for many."""

from dataclasses import dataclass

import numpy as np

from overbank.surrogates.covariance import Covariance
from overbank.surrogates.fields.dry import Extension
from overbank.surrogates.fields.layout import Design, centred, fill
from overbank.surrogates.forms import Candidate
from overbank.surrogates.kriging import Kriging
from overbank.surrogates.likelihood import maximise
from overbank.surrogates.runs import spread_over

SPEAKERS = 48
SEARCH_RUNS = 250
FORM = Candidate(("Gaussian",), ("Matérn 5/2",), warped=True)


def by_weight(weights: np.ndarray, count: int) -> np.ndarray:
    """`count` places, spread evenly over the total weight: a heavy one may come several times."""
    total = np.cumsum(weights + 1e-300, dtype=float)
    return np.searchsorted(total, (np.arange(count) + 0.5) / count * total[-1])


def variances(values: np.ndarray) -> np.ndarray:
    return fill(np.empty(len(values)), lambda piece: values[piece].var(axis=1), 1)


def refit(design: Design, values: np.ndarray, start: Covariance, steps: int) -> Covariance:
    """The covariance near `start` that suits these rows, the most variable of them above all."""
    runs = spread_over(design.states, SEARCH_RUNS)
    y = centred(values[by_weight(variances(values), SPEAKERS)].astype(float))[:, runs].T
    model = Kriging(start, design.unit[runs], y, design.states[runs])
    return maximise(model, _prior(design), warped=True, steps=steps)


@dataclass(frozen=True)
class Pooled:
    """Where every method starts: one covariance for the field, and the field below the ground."""

    design: Design
    covariance: Covariance
    heights: np.ndarray
    extended: np.ndarray

    @classmethod
    def fit(cls, design: Design, heights: np.ndarray, threads: int = 1) -> "Pooled":
        speakers = heights[by_weight(variances(heights), SPEAKERS)]
        covariance = refit(design, speakers, _prior(design), steps=20)
        speakers = Extension(design, covariance)(speakers)
        covariance = refit(design, speakers, covariance, steps=30)
        extend = Extension(design, covariance)
        extended = fill(np.empty_like(heights), lambda piece: extend(heights[piece]), threads)
        return cls(design, covariance, heights, extended)


def _prior(design: Design) -> Covariance:
    counts = np.bincount(design.states, minlength=design.state_count)
    return FORM.prior(design.unit.shape[1], counts)
