"""The page, from the part of each study."""

from pathlib import Path

from overbank.config.report import Report
from overbank.report.assembly import assemble
from overbank.workflow.script import logged

with logged(snakemake):
    parts = list(map(Path, snakemake.input.parts))
    about = Report(**snakemake.params.about)
    assemble(Path(snakemake.output.page).parent, parts, about, snakemake.params.labels)
