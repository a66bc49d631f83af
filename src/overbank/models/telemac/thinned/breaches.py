"""A breaches file on the coarse mesh.

The solver lowers the nodes that lie in a breach's polygon. A breach that is shorter than the coarse
cells could hold none, and would then open without letting any water through. It is lengthened about
its middle, just until it holds a node for each of those that cross the dyke there on the fine mesh.
"""

from collections.abc import Callable, Sequence

import numpy as np

from overbank.models.telemac.data_files import Breach, read_breaches
from overbank.spatial.mesh import Mesh
from overbank.spatial.thinning.transfer import Thinning

_MARGIN = 1.01  # so that no node lies on the polygon's very edge
_CREST_SHARE = 0.25  # the crest is this top share of the height that the breach removes


def carried_over(
    text: str,
    initial_widths: bool,
    renumber: Callable[[Sequence[int]], list[int]],
    fine: Mesh,
    origin: tuple[int, int],
    thinning: Thinning,
) -> str:
    lines = text.splitlines()
    for breach in read_breaches(text, initial_widths):
        if breach.control_nodes:
            lines[breach.control_line - 1] = " ".join(map(str, renumber(breach.control_nodes)))
        points = np.reshape(breach.points, (-1, 2))
        middle, stretch = _needed_stretch(breach, points + origin, fine, thinning)
        if stretch > 1:
            points = middle + stretch * (points + origin - middle) - origin
            for line, (x, y) in zip(breach.point_lines, points.tolist(), strict=True):
                lines[line - 1] = f"{x!r} {y!r}"
    return "\n".join([*lines, ""])


def _needed_stretch(
    breach: Breach, points: np.ndarray, fine: Mesh, thinning: Thinning
) -> tuple[np.ndarray, float]:
    """The breach's middle, and the factor on its length. It is taken as straight."""
    middle, half = (points[0] + points[-1]) / 2, (points[-1] - points[0]) / 2
    if not (length := np.hypot(*half)):
        return middle, 1.0
    dx, dy = fine.x - middle[0], fine.y - middle[1]
    along = (dx * half[0] + dy * half[1]) / length**2  # from -1 to 1 in the breach
    across = (dy * half[0] - dx * half[1]) / length
    inside = np.flatnonzero((np.abs(along) < 1) & (np.abs(across) < breach.width / 2))
    if not len(inside):
        return middle, 1.0
    top = fine.bed[inside].max()
    crest = inside[fine.bed[inside] >= top - _CREST_SHARE * max(top - breach.bottom, 0)]
    # A crest may have two edges, and both must be cut: take each one's node nearest to the middle.
    is_left = across[crest] > across[crest].mean()
    sides = (side for side in (crest[is_left], crest[~is_left]) if len(side))
    gate = np.array([side[np.abs(along[side]).argmin()] for side in sides])
    stand_ins = thinning.kept[thinning.stand_ins(gate, fine.bed, of_a_crest=True)]
    return middle, _MARGIN * float(np.abs(along[stand_ins]).max())
