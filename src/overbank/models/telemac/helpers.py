"""What flood studies repeat, as functions that templates can call."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from overbank.errors import OverbankError, located
from overbank.models.telemac.data_files import LiquidBoundaries
from overbank.models.telemac.sources import MAX_TEXT_BYTES
from overbank.text import read_text

Rows = list[tuple[float, float]]

_FOREVER = 1e9  # TELEMAC stops at the end of a liquid boundaries file
# Where vertices go along a breach, as shares of its length. TELEMAC widens a breach from its
# middle, and stops in INPOLY when an end of the opening falls on a vertex. The opening starts as
# wide as the two segments at the middle, or a tenth of the length if that is more: with evenly
# spaced points it starts on two vertices whenever their number is odd. So these are uneven, with
# short middle segments, and short end segments because the full opening overshoots by a tenth
# of them.
_BREACH_VERTICES = (0.0013717, 0.4871093, 0.5113271, 0.5307419, 0.9986359)


def triangular_hydrograph(
    base: float, peak: float, time_to_peak: float, duration: float, start: float = 0
) -> Rows:
    """Rows of (time, flow): from `base` up to `peak`, back at `duration`, and steady after."""
    if not 0 < time_to_peak < duration:
        raise OverbankError(
            f"a time to peak of {time_to_peak:g} is not between 0 and the duration, {duration:g}. "
            "Narrow the inputs' ranges, or keep them apart under `constraints`."
        )
    return _held([(start, base), (start + time_to_peak, peak), (start + duration, base)])


def scaled_hydrograph(
    path: Path,
    peak: float | None = None,
    duration: float | None = None,
    start: float = 0,
    time: str = "time",
    flow: str = "flow",
) -> Rows:
    """A measured flood, stretched in time and scaled above its lowest flow, which stays."""
    times, flows = _measured(path, path.stat().st_ctime_ns, time, flow)
    base, height = flows.min(), np.ptp(flows)
    if (peak is not None and peak < base) or (duration is not None and duration <= 0):
        raise OverbankError(
            f"{path} cannot be scaled to a peak below its base flow, {base:g}, or to a duration "
            "of zero or less. Narrow the inputs' ranges."
        )
    if peak is not None:
        flows = base + (flows - base) * (peak - base) / height
    if duration is not None:
        times = times * duration / times[-1]
    return _held(list(zip((start + times).tolist(), flows.tolist(), strict=True)))


@cache
def _measured(path: Path, changed: int, time: str, flow: str) -> tuple[np.ndarray, np.ndarray]:
    from overbank.tables import column_kinds, read_table

    kinds = {name.casefold(): kind for name, kind in column_kinds(path).items()}
    dated = kinds.get(time.casefold()) == "dates"
    table = read_table(path, numbers=[flow] if dated else [time, flow], dates=[time] * dated)
    elapsed = table[time] - table[time].iloc[0]
    times = (elapsed.dt.total_seconds() if dated else elapsed).to_numpy(float)
    flows = table[flow].to_numpy(float)
    if (np.diff(times) <= 0).any() or not np.ptp(flows):
        raise OverbankError(f"{path}: times must rise and flows must vary. Sort or mend the rows.")
    return times, flows


def scaled_inflows(path: Path, factor: float) -> str:
    """A liquid boundaries file with each of its flows, Q(n), multiplied."""
    table = LiquidBoundaries(read_text(path, MAX_TEXT_BYTES))
    with located(path):
        rows = np.array(table.rows()).reshape(-1, len(table.names))
    if not table.flow_columns:
        raise OverbankError(f"{path} has no column Q(n) to scale. Name another file.")
    rows[:, table.flow_columns] *= factor
    return "\n".join([*table.head, *(" ".join(map(repr, row)) for row in rows.tolist())])


def _held(rows: Rows) -> Rows:
    before = [(0.0, rows[0][1])] if rows[0][0] > 0 else []
    return [*before, *rows, (_FOREVER, rows[-1][1])]


def breach(
    line: Sequence[Sequence[float]],
    width: float,
    bottom: float,
    duration: float,
    start: float | None = None,
    control_level: float | None = None,
    control_node: int | None = None,
    widens: bool = True,
    origin: tuple[int, int] = (0, 0),
) -> str:
    """One breach of a breaches file, along `line` and in a polygon `width` across.

    It opens at time `start`, or when the level passes `control_level`: at `control_node`, or else
    on average over the breach. It then widens, or sinks along its whole length, over `duration`.
    The solver wants its points less the mesh's `origin`.
    """
    if (start is None) == (control_level is None):
        raise OverbankError("give breach() either `start` or `control_level`.")
    points = _vertices(np.array(line, float), _BREACH_VERTICES if widens else ())
    values = {
        "Width of the polygon": width,
        "Trigger option": 1 if start is not None else 2 if control_node is None else 3,
        "Opening time": start,
        "Duration of the opening": duration,
        "Erosion option": 2 if widens else 1,
        "Final bottom level": bottom,
        "Control node": control_node if start is None else None,
        "Control level": control_level,
        "Number of points": len(points),
        "Points": "\n".join(f"{x - origin[0]!r} {y - origin[1]!r}" for x, y in points),
    }
    return "\n".join(f"# {label}\n{value}" for label, value in values.items() if value is not None)


def breaches(*blocks: str) -> str:
    """A whole breaches file, from any number of `breach(...)`."""
    return "\n".join(["# Number of breaches", str(len(blocks)), *blocks])


def _vertices(corners: np.ndarray, shares: Sequence[float]) -> Rows:
    if corners.ndim != 2 or corners.shape[1] != 2 or not np.ptp(corners, axis=0).any():
        raise OverbankError("a breach's `line` needs two different points: [[x, y], [x, y]].")
    along = np.append(0, np.cumsum(np.hypot(*np.diff(corners, axis=0).T)))
    stops = np.union1d(along, np.multiply(shares, along[-1]))
    x, y = (np.interp(stops, along, values).tolist() for values in corners.T)
    return list(zip(x, y, strict=True))


def fortran(value: float) -> str:
    """A double-precision literal: Fortran reads a plain 0.1 in single precision."""
    return f"{value:.16E}".replace("E", "D")
