"""A study's figures, and its part of the report."""

from pathlib import Path

from overbank.report.labels import with_labels
from overbank.steps import report_part
from overbank.workflow.script import study_of

with study_of(snakemake) as study:
    part = snakemake.output.part
    labelled = with_labels(study, snakemake.params.labels)
    report_part.run(labelled, Path(part).parents[1], part, *snakemake.input.results)
