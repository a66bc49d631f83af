rule surrogate:
    """Fit the surrogate and validate it."""
    input:
        settings=settings(
            "seed",
            "ranges",
            "choices",
            "fixed",
            "outputs",
            "design",
            "surrogate",
            "max_failed",
            "coarse",
        ),
        runs="results/{study}/runs.csv",
        coarse=coarse_runs_table,
    output:
        surrogate="results/{study}/surrogate.nc",
        validation="results/{study}/validation.csv",
        predictions="results/{study}/predictions.csv",
    log:
        "logs/{study}/surrogate.log",
    conda:
        ENVIRONMENT
    script:
        "../scripts/surrogate.py"


rule coarse:
    """Say what the coarse runs added, and where the next core-hour should go."""
    input:
        settings=settings(
            "seed",
            "inputs",
            "fixed",
            "dependence",
            "constraints",
            "ranges",
            "choices",
            "outputs",
            "events",
            "analysis",
            "design",
            "coarse",
        ),
        runs="results/{study}/runs.csv",
        coarse=coarse_runs_table,
        surrogate="results/{study}/surrogate.nc",
    output:
        table="results/{study}/coarse.csv",
    log:
        "logs/{study}/coarse.log",
    wildcard_constraints:
        study=one_of([name for name, study in PLAN.studies.items() if study.coarse]),
    conda:
        ENVIRONMENT
    script:
        "../scripts/coarse.py"
