WITH_HAZARD = [
    study for study in PLAN.studies if f"results/{study}/hazard.csv" in PLAN.results(study)
]


rule hazard:
    """Return levels with all their errors, yearly means, and the floods that give each level."""
    input:
        settings=settings(*LAWS, "outputs", "analysis", "events", "coarse"),
        runs="results/{study}/runs.csv",
        surrogate="results/{study}/surrogate.nc",
        predictions="results/{study}/predictions.csv",
    output:
        levels="results/{study}/aimed_levels.csv",
        curve="results/{study}/hazard_curve.csv",
        means="results/{study}/aimed_means.csv",
        draws="results/{study}/hazard_draws.nc",
        floods="results/{study}/aimed_floods.csv",
    log:
        "logs/{study}/hazard.log",
    wildcard_constraints:
        study=one_of(WITH_HAZARD),
    conda:
        ENVIRONMENT
    script:
        "../scripts/hazard.py"


rule hazard_importance:
    """Shapley effects of passing each return level."""
    input:
        settings=settings(*LAWS, "analysis"),
        surrogate="results/{study}/surrogate.nc",
        levels="results/{study}/hazard.csv",
    output:
        table="results/{study}/hazard_importance.csv",
    log:
        "logs/{study}/hazard_importance.log",
    wildcard_constraints:
        study=one_of(WITH_HAZARD),
    conda:
        ENVIRONMENT
    script:
        "../scripts/hazard_importance.py"


rule hazard_differences:
    """Each study's return levels and yearly means, less those of the studies above it."""
    input:
        draws=expand(rules.hazard.output.draws, study=WITH_HAZARD),
        levels=expand("results/{study}/hazard.csv", study=WITH_HAZARD),
        means=expand("results/{study}/yearly_means.csv", study=WITH_HAZARD),
    output:
        table="results/hazard_differences.csv",
    log:
        "logs/hazard_differences.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        order=WITH_HAZARD,
    script:
        "../scripts/hazard_differences.py"
