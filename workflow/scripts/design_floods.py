"""The design floods, each beside its direct run."""

from pathlib import Path

from overbank.steps import design_floods
from overbank.workflow.script import study_of

with study_of(snakemake) as study:
    design_floods.run(study, Path(snakemake.output.table).parent)
