"""Fit a study's surrogate, and write how well it predicts runs that it has not seen."""

from functools import partial
from pathlib import Path

from overbank.analysis.validation import fit_and_validate
from overbank.campaign.failures import require_enough_runs
from overbank.config.study import Study
from overbank.errors import located
from overbank.steps.progress import say
from overbank.steps.run_table import read_coarse_runs, read_every_run
from overbank.tables import write_table


def run(study: Study, folder: Path) -> None:
    require_enough_runs(study, folder)
    with located(f"studies.{study.name}"):
        fine, coarse = read_every_run(study, folder), read_coarse_runs(study, folder)
        fitted = fit_and_validate(study, fine, partial(say, study), coarse)
    fitted.surrogate.save(folder / "surrogate.nc")
    write_table(fitted.predictions, folder / "predictions.csv")
    write_table(fitted.validation, folder / "validation.csv")
