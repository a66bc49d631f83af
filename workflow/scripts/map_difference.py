"""One study's maps less another's."""

from pathlib import Path

from overbank.steps import hazard_maps
from overbank.workflow.script import study_of

with study_of(snakemake):
    own, other = Path(snakemake.output.ugrid).parent, Path(snakemake.input.other[0]).parent
    hazard_maps.write_difference(own, other)
