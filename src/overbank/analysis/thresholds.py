"""What the runs themselves say of a threshold, set against what the surrogate says.

A surrogate may have a Q² of 0.999 and yet put many runs on the wrong side of one level, as when an
output nearly rests there. Errors that go both ways cancel in a probability; those that go one way,
by McNemar's test, bias it by the probability that lies near those runs.

If b left-out runs are wrong one way and c the other, the test's exact p-value is 2 P(B ≤ min(b, c))
for B binomial with b + c trials and the probability ½.

Reference
    McNemar, Q. (1947). Note on the sampling error of the difference between correlated proportions
        or percentages. Psychometrika 12, 153–157.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.special import bdtr

from overbank.analysis.events import holds
from overbank.analysis.law_accuracy import NEIGHBOURS, PATH_ROWS
from overbank.config.analysis import Event
from overbank.surrogates.protocol import SurrogateModel

CHANCE = 0.002  # the level of the test; a judgement, low because a study tests many thresholds


class Thresholds:
    def __init__(self, surrogate: SurrogateModel, sample: np.ndarray) -> None:
        """`sample` holds points of the law."""
        self._surrogate, self._points = surrogate, surrogate.space.unit(sample[: 4 * PATH_ROWS])

    def bias(self, output: str, test: Callable[[np.ndarray], np.ndarray]) -> float:
        """What to add to the surrogate's probability of this test; 0 unless the runs insist."""
        runs = self._surrogate.left_out
        if runs is None or output not in self._surrogate.outputs:
            return 0.0
        column = self._surrogate.outputs.index(output)
        missed = test(runs.simulated[:, column]) * 1 - test(runs.outcomes[:, column])
        fewer, more = sorted([np.sum(missed > 0), np.sum(missed < 0)])
        if not more or 2 * bdtr(fewer, fewer + more, 0.5) > CHANCE:
            return 0.0
        return float(missed[self._nearest_runs].mean())

    @cached_property
    def _nearest_runs(self) -> np.ndarray:
        assert self._surrogate.left_out
        return KDTree(self._surrogate.left_out.unit).query(self._points, NEIGHBOURS)[1]

    def edge_error(self, event: Event, probability: float) -> float:
        """The standard error that the edge of a plateau or a step adds to an event's probability.

        Draws of the model all share that edge, which the runs place no better than to one run, and
        worse for each that is predicted on its wrong side.
        """
        runs, outputs = self._surrogate.left_out, self._surrogate.outputs
        level = event.below if event.above is None else event.above
        if runs is None or level is None or not self._surrogate.atoms:
            return 0.0
        column = outputs.index(event.output)
        if not ((atoms := self._surrogate.atoms[column]) and atoms.acts_at(level)):
            return 0.0
        happened, predicted = (holds(event, y[:, column]) for y in (runs.simulated, runs.outcomes))
        rarer = happened if probability < 0.5 else ~happened
        of_one_run = min(probability, 1 - probability) / max(rarer.sum(), 1)
        return float(of_one_run * np.sqrt(1 + np.sum(happened != predicted)))

    def local_error(self, output: str, x: np.ndarray, mass: np.ndarray) -> float:
        """The median left-out error of the runs nearest to the points `x`, which have this `mass`.

        It is 0 where there is nothing to go by.
        """
        runs = self._surrogate.left_out
        if runs is None or not mass.any():
            return 0.0
        column, rows = self._surrogate.outputs.index(output), np.flatnonzero(mass)
        rows = np.random.default_rng(0).choice(rows, PATH_ROWS, p=mass[rows] / mass.sum())
        nearest = KDTree(runs.unit).query(self._surrogate.space.unit(x[rows]), NEIGHBOURS)[1]
        return float(np.median(np.abs(runs.outcomes - runs.simulated)[nearest, column]))

    def refute(self, output: str, p: float, values: np.ndarray, low: float, high: float) -> bool:
        """Whether the runs put the p-quantile of the surrogate's `values` outside its interval."""
        below = self.bias(output, lambda y: y < low)
        above = self.bias(output, lambda y: y > high)
        return bool(
            (below > 0 and np.mean(values < low) + below > p)
            or (above > 0 and np.mean(values > high) + above > 1 - p)
        )
