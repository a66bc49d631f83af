"""Read a user's table the same way however it was saved; where it is ambiguous, say why."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import pandas as pd

from overbank.errors import OverbankError, located
from overbank.tables.dates import holds_clock, looks_like_date, parse_dates, parse_times
from overbank.tables.layout import HEAD_LINES, Layout, find_layout, refuse_summary, split_unit
from overbank.tables.numbers import marks_of, parse_numbers, shown_marks, without_gap_codes
from overbank.tables.results import unprotect
from overbank.text import read_text

MAX_BYTES = 100_000_000
MAX_ROWS = 3_000_000
MISSING = ["", "-", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL", "None"]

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
    content = _content(path)
    names = list(dict.fromkeys([*numbers, *text, *labels, *dates]))
    with located(path):
        layout = find_layout(content, names)
        found = {name: at for name in names if (at := layout.position(name, names)) is not None}
        absent = [name for name in names if name not in found]
        if lacking := [name for name in absent if name not in optional or not found]:
            raise layout.lacks(lacking, names)
        units = layout.units_row() if numbers or dates else None
        first_is_text = any(found.get(name) == 0 for name in (*text, *labels))
        sample = _sample(layout)
        clock = _clock(layout, sample, found) if found.keys() & dates else None
        wanted = [*found.values(), *([] if clock is None else [clock])]
        columns = _cells(layout, wanted, bool(units), not first_is_text, max_rows)
        marks = shown_marks(cell for row in sample for cell in row)
        parsed = {}
        for name, at in sorted(found.items(), key=lambda item: item[1]):
            with located(f"column '{name}'"):
                is_text = name in text or name in labels
                cells = _filled(columns[at], MISSING[:1] if is_text else MISSING, name in blanks)
                if name in numbers:
                    values = parse_numbers(cells, layout.separator, marks)
                    parsed[name] = without_gap_codes(values) if name in blanks else values
                    if at == len(layout.headings) - 1:
                        _refuse_cut_number(cells, content)
                elif name in dates:
                    parsed[name] = parse_dates(cells)
                elif name in labels:
                    parsed[name] = cells.map(unprotect).replace(_WHOLE_WITH_DECIMALS, r"\1")
                else:
                    parsed[name] = cells.map(unprotect)
            if name in dates and clock is not None:
                with located(f"column '{layout.headings[clock]}'"):
                    times = parse_times(_filled(columns[clock], MISSING, name in blanks))
                parsed[name] = _at_times(parsed[name], times)
    table = pd.DataFrame(parsed, index=columns.index)
    table.attrs["units"] = {
        name: units[1][at].strip("[]() ") if units else split_unit(layout.headings[at])[1]
        for name, at in found.items()
    }
    return table


def column_kinds(path: Path) -> dict[str, str]:
    """Each column's name, and whether its first rows hold mostly 'numbers', 'dates' or 'text'."""
    content = _content(path)
    with located(path):
        layout = find_layout(content, ())
        rows = _sample(layout)[bool(layout.units_row()) :]
    bare = [split_unit(heading)[0] for heading in layout.headings]
    kinds, uses = {}, Counter(bare)
    for at, heading in enumerate(layout.headings):
        cells = [row[at] for row in rows if row[at] not in MISSING]
        counts = {
            "numbers": sum(bool(marks_of(cell)) for cell in cells),
            "dates": sum(map(looks_like_date, cells)),
            "text": len(cells) / 2,
        }
        if heading:
            name = bare[at] if uses[bare[at]] == 1 else heading
            kinds[name] = max(counts, key=counts.__getitem__)
    return kinds


def _content(path: Path) -> str:
    return unicodedata.normalize("NFC", read_text(path, MAX_BYTES))  # macOS writes é as e and ´


def _sample(layout: Layout) -> list[list[str]]:
    return [[cell.strip() for cell in cells] for _, cells in islice(layout.body(), HEAD_LINES)]


def _clock(layout: Layout, sample: list[list[str]], taken: dict[str, int]) -> int | None:
    """The column of times of day, unless it is asked for in its own right."""
    for at, heading in enumerate(layout.headings):
        cells = [row[at] for row in sample]
        if holds_clock(split_unit(heading)[0], cells) and at not in taken.values():
            return at
    return None


def _at_times(dates: pd.Series, times: pd.Series) -> pd.Series:
    has_own_times = (dates != dates.dt.normalize()).any()
    return dates if has_own_times or times.empty else dates + times


def _refuse_cut_number(cells: pd.Series, content: str) -> None:
    """With no line end after it, a number shorter than all those above has likely lost digits."""
    if len(cells) < _ROWS_THAT_SET_A_LENGTH or not content.endswith(cells.iat[-1]):
        return
    lengths, decimals = cells.str.len(), cells.str.replace(_WHOLE_PART, "", regex=True).str.len()
    has_all_decimals = decimals.iat[-1] >= max(2, decimals.iloc[:-1].min())  # as 9.5 below 10.2
    if lengths.iat[-1] < lengths.iloc[:-1].min() and not has_all_decimals:
        raise OverbankError(
            f"line {cells.index[-1]}: the file stops at '{cells.iat[-1]}', which looks cut short. "
            "Export it again; if it is whole, end that line with a line break."
        )


def _cells(
    layout: Layout, wanted: list[int], skip: int, may_end_in_summary: bool, max_rows: int
) -> pd.DataFrame:
    lines: list[int] = []
    columns: dict[int, list[str]] = {at: [] for at in wanted}
    for line, cells in islice(layout.body(), skip, skip + max_rows + 1):
        if may_end_in_summary and not cells[0][:1].isdigit():
            refuse_summary((line, cells))
        lines.append(line)
        for at, column in columns.items():
            column.append(cells[at].strip())
    if not lines:
        raise OverbankError(f"there are no rows below the header (line {layout.header_line}).")
    if len(lines) > max_rows:
        raise OverbankError(f"there are more than {max_rows:,} rows. Keep those that are needed.")
    return pd.DataFrame(columns, index=lines, dtype=str)


def _filled(cells: pd.Series, missing: Sequence[str], may_be_blank: bool) -> pd.Series:
    blank = cells.isin(missing)
    if blank.any() and not may_be_blank:
        raise OverbankError(f"line {blank.idxmax()} has no value. Fill it in, or remove the row.")
    return cells[~blank]
