"""Universal kriging: the posterior of a Gaussian process whose trend is unknown.

The symbols are those of `gp/__init__.py` and `gp/system.py`. At a new point, let k* hold its
covariances with the runs, k** its prior variance and h* its basis functions. Then (Rasmussen and
Williams 2006, equation 2.42)

    mean     = h*ᵀ β + k*ᵀ α                                                           (1)
    variance = σ² (k** − vᵀ v + rᵀ r),   v = L⁻¹ k*,   r = S⁻¹ Vᵀ h* − Uᵀ v.           (2)

The runs explain vᵀ v, and not knowing the trend adds rᵀ r. Leaving run i out needs no new
factorisation (Dubrule 1983). If λᵢ is the weight of yᵢ in the mean at some point, then without that
run

    the mean there falls by λᵢ αᵢ / Pᵢᵢ, and the variance rises by σ² λᵢ² / Pᵢᵢ.       (3)

The error of kriging has the same law whatever the values. So a draw of it is the difference between
a draw f from the prior and the kriging of f from the runs (Matheron's rule; Wilson et al. 2020).
With f made of Fourier features, it is a function that can be evaluated anywhere.

References
----------
Dubrule, O. (1983). Cross validation of kriging in a unique neighborhood. Mathematical Geology 15,
    687-699.
Rasmussen, C. E. and Williams, C. K. I. (2006). Gaussian Processes for Machine Learning. MIT Press.
Wilson, J. T., Borovitskiy, V., Terenin, A., Mostowsky, P. and Deisenroth, M. P. (2020). Efficiently
    sampling functions from Gaussian process posteriors. Proceedings of the 37th International
    Conference on Machine Learning, PMLR 119, 10292-10302.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from overbank.storage import stored
from overbank.surrogates.gp.covariance import Covariance
from overbank.surrogates.gp.kernels import KERNELS, blocks
from overbank.surrogates.gp.system import KrigingSystem
from overbank.surrogates.space import warp_inputs
from overbank.surrogates.subsets import stratified_subset

# A function from points in the unit box to values of (states, points, columns). Those for means may
# also be given each point's state, and then only its value in that state is complete.
Evaluator = Callable[..., np.ndarray]

# The constants below are judgements. Sampling is done in single precision where that adds less than
# this share of the kriging error; random draws allow ten times as much.
ROUNDING_SHARE = 0.01
LARGEST_TYPICAL_ERROR = 0.05  # in deviations of the output: a larger error excuses no more rounding
BOUNDING_RUNS = 300  # the variance given this many runs is a cheap upper bound on the true one
# The nugget is drawn as a sum of this many cosines, whose frequencies have this standard deviation.
# They vary over far less than the gaps between runs, yet give one point the same value each time.
NUGGET_FEATURES, NUGGET_FREQUENCY = 16, 300
NEGLIGIBLE_NUGGET = 0.01  # a nugget under this share of the typical squared error is not drawn


@stored("Kriging")
@dataclass(frozen=True)
class Kriging:
    """A Gaussian process given its values `y`, (runs, outputs), at the points `unit`.

    The outputs share the covariance, and each has a process variance σ² of its own. If `noise`
    gives the variance of each run's value, then σ² is one and the covariance is in the units of
    `y`. Predictions are for every state at once, along their first axis.
    """

    covariance: Covariance
    unit: np.ndarray
    y: np.ndarray
    states: np.ndarray
    noise: np.ndarray | None = None
    nugget_share: np.ndarray | float = 1.0  # per state: how much of the nugget a new point has

    @cached_property
    def z(self) -> np.ndarray:
        """The runs' inputs, warped and centred."""
        return warp_inputs(self.unit, self.covariance.warp)

    @cached_property
    def system(self) -> KrigingSystem:
        return self.factorise(self.covariance.matrix(self.z, self.states))

    def factorise(self, matrix: np.ndarray) -> KrigingSystem:
        """The system for this covariance between the runs. Any noise is added to it in place."""
        if self.noise is not None:
            np.einsum("ii->i", matrix)[:] += self.noise
        return KrigingSystem(matrix, self.covariance.trend(self.z, self.states))

    @cached_property
    def solution(self) -> tuple[np.ndarray, np.ndarray]:
        """The weights α and the trend's coefficients β."""
        return self.system.solve(self.y)

    @cached_property
    def process_variances(self) -> np.ndarray:
        """The estimate σ² = yᵀ P y / (n − m) for each output."""
        if self.noise is not None:
            return np.ones(self.y.shape[1])
        squares = np.einsum("ik,ik->k", self.y - self.y.mean(axis=0), self.solution[0])
        return np.maximum(squares, 0) / self.system.degrees_of_freedom

    @cached_property
    def means(self) -> Evaluator:
        """The posterior mean, equation 1."""
        return self._evaluator(*self.solution, tolerance=0)

    @cached_property
    def quick_means(self) -> Evaluator:
        """The same for sampling: in single precision, if its rounding does not matter."""
        typical = self._typical_error * self.process_variances**0.5
        error = np.minimum(typical, LARGEST_TYPICAL_ERROR * self.y.std(axis=0))
        return self._evaluator(*self.solution, tolerance=ROUNDING_SHARE * error)

    def of_values(self, y: np.ndarray, is_draw: bool) -> Evaluator:
        """Equation 1 for other values at the same runs. A random draw may be rounded a little."""
        tolerance = 10 * ROUNDING_SHARE * self._typical_error if is_draw else 0
        return self._evaluator(*self.system.solve(y), tolerance)

    def take(self, rows: np.ndarray) -> "Kriging":
        """The same prior, given only these runs."""
        noise = None if self.noise is None else self.noise[rows]
        return replace(
            self, unit=self.unit[rows], y=self.y[rows], states=self.states[rows], noise=noise
        )

    def only(self, columns: list[int]) -> "Kriging":
        """The same model for some of the outputs."""
        narrower = replace(self, y=self.y[:, columns])
        vars(narrower)["system"] = self.system  # it does not depend on y, and is costly
        return narrower

    def variances(
        self, unit: np.ndarray, negligible: Callable[[np.ndarray], Any] | None = None
    ) -> np.ndarray:
        """Equation 2 without its factor σ²: (states, points).

        Its cost grows as the square of the runs, and fewer runs give an upper bound. `negligible`
        takes such bounds and says at which points they are good enough; the others get the exact
        variance.
        """
        if negligible is None or len(self.unit) < 2 * BOUNDING_RUNS:
            return self._variances(*self._whitened(unit))
        found = self._bounding.variances(unit)
        if (needed := ~negligible(found)).any():
            found[:, needed] = self.variances(unit[needed])
        return found

    def covariances(self, unit: np.ndarray) -> np.ndarray:
        """The posterior covariance within each state, over σ²: (states, points, points)."""
        z = warp_inputs(unit, self.covariance.warp)
        return np.array(
            [
                self.covariance.matrix(z, np.full(len(z), state)) - v @ v.T + r @ r.T
                for state, (v, r) in enumerate(zip(*self._whitened(unit), strict=True))
            ]
        )

    def leave_one_out(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`means` and `variances` at these runs, each given the other runs: equation 3."""
        system = self.system
        v, r = self._whitened(self.unit[rows])
        weight_of_run = np.vecdot(v + r @ system.basis.T, system.whiten.T[rows])  # λ
        shift = weight_of_run / system.precision_diagonal()[rows]
        means = self.means(self.unit[rows]) - shift[:, :, None] * self.solution[0][rows]
        return means, self._variances(v, r) + shift * weight_of_run

    def errors(self, count: int, rng: np.random.Generator) -> Evaluator:
        """`count` draws of the whole error function, for σ² = 1."""
        smooth_error, nugget_error = self.error_components(count, rng)
        return lambda unit: smooth_error(unit) + nugget_error(unit)

    def error_components(self, count: int, rng: np.random.Generator) -> tuple[Evaluator, Evaluator]:
        """Those draws as two functions: the error of the smooth part, and the nugget's share."""
        terms, nuggets = self.covariance.terms, self.covariance.jittered_nuggets
        run_noise = nuggets[self.states] + (0 if self.noise is None else self.noise)
        at_runs = np.sqrt(run_noise)[:, None] * rng.standard_normal((len(self.z), count))
        priors = []  # the draws f, term by term; `at_runs` gathers their noisy values at the runs
        for term in terms:
            features, sds = KERNELS[term.kernel].features(term.inverse_lengths, rng)
            weights = term.variance**0.5 * sds[:, None] * rng.standard_normal((len(sds), count))
            rows = term.rows(self.states)
            at_runs[rows] += features(self.z[rows] * term.inverse_lengths) @ weights
            needs_double = 1e-6 * term.variance**0.5 > 10 * ROUNDING_SHARE * self._typical_error
            priors.append((term, features, weights.astype(float if needs_double else np.float32)))
        kriged = self.of_values(at_runs, is_draw=True)

        frequencies = NUGGET_FREQUENCY * rng.standard_normal((self.z.shape[1], NUGGET_FEATURES))
        amplitudes = rng.standard_normal((NUGGET_FEATURES, count), np.float32)
        amplitudes /= (NUGGET_FEATURES / 2) ** 0.5  # each cosine has a variance of a half
        nuggets = nuggets * self.nugget_share
        nugget_sds = np.sqrt(
            nuggets * (nuggets > NEGLIGIBLE_NUGGET * self._typical_error**2), dtype=np.float32
        )

        def smooth_error(unit: np.ndarray) -> np.ndarray:
            values = kriged(unit)
            z = warp_inputs(unit, self.covariance.warp)
            for rows in blocks(len(z), 128):
                for term, features, weights in priors:
                    scaled = (z[rows] * term.inverse_lengths).astype(weights.dtype)
                    values[term.active_states, rows] -= features(scaled) @ weights
            return values

        def nugget_error(unit: np.ndarray) -> np.ndarray:
            if not nugget_sds.any():
                return np.zeros((len(nugget_sds), len(unit), count), np.float32)
            phases = warp_inputs(unit, self.covariance.warp) @ frequencies
            cosines = np.cos(phases.astype(np.float32))
            return nugget_sds[:, None, None] * (cosines @ amplitudes)

        return smooth_error, nugget_error

    @cached_property
    def _bounding(self) -> "Kriging":
        return self.take(stratified_subset(self.states, BOUNDING_RUNS))

    @cached_property
    def _typical_error(self) -> float:
        """The median leave-one-out standard deviation, without noise and for σ² = 1."""
        precision = self.system.precision_diagonal()
        variance = 1 / precision - (0 if self.noise is None else self.noise)
        return float(np.median(variance).clip(0) ** 0.5)

    @cached_property
    def _scaled_runs(self) -> list[tuple[np.ndarray | slice, np.ndarray]]:
        """For each term, the runs on which it acts and their scaled points."""
        acting = [(term, term.rows(self.states)) for term in self.covariance.terms]
        return [(rows, self.z[rows] * term.inverse_lengths) for term, rows in acting]

    def _trends(self, z: np.ndarray) -> np.ndarray:
        """h* at these points in every state: (states, points, functions)."""
        states = range(self.covariance.state_count)
        return np.array([self.covariance.trend(z, np.full(len(z), state)) for state in states])

    def _whitened(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The vectors v and r of equation 2, along the last axis of (states, points, ...)."""
        z = warp_inputs(unit, self.covariance.warp)
        v = np.zeros((self.covariance.state_count, len(z), len(self.z)))
        for term, (rows, runs) in zip(self.covariance.terms, self._scaled_runs, strict=True):
            part = KERNELS[term.kernel].between(z * term.inverse_lengths, runs)
            v[term.active_states, :, rows] += term.variance * part
        v = self.system.whitened(v)
        return v, self._trends(z) @ self.system.to_coefficients - v @ self.system.basis

    def _variances(self, v: np.ndarray, r: np.ndarray) -> np.ndarray:
        prior = self.covariance.variances + self.covariance.jittered_nuggets
        prior = prior - (1 - self.nugget_share) * self.covariance.nuggets
        posterior = prior[:, None] - np.vecdot(v, v) + np.vecdot(r, r)
        return np.maximum(posterior, 1e-14 * prior[:, None])

    def _evaluator(
        self, weights: np.ndarray, coefficients: np.ndarray, tolerance: np.ndarray | float
    ) -> Evaluator:
        """Equation 1 for these α and β; in single precision if that errs within `tolerance`."""
        sums = []
        for term, (rows, runs) in zip(self.covariance.terms, self._scaled_runs, strict=True):
            weight = term.variance * weights[rows]
            # Single precision keeps seven digits, and loses some in the squared distances.
            squared_radius = term.inverse_lengths @ term.inverse_lengths / 4  # of the scaled box
            rounding = 1e-7 * (1 + squared_radius) * np.linalg.norm(weight, axis=0)
            dtype = np.float32 if np.all(rounding < tolerance) else np.float64
            sums.append((term, KERNELS[term.kernel].weighted_sum(runs, weight, dtype)))
        split = 1 + len(self.covariance.shifted)
        levels = self._trends(self.z[:1])[..., :split] @ coefficients[:split]

        def evaluate(unit: np.ndarray, states: np.ndarray | None = None) -> np.ndarray:
            z = warp_inputs(unit, self.covariance.warp)
            values = np.repeat(levels, len(z), axis=1)
            if split < len(coefficients):
                values += self.covariance.varying_trend(z) @ coefficients[split:]
            for term, weighted_sum in sums:
                rows = slice(None) if states is None else term.rows(states)
                values[term.active_states, rows] += weighted_sum(z[rows] * term.inverse_lengths)
            return values

        return evaluate
