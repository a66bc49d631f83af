"""Dates as people write them, in English or French. Those with a time zone become UTC."""

import re

import pandas as pd

from overbank.errors import OverbankError
from overbank.tables.layout import folded

_MONTHS = ["jan", "feb|fev", "mar", "apr|avr", "may|mai", "jun|juin", "jul|juil", "aug|aou"]
_MONTHS += ["sep", "oct", "nov", "dec"]
_YEAR_LAST = re.compile(r"(\w+)([ ./-]+)(\w+)[ ./,-]+(\d{4})(?:[ T,]+(.+))?")
_CLOCK = re.compile(r"heures?|hours?|time")
_YEAR_FIRST = re.compile(r"\d{4}[./-]\d\d?[./-]\d\d?(?:[ T].+)?")


def looks_like_date(cell: str) -> bool:
    return bool(_YEAR_FIRST.fullmatch(cell) or _YEAR_LAST.fullmatch(cell))


def names_clock(heading: str) -> bool:
    return bool(_CLOCK.fullmatch(folded(heading)))


def holds_clock(heading: str, cells: list[str]) -> bool:
    """Whether this column gives times of day. A plain number is one only as `hour` or `heure`."""
    form = r"\d\d?([:h].*)?" if folded(heading) in ("hour", "heure") else r"\d\d?[:h].*"
    return names_clock(heading) and any(re.fullmatch(form, cell) for cell in cells)


def parse_times(cells: pd.Series) -> pd.Series:
    times = _time_of_day(cells.str.replace(r"^(\d\d?)$", r"\1:00", regex=True))
    if times.isna().any():
        line = times.isna().idxmax()
        raise OverbankError(f"line {line}: '{cells[line][:40]}' is no time of day. Write 13:30.")
    return times


def _iso(texts: pd.Series) -> pd.Series:
    return pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True).dt.tz_localize(None)


def _month(text: str) -> str:
    found = (at for at, start in enumerate(_MONTHS, 1) if re.match(start, folded(text)))
    return str(next(found, text))


def _time_of_day(texts: pd.Series) -> pd.Series:
    """'13:30', '13h30' or '1:30 PM' as the time since midnight; NaT for anything else."""
    day = pd.Timestamp("2000-01-01")
    distinct = pd.Series(texts.unique(), dtype=str)
    clock = distinct.str.replace(r"h$", ":00", regex=True).str.replace("h", ":")
    times = pd.to_datetime(f"{day.date()} " + clock, format="mixed", errors="coerce", utc=True)
    offsets = (times.dt.tz_localize(None) - day).where(clock.str.contains(":"))
    return texts.map(offsets.set_axis(distinct))


def parse_dates(cells: pd.Series) -> pd.Series:
    """One spelling serves the whole column, so a 13th of any month tells days from months."""
    readings = [_iso(cells)]
    if readings[0].isna().any():
        parts = cells.str.extract(f"^{_YEAR_LAST.pattern}$").fillna("")
        first, mark, second, year, clock = (parts[at] for at in range(5))
        orders = [(first, second), (second, first)]
        if mark.eq(".").all():  # nobody writes the month first with points
            orders.pop()
        for day, month in orders:
            month = month.map({text: _month(text) for text in month.unique()})
            days = pd.to_datetime(
                year + "-" + month + "-" + day, format="%Y-%m-%d", errors="coerce"
            )
            readings.append(days + _time_of_day(clock.replace("", "0:00")))
    whole = [reading for reading in readings if reading.notna().all()]
    if not whole:
        line = max(readings, key=pd.Series.count).isna().idxmax()
        raise OverbankError(
            f"line {line}: '{cells[line][:40]}' is not a date, or is not spelt like the others. "
            "Write dates like 2024-01-31 or 2024-01-31 13:30, with four digits for the year."
        )
    if (differ := whole[0] != whole[-1]).any():
        line = differ.idxmax()
        raise OverbankError(
            f"line {line}: '{cells[line]}' may give the day or the month first, and no other row "
            "tells which. Write dates like 2024-01-31."
        )
    return whole[0]
