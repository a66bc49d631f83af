"""What an analysis or a calibration may ask of a surrogate.

Any object with these members will do, and it need inherit from nothing. `KrigingSurrogate` is the
one that Overbank fits. tests/surrogates/test_protocol.py has another, which wraps an exact
function.

A surrogate tells three things apart. The response is its best guess at the model. A draw adds the
randomness of a run, which belongs in quantiles and probabilities. The sample paths show what the
runs leave unknown, and give every result its interval.

Points `x` are arrays of (points, inputs), with the inputs in the order of their sorted names. A
choice is the index of its value. A regime is one combination of the labels of the regime outputs,
and a model that has none has the single regime 0.
"""

from collections.abc import Callable, Collection
from typing import Protocol

import numpy as np

from overbank.surrogates.atoms import Atoms
from overbank.surrogates.runs import LeftOut
from overbank.surrogates.space import Space


class SurrogateModel(Protocol):
    """A fast approximation of a model, which knows its own error."""

    @property
    def space(self) -> Space:
        """The inputs, with the ranges and choices over which the surrogate is supported."""

    @property
    def inputs(self) -> list[str]:
        """The names of the inputs."""

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The range of each input, as in `space`."""

    @property
    def outputs(self) -> list[str]:
        """The names of the numeric outputs, in the order of the last axis of all values."""

    @property
    def units(self) -> list[str]:
        """The unit of each of those."""

    @property
    def labels(self) -> dict[str, list[str]]:
        """The labels of each regime output."""

    @property
    def q2(self) -> dict[str, float]:
        """Each output's validated Q²; for a regime output, its Brier skill score."""

    @property
    def error_correlation(self) -> np.ndarray:
        """The correlation between the errors of the outputs: (outputs, outputs)."""

    @property
    def atoms(self) -> list[Atoms | None]:
        """For each output, the map from its trend onto its plateaus and steps. It may be empty."""

    @property
    def left_out(self) -> LeftOut | None:
        """The runs with their leave-one-out outcomes, if there are any to check events against."""

    def labels_of(self, name: str) -> np.ndarray:
        """The label that this regime output has in each regime: (regimes,)."""

    def only(self, names: Collection[str]) -> "SurrogateModel":
        """A surrogate with the same regimes and at least these outputs, which may be quicker."""

    def trend(self) -> "SurrogateModel":
        """The same surrogate without noise or atoms."""

    def without_atoms(self) -> "SurrogateModel":
        """The same surrogate with its noise, but with no value moved onto a plateau or a step."""

    def predict(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean over regimes and the standard deviation of its error: (points, outputs) each."""

    def predict_regimes(
        self, x: np.ndarray, negligible: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Probabilities (points, regimes), then means and deviations (regimes, points, outputs).

        To save time, an output's deviations under `negligible` may be overstated up to it.
        """

    def regime_probabilities(self, x: np.ndarray) -> np.ndarray:
        """The probability of each regime: (points, regimes)."""

    def respond(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values (points, outputs) in each point's likeliest regime, and that regime."""

    def draw(
        self, x: np.ndarray, rng: np.random.Generator, likeliest: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `respond`, but with any noise; and unless `likeliest`, with the regime drawn too."""

    def paths(self, count: int, seed: int) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
        """`count` functions that the model might be, which the same `seed` gives again.

        They are evaluated together, to values (count, points, outputs) and regimes (count, points).
        """
