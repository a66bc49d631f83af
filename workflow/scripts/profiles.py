"""The long profiles."""

from pathlib import Path

from overbank.config.maps import Maps
from overbank.steps import hazard_maps
from overbank.workflow.script import study_of

with study_of(snakemake) as study:
    settings = Maps(**snakemake.params.drawing["keys"])
    hazard_maps.write_profiles(study, settings, Path(snakemake.output.table).parent)
