"""A study's result files, as the sections of the report read them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from overbank.config.study import Study
from overbank.tables import read_result


@dataclass
class StudyResults:
    study: Study
    folder: Path
    files: Sequence[str]  # those that belong to the study now: older ones may lie beside them

    def has(self, name: str) -> bool:
        return name in self.files

    def table(self, name: str, text: Sequence[str] = ()) -> pd.DataFrame:
        """A result table, or an empty one if the study does not make it."""
        return read_result(self.folder / name, text) if self.has(name) else pd.DataFrame()

    @cached_property
    def runs(self) -> pd.DataFrame:
        labels = [name for name, output in self.study.outputs.items() if output.regime]
        return self.table("runs.csv", ["run", "reason", *labels, *self.study.choices])
