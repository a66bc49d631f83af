"""One study's return levels less another's: what an allowance or a raised dyke changes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from overbank.report import phrases
from overbank.report.results import StudyResults
from overbank.report.section import Section
from overbank.report.sections.hazard import period_axis
from overbank.report.style import COLOURS, legend, panels
from overbank.report.words import in_years
from overbank.tables import read_result

MOST_OUTPUTS, MOST_FINDINGS, MOST_PERIODS = 4, 6, 6
Pair = tuple[StudyResults, StudyResults]  # a baseline, and the study that is set against it


def compare_hazards(
    pairs: Sequence[Pair], changes: Mapping[str, str], folder: Path, section: Section
) -> list[str]:
    """`changes` says what differs in each study. Returns the two studies of the first finding."""
    pairs = [pair for pair in pairs if all(results.has("hazard.csv") for results in pair)]
    if not (pairs and (path := folder / "hazard_differences.csv").exists()):
        return []
    table = read_result(path, ["study", "baseline", "output"])
    table, lines = table[table["law"] == "dependent"], []
    told: list[str] = []
    for base, other in pairs:
        names = [base.study.name, other.study.name]
        rows = table[(table["baseline"] == names[0]) & (table["study"] == names[1])]
        by_output = [rows[rows["output"] == name] for name in base.featured[:MOST_OUTPUTS]]
        lines += [_line(base, other, own) for own in by_output if len(own)]
        usable = (own[own["reliable"] & (own["statistic"] == "level")] for own in by_output)
        rarest = [own.iloc[-1] for own in usable if len(own)]
        # A raised dyke may leave the river's level alone, so an output that plainly changes leads.
        rarest.sort(key=lambda row: abs(row.value) <= row.high - row.low)
        if rarest and len(section.findings) < MOST_FINDINGS:
            section.finding(*_finding(base, other, rarest[0], changes[names[1]]))
            told = told or names
    if lines:
        _draw(list({of.study.name: of for pair in pairs for of in pair}.values()), section)
        interval = phrases.level(pairs[0][0].study.analysis.interval)
        section.table(
            pd.DataFrame(lines).fillna("–"),
            f"Differences between studies, with their {interval} intervals. The error of a record "
            "that both share largely cancels, so a difference can be clear where their bands "
            "overlap.",
        )
    return told


def _finding(base: StudyResults, other: StudyResults, row: Any, changes: str) -> tuple[str, str]:
    name = row["output"]
    what = phrases.level_name(base, name, row["return_period"])
    if is_lower := row.high < 0:
        row = row.copy()
        row[["value", "low", "high"]] = -row.value, -row.high, -row.low
    value, low, high = base.with_interval(name, row)
    where = f"In {other.the_study}" + (f" ({changes})" if changes else "")
    if row.low > 0:
        change = f"is {value} {'lower' if is_lower else 'higher'} than in {base.the_study}"
    else:
        change = f"is not clearly different from that in {base.the_study}"
    return f"{where}, {what} {change}", f"({phrases.interval(base, low, high)})."


def _line(base: StudyResults, other: StudyResults, rows: pd.DataFrame) -> dict[str, str]:
    name, analysis = rows["output"].iloc[0], base.study.analysis
    periods = phrases.spread_over(analysis.return_periods, MOST_PERIODS)
    line = {"Studies": f"{other.called} less {base.called}", "Output": base.row_label(name)}
    for row in rows.itertuples():
        if row.return_period in periods:
            line[in_years([row.return_period])] = base.estimate(name, row)
        elif row.statistic == "yearly_mean" and not base.variable(name):
            line["Yearly mean"] = base.estimate(name, row)
    return line


def _draw(studies: Sequence[StudyResults], section: Section) -> None:
    names = studies[0].featured[:MOST_OUTPUTS]
    figure, axes = panels(len(names), 2, 2.4 if len(names) < 3 else 1.8, full_width=True)
    for results, colour in zip(studies, COLOURS, strict=False):
        curves = results.table("hazard_curve.csv", ["output"])
        for panel, name in zip(axes, names, strict=True):
            own = curves[(curves["output"] == name) & (curves["law"] == "dependent")]
            periods = own["return_period"]
            panel.plot(periods, own["value"], color=colour, label=results.called)
            panel.fill_between(periods, own["low"], own["high"], color=colour, alpha=0.15, lw=0)
    for panel, name in zip(axes, names, strict=True):
        period_axis(panel)
        panel.set_title(studies[0].label(name))
    legend(figure, axes)
    section.figure(figure, "hazard_by_study", "The hazard curve of each study, with its band.")
