"""Find the table in a text: its separator, its header, its units and its rows."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from overbank.errors import OverbankError, nearest
from overbank.tables.results import unprotect

SEPARATORS = ";\t,| "
HEAD_LINES = 200  # the header is sought in these
HEAD_CHARACTERS = 1_000_000
LONGEST_HEADING = 300
LONGEST_LINE = 130_000  # just under what the csv module takes in one cell

Row = tuple[int, list[str]]  # its line in the file, and its cells

_LINE = re.compile(r".*\n|.+")
_VALUE = re.compile(r"[-+−]?[.,]?\d[\d\s.,:/'eEdDTZ+-]*")
_FIGURES = re.compile(r"\d[.,]?\d")  # as in <0.1, but not in m3/s
_NAME_AND_UNIT = re.compile(r"([^(\[]+)[(\[](.*)[)\]]")
_UNIT = re.compile(r"[(\[].*[)\]]|.*[/%°³²].*|-|[cmk]?m|s|h|min|units?", re.IGNORECASE)
_SUMMARY = re.compile(r"(grand )?(totals?|totaux|sum|somme|mean|average|moyenne)\s*:?", re.I)


def folded(name: str) -> str:
    """A name without its letter case and accents."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def split_unit(heading: str) -> tuple[str, str]:
    """'Q (m3/s)' is the column Q, in m3/s."""
    match = _NAME_AND_UNIT.fullmatch(heading)
    return (match[1].rstrip(), match[2]) if match else (heading, "")


def _lines(text: str) -> Iterator[str]:
    for number, line in enumerate(_LINE.finditer(text), 1):
        if line.end() - line.start() > LONGEST_LINE:
            raise OverbankError(
                f"line {number} has over {LONGEST_LINE:,} characters. Check that this file is a "
                "table, and remove the columns that are not needed."
            )
        yield line[0]


def _rows(text: str, separator: str) -> Iterator[Row]:
    lines = map(str.strip, _lines(text)) if separator == " " else _lines(text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip() and not cells[0].startswith("```"):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise OverbankError(
            f"line {line} holds a cell of over {csv.field_size_limit():,} characters. "
            "Close any open quotation mark there, or check that this file is a table."
        ) from None


def _headings(cells: list[str]) -> list[str]:
    headings = [unprotect(cell.strip()[:LONGEST_HEADING]) for cell in cells]
    headings[0] = headings[0].lstrip("# ")
    while headings and not headings[-1]:
        headings.pop()
    return headings


def _holds_values(cells: list[str]) -> bool:
    return any(_VALUE.fullmatch(cell.strip()) for cell in cells)


@dataclass(frozen=True)
class Layout:
    text: str
    separator: str
    header_line: int
    headings: list[str]

    @cached_property
    def _spelt(self) -> dict[str, list[int]]:
        """The columns under each folded spelling, with or without their unit."""
        columns: dict[str, list[int]] = {}
        for at, heading in enumerate(self.headings):
            for spelling in {folded(heading), folded(split_unit(heading)[0])}:
                columns.setdefault(spelling, []).append(at)
        return columns

    def position(self, name: str, others: Sequence[str]) -> int | None:
        """The column spelt like `name`, or else the one that differs by case, accents or a unit."""
        bare = {at: split_unit(self.headings[at])[0] for at in self._spelt.get(folded(name), ())}
        found = (
            [at for at in bare if self.headings[at] == name]
            or [at for at in bare if bare[at] == name]
            or [at for at in bare if bare[at] not in others]
        )
        if len(found) > 1:
            raise OverbankError(
                f"line {self.header_line}: columns {found[0] + 1} and {found[1] + 1} "
                f"are both named '{name}'. Rename or remove one."
            )
        return found[0] if found else None

    def lacks(self, names: Sequence[str], asked: Sequence[str]) -> OverbankError:
        spare = [heading[:40] for heading in self.headings if heading and heading not in asked]
        hint = nearest(names[0], spare) if spare else "Add it."
        listed = ", ".join(f"'{name}'" for name in names[:10])
        return OverbankError(f"the header (line {self.header_line}) has no column {listed}. {hint}")

    def body(self) -> Iterator[Row]:
        """The rows below the header, each checked to have a cell for every heading."""
        width = len(self.headings)
        for line, cells in _rows(self.text, self.separator):
            if line <= self.header_line:
                continue
            if len(cells) != width and cells[0].startswith("#"):
                continue
            if len(cells) < width:
                raise OverbankError(
                    f"line {line} has {len(cells)} of the header's {width} cells. If the file was "
                    "cut short, export it again; otherwise complete or remove that line."
                )
            if len(cells) > width and "".join(cells[width:]).strip():
                raise OverbankError(
                    f"line {line} has {len(cells)} cells, but the header (line {self.header_line}) "
                    f"has {width}. Name every column; with decimal commas, separate by semicolons."
                )
            yield line, cells

    def units_row(self) -> Row | None:
        """The row under the header, if it holds no value while the next one does."""
        rows = list(islice(self.body(), 2))
        is_units = [_holds_values(cells) for _, cells in rows] == [False, True]
        return rows[0] if is_units and not _FIGURES.search(" ".join(rows[0][1])) else None


def refuse_summary(row: Row) -> None:
    line, cells = row
    if _SUMMARY.fullmatch(label := next(cell.strip() for cell in cells if cell.strip())):
        raise OverbankError(f"line {line} is a row of '{label}', not of data. Remove it.")


def find_layout(text: str, names: Sequence[str]) -> Layout:
    """The header is the row with most of `names`, and then the likeliest by its shape."""
    head = "\n".join(text[:HEAD_CHARACTERS].lstrip("\n").split("\n")[:HEAD_LINES])
    skipped = len(text) - len(text.lstrip("\n"))
    wanted = {folded(name) for name in names}
    best: tuple[tuple[float, ...], Layout] | None = None
    for separator in SEPARATORS:
        rows = list(_rows(head, separator))
        width = len(rows[len(rows) * 3 // 4][1]) if rows else 0
        for line, cells in rows:
            headings = _headings(cells)
            words = {heading for heading in headings if heading and not _VALUE.fullmatch(heading)}
            spellings = {folded(form) for cell in headings for form in (cell, split_unit(cell)[0])}
            if not words and not wanted & spellings:
                continue
            score = (
                len(wanted & spellings),
                len(headings) <= width <= len(cells),
                not _holds_values(cells),
                width > 1,
                separator != " ",
                len({word for word in words if not _UNIT.fullmatch(word)}),
                # Export details stand above the header; among rows of text alone, it comes first.
                line if any(_holds_values(cells) for _, cells in rows[-2:]) else -line,
            )
            if best is None or score > best[0]:
                best = score, Layout(text, separator, line + skipped, headings)
    if best is None:
        cause = "no row names the columns" if text.strip() else "the file is empty"
        columns = f" ({', '.join(names[:10])})" if names else ""
        raise OverbankError(f"{cause}. It needs a header{columns}, then one row per item.")
    return best[1]
