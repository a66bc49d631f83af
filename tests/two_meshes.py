"""A dyke in closed form, on a fine mesh and on a coarse one whose water stands too high."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.stats import qmc

from overbank.config.outputs import Output
from overbank.config.study import Study
from overbank.surrogates.fidelity.levels import fit_coarse_level, fit_level
from overbank.surrogates.space import Space

INPUTS = ["crest", "flow", "width"]
SPACE = Space(dict.fromkeys(INPUTS, (0.0, 1.0)), {})
OUTPUTS = {
    "depth": Output(unit="m", min=0),
    "breached": Output(regime=True),
    "margin": Output(margin_of="breached"),
}
TOO_HIGH = 0.08


def dyke(x, too_high=0.0):
    crest, flow, width = x.T
    level = flow + 0.15 * np.sin(5 * width) + too_high * (1 + 0.3 * flow)
    margin = level - 0.2 - 0.7 * crest
    depth = 0.3 + level**2 + 0.2 * np.cos(6 * crest) + (margin > 0) * (0.5 + 0.4 * width)
    found = {"depth": depth, "breached": np.where(margin > 0, "1", "0"), "margin": margin}
    return pd.DataFrame(dict(zip(INPUTS, x.T, strict=True)) | found)


def points(count, seed=0, inputs=3):
    return qmc.Halton(inputs, rng=seed).random(count)


def study(**keys):
    inputs = {name: {"law": "uniform", "min": 0, "max": 1} for name in INPUTS}
    return Study(inputs=inputs, outputs=OUTPUTS, ranges=SPACE.ranges, **keys)


def as_runs(table, seconds):
    """The table as runs.csv has it."""
    names = [f"run{k}" for k in range(len(table))]
    return table.assign(run=names, role="design", status="ok", reason="", core_seconds=seconds)


@cache
def levels():
    """The fits to 8 fine runs and to 50 coarse ones, of which the first 8 are their twins."""
    x = points(50)
    fine = fit_level(x[:8], dyke(x[:8]), OUTPUTS, SPACE)
    return fine, fit_coarse_level(x, dyke(x, TOO_HIGH), OUTPUTS, SPACE)
