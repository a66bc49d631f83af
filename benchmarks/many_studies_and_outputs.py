"""Many studies, the largest design, and many outputs. About five minutes.

Arguments name some of `studies`, `plan` and `outputs`, and record nothing.
"""

import shutil
import sys

import interface_cases as cases
from common import WORK, figure, measured, processor_cost, record
from large_campaign import MODEL
from ruamel.yaml import YAML
from support import make_study

FOLDER = WORK / "many_studies_and_outputs"
ONE_LAW = """
from pathlib import Path
from overbank import api
from overbank.analysis.propagation import propagate, quantiles
from overbank.laws.joint import JointLaw
from overbank.surrogates.kriging_surrogate import KrigingSurrogate

study, surrogate = api.load_study("main"), KrigingSurrogate.load(Path("results/main/surrogate.nc"))
sample = propagate(surrogate, JointLaw(study), study.seed, study.analysis.probabilities)
quantiles(surrogate, sample, study.analysis.probabilities, study.analysis.interval, study.seed)
"""


def cost(what, folder, *command):
    seconds, megabytes = processor_cost(folder, *command)
    return figure(what, f"{seconds:.0f} s, {megabytes:,.0f} MB")


def sum_of_inputs(name, inputs, studies):
    shutil.rmtree(FOLDER / name, ignore_errors=True)
    config = {
        "model": {"kind": "python", "function": "model.py:evaluate"},
        "inputs": {f"x{n}": {"law": "uniform", "min": 0, "max": 1} for n in range(inputs)},
        "outputs": {"y": {}},
        "studies": studies,
    }
    return make_study(FOLDER / name, config, {"model.py": MODEL})


def differing(count, runs):
    """Studies that share no run."""
    return {f"s{n}": {"runs": runs, "fixed": {"x0": n / count}} for n in range(count)}


def studies():
    folder = sum_of_inputs("studies", 4, differing(50, 20))
    yield cost("runs.csv for 50 studies of 20 runs", folder, "snakemake", "runs", "--cores", 1)


def plan():
    for what, inputs, planned in (
        ("200 studies of 1,000 runs and 10 inputs", 10, differing(200, 1000)),
        ("200,000 runs of 500 inputs", 500, {"main": {"runs": 200_000}}),
    ):
        folder = sum_of_inputs("plan", inputs, planned)
        yield cost(f"`overbank plan`, {what}", folder, "overbank", "plan")


def outputs():
    folder = cases.estuary(FOLDER / "outputs", 200, 1000)
    config = YAML(typ="safe").load(folder / "config/config.yaml")
    make_study(folder, config | {"events": {}})
    measured(folder, "snakemake", "results/main/surrogate.nc", "--cores", 1)
    yield cost("Quantiles of 1,000 outputs, one law", folder, "python", "-c", ONE_LAW)
    rule = "snakemake", "results/main/quantiles.csv", "--cores", 1
    yield cost("Rule uncertainty for those, both laws", folder, *rule)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (studies, plan, outputs)}
    rows = [row for name in sys.argv[1:] or parts for row in parts[name]()]
    if sys.argv[1:]:
        print(*rows, sep="\n")
    else:
        record(
            "many_studies_and_outputs",
            "Many studies, runs and outputs",
            "CPU time of all processes, and the memory of the largest, from a cold start. The "
            "studies have an instant Python model and share no run; plans are made before any "
            "run. The outputs are the gauges of the estuary in interfaces, fitted to 200 runs, "
            "with five quantiles each and their intervals.",
            rows,
        )
