# The workflow comes with the installed package. The study is in config/config.yaml.
from overbank.bundle import BUNDLE


include: BUNDLE / "workflow" / "Snakefile"


rule all:
    input:
        "results/report.html",
