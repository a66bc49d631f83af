"""What a study's Shapley effects allow to be said about the order of its inputs.

Sentences, tables and charts all read these rows, so that none names what another greys out.
"""

import pandas as pd

from overbank.report import phrases
from overbank.report.causes import (
    BORROWED,
    NEGLIGIBLE,
    OWN,
    UNSURE,
    event_origins,
    output_origins,
    partners,
)
from overbank.report.results import StudyResults

MOST_DRIVERS = 4
WORTH_NAMING = 0.05  # a share that a reader would notice in the charts
COLUMNS = ["output", "input", "law", "value", "low", "high", "reliable", "noise", "origin"]


def is_noise(rows: pd.DataFrame) -> pd.Series:
    """An index is noise if it is unreliable, negligible or not told from zero."""
    return (rows["low"] <= 0) | (rows["high"] < NEGLIGIBLE) | ~rows["reliable"].astype(bool)


def shapley_rows(results: StudyResults, *, by_group: bool = False) -> pd.DataFrame:
    """Each output's effects under the stated law, with the columns `noise` and `origin`."""
    indices = results.group_indices if by_group else results.indices
    if indices.empty:
        return pd.DataFrame(columns=COLUMNS)
    tied = partners(results, results.study.groups if by_group else None)
    by_output = indices.groupby("output", sort=False)
    rows = pd.concat([output_origins(results, own, tied) for _, own in by_output])
    rows = rows.dropna(subset="value").reset_index(drop=True)
    return rows.assign(noise=is_noise(rows))


def event_rows(results: StudyResults) -> pd.DataFrame:
    """Each event's rankings under the stated law and from the runs, with `noise` and `origin`."""
    importance = results.table("importance.csv", ["event", "input"])
    if importance.empty:
        return importance
    effects, tied, tables = shapley_rows(results), partners(results), []
    for event, rows in importance.groupby("event", sort=False):
        of_output = effects[effects["output"] == results.study.events[event].output]
        idle = of_output.loc[of_output["origin"] == BORROWED, "input"].tolist()
        origin = rows["input"].map(event_origins(rows, tied, idle))
        shapley = rows["method"] == "shapley"
        noise = rows["noise"] | (shapley & (event in results.doubted_events))
        tables.append(rows.assign(noise=noise, origin=origin.where(shapley, OWN)))
    return stated(pd.concat(tables))


def stated(importance: pd.DataFrame) -> pd.DataFrame:
    """The rankings under the user's law, and those learnt from the runs."""
    return importance[importance["law"] != "independent"].dropna(subset="value")


def rank_cells(rows: pd.DataFrame, by: str) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Inputs against the column `by`: their shares, which are noise, and which may be lent."""
    rows = rows.assign(lent=rows.get("origin", OWN) != OWN)
    shares, noise, lent = (
        rows.pivot(index="input", columns=by, values=of)[rows[by].unique()]
        for of in ("value", "noise", "lent")
    )
    return shares, noise, lent


def leading(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of one output that are worth naming, from the largest share down."""
    told = rows[~rows["noise"]].sort_values("value", ascending=False)
    wanted = told[told["value"] >= min(WORTH_NAMING, told["value"].max() / 2)]
    return wanted.groupby("origin").head(MOST_DRIVERS)


def drivers(results: StudyResults, output: str, rows: pd.DataFrame) -> list[str]:
    """Sentences such as 'P7 is driven by qmax (48% of the variance) and d (22%).'"""
    told, subject = leading(rows), results.the(output, first=True)
    sentences: list[str] = []

    def with_shares(rows: pd.DataFrame) -> str:
        return phrases.shares(results, rows, "" if sentences else " of the variance")

    own, borrowed, unsure = (told[told["origin"] == kind] for kind in (OWN, BORROWED, UNSURE))
    if len(own):
        sentences.append(f"{subject} is driven by {with_shares(own)}.")
    if len(borrowed):
        sentences.append(
            f"{subject} hardly responds to {with_shares(borrowed)}, whose share is "
            f"borrowed from inputs that move with {'it' if len(borrowed) == 1 else 'them'}."
        )
    if len(unsure):
        sentences.append(
            f"{subject} goes with {with_shares(unsure)}, but the runs cannot tell "
            "a cause there from an input that only moves with one."
        )
    return sentences


def tiers(ranking: pd.DataFrame) -> list[list[str]]:
    """The inputs that matter, from rows of rankings.csv, cut wherever the order is settled."""
    found: list[list[str]] = [[]]
    for row in ranking[~ranking["negligible"]].sort_values("rank").itertuples():
        found[-1].append(row.input)
        if row.settled:
            found.append([])
    return [tier for tier in found if tier]
