"""Kriging by other libraries. Each takes (x, y, points) cases and returns their predictions."""

import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from common import WORK

DICE = """
arguments <- commandArgs(TRUE)
suppressMessages(library(DiceKriging))
set.seed(1)  # each fit starts from other random points
for (case in readLines(arguments[2])) {
  read <- function(part) read.table(paste0(case, part))
  x <- read(".x"); y <- read(".y"); points <- read(".points")
  fit <- function(column) {
    attempt <- function(...) km(as.formula(arguments[1]), x, column, control=list(trace=FALSE), ...)
    tryCatch(attempt(), error=function(e) attempt(nugget=1e-8 * var(column)))
  }
  seconds <- system.time(models <- lapply(y, fit))
  means <- sapply(models, function(m) predict(m, points, "UK", se.compute=FALSE)$mean)
  write.table(means, paste0(case, ".mean"), row.names=FALSE, col.names=FALSE)
  cat(seconds[["user.self"]] + seconds[["sys.self"]], "\\n")
}
"""


def rscript():
    if found := shutil.which(os.environ.get("RSCRIPT", "Rscript")):
        return found
    print("Skipped: this benchmark needs R with DiceKriging. Put Rscript on PATH, or set RSCRIPT.")
    sys.exit(0)


def dice_kriging(cases, trend="~."):
    """DiceKriging's predictions (points, outputs), and the CPU seconds of each case's fits."""
    WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        stems = [f"{scratch}/{i}" for i in range(len(cases))]
        for stem, case in zip(stems, cases, strict=True):
            for part, values in zip(("x", "y", "points"), case, strict=True):
                np.savetxt(f"{stem}.{part}", values)
        script, listing = Path(scratch, "dice.R"), Path(scratch, "cases")
        script.write_text(DICE)
        listing.write_text("\n".join(stems) + "\n")
        seconds = subprocess.check_output([rscript(), script, trend, listing], text=True)
        means = [np.loadtxt(f"{stem}.mean", ndmin=2) for stem in stems]
    return means, [float(word) for word in seconds.split()]


def openturns(cases, gaussian):
    import openturns as ot

    ot.Log.Show(ot.Log.NONE)
    ot.TBB.Disable()
    for x, y, points in cases:
        size = x.shape[1]
        scales = [size**0.5 / 4] * size
        kernel = ot.SquaredExponential(scales) if gaussian else ot.MaternModel(scales, 2.5)
        basis = ot.ConstantBasisFactory(size).build()
        fitter = ot.GaussianProcessFitter(ot.Sample(x), ot.Sample(y[:, None]), kernel, basis)
        # The default bounds, twice the range, would keep idle inputs from being ignored.
        fitter.setOptimizationBounds(ot.Interval([0.01] * size, [100.0] * size))
        solver = ot.TNC()
        solver.setCheckStatus(False)  # it reports a failure when it stalls at the optimum
        fitter.setOptimizationAlgorithm(solver)
        fitter.run()
        regression = ot.GaussianProcessRegression(fitter.getResult())
        regression.run()
        yield np.asarray(regression.getResult().getMetaModel()(points))


def scikit_learn(cases, gaussian):
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    for x, y, points in cases:
        scales = np.full(x.shape[1], x.shape[1] ** 0.5 / 4)
        shape = kernels.Matern(scales, (1e-2, 1e3), nu=np.inf if gaussian else 2.5)
        kernel = kernels.ConstantKernel() * shape + kernels.WhiteKernel(1e-4, (1e-10, 1))
        with warnings.catch_warnings(action="ignore"):
            model = GaussianProcessRegressor(kernel, normalize_y=True).fit(x, y)
        yield model.predict(points)[:, None]
