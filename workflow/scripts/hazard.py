"""Hazard curves, yearly means and design floods."""

from pathlib import Path

from overbank.steps import hazard
from overbank.workflow.script import study_of

with study_of(snakemake) as study:
    hazard.run(study, Path(snakemake.output.levels).parent)
