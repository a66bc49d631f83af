"""The rows of a table in a text: from below its header and units, down to any footer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, takewhile

from overbank.errors import OverbankError
from overbank.tables.calendar import calendar_headings
from overbank.tables.cells import MISSING, cell_kind, column_kind, holds_values, split_rows
from overbank.tables.dates import resembles_date
from overbank.tables.header import Start, find_start, is_comment
from overbank.tables.layout import Layout, Row, folded

FOOTER_LINES = 100
SHORT_ROWS_BY_HABIT = 3  # fewer are taken for damage

_FIGURES = re.compile(r"\d[.,]?\d|^[<>~]")  # as in <0.1, but not in m3/s
_SUMMARY = re.compile(r"(grand )?(totals?|totaux|summ?e?|somme|mean|average|moyenne)\s*:?", re.I)
_EXTREME = re.compile(r"((max|min)(imum|\.)?|m[eé]diane?|highest|lowest)\s*:?", re.I)
COLUMN_FORMAT = re.compile(r"\d+[sdn]", re.IGNORECASE)  # under the header of an RDB file
_RULE = re.compile(r"[-=_*+|: ]{4,}")


def find_layout(text: str, names: Sequence[str]) -> Layout:
    """The table in a text. `names` are columns that its header should have."""
    start = find_start(text, names)
    first_line = start.header[0] if start.header else start.data[0][0]
    *above, rest = text.split("\n", first_line - 1)
    headings = _with_dates_named(start) if start.header else _own_headings(start)
    body = Body(rest, first_line, start, len(headings))
    units = zip(headings, body.units_row[1] if body.units_row else (), strict=False)
    return Layout(
        headings=headings,
        rows=body.rows,
        header_line=start.header[0] if start.header else None,
        separator=start.separator,
        preamble="\n".join(above),
        last_line=text[text.rfind("\n") + 1 :],
        units={heading: unit.strip("[]() ") for heading, unit in units if unit not in MISSING},
    )


def refuse_summary(row: Row, among_numbers: bool = False) -> None:
    """A word such as Max may label data too, unless it stands `among_numbers`, such as years."""
    line, cells = row
    label = next(filter(None, cells), "")
    if _SUMMARY.fullmatch(label) or (among_numbers and _EXTREME.fullmatch(label)):
        raise OverbankError(f"line {line} is a row of '{label}', not of data. Remove it.")


def _column(start: Start, at: int) -> list[str]:
    return [cells[at] for _, cells in start.data if at < len(cells) and cells[at] not in MISSING]


def _holds_dates(cells: list[str]) -> bool:
    return column_kind(cells) == "dates" or sum(map(resembles_date, cells)) > len(cells) / 2


def _with_dates_named(start: Start) -> list[str]:
    """Programs often leave the heading of the dates empty."""
    headings = start.headings
    for at, heading in enumerate(headings):
        if not heading and "date" not in map(folded, headings) and _holds_dates(_column(start, at)):
            headings[at] = "date"
    return headings


def _own_headings(start: Start) -> list[str]:
    """With no header: `date`, `time`, `value` for the only numbers that vary, and `column_N`."""
    columns = [_column(start, at) for at in range(max(len(cells) for _, cells in start.data))]
    names = calendar_headings(columns)
    for at, cells in enumerate(columns):
        is_clock = bool(cells) and cell_kind(cells[0]) == "time"
        name = "date" if _holds_dates(cells) else "time" if is_clock else None
        if name and name not in names.values():
            names.setdefault(at, name)
    others = [at for at, cells in enumerate(columns) if at not in names and cells]
    numeric = [at for at in others if column_kind(columns[at]) == "numbers"]
    # A gauge's number stands before the date; a flow after it may be steady for a long while.
    last_named = max(names, default=len(columns))
    numeric = [at for at in numeric if at > last_named or len(set(columns[at])) > 1]
    if len(numeric) == 1:
        names[numeric[0]] = "value"
    if (
        start.separator == " "
        and set(others) - set(numeric)
        and not {"date", "day"} & {*names.values()}
    ):
        line, cells = start.data[0]
        raise OverbankError(
            f"no row names the columns of line {line}, '{' '.join(cells)[:40]}'. Add a header, "
            "and write numbers with no unit."
        )
    return [names.get(at, f"column_{at + 1}") for at in range(len(columns))]


@dataclass(frozen=True)
class Body:
    text: str  # from the header on
    first_line: int
    start: Start
    width: int

    def _split(self) -> Iterator[Row]:
        header = self.start.header[1] if self.start.header else None
        for line, cells in split_rows(self.text, self.start.separator, self.first_line):
            if cells == header or (header and line == self.first_line):
                continue
            if line <= self.first_line + 1 and all(map(COLUMN_FORMAT.fullmatch, cells)):
                continue
            if not cells[0][:1].isalnum() and self._is_decoration(cells):
                continue
            yield line, cells

    def _is_decoration(self, cells: list[str]) -> bool:
        if is_comment(cells):  # but '#1' may name a point, and '#REF!' spoil a number
            return len(cells) != self.width or cells[0].startswith("# ") or not holds_values(cells)
        return bool(_RULE.fullmatch(cells[0])) and not holds_values(cells)

    @cached_property
    def units_row(self) -> Row | None:
        """The row under the header, if it holds no value while the next one does."""
        rows = list(islice(self._split(), 2))
        if self.start.header and [holds_values(cells) for _, cells in rows] == [False, True]:
            return None if any(map(_FIGURES.search, rows[0][1])) else rows[0]
        return None

    @cached_property
    def _footer_line(self) -> float:
        """Where the remarks that close the file begin, such as a source or a disclaimer."""
        if not self.start.data:
            return float("inf")
        tail = self.text.rsplit("\n", FOOTER_LINES)[-FOOTER_LINES:]
        first = self.first_line + self.text.count("\n") + 1 - len(tail)
        rows = list(split_rows("\n".join(tail), self.start.separator, first))
        lead = cell_kind(self.start.data[0][1][0])
        closing = list(takewhile(lambda row: self._may_be_remark(row[1], lead), reversed(rows)))
        for at in reversed(range(len(closing))):
            line = closing[at][0]
            if line <= self.start.data[0][0]:
                continue
            is_set_apart = line > first and not tail[line - first - 1].strip(' \t,;|"')
            if self._is_footer([cells for _, cells in closing[: at + 1]], lead, is_set_apart):
                return line
        return float("inf")

    def _may_be_remark(self, cells: list[str], lead: str) -> bool:
        if lead in ("word", "missing"):
            return not holds_values(cells) or cells[0].endswith(":") or is_comment(cells)
        return cell_kind(cells[0]) == "word" and not re.match(r"[\d<>~]|#[A-Z/0]+[!?]", cells[0])

    def _is_footer(self, rows: list[list[str]], lead: str, is_set_apart: bool) -> bool:
        """A damaged last row must be refused, so a footer has to differ clearly from the data."""
        top = rows[-1]
        if top[0].endswith(":") or (lead == "date" and " " in top[0]):
            return True
        if is_set_apart and (lead == "date" or _SUMMARY.fullmatch(top[0])):
            return True
        is_full = len(top) == self.width > 1
        if is_full and holds_values(top):
            return False
        has_prose = any(re.search(r"\w\W* +\w", " ".join(cells[:3])) for cells in rows)
        return is_set_apart or lead == "date" or (has_prose and not is_full)

    def _data(self) -> Iterator[Row]:
        end = self._footer_line
        rows = islice(self._split(), bool(self.units_row), None)
        return takewhile(lambda row: row[0] < end, rows)

    @cached_property
    def _omits_empty_cells(self) -> bool:
        """Some exports end a row at its last value."""
        short = (row for row in self._data() if len(row[1]) < self.width)
        return len(list(islice(short, SHORT_ROWS_BY_HABIT))) == SHORT_ROWS_BY_HABIT

    @cached_property
    def _numeric_width(self) -> int:
        """The number of columns, without those at the end that hold only flags or remarks."""
        numeric = (at for at in range(self.width) if holds_values(_column(self.start, at)))
        return 1 + max(numeric, default=self.width)

    def _may_be_short(self, line: int, cells: list[str]) -> bool:
        is_cut = line == self._last_line  # only a line with no line break can be the last
        if is_cut and len(cells) < self.start.width:
            return False
        if len(cells) == 1 and cell_kind(cells[0]) == "date":
            return True
        if self.start.separator == " " and len(cells) < self._numeric_width:
            return False  # runs of spaces do not show which cell is empty
        is_flagless = self.start.header is None and len(cells) >= self._numeric_width
        return is_flagless or self._omits_empty_cells

    @cached_property
    def _last_line(self) -> int:
        return self.first_line + self.text.count("\n")

    def rows(self) -> Iterator[Row]:
        width, header = self.width, self.start.header
        model = f"the header (line {header[0]})" if header else f"line {self.first_line}"
        for line, cells in self._data():
            if len(cells) < width:
                if not self._may_be_short(line, cells):
                    whole = f"the header's {width}" if header else width
                    raise OverbankError(
                        f"line {line} has {len(cells)} of {whole} cells. If the file was cut "
                        "short, export it again; otherwise complete or remove that line."
                    )
                cells += [""] * (width - len(cells))
            elif len(cells) > width:
                if any(cells[width:]) if header else holds_values(cells[width:]):
                    raise OverbankError(
                        f"line {line} has {len(cells)} cells, but {model} has {width}. "
                        "Name every column; with decimal commas, separate by semicolons."
                    )
                del cells[width:]
            yield line, cells
