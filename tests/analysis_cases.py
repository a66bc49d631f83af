"""Laws and functions whose indices are known, for the tests and benchmarks of the analyses."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd

from overbank.config.study import Study
from overbank.laws.margins import default_range
from overbank.surrogates.fit import fit_surrogate

NORMAL = {"law": "normal", "mean": 0, "sd": 1}
UNIT = {"law": "uniform", "min": 0, "max": 1}


def study_of(inputs, **blocks):
    study = Study(inputs=inputs, **blocks)
    varying = {name: spec for name, spec in study.inputs.items() if name not in study.fixed}
    ranges = {name: default_range(spec) for name, spec in varying.items()}
    choices = {name: spec.values for name, spec in varying.items() if spec.values}
    return study.model_copy(update={"ranges": ranges, "choices": choices})


def pair(a, b, copula, *parameters, **keys):
    return {"pair": [a, b], "copula": copula, "parameters": list(parameters), **keys}


def box_points(study, runs, seed):
    """A Latin hypercube over the ranges."""
    from scipy.stats import qmc

    low, high = np.array([study.ranges[name] for name in study.varying]).T
    return qmc.scale(qmc.LatinHypercube(len(low), rng=seed).random(runs), low, high)


def fitted(study, x, table, seed=0):
    return fit_surrogate(x, pd.DataFrame(table), study.outputs, study.ranges, seed=seed)


def indices_from(explained, size):
    """(first, total, Shapley) by definition, from `explained(subset)` = Var E[Y | subset]."""
    subsets = [s for count in range(size + 1) for s in combinations(range(size), count)]
    value = {frozenset(s): explained(list(s)) if s else 0.0 for s in subsets}
    everyone = frozenset(range(size))
    first = [value[frozenset([i])] for i in range(size)]
    total = [value[everyone] - value[everyone - {i}] for i in range(size)]
    shapley = [
        sum((value[s | {i}] - value[s]) / comb(size - 1, len(s)) for s in value if i not in s)
        / size
        for i in range(size)
    ]
    return np.array([first, total, shapley]) / value[everyone]


def linear_gaussian_indices(beta, correlation):
    def explained(subset):
        across = correlation[subset] @ beta
        return across @ np.linalg.solve(correlation[np.ix_(subset, subset)], across)

    return indices_from(explained, len(beta))


def grid_indices(values, mass):
    """Brute force: every conditional mean as a sum over a full grid of the inputs."""
    mass = mass / mass.sum()
    weighted = mass * (values - (mass * values).sum())

    def explained(subset):
        others = tuple(i for i in range(mass.ndim) if i not in subset)
        return (weighted.sum(others) ** 2 / np.fmax(mass.sum(others), 1e-300)).sum()

    return indices_from(explained, mass.ndim)


# Y = βᵀX with normal inputs, given as a vine of partial correlations.
BETA = np.array([0.5, 2, 0, 1, 0.2, 0.8, 0.4, 0.3, 0.6])
CORRELATION = np.eye(9)
for (i, j), rho in {(1, 2): 0.5, (1, 3): 0.6, (2, 3): 0.7, (5, 6): -0.96, (7, 8): 0.6}.items():
    CORRELATION[i, j] = CORRELATION[j, i] = rho
LINEAR = study_of(
    {f"x{i}": NORMAL for i in range(1, 10)},
    dependence=[
        pair("x2", "x3", "gaussian", 0.5),
        pair("x3", "x4", "gaussian", 0.7),
        pair("x2", "x4", "gaussian", (0.6 - 0.35) / np.sqrt(0.75 * 0.51), given=["x3"]),
        pair("x6", "x7", "gaussian", -0.96),
        pair("x8", "x9", "gaussian", 0.6),
    ],
    outputs={"y": {}},
)
