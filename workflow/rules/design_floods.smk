# See `flood_needs` in overbank/workflow/stages.py for how these three rules fit together.


checkpoint aim_floods:
    """Note that the design floods are known, so that their runs can be planned."""
    input:
        "results/{study}/aimed_floods.csv",
        PLAN.flood_retries,
    output:
        ".overbank/aimed/{study}",
    log:
        "logs/{study}/aim_floods.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "touch {output:q} {log:q}"


checkpoint gather_floods:
    """Note that every run of a design flood has finished or failed."""
    input:
        PLAN.flood_batches,
    output:
        ".overbank/verified/{study}",
    log:
        "logs/{study}/gather_floods.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "touch {output:q} {log:q}"


rule design_floods:
    """Set each design flood's level beside that of a direct run, which may refute it."""
    input:
        settings=settings(
            "model",
            "outputs",
            "fixed",
            "ranges",
            "choices",
            "analysis",
            "runs",
            "design_flood_runs",
        ),
        aimed="results/{study}/aimed_floods.csv",
        levels="results/{study}/aimed_levels.csv",
        means="results/{study}/aimed_means.csv",
        curve="results/{study}/hazard_curve.csv",
        retries=PLAN.flood_retries,
        runs=lambda wildcards: PLAN.flood_needs(wildcards, checkpoints),
    output:
        table="results/{study}/design_floods.csv",
        levels="results/{study}/hazard.csv",
        means="results/{study}/yearly_means.csv",
    log:
        "logs/{study}/design_floods.log",
    wildcard_constraints:
        study=one_of(WITH_HAZARD),
    conda:
        ENVIRONMENT
    script:
        "../scripts/design_floods.py"
