"""What a field is fitted to: the runs' inputs and regimes, and where their fields come from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from overbank.config.outputs import Output
from overbank.spatial.layers import Ground
from overbank.spatial.mesh import Mesh
from overbank.storage import stored
from overbank.surrogates.gp.covariance import Covariance
from overbank.surrogates.gp.regression import Kriging
from overbank.surrogates.kriging_surrogate import KrigingSurrogate
from overbank.surrogates.subsets import stratified_subset

MOST_RUNS = 1000  # a judgement: the cost at each location grows with the square of the runs

Series = tuple[np.ndarray, np.ndarray]  # times, and the value at each


class FieldSource(Protocol):
    """The fields of finished runs, by the runs' names. `campaign.fields` reads them in a store."""

    def mesh(self) -> Mesh: ...

    def ground(self) -> Ground: ...

    def fields_kept(self, runs: Sequence[str]) -> set[str]:
        """Those of `depth`, `level` and `speed` that all these runs kept."""

    def max_fields(self, runs: Sequence[str], variable: str) -> np.ndarray:
        """The maxima of one of those: (nodes, runs), in single precision."""

    def final_beds(self, runs: Sequence[str]) -> np.ndarray:
        """(nodes, runs): the bed level when each run ends."""

    def missed_peaks(self, runs: Sequence[str]) -> dict[str, int]:
        """Each cause for which a run's map is no flood's peak, and in how many runs."""

    def variable_of(self, output: Output) -> str: ...

    def series(self, runs: Sequence[str]) -> Iterator[dict[str, Series]]:
        """For each run, the times and values of the outputs that have a series."""


@stored("Design")
@dataclass(frozen=True)
class FieldDesign:
    """Distinct runs in the unit box, and the state (see `Regimes`) that each was in."""

    unit: np.ndarray
    states: np.ndarray
    state_count: int

    def __len__(self) -> int:
        return len(self.unit)

    def take(self, rows: np.ndarray) -> "FieldDesign":
        return replace(self, unit=self.unit[rows], states=self.states[rows])

    def joined(self, other: "FieldDesign") -> "FieldDesign":
        unit, states = np.vstack([self.unit, other.unit]), np.append(self.states, other.states)
        return replace(self, unit=unit, states=states)

    def kriging(self, covariance: Covariance) -> Kriging:
        """Kriging of the identity matrix: it predicts the runs' weights, for any location."""
        return Kriging(covariance, self.unit, np.eye(len(self)), self.states)

    def floods(self, heights: np.ndarray) -> np.ndarray:
        """(locations, states): whether any run wets it. A state with no run is like the rest."""
        member = self.states[:, None] == np.arange(self.state_count)
        return (heights > 0) @ (member | ~member.any(axis=0))


@dataclass(frozen=True)
class StudyRuns:
    """The runs of one model that a field is fitted to, and where their fields are."""

    source: FieldSource
    names: list[str]
    design: FieldDesign

    @classmethod
    def of(
        cls, surrogate: KrigingSurrogate, source: FieldSource, x: np.ndarray, table: Any
    ) -> "StudyRuns":
        """`table` has the column `run`, and one for each regime output. `x` holds the inputs."""
        design, rows = design_of(surrogate, x, table)
        return cls(source, np.asarray(table["run"])[rows].tolist(), design)

    def first(self, count: int) -> "StudyRuns":
        names = self.names[:count]
        return replace(self, names=names, design=self.design.take(np.arange(len(names))))

    def maxima(self, variable: str) -> np.ndarray:
        return self.source.max_fields(self.names, variable)

    def final_beds(self) -> np.ndarray:
        return self.source.final_beds(self.names)


def design_of(
    surrogate: KrigingSurrogate, x: np.ndarray, table: Any
) -> tuple[FieldDesign, np.ndarray]:
    """The runs to fit, and their rows in `table`, which has a column for each regime output."""
    # The labels tell a run's regime. At a jump that has none, the surrogate does.
    chances = surrogate.regime_probabilities(x) + 1e-9
    for name in surrogate.labels:
        if name in table:  # a coarse model may lack it, or have labels of its own
            agrees = surrogate.labels_of(name) == np.asarray(table[name]).astype(str)[:, None]
            chances *= agrees | ~agrees.any(axis=1, keepdims=True)
    regimes, unit = surrogate.predictor.regimes, surrogate.space.unit(x)
    design = FieldDesign(unit, regimes.states[chances.argmax(axis=1)], regimes.state_count)
    distinct = np.sort(np.unique(unit.round(9), axis=0, return_index=True)[1])
    rows = distinct[stratified_subset(design.states[distinct], MOST_RUNS)]
    return design.take(rows), rows
