"""Results in plain words, where several sections say the same kind of thing."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from overbank.config.analysis import Event
from overbank.report.results import DAGGER, StudyResults, marked
from overbank.report.section import Section
from overbank.report.words import (
    capitalised,
    fixed,
    listed,
    number,
    percent,
    period_name,
    to_width,
    with_unit,
)

HEADLINE_PROBABILITY = 0.95
MOST_CAUTIONS = 3
FIGURE = re.compile(r"−?\b\d+(?:\.\d+)?(?:e[-+]\d+)?%?")  # in a caution


def level(probability: float) -> str:
    return f"{100 * probability:g}%"


def headline_probability(results: StudyResults) -> float:
    return min(results.study.analysis.probabilities, key=lambda p: abs(p - HEADLINE_PROBABILITY))


def how_often(probability: float) -> str:
    """The floods that pass a quantile: '1 flood out of 20', or '30% of floods'."""
    floods = 1 / (1 - probability)
    if math.isclose(floods, round(floods)):
        return f"1 flood out of {fixed(floods, 0)}"
    return f"{level(1 - probability)} of floods"


def spread_over(values: Sequence[float], most: int) -> list[float]:
    """At most so many of the values, evenly chosen, with the first and the last."""
    places = np.linspace(0, len(values) - 1, most).round().astype(int)
    return [values[at] for at in np.unique(places)]


def shares(results: StudyResults, rows: pd.DataFrame, of_what: str = "") -> str:
    """'peak flow (48% of the variance) and duration (22%)', from `input` and `value`."""
    return listed(
        f"{results.named(row.input)} ({row.value:.0%}{'' if at else of_what})"
        for at, row in enumerate(rows.itertuples())
    )


def perhaps_borrowed(results: StudyResults, rows: pd.DataFrame) -> str:
    if rows.empty:
        return ""
    return f"It also goes with {shares(results, rows)}, perhaps only through those causes."


def quantile_name(results: StudyResults, output: str, probability: float) -> str:
    """'95% depth at P7', or '95% quantile of y'."""
    if measure := results.measure(output):
        return f"{level(probability)} {measure}"
    return f"{level(probability)} quantile of {output}"


def level_name(results: StudyResults, output: str, period: float) -> str:
    """'the 100-year depth at P7', or 'the 100-year y'."""
    return f"the {period_name(period)} {results.measure(output) or output}"


def interval(results: StudyResults, low: str, high: str) -> str:
    return f"{level(results.study.analysis.interval)} interval {low} to {high}"


def direction(before: Any, after: Any) -> str:
    """'raises' or 'lowers'; blank if either value is unreliable or in the other's interval."""
    if not (before.reliable and after.reliable):
        return ""
    if before.low <= after.value <= before.high or after.low <= before.value <= after.high:
        return ""
    return "raises" if after.value > before.value else "lowers"


def chance(probability: float) -> str:
    if 0 < probability < 0.001:
        return f"1\u00a0in\u00a0{number(1 / probability, 2)}"
    return percent(probability)


def chances(row: Any) -> list[str]:
    """The value, low and high of a probability, to the digits that its interval allows."""
    ends = row.value, row.low, row.high
    if not 0.001 <= row.low < row.high < 0.99:
        return list(map(chance, ends))
    return [
        f"{to_width(100 * end, 100 * row.low, 100 * row.high, 100 * row.value)}%" for end in ends
    ]


def years(period: float) -> str:
    return f"{number(period, 2)} years" if math.isfinite(period) else "–"


def estimate(row: Any, said: Sequence[str]) -> str:
    """A table's cell: the value as it is `said`, marked if it must not be used, over its ends."""
    return (
        "–"
        if math.isnan(row.value)
        else f"{marked(said[0], not row.reliable)}\n{said[1]} to {said[2]}"
    )


def condition(results: StudyResults, event: Event) -> str:
    if event.equals is not None:
        label = f"{event.equals:g}" if isinstance(event.equals, float) else event.equals
        return f"{results.named(event.output)} is {label}"
    side, value = ("above", event.above) if event.below is None else ("below", event.below)
    limit = with_unit(f"{value:g}", results.unit(event.output))
    return f"{results.named(event.output)} {side} {limit}"


def causes_of(cautions: pd.Series, subjects: pd.Series) -> list[str]:
    """Why rows are unreliable: a sentence for each kind of cause, however its figures differ.

    `subjects` names the output or event of each row. A sentence says whose figures it gives.
    """
    kinds: dict[str, dict[str, str]] = {}
    for subject, caution in zip(subjects, cautions.fillna(""), strict=True):
        for cause in filter(None, re.sub(r"(?<= )-(?=\d)", "−", caution).split("; ")):
            kinds.setdefault(FIGURE.sub("", cause), {}).setdefault(subject, cause)
    return [_cause(kind, subjects.nunique()) for kind in kinds.values()]


def _cause(by_subject: dict[str, str], subjects: int) -> str:
    first = next(iter(by_subject.values()))
    same = [subject for subject, cause in by_subject.items() if cause == first]
    if len(same) == subjects:
        return f"{capitalised(first)}."
    others = []
    for subject, cause in by_subject.items():
        pairs = zip(FIGURE.findall(cause), FIGURE.findall(first), strict=False)
        if figures := [own for own, said in pairs if own != said]:
            others.append(f"{subject} ({', '.join(figures)})")
    likewise = f" So it is for {listed(others, 3)}." if others else ""
    return f"For {listed(same, 3)}, {first}.{likewise}"


def warn_of_cautions(
    results: StudyResults, section: Section, table: pd.DataFrame, key: str, what: str
) -> None:
    """Pass on why rows are unreliable, unless a poor surrogate was named already."""
    rows = table[~table["reliable"].astype(bool)]
    outputs = rows[key].map(
        lambda name: results.study.events[name].output if key == "event" else name
    )
    rows = rows[~outputs.isin(results.too_poor)]
    if len(rows):
        subjects = rows[key].map(results.event if key == "event" else results.the)
        causes = causes_of(rows["caution"], subjects)
        sentences = causes[:MOST_CAUTIONS]
        if len(causes) > MOST_CAUTIONS:
            sentences.append("The caution column of the CSV file gives the other causes.")
        only_free = len(results.laws) > 1 and (rows["law"] == "independent").all()
        whose = " with independent inputs" if only_free else ""
        # Page one prints no unreliable figure, and says for itself which ones it lacks.
        section.warning(
            f"For {listed(subjects.unique())}{whose}, do not use the {what} marked {DAGGER}.",
            " ".join(sentences),
            minor=True,
        )
