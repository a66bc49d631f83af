"""Kinds of chart that several sections draw."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from overbank.report.causes import OWN
from overbank.report.rankings import rank_cells
from overbank.report.results import StudyResults
from overbank.report.section import Section
from overbank.report.style import (
    BLUE,
    GREY,
    INK,
    LAW_COLOURS,
    LETTER,
    PALE,
    WIDTH,
    log_scale,
    new_figure,
    panels,
)
from overbank.report.words import wrapped

MOST_ROWS, MOST_SHARES = 15, 7
MOST_NAMED_COLUMNS = 40
SHORT_TITLE = 32  # letters: two lines over one of four panels
ROW_LETTERS = 36  # in a line of a row's name: a label then takes two lines at most
RANKS_CAPTION = (
    "Colour is an input's share, and a number its rank. A grey cell with a dot is only noise: "
    "its rank means nothing."
)
LENT_CAPTION = "A rank in brackets is, or may be, borrowed through dependence: it shows no cause."


def law_style(law: str, laws: Sequence[str]) -> dict[str, Any]:
    """A lone law needs no legend."""
    return {"color": LAW_COLOURS[law]} | ({"label": f"{law} inputs"} if len(laws) > 1 else {})


def offsets(count: int, width: float = 0.76) -> np.ndarray:
    """Where `count` marks stand side by side around one tick."""
    return (np.arange(count) - (count - 1) / 2) * width / count


def name_rows(panel: Axes, names: Sequence[str], shown: bool = True) -> None:
    panel.set_ylim(len(names) - 0.4, -0.6)
    labels = [wrapped(name, ROW_LETTERS) for name in names] if shown else []
    panel.set_yticks(range(len(labels)), labels, linespacing=0.9)
    panel.tick_params(axis="y", length=0)


def name_columns(panel: Axes, names: Sequence[str], inches: float = WIDTH - 1.2) -> None:
    """Names wrap, then turn, and then thin out, as they get many. The figure grows to hold them."""
    step = 1 + int((len(names) - 1) / min(MOST_NAMED_COLUMNS, inches / 0.12))
    shown = names[::step]
    letters = int(inches / len(shown) / LETTER) - 1
    words = (word for name in shown for word in name.replace("\n", " ").split(" "))
    if turned := max(map(len, words)) > letters:  # "1 000-year" is one word, by its narrow space
        lines = max(1, int(inches / len(shown) / 0.13))
        flat = [name.replace("\n", ", ") for name in shown]
        labels = [wrapped(name, max(24, 3 * len(name) // (2 * lines))) for name in flat]
        deep = LETTER * max(len(line) for label in labels for line in label.splitlines())
    else:
        labels = ["\n".join(wrapped(part, letters) for part in n.splitlines()) for n in shown]
        deep = 0.11 * max(label.count("\n") + 1 for label in labels)
    panel.set_xticks(range(0, len(names), step), labels, rotation=90 if turned else 0)
    if figure := panel.get_figure(root=True):
        figure.set_figheight(figure.get_figheight() + max(0, deep - 0.25) / 1.5)
    panel.set_xlim(-0.5, len(names) - 0.5)
    panel.tick_params(axis="x", length=0)


def paired_bars(panel: Axes, rows: pd.DataFrame, names: Sequence[str], laws: Sequence[str]) -> None:
    """Bars of `value` for each `input` and `law`, with their intervals; pale if unreliable."""
    for law, offset in zip(laws, offsets(len(laws)), strict=True):
        own = rows[rows["law"] == law].set_index("input").reindex(names)
        at, alpha = np.arange(len(names)) + offset, 1 if own["reliable"].all() else 0.35
        style = law_style(law, laws)
        panel.barh(at, own["value"].fillna(0), 0.76 / len(laws), alpha=alpha, **style)
        panel.hlines(at, own["low"], own["high"], color=INK, linewidth=0.7)
    panel.grid(axis="x")


def share_bars(
    results: StudyResults, section: Section, shown: Mapping[str, pd.DataFrame], name: str, of: str
) -> None:
    """A panel for each title. Rows have `input`, `value`, `low`, `high`, `noise` and `origin`."""
    rows = pd.concat(shown.values())
    inputs = list(rows.groupby("input")["value"].max().nlargest(MOST_SHARES).index)
    columns = min(len(shown), 4 if max(map(len, shown)) <= SHORT_TITLE else 2)
    figure, axes = panels(len(shown), columns, 0.45 + 0.21 * len(inputs), True, sharex=True)
    for panel, (title, own) in zip(axes, shown.items(), strict=True):
        for at, row in enumerate(own.set_index("input").reindex(inputs).itertuples()):
            look: dict[str, Any] = {"color": PALE if row.noise else BLUE, "lw": 0}
            if row.origin != OWN and not row.noise:
                look = {"facecolor": "white", "edgecolor": BLUE, "hatch": "//////", "lw": 0.5}
            panel.barh(at, row.value, 0.66, **look)
            panel.hlines(at, row.low, row.high, color=INK, linewidth=0.8)
        names = [results.named(n, first=True) for n in inputs]
        name_rows(panel, names, shown=panel in axes[::columns])
        panel.xaxis.set_major_formatter(lambda share, _: f"{share:.0%}")
        panel.set_title(title)
        panel.grid(axis="x")
    axes[0].set_xlim(0, min(1.02, max(0.2, 1.05 * rows["high"].max())))
    drawn = rows[rows["input"].isin(inputs)]
    caption = f"The leading inputs' shares of the variance {of}, with their intervals."
    if (drawn["origin"] != OWN)[~drawn["noise"]].any():
        caption += " A hatched share is, or may be, borrowed from an input that moves with it."
    if drawn["noise"].any():
        caption += " A grey one is only noise."
    section.figure(figure, name, caption)


def probability_axis(panel: Axes, rows: pd.DataFrame) -> None:
    """Logarithmic if some probability is small."""
    ends = rows[["value", "low", "high"]].to_numpy(float)
    if (rows["high"] > 0).any() and rows["value"].min() < 0.02:
        log_scale(panel, "x")
        lowest = 10 ** np.floor(np.log10(max(ends[ends > 0].min(), 1e-9)))
        panel.set_xlim(min(lowest, 0.01), 1.1)
    else:
        panel.set_xlim(0, 1.02)
    panel.set_xlabel("Probability per flood")
    panel.grid(axis="x")


def show_ranks(
    results: StudyResults, section: Section, rows: pd.DataFrame, by: str, name: str, caption: str
) -> None:
    """A chart of the rankings in `rows`, one for each value of the column `by`, and its key."""
    shares, noise, lent = rank_cells(rows.assign(input=rows["input"].map(results.named)), by)
    any_lent = (lent.eq(True) & noise.eq(False)).any(axis=None)
    key = f"{RANKS_CAPTION} {LENT_CAPTION}" if any_lent else RANKS_CAPTION
    section.figure(_ranks_chart(shares, noise, lent), name, f"{caption} {key}")


def _ranks_chart(shares: pd.DataFrame, noise: pd.DataFrame, lent: pd.DataFrame) -> Figure:
    """Rankings side by side: a row for each leading input, a column for each ranking."""
    noise = noise.reindex_like(shares).eq(True) & shares.notna()
    ranks = shares.rank(ascending=False, method="min")
    told = shares.mask(noise, shares / 1000)
    rows = told.loc[told.max(axis=1).nlargest(MOST_ROWS).index].mean(axis=1)
    names = rows.sort_values(ascending=False).index
    shares, noise, ranks = shares.loc[names], noise.loc[names], ranks.loc[names]
    lent = lent.loc[names].eq(True)
    margins = 1.0 + LETTER * min(ROW_LETTERS, max(map(len, names)))
    width = min(WIDTH, margins + 1.2 + 0.8 * shares.shape[1])
    figure = new_figure(0.9 + 0.23 * max(len(names), 3), width)
    panel = figure.subplots()
    edges = np.arange(shares.shape[1] + 1) - 0.5, np.arange(len(names) + 1) - 0.5
    lines: dict[str, Any] = {
        "edgecolors": "white",
        "linewidth": 1.0 if shares.shape[1] < 40 else 0.2,
    }
    top = max(0.1, shares.max().max())
    panel.pcolormesh(*edges, noise.where(noise).astype(float), cmap=ListedColormap([PALE]), **lines)
    cells = panel.pcolormesh(*edges, shares.mask(noise), cmap="YlGnBu", vmin=0, vmax=top, **lines)
    if shares.shape[1] <= MOST_NAMED_COLUMNS:
        for row, column in zip(*np.nonzero((shares.notna() & ~noise).to_numpy()), strict=True):
            colour = "white" if shares.iat[row, column] > 0.5 * top else INK
            rank = f"{ranks.iat[row, column]:.0f}"
            rank = f"({rank})" if lent.iat[row, column] else rank
            panel.text(column, row, rank, color=colour, ha="center", va="center_baseline", size=7)
    panel.plot(*np.nonzero(noise.to_numpy())[::-1], ".", color=GREY, markersize=1.5)
    name_rows(panel, list(names))
    name_columns(panel, list(shares.columns), width - margins)
    panel.spines[:].set_visible(False)
    figure.colorbar(cells, ax=panel, label="Share", aspect=25, pad=0.02).outline.set_linewidth(0)
    return figure
