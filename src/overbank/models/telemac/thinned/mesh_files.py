"""The files that have a value or a line for each node, cut down to the nodes that are kept."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from overbank.errors import OverbankError
from overbank.models.telemac.boundaries import WALLS
from overbank.models.telemac.data_files import boundary_rows, zone_numbers
from overbank.models.telemac.variables import mnemonic
from overbank.spatial import selafin
from overbank.spatial.thinning.transfer import Thinning
from overbank.spatial.thinning.triangles import areas

NODE_COLUMN, RANK_COLUMN = 11, 12  # of a boundary conditions file
_CODE_COLUMNS = (0, 1, 2, 7)


def is_open(rows: np.ndarray) -> np.ndarray:
    return ~np.isin(rows[:, 0], WALLS)


def header(fine: selafin.Header, thinning: Thinning) -> selafin.Header:
    kept, ranks = thinning.kept, None
    if fine.boundary is not None:
        old = fine.boundary[kept]
        ranks = np.searchsorted(np.union1d(old, [0]), old)
    return replace(
        fine, x=fine.x[kept], y=fine.y[kept], triangles=thinning.triangles, boundary=ranks
    )


def require_fine(file: selafin.Header, thinning: Thinning) -> None:
    if len(file.x) != len(thinning.holder):
        raise OverbankError(
            f"it has {len(file.x):,} nodes, and the mesh {len(thinning.holder):,}, so its values "
            "cannot be carried over to the thinned mesh. Make it on this mesh."
        )


def write_selafin(source: Path, target: Path, thinning: Thinning, smoothings: int = 0) -> None:
    """Every frame and variable. The bed is first smoothed so many times, on the fine mesh."""
    with selafin.reading(source) as reader:
        fine = reader.header
        require_fine(fine, thinning)

        def thinned(name: str, values: np.ndarray) -> np.ndarray:
            for _ in range(smoothings if mnemonic(name) == "B" else 0):
                values = _smoothed(fine, values)
            return values[thinning.kept]

        frames = (
            (time, {name: thinned(name, values) for name, values in fields.items()})
            for time, fields in reader.frames()
        )
        selafin.write(target, header(fine, thinning), frames)


def _smoothed(mesh: selafin.Header, values: np.ndarray) -> np.ndarray:
    """As the solver's FILTER: the mass matrix times the values, over the lumped mass."""
    nodes, corners = mesh.triangles.ravel(), values[mesh.triangles].astype(float)
    sizes = np.repeat(np.abs(areas(mesh.x, mesh.y, mesh.triangles)), 3)
    means = (corners + corners.sum(axis=1, keepdims=True)).ravel() / 4
    total, mass = (np.bincount(nodes, weights, len(values)) for weights in (sizes * means, sizes))
    return total / mass.clip(1e-300)


def kept_boundary_rows(text: str, thinning: Thinning) -> np.ndarray:
    rows = np.array(boundary_rows(text))
    stays = thinning.numbers[rows[:, NODE_COLUMN].astype(int) - 1] >= 0
    if (is_open(rows) & ~stays).any():
        raise OverbankError(
            "its open boundaries are only known once a run is filled in, so the thinned mesh has "
            "not kept them. Write their types and node numbers in full in the file."
        )
    return rows[stays]


def boundary_conditions(text: str, thinning: Thinning) -> str:
    lines = []
    for rank, row in enumerate(kept_boundary_rows(text, thinning).tolist(), 1):
        values = [int(v) if at in _CODE_COLUMNS else v for at, v in enumerate(row[:NODE_COLUMN])]
        node = thinning.numbers[int(row[NODE_COLUMN]) - 1] + 1
        lines.append(" ".join(map(str, [*values, node, rank])) + "\n")
    return "".join(lines)


def zones(text: str, thinning: Thinning) -> str:
    numbers = zone_numbers(text, len(thinning.holder))[thinning.kept]
    return "".join(f"{node} {zone}\n" for node, zone in enumerate(numbers.tolist(), 1))
