"""Corrections from a coarse output c to the fine output y, each a kriging δ of the fine runs.

    offset   y = c + δ           a mesh that is a few centimetres too deep
    line     y = ρ c + δ         a model in other units, or of the opposite sign
    ratio    y = c δ             an error that grows with the value, as that of a discharge does

The line is the recursive co-kriging of Le Gratiet and Garnier (2014), after Kennedy and O'Hagan
(2000). As in Perdikaris et al. (2017), δ depends on c as well as on the inputs. It also depends on
the regime. A handful of runs cannot fit a length scale for each input, so each form is tried both
with its covariance fitted and with it left as the coarse runs suggest.

A fine run on a limit, such as a dry one, shows only that the corrected value lies beyond it. So its
δ is censored (`gp/censoring.py`).

References
----------
Kennedy, M. C. and O'Hagan, A. (2000). Predicting the output from a complex computer code when fast
    approximations are available. Biometrika 87, 1-13.
Le Gratiet, L. and Garnier, J. (2014). Recursive co-kriging model for design of computer experiments
    with multiple levels of fidelity. International Journal for Uncertainty Quantification 4,
    365-386.
Perdikaris, P., Raissi, M., Damianou, A., Lawrence, N. D. and Karniadakis, G. E. (2017). Nonlinear
    information fusion algorithms for data-efficient multi-fidelity modelling. Proceedings of the
    Royal Society A 473, 20160751.
"""

from dataclasses import dataclass, replace

import numpy as np

from overbank.storage import stored
from overbank.surrogates.gp.censoring import LARGEST_NOISE, expectation_propagation
from overbank.surrogates.gp.covariance import Covariance, Term
from overbank.surrogates.gp.likelihood import maximise
from overbank.surrogates.gp.regression import Kriging
from overbank.surrogates.subsets import deal_folds

OFFSET, LINE, RATIO = "offset", "line", "ratio"
# All these are judgements.
FEWEST_TO_CORRECT = 3  # with fewer telling runs, the gap is taken to be unknown
SWEEPS = 8  # of expectation propagation
COARSE_SPAN = 4  # this many standard deviations of the coarse output span the unit box
# Inverse length scales before any fit: of all the inputs together, of a regime, and of c.
ALONG_INPUTS, ACROSS_REGIMES, ALONG_COARSE = 1.5, 0.4, 0.7
UNFITTED_NUGGET, FITTED_NUGGET = 0.2, 1e-3  # the gap between two meshes is rough
FIT_RUNS, FIT_STEPS = 150, 25  # the most runs and steps with which a covariance is fitted


@dataclass(frozen=True)
class Pairs:
    """The fine runs of one output, with the coarse value of each in the fine run's regime."""

    unit: np.ndarray
    states: np.ndarray
    coarse: np.ndarray
    fine: np.ndarray
    sides: np.ndarray  # −1 where the fine run is on its lower limit, +1 on its upper one, else 0

    @property
    def is_censored(self) -> bool:
        """Whether some runs are on a limit, and others are off it to give δ its level."""
        return bool(self.sides.any() and not self.sides.all())

    def take(self, rows: np.ndarray | slice) -> "Pairs":
        return Pairs(*(values[rows] for values in vars(self).values()))


