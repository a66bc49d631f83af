"""The open boundaries of a case, numbered as the solver numbers them.

The rule is that of the solver's FRONT2. It starts at the boundary node with the least x + y, and
walks with the water on its left: anticlockwise around the mesh, then around each island. A boundary
begins after a wall, or where the condition on the depth or on the velocity changes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from overbank.errors import OverbankError, located
from overbank.files import once_per_version
from overbank.models.telemac.case import GEOMETRY
from overbank.models.telemac.data_files import boundary_rows
from overbank.models.telemac.deck import BOUNDARIES, Deck
from overbank.spatial import selafin

# Columns and codes of a boundary conditions file.
_DEPTH, _VELOCITY, _TRACER, _NODE = 0, 1, 7, 11
WALLS, _PRESCRIBED, _PRESCRIBED_VELOCITY = (0, 2), 5, 6
_INCIDENT_WAVE, _FREE = 1, 4
_TIE = 1e-4  # corners whose x + y differ by less than this share of its range are ranked by y
_LONGITUDE_LATITUDE = 3  # a SPATIAL PROJECTION TYPE


@dataclass(frozen=True)
class OpenBoundary:
    number: int  # from 1
    nodes: np.ndarray  # from 0, in order along the boundary
    prescribes: tuple[str, ...]  # among level, flow, velocity and tracers

    @property
    def kind(self) -> str:
        return " and ".join(what for what in self.prescribes if what != "tracers") or "free"


def open_boundaries(deck: Deck) -> list[OpenBoundary]:
    steering, name = deck.main, deck.main.text(BOUNDARIES)
    in_degrees = steering.flag("SPHERICAL COORDINATES") and (
        steering.number("SPATIAL PROJECTION TYPE", 1) == _LONGITUDE_LATITUDE
    )
    with located(deck.origins[name]):
        return _numbered(deck.path(GEOMETRY), deck.text(name), in_degrees)


@once_per_version
def _numbered(geometry: Path, conditions: str, in_degrees: bool) -> list[OpenBoundary]:
    with selafin.reading(geometry) as reader:
        mesh = reader.header
    rows = np.array(boundary_rows(conditions)).astype(int)
    rows[rows[:, _DEPTH] == _INCIDENT_WAVE, _DEPTH] = _FREE
    nodes = rows[:, _NODE] - 1
    following = _following_rows(mesh, nodes)
    x, y = mesh.x[nodes], mesh.y[nodes]
    if in_degrees:  # the solver has by then turned them into Mercator's projection
        x, y = np.radians(x), np.arcsinh(np.tan(np.radians(y)))
    is_open = ~np.isin(rows[:, _DEPTH], WALLS)
    stretches = [
        s for loop in _loops(x, y, following, is_open) for s in _open_stretches(loop, rows)
    ]
    return [
        OpenBoundary(number, nodes[stretch], _prescribed(rows[stretch]))
        for number, stretch in enumerate(stretches, 1)
    ]


def _prescribed(rows: np.ndarray) -> tuple[str, ...]:
    found = {
        "level": rows[:, _DEPTH] == _PRESCRIBED,
        "flow": rows[:, _VELOCITY] == _PRESCRIBED,
        "velocity": rows[:, _VELOCITY] == _PRESCRIBED_VELOCITY,
        "tracers": rows[:, _TRACER] == _PRESCRIBED,
    }
    return tuple(what for what, at_nodes in found.items() if at_nodes.any())


def _following_rows(mesh: selafin.Header, nodes: np.ndarray) -> list[int]:
    """For each row of the file, the row of the next node along the boundary."""
    starts, ends = mesh.triangles.astype(np.int64), mesh.triangles[:, [1, 2, 0]].astype(np.int64)
    on_outline = np.isin(starts, nodes) | np.isin(ends, nodes)
    edges = set(zip(starts[on_outline].tolist(), ends[on_outline].tolist(), strict=True))
    following = {start: end for start, end in sorted(edges) if (end, start) not in edges}
    row_of = {node: row for row, node in enumerate(nodes.tolist())}
    for node, row in row_of.items():
        if following.get(node) not in row_of:
            raise OverbankError(
                f"line {row + 1}: node {node + 1} is not on the mesh's boundary, or the next node "
                "there has no line. Check that the file was made for this mesh."
            )
    return [row_of[following[node]] for node in nodes.tolist()]


def _loops(
    x: np.ndarray, y: np.ndarray, following: list[int], is_open: np.ndarray
) -> Iterator[list[int]]:
    """The rows of each closed outline, from its south-west corner, until only walls are left."""
    unseen = np.ones(len(x), bool)
    while (unseen & is_open).any():
        rows = np.flatnonzero(unseen)
        diagonal = x[rows] + y[rows]
        corners = rows[diagonal - diagonal.min() <= _TIE * np.ptp(diagonal)]
        row, loop = int(corners[y[corners].argmin()]), []
        while unseen[row]:
            unseen[row] = False
            loop.append(row)
            row = following[row]
        yield loop


def _open_stretches(loop: list[int], rows: np.ndarray) -> list[list[int]]:
    """The rows of each open boundary of one outline, in the order of their numbers."""
    is_open = (~np.isin(rows[loop, _DEPTH], WALLS)).tolist()
    kinds = rows[loop][:, [_DEPTH, _VELOCITY]].tolist()

    def begins(at: int) -> bool:
        """FRONT2 looks for a change of kind only after two open nodes, and not at its start."""
        if not is_open[at - 1]:
            return True
        return at != 1 and is_open[at - 2] and kinds[at] != kinds[at - 1]

    if len(loop) < 3:
        return []
    stretches: list[list[int]] = []
    for at, row in enumerate(loop):
        if is_open[at]:
            if at == 0 or begins(at):
                stretches.append([])
            stretches[-1].append(row)
    if is_open[0] and is_open[-1] and len(stretches) > 1:
        if not is_open[1]:  # the walk started on the last node of the last boundary
            stretches = [*stretches[1:-1], stretches[-1] + stretches[0]]
        elif not begins(0):  # it started in the middle of the first
            stretches = [stretches[-1] + stretches[0], *stretches[1:-1]]
    return stretches
