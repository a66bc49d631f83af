"""The default surrogate against three libraries, on four test functions. About five minutes."""

import analytic
import numpy as np
import peers
from common import figure, record
from rich.progress import track
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

from overbank.config.outputs import Output
from overbank.surrogates.fit import fit_surrogate

SEEDS, RUNS_PER_INPUT, POINTS = range(10), 10, 4000
FUNCTIONS = {
    "Ishigami": (analytic.ishigami, 3),
    "Borehole": (analytic.borehole, 8),
    "Welch, 20 inputs": (analytic.welch, 20),
    "Levee, discontinuous": (analytic.levee, 5),
}
# Each library is given two settings, and scored by the better.
PEERS = {
    "DiceKriging": lambda cases, other: peers.dice_kriging(cases, "~1" if other else "~.")[0],
    "OpenTURNS": peers.openturns,
    "scikit-learn": peers.scikit_learn,
}


def ours(cases):
    for x, y, points in cases:
        ranges = {f"x{i:02}": (0, 1) for i in range(x.shape[1])}
        yield fit_surrogate(x, {"y": y}, {"y": Output()}, ranges).predict(points)[0]


def compare(name):
    function, size = FUNCTIONS[name]
    points = np.random.default_rng(0).random((POINTS, size))
    designs = [qmc.LatinHypercube(size, rng=seed).random(RUNS_PER_INPUT * size) for seed in SEEDS]
    cases = [(x, function(x), points) for x in designs]

    def median_rmse(predictions):
        return np.median([np.sqrt(np.mean((p[:, 0] - function(points)) ** 2)) for p in predictions])

    theirs = {
        peer: min(median_rmse(fit(cases, other)) for other in (False, True))
        for peer, fit in PEERS.items()
    }
    own = median_rmse(ours(cases))
    ratio = own / min(theirs.values())
    listed = ", ".join(f"{peer} {error:.3g}" for peer, error in theirs.items())
    measured = f"{ratio:.2f} (ours {own:.3g}; {listed})"
    return figure(f"{name}: median RMSE over the best peer's", measured, "≤ 1.05", ratio <= 1.05)


threadpool_limits(1)
record(
    "surrogate_functions",
    "Surrogates of test functions",
    f"{len(SEEDS)} Latin hypercubes of {RUNS_PER_INPUT} runs an input, checked on {POINTS:,} "
    "points. DiceKriging has a constant or a linear trend, and the others a Matérn 5/2 or a "
    "Gaussian kernel, whichever does better. Nobody is told where the levee function jumps.",
    [compare(name) for name in track(FUNCTIONS, "Functions")],
)
