"""Fitted margins against the events that they were fitted to."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from overbank.laws.fitting.fit import FittedLaw
from overbank.laws.fitting.margins import MarginFit
from overbank.laws.margins import default_range, margin
from overbank.report.section import Section
from overbank.report.style import BLUE, INK, PALE, panels
from overbank.report.words import axis_label, fixed, listed, number

CLOSE_SCORE = 2  # laws within this much AIC or BIC fit about as well (Burnham and Anderson 2002)


def label_of(fitted: FittedLaw, name: str) -> str:
    return axis_label(name, fitted.request.units.get(name, ""))


def plotting_positions(count: int) -> np.ndarray:
    """Cunnane's (1978), which are nearly unbiased for quantiles."""
    return (np.arange(1, count + 1) - 0.4) / (count + 0.2)


def describe(section: Section, fitted: FittedLaw) -> None:
    if not fitted.margins:
        return
    figure, axes = panels(2 * len(fitted.margins), 4 if len(fitted.margins) > 3 else 2, 1.8)
    rows, criterion = [], fitted.request.criterion.upper()
    for (name, fits), density, quantiles in zip(
        fitted.margins.items(), axes[::2], axes[1::2], strict=True
    ):
        best, lowest = fits[0], min(fit.score for fit in fits)
        _draw_margin(density, quantiles, best, label_of(fitted, name))
        others = [f"{fit.spec.law} (+{fixed(fit.score - lowest, 1)})" for fit in fits[1:4]]
        span = " to ".join(map(number, default_range(best.spec)))
        rows.append((name, best.spec.law, fixed(best.distance), span, ", ".join(others)))
    chosen = (f"{fits[0].spec.law} for {name}" for name, fits in fitted.margins.items())
    section.finding(f"The laws are {listed(chosen, 20)}.")
    section.figure(
        figure,
        "margins",
        "Each fitted density over the observed histogram, and observed against fitted quantiles, "
        "which follow the line if the law is right.",
    )
    columns = ["Input", "Law", "Largest gap between CDFs", "Runs will span"]
    section.table(
        pd.DataFrame(rows, columns=[*columns, f"Next best ({criterion} above the lowest)"]),
        f"Laws within {CLOSE_SCORE} of each other fit equally well. A flood's peak gets the law "
        "that extreme value theory gives it, whatever its score. To change the span of the runs, "
        "set the input's range; a study with return periods widens that of the peak.",
        folded=False,
    )


def _draw_margin(density: Axes, quantiles: Axes, fit: MarginFit, label: str) -> None:
    values, law = np.sort(fit.family.values), margin(fit.spec)
    edges = np.linspace(values[0], values[-1], min(40, 2 + int(1.5 * np.sqrt(len(values)))))
    density.stairs(np.histogram(values, edges, density=True)[0], edges, fill=True, color=PALE)
    grid = np.linspace(min(values[0], float(law.ppf(0.002))), values[-1], 300)
    density.plot(grid, np.exp(law.logpdf(grid)), color=BLUE)
    density.set(title=f"{label}: {fit.spec.law}", yticks=[], ylabel="Density")
    quantiles.plot(law.ppf(plotting_positions(len(values))), values, "o", color=INK, ms=2)
    quantiles.axline((values[0], values[0]), slope=1, color=BLUE, linewidth=0.8)
    quantiles.set(xlabel="Fitted", ylabel="Observed")
