"""A study's runs.csv and coarse_runs.csv as the analyses read them."""

from pathlib import Path

import pandas as pd

from overbank.analysis.runs import select_runs
from overbank.config.study import Study
from overbank.tables import read_result


def read_every_run(study: Study, folder: Path, name: str = "runs.csv") -> pd.DataFrame:
    """Needs the settings `outputs` and `choices`. Regimes and choices are read as text."""
    labels = [key for key, output in study.outputs.items() if output.regime]
    return read_result(folder / name, text=["run", "reason", *labels, *study.choices])


def read_runs(study: Study, folder: Path, role: str = "design", status: str = "ok") -> pd.DataFrame:
    return select_runs(read_every_run(study, folder), role, status)


def read_coarse_runs(study: Study, folder: Path) -> pd.DataFrame | None:
    """Every coarse run, failed ones too, if the study has any. Needs the setting `coarse` too."""
    return read_every_run(study, folder, "coarse_runs.csv") if study.coarse else None
