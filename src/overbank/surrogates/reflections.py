"""Keep sample paths dry where the runs were dry.

A run on a bound shows that the kriged function lies beyond it. `gp/censoring.py` gives that a
normal law, whose tail still crosses the bound, and more so once errors are widened. Such a path
wets, in everyday floods, ground that dozens of runs left dry. It is reflected off the run i that it
oversteps most, along the posterior covariance C of the kriging error e:

    e(x) ← e(x) − 2 o C(x, xᵢ) / C(xᵢ, xᵢ),

where o is the overstep. That changes nothing at the wet runs, and little where no run has been. A
few reflections in turn bring a path near to a draw of the truncated law, as a particle's bounces
off its walls do in Pakman and Paninski (2014).

Reference
    Pakman, A. and Paninski, L. (2014). Exact Hamiltonian Monte Carlo for truncated multivariate
        Gaussians. Journal of Computational and Graphical Statistics 23, 518–542.
"""

from typing import TYPE_CHECKING

import numpy as np

from overbank.surrogates.gp.regression import Evaluator

if TYPE_CHECKING:
    from overbank.surrogates.output_groups import OutputGroup

# Judgements, which bound the cost.
MOST_WALLS, REFLECTIONS = 200, 12
ROUNDING = 1e-6  # in deviations of the output: a run this near to its bound is not beyond it


class Walls:
    """The runs of a censored group in which some output is on a bound."""

    def __init__(self, group: "OutputGroup") -> None:
        self._kriging, form = (kriging := group.kriging), group.form
        assert kriging.noise is not None
        self._rows = np.flatnonzero(kriging.noise)[:MOST_WALLS]
        self.unit, self.states = kriging.unit[self._rows], kriging.states[self._rows]
        own = self.states, np.arange(len(self._rows))
        latent = kriging.means(self.unit)
        inwards = form.inwards(latent)[own].T
        # Both are (columns, runs): the way to the bound, and the error that reaches it.
        self._signs = np.sign(inwards) * (np.abs(inwards) > ROUNDING)
        self._room = np.abs(inwards) / group.deviations_at(latent)[own].T
        self._covariances = self._along(np.eye(len(self._rows)), is_draw=False)(self.unit)[own]

    def _along(self, weights: np.ndarray, is_draw: bool) -> Evaluator:
        """Σᵢ weightsᵢ C(x, xᵢ). That covariance is the run's kriging weight times its noise."""
        kriging = self._kriging
        assert kriging.noise is not None
        values = np.zeros((len(kriging.unit), weights.shape[1]))
        values[self._rows] = kriging.noise[self._rows, None] * weights
        return kriging.of_values(values, is_draw)

    def correction(self, errors: np.ndarray) -> Evaluator | None:
        """What to add to paths that have these `errors` at the runs, (columns, paths, runs).

        It gives (states, points, columns × paths), and is None if no path oversteps.
        """
        count = errors.shape[1]
        signs, room = (each.repeat(count, axis=0) for each in (self._signs, self._room))
        errors, paths = errors.reshape(signs.shape).astype(float), np.arange(len(signs))
        variances, weights = self._covariances.diagonal().clip(1e-12), np.zeros(signs.shape)
        for _ in range(REFLECTIONS):
            oversteps = (signs * errors - room).clip(0)
            if not oversteps.any():
                break
            worst = np.argmax(oversteps**2 / variances, axis=1)
            steps = -2 * (signs * oversteps)[paths, worst] / variances[worst]
            weights[paths, worst] += steps
            errors += steps[:, None] * self._covariances.T[worst]
        return self._along(weights.T, is_draw=True) if weights.any() else None
