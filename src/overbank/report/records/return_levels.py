"""The return levels of the peak, with their band, over the gauged and the historical floods."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from overbank.laws.fitting.fit import FittedLaw
from overbank.laws.fitting.peaks import LEVEL, PeakFit, Peaks
from overbank.laws.margins import margin
from overbank.report.records.margins import CLOSE_SCORE, label_of, plotting_positions
from overbank.report.section import Section
from overbank.report.style import BLUE, COLOURS, GREY, INK, PALE, log_scale, panels
from overbank.report.words import (
    as_given,
    counted,
    number,
    percent,
    period_name,
    to_width,
    with_unit,
)

PERIODS = np.array([2, 5, 10, 20, 50, 100, 200, 1000, 10_000])
TOLD = (100, 10_000)  # years, of the levels among the findings
HEADROOM = 2.5  # times the longest period's median; the band may run off the plot beyond it


def describe(section: Section, fitted: FittedLaw) -> None:
    """Of the first column of peaks."""
    if not (rate := fitted.per_year) or not fitted.peaks:
        return
    name, fit = next(iter(fitted.peaks.items()))
    unit = fitted.request.units.get(name, "")
    section.text(_method(fit, name))
    figure, (panel,) = panels(1, height=3.2)
    _draw(panel, fitted, name, rate)
    section.figure(
        figure,
        "return_levels",
        f"Return levels of {name}. The band is the error that a study carries; it leaves out "
        "errors of the rating curve, and any trend. Any dashed lines are other families that "
        "fit the gauged floods as well.",
    )
    table = fit.return_levels(PERIODS[PERIODS * rate > 1])
    said = table.apply(
        lambda row: row.apply(to_width, args=(*row[["low", "high", "median"]],)), axis=1
    )
    rows = [
        (as_given(period), number(1 / (rate * period), 2), *row)
        for period, *row in said.itertuples()
    ]
    columns = ["Return period (years)", "Probability per flood", "Best fit", "Median"]
    years = len(fit.peaks.values) / (fit.peaks.rate or rate)
    section.table(
        pd.DataFrame(rows, columns=[*columns, "Low", "High"]),
        f"{label_of(fitted, name)}, with its {percent(LEVEL)} interval. The gauged floods span "
        f"about {number(years, 2)} years: levels far beyond that are extrapolated.",
    )
    for period in table.index.intersection(TOLD):
        value, low, high = said.loc[period, ["median", "low", "high"]]
        section.finding(
            f"The {period_name(period)} {name} is {with_unit(value, unit)}",
            f"({percent(LEVEL)} interval {low} to {high}).",
        )
    if below := fit.peaks.censored_below:
        section.finding(
            f"Peaks below {with_unit(as_given(below), unit)} count only as being low",
            f"({(fit.peaks.values < below).sum()} of them). --censor-below sets that flow.",
        )


def _method(fit: PeakFit, name: str) -> str:
    peaks, law = fit.peaks, fit.best.spec.law
    kind = "annual maxima" if peaks.is_annual else "floods"
    text = f"The {law} law of {name} is fitted to {len(peaks.values)} {kind}"
    if history := peaks.history:
        text += (
            f", and to {counted(len(history.floods), 'historical flood')}: no other passed "
            f"{as_given(history.threshold)} from {history.first} to {history.last}"
        )
    tail = "skew" if law == "logpearson3" else "shape"
    return f"{text}. The prior on its {tail} is {fit.prior.words}." if fit.prior else f"{text}."


def observed_periods(peaks: Peaks) -> pd.DataFrame:
    """Each flood's `low`, `flow` and `high`, whether it `is_gauged`, and its empirical `period`.

    The floods over the history's threshold are ranked among all the years, and the others among
    the gauged ones alone (Hirsch and Stedinger 1987).
    """
    assert peaks.rate
    floods = pd.DataFrame({"low": peaks.values, "high": peaks.values, "is_gauged": True})
    gauged_years, old_years, threshold = len(floods) / peaks.rate, 0, np.inf
    if history := peaks.history:
        old = history.floods[["low", "high"]].assign(is_gauged=False)
        floods = pd.concat([floods, old], ignore_index=True)
        old_years, threshold = history.years, history.threshold
    floods["flow"] = (floods["low"] + floods["high"].where(np.isfinite, floods["low"])) / 2
    floods["is_large"] = (floods["flow"] >= threshold) | ~floods["is_gauged"]
    floods = floods.sort_values(["is_large", "flow"], ascending=False)
    large = int(floods["is_large"].sum())
    of_large = large / (gauged_years + old_years)
    rates = np.r_[
        of_large * plotting_positions(large),
        of_large + (peaks.rate - of_large) * plotting_positions(len(floods) - large),
    ]
    return floods.assign(period=1 / rates)


def _draw(panel: Axes, fitted: FittedLaw, name: str, rate: float) -> None:
    fit = fitted.peaks[name]
    floods = observed_periods(fit.peaks)
    shortest = max(floods["period"].min(), 1.001 / rate)
    periods = np.geomspace(shortest, max(PERIODS[-1], floods["period"].max()), 80)
    curve = fit.return_levels(periods)
    band = f"{percent(LEVEL)} interval"
    panel.fill_between(periods, curve["low"], curve["high"], color=PALE, label=band)
    panel.plot(periods, curve["median"], color=BLUE, label=f"{fit.best.spec.law}, median")
    lowest = min(each.score for each in fitted.margins[name])
    rivals = [each for each in fitted.margins[name][1:3] if each.score < lowest + CLOSE_SCORE]
    for other, colour in zip(rivals, COLOURS[2:], strict=False):
        levels = margin(other.spec).ppf(1 - 1 / (rate * periods))
        panel.plot(periods, levels, "--", color=colour, linewidth=0.9, label=other.spec.law)
    gauged, old = floods[floods["is_gauged"]], floods[~floods["is_gauged"]]
    panel.plot(gauged["period"], gauged["flow"], "o", color=INK, markersize=2.5, label="gauged")
    if history := fit.peaks.history:
        panel.axhline(history.threshold, color=GREY, ls=":", lw=0.8, label="historical threshold")
    for known, marker, label in (
        (old[np.isfinite(old["high"])], "s", "historical"),
        (old[np.isinf(old["high"])], "^", "historical, at least"),
    ):
        if len(known):
            x, y, spread = known["period"], known["flow"], known["flow"] - known["low"]
            panel.errorbar(x, y, spread, fmt=marker, color=COLOURS[1], ms=3, lw=0.9, label=label)
    log_scale(panel, "x")
    bottom = curve["low"].iloc[0]
    top = bottom + HEADROOM * (max(curve["median"].iloc[-1], floods["flow"].max()) - bottom)
    top = min(top, bottom + 1.05 * (max(curve["high"].max(), floods["flow"].max()) - bottom))
    panel.set_ylim(min(bottom, floods["flow"].min()) - 0.03 * (top - bottom), top)
    panel.set(xlabel="Return period (years)", ylabel=label_of(fitted, name))
    panel.grid()
    panel.legend(loc="upper left")
