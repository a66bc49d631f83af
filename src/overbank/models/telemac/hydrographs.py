"""The inflows that templates can ask for."""

from pathlib import Path

import numpy as np

from overbank.errors import OverbankError, located
from overbank.files import once_per_version
from overbank.models.telemac.data_files import LiquidBoundaries
from overbank.models.telemac.sources import MAX_TEXT_BYTES
from overbank.text import read_text

Rows = list[tuple[float, float]]

_FOREVER = 1e9  # TELEMAC stops at the end of a liquid boundaries file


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
    times, flows = _measured(path, time, flow)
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


@once_per_version
def _measured(path: Path, time: str, flow: str) -> tuple[np.ndarray, np.ndarray]:
    from overbank.tables import column_kinds, read_table

    kinds = {name.casefold(): kind for name, kind in column_kinds(path).items()}
    dated = kinds.get(time.casefold()) == "dates"
    table = read_table(path, [flow] if dated else [time, flow], dates=[time] * dated, blanks=[flow])
    if (gaps := table[flow].isna()).any():
        raise OverbankError(
            f"{path}: line {gaps.idxmax()} has no flow, or a code for a missing one. "
            "Fill it in, or remove the row."
        )
    elapsed = table[time] - table[time].iloc[0]
    times = (elapsed.dt.total_seconds() if dated else elapsed).to_numpy(float)
    flows = table[flow].to_numpy(float)
    if (np.diff(times) <= 0).any() or not np.ptp(flows):
        raise OverbankError(f"{path}: times must rise and flows must vary. Sort or mend the rows.")
    return times, flows


def scaled_inflows(path: Path, factor: float) -> str:
    """A liquid boundaries file with each of its flows, Q(n), multiplied."""
    table, rows = _inflows(path)
    rows = rows.copy()
    rows[:, table.flow_columns] *= factor
    return "\n".join([*table.head, *(" ".join(map(repr, row)) for row in rows.tolist())])


@once_per_version
def _inflows(path: Path) -> tuple[LiquidBoundaries, np.ndarray]:
    table = LiquidBoundaries(read_text(path, MAX_TEXT_BYTES))
    with located(path):
        rows = np.array(table.rows()).reshape(-1, len(table.names))
    if not table.flow_columns:
        raise OverbankError(f"{path} has no column Q(n) to scale. Name another file.")
    return table, rows


def _held(rows: Rows) -> Rows:
    before = [(0.0, rows[0][1])] if rows[0][0] > 0 else []
    return [*before, *rows, (_FOREVER, rows[-1][1])]
