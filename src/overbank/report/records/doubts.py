"""Reasons to distrust a fit. Its page, the terminal and the Python API all give the same ones."""

import calendar
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from overbank.laws.fitting.fit import FittedLaw
from overbank.laws.fitting.floods import RecordedFloods
from overbank.laws.fitting.sources import Source
from overbank.report.words import as_given, counted, fixed, listed, number, percent, with_unit

Doubt = tuple[str, str]  # a headline and its detail

# The values below are judgements.
SIGNIFICANT = 0.05
FEWEST_READINGS_A_RISE = 3
NOTABLE_SHARE = 0.05  # of the time in flood
FEW_EVENTS = 30
# The largest of 40 floods is this many times the next in one record of 100, if ξ is 0.25.
FAR_ABOVE = 3
FEWEST_CAPPED = 3


def doubts(
    source: Source, fitted: FittedLaw, floods: RecordedFloods | None
) -> dict[str, list[Doubt]]:
    """By the title of the page's section that shows them."""
    of_floods = _of_record(floods, fitted.request.units["qmax"]) if floods else ()
    return {
        "Floods": [*of_floods, *_of_peaks(source, fitted, floods)],
        "Margins": list(_of_margins(fitted)),
        "Dependence": list(_of_dependence(fitted)),
        "For the config": list(_of_file(source, fitted)),
    }


def sample_tests(peaks: np.ndarray) -> dict[str, tuple[float, float]]:
    """Kendall's τ and its p-value, for what peaks in the order of time should not show."""
    return {
        "a trend over time": tuple(stats.kendalltau(np.arange(len(peaks)), peaks)),
        "a link from one flood to the next": tuple(stats.kendalltau(peaks[:-1], peaks[1:])),
    }


def cuts_large_flood(floods: RecordedFloods) -> bool:
    return bool(floods.incomplete["qmax"].max() > floods.table["qmax"].quantile(0.8))


def cut_floods(floods: RecordedFloods, unit: str) -> Doubt:
    cut = floods.incomplete
    return (
        f"Gaps or the record's ends cut {counted(len(cut), 'flood')}, the largest reaching at "
        f"least {with_unit(as_given(cut['qmax'].max()), unit)}.",
        "These count in the floods a year, but not in the laws.",
    )


def _of_record(floods: RecordedFloods, unit: str) -> Iterator[Doubt]:
    if len(floods.incomplete) and cuts_large_flood(floods):
        text, detail = cut_floods(floods, unit)
        yield text, f"{detail} Without so large a flood, the tail may be too light."
    if floods.season:
        months = ", ".join(calendar.month_abbr[month] for month in floods.season.closed_months)
        yield (
            f"The gauge is seasonal: it often has no readings in {months}.",
            "Each season counts as a year. If floods come in months that were never gauged, the "
            "floods a year are too few: give them with --per-year.",
        )
    steps = floods.steps[floods.steps > NOTABLE_SHARE]
    longest = steps.index.max() if len(steps) else floods.steps.idxmax()
    if len(steps) and longest >= 2 * steps.index.min():
        yield (
            f"The time step changes: readings are {_hours(longest)} apart for "
            f"{percent(steps[longest])} of the time in flood, and {_hours(steps.index.min())} "
            f"apart for {percent(steps.iloc[0])}.",
            "All of it counts, but the longer step gives lower peaks and may miss short floods.",
        )
    if (rise := floods.table["tm"].median()) < FEWEST_READINGS_A_RISE * longest:
        yield (
            f"A flood typically rises in {number(rise, 2)} hours, and readings are "
            f"{_hours(longest)} apart.",
            "True peaks are higher than these, and times to peak are rough. Use a finer record if "
            "there is one.",
        )


def _hours(step: float) -> str:
    return "1 hour" if step == 1 else f"{step:g} hours"


def _of_peaks(source: Source, fitted: FittedLaw, floods: RecordedFloods | None) -> Iterator[Doubt]:
    if not fitted.peaks:
        return
    peaks = fitted.events[name := next(iter(fitted.peaks))].dropna()
    largest, second = peaks.nlargest(2)
    told = with_unit(as_given(largest), fitted.request.units.get(name, ""))
    if largest > FAR_ABOVE * second > 0:
        place = f"on line {peaks.idxmax()}"
        if floods:
            place = f"on {floods.table['peak_date'][peaks.idxmax()]:%Y-%m-%d}"
        yield (
            f"The largest flood, {told} {place}, is {number(largest / second, 2)} times the next.",
            "It was fitted as it stands, and raises every rare level. Check its digits.",
        )
    ties = peaks.value_counts()
    if ties[largest] >= max(FEWEST_CAPPED, ties.drop(largest).max() + 1):
        yield (
            f"The {ties[largest]} largest floods are all exactly {told}.",
            "If that is the most that the gauge can read, the true peaks were higher and every "
            "rare level is too low. Put in estimates of them.",
        )
    tests = sample_tests(peaks.to_numpy()) if floods else _tests_by_date(peaks, source.months)
    cure = "a shorter period or a longer --separation" if floods else "a shorter period"
    for what, (_, chance) in tests.items():
        if chance < SIGNIFICANT:
            yield (
                f"The peaks show {what} (p = {number(chance, 2)}).",
                "The laws suppose independent floods from one unchanging river. Check that the "
                f"unit and the rating stay the same, and consider {cure}.",
            )


def _tests_by_date(peaks: pd.Series, months: pd.Series) -> dict[str, tuple[float, float]]:
    """A table's rows may be in any order, and many may share a date. So only a trend is tested."""
    months = months.groupby(level=0).first().reindex(peaks.index)
    return {"a trend over time": tuple(stats.kendalltau(months, peaks))}


def _of_margins(fitted: FittedLaw) -> Iterator[Doubt]:
    for name, (best, *_) in fitted.margins.items():
        peaks = fitted.peaks[name].peaks if name in fitted.peaks else None
        values, is_censored = best.family.values, peaks and peaks.censored_below
        if not is_censored and best.distance > 1.36 / np.sqrt(len(values)):
            cure = "Consider an empirical law, or splitting the events by their cause"
            if peaks:  # an empirical law would end at the largest flood seen
                cure = "Try a higher --threshold, or split the floods by their cause"
            if peaks and peaks.history:
                cure = "The history may have pulled it from the gauged floods: fit them alone too"
            yield (
                f"The {best.spec.law} law fits {name} poorly.",
                f"Its CDF is up to {fixed(best.distance)} from the observed one. {cure}.",
            )
        if (zeros := int((values == 0).sum())) > max(1, len(values) / 20):
            yield (
                f"{name} is exactly 0 in {zeros} events, which no fitted law can give.",
                "If these are dry years, give --per-year and fit this column alone. Otherwise "
                "consider an empirical law.",
            )


def _of_dependence(fitted: FittedLaw) -> Iterator[Doubt]:
    for fit in fitted.edges:
        if fit.is_lockstep:
            yield (
                f"{listed(fit.edge.pair or ())} have the same ranks, or nearly.",
                "One follows from the other, as a stage does from a flow, so a study cannot tell "
                "their effects apart. Keep only one with --column.",
            )


def _of_file(source: Source, fitted: FittedLaw) -> Iterator[Doubt]:
    yield from ((warning, "") for warning in source.warnings)
    if len(fitted.events) < FEW_EVENTS:
        yield (
            f"The laws rest on only {len(fitted.events)} events.",
            "Their tails and their dependence are poorly known: a study's intervals will be wide.",
        )
