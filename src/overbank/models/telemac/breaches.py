"""The breaches files that templates can ask for."""

from collections.abc import Sequence

import numpy as np

from overbank.errors import OverbankError

# Where vertices go along a breach, as shares of its length. TELEMAC widens a breach from its
# middle, and stops in INPOLY when an end of the opening falls on a vertex. The opening starts as
# wide as the two segments at the middle, or a tenth of the length if that is more: with evenly
# spaced points it starts on two vertices whenever their number is odd. So these are uneven, with
# short middle segments, and short end segments because the full opening overshoots by a tenth
# of them.
_BREACH_VERTICES = (0.0013717, 0.4871093, 0.5113271, 0.5307419, 0.9986359)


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


def _vertices(corners: np.ndarray, shares: Sequence[float]) -> list[tuple[float, float]]:
    if corners.ndim != 2 or corners.shape[1] != 2 or not np.ptp(corners, axis=0).any():
        raise OverbankError("a breach's `line` needs two different points: [[x, y], [x, y]].")
    along = np.append(0, np.cumsum(np.hypot(*np.diff(corners, axis=0).T)))
    stops = np.union1d(along, np.multiply(shares, along[-1]))
    x, y = (np.interp(stops, along, values).tolist() for values in corners.T)
    return list(zip(x, y, strict=True))
