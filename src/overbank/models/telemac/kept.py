"""A stored run, as outputs and users' functions read it."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from overbank.errors import OverbankError
from overbank.models.base import StoredRun
from overbank.models.telemac import selafin
from overbank.models.telemac.mesh import Mesh
from overbank.models.telemac.summary import Probes, frames_of, summarise
from overbank.models.telemac.variables import MAIN, canonical

RESULTS = "results.slf"
_EXTENTS = ["area", "volume"]
_PREFIXES = {"max": "max", "final": "final", "time_of_max": "time_of"}


class KeptRun:
    def __init__(self, run: StoredRun, mesh: Mesh) -> None:
        self.inputs, self.mesh = run.inputs, mesh
        self._run = run
        self._contents: Mapping[str, Any] = run.values
        self._arrays: dict[str, np.ndarray] = {}

    @cached_property
    def listing(self) -> str:
        with self._run.open("run.log") as file:
            return file.read().decode("latin-1")

    @property
    def times(self) -> np.ndarray:
        """Of the printouts."""
        return self._array("times")

    def field(self, variable: str = "depth", statistic: str = "max") -> np.ndarray:
        """`max`, `final` or `time_of_max` at every node."""
        name = self._name(variable)
        if statistic not in _PREFIXES or name not in self._variables:
            raise OverbankError(
                f"a run keeps {', '.join(_PREFIXES)} of {', '.join(self._variables)}, and no "
                f"{statistic} of {variable}. Declare an output of that variable."
            )
        if (name, statistic) == ("depth", "time_of_max"):
            name = "level"
        return self._array(f"{_PREFIXES[statistic]}_{name}")

    def sparse_nodes(self, variable: str) -> np.ndarray:
        """Where a moving bed hid the maximum from the solver, so that printouts had to tell it."""
        name = self._name(variable)
        return self._array(f"sparse_{name}") if name in ("depth", "level") else np.empty(0, int)

    def series(self, key: str, variable: str) -> np.ndarray | None:
        """At a point or over a region of `Probes`, if it was declared when the run was read."""
        name = self._name(variable)
        kind, names = ("points", self._variables) if name not in _EXTENTS else ("regions", _EXTENTS)
        if key not in self._contents[kind] or name not in names:
            return None
        place, column = self._contents[kind].index(key), names.index(name)
        values = self._array(kind)
        return values[:, column, place] if kind == "points" else values[:, place, column]

    def reread(self, probes: Probes, others: list[str]) -> None:
        """Summarise the kept result file afresh, for outputs declared since the run."""
        contents = self._contents
        others = [*dict.fromkeys([*contents["others"], *map(self._name, others)])]
        with self._run.open(RESULTS) as file:
            frames = frames_of(selafin.Reader(file), contents["own"])
            self._arrays = summarise(frames, probes, others, contents["skip_first"])
        self._contents = {**contents, **probes.names(), "others": others}

    @property
    def _variables(self) -> list[str]:
        return [*MAIN, *self._contents["others"]]

    def _name(self, variable: str) -> str:
        return self._contents["own"].get(variable.upper()) or canonical(variable)

    def _array(self, name: str) -> np.ndarray:
        if name not in self._arrays:
            self._arrays[name] = self._run.array(name)
        return self._arrays[name]
