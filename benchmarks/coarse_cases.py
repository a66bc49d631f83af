"""What the benchmarks of coarse runs share: errors on held-out fine runs, and a store of cases."""

import json

import numpy as np
from common import WORK
from scipy.special import ndtri


def judged(surrogate, x, truth):
    """The RMSE, as a mean over the outputs, and the share of `truth` within the 90% intervals."""
    mean, sd = surrogate.predict(x)
    errors = mean - np.reshape(truth, mean.shape)
    covered = np.abs(errors) <= ndtri(0.95) * sd + 1e-12 * np.abs(mean)
    return {"rmse": rmse(errors), "coverage": float(covered.mean())}


def rmse(errors):
    return float(np.sqrt(np.mean(np.square(errors), axis=0)).mean())


def kept(name, measure):
    """The result of `measure()`, which is measured only once. Delete the folder to start again."""
    path = WORK / "coarse" / f"{name}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(measure()))
    return json.loads(path.read_text())
