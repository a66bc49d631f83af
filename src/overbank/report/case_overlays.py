"""The open boundaries and the friction zones, drawn over a mesh."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch
from matplotlib.tri import Triangulation

from overbank.report.style import BLUE, COLOURS, GREY, PALE, RED
from overbank.report.words import wrapped

MOST_IN_LEGEND = 20
MOST_TRIANGLES_SPLIT = 100_000  # beyond this, a triangle is smaller than a pixel or two


def number_boundaries(panel: Axes, grid: Triangulation, boundaries: Sequence[Any]) -> None:
    """Each label stands on the side of the water, where there is room."""
    middle = np.array([np.mean(panel.get_xlim()), np.mean(panel.get_ylim())])
    for boundary in boundaries:
        points = np.column_stack([grid.x[boundary.nodes], grid.y[boundary.nodes]])
        colour = {"level": BLUE, "free": GREY}.get(boundary.kind, RED)
        panel.plot(*points.T, color=colour, linewidth=3, clip_on=False, zorder=4)
        at = points[len(points) // 2]
        east, north = at > middle
        panel.annotate(
            f"{boundary.number}: {boundary.kind}",
            at,
            (-12 if east else 12, -8 if north else 8),
            textcoords="offset points",
            ha="right" if east else "left",
            va="center",
            color=colour,
            weight="bold",
            bbox={"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": colour},
            arrowprops={"arrowstyle": "-", "color": colour, "shrinkA": 0, "shrinkB": 0},
            annotation_clip=False,
            in_layout=False,
            zorder=5,
        )


def draw_zones(panel: Axes, grid: Triangulation, zones: Any, values: Mapping[str, str]) -> None:
    """Friction is given at nodes, so each node colours its third of the triangles around it."""
    few = len(zones.names) <= len(COLOURS)
    palette = COLOURS if few else mpl.colormaps["tab20"](np.arange(len(zones.names)) % 20)
    colours = np.vstack([to_rgba_array(palette)[: len(zones.names)], to_rgba_array(PALE)])
    nodes = grid.triangles
    corners = np.stack([grid.x[nodes], grid.y[nodes]], axis=-1)
    if len(nodes) > MOST_TRIANGLES_SPLIT:
        cells, of_cell = corners, zones.of_node[nodes[:, 0]]
    else:
        ahead, behind = ((corners + np.roll(corners, turn, axis=1)) / 2 for turn in (-1, 1))
        centres = np.broadcast_to(corners.mean(axis=1, keepdims=True), corners.shape)
        cells = np.stack([corners, ahead, centres, behind], axis=2).reshape(-1, 4, 2)
        of_cell = zones.of_node[nodes].ravel()
    style: dict[str, Any] = {"linewidths": 0, "antialiaseds": False, "rasterized": True}
    panel.add_collection(PolyCollection(list(cells), facecolors=colours[of_cell], **style))
    handles = [
        Patch(color=colours[zones.names.index(name)], label=wrapped(f"{name}: {value}"))
        for name, value in list(values.items())[:MOST_IN_LEGEND]
    ]
    if (zones.of_node < 0).any():
        handles.append(Patch(color=PALE, label="in no zone"))
    panel.set_title("Friction zones")
    panel.figure.legend(handles=handles, loc="outside lower center", ncols=min(4, len(handles)))
