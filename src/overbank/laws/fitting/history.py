"""Historical floods: all those that passed a threshold, in a period when there was no gauge."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from overbank.errors import OverbankError, located
from overbank.laws.fitting.columns import classify, names_flow
from overbank.laws.fitting.scaling import scaling
from overbank.tables.layout import Layout, folded
from overbank.tables.reader import open_table, read_columns
from overbank.tables.units import flow_unit, unit_in

MOST_FLOODS = 1000
MOST_TIMES_THE_GAUGED = 10  # a historical flood that much above the gauged ones is in another unit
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

    peaks: np.ndarray
    unit: str
    is_annual: bool


@dataclass(frozen=True)
class HistoryRequest:
    """The user's options. With no file, the history is that no flood passed the threshold."""

    path: Path | None
    period: str | None
    threshold: float | None
    gauged_years: pd.Series  # those of the gauged floods; empty if their file does not tell


def read_history(request: HistoryRequest, gauged: Gauged) -> History:
    path, period, threshold = request.path, request.period, request.threshold
    warnings: list[str] = []
    floods = pd.DataFrame(columns=["year", "low", "high"], dtype=float)
    if path:
        layout = open_table(path)
        with located(path):
            floods = _floods(layout, gauged.unit)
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
    first, last = _period(period, floods, request.gauged_years)
    if period is None:
        warnings.append(
            f"The history was taken to run from its first flood, in {first}, to {last}. If the "
            "archives start earlier, that makes floods look too frequent: give --history-years."
        )
    with located(path or "the history"):
        _check_years(floods, first, last, request.gauged_years)
        _check_flows(floods, threshold, gauged)
    # A smaller flood was noted by chance, and says nothing of how often such floods come.
    if (is_small := floods["high"] < threshold).any():
        warnings.append(f"Historical floods below {threshold:g} ({is_small.sum()}) were left out.")
    floods = floods[~is_small].sort_values(["high", "low"], ascending=False)
    if gauged.is_annual and (is_second := floods["year"].duplicated()).any():
        warnings.append(f"Second floods of a historical year ({is_second.sum()}) were left out.")
        floods = floods[~is_second]
    return History(floods, first, last, threshold, tuple(warnings))


def _floods(layout: Layout, unit: str) -> pd.DataFrame:
    columns = classify(layout)
    if not layout.sample:
        return pd.DataFrame(columns=["year", "low", "high"], dtype=float)
    low, high = (
        next((name for name in columns.kinds if end.fullmatch(folded(name))), None)
        for end in (LOW, HIGH)
    )
    if not low:  # a lone `max` is the peak itself
        high = None
    others = [name for name in columns.quantities if name not in (low, high)]
    flows = [name for name in others if names_flow(name)] or ([] if low else others)
    when = columns.year or columns.date
    if not when or len(flows) > 1 or not (flows or low):
        raise OverbankError(
            "historical floods need the columns year and flow, or year, low and high. "
            f"This has {', '.join(layout.headings):.200}."
        )
    named = {"flow": next(iter(flows), None), "low": low, "high": high}
    numbers = [name for name in named.values() if name]
    table = read_columns(layout, numbers, [when], blanks=numbers, max_rows=MOST_FLOODS)
    stated = {name: table.attrs["units"][name] or unit_in(name) for name in numbers}
    shared = next(filter(flow_unit, stated.values()), "")
    flow, lowest, highest = (
        table[name] * scaling(name, stated[name] or shared, asked=unit or None).factor
        if name
        else pd.Series(np.nan, table.index)
        for name in named.values()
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
    return floods


def _period(text: str | None, floods: pd.DataFrame, gauged_years: pd.Series) -> tuple[int, int]:
    if text is None:
        if not floods["year"].max() < gauged_years.min():
            raise OverbankError(
                "give the years in which every large flood is known, as in "
                "--history-years 1600-1950."
            )
        return int(floods["year"].min()), int(gauged_years.min()) - 1
    found = re.fullmatch(r"\s*(-?\d{1,5})\s*(?:[-–:,]|to)\s*(\d{1,4})\s*", text)
    if not found or int(found[1]) > int(found[2]):
        raise OverbankError(
            f"--history-years: '{text:.60}' is no period. Give the first year and the last, as in "
            "1600-1950."
        )
    return int(found[1]), int(found[2])


def _check_years(floods: pd.DataFrame, first: int, last: int, gauged_years: pd.Series) -> None:
    if (is_outside := ~floods["year"].between(first, last)).any():
        raise OverbankError(
            f"the flood of line {is_outside.idxmax()} lies outside {first}–{last}. Widen "
            "--history-years, or remove it."
        )
    # The first water year of a record may start in the last calendar year of the history.
    if (twice := gauged_years.between(first, last - 1)).any():
        raise OverbankError(
            f"{first}–{last} holds gauged years, from {gauged_years[twice].min():.0f}, whose "
            "floods would count twice. End --history-years before them."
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
