"""Shapley effects where they are known exactly: our error, and what peers need to match it.

Our estimator fits a sum of polynomials as a control variate. That is exact for a linear function,
and helps on a smooth one. At a jump between plateaus it redraws only the points on the rarer side.
So there is one function of each kind.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from common import WORK, figure, record
from analysis_cases import (
    BETA,
    CORRELATION,
    LINEAR,
    UNIT,
    box_points,
    fitted,
    indices_from,
    linear_gaussian_indices,
    study_of,
)
from analytic import ishigami
from scipy.special import ndtr, owens_t

from overbank.analysis.indices import estimate_indices
from overbank.analysis.reference import random_permutation_shapley
from overbank.config.study import Study
from overbank.laws.joint import JointLaw

SEEDS = range(5)
RUNS = 90
SHAPLEYX = "shapleyx==0.7.0"
LINEAR_SD = float(np.sqrt(BETA @ CORRELATION @ BETA))
PERM_RAND = """
given <- commandArgs(TRUE)
set.seed(as.integer(given[1])); model <- eval(parse(text=given[2]))
d <- sqrt(length(given) - 2); S <- matrix(as.numeric(given[-(1:2)]), d)
draw <- function(n, mean, cov) t(mean + t(chol(cov)) %*% matrix(rnorm(n * nrow(cov)), ncol=n))
Xset <- function(n, free, held, x) {
  if (is.null(held)) return(draw(n, 0, S[free, free, drop=FALSE]))
  gain <- S[free, held, drop=FALSE] %*% solve(S[held, held, drop=FALSE])
  draw(n, drop(gain %*% x), S[free, free, drop=FALSE] - gain %*% S[held, free, drop=FALSE])
}
seconds <- system.time(found <- sensitivity::shapleyPermRand(
  model, function(n) draw(n, 0, S), Xset, d=d, Nv=1e5, m=1e4, No=1, Ni=3))
cat(seconds[["user.self"]], found$Shapley[, 1])
"""
WEIGHTED_SUM_IN_R = f"drop(z %*% c({', '.join(map(str, BETA))}))"


@dataclass(frozen=True)
class Case:
    study: Study
    function: Callable  # of the study's inputs
    exact: np.ndarray
    # The other libraries draw normal scores with this correlation.
    correlation: np.ndarray
    of_scores: Callable
    of_scores_in_r: str


def linear(x):
    return x @ BETA


def jump(x):
    """1 where the linear function is a standard deviation above its mean, and else 0."""
    return (linear(x) > LINEAR_SD).astype(float)


def jump_effects():
    """Two draws that share a subset both jump with a bivariate normal probability (Owen 1956)."""

    def explained(subset):
        across = CORRELATION[subset] @ BETA
        rho = across @ np.linalg.solve(CORRELATION[np.ix_(subset, subset)], across) / LINEAR_SD**2
        both = ndtr(-1) - 2 * owens_t(1, np.sqrt(max(0, 1 - rho) / (1 + rho)))
        return both - ndtr(-1) ** 2

    return indices_from(explained, len(BETA))[2]


def ishigami_effects():
    """Its one interaction is shared equally between the first and third inputs."""
    first, second = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 7**2 / 8
    joint = 8 * 0.1**2 * np.pi**8 / 225
    return np.array([first + joint / 2, second, joint / 2]) / (first + second + joint)


CASES = {
    "Linear": Case(
        LINEAR,
        linear,
        linear_gaussian_indices(BETA, CORRELATION)[2],
        CORRELATION,
        linear,
        f"function(z) {WEIGHTED_SUM_IN_R}",
    ),
    "Ishigami": Case(
        study_of(dict.fromkeys("abc", UNIT)),
        ishigami,
        ishigami_effects(),
        np.eye(3),
        lambda z: ishigami(ndtr(z)),
        "function(z) {x <- pi * (2 * pnorm(z) - 1); "
        "sin(x[,1]) * (1 + 0.1 * x[,3]^4) + 7 * sin(x[,2])^2}",
    ),
    "Jump": Case(
        LINEAR,
        jump,
        jump_effects(),
        CORRELATION,
        jump,
        f"function(z) as.numeric({WEIGHTED_SUM_IN_R} > {LINEAR_SD})",
    ),
}


def timed(estimate, exact):
    """Each seed's errors, and the mean CPU seconds."""
    start = time.process_time()
    errors = np.array([np.ravel(estimate(seed)) - exact for seed in SEEDS])
    return errors, (time.process_time() - start) / len(SEEDS)


def rms(errors):
    return np.sqrt(np.mean(errors**2))


def ours(case):
    def estimate(seed):
        law = JointLaw(case.study)
        return estimate_indices(lambda x: case.function(x)[:, None], law, seed).shapley

    return timed(estimate, case.exact)


