"""The page of `overbank errors`: residual error models compared on one river."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from overbank.calibration.error_models.comparison import (
    CRPS_SLACK,
    PRIORITIES,
    PUBLISHED_ADVICE,
    RELIABILITY_SLACK,
    ErrorModelComparison,
)
from overbank.report.section import Section
from overbank.report.sections.calibration_figures import draw_band
from overbank.report.style import BLUE, GREY, ORANGE, legend, new_figure, panels
from overbank.report.words import counted, fixed, percent

SHOWN_STEPS = 730
LEAST_COVERAGE = 0.8
GLOSSARY = {
    "Reliability": "Twice the mean distance of the QQ plot from its diagonal: 0 is perfect.",
    "Precision": "The mean standard deviation of the prediction, over the mean observed flow.",
    "Bias": "The error in the volume of the mean prediction, over the observed volume.",
    "CRPS": "The continuous ranked probability score over the mean flow: it weighs all three.",
}


def advice(comparison: ErrorModelComparison, priority: str) -> tuple[str, str]:
    """A headline, and the figures behind it."""
    name = comparison.recommend(priority)
    scores = comparison.scores.loc[name]
    published = PUBLISHED_ADVICE[comparison.river][priority]
    return (
        f"For {'low bias' if priority == 'bias' else priority} on this river, use {name}.",
        f"On the period held out its 90% band holds {percent(scores['coverage_90'])} of the "
        f"observations, its spread is {percent(scores['precision'])} of the mean flow and its "
        f"volume is {percent(scores['bias'])} off. The published advice for {comparison.river} "
        f"rivers is {'the same' if published == name else published}.",
    )


def caveat(comparison: ErrorModelComparison, priority: str) -> str:
    coverage = comparison.scores.loc[comparison.recommend(priority), "coverage_90"]
    if coverage >= LEAST_COVERAGE:
        return ""
    return (
        f"The recommended 90% band holds only {percent(coverage)} of the observations held out: "
        "the errors differ between the two periods. Check the record and the model."
    )


def describe(comparison: ErrorModelComparison, priority: str, unit: str, section: Section) -> None:
    best = comparison.recommend(priority)
    if doubt := caveat(comparison, priority):
        section.warning(doubt)
    section.finding(*advice(comparison, priority))
    scores = comparison.scores
    table = pd.DataFrame({"Model": scores.index}, scores.index)
    table["Reliability"] = scores["reliability"].map(lambda value: fixed(value, 3))
    shown = {"precision": "Precision", "bias": "Bias", "coverage_90": "In 90% band", "crps": "CRPS"}
    for column, heading in shown.items():
        table[heading] = scores[column].map(lambda share: f"{fixed(100 * share, 1)}%")
    table["Best for"] = [
        ", ".join(aim for aim in PRIORITIES if comparison.recommend(aim) == name)
        for name in scores.index
    ]
    section.table(
        table,
        f"Scores on {counted(len(comparison.held_out), 'observation')} held out; lower is better. "
        f"Only a model within {percent(CRPS_SLACK)} of the best CRPS and {RELIABILITY_SLACK} of "
        "the best reliability can be recommended.",
    )
    section.figure(
        _bands(comparison, best, unit),
        "bands",
        f"The 90% predictive band of {best} at the end of the period held out. The lower panel's "
        "square-root scale opens up the low flows.",
    )
    section.figure(
        _qq(comparison, best),
        "qq",
        "Predictive QQ plots. A reliable model follows the diagonal; a curve that is flat in the "
        "middle has bands too wide, a steep one too narrow, and one to a side is biased.",
    )
    parameters = scores.drop(columns=["reliability", *shown]).reset_index()
    section.table(parameters, "Fitted parameters, for flows divided by their mean.", folded=True)


def _bands(comparison: ErrorModelComparison, name: str, unit: str) -> Figure:
    bands = comparison.bands(name).tail(SHOWN_STEPS)
    figure = new_figure(4.6)
    axes = figure.subplots(2, sharex=True)
    for panel in axes:
        draw_band(panel, bands, "90% band")
        panel.set(ylabel=f"flow ({unit})" if unit else "flow", ylim=(0, None))
    axes[1].set_yscale("function", functions=(lambda flow: np.sqrt(np.abs(flow)), np.square))
    legend(figure, list(axes))
    return figure


def _qq(comparison: ErrorModelComparison, best: str) -> Figure:
    figure, axes = panels(len(comparison.ranks), 4, 1.8, sharex=True, sharey=True)
    levels = np.linspace(0, 1, 201)
    for panel, (name, ranks) in zip(axes, comparison.ranks.items(), strict=True):
        panel.plot([0, 1], [0, 1], color=GREY, lw=0.6)
        panel.plot(levels, np.quantile(ranks, levels), color=ORANGE if name == best else BLUE)
        panel.set(title=name, xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    figure.supxlabel("uniform quantile")
    figure.supylabel("rank of the observation in its prediction")
    return figure
