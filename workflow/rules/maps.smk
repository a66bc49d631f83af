from overbank.config.models import SpatialSpec

# Any analysed study with a mesh can be asked for these files; a `maps` block makes them its default.
MAPPED = {
    plan.study.name: plan
    for plan in PLAN.plan.studies
    if isinstance(plan.study.model, SpatialSpec) and plan.is_analysed
}
EMULATED = ("model", "outputs", "ranges", "choices", "coarse")
# Series need no mesh, but they do need runs in the store: a table has none.
WITH_SERIES = [
    plan.study.name for plan in PLAN.plan.studies if plan.study.case and plan.is_analysed
]


rule map_emulator:
    """Fit and validate the emulator of the maximum depth at every node."""
    input:
        settings=settings(*EMULATED),
        runs="results/{study}/runs.csv",
        coarse=coarse_runs_table,
        surrogate="results/{study}/surrogate.nc",
    output:
        emulator="results/{study}/map_emulator.nc",
    log:
        "logs/{study}/map_emulator.log",
    wildcard_constraints:
        study=one_of(MAPPED),
    conda:
        ENVIRONMENT
    threads: map_threads
    params:
        method=map_setting("method"),
        wet_depth=map_setting("wet_depth"),
    script:
        "../scripts/map_emulator.py"


rule hazard_fields:
    """Fit and validate the emulators of the maximum level and speed, for return periods."""
    input:
        settings=settings(*EMULATED),
        runs="results/{study}/runs.csv",
        coarse=coarse_runs_table,
        surrogate="results/{study}/surrogate.nc",
    output:
        emulators="results/{study}/hazard_fields.nc",
    log:
        "logs/{study}/hazard_fields.log",
    wildcard_constraints:
        study=one_of(MAPPED),
    conda:
        ENVIRONMENT
    threads: map_threads
    params:
        method=map_setting("method"),
        wet_depth=map_setting("wet_depth"),
    script:
        "../scripts/hazard_fields.py"


rule maps:
    """Map depth quantiles, probabilities, Shapley effects and errors under both laws."""
    input:
        settings=settings(*LAWS, "maps"),
        surrogate="results/{study}/surrogate.nc",
        emulator=rules.map_emulator.output,
    output:
        ugrid="results/{study}/maps.nc",
        selafin="results/{study}/maps.slf",
    log:
        "logs/{study}/maps.log",
    wildcard_constraints:
        study=one_of(MAPPED),
    conda:
        ENVIRONMENT
    threads: map_threads
    script:
        "../scripts/maps.py"


rule series_emulator:
    """Fit and validate the emulator of the series in time."""
    input:
        settings=settings(*EMULATED),
        runs="results/{study}/runs.csv",
        coarse=coarse_runs_table,
        surrogate="results/{study}/surrogate.nc",
    output:
        emulator="results/{study}/series_emulator.nc",
    log:
        "logs/{study}/series_emulator.log",
    wildcard_constraints:
        study=one_of(WITH_SERIES),
    conda:
        ENVIRONMENT
    params:
        method=map_setting("method"),
        wet_depth=map_setting("wet_depth"),
    script:
        "../scripts/series_emulator.py"


rule series:
    """Bands and Shapley effects over time at each point, under both laws."""
    input:
        settings=settings(*LAWS, "maps"),
        surrogate="results/{study}/surrogate.nc",
        emulator=rules.series_emulator.output,
    output:
        series="results/{study}/series.nc",
    log:
        "logs/{study}/series.log",
    wildcard_constraints:
        study=one_of(WITH_SERIES),
    conda:
        ENVIRONMENT
    script:
        "../scripts/series.py"
