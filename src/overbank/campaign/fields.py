"""The fields of a study's finished runs, read from the store as maps need them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from overbank.campaign.case import case_name, staged_model
from overbank.campaign.store import Store
from overbank.config.outputs import Output
from overbank.config.study import Study
from overbank.models.base import StoredRun
from overbank.models.spatial import Series, SpatialModel
from overbank.spatial.layers import Ground
from overbank.spatial.mesh import Mesh


class StoredFields:
    """A `FieldSource`, for a study's runs. A model with no mesh or grid has only `series`."""

    def __init__(self, study: Study) -> None:
        self._any_model, self._study = staged_model(study), study

    @property
    def has_mesh(self) -> bool:
        return isinstance(self._any_model, SpatialModel)

    def mesh(self) -> Mesh:
        return self._model.mesh()

    def ground(self) -> Ground:
        ground = self._model.ground()
        return replace(ground, header=replace(ground.header, title=f"Overbank: {self._study.name}"))

    def fields_kept(self, runs: Sequence[str]) -> set[str]:
        return set.intersection(*(set(self._model.fields_kept(run)) for run in self._open(runs)))

    def max_fields(self, runs: Sequence[str], variable: str) -> np.ndarray:
        values = self._by_run(runs, lambda run: self._model.max_field(run, variable))
        return np.ascontiguousarray(values.T)

    def final_beds(self, runs: Sequence[str]) -> np.ndarray:
        return self._by_run(runs, self._model.final_bed).T

    def missed_peaks(self, runs: Sequence[str]) -> dict[str, int]:
        return Counter(filter(None, map(self._model.map_caution, self._open(runs))))

    def variable_of(self, output: Output) -> str:
        return self._model.variable_of(output)

    def series(self, runs: Sequence[str]) -> Iterator[dict[str, Series]]:
        return map(self._any_model.series, self._open(runs))

    @property
    def _model(self) -> SpatialModel[Any]:
        assert isinstance(self._any_model, SpatialModel)
        return self._any_model

    def _by_run(self, runs: Sequence[str], read: Callable[[StoredRun], np.ndarray]) -> np.ndarray:
        """(runs, nodes), filled one run at a time."""
        values = np.empty((len(runs), len(self.mesh().x)), np.float32)
        for row, run in zip(values, self._open(runs), strict=True):
            row[:] = read(run)
        return values

    def _open(self, runs: Sequence[str]) -> Iterator[StoredRun]:
        shelf = Store(Path(self._study.store).absolute()).shelf(case_name(self._study))
        return map(shelf.open, runs)
