"""The maps of each return period, drawn from the rasters that the client gets."""

import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize

from overbank.config.maps import ENDS, map_name
from overbank.report import phrases
from overbank.report.results import DAGGER, StudyResults, marked
from overbank.report.section import Cover, Section
from overbank.report.sections.hazard_rasters import Rasters
from overbank.report.sections.maps_figures import change_scale, top_of_scale, water_scale
from overbank.report.sections.maps_file import MapFile
from overbank.report.words import capitalised, in_years, listed, percent, period_name, to_width

MOST_PERIODS = 3
MUCH_CUT_OFF = 0.02  # of the flooded area, as in the log of the rasters
NOT_ONE_FLOOD = "Each place has its own rare floods, so this is not the map of any one flood."


def build(results: StudyResults, section: Section) -> None:
    if not results.has("hazard_maps.nc"):
        return
    rasters = Rasters(results)
    if not rasters.is_wet:
        section.text("No ground is flooded at any return period, so there is nothing to map.")
        return
    periods, supported = rasters.maps.periods, _supported(results, section, rasters)
    main = (supported or periods)[-1]
    titles = {T: marked(f"Once in {in_years([T])}", T not in supported) for T in periods}
    _areas(results, section, rasters, supported)
    _depths(results, section, rasters, titles, main, bool(supported))
    _flooding(section, rasters, len(supported) < len(periods))
    _change(section, rasters, main, main not in supported)
    with section.annex():
        _level_and_speed(section, rasters, titles[main], main)
        _checks(results, section)


def _supported(results: StudyResults, section: Section, rasters: Rasters) -> list[float]:
    """The return periods whose maps may be used. A warning says why the others may not."""
    if results.has("maps.nc") and (doubt := MapFile(results).doubt):
        section.warning("Do not use the maps.", doubt)
        return []
    periods = rasters.maps.periods
    if doubted := [T for T in periods if rasters.maps.caution(T)]:
        # A caution starts with what holds everywhere. The table has the rest, point by point.
        everywhere = re.split("(?:^|; )at ", rasters.maps.caution(doubted[-1]))[0]
        causes = [f"{capitalised(everywhere)}."] if everywhere else []
        if len(rows := _at_points(results)):
            rows = rows.dropna(subset="caution")
            causes += phrases.causes_of(rows["caution"], rows["output"].map(results.the))
        section.warning(
            f"Do not use the maps for {in_years(doubted)}, marked {DAGGER}.",
            " ".join(causes[: phrases.MOST_CAUTIONS]),
            minor=periods[-1] not in doubted,  # or else page one lacks the map that it should have
        )
    return [T for T in periods if T not in doubted]


def _depths(
    results: StudyResults,
    section: Section,
    rasters: Rasters,
    titles: dict[float, str],
    main: float,
    trusted: bool,
) -> None:
    """All share one scale of colours, so that they can be compared."""
    scale = water_scale(*(rasters.values(map_name("depth", main, e)) for e in ("value", "high")))
    for period in sorted({*phrases.spread_over(list(titles), MOST_PERIODS), main}):
        name, is_main = map_name("depth", period), period == main
        with section.annex(period not in (main, min(titles))):
            section.figure(
                rasters.draw(name, f"{titles[period]}: depth of water", "Depth (m)", scale),
                name,
                f"The depth that is reached once in {in_years([period])}; grey ground stays dry."
                + (f" {NOT_ONE_FLOOD}" if is_main else ""),
                Cover.FLOOD_MAP if is_main and trusted and not rasters.canvas.is_strip else None,
            )
    interval = phrases.level(results.study.analysis.interval)
    for end, side in (("low", "at least"), ("high", "at most")):
        name = map_name("depth", main, end)
        section.figure(
            rasters.draw(name, f"{titles[main]}: {side} this deep", "Depth (m)", scale),
            name,
            f"The {end} end of the {interval} interval of the {period_name(main)} depth, place by "
            "place.",
        )


def _flooding(section: Section, rasters: Rasters, doubted: bool) -> None:
    longest = rasters.maps.periods[-1]
    shortest = min(1 / rasters.maps.facts["floods_per_year"], longest / 10)
    scale = ScalarMappable(LogNorm(10 ** np.floor(np.log10(shortest)), longest), "viridis")
    name = map_name("flooding_return_period", None)
    title = marked("How often the ground floods", doubted)
    section.figure(
        rasters.draw(name, title, "Years between floods", scale),
        name,
        "The return period of flooding, on a logarithmic scale. Grey ground floods less than once "
        f"in {in_years([longest])}, if ever.",
    )


