"""Where the water goes, how likely that is, what drives it, and how far to trust the maps."""

import json

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize

from overbank.report import phrases
from overbank.report.results import StudyResults
from overbank.report.section import Cover, Section
from overbank.report.sections.maps_figures import change_scale, top_of_scale, water_scale
from overbank.report.sections.maps_file import MapFile, metres
from overbank.report.words import counted, fixed, listed, number, percent, with_unit
from overbank.spatial.banks import water_at

METHODS = {
    "outer_product": "the outer-product emulator",
    "subemulators": "one subemulator per location",
    "reduced_basis": "subemulators on a reduced basis",
}
MOST_DEPTHS = 3
SMALL, SMALLEST = (
    0.02,
    1e-4,
)  # probabilities: one that needs a logarithmic scale, and that scale's end


def build(results: StudyResults, section: Section) -> None:
    if not results.has("maps.nc"):
        return
    maps = MapFile(results)
    if not maps["wet_runs"].any():
        section.text("No run wets any node of the mesh, so there is nothing to map.")
        return
    if maps.doubt and not results.has("hazard_maps.nc"):  # or else that section has said it
        section.warning("Do not use the maps.", maps.doubt)
    _quantiles(results, section, maps)
    _probabilities(results, section, maps)
    _leaders(results, section, maps)
    with section.annex():
        section.text(
            "The maps are of the greatest depth during a flood, and are framed on where it varies "
            "most. The files maps.nc and maps.slf hold every layer over the whole mesh."
        )
        _errors(section, maps)
        _agreement(results, section, maps)


def describe_method(attributes: dict, unit: str) -> str:
    scores = json.loads(attributes["cross_validation"])
    listing = listed(f"{with_unit(number(v), unit)} for {METHODS[k]}" for k, v in scores.items())
    text = (
        f"The method is {METHODS[attributes['method']]}. With each run's regime known, the RMSE "
        f"by cross-validation is {listing}."
    )
    if len(scores) > 1:
        text += " The choice goes by the mean absolute error, so it need not have the least RMSE."
    coarse = json.loads(attributes.get("coarse", "{}"))
    if coarse.get("weight"):
        alone, both = (
            with_unit(number(coarse[key], 2), unit) for key in ("fine_alone", "corrected")
        )
        text += (
            f" The coarse runs, once corrected, have a weight of {percent(coarse['weight'])}: "
            f"their RMSE on the fine runs is {both}, against {alone} for the fine runs alone."
        )
    elif coarse:
        text += " The coarse runs did not help here, and are left out."
    return text


def _hectares(area: float) -> str:
    return with_unit(number(area / 1e4, 2), "ha")


def _quantiles(results: StudyResults, section: Section, maps: MapFile) -> None:
    quantiles = maps.by("probability")
    high, median = (min(quantiles, key=lambda p: abs(p - aim)) for aim in (0.95, 0.5))
    scale = water_scale(maps.canvas.in_view(quantiles[high]))
    for probability, name in {median: "map_median", high: "map_quantiles"}.items():
        what = f"depth that is exceeded in {phrases.how_often(probability)}"
        is_for_cover = probability == high and not (maps.doubt or maps.canvas.is_strip)
        with section.annex(probability != high):
            section.figure(
                maps.canvas.scalars(quantiles[probability], f"The {what}", "Depth (m)", scale),
                name,
                f"The {what} (its {phrases.level(probability)} quantile), place by place: no "
                "single flood need look like this. Grey ground stays dry.",
                Cover.DEPTH_MAP if is_for_cover else None,
            )
    if len(results.laws) > 1:
        what = f"the {phrases.level(high)} quantile"
        change = maps.by("probability", "difference")[high]
        _difference(section, maps, change, what, "quantiles", "Change (m)")


def _probability_scale(maps: MapFile, chances: np.ndarray) -> ScalarMappable:
    """Logarithmic if a tenth of the ground that may flood has a small probability."""
    ground = maps.areas * (chances > 0)
    if ground @ (chances < SMALL) <= 0.1 * ground.sum():
        return ScalarMappable(Normalize(0, 1), "viridis_r")
    lowest = 10 ** np.floor(np.log10(max(chances[chances > 0].min(), SMALLEST)))
    return ScalarMappable(LogNorm(lowest, 1), "viridis_r")


