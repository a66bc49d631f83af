"""The floods found in a record, and whether they make a fair sample."""

import calendar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

from overbank.laws.fitting.floods import RecordedFloods
from overbank.laws.fitting.observed import HOUR
from overbank.report.section import Section
from overbank.report.style import BLUE, GREY, INK, ORANGE, PALE, RED, legend, new_figure, panels
from overbank.report.words import as_given, axis_label, counted, fixed, number, percent, with_unit

SIGNIFICANT = 0.05
FEWEST_READINGS_A_RISE = 3
NOTABLE_SHARE = 0.05  # of the time in flood


def describe(section: Section, floods: RecordedFloods, unit: str) -> None:
    peaks = floods.table["qmax"]
    section.finding(
        f"The record holds {counted(len(peaks), 'independent flood')} in "
        f"{fixed(floods.years, 1)} years.",
        f"Their peaks pass {with_unit(as_given(floods.threshold), unit)}; the largest is "
        f"{with_unit(as_given(peaks.max()), unit)}, on "
        f"{floods.table['peak_date'][peaks.idxmax()]:%Y-%m-%d}.",
    )
    section.text(
        f"A flood lasts while the flow is above {with_unit(as_given(floods.base), unit)}: its time "
        "to peak tm and its duration d count from there. Two floods are one unless their peaks "
        f"are over {number(floods.separation)} hours apart and the flow between them falls below "
        f"two thirds of the smaller. The record has {counted(len(floods.gaps), 'gap')}."
    )
    _warn(section, floods, unit)
    _draw_record(section, floods, unit)
    _draw_checks(section, floods, unit)
    _test_sample(section, floods)


def _warn(section: Section, floods: RecordedFloods, unit: str) -> None:
    if len(cut := floods.incomplete):
        text = (
            f"Gaps or the record's ends cut {counted(len(cut), 'flood')}, the largest reaching at "
            f"least {with_unit(as_given(cut['qmax'].max()), unit)}."
        )
        detail = "These count in the floods a year, but not in the laws."
        if cut["qmax"].max() > floods.table["qmax"].quantile(0.8):
            section.warning(text, f"{detail} Without so large a flood, the tail may be too light.")
        else:
            section.text(f"{text} {detail}")
    if floods.season:
        months = ", ".join(calendar.month_abbr[month] for month in floods.season.closed_months)
        section.warning(
            f"The gauge is seasonal: it often has no readings in {months}.",
            "Each season counts as a year. If floods come in months that were never gauged, the "
            "floods a year are too few: give them with --per-year.",
        )
    steps = floods.steps[floods.steps > NOTABLE_SHARE]
    longest = steps.index.max() if len(steps) else floods.steps.idxmax()
    if len(steps) and longest >= 2 * steps.index.min():
        section.warning(
            f"The time step changes: readings are {_hours(longest)} apart for "
            f"{percent(steps[longest])} of the time in flood, and "
            f"{_hours(steps.index.min())} apart for "
            f"{percent(steps.iloc[0])}.",
            "All of it counts, but the longer step gives lower peaks and may miss short floods.",
        )
    if (rise := floods.table["tm"].median()) < FEWEST_READINGS_A_RISE * longest:
        section.warning(
            f"A flood typically rises in {number(rise, 2)} hours, and readings are "
            f"{_hours(longest)} apart.",
            "True peaks are higher than these, and times to peak are rough. Use a finer record if "
            "there is one.",
        )


def _hours(step: float) -> str:
    return "1 hour" if step == 1 else f"{step:g} hours"


def _draw_record(section: Section, floods: RecordedFloods, unit: str) -> None:
    figure = new_figure(2.5)
    panel = figure.subplots()
    daily = floods.record.resample("D").max()
    panel.plot(daily.index, daily, color=GREY, linewidth=0.4)
    panel.axhline(floods.threshold, color=INK, linewidth=0.7, linestyle="--", label="threshold")
    panel.axhline(floods.base, color=INK, linewidth=0.7, linestyle=":", label="base")
    for table, style, label in ((floods.table, "oC0", "flood"), (floods.incomplete, "xC5", "cut")):
        if len(table):
            panel.plot(table["peak_date"], table["qmax"], style, markersize=3, label=label)
    if len(gaps := floods.gaps):
        spans = list(zip(gaps["start"], gaps["end"] - gaps["start"], strict=True))
        height = panel.get_xaxis_transform()
        panel.broken_barh(spans, (0, 1), transform=height, color=ORANGE, alpha=0.35, label="gap")
    panel.set(ylabel=axis_label("Flow", unit), ylim=(0, None))
    panel.margins(x=0.01)
    legend(figure, [panel])
    section.figure(figure, "record", "The record, and the floods taken from it.")


def _draw_checks(section: Section, floods: RecordedFloods, unit: str) -> None:
    figure, (excess, season, shape) = panels(3, 3, 2.0)
    peaks = np.sort(floods.table["qmax"])
    levels = np.linspace(floods.threshold, peaks[-5], 40, endpoint=False)
    over = [peaks[peaks >= level] - level for level in levels]
    mean, error = np.array([(x.mean(), 1.645 * stats.sem(x)) for x in over]).T
    excess.fill_between(levels, mean - error, mean + error, color=PALE)
    excess.plot(levels, mean, color=BLUE)
    excess.set(title="Mean excess", xlabel=axis_label("Threshold", unit))
    months = floods.table["peak_date"].dt.month
    season.bar(range(1, 13), np.bincount(months, minlength=13)[1:], color=BLUE)
    season.set_xticks(range(1, 13), list("JFMAMJJASOND"))
    season.set(title="Floods by month")
    _draw_shapes(shape, floods)
    section.figure(
        figure,
        "flood_checks",
        "Left: the mean excess of peaks, with a 90% band, is roughly straight above a sound "
        "threshold. Middle: the flood season. Right: the largest floods, scaled by their own "
        "peak and duration, with their median in red.",
    )


def _draw_shapes(panel: Axes, floods: RecordedFloods) -> None:
    hours = (floods.record.index - floods.record.index[0]) / HOUR
    shares, shapes = np.linspace(0, 1, 101), []
    for flood in floods.table.nlargest(20, "qmax").itertuples():
        start = (flood.peak_date - floods.record.index[0]) / HOUR - flood.tm
        flow = np.interp(start + shares * flood.d, hours, floods.record)
        shapes.append((flow - floods.base) / (flood.qmax - floods.base))
    panel.plot(shares, np.transpose(shapes), color=GREY, linewidth=0.4)
    panel.plot(shares, np.median(shapes, axis=0), color=RED)
    panel.set(title="Flood shapes", xlabel="Share of the duration", ylim=(0, 1.03))


def _test_sample(section: Section, floods: RecordedFloods) -> None:
    peaks = floods.table["qmax"].to_numpy()
    tests = {
        "a trend over time": stats.kendalltau(np.arange(len(peaks)), peaks),
        "a link from one flood to the next": stats.kendalltau(peaks[:-1], peaks[1:]),
    }
    rows = [(what, fixed(test.statistic), fixed(test.pvalue, 3)) for what, test in tests.items()]
    section.table(
        pd.DataFrame(rows, columns=["Do the peaks show", "Kendall's τ", "p-value"]),
        "The laws suppose neither. A p-value under 0.05 is evidence for one.",
    )
    for what, test in tests.items():
        if test.pvalue < SIGNIFICANT:
            section.warning(
                f"The peaks show {what} (p = {number(test.pvalue, 2)}).",
                "The laws suppose independent floods from one unchanging river. Consider a "
                "shorter period or a longer --separation.",
            )
