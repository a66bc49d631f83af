"""Which regime a point falls in."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from overbank.surrogates.censoring import propagate
from overbank.surrogates.covariance import Covariance, Term
from overbank.surrogates.kriging import Kriging
from overbank.surrogates.likelihood import maximise


def fit_edge(unit, inside):  # type: ignore[no-untyped-def]
    n, d = unit.shape
    side = np.where(inside, 1.0, -1.0)
    prior = Covariance(
        [Term("linear", np.full(d, 3.0)), Term("Matérn 5/2", np.full(d, 1.0))],
        np.zeros(d),
        np.array([1e-3]),
    )
    model = Kriging(prior, unit, side[:, None].copy(), np.zeros(n, int), np.full(n, 4.0))
    for _ in range(4):
        model = maximise(propagate(model, side, 0, 5), prior, steps=6)[0]
    return propagate(model, side, 0, 6)
