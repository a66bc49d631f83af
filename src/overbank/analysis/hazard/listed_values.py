"""Whether a return level rests on too few of the values by which a law is given.

A posterior's draws and an empirical law's observations stop at the largest of them. A level that
the last few decide stops there too, however rare it is asked to be.
"""

import numpy as np

from overbank.analysis.posterior_draws import effective_draws, too_few_draws
from overbank.analysis.support import join_cautions
from overbank.config.study import Study
from overbank.laws.joint import JointLaw
from overbank.laws.margins import observed_values

# Judgements. An input that hardly matters spreads a tail over all its values, however few.
FEWEST_OBSERVED, LEAST_SHARE = 3, 0.25
# A tail that is rarer than any one value may take this share from the last few, at either end.
MOST_FROM_LAST = 0.25


class ListedValues:
    """For the points `x` of a sample from `each_law`."""

    def __init__(self, study: Study, law: JointLaw, x: np.ndarray) -> None:
        self._draws = [
            np.unique(x[:, at], axis=0, return_inverse=True)[1] for at, _ in law.posteriors
        ]
        self._observed = {}
        for name, column in zip(law.names, x.T, strict=True):
            if (spec := study.inputs[name]).law == "empirical":
                values = np.unique(observed_values(spec)) * (spec.times or 1)
                self._observed[name] = values.searchsorted(column), len(values)

    def caution(self, mass: np.ndarray) -> str:
        """For the tail that has this probability at each point."""
        return join_cautions(
            bool(self._draws) and too_few_draws(effective_draws(mass, self._draws)),
            *(
                f"it rests on the last values of the empirical law of {name}, which has no tail"
                for name, (places, count) in self._observed.items()
                if _rests_on_last(mass, places, count)
            ),
        )


def _rests_on_last(mass: np.ndarray, places: np.ndarray, count: int) -> bool:
    """`places` says between which two of the `count` observed values each point lies."""
    if effective_draws(mass, [places]) < min(FEWEST_OBSERVED, LEAST_SHARE * count):
        return True
    # Other inputs may spread a tail over more values, yet one beyond them all would outweigh these.
    last = max(mass @ (places <= FEWEST_OBSERVED), mass @ (places >= count - FEWEST_OBSERVED))
    allowed = max(MOST_FROM_LAST, 2 * FEWEST_OBSERVED / count)
    return bool(count * mass.sum() < 1 and last > allowed * mass.sum())
