"""Groups of floods that are about as rare as each other at every node.

A map is too large to compute for thousands of floods under each plausible law. So the floods are
put in strata, and one flood stands for each, with the frequency of them all. If it is drawn in
proportion to its own frequency, every frequency that is estimated stays unbiased however the strata
were made (Cochran 1977, chapter 5). Good strata only make its error small.

That error comes from the strata that a return level cuts through. So a flood is described by the
logarithm of how often it is passed at each of a few nodes, and the stratum with the greatest
product of frequency and spread is split next, across its longest direction. This follows Neyman's
allocation.

Reference
    Cochran, W. G. (1977). Sampling Techniques, 3rd edition. Wiley.
"""

import heapq

import numpy as np

from overbank.analysis.hazard.levels import exceedance

# Both are judgements. Floods far from every return period serve only the period of flooding.
MARGIN = 2.0  # the factor on frequency, beyond the return periods, within which floods count fully
ELSEWHERE = 0.2  # how much the others count


def stratify(
    values: np.ndarray, frequencies: np.ndarray, targets: np.ndarray, count: int
) -> np.ndarray:
    """Each flood's stratum, of `count` at most, from its `values` (floods, some nodes).

    `targets` are the frequencies of the return periods, in the unit of `frequencies`.
    """
    passed = np.maximum(exceedance(values, frequencies), targets.min() / 100)
    rarity = np.log(passed)
    wanted = rarity.clip(np.log(targets.min() / MARGIN), np.log(targets.max() * MARGIN))
    places = (wanted + ELSEWHERE * (rarity - wanted)).astype(np.float32)
    # A flood's frequency matters by its share in that of the levels near its own.
    shares = (frequencies[:, None] / passed).mean(axis=1) + 1e-30

    def entry(members: np.ndarray) -> tuple[float, int, np.ndarray, np.ndarray]:
        total = shares[members].sum()
        offsets = places[members] - shares[members] @ places[members] / total
        squares = np.vecdot(offsets, offsets)
        spread = np.sqrt(shares[members] @ squares / total)
        direction = offsets[squares.argmax()]
        for _ in range(3):  # the power method, for the first principal component
            direction = (shares[members] * (offsets @ direction)) @ offsets
            direction /= np.linalg.norm(direction) + 1e-300
        side = offsets @ direction > 0
        can_split = side.any() and not side.all()
        return -total * spread * can_split, members[0], members, side

    heap = [entry(np.arange(len(values)))]
    while len(heap) < count and heap[0][0] < 0:
        _, _, members, side = heapq.heappop(heap)
        for half in members[side], members[~side]:
            heapq.heappush(heap, entry(half))
    strata = np.empty(len(values), int)
    for number, (_, _, members, _) in enumerate(heap):
        strata[members] = number
    return strata


def one_of_each(
    strata: np.ndarray, frequencies: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A flood from each stratum that has any frequency, and that stratum's whole frequency."""
    totals = np.bincount(strata, frequencies)
    # Of clocks that ring at these rates, each is first with a chance in proportion to its rate.
    with np.errstate(divide="ignore", over="ignore"):
        order = np.lexsort([rng.exponential(size=len(strata)) / frequencies, strata])
    first = order[np.searchsorted(strata[order], np.arange(len(totals)))]
    return first[totals > 0], totals[totals > 0]