def _change(section: Section, rasters: Rasters, period: float, doubted: bool) -> None:
    if not rasters.has(name := map_name("depth_change", period)):
        return
    tags = rasters.tags(name)
    other, caution = tags.get("against", "the first study"), tags.get("caution", "")
    if caution and not doubted:
        section.warning(
            f"Do not use the map of the change from {other}, marked {DAGGER}.",
            f"{capitalised(caution)}.",
            minor=True,
        )
    title = marked(f"Once in {in_years([period])}", doubted or bool(caution))
    scale = change_scale(max(top_of_scale(rasters.values(name)), 0.01))
    section.figure(
        rasters.draw(name, f"{title}: change from {other}", "Change in depth (m)", scale),
        name,
        f"The {period_name(period)} depth in this study, less that in {other}. It is deeper here "
        "where the map is red.",
    )


def _level_and_speed(section: Section, rasters: Rasters, title: str, period: float) -> None:
    for variable, words, unit, colours in (
        ("level", "water level", "m", "viridis"),
        ("speed", "speed", "m/s", "plasma_r"),
    ):
        name = map_name(variable, period)
        if rasters.has(name) and len(values := rasters.values(name)):
            low = float(np.quantile(values, 0.005)) if variable == "level" else 0
            scale = ScalarMappable(Normalize(low, low + (top_of_scale(values - low) or 1)), colours)
            section.figure(
                rasters.draw(name, f"{title}: {words}", f"{words.capitalize()} ({unit})", scale),
                name,
                f"The {words} that is reached once in {in_years([period])}, place by place.",
            )


def _at_points(results: StudyResults) -> pd.DataFrame:
    return results.table("hazard_map_checks.csv", ["output", "caution"])


def _checks(results: StudyResults, section: Section) -> None:
    """The maps and the points have surrogates of their own, so each checks the other."""
    if (rows := _at_points(results)).empty:
        return
    lines = []
    for row in rows.itertuples():
        ends = row.value, row.low, row.high, row.map, row.map_low, row.map_high
        said = [results.digits(row.output, end, row) for end in ends]
        lines.append(
            {
                "Output": results.row_label(row.output),
                "Return period": in_years([row.return_period]),
                "Hazard curve": "{}\n{} to {}".format(*said[:3]),
                "Map": "{}\n{} to {}".format(marked(said[3], not row.reliable), *said[4:]),
                "Agree": "yes" if row.agrees else "no",
            }
        )
    caption = (
        f"The maps against the hazard curves, at the points: {rows['agrees'].sum()} of {len(rows)} "
        "return levels agree."
    )
    section.table(pd.DataFrame(lines), caption, folded=True)


def _areas(
    results: StudyResults, section: Section, rasters: Rasters, supported: list[float]
) -> None:
    hectares = rasters.hectares("flooded")
    lines: dict[float, dict[str, Any]] = {}
    for period, row in hectares.iterrows():
        low, value, high = (to_width(row[end], *row[["low", "high", "value"]]) for end in ENDS)
        lines[period] = {
            "Return period": in_years([period]),
            "Flooded (ha)": marked(value, period not in supported),
            "With every place at its low bound": low,
            "At its high bound": high,
        }
    if supported:
        areas = (
            f"{lines[T]['Flooded (ha)']}\u00a0ha once in {in_years([T])}"
            for T in phrases.spread_over(supported, MOST_PERIODS)
        )
        section.finding(
            f"The water covers {listed(areas)}.",
            f"That counts the river. The folder results/{results.study.name}/gis holds these maps "
            "and the outlines of the floods, for a GIS.",
        )
    with section.annex():
        section.table(pd.DataFrame(lines.values()), "The flooded area, the river included.")
    cut_off = (rasters.hectares("cut_off")["value"] / hectares["value"]).replace(np.inf, np.nan)
    if cut_off.max() > MUCH_CUT_OFF:
        section.warning(
            "The terrain keeps dry some ground that lies below the flood: "
            f"{percent(cut_off.max())} of the flooded area.",
            "A terrain shows no culvert, so look at the layer cut_off of gis/extents.gpkg.",
        )
