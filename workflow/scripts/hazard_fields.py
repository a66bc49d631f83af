"""The emulators of the maximum level and speed."""

from pathlib import Path

from overbank.steps import maps_fit
from overbank.workflow.script import study_of

with study_of(snakemake) as study:
    maps_fit.run_level_and_speed(
        study,
        Path(snakemake.output.emulators).parent,
        snakemake.params.method,
        snakemake.params.wet_depth,
        snakemake.threads,
    )
