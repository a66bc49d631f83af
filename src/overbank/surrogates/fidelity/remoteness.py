"""Whether a result rests on points that are far from every fine run, as `reach.py` measures that.

Every result rests on some points: an index on the whole law, a quantile or a return level on the
floods beyond it, an event on those in which it happens, and a calibration on its posterior. Each
asks the same question of its own points.
"""

import numpy as np

from overbank.surrogates.fidelity.predictor import FusedPredictor
from overbank.surrogates.fidelity.reach import FAR, features_of, reach_of
from overbank.surrogates.fidelity.sources import relevance
from overbank.surrogates.kriging_surrogate import KrigingSurrogate
from overbank.surrogates.protocol import SurrogateModel

# The shares that may be far. All are judgements. Half of the cases of a tail lie well beyond its
# level, and a dozen runs leave some of any law's own tails unvisited.
MOST_OF_CASES, MOST_OF_LAW, MOST_FOR_INDICES = 0.5, 0.25, 0.1
ROWS = 1024  # the points that stand for a result


class Remoteness:
    """For a validated surrogate, which knows its own runs: the fine ones."""

    def __init__(self, surrogate: KrigingSurrogate) -> None:
        assert surrogate.left_out is not None
        self._surrogate, predictor = surrogate, surrogate.predictor
        fine = every = surrogate.left_out.unit
        if isinstance(predictor, FusedPredictor):
            every = surrogate.space.unit(predictor.coarse_x)
        (states, values), all_values = self._respond(fine), self._respond(every)[1]
        shares = relevance(lambda unit: self._respond(unit)[1], every)
        self._names = [*surrogate.outputs, *surrogate.labels]
        self._reaches = [
            reach_of(features_of(fine, states, values[:, k]), shares[:, k], all_values[:, k])
            for k in range(len(self._names))
        ]

    def caution(
        self, output: str, x: np.ndarray, mass: np.ndarray | None, of: str, most: float
    ) -> str:
        """The words for it, if more than the share `most` of the points `x` is far.

        Each point counts by its `mass`, if that is given. `of` is what the points stand for.
        """
        total = np.cumsum(np.ones(len(x)) if mass is None else mass)
        if not (len(x) and total[-1] > 0):
            return ""
        rows = np.searchsorted(total, total[-1] * (np.arange(ROWS) + 0.5) / ROWS)
        rows, counts = np.unique(rows, return_counts=True)
        unit, k = self._surrogate.space.unit(x[rows]), self._names.index(output)
        states, values = self._respond(unit)
        share = counts @ (self._reaches[k].distance(unit, states, values[:, k]) > FAR) / ROWS
        return f"no fine run is near {share:.0%} of {of}" if share > most else ""

    def _respond(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The states; and the values of the outputs, then the number of each regime's label."""
        regimes = self._surrogate.predictor.regimes
        values, regime = self._surrogate.predictor.respond(unit)
        named = [bool(name) for name in regimes.labels]
        return regimes.states[regime], np.hstack([values, regimes.codes[regime][:, named]])


def remoteness_of(surrogate: SurrogateModel, had_coarse_runs: bool = False) -> Remoteness | None:
    """None for an ordinary surrogate, whose runs fill its ranges.

    They do not if it `had_coarse_runs` and dropped them, since those chose the fine runs.
    """
    if isinstance(surrogate, KrigingSurrogate) and (had_coarse_runs or surrogate.coarse_weights):
        return Remoteness(surrogate)
    return None
