"""A study of 2,000 runs and 30 inputs, from runs.csv to its quantiles and indices."""

import shutil

import numpy as np
import pandas as pd
from common import WORK, figure, measured, record
from analytic import borehole, levee, levee_fails, welch
from scipy.stats import qmc
from support import make_study

RUNS, NAMES = 2000, [f"x{i:02}" for i in range(30)]
FOLDER = WORK / "surrogate_scale"

x = qmc.LatinHypercube(len(NAMES), rng=0).random(RUNS)
depth = levee(x[:, 25:]) + welch(x[:, :20]) / 5 + borehole(x[:, 17:25]) / 100
runs = pd.DataFrame(x, columns=NAMES).assign(
    near=depth,
    far=np.logaddexp(0, depth) + 0.2 * x[:, 7] * x[:, 25],
    speed=np.sin(x @ np.linspace(0, 0.4, len(NAMES))),
    failed=1 * levee_fails(x[:, 25:]),
)
config = {
    "model": {"kind": "table", "file": "runs.csv"},
    "inputs": {name: {"law": "uniform", "min": 0, "max": 1} for name in NAMES},
    "dependence": [
        {"pair": ["x25", "x27"], "copula": "gaussian", "parameters": [0.6]},
        {"pair": ["x25", "x18"], "copula": "gumbel", "parameters": [2]},
    ],
    "outputs": {"near": {}, "far": {}, "speed": {}, "failed": {"regime": True}},
    "studies": {"main": {}},
}
shutil.rmtree(FOLDER, ignore_errors=True)
make_study(FOLDER, config, {"runs.csv": runs.to_csv(index=False)})


def make(*files):
    return measured(FOLDER, "snakemake", *(f"results/main/{file}" for file in files), "--cores", 2)


make("runs.csv")
fitting, analysing = make("surrogate.nc"), make("quantiles.csv", "indices.csv")
seconds, memory = fitting[0] + analysing[0], max(fitting[1], analysing[1])
q2 = pd.read_csv(FOLDER / "results/main/validation.csv").query("method == 'kfold'")["q2"]
record(
    "surrogate_scale",
    "A large study",
    f"{RUNS:,} runs of {len(NAMES)} inputs, three of them in a vine; a regime, two outputs that "
    "jump with it and one that depends on every input. Snakemake on two cores.",
    [
        figure(
            "Fit, validation, quantiles and indices",
            f"{seconds:.0f} s, of which {fitting[0]:.0f} s for the surrogate",
            "≤ 300 s",
            seconds <= 300,
        ),
        figure("Largest process", f"{memory:.0f} MB", "≤ 2,000 MB", memory <= 2000),
        figure("Lowest k-fold Q²", f"{q2.min():.3f}"),
    ],
)
