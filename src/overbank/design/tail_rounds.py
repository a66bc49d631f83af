"""The sizes of a tail design's rounds. Plans read this, so it imports nothing heavy."""

import math

# All these are judgements.
MOST_ROUNDS = 10  # the start included
START_SHARE, FEWEST_AT_START, FEWEST_A_ROUND = 0.25, 10, 3


def round_sizes(
    runs: int, inputs: int, initial: int | None = None, round_runs: int | None = None
) -> list[int]:
    """The number of runs in each round, the space-filling start first. They add up to `runs`.

    The start has a quarter of the runs, and at least two for each input if that is under half.
    """
    usual = max(FEWEST_AT_START, round(START_SHARE * runs), min(2 * inputs + 2, runs // 2))
    start = min(runs, initial or min(usual, max(math.ceil(2 * runs / 3), inputs + 2, 4)))
    left = runs - start
    if round_runs:
        return [start, *(min(round_runs, runs - done) for done in range(start, runs, round_runs))]
    rounds = min(MOST_ROUNDS - 1, math.ceil(left / FEWEST_A_ROUND))
    return [start, *(left // rounds + (number < left % rounds) for number in range(rounds))]
