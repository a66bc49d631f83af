"""Universal kriging of any number of outputs that share one covariance."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from overbank.surrogates.covariance import Covariance
from overbank.surrogates.kernels import KERNELS, blocks
from overbank.surrogates.space import bend

# (points in the unit box, state) -> values
Evaluator = Callable[[np.ndarray, int], np.ndarray]


class System:
    """The kriging equations, factorised. `precision` maps values at the runs to their weights."""

    def __init__(self, matrix: np.ndarray, trend: np.ndarray) -> None:
        lower, failed = lapack.dpotrf(matrix.T, lower=True)
        while failed:
            matrix = matrix + np.diag(np.diag(matrix) * 1e-8)
            lower, failed = lapack.dpotrf(matrix.T, lower=True)
        self.log_determinant = 2 * np.log(np.diag(lower)).sum()
        self.whiten = lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
        # The trend may be redundant, as with the columns of a choice: keep what is independent.
        basis, sizes, turn = np.linalg.svd(self.whiten @ trend, full_matrices=False)
        kept = sizes > 1e-9 * sizes[0]
        self.basis, self.turn = basis[:, kept], turn[kept].T / sizes[kept]
        self.log_trend_determinant = 2 * np.log(sizes[kept]).sum()
        self.freedom = max(len(matrix) - int(kept.sum()), 1)

    def solve(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights of the runs, and the coefficients of the trend."""
        white = self.whiten @ y
        along = self.basis.T @ white
        return self.whiten.T @ (white - self.basis @ along), self.turn @ along

    def precision(self) -> np.ndarray:
        trend = self.whiten.T @ self.basis
        half = lapack.dlauum(self.whiten, lower=True)[0]
        full = half + half.T
        np.fill_diagonal(full, np.diag(half))
        full -= trend @ trend.T.copy()
        return full

    def precision_diagonal(self) -> np.ndarray:
        whole = np.einsum("ij,ij->j", self.whiten, self.whiten)
        return np.maximum(whole - ((self.whiten.T @ self.basis) ** 2).sum(axis=1), 1e-14 * whole)


