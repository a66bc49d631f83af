"""Shapley effects where they are known exactly: our error, and what peers need to match it."""

import os
import shutil
import subprocess
import sys
import time

import numpy as np
from common import WORK, figure, record
from analysis_cases import BETA, CORRELATION, LINEAR, box_points, fitted, linear_gaussian_indices

from overbank.analysis.indices import estimate_indices
from overbank.analysis.reference import random_permutation_shapley
from overbank.laws.joint import JointLaw

SEEDS = range(5)
RUNS = 90
SHAPLEYX = "shapleyx==0.7.0"
EXACT = linear_gaussian_indices(BETA, CORRELATION)[2]
PERM_RAND = """
given <- as.numeric(commandArgs(TRUE))
set.seed(given[1]); beta <- given[2:10]; S <- matrix(given[11:91], 9)
draw <- function(n, mean, cov) t(mean + t(chol(cov)) %*% matrix(rnorm(n * nrow(cov)), ncol=n))
Xset <- function(n, free, held, x) {
  if (is.null(held)) return(draw(n, 0, S[free, free, drop=FALSE]))
  gain <- S[free, held, drop=FALSE] %*% solve(S[held, held, drop=FALSE])
  draw(n, drop(gain %*% x), S[free, free, drop=FALSE] - gain %*% S[held, free, drop=FALSE])
}
seconds <- system.time(found <- sensitivity::shapleyPermRand(
  function(x) drop(x %*% beta), function(n) draw(n, 0, S), Xset, d=9, Nv=1e5, m=1e4, No=1, Ni=3))
cat(seconds[["user.self"]], found$Shapley[, 1])
"""


def timed(estimate):
    """Each seed's errors, and the mean CPU seconds."""
    start = time.process_time()
    errors = np.array([np.ravel(estimate(seed)) - EXACT for seed in SEEDS])
    return errors, (time.process_time() - start) / len(SEEDS)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def r_sensitivity():
    """None where R or its package is absent."""
    rscript = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
    probe = [rscript, "-e", "library(sensitivity)"]
    if not rscript or subprocess.run(probe, capture_output=True).returncode:
        return None
    script = WORK / "perm_rand.R"
    script.write_text(PERM_RAND)
    case = [*map(str, BETA), *map(str, CORRELATION.ravel())]
    printed = [subprocess.check_output([rscript, script, str(seed), *case]) for seed in SEEDS]
    rows = np.array([line.split() for line in printed], float)
    return rows[:, 1:] - EXACT, rows[:, 0].mean()


def shapleyx():
    target = WORK / SHAPLEYX
    if not target.exists():
        install = ["uv", "pip", "install", "--quiet", "--no-deps", "--target", target, SHAPLEYX]
        subprocess.run([sys.executable, "-m", *install], check=True)
    sys.path.append(str(target))
    from shapleyx.utilities.mc_shapley import MultivariateNormal, shapley_effects

    joint = MultivariateNormal(np.zeros(9), CORRELATION)
    return timed(
        lambda seed: shapley_effects(
            lambda x: x @ BETA, joint, random_state=seed, predict_batch=lambda x: x @ BETA
        )[0]
    )


WORK.mkdir(parents=True, exist_ok=True)
designs = [box_points(LINEAR, RUNS, seed) for seed in SEEDS]
surrogates = [fitted(LINEAR, x, {"y": x @ BETA}, seed) for seed, x in enumerate(designs)]


def through_surrogate(seed):
    return estimate_indices(
        lambda x: surrogates[seed].respond(x)[0], JointLaw(LINEAR), seed
    ).shapley


through_surrogate(0)  # imports are timed for nobody
ours, seconds = timed(through_surrogate)
worst = np.abs(ours).max()
figures = [
    figure("Largest error of any effect", f"{worst:.5f}", "≤ 0.002", worst <= 0.002),
    figure("Our RMSE and time", f"{rms(ours):.5f} in {seconds:.2f} s"),
]
peers = {
    "R's shapleyPermRand": r_sensitivity(),
    "Stand-in: our own random permutations": timed(
        lambda seed: random_permutation_shapley(lambda x: x @ BETA[:, None], JointLaw(LINEAR), seed)
    ),
    "Stand-in: shapleyx": shapleyx(),
}
for name, result in peers.items():
    target = "≥ 100 times" if name.startswith("R's") else ""
    if result is None:
        figures.append(figure(name, "not measured: R's sensitivity package is absent", target))
        continue
    errors, their_seconds = result
    ratio = their_seconds * (rms(errors) / rms(ours)) ** 2 / seconds
    measured = f"RMSE {rms(errors):.4f} in {their_seconds:.1f} s; {ratio:,.0f} times our time"
    figures.append(
        figure(name, f"{measured} for our error", target, ratio >= 100 if target else None)
    )

record(
    "shapley_exact",
    "Shapley effects of an exact case",
    f"A linear function of nine correlated normal inputs, over {len(SEEDS)} seeds. Ours go through "
    f"the default surrogate of {RUNS} runs and a vine of partial correlations, with no shortcut "
    "for Gaussian pairs. Peers get the function itself, with 10,000 permutations or points per "
    "subset; their error is taken to fall with the root of their CPU time. R's shapleyPermRand "
    "runs only where its sensitivity package is installed. The stand-ins are not R: they are "
    f"Overbank's vectorised version of the same algorithm, and {SHAPLEYX}.",
    figures,
)
