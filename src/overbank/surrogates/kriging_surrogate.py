"""The surrogate that Overbank fits: kriging within each regime, and a classifier of regimes.

It implements `protocol.SurrogateModel`. This module takes points from their own units to the unit
box, in chunks that bound the memory, and leaves the statistics to `predictor.py` and `paths.py`.
Where coarse runs help, those of `fidelity/predictor.py` take their place.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from overbank import storage
from overbank.storage import stored
from overbank.surrogates.atoms import Atoms
from overbank.surrogates.fidelity.predictor import FusedPaths, FusedPredictor
from overbank.surrogates.paths import SamplePaths
from overbank.surrogates.predictor import Predictor, mixture_moments
from overbank.surrogates.runs import LeftOut
from overbank.surrogates.space import Space
from overbank.threads import on_one_thread

# Two judgements, for `widened_by`.
PRIOR_CHECKS = 5  # cross-validation, which set the deviations, counts as this many checking runs
LARGEST_MISS = 8  # in deviations: a run put in the wrong regime would otherwise decide alone
# Points taken at a time. A variance needs each point's covariance with every run; a mean does not.
VARIANCE_CHUNK, MEAN_CHUNK = 512, 8192


@stored("Surrogate")
@dataclass(frozen=True)
class KrigingSurrogate:
    """Arrays of inputs have one column per name in `inputs`; a choice is its value's index."""

    space: Space
    outputs: list[str]
    units: list[str]
    predictor: Predictor | FusedPredictor
    error_correlation: np.ndarray  # between outputs, of the errors at left-out runs
    description: str
    # From k-fold validation: Q², blank for a constant; for a regime output, the Brier skill score.
    q2: dict[str, float] = field(default_factory=dict)
    atoms: list[Atoms | None] = field(default_factory=list)  # for each output, or for none
    left_out: LeftOut | None = None

    @property
    def inputs(self) -> list[str]:
        return self.space.names

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return {name: (low, high) for name, (low, high) in self.space.ranges.items()}

    @property
    def labels(self) -> dict[str, list[str]]:
        """The labels of each regime output. A jump found in the runs is not among them."""
        return {name: found for name, found in self.predictor.regimes.labels.items() if name}

    @property
    def ordinary_predictor(self) -> Predictor:
        """The predictor of a surrogate that is known to rest on one model's runs."""
        assert isinstance(self.predictor, Predictor)
        return self.predictor

    @property
    def coarse_weights(self) -> dict[str, float]:
        """How far each output trusts the coarse runs, from 0 to 1. It is empty if none does."""
        return self.predictor.weights if isinstance(self.predictor, FusedPredictor) else {}

    @cached_property
    def regimes(self) -> list[str]:
        """What a regime's index stands for: a label of each regime output, joined by slashes."""
        every = [self.labels_of(name) for name in self.predictor.regimes.labels]
        return ["/".join(labels) for labels in zip(*every, strict=True)] or [""]

    def labels_of(self, name: str) -> np.ndarray:
        """The label that this regime output has in each regime."""
        regimes = self.predictor.regimes
        return np.array(regimes.labels[name])[regimes.codes[:, list(regimes.labels).index(name)]]

    def only(self, names: Collection[str]) -> "KrigingSurrogate":
        """A quicker surrogate for these outputs, and for any on which the regimes rest."""
        predictor: Predictor | FusedPredictor
        if isinstance(self.predictor, FusedPredictor):
            predictor, kept = self.predictor.only(names)
        else:
            predictor, kept = _only(self.predictor, [name in names for name in self.outputs])
        return replace(
            self,
            outputs=[self.outputs[k] for k in kept],
            units=[self.units[k] for k in kept],
            predictor=predictor,
            error_correlation=self.error_correlation[np.ix_(kept, kept)],
            atoms=[self.atoms[k] for k in kept if self.atoms],
            left_out=None,
        )

    def trend(self) -> "KrigingSurrogate":
        """The kriged function alone, without noise or atoms."""
        if isinstance(self.predictor, FusedPredictor):
            return replace(self, predictor=self.predictor.without_noise(), atoms=[])
        groups = [
            replace(group, noises=[noise.times(0) for noise in group.noises])
            if group.noises
            else group
            for group in self.predictor.groups
        ]
        return replace(self, predictor=replace(self.predictor, groups=groups), atoms=[])

    def without_atoms(self) -> "KrigingSurrogate":
        return replace(self, atoms=[])

    def widened_by(self, x: np.ndarray, y: np.ndarray) -> "KrigingSurrogate":
        """The surrogate with larger deviations, if checking runs `x` and `y` call for them.

        The factor is the root mean square of the standardised errors, shrunk towards one, and never
        under one.
        """
        mean, sd = self.predict(x)
        squares = np.divide(mean - y, sd, out=np.zeros_like(y), where=sd > 0) ** 2
        squares = np.minimum(squares, LARGEST_MISS**2).sum(axis=0)
        factors = np.sqrt((squares + PRIOR_CHECKS) / (len(y) + PRIOR_CHECKS)).clip(1)
        if isinstance(self.predictor, FusedPredictor):
            inflation = self.predictor.inflation * factors
            return replace(self, predictor=replace(self.predictor, inflation=inflation))
        groups = [
            replace(group, inflation=group.inflation * factors[group.form.columns])
            for group in self.predictor.groups
        ]
        return replace(self, predictor=replace(self.predictor, groups=groups))

    @on_one_thread
    def predict(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean over regimes, and the standard deviation of its error: (points, outputs)."""
        regimes = self.predictor.regimes
        means, sds = zip(
            *(
                mixture_moments(regimes, *self.predictor.predict(unit))
                for unit in self._chunks(x, VARIANCE_CHUNK)
            ),
            strict=True,
        )
        return np.vstack(means), np.vstack(sds)

    def predict_regimes(
        self, x: np.ndarray, negligible: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Probabilities (points, regimes); means and deviations (regimes, points, outputs).

        To save time, an output's deviations under `negligible` may be overstated up to it.
        """
        found = (
            self.predictor.predict(unit, negligible) for unit in self._chunks(x, VARIANCE_CHUNK)
        )
        chances, means, sds = zip(*found, strict=True)
        states = self.predictor.regimes.states
        return np.vstack(chances), np.hstack(means)[states], np.hstack(sds)[states]

    @on_one_thread
    def regime_probabilities(self, x: np.ndarray) -> np.ndarray:
        return np.vstack(
            [self.predictor.probabilities(unit) for unit in self._chunks(x, VARIANCE_CHUNK)]
        )

    @on_one_thread
    def respond(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's values in its likeliest regime, and that regime: jumps stay jumps."""
        values, regimes = zip(
            *map(self.predictor.respond, self._chunks(x, MEAN_CHUNK)), strict=True
        )
        return self._on_atoms(np.vstack(values), np.concatenate(regimes))

    @on_one_thread
    def draw(
        self, x: np.ndarray, rng: np.random.Generator, likeliest: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """What a run at each point might give, in its `likeliest` regime or else in a drawn one."""
        chunks, correlation = self._chunks(x, MEAN_CHUNK), self.error_correlation
        values, regimes = zip(
            *(self.predictor.draw(unit, correlation, rng, likeliest) for unit in chunks),
            strict=True,
        )
        return self._on_atoms(np.vstack(values), np.concatenate(regimes))

    @on_one_thread
    def paths(self, count: int, seed: int) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
        """Draws of the whole function: values (count, points, outputs), regimes (count, points)."""
        rng = np.random.default_rng(seed)
        paths = (
            FusedPaths(self.predictor, count, rng)
            if isinstance(self.predictor, FusedPredictor)
            else SamplePaths(self.predictor, self.error_correlation, count, rng)
        )
        return on_one_thread(lambda x: self._on_atoms(*paths(self.space.unit(self._accepted(x)))))

    def save(self, path: Path) -> None:
        storage.save(self, path, dict(zip(self.outputs, self.units, strict=True)), self.description)

    @staticmethod
    def load(path: Path) -> "KrigingSurrogate":
        return storage.load(path, KrigingSurrogate)

    def _on_atoms(self, values: np.ndarray, regimes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values moved onto their outputs' plateaus and steps, in place."""
        for column, atoms in enumerate(self.atoms):
            if atoms:
                values[..., column] = atoms(values[..., column])
        return values, regimes

    def _accepted(self, x: np.ndarray) -> np.ndarray:
        """The points to answer at, which a subclass may check or reorder.

        Here any point will do: the analyses measure, and report, how much of a law lies beyond the
        runs.
        """
        return x

    def _chunks(self, x: np.ndarray, size: int) -> Iterator[np.ndarray]:
        x = self._accepted(x)
        return (self.space.unit(x[start : start + size]) for start in range(0, len(x) or 1, size))


def _only(predictor: Predictor, wanted: list[bool]) -> tuple[Predictor, list[int]]:
    """The predictor of the `wanted` outputs and any that its regimes need, and their places."""
    # The boundaries between regimes take the first output of the first group as a feature.
    auxiliary = (
        [predictor.groups[0].form.columns[0]]
        if predictor.groups and predictor.classifier.boundaries
        else []
    )
    kept = [k for k, is_wanted in enumerate(wanted) if is_wanted or k in auxiliary]
    groups = [group.only(kept) for group in predictor.groups if set(group.form.columns) & set(kept)]
    return replace(predictor, groups=groups, constants=predictor.constants[:, kept]), kept
