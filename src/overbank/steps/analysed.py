"""What the steps that analyse a surrogate share."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import pandas as pd

from overbank.analysis.runs import select_runs
from overbank.analysis.support import Evidence, gather_evidence
from overbank.config.study import Study
from overbank.laws.joint import JointLaw, Result, under_both_laws
from overbank.models.outcomes import count_cautions
from overbank.steps.progress import say
from overbank.steps.run_table import read_every_run
from overbank.surrogates.kriging_surrogate import KrigingSurrogate
from overbank.tables import read_result, write_table


def for_both_laws(study: Study, what: str, work: Callable[[JointLaw], Result]) -> dict[str, Result]:
    """`under_both_laws`, with its progress in the step's log."""
    return under_both_laws(study, work, what, partial(say, study))


def read_surrogate(study: Study, folder: Path) -> tuple[KrigingSurrogate, Evidence]:
    """Reads surrogate.nc, runs.csv and predictions.csv. Needs the setting `coarse` too."""
    surrogate, runs = KrigingSurrogate.load(folder / "surrogate.nc"), read_every_run(study, folder)
    predictions = read_result(folder / "predictions.csv", text=["run", "output"])
    cautions = count_cautions(select_runs(runs)["reason"])
    return surrogate, gather_evidence(study, surrogate, runs, predictions, cautions)


def write_tables(tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    for name, table in tables.items():
        write_table(table, folder / f"{name}.csv")
