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
import math

def evaluate(x):
    river = (x["flow"] / (x["ks"] * x["width"] * 0.025)) ** 0.6 + x["bed"]
    river += x.get("bias", 0) * math.tanh(x["flow"] / 1500)  # of a coarse model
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
# The same floods, with open tails and the errors of a fit.
UNCERTAIN = {
    "inputs": INPUTS
    | {
        "flow": {"law": "gumbel", "location": 900, "scale": 300, "min": 300}
        | {"errors": {"location": 45, "scale": 35}},
        "surge": {"law": "weibull", "shape": 1.6, "scale": 0.7, "errors": {"scale": 0.06}},
    },
    "dependence": [DEPENDENCE[0] | {"errors": [0.15]}, *DEPENDENCE[1:]],
    "analysis": {"floods_per_year": 1, "return_periods": [100, 1000, 10_000]},
    "events": {},
}
VALLEY = """\
from pathlib import Path
import numpy as np
from overbank.spatial import selafin

def flood(given):
    columns, rows = int(given["columns"]), int(given["columns"]) // 2
    x, y = np.meshgrid(np.linspace(0, 2000, columns), np.linspace(0, 1000, rows))
    corner = np.arange(x.size).reshape(x.shape)[:-1, :-1].reshape(-1, 1)
    triangles = (corner + [0, 1, columns + 1, 0, columns + 1, columns]).reshape(-1, 3)
    x, y = x.ravel(), y.ravel()
    slope = 12 - x / 1000
    bed = slope + abs(y - 500 - 150 * np.sin(x / 300)) / 70 + 0.3 * np.sin(x / 70) * np.sin(y / 50)
    river = (given["flow"] / given["ks"]) ** 0.6 / 3
    level = np.maximum(slope + river + given["tide"] * np.exp((x - 2000) / (300 * river)), bed)
    speed = given["ks"] * (level - bed) ** (2 / 3) / 40
    values = {"BOTTOM": bed, "WATER DEPTH": level - bed, "FREE SURFACE": level}
    values |= {"VELOCITY U": speed, "VELOCITY V": 0 * speed}
    header = selafin.Header(x + 700_000, y + 6_600_000, triangles, double=True)
    header = header.with_variables(dict.fromkeys(values, "M"))
    selafin.write(Path("flood.slf"), header, [(0.0, values)])
"""
RIVER = [[700_000, 6_600_500], [702_000, 6_600_500]]
VALLEY_STUDY = {"runs": 60, "design": {"kind": "space_filling"}, "maps": {"profiles": [RIVER]}}


def source_of(gauges):
    return f"{MODEL}\nGAUGES = {gauges}\n"


def model_of(gauges):
    """The estuary's model, as a function of one point."""
    scope = {}
    exec(source_of(gauges), scope)
    return scope["evaluate"]


def outputs_of(gauges):
    levels = {f"h{i}": {"unit": "m"} for i in range(gauges)}
    return levels | {"overtopped": {"regime": True}, "margin": {"margin_of": "overtopped"}}


def events_of(gauges):
    high = {f"high_{i}": {"output": f"h{i}", "above": 4.6} for i in range(0, gauges, 5)}
    return {"overtops": {"output": "overtopped", "equals": 1}} | high


def marks(gauges):
    """Flood marks, with noise, at each gauge."""
    flood = dict(zip(INPUTS, [1500, 28, 175, 0.1, 1.1, 2.2, 18, 5.5], strict=True))
    levels = pd.Series(model_of(gauges)(flood)).filter(regex=r"^h\d")
    values = np.random.default_rng(1).normal(levels, 0.1)
    return pd.DataFrame({"output": levels.index, "value": values, "sd": 0.1})


def estuary(folder, runs, gauges, **keys):
    """A study of a dyke between a river and the sea. `keys` replace those of its config."""
    shutil.rmtree(folder, ignore_errors=True)
    config = {
        "seed": 17,
        "model": {"kind": "python", "function": "model.py:evaluate"},
        "inputs": INPUTS,
        "dependence": DEPENDENCE,
        "groups": {"weather": ["flow", "surge", "wind"], "channel": ["ks", "bed", "width"]},
        "outputs": outputs_of(gauges),
        "events": events_of(gauges),
        "studies": {"main": {"runs": runs}},
    }
    files = {"model.py": source_of(gauges), "marks.csv": marks(gauges).to_csv(index=False)}
    return make_study(folder, config | keys, files)


def last_round(kind, runs):
    """A study of one round, which adds the last tenth of its runs."""
    design = {"kind": kind, "initial": runs - runs // 10, "round_runs": runs // 10}
    return {"runs": runs, "design": design}


def change_studies(folder, **studies):
    config = json.loads((folder / "config/config.yaml").read_text())
    make_study(folder, config | {"studies": studies})


def valley(folder, columns):
    """Two studies with maps for return periods, on a mesh that is `columns` nodes long."""
    shutil.rmtree(folder, ignore_errors=True)
    model = {"kind": "python", "function": "model.py:flood", "constants": {"columns": columns}}
    flow = {"law": "gumbel", "location": 300, "scale": 80, "errors": {"scale": 8}}
    flow["range"] = [100, 1800]
    future = VALLEY_STUDY | {"inputs": {"flow": {"times": 1.2}}}
    config = {
        "model": model | {"results": "flood.slf", "crs": "EPSG:2154"},
        "inputs": {
            "flow": flow,
            "ks": INPUTS["ks"],
            "tide": INPUTS["tide"],
        },
        "outputs": {"gauge": {"at": [701_000, 6_600_500], "variable": "level"}},
        "analysis": UNCERTAIN["analysis"],
        "studies": {"today": VALLEY_STUDY, "future": future},
    }
    return make_study(folder, config, {"model.py": VALLEY})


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


def annual_maxima(years):
    """The peak and the duration of each year's largest flood."""
    rng = np.random.default_rng(9)
    peak = rng.gumbel(200, 50, years)
    hours = rng.gamma(18, 0.3, years) * (peak / 200) ** 0.5
    return pd.DataFrame({"year": 2025 - np.arange(years)[::-1], "qmax": peak, "d": hours}).round(1)


def points(ranges, count):
    low, high = np.array(list(ranges.values())).T
    table = np.random.default_rng(7).uniform(low, high, (count, len(ranges)))
    return pd.DataFrame(table, columns=list(ranges))
