"""Where keywords and text files name nodes, as the solver's own readers take them.

Sources and outputs that are placed by coordinates need no change, and nor does anything that goes
by an open boundary's number, since thinning keeps those boundaries whole and in order.
"""

import re
from collections.abc import Callable, Iterator, Sequence

from overbank.errors import OverbankError
from overbank.models.telemac.ignored_settings import CULVERTS

WEIRS, HARMONICS = "WEIRS DATA FILE", "HARMONIC CONSTANTS FILE"
# Of TELEMAC-2D, GAIA and KHIONE. A number of 0 stands for no node.
NODE_KEYWORDS = (
    "GLOBAL NUMBERS OF SOURCE NODES",
    "CONTROL SECTIONS",
    "LIST OF POINTS",
    "CLOGGED SECTIONS",
)
# Despite its name, this is the last column of a line of the boundary conditions file (tpxo.f).
RANK_KEYWORD = "GLOBAL NUMBER OF THE POINT TO CALIBRATE HIGH WATER"
_CULVERT_VALUES, _WEIR_VALUES = 26, 19
_LINE, _VALUE = re.compile(r".*\n?"), re.compile(r"(?:(\d{1,5})\*)?([^\s,;]+)")

Value = re.Match[str]  # its second group is the value, and its first any count of repeats


class Records:
    """A text as Fortran's free format reads it: each READ starts on a new line."""

    def __init__(self, text: str) -> None:
        self._text, self._lines = text, _LINE.finditer(text)

    def skip(self, lines: int = 1) -> None:
        for _ in range(lines):
            next(self._lines, None)

    def read(self, count: int) -> list[Value]:
        values: list[Value] = []
        while len(values) < count:
            if not (line := next(self._lines, None)):
                raise OverbankError("it ends before its last value. Check that it is whole.")
            for value in _VALUE.finditer(self._text, *line.span()):
                values += [value] * int(value[1] or 1)
        return values[:count]

    def count(self) -> int:
        return whole_number(self.read(1)[0])


def whole_number(value: Value) -> int:
    if not re.fullmatch(r"[-+]?\d{1,9}", value[2]):
        line = value.string.count("\n", 0, value.start()) + 1
        raise OverbankError(f"line {line}: {value[2][:30]!r} must be a whole number. Mend it.")
    return int(value[2])


def in_weirs(text: str, weir_type: int) -> Iterator[Value]:
    """As lecsng.f reads weirs between two walls, and lecsng2.f those of TYPE OF WEIRS = 2."""
    records = Records(text)
    records.skip()
    for _ in range(records.count()):
        records.skip(1 if weir_type == 2 else 2)
        points = records.count()
        if weir_type == 2:
            records.skip(3)
            for _ in range(points):
                row = records.read(_WEIR_VALUES)
                yield from row[4:8] + row[11:15]
            continue
        for holds_nodes in (True, True, False, False):  # two sides, levels, coefficients
            records.skip()
            row = records.read(points)
            yield from row if holds_nodes else ()


def in_culverts(text: str) -> Iterator[Value]:
    """As lecbus.f."""
    records = Records(text)
    records.skip()
    culverts = whole_number(records.read(2)[1])
    records.skip()
    for _ in range(culverts):
        yield from records.read(_CULVERT_VALUES)[:2]


def in_sections(text: str) -> Iterator[Value]:
    """As read_sections_telemac2d.f, where a negative mode gives the ends as nodes."""
    records = Records(text)
    records.skip()
    sections, mode = map(whole_number, records.read(2))
    for _ in range(sections if mode < 0 else 0):
        records.read(1)
        yield from records.read(2)


def ranks_in_harmonics(text: str) -> Iterator[Value]:
    """As bord_tide.f: the first and last line of the boundary conditions file, for each tide."""
    records = Records(text)
    for _ in range(records.count() if text.strip() else 0):  # the solver may be about to write it
        yield from records.read(2)


def readers(weir_type: int) -> dict[str, Callable[[str], Iterator[Value]]]:
    """By keyword, the files that name nodes here and there."""
    return {
        WEIRS: lambda text: in_weirs(text, weir_type),
        CULVERTS: in_culverts,
        "SECTIONS INPUT FILE": in_sections,
    }


def replaced(text: str, values: Sequence[Value], numbers: Sequence[int]) -> str:
    """The text with these values replaced, and all else as it was."""
    pieces, end = [], 0
    for value, number in dict(zip(values, numbers, strict=True)).items():
        pieces += [text[end : value.start(2)], str(number)]
        end = value.end(2)
    return "".join([*pieces, text[end:]])
