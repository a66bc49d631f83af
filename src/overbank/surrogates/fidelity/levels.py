"""The runs of one model, fine or coarse, with their ordinary surrogate."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from overbank.config.outputs import Output
from overbank.errors import located
from overbank.surrogates.fidelity.shifts import SAME_POINT
from overbank.surrogates.fit import Fit, Training, TrainingKind
from overbank.surrogates.kriging_surrogate import KrigingSurrogate
from overbank.surrogates.pipeline import with_states
from overbank.surrogates.space import Space

NO_TWIN = -1


@dataclass(frozen=True)
class Level:
    """One model's runs with their ordinary surrogate. Arrays follow the distinct, fitted runs."""

    training: Training
    fit: Fit

    @property
    def surrogate(self) -> KrigingSurrogate:
        return self.fit.surrogate

    @property
    def x(self) -> np.ndarray:
        first_rows = np.unique(self.training.point_of_row, return_index=True)[1]
        return self.training.x[first_rows[self.training.kept]]

    def labels(self, name: str) -> np.ndarray:
        """Each run's label of a regime output or, for a blank name, of a jump found in the runs."""
        predictor, runs = self.surrogate.ordinary_predictor, self.training.runs
        if not name:
            runs = with_states(predictor, runs)
        known = predictor.regimes.labels
        return np.array(known[name])[runs.labels[:, list(known).index(name)]]

    def margins(self, name: str) -> np.ndarray:
        names, runs = list(self.training.pipeline.labels), self.training.runs
        return runs.margins[:, names.index(name)] if name in names else np.full(len(runs), np.nan)


def fit_level(
    x: np.ndarray,
    table: Any,
    outputs: Mapping[str, Output],
    space: Space,
    kind: TrainingKind = "auto",
    seed: int = 0,
    tell: Callable[[str], None] = lambda done: None,
) -> Level:
    return level_of(Training(x, table, outputs, space, kind, seed), tell)


def level_of(training: Training, tell: Callable[[str], None]) -> Level:
    """Two models are matched by their declared regimes, so these are not split any further."""
    if training.pipeline.labels:
        training.pipeline = replace(training.pipeline, seeks_pieces=False)
    return Level(training, training.fit(tell))


def fit_coarse_level(
    x: np.ndarray,
    table: Any,
    outputs: Mapping[str, Output],
    space: Space,
    kind: TrainingKind = "auto",
    seed: int = 0,
    tell: Callable[[str], None] = lambda done: None,
) -> Level:
    """As `fit_level`, for those of the fine model's `outputs` that the coarse `table` has."""
    with located("the coarse runs"):
        shared = coarse_outputs(outputs, table)
        return fit_level(x, table, shared, space, kind, seed, lambda done: tell(f"coarse: {done}"))


def coarse_outputs(outputs: Mapping[str, Output], table: Any) -> dict[str, Output]:
    """The outputs that have values in the coarse table, without any bound that those break.

    A model in other units, or of the opposite sign, need not keep to the fine model's bounds.
    """
    shared = {}
    for name, output in outputs.items():
        if output.series or name not in table:
            continue
        values = pd.Series(np.asarray(table[name])).replace("", np.nan)
        if values.isna().all():
            continue
        if output.regime:
            shared[name] = output
        else:
            numbers = values.to_numpy(float)
            broken = map(output.bound_passed_by, (numbers.min(), numbers.max()))
            shared[name] = output.model_copy(update=dict.fromkeys(filter(None, broken)))
    return {n: o for n, o in shared.items() if not o.margin_of or o.margin_of in shared}


def twins_of(unit: np.ndarray, coarse_unit: np.ndarray) -> np.ndarray:
    """For each point of `unit`, the row of `coarse_unit` at the same point, or NO_TWIN."""
    distances, nearest = KDTree(coarse_unit).query(unit)
    return np.where(distances < SAME_POINT, nearest, NO_TWIN)
