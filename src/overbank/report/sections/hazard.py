"""The value of each output for each return period, with its band, and the means per year."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from overbank.report import phrases
from overbank.report.results import StudyResults, marked
from overbank.report.section import Cover, Section
from overbank.report.style import BLUE, INK, SKY, legend, log_scale, panels
from overbank.report.words import axis_label, in_years, percent

MOST_CURVES = 4
LETTER_SHARE = 0.027  # of a panel's width, for a bold digit


def build(results: StudyResults, section: Section) -> None:
    if (levels := results.hazard).empty:
        return
    phrases.warn_of_cautions(results, section, levels, "output", "return levels")
    stated, interval = levels[levels["law"] == "dependent"], results.study.analysis.interval
    _dependence(results, section)
    section.figure(
        _curves(results, stated),
        "hazard",
        "The value that is passed once in so many years, on average. The band holds the true value "
        f"with a probability of {phrases.level(interval)}."
        + ("" if stated["reliable"].all() else " A hollow dot must not be used."),
        Cover.HAZARD_CURVE,
    )
    caption = f"Return levels, with their {phrases.level(interval)} intervals."
    if results.has_law_error:
        caption += " The last column is the share of the interval's variance that more runs leave."
    section.table(_table(results, stated[stated["output"].isin(results.featured)]), caption, False)
    _yearly_means(results, section)
    with section.annex():
        if results.many_outputs:
            section.table(_table(results, stated), "The return levels of every output.")
        if len(results.laws) > 1:
            free = levels[levels["law"] == "independent"]
            section.table(_table(results, free), "The return levels with independent inputs.")


def _dependence(results: StudyResults, section: Section) -> None:
    """Said of the first output, at the longest return period, that it clearly moves."""
    rows = {(r.output, r.law, r.return_period): r for r in results.hazard.itertuples()}
    for name in results.featured if len(results.laws) > 1 else ():
        for period in results.study.analysis.return_periods[::-1]:
            free, stated = (rows[name, law, period] for law in results.laws)
            if verb := phrases.direction(free, stated):
                before, after = results.side_by_side(name, free, stated)
                what = phrases.level_name(results, name, period)
                section.finding(f"Dependence {verb} {what} from {before} to {after}.")
                return


def _curves(results: StudyResults, levels: pd.DataFrame) -> Figure:
    curves, names = results.table("hazard_curve.csv", ["output"]), results.featured[:MOST_CURVES]
    figure, axes = panels(len(names), 2, 3.6 if len(names) < 3 else 1.9, full_width=True)
    band = f"{phrases.level(results.study.analysis.interval)} interval"
    for panel, name in zip(axes, names, strict=True):
        curve = curves[(curves["output"] == name) & (curves["law"] == "dependent")]
        periods = curve["return_period"]
        panel.plot(periods, curve["value"], color=BLUE, lw=1.8, label="best estimate")
        panel.fill_between(
            periods, curve["low"], curve["high"], color=SKY, alpha=0.3, lw=0, label=band
        )
        panel.plot(periods, curve["mean_hazard"], "--", color=INK, lw=0.8, label="mean hazard")
        period_axis(panel)
        panel.set_title(results.label(name))
        _mark_levels(results, panel, levels[levels["output"] == name])
    legend(figure, axes)
    return figure


def period_axis(panel: Axes) -> None:
    log_scale(panel, "x")
    panel.set_xlabel("Return period (years)")
    panel.margins(0.03, 0.12)
    panel.grid()


def _mark_levels(results: StudyResults, panel: Axes, rows: pd.DataFrame) -> None:
    """A reliable value is written by its dot where there is room, clear of the curves."""
    texts = [results.digits(row.output, row.value, row) for row in rows.itertuples()]
    left, right = np.log10(panel.get_xlim())
    room = LETTER_SHARE * (max(map(len, texts)) + 1) * (right - left)  # in decades
    panel.set_xlim(right=10 ** max(right, np.log10(rows["return_period"].max()) + 1.2 * room))
    falls, last = rows["output"].iloc[0] in results.study.analysis.minima, np.inf
    for row, text in zip(rows[::-1].itertuples(), texts[::-1], strict=True):
        at, fill = (row.return_period, row.value), BLUE if row.reliable else "white"
        panel.plot(*at, "o", color=BLUE, mfc=fill, ms=5, zorder=4)
        if row.reliable and last - np.log10(row.return_period) > 1.2 * room:
            offset, last = (3, 4 if falls else -10), np.log10(row.return_period)
            panel.annotate(text, at, offset, textcoords="offset points", weight="bold")


def _table(results: StudyResults, rows: pd.DataFrame) -> pd.DataFrame:
    lines = []
    for row in rows.itertuples():
        ends = row.value, row.low, row.high, row.mean_hazard
        value, low, high, mean = (results.digits(row.output, end, row) for end in ends)
        lines.append(
            {
                "Output": results.row_label(row.output),
                "Return period": in_years([row.return_period]),
                "Value": marked(value, not row.reliable),
                "Interval": f"{low} to {high}",
                "Mean hazard": marked(mean, not row.reliable),
            }
            | (
                {"From the laws": percent(min(row.from_laws, 0.99))}
                if results.has_law_error
                else {}
            )
        )
    table = pd.DataFrame(lines)
    return table.assign(Output=table["Output"].mask(table["Output"].duplicated(), ""))


def _yearly_means(results: StudyResults, section: Section) -> None:
    """A sum over a year's floods means something for a damage, but not for a depth."""
    rate, rows = (
        results.study.analysis.floods_per_year,
        results.table("yearly_means.csv", ["output", "caution"]),
    )
    if rows.empty:
        return
    adds_up = [name for name in results.outputs if rate == 1 or not results.variable(name)]
    rows = rows[(rows["law"] == "dependent") & rows["output"].isin(adds_up)]
    if rows.empty:
        return
    table = pd.DataFrame(
        {
            "Output": axis_label(results.named(row.output, first=True), results.unit(row.output)),
            "Mean per year": results.estimate(row.output, row),
            "Averaged over its errors": marked(
                results.digits(row.output, row.mean, row), not row.reliable
            ),
        }
        for row in rows.itertuples()
    )
    meaning = (
        "the mean of each year's largest flood"
        if rate == 1
        else f"{rate:g} floods a year times the mean of one, which has a meaning only for an "
        "output that adds up"
    )
    with section.annex(all(map(results.variable, rows["output"]))):
        phrases.warn_of_cautions(results, section, rows, "output", "yearly means")
        section.table(
            table, f"Yearly means: {meaning}. For a damage, it is the expected annual damage."
        )
