"""Histograms, box plots, CDFs and return levels of the outputs under each law."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from overbank.report.charts import law_style, name_columns, offsets
from overbank.report.phrases import headline_probability, how_often
from overbank.report.results import StudyResults, marked
from overbank.report.section import Cover, Section
from overbank.report.style import INK, LAW_COLOURS, WIDTH, legend, log_scale, new_figure, panels

BINS = 45
MOST_UNITS = 6
FEWEST_BEYOND = 16  # draws beyond the last point of a return-level curve


def _panels(names: list[str]) -> tuple[Figure, list[Axes]]:
    return panels(len(names), 2 if len(names) < 5 else 3, 1.45 if len(names) > 2 else 2.3, True)


def _view(results: StudyResults, name: str) -> tuple[float, float]:
    """Without the far tails, which would leave no room for the rest."""
    pooled = np.concatenate([drawn[name] for drawn in results.samples.values()])
    low, high = np.quantile(pooled, [0.0005, 0.998])
    return (low, high) if high > low else (low - 0.5, max(pooled.max(), low + 0.5))


def _quantiles(results: StudyResults, name: str, law: str) -> pd.DataFrame:
    rows = results.quantiles
    return rows[(rows["output"] == name) & (rows["law"] == law)]


def _mark_unreliable(panel: Axes, rows: pd.DataFrame, x: str, y: str, law: str) -> None:
    """A curve may be sound in its body and not in its tail, so each quantile has its own mark."""
    doubted = rows[~rows["reliable"]]
    panel.plot(doubted[x], doubted[y], "o", color=LAW_COLOURS[law], mfc="white", ms=4)


def histograms(results: StudyResults, section: Section, names: list[str]) -> None:
    figure, axes = _panels(names)
    probability = headline_probability(results)
    for panel, name in zip(axes, names, strict=True):
        edges = np.linspace(*_view(results, name), BINS + 1)
        for law, drawn in results.samples.items():
            shares = 100 * np.histogram(drawn[name], edges)[0] / len(drawn)
            colour = LAW_COLOURS[law]
            panel.stairs(shares, edges, fill=True, alpha=0.3, **law_style(law, results.laws))
            panel.stairs(shares, edges, color=colour, linewidth=0.9)
            quantile = _quantiles(results, name, law).set_index("probability").loc[probability]
            if quantile["reliable"]:
                panel.axvline(quantile["value"], color=colour, linestyle="--", linewidth=0.9)
        panel.set_title(results.label(name))
    figure.supylabel("Share of floods (%)")
    legend(figure, axes)
    section.figure(
        figure,
        "histograms",
        "How often each value occurs, over all floods. A dashed line marks the one that is "
        f"exceeded in {how_often(probability)}, where it is reliable.",
        None if results.many_outputs else Cover.DISTRIBUTION,
    )


def boxes(results: StudyResults, section: Section, names: list[str]) -> None:
    groups = sorted(results.by_unit(names), key=lambda group: -len(group[1]))[:MOST_UNITS]
    counts = np.array([len(group) for _, group in groups])
    shown = results.quantiles[results.quantiles["probability"].between(0.05, 0.95)]
    doubted = {*shown.loc[~shown["reliable"], "output"], *results.doubted}
    if results.many_outputs:
        figure = new_figure(0.4 + 2.2 * len(groups))
        axes, inches = figure.subplots(len(groups), squeeze=False)[:, 0], np.full(len(groups), 6.4)
    else:
        figure = new_figure(2.4, WIDTH if len(names) > 2 else 0.62 * WIDTH)
        axes = figure.subplots(1, len(groups), squeeze=False, width_ratios=list(counts))[0]
        inches = (figure.get_figwidth() - 0.7 * len(groups)) * counts / counts.sum()
    for panel, (_, group), room in zip(axes, groups, inches, strict=True):
        thick = min(22, 72 * 0.62 * room / len(group) / len(results.laws))
        pitch = min(0.8, 1.3 * thick * len(results.laws) * len(group) / (72 * room))
        for law, offset in zip(results.laws, offsets(len(results.laws), pitch), strict=True):
            levels = np.quantile(results.samples[law][group], [0.05, 0.25, 0.5, 0.75, 0.95], axis=0)
            at, colour = np.arange(len(group)) + offset, LAW_COLOURS[law]
            alpha = 1 if thick > 4 else 0.4  # among many boxes, the upper ends draw the profile
            panel.vlines(at, levels[0], levels[4], colour, lw=min(1.2, thick / 3), alpha=alpha)
            panel.vlines(at, levels[1], levels[3], colour, lw=thick, alpha=alpha)
            panel.plot(
                at, levels[4], "o", ms=min(4, 1.8 * thick), mew=0, **law_style(law, results.laws)
            )
            panel.plot(at, levels[2], "_", color=INK, markersize=thick, markeredgewidth=1.2)
        name_columns(panel, [marked(results.named(n), n in doubted) for n in group], room)
        panel.set_ylabel(results.shared_label(group))
        panel.grid(axis="y")
    legend(figure, list(axes), marker_scale=2)
    section.figure(
        figure,
        "boxes",
        "Box plots. A box holds the middle half of the floods, around the median; its whiskers "
        "reach the 5% quantile and, at the dot, the 95% one.",
        Cover.DISTRIBUTION if results.many_outputs else None,
    )


def cdfs(results: StudyResults, section: Section, names: list[str]) -> None:
    figure, axes = _panels(names)
    probabilities = np.linspace(0, 1, 501)
    checks = results.finished[results.finished["role"] == "check"]
    for panel, name in zip(axes, names, strict=True):
        for law, drawn in results.samples.items():
            curve, rows = np.quantile(drawn[name], probabilities), _quantiles(results, name, law)
            panel.plot(curve, probabilities, **law_style(law, results.laws))
            panel.hlines(
                rows["probability"], rows["low"], rows["high"], LAW_COLOURS[law], lw=3, alpha=0.5
            )
            _mark_unreliable(panel, rows, "value", "probability", law)
        if len(checks) > 4:
            panel.ecdf(checks[name], color=INK, linewidth=0.7, label="checking runs")
        low, high = _view(results, name)
        panel.set(xlim=(low - 0.03 * (high - low), high), ylim=(0, 1.03), title=results.label(name))
        panel.grid()
    figure.supylabel("Probability of not exceeding")
    legend(figure, axes)
    section.figure(
        figure,
        "cdfs",
        "Empirical distribution functions. Bars are the intervals of the tabulated quantiles. "
        "A hollow dot is not reliable.",
    )


def return_levels(results: StudyResults, section: Section, names: list[str]) -> None:
    rate = results.study.analysis.floods_per_year or 1
    figure, axes = _panels(names)
    for panel, name in zip(axes, names, strict=True):
        for law, drawn in results.samples.items():
            beyond = np.geomspace(0.9, FEWEST_BEYOND / len(drawn), 80)
            curve, rows = np.quantile(drawn[name], 1 - beyond), _quantiles(results, name, law)
            panel.plot(1 / (rate * beyond), curve, **law_style(law, results.laws))
            panel.vlines(
                rows["return_period"], rows["low"], rows["high"], LAW_COLOURS[law], lw=3, alpha=0.5
            )
            _mark_unreliable(panel, rows, "return_period", "value", law)
        log_scale(panel, "x")
        panel.set_title(results.label(name))
        panel.grid()
    figure.supxlabel("Return period (years)")
    legend(figure, axes)
    section.figure(
        figure,
        "return_levels",
        f"Return levels, for {rate:g} floods a year. A hollow dot is not reliable.",
    )
