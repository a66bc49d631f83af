"""Which inputs decide whether each return level is passed."""

import pandas as pd

from overbank.report import phrases
from overbank.report.causes import OWN, partners
from overbank.report.charts import share_bars, show_ranks
from overbank.report.rankings import leading, shapley_rows
from overbank.report.results import StudyResults
from overbank.report.section import Section
from overbank.report.words import listed, period_name

MOST_OUTPUTS, MOST_PERIODS = 4, 6


def _rows(results: StudyResults) -> pd.DataFrame:
    """With the `origin` of each share: its own, unless the output's indices cast doubt on that."""
    rows = results.table("hazard_importance.csv", ["output", "input"])
    if rows.empty or len(results.inputs) < 2:
        return pd.DataFrame()
    rows = rows.dropna(subset="value").astype({"noise": bool}).assign(origin=OWN)
    if partners(results):
        origins = shapley_rows(results)[["output", "input", "origin"]]
        rows = rows.drop(columns="origin").merge(origins, how="left", on=["output", "input"])
    return rows.fillna({"origin": OWN})


def tail_drivers(results: StudyResults, output: str, period: float) -> tuple[str, str] | None:
    """A finding, if any input stands out from noise."""
    if (rows := _rows(results)).empty:
        return None
    told = leading(rows[(rows["output"] == output) & (rows["return_period"] == period)])
    if told.empty:
        return None
    passing = f"Reaching {phrases.level_name(results, output, period)}"
    if (causes := told[told["origin"] == OWN]).empty:
        return (
            f"{passing} goes with {phrases.shares(results, told, ' of the variance')}.",
            "The runs cannot tell a cause from an input that only moves with one.",
        )
    return (
        f"{passing} depends most on {phrases.shares(results, causes, ' of the variance')}.",
        phrases.perhaps_borrowed(results, told[told["origin"] != OWN]),
    )


def build(results: StudyResults, section: Section) -> None:
    if (rows := _rows(results)).empty:
        return
    rows = rows[rows["output"].isin(results.featured[:MOST_OUTPUTS])]
    longest = rows[~rows["noise"]].groupby("output", sort=False)["return_period"].max()
    shown = {}
    alike: dict[tuple[str, ...], list[tuple[str, float]]] = {}  # by the inputs that lead
    for output, period in longest.items():
        own = rows[(rows["output"] == output) & (rows["return_period"] == period)]
        told = leading(own)
        alike.setdefault((*told["input"], *told["origin"]), []).append((str(output), period))
        shown[f"{results.named(str(output), first=True)}, {period_name(period)}"] = own
    for first, *others in alike.values():
        if finding := tail_drivers(results, *first):
            names = listed(phrases.level_name(results, *level) for level in others)
            same = f" The same inputs, in that order, decide {names}." if others else ""
            section.finding(finding[0], (finding[1] + same).strip())
    if shown:
        share_bars(results, section, shown, "hazard_drivers", "of passing the return level")
    periods = phrases.spread_over(results.study.analysis.return_periods, MOST_PERIODS)
    if len(rows := rows[rows["return_period"].isin(periods)]) and len(periods) > 1:
        column = rows["output"].map(results.named) + "\n" + rows["return_period"].map(period_name)
        with section.annex():
            caption = "The inputs ranked by their Shapley effect on passing each return level."
            show_ranks(
                results, section, rows.assign(column=column), "column", "hazard_ranks", caption
            )