def ours_through_a_surrogate():
    designs = [box_points(LINEAR, RUNS, seed) for seed in SEEDS]
    surrogates = [fitted(LINEAR, x, {"y": linear(x)}, seed) for seed, x in enumerate(designs)]

    def estimate(seed):
        respond = surrogates[seed].respond
        return estimate_indices(lambda x: respond(x)[0], JointLaw(LINEAR), seed).shapley

    return timed(estimate, CASES["Linear"].exact)


def random_permutations(case):
    def estimate(seed):
        law = JointLaw(case.study)
        return random_permutation_shapley(lambda x: case.function(x)[:, None], law, seed)

    return timed(estimate, case.exact)


def r_sensitivity(case):
    """None where R or its package is absent."""
    rscript = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
    probe = [rscript, "-e", "library(sensitivity)"]
    if not rscript or subprocess.run(probe, capture_output=True).returncode:
        return None
    script = WORK / "perm_rand.R"
    script.write_text(PERM_RAND)
    given = [case.of_scores_in_r, *map(str, case.correlation.ravel())]
    printed = [subprocess.check_output([rscript, script, str(seed), *given]) for seed in SEEDS]
    rows = np.array([line.split() for line in printed], float)
    return rows[:, 1:] - case.exact, rows[:, 0].mean()


def shapleyx(case):
    target = WORK / SHAPLEYX
    if not target.exists():
        install = ["uv", "pip", "install", "--quiet", "--no-deps", "--target", target, SHAPLEYX]
        subprocess.run([sys.executable, "-m", *install], check=True)
    sys.path.append(str(target))
    from shapleyx.utilities.mc_shapley import MultivariateNormal, shapley_effects

    joint = MultivariateNormal(np.zeros(len(case.exact)), case.correlation)

    def estimate(seed):
        return shapley_effects(
            lambda z: case.of_scores(z[None])[0],
            joint,
            random_state=seed,
            predict_batch=case.of_scores,
        )[0]

    return timed(estimate, case.exact)


PEERS = {
    "R's shapleyPermRand": r_sensitivity,
    "our own random permutations": random_permutations,
    "shapleyx": shapleyx,
}


def figures_of(name, case):
    errors, seconds = ours(case)
    worst = f"largest error {np.abs(errors).max():.5f}"
    figures = [figure(f"{name}: Overbank", f"RMSE {rms(errors):.5f} in {seconds:.2f} s; {worst}")]
    ratios = []
    for peer, run in PEERS.items():
        if (result := run(case)) is None:
            figures.append(figure(f"{name}: {peer}", "not measured: the package is absent"))
            continue
        their_errors, their_seconds = result
        ratios.append(their_seconds * (rms(their_errors) / rms(errors)) ** 2 / seconds)
        measured = f"RMSE {rms(their_errors):.4f} in {their_seconds:.2f} s"
        figures.append(figure(f"{name}: {peer}", f"{measured}; {two_digits(ratios[-1])}×"))
    speed_up = f"{two_digits(min(ratios))}×"
    goal = "≥ 100×", min(ratios) >= 100
    return [*figures, figure(f"{name}: speed-up over the best peer", speed_up, *goal)]


def two_digits(ratio):
    return f"{float(f'{ratio:.2g}'):,g}"


def main():
    WORK.mkdir(parents=True, exist_ok=True)
    worst = np.abs(ours_through_a_surrogate()[0]).max()  # first, so that no import is timed
    record(
        "shapley_exact",
        "Shapley effects of exact cases",
        f"Three functions, over {len(SEEDS)} seeds, in CPU time: a linear one of nine correlated "
        "normal inputs, which our control variate fits exactly and is our best case; Ishigami's, "
        "of three independent inputs; and a jump from 0 to 1 where the linear one passes its 84% "
        "quantile. Everyone gets the function itself. We take the correlations as a vine, with no "
        "shortcut for Gaussian pairs. Peers have 10,000 permutations or points per subset. A "
        "speed-up is the time that a peer would need for our error, over ours: it is not run that "
        "long, but its error is taken to fall with the root of its time. Five seeds leave such a "
        "ratio uncertain by a factor of about two. The random permutations are Overbank's "
        f"vectorised version of R's algorithm; the other peer is {SHAPLEYX}.",
        [
            figure(
                f"Linear, through a surrogate of {RUNS} runs: largest error of any effect",
                f"{worst:.5f}",
                "≤ 0.002",
                worst <= 0.002,
            ),
            *(row for name, case in CASES.items() for row in figures_of(name, case)),
        ],
    )


if __name__ == "__main__":
    main()
