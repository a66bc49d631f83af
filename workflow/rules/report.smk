from overbank.report.labels import labels_of


rule figures:
    """Draw a study's figures and write its part of the report."""
    input:
        settings=settings(*STUDY_FIELDS),
        results=lambda wildcards: PLAN.results(wildcards.study),
    output:
        part="results/{study}/figures/report_part.json",
    log:
        "logs/{study}/figures.log",
    conda:
        ENVIRONMENT
    params:
        labels=lambda wildcards: labels_of(PLAN.studies[wildcards.study], PLAN.plan.config),
    script:
        "../scripts/figures.py"


rule report:
    """Compare the studies and put everything in one page."""
    input:
        parts=expand(rules.figures.output, study=PLAN.studies),
        differences=rules.hazard_differences.output if len(WITH_HAZARD) > 1 else [],
        provenance="results/provenance.json",
    output:
        page="results/report.html",
    log:
        "logs/report.log",
    conda:
        ENVIRONMENT
    params:
        order=list(PLAN.studies),
        about=dict(PLAN.plan.config.report),
        labels={name: PLAN.plan.config.studies[name].label for name in PLAN.studies},
    script:
        "../scripts/report.py"
