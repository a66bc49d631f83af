"""What the coarse runs added, and how the two models differ."""

from pathlib import Path

from overbank.steps import coarse
from overbank.workflow.script import study_of

with study_of(snakemake) as study:
    coarse.run(study, Path(snakemake.output.table).parent)
