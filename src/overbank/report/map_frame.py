"""The frame of every map: the page's full width, a scale bar, a key, and the names of places."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, PowerNorm
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox, offset_copy
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from overbank.report.style import INK, STEPS, WIDTH, label_decades, new_figure
from overbank.report.words import fixed, wrapped

Places = Mapping[str, Sequence[float]]  # each name's x and y
FLATTEST, TALLEST = 0.2, 0.7  # a map's height over its width
# In inches: the margins, and the strip under the map that holds the scale bar and the key.
LEFT, RIGHT, TITLE_LINE, KEY = 0.24, 0.04, 0.16, 0.68
TICK_LABEL = 0.5  # inches: the length of a coordinate such as 6600200
REACHES = (4, 12, 22, 34, 48, 64, 82)  # in points: how far from its place a name may stand


def padded(view: np.ndarray, metres: np.ndarray) -> np.ndarray:
    """The corners of the smallest view that holds this one, and has the shape of a map."""
    wide, tall = np.ptp(view, axis=0) * metres
    size = np.array([max(wide, tall / TALLEST), max(tall, wide * FLATTEST)]) / metres
    return view.mean(axis=0) + np.outer([-0.5, 0.5], size)


class MapFrame:
    """`view` is two corners, and `metres` the length of a unit of x and of y."""

    def __init__(
        self, view: np.ndarray, metres: np.ndarray, title: str, key_lines: int = 2
    ) -> None:
        wide, tall = np.ptp(view, axis=0) * metres
        title, width = wrapped(title, 90, 300), WIDTH - LEFT - RIGHT
        below, height = KEY + 0.15 * max(key_lines - 2, 0), width * tall / wide
        self.figure = new_figure(below + height + 0.08 + TITLE_LINE * (1 + title.count("\n")))
        self.figure.set_layout_engine(None)
        self.panel = self._axes(LEFT, below, width, height)
        self.panel.set(title=title, xlim=view[:, 0], ylim=view[:, 1], autoscale_on=False)
        self.panel.spines[:].set_visible(True)
        for axis, ends, inches in zip(
            (self.panel.xaxis, self.panel.yaxis), view.T, (width, height), strict=True
        ):
            ticks = _ticks(ends, inches)
            axis.set_ticks(ticks, [f"{tick:z.9g}".replace("-", "−") for tick in ticks])
        self.panel.tick_params(labelsize=6)
        for label in self.panel.get_yticklabels():
            label.set(rotation=90, verticalalignment="center")
        scale_bar(self.panel, metres[0], "upper left", (0, 0), -22)

    def colour_bar(self, colours: ScalarMappable, label: str, extend: str = "neither") -> None:
        strip = self._axes(WIDTH - 3.9, 0.33, 3.6, 0.1)
        bar = self.figure.colorbar(colours, strip, orientation="horizontal", extend=extend)
        bar.set_label(label, labelpad=1.5)
        bar.outline.set_linewidth(0)
        if isinstance(colours.norm, LogNorm):
            label_decades(strip.xaxis)
        elif isinstance(colours.norm, PowerNorm):
            top = colours.get_clim()[1]
            steps = np.outer(10.0 ** np.arange(-4, 4), [1, 2, 5]).ravel()
            ticks = [0, *steps[(steps > top / 40) & (steps <= top)]]
            bar.set_ticks(ticks, labels=[f"{tick:g}" for tick in ticks])

    def key(self, colours: Mapping[str, str], columns: int) -> None:
        patches = [Patch(color=colour) for colour in colours.values()]
        self.figure.legend(patches, list(colours), loc="lower right", ncols=columns, borderpad=0)

    def _axes(self, *inches: float) -> Axes:
        left, bottom, width, height = np.array(inches) / np.tile(self.figure.get_size_inches(), 2)
        return self.figure.add_axes((left, bottom, width, height))


def _ticks(ends: np.ndarray, inches: float) -> np.ndarray:
    """Round coordinates: two at least, since one gives no scale. None overhangs a corner."""
    room = TICK_LABEL / 2 / inches * np.ptp(ends)
    low, high = ends[0] + room, ends[1] - room
    locator = MaxNLocator(max(2, int(inches / 0.9)), steps=STEPS, min_n_ticks=2)
    ticks = np.asarray(locator.tick_values(low, high))
    ticks = ticks[(low <= ticks) & (ticks <= high)]
    crowded = len(ticks) > 2 and ticks[1] - ticks[0] < 2 * room
    return ticks[[0, -1]] if crowded else ticks


def scale_bar(panel: Axes, metres: float, corner: str, at: tuple[int, int], lift: float) -> None:
    """A round length, whose `corner` is `lift` points above the place `at` of the panel."""
    longest = np.ptp(panel.get_xlim()) * metres / 5
    decade = 10.0 ** math.floor(math.log10(longest))
    length = max(step * decade for step in (1, 2, 5) if step * decade <= longest * 1.001)
    text = f"{fixed(length / 1000, 0)} km" if length >= 1000 else f"{length:g} m"
    anchor = offset_copy(panel.transAxes, panel.get_figure(root=True), y=lift, units="points")
    bar = AnchoredSizeBar(
        *(panel.transData, length / metres, text, corner),
        **{"pad": 0, "borderpad": 0, "frameon": False, "label_top": lift > 0, "color": INK},
        **{"bbox_to_anchor": at, "bbox_transform": anchor, "fontproperties": {"size": 7}},
    )
    bar.size_bar.get_children()[0].set_linewidth(2.2)
    panel.add_artist(bar)


def name_places(panel: Axes, places: Places) -> None:
    """Each name goes to the nearest free spot in the panel, with a line if that is not close.

    The figure's layout must be settled first.
    """
    if not places:
        return
    points = np.array(list(places.values()))
    plate = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.85, "lw": 0}
    frame, pixels = panel.get_window_extent(), panel.figure.dpi / 72
    spots = panel.transData.transform(points)
    taken = [Bbox([spot - 2.5 * pixels, spot + 2.5 * pixels]) for spot in spots]
    for (name, at), spot in zip(places.items(), spots, strict=True):
        style: dict[str, Any] = {"size": 7, "bbox": plate, "in_layout": False, "zorder": 6}
        label = panel.annotate(wrapped(name, 22), (at[0], at[1]), ha="center", va="center", **style)
        half = np.array(label.get_window_extent().size) / 2 + 1.5 * pixels
        boxes = [
            Bbox([centre - half, centre + half])
            for reach, way in product(REACHES, product((0, 1, -1), (1, -1, 0)))
            if any(way)
            for centre in [spot + np.array(way) * (half + reach * pixels)]
        ]
        box = min(boxes, key=lambda box: box.count_overlaps(taken) + 99 * _leaves(box, frame))
        taken.append(box)
        to_data = panel.transData.inverted().transform
        x, y = to_data(box.get_points().mean(axis=0))
        label.set_position((x, y))
        nearest = np.clip(spot, box.min, box.max)
        if np.abs(nearest - spot).max() > (REACHES[0] + 1) * pixels:
            line = np.transpose([at, to_data(nearest)])
            panel.plot(*line, color=INK, lw=0.5, scalex=False, scaley=False)


def _leaves(box: Bbox, frame: Bbox) -> bool:
    return not (frame.contains(*box.min) and frame.contains(*box.max))
