"""The spill case that two benchmarks share: examples/spill with uniform priors and known noise."""

import runpy

import numpy as np
from common import ROOT

MODEL = runpy.run_path(str(ROOT / "examples" / "spill" / "model.py"))
NAMES = ["load", "place", "release", "velocity", "dispersion"]
LOW = np.array([200, 2, 1, 0.8, 20])
HIGH = np.array([2000, 14, 3, 1.2, 60])
NOISE = 0.2


def readings(x):
    inputs = dict(zip(NAMES, x.T, strict=True)) | {"section": 80.0, "decay": 0.0}
    return np.hstack(list(MODEL["evaluate"](inputs).values()))


def events(count, seed):
    """True values drawn from the prior, and what the sensors read."""
    rng = np.random.default_rng(seed)
    truths = rng.uniform(LOW, HIGH, (count, len(NAMES)))
    exact = readings(truths)
    return truths, exact + NOISE * rng.standard_normal(exact.shape)


def draw_prior(count, rng, size=5):
    return rng.uniform(LOW[:size], HIGH[:size], (count, size))


def log_prior(x):
    size = x.shape[1]
    return np.where(((x >= LOW[:size]) & (x <= HIGH[:size])).all(axis=1), 0.0, -np.inf)


def sum_of_squares(x, observed):

    return ((readings(x) - observed) ** 2).sum(axis=1)