@stored("Gap")
@dataclass(frozen=True)
class Gap:
    """One correction. Its methods take the points, their states and the coarse values there."""

    form: str
    kriging: Kriging
    state_count: int
    centre: float  # of the coarse output, over its runs
    spread: float
    scale: float = 1.0  # the unit in which δ is kriged

    def features(self, unit: np.ndarray, state: np.ndarray | int, coarse: np.ndarray) -> np.ndarray:
        """What δ is a function of: the inputs, a column for each regime, and c."""
        states = np.eye(self.state_count)[np.broadcast_to(state, len(unit))]
        scaled = 0.5 + (coarse - self.centre) / (COARSE_SPAN * self.spread)
        return np.column_stack([unit, states, scaled])

    def amplitude(self, coarse: np.ndarray) -> np.ndarray:
        """What δ, and so its error, is multiplied by."""
        return coarse if self.form == RATIO else np.ones_like(coarse)

    def fine_value(self, delta: np.ndarray, coarse: np.ndarray) -> np.ndarray:
        """y, from the kriged value. For a line that includes ρ c, as part of its trend."""
        delta = self.scale * delta
        return coarse + delta if self.form == OFFSET else self.amplitude(coarse) * delta

    def mean(self, unit: np.ndarray, state: np.ndarray | int, coarse: np.ndarray) -> np.ndarray:
        delta = self.kriging.means(self.features(unit, state, coarse))[0, :, 0]
        return self.fine_value(delta, coarse)

    def given(self, pairs: Pairs) -> "Gap":
        """The correction with the same covariance, conditioned on these runs."""
        exact = self.through(pairs)
        if not pairs.is_censored:
            return exact
        # Expectation propagation needs a process variance of one.
        binding = self.through(self.binding(pairs)).kriging
        rounding = 1e-6 * np.abs(exact.kriging.y).max() + 1e-150
        scale = float(max(np.sqrt(binding.process_variances[0]), rounding))
        scaled = replace(exact.kriging, y=exact.kriging.y / scale)
        sides = pairs.sides * np.sign(self.amplitude(pairs.coarse))
        # Most dry runs lie far beyond any error of δ, so their sites start as telling nothing.
        expected = np.where(sides[:, None], binding.means(scaled.unit)[0] / scale, scaled.y)
        start = replace(scaled, y=expected, noise=LARGEST_NOISE * np.abs(sides))
        sites = expectation_propagation(scaled, sides, start, SWEEPS)
        return replace(self, kriging=sites, scale=scale)

    def binding(self, pairs: Pairs) -> Pairs:
        """The runs off their limits, and those on one that these alone would put off it."""
        if not pairs.is_censored:
            return pairs
        free = self.through(pairs.take(np.flatnonzero(pairs.sides == 0)))
        beyond = pairs.sides * (free.mean(pairs.unit, pairs.states, pairs.coarse) - pairs.fine)
        return pairs.take(np.flatnonzero(beyond <= 0))

    def through(self, pairs: Pairs) -> "Gap":
        """As `given`, but without regard to censoring."""
        delta = pairs.fine / self.amplitude(pairs.coarse)
        if self.form == OFFSET:
            delta = pairs.fine - pairs.coarse
        features = self.features(pairs.unit, pairs.states, pairs.coarse)
        states = np.zeros(len(delta), int)
        kriging = Kriging(self.kriging.covariance, features, delta[:, None], states)
        return replace(self, kriging=kriging, scale=1.0)

    def slope(self, pairs: Pairs) -> float:
        """The mean of ∂y/∂c at these runs, by which an error in c carries over to y."""
        step = 0.1 * self.spread
        above, below = (
            self.mean(pairs.unit, pairs.states, pairs.coarse + h) for h in (step, -step)
        )
        return float(np.mean(above - below) / (2 * step))


@dataclass(frozen=True)
class GapTrial:
    """A correction, and what it gives for each fine run without it: (states, runs) by method."""

    gap: Gap
    left_out: dict[str, np.ndarray]


def try_gap(
    form: str,
    fitted: bool,
    pairs: Pairs,
    used: np.ndarray,
    state_count: int,
    coarse_values: np.ndarray,
    shares: np.ndarray,
) -> GapTrial:
    """Fit one correction to the `used` rows of `pairs`, and cross-validate it, covariance and all.

    `coarse_values` are those of all the coarse runs, and `shares` the relevance of each input.
    """
    prior = _prior(form, fitted, state_count, shares)
    nothing = Kriging(prior, np.empty(0), np.empty(0), np.empty(0))
    start = Gap(form, nothing, state_count, float(coarse_values.mean()), float(coarse_values.std()))

    def fit(rows: np.ndarray) -> Gap:
        if not fitted:
            return start.given(pairs.take(rows))
        few = start.through(start.binding(pairs.take(rows)).take(np.s_[:FIT_RUNS])).kriging
        found = replace(nothing, covariance=maximise(few, prior, warped=False, steps=FIT_STEPS))
        return replace(start, kriging=found).given(pairs.take(rows))

    def in_every_state(gap: Gap, rows: np.ndarray) -> np.ndarray:
        at = pairs.take(rows)
        return np.array([gap.mean(at.unit, state, at.coarse) for state in range(state_count)])

    gap = fit(used)
    kfold = in_every_state(gap, np.arange(len(pairs.fine)))
    loo = kfold.copy()
    for held, others in deal_folds(used[np.lexsort([pairs.states[used], pairs.sides[used]])]):
        without = fit(others)
        kfold[:, held] = in_every_state(without, held)
        # With that fold's covariance, which never saw these runs, but with all the other runs.
        whole = without.given(pairs.take(used)) if fitted else gap
        delta = whole.kriging.leave_one_out(np.searchsorted(used, held))[0][0, :, 0]
        change = whole.fine_value(delta, pairs.coarse[held]) - kfold[pairs.states[held], held]
        loo[:, held] = kfold[:, held] + change
    return GapTrial(gap, {"loo": loo, "kfold": kfold})


def _prior(form: str, fitted: bool, state_count: int, shares: np.ndarray) -> Covariance:
    inverse_lengths = np.array(
        [*ALONG_INPUTS * np.sqrt(shares), *[ACROSS_REGIMES] * state_count, ALONG_COARSE]
    )
    # A polynomial chaos whose one term is of the first degree in c makes ρ part of the trend.
    only_coarse = np.eye(len(inverse_lengths), dtype=int)[-1:]
    return Covariance(
        [Term("Gaussian" if fitted else "Matérn 5/2", inverse_lengths)],
        np.zeros(len(inverse_lengths)),
        np.array([FITTED_NUGGET if fitted else UNFITTED_NUGGET]),
        chaos=only_coarse if form == LINE else None,
    )
