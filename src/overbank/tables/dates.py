"""Dates as people write them, in English, French or German. Those with an offset become UTC."""

import re

import pandas as pd

from overbank.errors import OverbankError
from overbank.tables.layout import folded

_MONTHS = [
    *("jan(?:v|vier|uary?|ner)?", "feb(?:ruary?)?|fev(?:r|rier)?", "mar(?:s|ch|z)?|mrz"),
    *("apr(?:il)?|avr(?:il)?", "ma[yi]", "jun[ei]?|juin", "jul[yi]?|juil(?:l|let)?"),
    *("aug(?:ust)?|aout?", "sep(?:t|tember|tembre)?", "o[ck]t(?:ober|obre)?"),
    *("nov(?:ember|embre)?", "de[cz](?:ember|embre)?"),
]
_MONTH = re.compile("|".join(f"({spellings})" for spellings in _MONTHS))
_YEAR_LAST = re.compile(r"(\w+)([ ./-]+)(\w+)[ ./,-]+(\d{4})(?:[ T,]+(.+))?")
_YEAR_FIRST = re.compile(r"\d{4}[./-]\d\d?[./-]\d\d?(?:[ T](.+))?")
_RUN_TOGETHER = re.compile(
    r"^((?:1[6-9]|20)\d\d)(0[1-9]|1[0-2])([0-2]\d|3[01])"
    r"(?:[ T/]?([01]\d|2[0-4]):?([0-5]\d)?:?([0-5]\d)?)?$"
)
_CLOCK = re.compile(r"heures?|hours?|time|uhrzeit|zeit|hh:mm")
_TIME = re.compile(
    r"\d\d?(?:[:h]\d\d(?::\d\d(?:\.\d+)?)?|h) ?(?:[AP]M)? ?(?:Z|[A-Z]{3,4}|[+-]\d\d(?::?\d\d)?)?"
)
_THREE_PARTS = re.compile(r"\w{1,9}([./ -])\w{1,9}\1\d{2,4}(?:[ T].*)?")
_END_OF_DAY = r"(?<=[ T])24(?=:00(?::00)?$)"
_FEWEST_READINGS = 20  # fewer might be put in order by chance

PARTIAL_DATE = r"\d{4}(?:[-/.]00?(?:[-/.]\d\d?)?|[-/.]\d\d?(?:[-/.]00?)?)?|00?[-/.]\d\d?[-/.]\d{4}"


def month_number(name: str) -> int:
    """1 for January, in English, French or German; 0 for what is no month."""
    match = _MONTH.fullmatch(folded(name).rstrip("."))
    return (match.lastindex or 0) if match else 0


def _after_day(cell: str) -> str | None:
    """What follows the day in a cell that starts with a date; None for any other cell."""
    if match := _YEAR_FIRST.fullmatch(cell):
        return match[1] or ""
    if match := _YEAR_LAST.fullmatch(cell):
        parts = match[1], match[3]
        if all(len(part) <= 2 if part.isdigit() else month_number(part) for part in parts):
            return match[5] or ""
    return "" if _RUN_TOGETHER.fullmatch(cell) else None


def looks_like_date(cell: str) -> bool:
    return _after_day(cell) is not None


def is_date(cell: str) -> bool:
    """Whether the cell is a date, with a time of day at most."""
    rest = _after_day(cell)
    return rest is not None and (not rest or is_time(rest))


def is_time(cell: str) -> bool:
    return bool(_TIME.fullmatch(cell))


def resembles_date(cell: str) -> bool:
    """Whether the cell may be meant as a date, even one that cannot be read, such as 1/2/03."""
    return bool(_THREE_PARTS.fullmatch(cell)) and not re.fullmatch(r"\d{1,3}([. ]\d{3})+", cell)


def _first(cells: pd.Series, where: pd.Series) -> tuple[int, str]:
    """The line and the text of the first of these cells. A line may hold several."""
    at = int(where.to_numpy().argmax())
    return cells.index[at], cells.iloc[at][:40]


def names_clock(heading: str) -> bool:
    return bool(_CLOCK.fullmatch(folded(heading)))


