"""The rasters and the outlines of the floods."""

from pathlib import Path

from overbank.config.maps import Maps
from overbank.steps import hazard_maps_rasters
from overbank.workflow.script import study_of

with study_of(snakemake) as study:
    settings = Maps(**snakemake.params.drawing["keys"])
    folder = Path(snakemake.input.maps).parent
    hazard_maps_rasters.run(study, settings, folder, bool(snakemake.input.difference))
