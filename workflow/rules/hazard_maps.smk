from overbank.campaign.flood_maps import baseline
from overbank.config.maps import ENDS, PROFILE_KEYS, TERRAIN_KEYS, map_name

# All studies share their return periods. Without any, no study has these rules.
PERIODS = PLAN.plan.config.analysis.return_periods
FLOOD_MAPPED = one_of(MAPPED if PERIODS else ())


rule hazard_maps:
    """Depth, level and speed at every node for each return period, with bounds and a verdict."""
    input:
        settings=settings(*LAWS, "analysis", "model", "outputs"),
        surrogate="results/{study}/surrogate.nc",
        depth=rules.map_emulator.output,
        others=rules.hazard_fields.output,
        points=hazard_table,
    output:
        ugrid="results/{study}/hazard_maps.nc",
        selafin="results/{study}/hazard_maps.slf",
        draws="results/{study}/hazard_map_draws.nc",
        checks="results/{study}/hazard_map_checks.csv",
    log:
        "logs/{study}/hazard_maps.log",
    wildcard_constraints:
        study=FLOOD_MAPPED,
    conda:
        ENVIRONMENT
    threads: map_threads
    script:
        "../scripts/hazard_maps.py"


rule map_difference:
    """Those maps less another study's, draw by draw."""
    input:
        settings=settings(),
        maps=rules.hazard_maps.output,
        other=baseline_maps,
    output:
        ugrid="results/{study}/hazard_difference.nc",
        selafin="results/{study}/hazard_difference.slf",
    log:
        "logs/{study}/map_difference.log",
    wildcard_constraints:
        study=one_of(name for name in MAPPED if baseline(MAPPED, name)),
    conda:
        ENVIRONMENT
    script:
        "../scripts/map_difference.py"


rule rasters:
    """Draw them as GeoTIFF files, on the terrain if there is one, and outline the floods."""
    input:
        settings=settings(),
        maps=rules.hazard_maps.output.ugrid,
        difference=difference_map,
    output:
        # Levels, speeds and changes lie beside each depth, in the studies that have them.
        [f"results/{{study}}/gis/{map_name('depth', T, end)}.tif" for T in PERIODS for end in ENDS],
        [f"results/{{study}}/gis/{map_name('flooding_return_period', None, e)}.tif" for e in ENDS],
        extents="results/{study}/gis/extents.gpkg",
    log:
        "logs/{study}/rasters.log",
    wildcard_constraints:
        study=FLOOD_MAPPED,
    conda:
        ENVIRONMENT
    params:
        drawing=drawn_with(TERRAIN_KEYS),
    script:
        "../scripts/rasters.py"


rule profiles:
    """The levels along each line, over the bed and the banks."""
    input:
        settings=settings(),
        maps=rules.hazard_maps.output.ugrid,
    output:
        table="results/{study}/profiles.csv",
    log:
        "logs/{study}/profiles.log",
    wildcard_constraints:
        study=FLOOD_MAPPED,
    conda:
        ENVIRONMENT
    params:
        drawing=drawn_with(PROFILE_KEYS),
    script:
        "../scripts/profiles.py"
