"""Historical floods: all those that passed a threshold, in a period when there was no gauge."""

import re
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import bdtr

from overbank.errors import OverbankError, located
from overbank.laws.fitting.columns import Columns, classify, is_level, mentions_flow, names_flow
from overbank.laws.fitting.flow_column import unit_around
from overbank.laws.fitting.repeats import repeated_rows
from overbank.tables.layout import Layout, folded
from overbank.tables.reader import open_table, read_columns
from overbank.tables.units import flow_unit, unit_in

MOST_FLOODS = 1000
MOST_TIMES_THE_GAUGED = 10  # a historical flood that much above the gauged ones is in another unit
# The chance of counts as unequal as the gauge's and the history's, below which they are said to
# disagree, and below which a history that would lower the floods is refused. Both are judgements.
UNLIKELY, INCREDIBLE = 0.025, 0.001
SAME_FLOW = 0.02  # two sources may round one flood this differently
_END = r"(?:\w+[ _])?(?:{})(?:[ _]\w+)?"
LOW = re.compile(_END.format("low|lower|min|minimum|bas|basse|inf|unten"))
HIGH = re.compile(_END.format("high|upper|max|maximum|haut|haute|sup|oben"))


@dataclass(frozen=True)
class History:
    floods: pd.DataFrame  # year, low, high; the last two are equal where the flow is known
    first: int
    last: int
    threshold: float
    warnings: tuple[str, ...] = ()

    @property
    def years(self) -> int:
        return self.last - self.first + 1


@dataclass(frozen=True)
class Gauged:
    """The record that the history is to extend."""

    name: str
    peaks: np.ndarray
    unit: str
    years: float  # of observation
    is_annual: bool


@dataclass(frozen=True)
class HistoryRequest:
    """The user's options. With no file, the history is that no flood passed the threshold."""

    path: Path | None
    period: str | None
    threshold: float | None
    gauged_years: pd.Series  # in which the gauge was read; empty if its file does not tell


def read_history(request: HistoryRequest, gauged: Gauged) -> History:
    path, period, threshold = request.path, request.period, request.threshold
    warnings: list[str] = []
    floods = pd.DataFrame(columns=["year", "low", "high"], dtype=float)
    if path:
        layout = open_table(path)
        with located(path):
            floods, warnings = _floods(layout, gauged)
    if floods.empty and (period is None or threshold is None):
        raise OverbankError(
            "a history needs its floods in --history. If none passed the threshold, give both "
            "--history-years and --history-threshold."
        )
    if threshold is None:
        threshold = float(floods["high"].where(np.isfinite, floods["low"]).min())
        warnings.append(
            f"Every historical flood over {threshold:g}, the smallest in the file, was taken to be "
            "known. If floods that large could have been forgotten, raise --history-threshold."
        )
    if period is None:
        first, last = _likely_period(floods, threshold, request.gauged_years)
        warnings.append(
            f"The history was taken to run from {first}, one average wait before its first flood, "
            f"to {last}. If you know when the archives start, give --history-years."
        )
    else:
        first, last = _stated_period(period)
    with located(path or "the history"):
        _check_years(floods, first, last, request.gauged_years)
        _check_none_is_gauged(floods, request.gauged_years, gauged)
        _check_flows(floods, threshold, gauged)
    if request.gauged_years.empty and last + gauged.years > date.today().year + 1:
        warnings.append(
            f"The gauged floods are undated, and their {gauged.years:.0f} years cannot all follow "
            f"{last}. Any that lie within --history-years count twice."
        )
    # A smaller flood was noted by chance, and says nothing of how often such floods come.
    if (is_small := floods["high"] < threshold).any():
        warnings.append(f"Historical floods below {threshold:g} ({is_small.sum()}) were left out.")
    floods = floods[~is_small].sort_values(["high", "low"], ascending=False)
    if gauged.is_annual and (is_second := floods["year"].duplicated()).any():
        warnings.append(f"Second floods of a historical year ({is_second.sum()}) were left out.")
        floods = floods[~is_second]
    history = History(floods, first, last, threshold)
    with located(path or "the history"):
        warnings += _disagreement(history, gauged)
    return replace(history, warnings=tuple(warnings))


