"""Standard normal noise, turned into the draws of a posterior themselves.

The space of the noise is cut into as many cells as there are draws, all equally likely. The draws
are halved along one input after another, as in a k-d tree, and the noise is cut in the same shares.
So a high noise gives a high draw, and noise that is shifted towards a tail still finds it.
"""

import math

import numpy as np
from scipy.special import ndtr


def draws_at(draws: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """For each row of `noise`, the row of `draws` whose cell it is in. Their columns match."""
    chances, places = ndtr(noise), np.arange(len(draws))
    # The cell of each place among the ordered draws, and of each point: from `first` to `end`.
    first, end = np.zeros_like(places), np.full_like(places, len(draws))
    found = np.zeros(len(noise), int)
    for depth in range(math.ceil(math.log2(len(draws)))):
        axis, middle = depth % draws.shape[1], (first + end + 1) // 2
        draws = draws[np.lexsort([draws[:, axis], first])]
        share, chance = ((middle - first) / (end - first))[found], chances[:, axis]
        is_upper = (chance >= share) & (share < 1)
        chances[:, axis] = (chance - is_upper * share) / np.where(is_upper, 1 - share, share)
        found = np.where(is_upper, middle[found], found)
        first, end = np.where(places >= middle, [middle, end], [first, middle])
    return draws[found]
