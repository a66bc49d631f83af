"""The figures of a calibration, for the report and for the Python API."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from overbank.config.study import Study
from overbank.report.charts import name_columns
from overbank.report.results import StudyResults
from overbank.report.style import BLUE, GREY, INK, PALE, SKY, WIDTH, legend, new_figure, panels
from overbank.report.words import axis_label, fixed, wrapped

MOST_MARGINS, MOST_PAIRED, MOST_SERIES, MOST_UNITS = 16, 6, 4, 3
DOTS = 2000  # the most draws in a cloud of points
ZOOM_BELOW = 0.08  # a posterior this much narrower than its prior would be one spike


def _names(study: Study) -> StudyResults:
    """For its labels alone: the Python API has no files."""
    return StudyResults(study, Path(), [])


def determined_first(summary: pd.DataFrame) -> list[str]:
    """The inputs in the order to draw them in, since a figure has room for only the first few."""
    return list(summary.sort_values("determined", ascending=False, kind="stable").index)


def thinned(draws: pd.DataFrame) -> pd.DataFrame:
    return draws.sample(min(DOTS, len(draws)), random_state=0)


def margins(study: Study, draws: pd.DataFrame, prior: pd.DataFrame, names: list[str]) -> Figure:
    """A histogram of each input's posterior, over that of its prior."""
    figure, axes = panels(
        len(names[:MOST_MARGINS]), 4, 2.6 if len(names) < 5 else 1.7, full_width=True
    )
    for panel, name in zip(axes, names, strict=False):
        if labels := study.choices.get(name):
            edges = np.arange(len(labels) + 1) - 0.5
            panel.set_xticks(range(len(labels)), [wrapped(label, 10) for label in labels])
        else:
            after, before = (table[name].quantile([0.001, 0.999]) for table in (draws, prior))
            low, high = min(after.min(), before.min()), max(after.max(), before.max())
            if (width := np.ptp(after)) < ZOOM_BELOW * (high - low):
                low, high = max(low, after.min() - width), min(high, after.max() + width)
                panel.set_title("zoomed in", fontweight="normal", fontsize=7, color=GREY)
            edges = np.linspace(low, high, 51)
        coarse = edges if labels else edges[::2]
        panel.stairs(
            _density(prior[name], coarse),
            coarse,
            fill=True,
            facecolor=PALE,
            edgecolor=GREY,
            lw=0.6,
            label="prior",
        )
        panel.stairs(
            _density(draws[name], edges),
            edges,
            fill=True,
            color=BLUE,
            alpha=0.65,
            lw=0,
            label="posterior",
        )
        panel.set(xlabel=_names(study).row_label(name), yticks=[])
        panel.spines["left"].set_visible(False)
    legend(figure, axes)
    return figure


def _density(values: pd.Series, edges: np.ndarray) -> np.ndarray:
    return np.histogram(values, edges)[0] / len(values) / np.diff(edges)


def pairs(study: Study, draws: pd.DataFrame, names: list[str]) -> Figure:
    """The draws of each pair of inputs, with their rank correlation."""
    dots = thinned(draws[names[:MOST_PAIRED]])
    correlation, size = dots.corr("spearman").to_numpy(), dots.shape[1] - 1
    width = min(WIDTH, 1.5 + 1.5 * size)
    figure = new_figure(0.85 * width, width)
    grid = figure.add_gridspec(size, size)
    for row, column in np.column_stack(np.tril_indices(size)).tolist():
        across, up = names[column], names[row + 1]
        panel = figure.add_subplot(grid[row, column])
        panel.plot(
            dots[across], dots[up], ".", color=BLUE, ms=2, mew=0, alpha=0.35, rasterized=True
        )
        panel.set_title(
            fixed(correlation[row + 1, column]), loc="right", fontweight="normal", fontsize=7, pad=1
        )
        panel.set(
            xlabel=_names(study).row_label(across),
            ylabel=_names(study).row_label(up),
        )
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(MaxNLocator(3))
        panel.label_outer()
    return figure


def single_values(study: Study, fit: pd.DataFrame) -> Figure:
    """The values above, and below them the misfits, which the values' own range would hide."""
    units = list(fit.groupby(fit["output"].map(lambda name: study.outputs[name].unit)))[:MOST_UNITS]
    figure = new_figure(3.8)
    grid = figure.subplots(2, len(units), squeeze=False, sharex="col")
    order = {name: at for at, name in enumerate(study.outputs)}
    for axes, (unit, unsorted) in zip(grid.T, units, strict=True):
        rows = unsorted.sort_values("output", key=lambda names: names.map(order))
        at = np.arange(len(rows))
        for panel, base, what in zip(
            axes, (0, rows["simulated"]), ("value", "less simulated"), strict=True
        ):
            panel.vlines(
                at,
                rows["low"] - base,
                rows["high"] - base,
                SKY,
                lw=min(7, 250 / len(rows)),
                alpha=0.5,
                label="band",
            )
            panel.plot(at, rows["simulated"] - base, "_", color=BLUE, label="simulated")
            panel.plot(at, rows["observed"] - base, ".", color=INK, ms=4, label="observed")
            panel.set(ylabel=axis_label(what, str(unit)), xlim=(-0.6, len(rows) - 0.4))
        labels = list(map(_names(study).named, rows["output"]))
        name_columns(axes[1], labels, (WIDTH - 0.7 * len(units)) / len(units))
    legend(figure, list(grid.flat))
    return figure


def series(study: Study, fit: pd.DataFrame) -> Figure:
    """Each observed series, with the simulation and its band."""
    outputs = list(fit.groupby("output"))[:MOST_SERIES]
    figure = new_figure(0.8 + 1.7 * len(outputs))
    axes = list(figure.subplots(len(outputs), squeeze=False).flat)
    for panel, (name, rows) in zip(axes, outputs, strict=True):
        times = pd.to_numeric(rows["time"], errors="coerce")
        if times.isna().any():
            times = pd.to_datetime(rows["time"])
        else:
            panel.set_xlabel("time")
        draw_band(panel, rows.set_index(times), "band")
        panel.set_ylabel(_names(study).row_label(str(name)))
    legend(figure, axes)
    return figure


def draw_band(panel: Axes, table: pd.DataFrame, label: str) -> None:
    """Draw `low`, `high`, `simulated` and `observed` against the index, with breaks at gaps."""
    steps = table.index.to_series().diff()
    gaps = steps[steps > 3 * steps.median()]
    table = table.reindex(table.index.union(gaps.index - gaps / 2))
    dense: dict[str, Any] = {"rasterized": len(table) > DOTS}
    panel.fill_between(
        table.index, table["low"], table["high"], color=SKY, alpha=0.4, lw=0, label=label, **dense
    )
    panel.plot(table["simulated"], color=BLUE, lw=0.8, label="simulated", **dense)
    panel.plot(
        table["observed"],
        ".",
        color=INK,
        ms=1.4 if len(table) > 300 else 3,
        label="observed",
        **dense,
    )
    panel.set_xmargin(0.005)
    if isinstance(table.index, pd.DatetimeIndex):
        panel.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))
