"""Studies and tables for the timing of every interface. Nothing is tuned to them."""

import json
import shutil

import numpy as np
import pandas as pd
from common import WORK
from scipy.signal import lfilter
from support import make_study

FOLDER = WORK / "interfaces"
MODEL = """\
import math, os

GAUGES = int(open(os.path.join(os.path.dirname(__file__), "gauges.txt")).read())

def evaluate(x):
    river = (x["flow"] / (x["ks"] * x["width"] * 0.025)) ** 0.6 + x["bed"]
    margin = math.hypot(river, x["surge"] + x["tide"]) - x["crest"]
    outputs = {"overtopped": int(margin > 0), "margin": margin}
    for i in range(GAUGES):
        share = i / GAUGES
        level = river * (1 - share) + (x["surge"] + x["tide"]) * share
        wave = x["wind"] ** 2 / 900 * math.sin(1 + 3 * share + x["tide"] / 2)
        outputs[f"h{i}"] = level + wave - (margin > 0) * (0.3 + 0.2 * margin) * math.exp(-share)
    return outputs
"""
INPUTS = {
    "flow": {"law": "gumbel", "location": 900, "scale": 300, "min": 300, "max": 2800},
    "ks": {"law": "triangular", "min": 22, "mode": 30, "max": 42},
    "width": {"law": "normal", "mean": 180, "sd": 12, "min": 140, "max": 220},
    "bed": {"law": "uniform", "min": -0.5, "max": 0.5},
    "surge": {"law": "weibull", "shape": 1.6, "scale": 0.7, "min": 0, "max": 2.5},
    "tide": {"law": "uniform", "min": 1, "max": 3},
    "wind": {"law": "gamma", "shape": 5, "scale": 2.5, "min": 1, "max": 35},
    "crest": {"law": "uniform", "min": 4.8, "max": 6},
}
DEPENDENCE = [
    {"pair": ["flow", "surge"], "copula": "gumbel", "parameters": [1.5]},
    {"pair": ["surge", "wind"], "copula": "bb1", "parameters": [0.4, 1.8]},
    {"pair": ["flow", "wind"], "given": ["surge"], "copula": "frank", "parameters": [1.2]},
    {"pair": ["ks", "bed"], "copula": "student", "parameters": [-0.5, 5]},
]


def estuary(folder, runs, gauges):
    """A study of a dyke between a river and the sea, with two more configs beside it."""
    shutil.rmtree(folder, ignore_errors=True)
    outputs = {f"h{i}": {"unit": "m"} for i in range(gauges)}
    outputs |= {"overtopped": {"regime": True}, "margin": {"margin_of": "overtopped"}}
    config = {
        "seed": 17,
        "model": {"kind": "python", "function": "model.py:evaluate"},
        "inputs": INPUTS,
        "dependence": DEPENDENCE,
        "groups": {"weather": ["flow", "surge", "wind"], "channel": ["ks", "bed", "width"]},
        "outputs": outputs,
        "events": {"overtops": {"output": "overtopped", "equals": 1}}
        | {f"high_{i}": {"output": f"h{i}", "above": 4.6} for i in range(0, gauges, 5)},
        "studies": {"main": {"runs": runs}},
    }
    others = {"marks": {"observed": "marks.csv"}, "adaptive": {"design": {"kind": "adaptive"}}}
    files = {
        f"{name}.yaml": json.dumps(config | {"studies": {name: {"runs": runs} | keys}})
        for name, keys in others.items()
    }
    make_study(folder, config, files | {"model.py": MODEL, "gauges.txt": str(gauges)})
    scope = {"__file__": str(folder / "model.py")}
    exec(MODEL, scope)
    flood = dict(zip(INPUTS, [1500, 28, 175, 0.1, 1.1, 2.2, 18, 5.5], strict=True))
    levels = list(scope["evaluate"](flood).values())[2:]
    marks = np.random.default_rng(1).normal(levels, 0.1)
    table = pd.DataFrame({"output": list(outputs)[:gauges], "value": marks, "sd": 0.1})
    table.to_csv(folder / "marks.csv", index=False)
    return folder


def flows(steps, spacing, recession):
    """A river that answers random storms, and a model of it with persistent errors."""
    rng = np.random.default_rng(5)
    rain = rng.gamma(0.6, 40, steps) * (rng.random(steps) < 1 / recession)
    simulated = 4 + lfilter([1], np.poly([1 - 1 / recession, 1 - 3 / recession]), rain) / recession
    observed = simulated * np.exp(lfilter([1], [1, -0.9], rng.normal(0, 0.01, steps)))
    dates = pd.date_range("1900-01-01", periods=steps, freq=spacing)
    return pd.DataFrame({"date": dates, "observed": observed, "simulated": simulated}).round(
        {"observed": 3, "simulated": 3}
    )


def events(count):
    rng = np.random.default_rng(6)
    storm = rng.gumbel(size=count)
    columns = {name: 3 + storm * rng.uniform(0.2, 1) + rng.gumbel(size=count) for name in "abcde"}
    return np.exp(pd.DataFrame(columns) / 3).round(3)


def points(ranges, count):
    low, high = np.array(list(ranges.values())).T
    table = np.random.default_rng(7).uniform(low, high, (count, len(ranges)))
    return pd.DataFrame(table, columns=list(ranges))
