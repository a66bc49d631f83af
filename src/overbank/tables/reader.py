"""Read a user's table the same way however it was saved; where it is ambiguous, say why."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from overbank.errors import OverbankError, located
from overbank.tables.agencies import recognise
from overbank.tables.body import refuse_summary
from overbank.tables.cells import MISSING, column_kind
from overbank.tables.dates import holds_clock, parse_dates, parse_times
from overbank.tables.layout import Layout, split_unit
from overbank.tables.numbers import parse_numbers, shown_marks, without_gap_codes
from overbank.tables.results import unprotect
from overbank.tables.workbooks import is_workbook, sheet_text
from overbank.text import read_text

MAX_BYTES = 100_000_000
MAX_ROWS = 3_000_000

_ROWS_THAT_SET_A_LENGTH = 10
_WHOLE_PART = r"^[^.,]*"
_WHOLE_WITH_DECIMALS = re.compile(r"^(-?\d+)[.,]0+$")


def read_table(
    path: Path,
    numbers: Sequence[str] = (),
    text: Sequence[str] = (),
    dates: Sequence[str] = (),
    optional: Sequence[str] = (),
    blanks: Sequence[str] = (),
    labels: Sequence[str] = (),
    max_rows: int = MAX_ROWS,
) -> pd.DataFrame:
    """The named columns of a user's table, spelt as asked, indexed by line number in the file.

    Columns in `optional` may be absent; cells of columns in `blanks` may be empty (NaN).
    `labels` are text in which 1.0 means 1. `attrs["units"]` holds the units that the file gives.
    Columns come in the file's order. Dates take in a separate column of times of day.
    """
    layout = open_table(path, [*numbers, *text, *labels, *dates])
    with located(path):
        return read_columns(layout, numbers, text, dates, optional, blanks, labels, max_rows)


def column_kinds(path: Path) -> dict[str, str]:
    """Each column's name, and whether its first rows hold mostly 'numbers', 'dates' or 'text'."""
    layout = open_table(path)
    with located(path):
        return kinds_of(layout)


def open_table(path: Path, names: Sequence[str] = (), sheet: str | None = None) -> Layout:
    """Find the table in a text file or a workbook. `names` help to tell which row heads it."""
    if is_workbook(path):
        text, notes = sheet_text(path, MAX_BYTES, sheet)
    else:
        text, notes = read_text(path, MAX_BYTES), ()
    # macOS writes é as e and ´, and some exports have a second byte-order mark.
    text = unicodedata.normalize("NFC", text).lstrip("\ufeff")
    with located(path):
        layout = recognise(text, names)
    return replace(layout, notes=notes + layout.notes)


def kinds_of(layout: Layout) -> dict[str, str]:
    bare = [split_unit(heading)[0] for heading in layout.headings]
    uses = Counter(bare)
    return {
        name if uses[name] == 1 else heading: column_kind(row[at] for row in layout.sample)
        for at, (name, heading) in enumerate(zip(bare, layout.headings, strict=True))
        if heading
    }


def read_columns(
    layout: Layout,
    numbers: Sequence[str] = (),
    text: Sequence[str] = (),
    dates: Sequence[str] = (),
    optional: Sequence[str] = (),
    blanks: Sequence[str] = (),
    labels: Sequence[str] = (),
    max_rows: int = MAX_ROWS,
) -> pd.DataFrame:
    """As `read_table`, from a table that is already open."""
    found = _positions(layout, [*numbers, *text, *labels, *dates], numbers, optional)
    first_is_text = any(found.get(name) == 0 for name in (*text, *labels))
    clock = _clock(layout, found) if found.keys() & dates else None
    wanted = [*found.values(), *([] if clock is None else [clock])]
    columns = _cells(layout, wanted, not first_is_text, max_rows)
    marks = shown_marks(cell for row in layout.sample for cell in row)
    marks = marks or set(layout.decimal_mark or "")

    def as_numbers(cells: pd.Series) -> pd.Series:
        values = parse_numbers(cells, layout.separator, marks)
        if cells.name == len(layout.headings) - 1:
            _refuse_cut_number(cells, layout.last_line)
        return values

    parsed = {}
    for name, at in sorted(found.items(), key=lambda item: item[1]):
        cells, may_be_blank = columns[at], name in blanks
        with located(f"column '{name}'"):
            if name in numbers:
                values = _parsed(cells, as_numbers, MISSING, may_be_blank)
                parsed[name] = without_gap_codes(values) if may_be_blank else values
            elif name in dates:
                parsed[name] = _parsed(cells, parse_dates, MISSING, may_be_blank)
            else:
                parse = _as_labels if name in labels else _as_text
                parsed[name] = _parsed(cells, parse, [""], may_be_blank)
        if name in dates and clock is not None:
            with located(f"column '{layout.headings[clock]}'"):
                times = _parsed(columns[clock], parse_times, MISSING, may_be_blank)
            parsed[name] = _at_times(parsed[name], times)
    table = pd.DataFrame(parsed, index=columns.index)
    if first_is_text:
        _refuse_totals(columns[0], table[[name for name in numbers if name in found]])
    table.attrs["units"] = {name: layout.unit(at) for name, at in found.items()}
    return table