def _probabilities(results: StudyResults, section: Section, maps: MapFile) -> None:
    over = {law: maps.by("depth", law) for law in results.laws}
    depths = phrases.spread_over(list(over["dependent"]), MOST_DEPTHS)
    main = depths[len(depths) // 2]
    for index, depth in enumerate(sorted(depths, key=lambda depth: depth != main), 1):
        chances = over["dependent"][depth]
        scale = _probability_scale(maps, chances)
        title = f"The probability of more than {depth:g} m of water"
        with section.annex(depth != main):
            section.figure(
                maps.canvas.scalars(chances, title, "Probability per flood", scale),
                "map_probabilities" if depth == main else f"map_probabilities_{index}",
                f"The probability that one flood passes a depth of {depth:g} m"
                + (", on a logarithmic scale." if isinstance(scale.norm, LogNorm) else "."),
            )
    if len(results.laws) > 1:
        what, change = f"the probability of {main:g} m", maps.by("depth", "difference")[main]
        _difference(section, maps, change, what, "probabilities", "Change in probability")

    areas = {law: {d: maps.areas @ chance for d, chance in over[law].items()} for law in over}
    table = {"Depth (m)": [f"{depth:g}" for depth in over["dependent"]]}
    for law, own in areas.items():
        heading = f"Mean area (ha), {law}" if len(areas) > 1 else "Mean area (ha)"
        table[heading] = [number(area / 1e4) for area in own.values()]
    with section.annex():
        caption = "The area under more than each depth, on average over floods."
        section.table(pd.DataFrame(table), caption)
    if not maps.doubt:
        free = _hectares(areas[results.laws[0]][main])
        compared = f" Independent inputs would give {free}." if len(results.laws) > 1 else ""
        section.finding(
            f"A flood puts {_hectares(areas['dependent'][main])} under more than {main:g} m of "
            "water, on average.",
            f"That counts the river, in a mesh of {_hectares(maps.areas.sum())}.{compared}",
            minor=True,
        )


def _difference(
    section: Section, maps: MapFile, change: np.ndarray, what: str, name: str, label: str
) -> None:
    top = max(0.05, top_of_scale(maps.canvas.in_view(change)))
    with section.annex():
        section.figure(
            maps.canvas.scalars(
                change, f"What dependence does to {what}", label, change_scale(top)
            ),
            f"map_{name}_difference",
            f"Dependent less independent inputs: dependence raises {what} where the map is red.",
        )


def _leaders(results: StudyResults, section: Section, maps: MapFile) -> None:
    if np.isnan(leader := maps["leading_input_dependent"]).all() or len(results.inputs) < 2:
        return
    names = [results.named(name, first=True) for name in results.inputs]
    caption = "The input with the largest Shapley effect on the depth at each node."
    if len(results.laws) > 1:
        caption += " With dependent inputs, an effect may be borrowed from another input."
    led = pd.Series(maps.areas).groupby(leader).sum()
    with section.annex(led.max() > 0.9 * led.sum()):  # one sentence then says as much
        figure = maps.canvas.leaders(leader, "The leading input", names)
        section.figure(figure, "map_leading_input", caption)
    if not maps.doubt:
        ground = maps.areas * (leader == led.idxmax())
        kept = ground @ (maps[f"leading_input_{results.laws[0]}"] == leader) / ground.sum()
        section.finding(
            f"{names[int(led.idxmax()) - 1]} has the largest share of the depth's "
            f"variance over {percent(led.max() / led.sum())} of the ground where it varies.",
            ""
            if kept > 0.5
            else "On most of that ground it leads only through dependence, so it may be no cause.",
            minor=True,
        )


def _errors(section: Section, maps: MapFile) -> None:
    layers = {"error": ("The expected error", maps["error_dependent"])}
    if checks := maps.data.attrs["check_runs"]:
        title = f"The error against {counted(checks, 'checking run')}"
        layers["check_error"] = title, maps["check_error"]
    top = max(top_of_scale(maps.canvas.in_view(values)) for _, values in layers.values())
    scale = ScalarMappable(Normalize(0, top or 1), "YlOrBr")
    for name, (title, values) in layers.items():
        typical = maps.typical("error_dependent" if name == "error" else name)
        section.figure(
            maps.canvas.scalars(values, title, "RMSE (m)", scale),
            f"map_{name}",
            "The emulator's error on the depth of one flood, doubt on its regime included. Over "
            f"wet ground it is {metres(typical)}.",
        )
    section.text(describe_method(maps.data.attrs, "m"))


def _agreement(results: StudyResults, section: Section, maps: MapFile) -> None:
    """The map and the points have surrogates of their own, so each checks the other."""
    table = at_points(results, maps)
    if table.empty:
        return
    wet_depth = maps.data.attrs["wet_depth"]
    inside = table["map"].between(table["low"] - wet_depth, table["high"] + wet_depth)
    shown = {
        "Output": table["output"].map(results.named),
        "Inputs": table["law"],
        "Quantile": table["probability"].map(phrases.level),
        "Map (m)": table["map"].map(fixed),
        "Point (m)": [results.estimate(row.output, row) for row in table.itertuples()],
        "Agree": np.where(inside, "yes", "no"),
    }
    caption = (
        f"The map against the results at the points: {inside.sum()} of {len(table)} quantiles lie "
        "within the point's interval, give or take the depth that counts as dry. Where they "
        "differ, use the point's."
    )
    section.table(pd.DataFrame(shown), caption, folded=True)


def at_points(results: StudyResults, maps: MapFile) -> pd.DataFrame:
    """The rows of quantiles.csv that the map has too, with its value."""
    layers, rows = {law: maps.by("probability", law) for law in results.laws}, []
    for row in results.quantiles.to_dict("records"):
        output, layer = results.study.outputs[row["output"]], layers.get(row["law"], {})
        if output.at and results.variable(row["output"]) == "depth" and row["probability"] in layer:
            nodes, weights = maps.mesh.locate(*output.at)
            depths = layer[row["probability"]][nodes]
            value = float(water_at(weights, maps.mesh.bed[nodes] + depths, depths).depth)
            rows.append(row | {"map": value})
    return pd.DataFrame(rows)
