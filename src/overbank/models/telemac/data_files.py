"""Checks of the text files that the solver reads. Its own errors name none of the user's files."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from overbank.errors import OverbankError
from overbank.models.telemac import decimal_commas
from overbank.spatial.mesh import Mesh

REFERENCE_DATE = "#REFDATE"  # the one `#` line that is no comment: it shifts every time
_CLI_COLUMNS = 13
_WALL, _PRESCRIBED = 2, 5  # codes of a boundary conditions file
_TIME_TOLERANCE = 1e-3  # the solver's own, in seconds
_THOUSANDS = re.compile(r"(?<![\d.])[1-9]\d{0,2}[ \xa0\u202f]\d{3}(?!\d)")
_NO_UNITS = re.compile(r"^[ \t]*[QZ]\(.*\n[ \t]*[-+.\d]", re.MULTILINE)
_REPEAT = re.compile(r"\b(\d{1,3})\*(\S+)")

Line = tuple[int, str]


@dataclass(frozen=True)
class LiquidBoundaries:
    """A liquid boundaries file, or a sources file, which has the same form."""

    text: str

    @cached_property
    def names(self) -> list[str]:
        """Of the columns: T, then such as Q(2) and SL(1)."""
        return next((line.split() for _, line in _lines(self.text)), [])

    @property
    def flow_columns(self) -> list[int]:
        return [column for column, name in enumerate(self.names) if name.startswith("Q(")]

    @cached_property
    def head(self) -> list[str]:
        """The lines down to that of the units, which follows the names and may be blank."""
        names_at = next((number for number, _ in _lines(self.text)), 0)
        return self.text.splitlines()[: names_at + 1]

    def rows(self) -> list[list[float]]:
        if self.names[:1] != ["T"]:
            raise OverbankError("its first line must name the columns, such as `T Q(1) SL(2)`.")
        lines = [line for line in _lines(self.text) if line[0] > len(self.head)]
        for number, line in lines:
            words = line.partition("#")[0].split()
            if len(words) > len(self.names) and (parted := _THOUSANDS.search(line)):
                raise OverbankError(
                    f"line {number}: it has more numbers than columns, and TELEMAC would read "
                    f"'{parted[0]}' as two. Write no space between thousands."
                )
        return [_numbers(line, len(self.names)) for line in lines]

    def check(self, start: float, end: float) -> None:
        times = np.array([row[0] for row in self.rows()])
        if len(times) < 2 or (np.diff(times) < 0).any():
            raise OverbankError("it needs two rows or more, in order of time. Sort or add rows.")
        short = times[0] > start + _TIME_TOLERANCE or times[-1] < end - _TIME_TOLERANCE
        if short and not any(line.startswith(REFERENCE_DATE) for line in self.head):
            raise OverbankError(
                f"its times go from {times[0]:g} to {times[-1]:g} s, and the run needs {start:g} "
                f"to {end:g} s. Add rows, or shorten the run."
            )


def check_curves(text: str) -> None:
    """READ_FIC_CURVES skips the line after each curve's names, whatever it holds."""
    if found := _NO_UNITS.search(text):
        line = text.count("\n", 0, found.end()) + 1
        raise OverbankError(
            f"line {line}: TELEMAC takes this line for the units, and would lose the curve's first "
            "point. Put a line such as `m3/s m` above it."
        )


def boundary_rows(text: str) -> list[list[float]]:
    return [_numbers(line, _CLI_COLUMNS) for line in enumerate(text.splitlines(), 1)]


@lru_cache(maxsize=1)
def zone_numbers(text: str, nodes: int) -> np.ndarray:
    """From a zones file, whose rows give each node in turn and then its zone."""
    rows = np.array([_numbers(line, 2) for line in _lines(text)][:nodes], int).reshape(-1, 2)
    if not np.array_equal(rows[:, 0], np.arange(1, nodes + 1)):
        raise OverbankError(
            f"it must list the mesh's {nodes:,} nodes in order, each with its zone. Check that it "
            "is whole, and that it was made for this mesh."
        )
    return rows[:, 1]


