"""Studies against each other: today's dyke and a raised one, say."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from overbank.report import phrases
from overbank.report.charts import name_rows, offsets, probability_axis, show_ranks
from overbank.report.hazard_comparison import compare_hazards
from overbank.report.phrases import chances
from overbank.report.rankings import event_rows, shapley_rows
from overbank.report.results import StudyResults, marked
from overbank.report.section import Section
from overbank.report.style import BLUE, COLOURS, INK, SKY, legend, new_figure, panels
from overbank.report.words import listed

MOST_OUTPUTS, MOST_EVENTS, MOST_FINDINGS = 4, 8, 6


def compare(studies: Sequence[StudyResults], folder: Path, section: Section) -> list[str]:
    """Under each study's own law. Returns the names of the two studies of the first finding."""
    studies = [results for results in studies if results.has("quantiles.csv")]
    if len(studies) < 2:
        return []
    quantiles = _stacked(studies, "output", [results.quantiles for results in studies])
    events = _stacked(studies, "event", [results.events for results in studies])
    shared = set(quantiles["output"])
    owners = {name: of for of in studies[::-1] for name in of.featured if name in shared}
    in_order = dict.fromkeys(name for of in studies for name in of.featured if name in shared)
    outputs = {name: owners[name] for name in list(in_order)[:MOST_OUTPUTS]}
    if not outputs and events.empty:
        return []

    pairs = [
        (min(studies[:at], key=lambda other: _distance(other, results)), results)
        for at, results in enumerate(studies[1:], 1)
    ]
    changes = {other.study.name: listed(_changes(base, other), 8) for base, other in pairs}
    lines = [(studies[0].called, "–", "–")]
    lines += [
        (other.called, base.called, changes[other.study.name] or "only its runs")
        for base, other in pairs
    ]
    section.table(
        pd.DataFrame(lines, columns=["Study", "Set against", "What differs"]), "The studies."
    )
    told = compare_hazards(pairs, changes, folder, section)
    has_hazard = any(base.has("hazard.csv") and other.has("hazard.csv") for base, other in pairs)
    with section.annex(has_hazard):  # whose subject is not the ordinary floods
        for base, other in pairs[:MOST_FINDINGS]:
            what = changes[other.study.name]
            if what and (clauses := _clauses(base, other, quantiles, events)):
                section.finding(
                    f"From {base.the_study} to {other.the_study} ({what}), {clauses[0]}.",
                    " ".join(f"T{clause[1:]}." for clause in clauses[1:]),
                )
                told = told or [base.study.name, other.study.name]
        if outputs:
            _draw_quantiles(section, quantiles, outputs)
    with section.annex(bool(outputs)):
        if len(events):
            _draw_events(studies, section, events)
    with section.annex():
        effects = _stacked(studies, "output", [shapley_rows(results) for results in studies])
        _draw_ranks(studies, section, effects, "output", list(outputs), "ranks_by_study")
        causes = _stacked(studies, "event", [event_rows(results) for results in studies])
        if len(causes):
            causes = causes[causes["method"] == "shapley"]
            names = list(causes["event"].unique())
            _draw_ranks(studies, section, causes, "event", names, "event_ranks_by_study")
    return told


