"""The probability of each yes-or-no outcome."""

from typing import Any

import numpy as np
import pandas as pd

from overbank.report import phrases
from overbank.report.charts import law_style, name_rows, offsets, probability_axis
from overbank.report.phrases import chances, years
from overbank.report.results import StudyResults, marked
from overbank.report.section import Cover, Section
from overbank.report.style import LAW_COLOURS, legend, new_figure

MOST_FINDINGS, MOST_DRAWN = 4, 30


def build(results: StudyResults, section: Section) -> None:
    if (events := results.events).empty:
        return
    phrases.warn_of_cautions(results, section, events, "event", "event probabilities")
    rows = {(row.event, row.law): row for row in events.itertuples()}
    names = list(results.study.events)
    if len(names) > MOST_FINDINGS:
        names.sort(key=lambda name: -rows[name, "dependent"].value)
    usable = [name for name in names if rows[name, "dependent"].reliable]
    for name in usable[:MOST_FINDINGS]:
        _finding(results, section, rows[name, "independent"], rows[name, "dependent"])
    with section.annex(bool(results.outputs)):
        _draw(results, section, names[:MOST_DRAWN])
    section.table(
        pd.DataFrame(_line(results, name, rows) for name in names),
        "Probabilities per flood, with their intervals.",
    )


def _finding(results: StudyResults, section: Section, free: Any, stated: Any) -> None:
    event, what = results.study.events[stated.event], results.event(stated.event)
    if not event.label:
        what += f" ({phrases.condition(results, event)})"
    value, low, high = chances(stated)
    notes = [phrases.interval(results, low, high)]
    if results.study.analysis.floods_per_year and stated.value:
        notes.append(f"about once in {years(stated.return_period)}")
    if len(results.laws) > 1 and free.reliable:
        notes.append(f"{chances(free)[0]} with independent inputs")
    value = value if stated.value else f"under {high}"
    section.finding(f"The probability of {what} is {value} per flood", f"({'; '.join(notes)}).")


def _draw(results: StudyResults, section: Section, names: list[str]) -> None:
    figure = new_figure(0.85 + 0.3 * len(names))
    panel = figure.subplots()
    events = results.events[results.events["event"].isin(names)]
    for law, offset in zip(results.laws, offsets(len(results.laws), 0.6), strict=True):
        rows = events[events["law"] == law].set_index("event").loc[names]
        at = np.arange(len(names)) + offset
        panel.hlines(at, rows["low"], rows["high"], LAW_COLOURS[law], linewidth=1.5)
        panel.plot(rows["value"], at, "o", markersize=4.5, **law_style(law, results.laws))
        doubted = ~rows["reliable"].to_numpy(bool)
        panel.plot(rows["value"][doubted], at[doubted], "o", color="white", markersize=2.5)
    probability_axis(panel, events)
    doubts = results.doubted_events
    name_rows(panel, [marked(results.event(name, first=True), name in doubts) for name in names])
    legend(figure, [panel])
    caption = "The probability of each event, with its interval. A hollow dot is not reliable."
    section.figure(figure, "events", caption, Cover.OTHER)


def _line(results: StudyResults, name: str, rows: dict[tuple[str, str], Any]) -> dict[str, Any]:
    line = {
        "Event": results.event(name, first=True),
        "When": phrases.condition(results, results.study.events[name]),
    }
    for law in results.laws:
        heading = f"{law.capitalize()} inputs" if len(results.laws) > 1 else "Probability"
        line[heading] = phrases.estimate(rows[name, law], chances(rows[name, law]))
    stated = rows[name, "dependent"]
    if results.study.analysis.floods_per_year:
        ends = (years(stated.return_period_low), years(stated.return_period_high))
        period = marked(years(stated.return_period), not stated.reliable)
        line["Return period"] = f"{period}\n{' to '.join(ends)}"
    return line | {"Runs with it": stated.runs}