def check_boundary_conditions(text: str, mesh: Mesh, of_gaia: bool) -> None:
    lines = boundary_rows(text)
    for number, codes in enumerate(lines, 1):
        if of_gaia and (codes[1], codes[7]) == (_PRESCRIBED, _WALL):
            raise OverbankError(
                f"line {number}: GAIA reads a sediment flow (5 in column 2) through a wall (2 in "
                "column 8), which corrupts its memory. Put 4 or 5 in column 8 of open boundaries."
            )
    edges = np.sort(mesh.triangles[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2).astype(np.int64))
    keys, uses = np.unique(edges[:, 0] * len(mesh.x) + edges[:, 1], return_counts=True)
    outer = keys[uses == 1]
    # A node where two outlines touch may be listed once or twice.
    nodes = len(np.union1d(*np.divmod(outer, len(mesh.x))))
    if not nodes <= len(lines) <= len(outer):
        raise OverbankError(
            f"it has {len(lines):,} lines, and the mesh {nodes:,} boundary nodes. Check that it is "
            "whole, and that it was made for this mesh."
        )


@dataclass(frozen=True)
class Breach:
    width: float  # of its polygon
    opening_time: float | None  # None if a level opens it
    others: list[list[float]]  # its other lines, in the file's order
    points: list[list[float]]
    # These say again what `others` holds, and where the file has it.
    bottom: float = field(compare=False)
    control_nodes: list[int] = field(compare=False)
    control_line: int = field(compare=False)
    point_lines: list[int] = field(compare=False)


def read_breaches(text: str, initial_widths: bool) -> Iterator[Breach]:
    """As the solver's LECBREACH does."""
    lines, taken = _lines(text), []

    def take(count: int = 1) -> list[float]:
        if line := next(lines, None):
            taken.append(line[0])
            return _numbers(line, count)
        raise OverbankError("it ends before its last breach does. Check that it is whole.")

    for _ in range(int(take()[0])):
        (width,), (trigger,) = take(), take()
        opening_time = take()[0] if trigger == 1 else None
        duration, (erosion,), bottom = take(), take(), take()
        counts = [
            {3: 1, 4: 3, 5: 1}.get(int(trigger), 0),  # control nodes
            int(trigger in (4, 5)),  # a head
            int(trigger != 1),  # a level
            {3: 3, 9: 3, 10: 1}.get(int(erosion), 0),  # the parameters of an erosion law
            int(initial_widths),
        ]
        before = len(taken)
        others = [[trigger, erosion], duration, bottom, *(take(n) for n in counts if n)]
        points = [take(2) for _ in range(int(take()[0]))]
        nodes = list(map(int, others[3])) if counts[0] else []
        point_lines = taken[len(taken) - len(points) :]
        yield Breach(
            width, opening_time, others, points, bottom[0], nodes, taken[before], point_lines
        )


def check_breaches(text: str, mesh: Mesh, origin: tuple[int, int], initial_widths: bool) -> None:
    """The solver opens nothing, and says nothing, for a breach that lies off the mesh."""
    for number, breach in enumerate(read_breaches(text, initial_widths), 1):
        if not _spans_overlap(mesh, np.reshape(breach.points, (-1, 2)) + origin, breach.width / 2):
            shift = f" Points in this file leave out the mesh's origin, {origin}." * any(origin)
            raise OverbankError(
                f"breach {number} lies off the mesh, which spans {mesh.extent}. Move it.{shift}"
            )


def _spans_overlap(mesh: Mesh, points: np.ndarray, margin: float) -> bool:
    return all(
        (line <= nodes.max() + margin).any() and (line >= nodes.min() - margin).any()
        for nodes, line in zip((mesh.x, mesh.y), points.T, strict=True)
    )


def _lines(text: str) -> Iterator[Line]:
    """With their numbers, and without comments and blank lines."""
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip()[:1] not in ("", "#"):
            yield number, line


def _numbers(line: Line, count: int) -> list[float]:
    """As Fortran's free format reads them: 3*0 is three zeros, and the rest of a line is left."""
    number, text = line
    if "," in text:
        decimal_commas.refuse_in_line(number, text, count)
    spelt = _REPEAT.sub(lambda found: f"{found[2]} " * int(found[1]), text.replace(",", " "))
    try:
        values = [float(word) for word in spelt.upper().replace("D", "E").split()[:count]]
    except ValueError:
        values = []
    if len(values) < count or not all(map(math.isfinite, values)):
        raise OverbankError(
            f"line {number}: {text.strip()[:60]!r} does not hold {count} number(s). Mend it."
        )
    return values
