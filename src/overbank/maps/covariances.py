"""Covariances over the inputs, each fitted to a few locations that represent many.

Locations that share a correlation function, each with a trend and a variance of its own, also share
their kriging weights (Gu and Berger 2016). So the likelihood is maximised on a few dozen
representative locations, drawn in proportion to their variance, and its cost does not grow with
the mesh.

References
----------
Gu, M. and Berger, J. O. (2016). Parallel partial Gaussian process emulation for computer models
    with massive output. The Annals of Applied Statistics 10(3), 1317–1347.
"""

from dataclasses import dataclass

import numpy as np

from overbank.maps.blocks import centred, fill, variances
from overbank.maps.dry_ground import BelowGround
from overbank.maps.runs import FieldDesign
from overbank.surrogates.gp.covariance import Covariance
from overbank.surrogates.gp.likelihood import maximise
from overbank.surrogates.gp.regression import Kriging
from overbank.surrogates.selection.search import Candidate
from overbank.surrogates.subsets import stratified_subset

# Judgements, which benchmarks/map_accuracy.py and map_scale.py check as a whole.
REPRESENTATIVES = 48  # locations in one search of the likelihood
SEARCH_RUNS = 250  # runs in one search
FEWEST_COUNTED = 3  # runs; a row whose states have fewer counts at every run
FIRST_STEPS, SECOND_STEPS = 20, 30  # of the optimiser, before and after dry runs are extended
FORM = Candidate(("Gaussian",), ("Matérn 5/2",), warped=True)


@dataclass(frozen=True)
class PooledFit:
    """Where every method starts: one covariance for the whole field, and its extended heights."""

    design: FieldDesign
    covariance: Covariance
    heights: np.ndarray
    extended: np.ndarray  # the same, carried on below the ground

    @classmethod
    def fit(cls, design: FieldDesign, heights: np.ndarray, threads: int = 1) -> "PooledFit":
        """The extension needs a covariance, and the kinks mislead a first one, so fit twice."""
        chosen = heights[systematic_sample(variances(heights), REPRESENTATIVES)]
        floods = design.floods(chosen)
        covariance = refit(design, chosen, _prior(design), FIRST_STEPS, floods)
        chosen = BelowGround(design, covariance)(chosen)
        covariance = refit(design, chosen, covariance, SECOND_STEPS, floods)
        extend = BelowGround(design, covariance)
        extended = fill(np.empty_like(heights), lambda block: extend(heights[block]), threads)
        return cls(design, covariance, heights, extended)


def refit(
    design: FieldDesign,
    values: np.ndarray,
    start: Covariance,
    steps: int,
    floods: np.ndarray | None = None,
) -> Covariance:
    """The covariance near `start` that suits these rows, the most variable of them above all.

    A row counts only in the states that `floods` (rows, states) marks. A polder that is dry until
    the dyke fails would otherwise pass for a function of no variance in that state. The likelihood
    then grows without limit as the states' variances part, and they cease to inform each other.
    """
    runs = stratified_subset(design.states, SEARCH_RUNS)
    chosen = systematic_sample(variances(values), REPRESENTATIVES)
    y = centred(values[chosen].astype(float)).T
    counted = np.ones((len(chosen), len(runs)), bool)
    if floods is not None:
        counted = floods[chosen][:, design.states[runs]]
        counted[counted.sum(axis=1) < FEWEST_COUNTED] = True
    kinds, kind_of = np.unique(counted, axis=0, return_inverse=True)
    first, *others = (
        Kriging(start, design.unit[own], y[own][:, kind_of == kind], design.states[own])
        for kind, own in enumerate(runs[marked] for marked in kinds)
    )
    return maximise(first, _prior(design), warped=True, steps=steps, others=others)


def systematic_sample(weights: np.ndarray, count: int) -> np.ndarray:
    """`count` indices, evenly spaced over the total weight: a heavy one may come several times."""
    total = np.cumsum(weights + 1e-300, dtype=float)
    return np.searchsorted(total, (np.arange(count) + 0.5) / count * total[-1])


def _prior(design: FieldDesign) -> Covariance:
    counts = np.bincount(design.states, minlength=design.state_count)
    return FORM.prior(design.unit.shape[1], counts)
