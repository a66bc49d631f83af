"""The surrogate that the analyses use."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import ndtr

from overbank.surrogates import storage
from overbank.surrogates.kriging import Kriging
from overbank.surrogates.space import Space


@dataclass(frozen=True)
class Surrogate:
    space: Space
    outputs: list[str]
    bounds: np.ndarray
    labels: dict[str, list[str]]
    edges: list[Kriging]
    kriging: Kriging | None
    q2: dict[str, float]
    description: str

    @property
    def inputs(self):  # type: ignore[no-untyped-def]
        return self.space.names

    @property
    def ranges(self):  # type: ignore[no-untyped-def]
        return self.space.ranges

    @property
    def regimes(self):  # type: ignore[no-untyped-def]
        return next(iter(self.labels.values()), [""])

    def labels_of(self, name):  # type: ignore[no-untyped-def]
        return np.array(self.labels[name])

    def save(self, path: Path) -> None:
        storage.save(self, path)

    @staticmethod
    def load(path: Path) -> "Surrogate":
        return storage.load(path)

    def regime_probabilities(self, x):  # type: ignore[no-untyped-def]
        unit = self.space.unit(x)
        left, columns = np.ones(len(x)), []
        for edge in self.edges:
            columns.append(left * ndtr(edge.mean(unit)[:, 0] / np.sqrt(edge.variance(unit))))
            left = left - columns[-1]
        return np.column_stack([*columns, left])

    def predict(self, x):  # type: ignore[no-untyped-def]
        unit, p = self.space.unit(x), self.regime_probabilities(x).T[:, :, None]
        if not self.kriging:
            return np.empty((len(x), 0)), np.empty((len(x), 0))
        means = np.array([self.kriging.mean(unit, s).clip(*self.bounds) for s in range(len(p))])
        variances = np.array(
            [self.kriging.variance(unit, s)[:, None] * self.kriging.scales for s in range(len(p))]
        )
        mean = (p * means).sum(axis=0)
        return mean, np.sqrt((p * (variances + (means - mean) ** 2)).sum(axis=0))

    def respond(self, x):  # type: ignore[no-untyped-def]
        unit = self.space.unit(x)
        regime = np.full(len(x), len(self.edges))
        for i, edge in reversed(list(enumerate(self.edges))):
            regime[edge.mean(unit)[:, 0] > 0] = i
        values = np.empty((len(x), len(self.outputs)))
        for s in range(len(self.regimes) if self.kriging else 0):
            values[regime == s] = self.kriging.mean(unit[regime == s], s)
        return values.clip(*self.bounds), regime

    def paths(self, count, seed):  # type: ignore[no-untyped-def]
        rng = np.random.default_rng(seed)
        edges = [edge.errors(count, rng) for edge in self.edges]
        errors = self.kriging and self.kriging.errors(count, rng)

        def evaluate(x):  # type: ignore[no-untyped-def]
            unit = self.space.unit(x)
            regime = np.full((count, len(x)), len(self.edges))
            for i, edge in reversed(list(enumerate(self.edges))):
                regime[(edge.mean(unit) + edges[i](unit, 0)).T > 0] = i
            values = np.empty((count, len(x), len(self.outputs)))
            for s in range(len(self.regimes) if self.kriging else 0):
                drawn = (
                    self.kriging.mean(unit, s)
                    + errors(unit, s).T[:, :, None] * self.kriging.scales**0.5
                )
                np.copyto(values, drawn, where=(regime == s)[:, :, None])
            return values.clip(*self.bounds), regime

        return evaluate