def _flow_columns(layout: Layout, columns: Columns, gauged: Gauged) -> list[str | None]:
    """Those of the flow, its low and its high. Each is known by its name or its unit."""
    names = list(columns.kinds)

    def has_flow_unit(name: str) -> bool:
        return bool(flow_unit(layout.unit(layout.position(name, names) or 0)) or unit_in(name))

    low, high = (
        next((name for name in columns.kinds if end.fullmatch(folded(name))), None)
        for end in (LOW, HIGH)
    )
    if not low:  # a lone `max` is the peak itself
        high = None
    others = [name for name in columns.quantities if name not in (low, high)]
    flows = (
        [name for name in others if folded(name) == folded(gauged.name)]
        or list(filter(names_flow, others))
        or [name for name in others if not low and (has_flow_unit(name) or mentions_flow(name))]
        or (others if layout.header_line is None else [])
    )
    if not (columns.year or columns.date) or len(flows) > 1 or not (flows or low):
        raise OverbankError(
            "historical floods need the columns year and flow, or year, low and high. "
            f"This has {', '.join(layout.headings):.200}. A column of what the gauge measured may "
            f"also be named {gauged.name}; levels must first be turned into flows."
        )
    return [next(iter(flows), None), low, high]


def _factor(name: str, stated: str, gauged: Gauged) -> float:
    """What turns a column of the history into the unit of the record."""
    own, wanted = flow_unit(stated), flow_unit(gauged.unit)
    if own and wanted:
        return own.cubic_metres_a_second / wanted.cubic_metres_a_second
    # Limits named `low` and `high`, with no unit, are limits of whatever the gauge measured.
    is_told = bool(stated) or mentions_flow(name) or is_level(name, stated)
    is_other = is_told and is_level(name, stated) != is_level(gauged.name, gauged.unit)
    if is_other or (stated and gauged.unit and folded(stated) != folded(gauged.unit)):
        old, new = (
            f"{text} ({unit})" if unit else text
            for text, unit in ((name, stated), (gauged.name, gauged.unit))
        )
        raise OverbankError(
            f"its column {old} cannot extend the gauge's {new}. Give the same quantity in both "
            "files, with the same unit in both headings."
        )
    return 1


def _floods(layout: Layout, gauged: Gauged) -> tuple[pd.DataFrame, list[str]]:
    """Each flood once, in the unit of the record, and any warnings."""
    columns = classify(layout)
    if not layout.sample:
        return pd.DataFrame(columns=["year", "low", "high"], dtype=float), []
    named, when = _flow_columns(layout, columns, gauged), str(columns.year or columns.date)
    numbers = [name for name in named if name]
    table = read_columns(layout, numbers, [when], blanks=numbers, max_rows=MOST_FLOODS)
    stated = {name: table.attrs["units"][name] or unit_in(name) for name in numbers}
    shared = next(filter(None, stated.values()), "") or unit_around(layout, columns)
    flow, lowest, highest = (
        table[name] * _factor(name, stated[name] or shared, gauged)
        if name
        else pd.Series(np.nan, table.index)
        for name in named
    )
    # Old dates are often partial, or older than a timestamp can be. Only their year is needed.
    years = table[when].str.extract(r"(^-?\d{1,5}(?=(?:[.,]0+)?$)|\d{4})")[0].astype(float)
    floods = pd.DataFrame(
        {
            "year": years,
            "low": lowest.fillna(flow),
            "high": highest.fillna(flow.where(lowest.isna())).fillna(np.inf),
        }
    )
    faults = {
        "has no year": years.isna(),
        "needs a flow above 0, or such a lower limit": ~(floods["low"] > 0),
        "has its low above its high": floods["low"] > floods["high"],
    }
    for fault, is_faulty in faults.items():
        if is_faulty.any():
            raise OverbankError(f"line {is_faulty.idxmax()} {fault}. Correct it.")
    is_dated = not table[when].str.fullmatch(r"-?\d+([.,]0+)?").any()
    is_repeat, repeats = repeated_rows(floods, table[when], is_dated)
    warnings = [f"In the history: {repeats}"] if repeats else []
    if shared and not gauged.unit:
        warnings.append(
            f"The history is in {shared}, and the gauged floods, which state no unit, were taken "
            "to be so too. If they are not, put their unit in their heading."
        )
    return floods[~is_repeat], warnings


