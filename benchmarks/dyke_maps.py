"""The dyke study with held-out runs, on which the benchmarks of maps rest."""

import shutil

from common import ROOT, WORK, measured
from ruamel.yaml import YAML
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from support import make_study

STUDY, CHECKS = "all_inputs", 200
FOLDER = WORK / "maps"
RESULTS = FOLDER / "results" / STUDY


def make(*files):
    """Ask the workflow for these result files. The runs take about eight core-minutes, once."""
    config = YAML(typ="safe").load(ROOT / "config" / "config.yaml")
    config["store"] = str(WORK / "store")
    config["studies"] = {STUDY: config["studies"][STUDY] | {"checks": CHECKS}}
    shutil.rmtree(RESULTS, ignore_errors=True)  # an edit of the code reruns no rule
    make_study(FOLDER, config)
    shutil.copytree(ROOT / "resources", FOLDER / "resources", dirs_exist_ok=True)
    measured(FOLDER, "snakemake", *(f"results/{STUDY}/{file}" for file in files), "--cores", 2)


def scikit_learn_process(inputs):
    kernel = kernels.ConstantKernel() * kernels.Matern([1.0] * inputs, (1e-2, 1e3), nu=2.5)
    return GaussianProcessRegressor(kernel + kernels.WhiteKernel(1e-2), normalize_y=True)
