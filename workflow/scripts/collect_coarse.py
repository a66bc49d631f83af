"""The table of coarse runs."""

from pathlib import Path

from overbank.steps import collect
from overbank.workflow.script import study_of

with study_of(snakemake) as study:
    collect.run_coarse(study, Path(snakemake.output.table).parent, snakemake.input.runs[0])
