"""Differences between the studies' hazard curves."""

from pathlib import Path

from overbank.steps import hazard
from overbank.workflow.script import logged

with logged(snakemake):
    folders = [Path(file).parent for file in snakemake.input.draws]
    hazard.compare(folders, Path(snakemake.output.table))
