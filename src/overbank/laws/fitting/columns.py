"""What the columns of a user's file are: dates, quantities to fit, or codes and labels."""

import re
from dataclasses import dataclass
from itertools import islice

import pandas as pd

from overbank.laws.fitting.readings import is_regular
from overbank.tables import calendar
from overbank.tables.cells import MISSING, column_kind
from overbank.tables.dates import resembles_date
from overbank.tables.layout import SAMPLE_ROWS, Layout, folded, split_unit
from overbank.tables.reader import kinds_of
from overbank.tables.units import flow_unit
from overbank.tables.water_years import WATER_YEAR

_DATE = re.compile(r"dat(e.*|um)|timestamp|zeitpunkt|jour|day")
YEAR = re.compile(rf"year|yr|annee|jahr|an|yyyy|{WATER_YEAR}")
_IDENTIFIER = re.compile(
    r"id|n°|no|numero|number|index|rank|rang|code.*|heure|hour|.*_(cd|no|id|code|flag)|station"
    r"|flags?|sym|statu[st]|quality.*|qualification|methode|continuite|param(eter)?|grade|qa/qc"
)
SITE = re.compile(
    r"(?:\w+[ _])?(?:site|station|gauge|gage|location|pegel|messstellen?|stn)s?"
    r"(?:[ _.-]*(?:id|no|nr|num\w*|name|nom|code|ref\w*))?\.?"
)
_FLOW_NAME = re.compile(
    r"h?q(max|ix|p|_?peak|\d*)|a?max|peaks?"
    r"|(peak|max\w*)?[ _]?((stream)?flow|discharge|debit|abfluss|durchfluss)(_?max)?"
)
_FLOW_WORD = re.compile(r"\b(h?q\d*|(stream)?flows?|discharges?|debits?|\w*(abfluss|durchfluss))\b")
LEVEL_WORD = re.compile(
    r"\b(levels?|stages?|heights?|ht|depths?|elevations?|niveaux?|hauteurs?|cotes?|wasserstand|0*65)\b"
    r"|^(in )?([hw]|[cm]?m|ft|met..s)$"
)
DATE_PART = re.compile(
    "|".join([calendar.MONTH, calendar.DAY, calendar.DAY_OF_YEAR, calendar.HOUR, calendar.MINUTE])
)


@dataclass(frozen=True)
class Columns:
    kinds: dict[str, str]  # 'numbers', 'dates' or 'text', by name; empty columns are left out
    date: str | None  # though its dates may not be readable
    year: str | None
    quantities: list[str]


def names_flow(name: str) -> bool:
    return bool(_FLOW_NAME.fullmatch(folded(name)))


def mentions_flow(name: str) -> bool:
    return names_flow(name) or bool(_FLOW_WORD.search(folded(name).replace("_", " ")))


def is_level(name: str, unit: str) -> bool:
    """Whether a column's name or unit says that it holds levels, or other lengths."""
    words = (folded(text).replace("_", " ") for text in (name, unit, name.rpartition("_")[2]))
    return not flow_unit(unit) and any(map(LEVEL_WORD.search, words))


def classify(layout: Layout) -> Columns:
    kinds, samples = kinds_of(layout), {}
    for at, heading in enumerate(layout.headings):
        if (name := heading if heading in kinds else split_unit(heading)[0]) in kinds:
            samples[name] = _first_filled(layout, at)
    kinds = {name: column_kind(cells) for name, cells in samples.items() if cells}

    def named(pattern: re.Pattern[str]) -> list[str]:
        return [name for name in kinds if pattern.fullmatch(folded(name))]

    dates = [name for name in kinds if name == layout.gauge.date]
    dates += [name for name, kind in kinds.items() if kind == "dates"] + named(_DATE)
    dates += [name for name in kinds if all(map(resembles_date, samples[name]))]
    dates += [n for n in kinds if n not in named(_IDENTIFIER) and _counts_time(samples[n])]
    years = named(YEAR)
    others = {*dates, *years, *named(_IDENTIFIER), layout.gauge.site}
    if years and dates:
        others.update(named(DATE_PART))
    if layout.header_line is None and "value" in kinds:
        others.update(kinds.keys() - {"value"})
    quantities = [name for name, kind in kinds.items() if kind == "numbers" and name not in others]
    if flows := [name for name in kinds if name in layout.gauge.flows]:
        quantities = flows
    return Columns(kinds, next(iter(dates), None), next(iter(years), None), quantities)


def _counts_time(cells: list[str]) -> bool:
    """Whether these are a spreadsheet's numbers for days, or seconds since 1970, in even steps."""
    numbers = pd.to_numeric(pd.Series(cells).str.replace(",", "."), errors="coerce")
    steps = numbers.diff().dropna()
    if len(steps) < SAMPLE_ROWS / 2 or steps.median() == 0 or not is_regular(steps):
        return False
    return bool((numbers.min() > 1e4 and abs(steps.median()) <= 1) or numbers.min() > 1e8)


def _first_filled(layout: Layout, at: int) -> list[str]:
    """A column may start long after the others."""
    cells = [row[at] for row in layout.sample if row[at] not in MISSING]
    if cells or len(layout.sample) < SAMPLE_ROWS:
        return cells
    return list(
        islice((row[at] for _, row in layout.rows() if row[at] not in MISSING), SAMPLE_ROWS)
    )