def _stacked(studies: Sequence[StudyResults], key: str, tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The rows whose `key` is in two studies or more."""
    named = [
        table[table["law"] != "independent"].assign(study=results.called)
        for results, table in zip(studies, tables, strict=True)
        if len(table)
    ]
    if not named:
        return pd.DataFrame(columns=["study", key])
    rows = pd.concat(named, ignore_index=True)
    return rows[rows.groupby(key)["study"].transform("nunique") > 1]


def _changes(base: StudyResults, other: StudyResults) -> list[str]:
    def differing(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
        return [key for key in first | second if first.get(key) != second.get(key)]

    before, after = (of.study.model_dump(include={"inputs", "dependence"}) for of in (base, other))
    keys = differing(
        *(of.study.model.model_dump() if of.study.model else {} for of in (base, other))
    )
    changes = ["the model"] if "kind" in keys else [f"the model's {key}" for key in keys]
    for name in differing(before["inputs"], after["inputs"]):
        old, new = (laws["inputs"].get(name, {}) for laws in (before, after))
        if differing(old, new) == ["times"] and not old["times"]:
            changes.append(f"{other.named(name)} multiplied by {new['times']:g}")
        else:
            changes.append(f"the law of {other.named(name)}")
    changes += ["the dependence"] if before["dependence"] != after["dependence"] else []
    held = differing(base.study.fixed, other.study.fixed)
    for state, is_fixed in (("varying", False), ("fixed", True)):
        if names := [name for name in held if (name in other.study.fixed) == is_fixed]:
            changes.append(f"{listed(map(other.named, names), 4)} {state}")
    return changes


def _distance(base: StudyResults, other: StudyResults) -> tuple[int, int]:
    """The number of changes, and then of inputs that only one of the two holds fixed."""
    return len(_changes(base, other)), len(base.study.fixed.keys() ^ other.study.fixed.keys())


def _clauses(
    base: StudyResults, other: StudyResults, quantiles: pd.DataFrame, events: pd.DataFrame
) -> list[str]:
    names, probability = [base.called, other.called], phrases.headline_probability(base)

    def both(rows: pd.DataFrame) -> list[Any]:
        rows = rows[rows["study"].isin(names) & rows["reliable"].astype(bool)]
        return list(rows.itertuples()) if len(rows) == 2 else []

    clauses = []
    for output in base.featured[:MOST_OUTPUTS] if len(quantiles) else ():
        at = (quantiles["output"] == output) & (quantiles["probability"] == probability)
        if pair := both(quantiles[at]):
            what = phrases.quantile_name(base, output, probability)
            clauses = [_clause(f"the {what}", pair, base.side_by_side(output, *pair))]
            break
    for event in events["event"].unique()[:2]:
        if pair := both(events[events["event"] == event]):
            values = [chances(row)[0] for row in pair]
            clauses.append(_clause(f"the probability of {base.event(event)}", pair, values))
    return clauses


def _clause(what: str, pair: list[Any], values: list[str]) -> str:
    if verb := phrases.direction(*pair):
        return f"{what} {'rises' if verb == 'raises' else 'falls'} from {values[0]} to {values[1]}"
    return f"{what} does not clearly change ({values[0]}, then {values[1]})"


def _draw_quantiles(section: Section, rows: pd.DataFrame, outputs: dict[str, StudyResults]) -> None:
    names = list(rows["study"].unique())
    probability = phrases.headline_probability(next(iter(outputs.values())))
    figure, axes = panels(len(outputs), 2, 0.5 + 0.24 * len(names))
    for panel, (output, owner) in zip(axes, outputs.items(), strict=True):
        own = rows[rows["output"] == output]
        values = own.pivot(index="study", columns="probability", values="value").reindex(names)
        top = own[own["probability"] == probability].set_index("study").reindex(names)
        at, ends = np.arange(len(names)), values.columns[[0, -1]]
        span = " to ".join(map(phrases.level, ends))
        panel.hlines(at, values[ends[0]], values[ends[1]], SKY, lw=7, alpha=0.45, label=span)
        if 0.5 in values:
            panel.plot(values[0.5], at, "|", color=INK, markersize=7, label="median")
        panel.hlines(at, top["low"], top["high"], BLUE, linewidth=1.5)
        label = f"{phrases.level(probability)} quantile, with its interval"
        panel.plot(top["value"], at, "o", color=BLUE, markersize=4, label=label)
        doubted = top["reliable"].eq(False)
        name_rows(panel, [marked(name, doubted[name]) for name in names])
        panel.set_title(owner.row_label(output))
        panel.grid(axis="x")
    legend(figure, axes)
    section.figure(figure, "quantiles_by_study", "The outputs in each study, under its own law.")


def _event_label(studies: Sequence[StudyResults], name: str) -> str:
    return next(of for of in studies if name in of.study.events).event(name, first=True)


def _draw_events(studies: Sequence[StudyResults], section: Section, rows: pd.DataFrame) -> None:
    events, names = list(rows["event"].unique()[:MOST_EVENTS]), rows["study"].unique()[:8]
    figure = new_figure(0.9 + (0.12 + 0.12 * len(names)) * len(events))
    panel = figure.subplots()
    for name, offset, colour in zip(names, offsets(len(names)), COLOURS, strict=False):
        own = rows[rows["study"] == name].set_index("event").reindex(events)
        at, doubted = np.arange(len(events)) + offset, own["reliable"].eq(False).to_numpy()
        panel.hlines(at, own["low"], own["high"], colour, linewidth=1.5)
        panel.plot(own["value"], at, "o", color=colour, markersize=4.5, label=name)
        panel.plot(own["value"][doubted], at[doubted], "o", color="white", markersize=2.5)
    probability_axis(panel, rows)
    name_rows(panel, [_event_label(studies, event) for event in events])
    legend(figure, [panel])
    section.figure(
        figure,
        "events_by_study",
        "The probability of each event in each study. A hollow dot is not reliable.",
    )


def _draw_ranks(
    studies: Sequence[StudyResults],
    section: Section,
    rows: pd.DataFrame,
    key: str,
    names: list[str],
    file: str,
) -> None:
    parts = [rows[rows[key] == name] for name in names[:MOST_OUTPUTS]]
    if not parts or (rows := pd.concat(parts)).empty or rows["input"].nunique() < 2:
        return
    called = studies[0].named if key == "output" else partial(_event_label, studies)
    rows = rows.assign(column=rows[key].map(called) + "\n" + rows["study"])
    caption = (
        f"The inputs of each {key} ranked by Shapley effect, study by study; a white cell is an "
        "input that does not vary there."
    )
    show_ranks(studies[0], section, rows, "column", file, caption)
