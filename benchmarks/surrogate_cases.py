"""The dyke study as the benchmarks of surrogates see it."""

import numpy as np
import pandas as pd
from common import ROOT, reference_data
from ruamel.yaml import YAML

from overbank.config.outputs import Output
from overbank.surrogates.fit import fit_surrogate

CONFIG = YAML(typ="safe").load(ROOT / "config" / "config.yaml")
RANGES = {name: (law["min"], law["max"]) for name, law in CONFIG["inputs"].items()}
INPUTS, DEPTHS = sorted(RANGES), ["P7", "P9", "P18", "P20"]
OUTPUTS = {name: Output(**keys) for name, keys in CONFIG["outputs"].items()}


def reference_runs(name):
    return pd.read_csv(reference_data(f"dyke_breach/{name}.csv"))


def ours(runs, points, seed=0, kind="auto"):
    outputs = {name: output for name, output in OUTPUTS.items() if name in runs}
    surrogate = fit_surrogate(runs[INPUTS].to_numpy(), runs, outputs, RANGES, kind=kind, seed=seed)
    return surrogate.predict(points[INPUTS].to_numpy())[0]


def as_case(runs, points):
    return runs[INPUTS].to_numpy(), runs[DEPTHS].to_numpy(), points[INPUTS].to_numpy()


def rmse(predicted, points):
    """The mean over the four depths."""
    return np.sqrt(np.mean((predicted - points[DEPTHS].to_numpy()) ** 2, axis=0)).mean()


def spread(values, form=".3f"):
    return f"{np.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"
