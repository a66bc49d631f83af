"""A study's figures, and its part of the report."""

from pathlib import Path

from overbank.config.study import Study
from overbank.report.results import StudyResults
from overbank.report.study import write_part


def run(study: Study, folder: Path, part: str, *files: str) -> None:
    write_part(StudyResults(study, folder, [Path(file).name for file in files]), Path(part))
