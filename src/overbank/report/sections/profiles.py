"""The water's level along each line, over the bed and the banks."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from overbank.report import phrases
from overbank.report.results import DAGGER, StudyResults, marked
from overbank.report.section import Section
from overbank.report.style import GREEN, INK, ORANGE, legend, new_figure
from overbank.report.words import period_name

MOST_IN_BODY, MOST_PROFILES, MOST_PERIODS = 2, 8, 3
BED = "#d9d5cc"


def build(results: StudyResults, section: Section) -> None:
    if (rows := results.table("profiles.csv", ["profile"])).empty:
        return
    profiles, interval = list(rows.groupby("profile", sort=False)), results.study.analysis.interval
    for index, (name, own) in enumerate(profiles[:MOST_PROFILES], 1):
        with section.annex(index > MOST_IN_BODY):
            section.figure(
                _draw(own),
                f"profile_{index}",
                f"The highest water level along {name}, with its {phrases.level(interval)} "
                "interval. Left and right are as seen along the line."
                + ("" if own["reliable"].all() else f" Do not use a line marked {DAGGER}."),
            )
    if len(profiles) > MOST_PROFILES:
        section.text(f"Of the {len(profiles)} lines in profiles.csv, {MOST_PROFILES} are drawn.")


def _draw(rows: pd.DataFrame) -> Figure:
    figure = new_figure(3.0)
    panel = figure.subplots()
    periods = phrases.spread_over(sorted(rows["return_period"].unique()), MOST_PERIODS)
    colours = mpl.colormaps["Blues"](np.linspace(1, 0.5, len(periods)))[::-1]
    for period, colour in zip(periods, colours, strict=True):
        own = rows[rows["return_period"] == period]
        along, label = own["distance"], marked(period_name(period), not own["reliable"].all())
        panel.plot(along, own["level"], color=colour, label=label)
        # The low end is the bed itself where the ground may stay dry.
        low = own["low"].fillna(own["bed"])
        panel.fill_between(along, low, own["high"], color=colour, alpha=0.18, lw=0)
    for side, colour in (("left", GREEN), ("right", ORANGE)):
        if own[f"{side}_bank"].notna().any():
            panel.plot(along, own[f"{side}_bank"], "--", color=colour, lw=1, label=f"{side} bank")
    panel.plot(along, own["bed"], color=INK, lw=0.8, label="bed")
    # A wild bound runs off the top, so that it does not flatten the rest.
    lines = rows[["level", "bed", "left_bank", "right_bank"]].to_numpy(float)
    lowest, highest = np.nanmin(lines), np.nanmax(lines)
    rise = (highest - lowest) or 1.0
    top = np.fmin(np.fmax(rows["high"].max(), highest), highest + rise) + 0.05 * rise
    bottom = lowest - 0.05 * rise
    panel.fill_between(along, bottom, own["bed"], color=BED, lw=0)
    panel.set(xlabel="Distance along the line (m)", ylabel="Level (m)", ylim=(bottom, top))
    panel.set_xmargin(0)
    panel.grid(axis="y")
    legend(figure, [panel])
    return figure