def holds_clock(heading: str, cells: list[str]) -> bool:
    """Whether this column gives times of day. A plain number is one only as `hour` or `heure`."""
    form = r"\d\d?([:h].*)?" if folded(heading) in ("hour", "heure") else r"\d\d?[:h].*"
    return names_clock(heading) and any(re.fullmatch(form, cell) for cell in cells)


def parse_times(cells: pd.Series) -> pd.Series:
    clock = cells.str.replace(r"^(\d\d?)$", r"\1:00", regex=True)
    times = _time_of_day(clock).mask(clock.isin(["24:00", "24:00:00"]), pd.Timedelta(days=1))
    if times.isna().any():
        line, cell = _first(cells, times.isna())
        raise OverbankError(f"line {line}: '{cell}' is no time of day. Write 13:30.")
    return times


def _iso(texts: pd.Series) -> pd.Series:
    return pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True).dt.tz_localize(None)


def _spelt_out(run_together: re.Match[str]) -> str:
    return "{}-{}-{} {}:{}:{}".format(*run_together.groups("00"))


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
    if len(cells) and _RUN_TOGETHER.fullmatch(cells.iloc[0]):
        cells = cells.str.replace(_RUN_TOGETHER, _spelt_out, regex=True)
    ends_day = cells.str.contains("24:00", regex=False)
    if ends_day.any() and (ends_day := cells.str.contains(_END_OF_DAY)).any():
        midnights = parse_dates(cells.str.replace(_END_OF_DAY, "00", regex=True))
        return midnights + pd.to_timedelta(ends_day.astype(int), unit="D")
    readings = [_iso(cells)]
    if readings[0].isna().any():
        parts = cells.str.extract(f"^{_YEAR_LAST.pattern}$").fillna("")
        first, mark, second, year, clock = (parts[at] for at in range(5))
        orders = [(first, second), (second, first)]
        if mark.eq(".").all():  # nobody writes the month first with points
            orders.pop()
        for day, month in orders:
            month = month.map({text: str(month_number(text) or text) for text in month.unique()})
            days = pd.to_datetime(
                year + "-" + month + "-" + day, format="%Y-%m-%d", errors="coerce"
            )
            readings.append(days + _time_of_day(clock.replace("", "0:00")))
    whole = [reading for reading in readings if reading.notna().all()]
    if not whole:
        line, cell = _first(cells, max(readings, key=pd.Series.count).isna())
        if re.fullmatch(PARTIAL_DATE, cell):
            raise OverbankError(
                f"line {line}: '{cell}' lacks its day or month. Complete it, or remove the row."
            )
        if re.fullmatch(r"\d{5}([.,]\d+)?", cell):
            raise OverbankError(
                f"line {line}: '{cell}' is not a date, but may be a spreadsheet's number for one. "
                "Format the column as dates, with four digits for the year."
            )
        raise OverbankError(
            f"line {line}: '{cell}' is not a date, or is not spelt like the others. "
            "Write dates like 2024-01-31 or 2024-01-31 13:30, with four digits for the year."
        )
    if (differ := whole[0] != whole[-1]).any():
        line, cell = _first(cells, differ)
        raise OverbankError(
            f"line {line}: '{cell}' may give the day or the month first, and no other row "
            "tells which. Write dates like 2024-01-31."
        )
    return _unswapped(whole[0])


def _unswapped(dates: pd.Series) -> pd.Series:
    """A spreadsheet set for another country swaps day and month wherever it can: up to the 12th.

    The dates stay valid, but jump to and fro. They are swapped back if that puts readings in order.
    """

    def jumps(each: pd.Series) -> int:
        steps = each.dt.normalize().diff().dt.days
        return int(min((steps < 0).sum(), (steps > 0).sum()))

    if len(dates) < _FEWEST_READINGS or not (before := jumps(dates)):
        return dates
    day, month = dates.dt.day, dates.dt.month
    parts = {"year": dates.dt.year, "month": day.mask(day > 12, month)}
    days = pd.to_datetime(pd.DataFrame(parts | {"day": month.mask(day > 12, day)}))
    swapped = dates + (days - dates.dt.normalize())
    is_daily = swapped.diff().abs().median() <= pd.Timedelta(days=1)
    return swapped if is_daily and jumps(swapped) <= before / 10 else dates
