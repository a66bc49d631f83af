# Functions that rules take inputs, settings and threads from.
from overbank.campaign.flood_maps import baseline, drawing_settings


def map_setting(key):
    """One key of the block, so that its other keys do not refit."""
    return lambda wildcards: getattr(PLAN.studies[wildcards.study].maps or Maps(), key)


def map_threads(wildcards):
    model = MAPPED[wildcards.study].case.model
    return min(1 + len(model.mesh().x) // 20_000, 16) if model.knows_mesh else 1


def coarse_runs_table(wildcards):
    """Nothing for a study without `coarse`."""
    has_any = PLAN.studies[wildcards.study].coarse
    return [f"results/{wildcards.study}/coarse_runs.csv"] if has_any else []


def runs_to_calibrate_on(wildcards):
    """Nothing for a Python model that is called directly."""
    results = PLAN.results(wildcards.study)
    wanted = "runs.csv", "coarse_runs.csv", "surrogate.nc"
    return [path for path in results if Path(path).name in wanted]


def drawn_with(keys):
    """Only these keys and their files, so that the others redraw nothing."""
    return lambda wildcards: drawing_settings(PLAN.studies[wildcards.study].maps or Maps(), keys)


def baseline_maps(wildcards):
    other = baseline(MAPPED, wildcards.study)
    return [f"results/{other}/hazard_{name}.nc" for name in ("maps", "map_draws") if other]


def difference_map(wildcards):
    has_one = baseline(MAPPED, wildcards.study)
    return [f"results/{wildcards.study}/hazard_difference.nc"] if has_one else []


def hazard_table(wildcards):
    return [f"results/{wildcards.study}/hazard.csv"] if wildcards.study in WITH_HAZARD else []
