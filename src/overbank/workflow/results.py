"""Which files a study gets in results/."""

from overbank.campaign.flood_maps import has_flood_maps
from overbank.campaign.study_plan import StudyPlan


def result_files(plan: StudyPlan) -> list[str]:
    study = plan.study
    files = ["runs.csv"] if plan.has_runs else []
    files += ["coarse_runs.csv"] if plan.coarse else []
    only_series = all(output.series for output in study.outputs.values())
    if plan.is_analysed and (plan.has_series or not only_series):
        files += ["surrogate.nc", "validation.csv", "predictions.csv"]
        files += ["quantiles.csv", "events.csv", "samples.nc", "laws.csv", "outside.csv"]
        files += ["accuracy.csv", "indices.csv", "group_indices.csv", "rankings.csv"]
        files += ["coarse.csv"] if plan.coarse else []
    if plan.has_hazard:
        files += ["hazard.csv", "hazard_curve.csv", "yearly_means.csv", "hazard_draws.nc"]
        files += ["aimed_levels.csv", "aimed_means.csv", "aimed_floods.csv"]
        files += ["design_floods.csv", "hazard_importance.csv"]
    if plan.is_analysed and study.events:
        files += ["importance.csv", "importance_scores.csv", "importance_parts.csv"]
    if plan.is_analysed and study.maps:
        files += ["maps.nc", "maps.slf"]
    if plan.has_series:
        files += ["series.nc"]
    if has_flood_maps(plan):
        files += ["hazard_maps.nc", "hazard_maps.slf", "hazard_map_checks.csv", "gis/extents.gpkg"]
        files += ["profiles.csv"] if study.maps and study.maps.profiles else []
    if study.observed:
        files += ["posterior.csv", "posterior_samples.csv", "chains.nc", "fit.csv"]
    return files
