"""The floods found in a record, and whether they make a fair sample."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

from overbank.laws.fitting.floods import RecordedFloods
from overbank.laws.fitting.observed import HOUR
from overbank.report.records.doubts import cut_floods, cuts_large_flood, sample_tests
from overbank.report.section import Section
from overbank.report.style import BLUE, GREY, INK, ORANGE, PALE, RED, legend, new_figure, panels
from overbank.report.words import as_given, axis_label, counted, fixed, number, with_unit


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
    if len(floods.incomplete) and not cuts_large_flood(floods):
        section.text(" ".join(cut_floods(floods, unit)))
    _draw_record(section, floods, unit)
    _draw_checks(section, floods, unit)
    _test_sample(section, floods)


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
    tests = sample_tests(floods.table["qmax"].to_numpy())
    rows = [(what, fixed(tau), fixed(chance, 3)) for what, (tau, chance) in tests.items()]
    section.table(
        pd.DataFrame(rows, columns=["Do the peaks show", "Kendall's τ", "p-value"]),
        "The laws suppose neither. A p-value under 0.05 is evidence for one.",
    )
