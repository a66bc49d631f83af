"""Read a user's table the same way however it was saved; where it is ambiguous, say why."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import pandas as pd

from overbank.errors import OverbankError, located
from overbank.tables.dates import looks_like_date, parse_dates
from overbank.tables.layout import HEAD_LINES, Layout, find_layout, refuse_summary, split_unit
from overbank.tables.numbers import marks_of, parse_numbers, shown_marks
from overbank.tables.results import unprotect
from overbank.text import read_text

MAX_BYTES = 100_000_000
MAX_ROWS = 3_000_000
MISSING = ["", "-", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL", "None"]

_WHOLE_WITH_DECIMALS = re.compile(r"^(-?\d+)[.,]0+$")


def read_table(
    path: Path,
    numbers: Sequence[str] = (),
    text: Sequence[str] = (),
    dates: Sequence[str] = (),
    optional: Sequence[str] = (),
    blanks: Sequence[str] = (),
    labels: Sequence[str] = (),
) -> pd.DataFrame:
    """The named columns of a user's table, spelt as asked, indexed by line number in the file.

    Columns in `optional` may be absent; cells of columns in `blanks` may be empty (NaN).
    `labels` are text in which 1.0 means 1. `attrs["units"]` holds the units that the file gives.
    """
    content = read_text(path, MAX_BYTES)
    names = list(dict.fromkeys([*numbers, *text, *labels, *dates]))
    with located(path):
        layout = find_layout(content, names)
        found = {name: at for name in names if (at := layout.position(name, names)) is not None}
        absent = [name for name in names if name not in found]
        if lacking := [name for name in absent if name not in optional or not found]:
            raise layout.lacks(lacking, names)
        units = layout.units_row() if numbers or dates else None
        first_is_text = any(found.get(name) == 0 for name in (*text, *labels))
        table = _cells(layout, found, skip=bool(units), may_end_in_summary=not first_is_text)
        marks = shown_marks(cell for row in _sample(layout) for cell in row)
        for name in found:
            with located(f"column '{name}'"):
                is_text = name in text or name in labels
                cells = _filled(table[name], MISSING[:1] if is_text else MISSING, name in blanks)
                if name in numbers:
                    table[name] = parse_numbers(cells, layout.separator, marks)
                elif name in dates:
                    table[name] = parse_dates(cells)
                elif name in labels:
                    table[name] = cells.map(unprotect).replace(_WHOLE_WITH_DECIMALS, r"\1")
                else:
                    table[name] = cells.map(unprotect)
    table.attrs["units"] = {
        name: units[1][at].strip("[]() ") if units else split_unit(layout.headings[at])[1]
        for name, at in found.items()
    }
    return table


def column_kinds(path: Path) -> dict[str, str]:
    """Each column's name, and whether its first rows hold mostly 'numbers', 'dates' or 'text'."""
    content = read_text(path, MAX_BYTES)
    with located(path):
        layout = find_layout(content, ())
        rows = _sample(layout)[bool(layout.units_row()) :]
    bare = [split_unit(heading)[0] for heading in layout.headings]
    kinds = {}
    for at, heading in enumerate(layout.headings):
        cells = [row[at] for row in rows if row[at] not in MISSING]
        counts = {
            "numbers": sum(bool(marks_of(cell)) for cell in cells),
            "dates": sum(map(looks_like_date, cells)),
            "text": len(cells) / 2,
        }
        if heading:
            name = bare[at] if bare.count(bare[at]) == 1 else heading
            kinds[name] = max(counts, key=counts.__getitem__)
    return kinds


def _sample(layout: Layout) -> list[list[str]]:
    return [[cell.strip() for cell in cells] for _, cells in islice(layout.body(), HEAD_LINES)]


def _cells(
    layout: Layout, found: dict[str, int], skip: int, may_end_in_summary: bool
) -> pd.DataFrame:
    lines: list[int] = []
    columns: dict[int, list[str]] = {at: [] for at in found.values()}
    for line, cells in islice(layout.body(), skip, skip + MAX_ROWS + 1):
        if may_end_in_summary and not cells[0][:1].isdigit():
            refuse_summary((line, cells))
        lines.append(line)
        for at, column in columns.items():
            column.append(cells[at].strip())
    if not lines:
        raise OverbankError(f"there are no rows below the header (line {layout.header_line}).")
    if len(lines) > MAX_ROWS:
        raise OverbankError(f"there are more than {MAX_ROWS:,} rows. Keep those that are needed.")
    return pd.DataFrame({name: columns[at] for name, at in found.items()}, index=lines, dtype=str)


def _filled(cells: pd.Series, missing: Sequence[str], may_be_blank: bool) -> pd.Series:
    blank = cells.isin(missing)
    if blank.any() and not may_be_blank:
        raise OverbankError(f"line {blank.idxmax()} has no value. Fill it in, or remove the row.")
    return cells[~blank]
