"""How far a point lies from the fine runs, which alone show the gap between the two models.

Cross-validation tests a correction only among the fine runs. Even if they show one and the same
gap, it may change at a higher flow, in another regime, or for a roughness that none of them has.
So a point has features f: its inputs, its regime and its value. Its distance from the fine runs i
is

    d = the largest, over the features j, of  minᵢ |fⱼ − fᵢⱼ| / sⱼ − slack,             (1)

where sⱼ is the standard deviation of the fine runs' own fⱼ, or more for an input that hardly
matters. The features are taken one by one, since in many dimensions every point is far from every
run. So d is 0 among the runs, and grows beyond them or in a wide hole between them.

The error of a correction grows with d (`blends.py`), the fine runs are placed to make d small
(`design/gap_points.py`), and a result is unreliable if it rests on points with d > 1
(`remoteness.py`).
"""

from dataclasses import dataclass

import numpy as np

from overbank.storage import stored

# All these are judgements.
SLACK = 0.25  # about as far as a dozen runs lie from each other
FAR, FARTHEST = 1.0, 5.0  # beyond the second, the runs tell nothing, however much further it is
OTHER_REGIME = 2.0  # the distance of a regime that no fine run has
# Runs that are bunched still speak for their neighbourhood. So s is at least this share of an
# input's range, or of the spread of the values.
LEAST_OF_RANGE, LEAST_OF_SPREAD = 0.1, 0.4
DECILES_TO_SD = 2.56  # the span from the first to the last decile of a standard normal law


@stored("Reach")
@dataclass(frozen=True)
class Reach:
    """Its features are the inputs in the unit box, the number of the state, and last the value."""

    runs: np.ndarray  # (fine runs, features), each column sorted
    scales: np.ndarray  # s

    def offsets(self, features: np.ndarray) -> np.ndarray:
        """For each point and feature, how far the nearest fine run is, before `scaled`."""
        offsets = np.full(features.shape, np.inf)
        for j, runs in enumerate(self.runs.T if len(self.runs) else ()):
            above = np.searchsorted(runs, features[:, j]).clip(max=len(runs) - 1)
            offsets[:, j] = np.abs(runs[[(above - 1).clip(0), above]] - features[:, j]).min(axis=0)
        return offsets

    def scaled(self, offsets: np.ndarray) -> np.ndarray:
        """The terms of equation 1. States have no order, so any other is as far as the next."""
        terms = (offsets / self.scales - SLACK).clip(0, FARTHEST)
        terms[..., -2] = terms[..., -2].clip(max=OTHER_REGIME)
        return terms

    def distance(self, unit: np.ndarray, state: np.ndarray | int, values: np.ndarray) -> np.ndarray:
        """Equation 1."""
        return self.scaled(self.offsets(features_of(unit, state, values))).max(axis=1)


def features_of(unit: np.ndarray, state: np.ndarray | int, values: np.ndarray) -> np.ndarray:
    return np.column_stack([unit, np.broadcast_to(state, len(unit)), values])


def reach_of(runs: np.ndarray, shares: np.ndarray, all_values: np.ndarray) -> Reach:
    """From the features of the fine `runs`, and the relevance of each input, which sums to one.

    `all_values` are those at the points of all the runs, coarse ones included.
    """
    spreads = runs.std(axis=0)
    of_inputs = spreads[:-2].clip(LEAST_OF_RANGE) / np.sqrt(len(shares) * shares).clip(max=1)
    # A few wild runs, as of a mesh that went unstable, must not set the scale.
    typical = np.ptp(np.quantile(all_values, [0.1, 0.9])) / DECILES_TO_SD or all_values.std()
    of_value = max(spreads[-1], LEAST_OF_SPREAD * typical) or 1.0
    scales = np.append(of_inputs, [1 / (OTHER_REGIME + SLACK), of_value])
    return Reach(np.sort(runs, axis=0), scales)
