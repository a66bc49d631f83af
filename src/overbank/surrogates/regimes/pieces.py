"""Split runs into smooth pieces, which meet at kinks or at jumps.

A level that bends where a bank is overtopped, or the least of several margins, is far smoother in
each piece than as a whole. One kriging of it all needs short length scales, and then knows little
between the runs. That costs a mean little, and the probability of a rare level a great deal.

A piece is grown from one run. Each step adds the run that a very smooth kriging of the piece so far
predicts best, and the piece ends where

    gain = Σ (log-density of each run under that kriging − that under the kriging of all runs)

is largest. Pieces are grown from many runs at once, the best is set aside, and the search goes on
among the others. The runs that are left over make a last piece.

The search is this package's own, and its constants are judgements.
"""

import numpy as np
from scipy.spatial.distance import cdist

from overbank.surrogates.regimes.discontinuities import EVIDENCE, student_log_density
from overbank.surrogates.subsets import farthest_points

MOST_PIECES, MOST_RUNS = 5, 300
STARTS = 20
# Of the Gaussian kernel, in typical distances between runs: from a curved piece to a flat one.
LENGTHS = np.array([1.5, 6, 40, 600])
NUGGET = 1e-13
PRIOR_RUNS = 1  # a slope like that of all the runs counts as so many, in the piece's variance
SPARE_RUNS = 2  # that a piece needs beyond those which any plane would fit
# Sorting runs into K pieces by their values gains log K a run even if they are mere noise. The
# pieces must gain this much more.
GAIN_PER_RUN = 0.5


def needed_gain(pieces: np.ndarray) -> float:
    """By how much these pieces must raise the runs' log-density, for them to be believed."""
    shares = np.bincount(pieces)[pieces] / len(pieces)
    return float(EVIDENCE + np.sum(GAIN_PER_RUN - np.log(shares)))


def find_pieces(unit: np.ndarray, y: np.ndarray, to_beat: np.ndarray) -> np.ndarray | None:
    """The piece of each run, or None if `y`, one output, shows none.

    `to_beat` is the `student_log_density` of each run without pieces, for `y` standardised.
    """
    free = unit.shape[1] + 1
    # Tied values are a plateau or a count, which have treatments of their own.
    if not 3 * free <= len(y) <= MOST_RUNS or len(np.unique(y)) < 0.9 * len(y):
        return None
    scaled = unit / (unit.std(axis=0) + 1e-12) / np.sqrt(2 * unit.shape[1])
    pieces, total = np.full(len(y), -1), 0.0
    for piece in range(MOST_PIECES - 1):
        if len(left := np.flatnonzero(pieces < 0)) < free + SPARE_RUNS:
            break
        members, gain = _best_piece(scaled[left], y[left] / y.std(), to_beat[left], free)
        if gain < EVIDENCE:
            break
        pieces[left[members]], total = piece, total + gain
    pieces[pieces < 0] = pieces.max() + 1
    return pieces if pieces.any() and total > needed_gain(pieces) else None


def _best_piece(
    points: np.ndarray, y: np.ndarray, to_beat: np.ndarray, free: int
) -> tuple[np.ndarray, float]:
    """Its rows, and its gain without the first `free` of them, which it cannot yet predict.

    Every start is tried with every length scale. Each step is one of a Cholesky factorisation.
    """
    size, starts = len(y), farthest_points(points, min(STARTS, len(y)))
    kernels = np.exp(-cdist(points, points, "sqeuclidean") / (2 * LENGTHS[:, None, None] ** 2))
    kernel, added = np.divmod(np.arange(len(LENGTHS) * len(starts)), len(starts))
    added, tries = np.take(starts, added), np.arange(len(kernel))
    errors, variances = y - y[added, None], np.full((len(tries), size), 1 + NUGGET)
    squares = PRIOR_RUNS * 2 * LENGTHS[kernel] ** 2
    factor = np.zeros((len(tries), size, size))
    order, gains = np.empty((len(tries), size), int), np.zeros((len(tries), size))
    taken = np.zeros((len(tries), size), bool)
    for step in range(size):
        if step:
            sds = np.sqrt(variances * (squares / (PRIOR_RUNS + step - 1))[:, None])
            density = np.where(taken, -np.inf, student_log_density(errors, sds))
            added = density.argmax(axis=1)
            gains[:, step] = density[tries, added] - to_beat[added]
        order[:, step], taken[tries, added] = added, True
        known = (factor[tries, None, :step, added] @ factor[:, :step])[:, 0]
        root = np.sqrt(variances[tries, added])
        factor[:, step] = column = (kernels[kernel, added] - known) / root[:, None]
        surprise = errors[tries, added] / root
        squares = squares + surprise**2
        errors = errors - column * surprise[:, None]
        variances = np.maximum(variances - column**2, NUGGET)
    totals, first = gains.cumsum(axis=1), free + SPARE_RUNS - 1
    best, last = np.unravel_index(totals[:, first:].argmax(), totals[:, first:].shape)
    return order[best, : first + last + 1], float(gains[best, free : first + last + 1].sum())


def kink_margin(own: np.ndarray, others: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """A margin whose sign tells the runs `inside` one piece; NaN if there is none.

    `own` is what that piece would give at each run, and `others` (pieces, runs) what the others
    would. Two pieces that meet at a kink are equal there, so their difference places the boundary
    far better than the yes or no of each run can. The margin is the least of such differences: the
    fewest that are all positive inside, and of which one is negative at every other run.
    """
    differences = np.vstack([others - own, own - others])
    differences = differences[(differences[:, inside] > 0).all(axis=1)]
    margin = np.full(len(inside), np.inf)
    while (unexplained := ~inside & (margin > 0)).any():
        explains = (differences[:, unexplained] <= 0).sum(axis=1)
        if not explains.any():
            return np.full(len(inside), np.nan)
        best = differences[explains.argmax()]
        margin = np.minimum(margin, best / best.std())
    return margin