@dataclass(frozen=True)
class Kriging:
    """A Gaussian process given the runs (Rasmussen and Williams 2006, section 2.7).

    `y` has one column per output, each with a variance of its own. With `noise`, the variances
    of the values, the covariance is instead taken in the units of `y`.
    """

    covariance: Covariance
    unit: np.ndarray
    y: np.ndarray
    states: np.ndarray
    noise: np.ndarray | None = None

    @cached_property
    def z(self) -> np.ndarray:
        return bend(self.unit, self.covariance.warp)

    @cached_property
    def system(self) -> System:
        matrix = self.covariance.matrix(self.z, self.states)
        if self.noise is not None:
            matrix += np.diag(self.noise)
        return System(matrix, self.covariance.trend(self.z))

    @cached_property
    def solution(self) -> tuple[np.ndarray, np.ndarray]:
        return self.system.solve(self.y)

    @cached_property
    def scales(self) -> np.ndarray:
        """The variance of each output's process."""
        if self.noise is not None:
            return np.ones(self.y.shape[1])
        squares = np.einsum("ik,ik->k", self.y - self.y.mean(axis=0), self.solution[0])
        return np.maximum(squares, 0) / self.system.freedom

    def mean(self, unit: np.ndarray, state: int = 0) -> np.ndarray:
        return self._mean(unit, state)

    def variance(self, unit: np.ndarray, state: int = 0) -> np.ndarray:
        """Of the error at each point, as a multiple of `scales`."""
        parts = [np.empty(0)]
        for start in range(0, len(unit), 1024):
            some = unit[start : start + 1024]
            explained, trend = self._whitened(some, state)
            prior = self.covariance.nuggets[state] + sum(
                term.variance * KERNELS[term.kernel].diagonal(z)
                for term, z, _ in self._terms(bend(some, self.covariance.warp), state)
            )
            left = prior - np.vecdot(explained, explained) + np.vecdot(trend, trend)
            parts.append(np.maximum(left, 0))
        return np.concatenate(parts)

    def joint(self, unit: np.ndarray, state: int = 0) -> np.ndarray:
        """The covariance of the errors at these points, as a multiple of `scales`."""
        explained, trend = self._whitened(unit, state)
        prior = self.covariance.matrix(bend(unit, self.covariance.warp), np.full(len(unit), state))
        return prior - explained @ explained.T + trend @ trend.T

    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each run's mean and relative variance given all the others (Dubrule 1983)."""
        precision = self.system.precision_diagonal()
        variance = 1 / precision - (0 if self.noise is None else self.noise)
        return self.y - self.solution[0] / precision[:, None], np.maximum(variance, 1e-300)

    def errors(self, count: int, rng: np.random.Generator) -> Evaluator:
        """Draws of the whole error function, for a unit scale: values are (points, count).

        Each is a draw from the prior less its own kriging (Wilson et al. 2020).
        """
        terms, nuggets = self.covariance.terms, self.covariance.nuggets
        features = [KERNELS[term.kernel].features(term.rates, rng) for term in terms]
        spread = nuggets[self.states] + (0 if self.noise is None else self.noise)
        at_runs = np.sqrt(spread)[:, None] * rng.standard_normal((len(self.z), count))
        loads = []
        for term, feature in zip(terms, features, strict=True):
            rows = term.rows(self.states)
            basis = feature(self.z[rows] * term.rates)
            load = term.variance**0.5 * rng.standard_normal((basis.shape[1], count))
            at_runs[rows] += basis @ load
            loads.append(load.astype(np.float32))
        kriged = self._evaluator(*self.system.solve(at_runs), tolerance=1e-2 * self._typical_error)

        def evaluate(unit: np.ndarray, state: int) -> np.ndarray:
            values = kriged(unit, state)
            z = bend(unit, self.covariance.warp)
            for rows in blocks(len(z), 128):
                for term, feature, load in zip(terms, features, loads, strict=True):
                    if term.acts_in(state):
                        values[rows] -= feature((z[rows] * term.rates).astype(np.float32)) @ load
            return values

        return evaluate

    @cached_property
    def _typical_error(self) -> float:
        return float(np.median(self.leave_one_out()[1]) ** 0.5)

    @cached_property
    def _mean(self) -> Evaluator:
        return self._evaluator(*self.solution, tolerance=0)

    def _terms(self, z: np.ndarray, state: int) -> Iterator[tuple]:
        for term in self.covariance.terms:
            if term.acts_in(state):
                yield term, z * term.rates, term.rows(self.states)

    def _whitened(self, unit: np.ndarray, state: int) -> tuple[np.ndarray, np.ndarray]:
        z = bend(unit, self.covariance.warp)
        cross = np.zeros((len(z), len(self.z)))
        for term, points, rows in self._terms(z, state):
            part = KERNELS[term.kernel].between(points, self.z[rows] * term.rates)
            cross[:, rows] += term.variance * part
        explained = cross @ self.system.whiten.T
        trend = self.covariance.trend(z) @ self.system.turn - explained @ self.system.basis
        return explained, trend

    def _evaluator(
        self, weights: np.ndarray, coefficients: np.ndarray, tolerance: np.ndarray | float
    ) -> Evaluator:
        """The kriging with these weights; in single precision if that errs within `tolerance`."""
        plane = np.zeros((len(self.covariance.nuggets), 1 + self.z.shape[1], weights.shape[1]))
        plane[:, : len(coefficients)] = coefficients
        curved = []
        for term in self.covariance.terms:
            rows = term.rows(self.states)
            points, weight = self.z[rows] * term.rates, term.variance * weights[rows]
            if term.kernel == "linear":
                slopes = np.vstack([weight.sum(axis=0), (points * term.rates).T @ weight])
                plane[[term.acts_in(state) for state in range(len(plane))]] += slopes
                continue
            rounding = 1e-7 * (1 + term.rates @ term.rates / 4) * np.linalg.norm(weight, axis=0)
            kind = np.float32 if np.all(rounding < tolerance) else np.float64
            curved.append((term, points.astype(kind), weight.astype(kind)))

        def evaluate(unit: np.ndarray, state: int) -> np.ndarray:
            z = bend(unit, self.covariance.warp)
            values = z @ plane[state, 1:] + plane[state, 0]
            for term, points, weight in curved:
                if term.acts_in(state):
                    scaled = (z * term.rates).astype(points.dtype)
                    for rows in blocks(len(z), len(points) * points.itemsize // 8):
                        values[rows] += KERNELS[term.kernel].between(scaled[rows], points) @ weight
            return values

        return evaluate
