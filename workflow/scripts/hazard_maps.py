"""The maps of the return periods, at the nodes."""

from pathlib import Path

from overbank.steps import hazard_maps
from overbank.workflow.script import study_of

with study_of(snakemake) as study:
    folder = Path(snakemake.output.ugrid).parent
    hazard_maps.run(study, folder, snakemake.threads, has_hazard=bool(snakemake.input.points))