def _likely_period(
    floods: pd.DataFrame, threshold: float, gauged_years: pd.Series
) -> tuple[int, int]:
    """From before the first flood, up to the gauge.

    A period that began with its first flood would lack the quiet years before it, and make floods
    look too frequent. On average there are as many of those as follow each flood.
    """
    if not floods["year"].max() < gauged_years.min():
        raise OverbankError(
            "give the years in which every large flood is known, as in --history-years 1600-1950."
        )
    first, last = int(floods["year"].min()), int(gauged_years.min()) - 1
    if len(years := floods.loc[floods["high"] >= threshold, "year"]):
        quiet_years = last - years.min() + 1 - len(years)
        first = min(first, round(years.min() - quiet_years / len(years)))
    return first, last


def _stated_period(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(-?\d{1,5})\s*(?:[-–:,]|to)\s*(\d{1,4})\s*", text)
    if not found or int(found[1]) > int(found[2]):
        raise OverbankError(
            f"--history-years: '{text:.60}' is no period. Give the first year and the last, as in "
            "1600-1950."
        )
    return int(found[1]), int(found[2])


def _check_years(floods: pd.DataFrame, first: int, last: int, gauged_years: pd.Series) -> None:
    if last > date.today().year:
        raise OverbankError(
            f"{first}–{last} reaches into the future. Give --history-years as the past years in "
            "which every large flood is known."
        )
    if (is_outside := ~floods["year"].between(first, last)).any():
        raise OverbankError(
            f"the flood of line {is_outside.idxmax()} lies outside {first}–{last}. Widen "
            "--history-years, or remove it."
        )
    # The first water year of a record may start in the last calendar year of the history.
    if (twice := gauged_years.between(first, max(first, last - 1))).any():
        raise OverbankError(
            f"{first}–{last} holds gauged years, from {gauged_years[twice].min():.0f}, whose "
            "floods would count twice. End --history-years before them."
        )


def _check_none_is_gauged(floods: pd.DataFrame, gauged_years: pd.Series, gauged: Gauged) -> None:
    """In the one year that the history may share with the record."""
    for line, _, low, high in floods[floods["year"].isin(gauged_years)].itertuples():
        if pd.Series(gauged.peaks).between(low * (1 - SAME_FLOW), high * (1 + SAME_FLOW)).any():
            raise OverbankError(
                f"the flood of line {line} is of a gauged year and has a gauged flow, so it would "
                "count twice. Remove it, and end --history-years a year earlier."
            )


def _check_flows(floods: pd.DataFrame, threshold: float, gauged: Gauged) -> None:
    usual, largest = np.median(gauged.peaks), gauged.peaks.max()
    highest = max([threshold, *floods["low"]])
    if threshold <= usual or highest > MOST_TIMES_THE_GAUGED * largest:
        raise OverbankError(
            f"a threshold of {threshold:g} and floods up to {highest:g} do not suit the gauged "
            f"floods, whose median is {usual:g} and largest {largest:g}. Give them in the unit of "
            f"the fit{f' ({gauged.unit})' if gauged.unit else ''}, and raise --history-threshold "
            "to a flow that only large floods pass."
        )
    if len(floods) and floods["high"].max() < threshold:
        raise OverbankError(
            f"its largest flood, {floods['high'].max():g}, is below the threshold, {threshold:g}. "
            "Check the units of both. If no flood did pass the threshold, give no --history."
        )


def _disagreement(history: History, gauged: Gauged) -> list[str]:
    """Whether the threshold was passed about as often in both periods, whatever the law.

    If so, the history's part of all such floods is binomial, with its share of all the years.
    """
    old, new = len(history.floods), int((gauged.peaks >= history.threshold).sum())
    share = history.years / (history.years + gauged.years)
    so_few, so_many = bdtr(old, old + new, share), bdtr(new, old + new, 1 - share)
    counts = (
        f"floods over {history.threshold:g} number {new} in {gauged.years:.0f} gauged years, but "
        f"{old} in the {history.years} from {history.first} to {history.last}"
    )
    cure = "Raise --history-threshold or shorten --history-years until no flood can be missing"
    if so_few < INCREDIBLE:
        raise OverbankError(
            f"it contradicts the gauge: {counts}. That would make the design floods too low. "
            f"{cure}, or leave the history out."
        )
    if so_few < UNLIKELY:
        return [
            f"The history has too few floods for the gauge, and lowers the result: {counts}. "
            f"{cure}."
        ]
    if so_many < UNLIKELY:
        return [
            f"The history has too many floods for the gauge, and raises the result: {counts}. "
            "Check its flows and --history-years, and whether the river has changed since."
        ]
    return []
