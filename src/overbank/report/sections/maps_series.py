"""The flood over time at the points, and which inputs matter when."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from overbank.report.charts import law_style
from overbank.report.results import StudyResults
from overbank.report.section import Cover, Section
from overbank.report.sections.maps import describe_method
from overbank.report.style import COLOURS, LAW_COLOURS, PALE, legend, panels
from overbank.report.words import axis_label, listed, percent, to_width, with_unit

MOST_POINTS, MOST_INPUTS = 4, 7
HOURS_FROM = 7200  # seconds


def build(results: StudyResults, section: Section) -> None:
    if not results.has("series.nc"):
        return
    every = xr.load_dataset(results.folder / "series.nc", decode_timedelta=False)
    if "point" not in every.dims:
        return
    names = sorted(
        every["point"].to_numpy().tolist(), key=lambda name: name not in results.featured
    )
    series = every.sel(point=names[:MOST_POINTS])
    if "time_unit" in series.coords:  # a list with no clock cannot share an axis with times
        series = series.isel(point=series["time_unit"] == series["time_unit"][0].item())
    series = series.dropna("time", how="all", subset=["sd"])
    unit, seconds = ("h", 3600) if series["time"].max() >= HOURS_FROM else ("s", 1)
    time_label = f"Time ({unit})"
    if "time_unit" in series.coords and series["time_unit"][0] == "step":
        time_label, seconds = "Step", 1
    series = series.assign_coords(time=series["time"] / seconds)
    stated = series.sel(law="dependent")
    unexplained = (stated["error"] ** 2).sum("time") / (stated["sd"] ** 2).sum("time").clip(1e-30)
    poor = unexplained["point"][unexplained > 1 - results.study.analysis.min_q2].to_numpy()
    if len(poor):
        section.warning(
            f"Do not use the series of {listed(map(results.named, poor))}.",
            f"Their emulator leaves up to {percent(min(float(unexplained.max()), 1))} of the "
            "variance unexplained. Add runs.",
            minor=bool(results.outputs),
        )
    elif results.nothing_supported:
        section.warning(
            "Do not use the series.",
            "They rest on the same runs, which support no other result.",
            minor=True,
        )
    if len(names) > (drawn := series.sizes["point"]):
        section.text(f"Of the {len(names)} series in series.nc, the figures show {drawn}.")
    if not (results.outputs or len(poor)):
        _peak(results, section, stated.isel(point=0))
    section.figure(
        _bands(results, series, time_label),
        "series_bands",
        "The median over time, with the bands that hold 50% and 90% of floods at each moment.",
        Cover.OTHER,
    )
    with section.annex():
        section.figure(
            _influence(results, series, time_label),
            "series_influence",
            "Each input's Shapley effect over time; blank until the floods begin to differ.",
        )
        method = describe_method(series.attrs, "")
        section.text(f"{method} Each series counts in its own deviations.")


def _peak(results: StudyResults, section: Section, point: xr.Dataset) -> None:
    """The finding of a study that has nothing but series."""
    bands = point["quantiles"].sel(probability=[0.05, 0.5, 0.95]).transpose("time", ...).to_numpy()
    low, median, high = bands[np.nanargmax(bands[:, 1])]
    said = [with_unit(to_width(v, low, high), point["unit"].item()) for v in (median, low, high)]
    section.finding(
        f"The median of {results.named(point['point'].item())} peaks at {said[0]}.",
        f"At that moment, 90% of floods lie between {said[1]} and {said[2]}.",
    )


def _bands(results: StudyResults, series: xr.Dataset, time_label: str) -> Figure:
    figure, axes = panels(series.sizes["point"], height=1.7, full_width=True, sharex=True)
    for place, panel in enumerate(axes):
        point = series.isel(point=place)
        for law in results.laws:
            at = point["quantiles"].sel(law=law)
            for ends in ([0.05, 0.95], [0.25, 0.75]):
                low, high = (at.sel(probability=end) for end in ends)
                panel.fill_between(at["time"], low, high, color=LAW_COLOURS[law], alpha=0.2, lw=0)
            panel.plot(at["time"], at.sel(probability=0.5), **law_style(law, results.laws))
        name, quantity = point["point"].item(), point["quantity"].item()
        quantity = axis_label("Value" if quantity == name else quantity, point["unit"].item())
        panel.set(title=results.named(name, first=True), xlabel=time_label, ylabel=quantity)
    legend(figure, axes)
    return figure


def _influence(results: StudyResults, series: xr.Dataset, time_label: str) -> Figure:
    shapley, count = series["shapley"].sel(law=results.laws), series.sizes["point"]
    ranked = shapley["input"].sortby(-shapley.fillna(0).mean(["law", "point", "time"])).to_numpy()
    leading, rest = ranked[:MOST_INPUTS], ranked[MOST_INPUTS:]
    figure, axes = panels(count * len(results.laws), count, 1.6, sharex=True, sharey=True)
    for panel, (row, place) in zip(axes, np.ndindex(len(results.laws), count), strict=True):
        own = shapley.isel(law=row, point=place)
        shares, labels = list(own.sel(input=leading)), list(map(results.named, leading))
        if len(rest):
            shares.append(own.sel(input=rest).sum("input", skipna=False))
            labels.append("others")
        colours = [*COLOURS[: len(leading)], PALE]
        panel.stackplot(own["time"], *shares, labels=labels, colors=colours, lw=0)
        law = f", {results.laws[row]}" if len(results.laws) > 1 else ""
        title = results.named(own["point"].item(), first=True) + law
        panel.set(title=title, xlabel=time_label, ylabel="Shapley effect", ylim=(0, 1))
        panel.set_xlim(*own["time"][[0, -1]])
        panel.label_outer()
    legend(figure, axes)
    return figure
