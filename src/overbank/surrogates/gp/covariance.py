"""The prior of a kriging model: a trend, a sum of kernels on warped inputs, and nuggets.

Each point has a position z, after the warping of `space.py`, and a state s: the regime that it is
in, or a group of regimes. The function may jump from one state to another. Its prior is

    f(z, s) = h(z, s)ᵀ β + a Gaussian process of mean zero, with
    cov(f(z, s), f(z', s')) = Σₜ vₜ kₜ(z / ℓₜ, z' / ℓₜ) + τₛ [the points are the same],

where a term t counts only if it acts in both s and s'. The basis functions h are a constant, a step
for each shifted state, and either nothing more, the inputs, or a polynomial chaos (Xiu and
Karniadakis 2002).

References
----------
Xiu, D. and Karniadakis, G. E. (2002). The Wiener-Askey polynomial chaos for stochastic differential
    equations. SIAM Journal on Scientific Computing 24, 619-644.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from overbank.storage import stored
from overbank.surrogates.gp.kernels import KERNELS

EVERY_STATE = -1
# This share of the variance is added to each nugget, so that K can be factorised in double
# precision. It is a judgement: a larger one would limit the accuracy on smooth models.
JITTER = 1e-11


@stored("Term", inverse_lengths="rates")
@dataclass(frozen=True)
class Term:
    """One term v k(z / ℓ, z' / ℓ). Confined to a state, it is how that departs from the rest."""

    kernel: str
    inverse_lengths: np.ndarray  # 1 / ℓ for each input; zero for one that has no effect
    variance: float = 1.0
    state: int = EVERY_STATE

    def rows(self, states: np.ndarray) -> np.ndarray | slice:
        """The index of the points, in these `states`, on which the term acts."""
        return slice(None) if self.state == EVERY_STATE else np.flatnonzero(states == self.state)

    def block(self, states: np.ndarray) -> tuple:
        """The index of its block in a matrix between those points."""
        rows = self.rows(states)
        if isinstance(rows, np.ndarray) and len(rows) and rows[-1] - rows[0] == len(rows) - 1:
            rows = slice(rows[0], rows[-1] + 1)  # many times quicker than a list of rows
        return (rows, rows) if isinstance(rows, slice) else np.ix_(rows, rows)

    @property
    def active_states(self) -> slice:
        """The states in which it acts."""
        return slice(None) if self.state == EVERY_STATE else slice(self.state, self.state + 1)


@stored("Covariance")
@dataclass(frozen=True)
class Covariance:
    """The hyperparameters of the prior above, and the choice of its trend."""

    terms: list[Term]
    warp: np.ndarray  # per input; see `space.warp_inputs`
    nuggets: np.ndarray  # per state: variance too fine for the runs to resolve
    linear_trend: bool = False
    shifted: tuple[int, ...] = ()  # the states that have a level of their own
    chaos: np.ndarray | None = None  # (terms, inputs): the degrees of polynomials in the trend

    @property
    def state_count(self) -> int:
        return len(self.nuggets)

    @property
    def warped(self) -> bool:
        return bool(self.warp.any())

    @cached_property
    def variances(self) -> np.ndarray:
        """The prior variance in each state, without the nugget."""
        variances = np.zeros(self.state_count)
        for term in self.terms:
            variances[term.active_states] += term.variance
        return variances

    @property
    def jittered_nuggets(self) -> np.ndarray:
        """The nuggets, plus the little that keeps the equations solvable."""
        return self.nuggets + JITTER * self.variances

    def trend(self, z: np.ndarray, states: np.ndarray) -> np.ndarray:
        """The matrix H of basis functions: (points, functions)."""
        levels = [np.ones(len(z)), *(states == state for state in self.shifted)]
        return np.column_stack([*levels, self.varying_trend(z)])

    def varying_trend(self, z: np.ndarray) -> np.ndarray:
        """The last columns of the trend: those that vary with the inputs."""
        if self.chaos is not None:
            return legendre_products(z, self.chaos)
        return z if self.linear_trend else z[:, :0]

    def matrix(self, z: np.ndarray, states: np.ndarray) -> np.ndarray:
        """The covariance K between these points, nuggets included."""
        correlations = []
        for term in self.terms:
            points = z[term.rows(states)] * term.inverse_lengths
            correlations.append(KERNELS[term.kernel].between(points, points))
        return self.assemble(correlations, states)

    def assemble(self, correlations: list[np.ndarray], states: np.ndarray) -> np.ndarray:
        """K, from each term's correlations between the points on which it acts."""
        matrix = np.zeros((len(states), len(states)))
        for term, correlation in zip(self.terms, correlations, strict=True):
            matrix[term.block(states)] += term.variance * correlation
        np.einsum("ii->i", matrix)[:] += self.jittered_nuggets[states]
        return matrix


def legendre_products(z: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """The terms of a polynomial chaos, (points, terms), for `degrees` of (terms, inputs).

    They are orthonormal on the box where each input `z` lies within a half of zero. A polynomial
    soars beyond the box, where no run holds it, so each factor goes on there along its chord over
    the nearest tenth of the range.
    """
    values = np.ones((len(degrees), len(z)))
    for column, wanted in zip(2 * z.T, degrees.T, strict=True):
        if not (most := wanted.max(initial=0)):
            continue
        inside = column.clip(-1, 1)
        factors = legendre.legvander(inside, most)
        beyond = np.flatnonzero(column != inside)
        chords = (factors[beyond] - legendre.legvander(0.8 * inside[beyond], most)) / 0.2
        factors[beyond] += chords * (np.abs(column[beyond, None]) - 1)
        factors *= np.sqrt(2 * np.arange(most + 1) + 1)
        values[wanted > 0] *= factors.T[wanted[wanted > 0]]
    return values.T
