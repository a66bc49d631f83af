"""A user's gauge record or table of events, read and made ready for fitting."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from overbank.errors import OverbankError, located
from overbank.records.fit import MOST_EVENTS
from overbank.tables import column_kinds, read_table
from overbank.tables.layout import folded

FEWEST_READINGS = 20
MOST_COLUMNS = 20
LARGEST_VALUE = 1e29
MOST_REPEATED = 0.001  # share of a record's dates; local time repeats one hour each autumn

_DATE = re.compile(r"date.*|jour|day")
_IDENTIFIER = re.compile(r"id|n°|no|numero|number|index|year|annee|an|code.*|heure|hour")


class Source:
    """`notes` collects what was left out, for the user to read."""

    def __init__(self, path: Path) -> None:
        self.path, self.kinds = path, column_kinds(path)
        self.notes: list[str] = []
        dates = [name for name, kind in self.kinds.items() if kind == "dates"]
        dates += [name for name in self.kinds if _DATE.fullmatch(folded(name))]
        self.date = dates[0] if dates else None
        numeric = [name for name, kind in self.kinds.items() if kind == "numbers"]
        self.identifiers = [name for name in numeric if _IDENTIFIER.fullmatch(folded(name))]
        self.quantities = [name for name in numeric if name not in (*dates, *self.identifiers)]

    def is_record(self) -> bool:
        """Readings come daily or more often; events do not."""
        if self.date is None:
            return False
        if self.kinds[self.date] != "dates":  # reading a record says what is wrong with them
            return len(read_table(self.path, text=[self.date], blanks=[self.date])) > 365
        dates = read_table(self.path, dates=[self.date], blanks=[self.date])[self.date]
        return bool(dates.drop_duplicates().sort_values().diff().median() <= pd.Timedelta(days=1))

    def record(self, flow: str | None) -> pd.Series:
        """The valid flows by date, with their unit in `attrs`."""
        if self.date is None:
            raise OverbankError(f"{self.path}: a record needs a column of dates like 2024-01-31.")
        if flow is None and len(self.quantities) != 1:
            raise OverbankError(
                f"{self.path}: this is a gauge record. Name the column of flows with --flow "
                f"(one of {', '.join(self.quantities or self.kinds)})."
            )
        flow = flow or self.quantities[0]
        table = read_table(self.path, [flow], dates=[self.date], blanks=[flow])
        with located(self.path):
            record = self._by_date(table[flow], table[self.date])
        record.attrs = {"unit": table.attrs["units"][flow]}
        return record

    def _by_date(self, flows: pd.Series, dates: pd.Series) -> pd.Series:
        if negative := int((flows < 0).sum()):
            self.notes.append(f"Negative flows ({negative}) were taken as missing.")
        valid = pd.DataFrame({"date": dates, "flow": flows})[flows >= 0].drop_duplicates()
        repeated = valid["date"].duplicated()
        if repeated.sum() > MOST_REPEATED * len(valid):
            line = repeated.idxmax()
            raise OverbankError(
                f"line {line} gives a second flow for {dates[line]}. Keep one gauge in the file, "
                "and put the time of day with the date."
            )
        if repeated.any():
            self.notes.append(f"Times given twice ({repeated.sum()}) got their mean flow.")
        if len(valid) < FEWEST_READINGS:
            raise OverbankError(f"column '{flows.name}' has only {len(valid)} flows. Give more.")
        if re.fullmatch(r"9{3,}(\.9+)?", f"{flows.max():.10g}"):
            raise OverbankError(
                f"line {flows.idxmax()}: the largest flow, {flows.max():.10g}, looks like a code "
                "for a missing value. Leave such cells empty."
            )
        return valid.groupby("date")["flow"].mean()

    def events(self, columns: Sequence[str]) -> pd.DataFrame:
        """One row an event. By default every numeric column that varies and is no identifier."""
        names = list(dict.fromkeys(columns or self.quantities))
        if not names:
            raise OverbankError(f"{self.path}: no column holds numbers. Name some with --column.")
        if len(names) > MOST_COLUMNS:
            raise OverbankError(
                f"{self.path}: there are {len(names):,} columns to fit, and the limit is "
                f"{MOST_COLUMNS}. Choose some with --column; for a gauge record, give --flow."
            )
        worded = {folded(name) for name, kind in self.kinds.items() if kind == "text"}
        text = [name for name in names if folded(name) in worded]
        numbers = [name for name in names if name not in text]
        table = read_table(self.path, numbers, text, blanks=names, max_rows=MOST_EVENTS)[names]
        if (huge := (table[numbers].abs() > LARGEST_VALUE).any(axis=1)).any():
            raise OverbankError(
                f"{self.path}: line {huge.idxmax()} has a value over {LARGEST_VALUE:g}. If it is a "
                "code for a missing value, leave the cell empty."
            )
        if not columns:
            idle = [name for name in names if table[name].diff().nunique() == 1]
            table = table.drop(columns=idle)
            if idle == names:
                raise OverbankError(f"{self.path}: no column varies. Give one row per event.")
            if unused := [name for name in self.kinds if name not in table and name != self.date]:
                self.notes.append(f"Not fitted: {', '.join(unused)}. Choose with --column.")
        return table
