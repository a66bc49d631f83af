"""A study's runs.csv as the analyses read it."""

from pathlib import Path

import numpy as np
import pandas as pd

from overbank.config.study import Study
from overbank.tables import read_result


def read_runs(study: Study, folder: Path, role: str = "design", status: str = "ok") -> pd.DataFrame:
    """Needs the settings `outputs` and `choices`. Regimes and choices are read as text."""
    labels = [name for name, output in study.outputs.items() if output.regime]
    runs = read_result(folder / "runs.csv", text=["run", "reason", *labels, *study.choices])
    return runs[(runs["role"] == role) & (runs["status"] == status)].reset_index(drop=True)


def input_array(study: Study, table: pd.DataFrame) -> np.ndarray:
    """One column per input of `study.varying`; a choice is the index of its value."""
    return np.column_stack(
        [
            table[name].map(study.choices[name].index) if name in study.choices else table[name]
            for name in study.varying
        ]
    ).astype(float)
