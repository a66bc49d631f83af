"""Shapley effects of passing each return level."""

from pathlib import Path

from overbank.steps import hazard
from overbank.workflow.script import study_of

with study_of(snakemake) as study:
    hazard.rank(study, Path(snakemake.output.table).parent)
