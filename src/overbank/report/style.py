"""One look for every figure, sized for the full width of a journal's page."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from overbank.report.words import wrapped

WIDTH = 7.2  # inches
DPI = 200
LETTER = 0.062  # inches: the mean width of one in a legend or on a tick
STEPS = [1, 2, 5, 10]  # between ticks

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, PURPLE, SKY, RED = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
)
INK, GREY, PALE = "#22303c", "#7b8794", "#e4e8ec"
COLOURS = [BLUE, ORANGE, GREEN, PURPLE, SKY, RED, INK, GREY]
LAW_COLOURS = {"independent": ORANGE, "dependent": BLUE}

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a user's name or unit is a dollar sign
    "font.size": 8,
    "text.color": INK,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # saves measuring every tick label at each drawing
    "axes.axisbelow": True,
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.useoffset": False,
    "grid.color": PALE,
    "grid.linewidth": 0.6,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "lines.linewidth": 1.3,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "figure.labelsize": 8,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}


def new_figure(height: float = 3.0, width: float = WIDTH) -> Figure:
    """An empty figure; sizes are in inches."""
    mpl.rcParams.update(STYLE)
    warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the page's text still has it
    figure = Figure(figsize=(width, height), dpi=DPI, layout="constrained")
    FigureCanvasAgg(figure)  # which measures its texts
    return figure


def panels(
    count: int, columns: int = 4, height: float = 1.9, full_width: bool = False, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels in even rows, each `height` inches high. Takes sharex, sharey."""
    rows = math.ceil(count / columns)
    columns = math.ceil(count / rows)
    figure = new_figure(rows * height + 0.3, WIDTH if columns > 1 or full_width else 0.62 * WIDTH)
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    for panel in axes[:count]:
        panel.xaxis.set_major_locator(MaxNLocator({1: 7, 2: 7, 3: 5}.get(columns, 4), steps=STEPS))
        panel.yaxis.set_major_locator(MaxNLocator(6, steps=STEPS))
    return figure, axes[:count]


def in_rows(axes: list[Axes], columns: int) -> list[list[Axes]]:
    return [axes[start : start + columns] for start in range(0, len(axes), columns)]


def dots(size: float, alpha: float = 0.6, dense: bool = True) -> dict[str, Any]:
    """The look of a cloud of points. A dense one is a picture inside the PDF."""
    return {"ms": size, "mew": 0, "alpha": alpha, "rasterized": dense}


def legend(figure: Figure, axes: Sequence[Axes], marker_scale: float = 1) -> None:
    """One legend above the panels, with each label once."""
    entries: dict[str, Any] = {}
    for panel in axes:
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True):
            entries.setdefault(label, handle)
    if entries:
        labels = [wrapped(label, 45) for label in entries]
        longest = max(len(line) for label in labels for line in label.splitlines())
        fitting = max(1, int(figure.get_figwidth() / (LETTER * longest + 0.45)))
        rows = math.ceil(len(labels) / fitting)
        columns = math.ceil(len(labels) / rows)
        figure.set_figheight(figure.get_figheight() + 0.16 * (rows - 1))
        place: Final = "outside upper center"
        figure.legend(entries.values(), labels, loc=place, ncols=columns, markerscale=marker_scale)


def log_scale(panel: Axes, which: str) -> None:
    """Make the 'x' or 'y' axis logarithmic. Use this: the default labels need math text."""
    panel.set(**{f"{which}scale": "log"})
    label_decades(getattr(panel, f"{which}axis"))


def label_decades(axis: Axis) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.7g}".replace(",", "\u202f")))
    axis.set_minor_locator(NullLocator())


def settle(figure: Figure) -> None:
    """Lay the figure out for good, with each title and axis label wrapped to its panel."""
    if not (engine := figure.get_layout_engine()):
        return
    engine.execute(figure)
    for _ in range(2):  # a wrapped label on the left makes the panels narrower
        added: dict[int, list[float]] = {}  # by row of panels
        for panel in figure.axes:
            if (height := _wrap_labels(panel)) is not None:
                added.setdefault(round(panel.bbox.y0), []).append(height)
        if added:
            figure.set_figheight(figure.get_figheight() + sum(map(max, added.values())))
            engine.execute(figure)
    for panel in figure.axes:
        _thin_ticks(panel)
    figure.set_layout_engine(None)


def _thin_ticks(panel: Axes) -> None:
    """Long numbers under a narrow panel get fewer ticks, so that they stay apart."""
    axis = panel.xaxis
    if type(locator := axis.get_major_locator()) is not MaxNLocator:
        return
    inches_per_unit = panel.bbox.width / DPI / np.ptp(panel.get_xlim())
    for bins in (4, 3, 2, 1):
        ticks = axis.get_majorticklocs()
        letters = max(map(len, axis.get_major_formatter().format_ticks(list(ticks))))
        if (ticks[1] - ticks[0]) * inches_per_unit > LETTER * (letters + 1):
            return
        locator.set_params(nbins=bins)


def _wrap_labels(panel: Axes) -> float | None:
    """The height that this adds, in inches; None if they all fitted."""
    # Short of the panel's height, or the labels of two rows would read as one.
    room = np.array(panel.get_window_extent().size) + np.array([0.1, -0.1]) * DPI
    title = panel.get_title("left")
    texts = [child for child in panel.get_children() if isinstance(child, Text)]
    labels = [(text, 0) for text in texts if title and text.get_text() == title]
    added = []
    for label, along in (*labels, (panel.xaxis.label, 0), (panel.yaxis.label, 1)):
        whole, before = label.get_text().replace("\n", " "), label.get_window_extent().height
        width = len(whole)
        while width > 12 and label.get_window_extent().size[along] > room[along]:
            width = int(0.85 * width)
            label.set_text(wrapped(whole, width, 130))
        if width < len(whole):
            added.append(0 if along else (label.get_window_extent().height - before) / DPI)
    return sum(added) if added else None


def save_figure(figure: Figure, stem: Path) -> None:
    """Write STEM.png and STEM.pdf. Give dense artists `rasterized=True` to keep the PDF small."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    settle(figure)  # once, where savefig would do it for each format
    figure.savefig(f"{stem}.png", dpi=DPI)
    figure.savefig(f"{stem}.pdf", dpi=300, metadata={"CreationDate": None})
