"""Find an output that leaps from its floor, as the depth in a polder does when its dyke gives way.

Kriging at a bound takes an output to leave that bound smoothly. If it leaps, that kriging rounds
the leap off, and gives depths that no flood has. The runs show a leap by a gap: no value lies just
above the floor, by more than the spacing of the lowest few. This is only a first test, which two
smooth outputs in five pass by chance; `pipeline.py` keeps the split if it also predicts far better.

The test is this package's own, and its constants are judgements.
"""

import numpy as np

from overbank.surrogates.atoms import LEAST_TIES
from overbank.surrogates.regimes.discontinuities import FEWEST_RUNS

FILM = 0.01  # of the output's deviation: a solver leaves a film of water on dry ground


def off_the_floor(y: np.ndarray) -> np.ndarray | None:
    """The runs of one output that have leapt from its floor or its ceiling; None if none has."""
    for height in (y - y.min(), y.max() - y):
        off = height > FILM * y.std()
        lowest = np.sort(height[off])[:FEWEST_RUNS]
        enough = len(lowest) == FEWEST_RUNS and np.sum(~off) >= LEAST_TIES
        if enough and lowest[0] - height[~off].max() > np.diff(lowest).mean() + FILM * y.std():
            return off
    return None
