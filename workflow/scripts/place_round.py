"""The points of a further round of runs, which are recorded in the store."""

from pathlib import Path

from overbank.steps import place_round
from overbank.workflow.script import study_of

with study_of(snakemake) as study:
    place_round.run(study, Path(snakemake.input.runs), snakemake.params.position)