def _positions(
    layout: Layout, asked: Sequence[str], numbers: Sequence[str], optional: Sequence[str]
) -> dict[str, int]:
    names = list(dict.fromkeys(asked))
    found = {name: at for name in names if (at := layout.position(name, names)) is not None}
    needed = [name for name in numbers if name not in optional]
    if layout.header_line is None and len(needed) == 1 and "value" in layout.headings:
        found.setdefault(needed[0], layout.headings.index("value"))  # it can be no other
    absent = [name for name in names if name not in found]
    if lacking := [name for name in absent if name not in optional or not found]:
        raise layout.lacks(lacking, names)
    return found


def _as_text(cells: pd.Series) -> pd.Series:
    return cells.map(unprotect)


def _as_labels(cells: pd.Series) -> pd.Series:
    return _as_text(cells).replace(_WHOLE_WITH_DECIMALS, r"\1")


def _clock(layout: Layout, taken: dict[str, int]) -> int | None:
    """The column of times of day, unless it is asked for in its own right."""
    for at, heading in enumerate(layout.headings):
        cells = [row[at] for row in layout.sample]
        if holds_clock(split_unit(heading)[0], cells) and at not in taken.values():
            return at
    return None


def _at_times(dates: pd.Series, times: pd.Series) -> pd.Series:
    has_own_times = (dates.dropna() != dates.dropna().dt.normalize()).any()
    return dates if has_own_times or times.isna().all() else dates + times


def _refuse_totals(names: pd.Series, numbers: pd.DataFrame) -> None:
    """A point or an output may be named Total, so the last row must also sum up the others."""
    above, last = numbers.iloc[:-1], numbers.iloc[-1]
    if len(above) > 1 and np.isclose([above.sum(), above.mean()], last, rtol=1e-3).any():
        refuse_summary((names.index[-1], [names.iloc[-1]]))


def _refuse_cut_number(cells: pd.Series, last_line: str) -> None:
    """With no line end after it, a number shorter than all those above has likely lost digits."""
    if len(cells) < _ROWS_THAT_SET_A_LENGTH or not last_line.endswith(cells.iat[-1]):
        return
    lengths, decimals = cells.str.len(), cells.str.replace(_WHOLE_PART, "", regex=True).str.len()
    has_all_decimals = decimals.iat[-1] >= max(2, decimals.iloc[:-1].min())  # as 9.5 below 10.2
    if lengths.iat[-1] < lengths.iloc[:-1].min() and not has_all_decimals:
        raise OverbankError(
            f"line {cells.index[-1]}: the file stops at '{cells.iat[-1]}', which looks cut short. "
            "Export it again; if it is whole, end that line with a line break."
        )


def _cells(
    layout: Layout, wanted: list[int], may_end_in_summary: bool, max_rows: int
) -> pd.DataFrame:
    lines: list[int] = []
    columns: dict[int, list[str]] = {at: [] for at in wanted}
    among_numbers = False
    for line, cells in islice(layout.rows(), max_rows + 1):
        if cells[0][:1].isdigit():
            among_numbers = True
        elif may_end_in_summary:
            refuse_summary((line, cells), among_numbers)
        lines.append(line)
        for at, column in columns.items():
            column.append(cells[at])
    if not lines:
        where = f" below the header (line {layout.header_line})" if layout.header_line else ""
        raise OverbankError(f"there are no rows{where}.")
    if len(lines) > max_rows:
        raise OverbankError(f"there are more than {max_rows:,} rows. Keep those that are needed.")
    return pd.DataFrame(columns, index=lines, dtype=str)


def _parsed(
    cells: pd.Series,
    parse: Callable[[pd.Series], pd.Series],
    missing: Collection[str],
    may_be_blank: bool,
) -> pd.Series:
    """The parsed cells, with NaN for the missing ones."""
    blank = cells.isin(missing)
    if blank.any() and not may_be_blank:
        raise OverbankError(f"line {blank.idxmax()} has no value. Fill it in, or remove the row.")
    # Put back by position, since one line of a file may give several rows.
    filled = parse(cells[~blank]).set_axis((~blank).to_numpy().nonzero()[0])
    return filled.reindex(range(len(cells))).set_axis(cells.index)
