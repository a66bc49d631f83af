"""What makes each event happen, by four methods set against each other."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from overbank.report.charts import RANKS_CAPTION, ranks_chart
from overbank.report.rankings import shares_and_noise
from overbank.report.results import StudyResults
from overbank.report.section import Section
from overbank.report.style import BLUE, GREY, in_rows, legend, panels
from overbank.report.words import fixed, listed, short

METHODS = {"shapley": "Shapley", "boosting": "Boosting", "forest": "Forest", "svm": "Linear SVM"}
LARGE_SHARE = 0.1
MOST_IN_DETAIL, MOST_PARTS, MOST_LABELS, TOP = 3, 4, 4, 3


def stated_rows(results: StudyResults) -> pd.DataFrame:
    """The rankings under the user's law, and those learnt from the runs."""
    rows = results.table("importance.csv", ["event", "input"])
    return _stated(rows) if len(rows) else rows


def _stated(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows[rows["law"] != "independent"].dropna(subset="value")
    return rows.sort_values("method", key=lambda of: of.map(list(METHODS).index), kind="stable")


def build(results: StudyResults, section: Section) -> None:
    scores = results.table("importance_scores.csv", ["event", "caution", "settings"])
    if len(results.inputs) < 2 or scores.empty:
        return
    section.text(
        "Shapley effects share out the variance of the event itself, under the input law. The "
        "three classifiers learn from the runs, wherever those lie, and know nothing of the law. "
        "An input that all four put first can be trusted; where they differ, one may miss a curve "
        "or the law may avoid the region."
    )
    rows = stated_rows(results)
    events = [name for name in results.study.events if name in set(rows.get("event", ()))]
    for index, event in enumerate(events[:MOST_IN_DETAIL], 1):
        own = rows[rows["event"] == event]
        shares, noise = shares_and_noise(own.assign(method=own["method"].map(METHODS)), "method")
        _finding(section, event, shares, noise)
        section.figure(
            ranks_chart(shares, noise),
            f"event_{index}_ranks",
            f"The inputs of {event}, ranked by each method. {RANKS_CAPTION}",
        )
    _draw_against(section, rows, events[:MOST_IN_DETAIL])
    if len(events) > 1:
        method = "shapley" if (rows["method"] == "shapley").any() else rows["method"].iloc[0]
        section.figure(
            ranks_chart(*shares_and_noise(rows[rows["method"] == method], "event")),
            "ranks_by_event",
            f"The {METHODS[method]} rankings, event by event. {RANKS_CAPTION}",
        )
    _parts(results, section)
    table = pd.DataFrame(
        {
            "Event": scores["event"],
            "Classifier": scores["method"].map(METHODS),
            "AUC": scores["auc"].map(fixed),
            "Balanced accuracy": scores["balanced_accuracy"].map(fixed),
            "Runs with it": scores["positives"].astype(str) + " of " + scores["runs"].astype(str),
            "Note": scores["caution"].fillna(scores["settings"]).fillna(""),
        }
    )
    section.table(table, "Cross-validated scores: 0.5 is chance, and 1 is perfect.")


def _finding(section: Section, event: str, shares: pd.DataFrame, noise: pd.DataFrame) -> None:
    told = shares.mask(noise.eq(True)).dropna(axis=1, how="all")
    if told.empty:
        section.finding(f"No input stands out from noise as a cause of {event}.", minor=True)
        return
    firsts, method = told.idxmax(), told.columns[0]
    # An input with a large but doubtful share is named if most other methods vouch for it.
    large = shares[method] > LARGE_SHARE
    vouched = told[method].notna() | (large & (told.notna().mean(axis=1) > 0.5))
    leading = shares.loc[vouched[vouched].index, method].nlargest(TOP).index
    dissent = [
        f"{listed(methods.index)} put{'s' * (len(methods) == 1)} {first} first"
        for first, methods in firsts[firsts != leading[0]].groupby(firsts)
    ]
    agreement = f"All {len(firsts)} methods put {leading[0]} first." if len(firsts) > 1 else ""
    section.finding(
        f"{event} is decided mostly by {listed(leading)}",
        f"(by {method}). " + (f"{'; '.join(dissent)}." if dissent else agreement),
    )


def _draw_against(section: Section, rows: pd.DataFrame, events: list[str]) -> None:
    others = [method for method in METHODS if method != "shapley"]
    events = [
        event for event in events if rows.loc[rows["event"] == event, "method"].nunique() == 4
    ]
    if not events:
        return
    figure, axes = panels(len(events) * len(others), len(others), 2.0)
    for line, event in zip(in_rows(axes, len(others)), events, strict=True):
        shares, noise = shares_and_noise(rows[rows["event"] == event], "method")
        for panel, method in zip(line, others, strict=True):
            pair = ["shapley", method]
            _scatter(panel, shares[pair], noise[pair].all(axis=1))
            panel.set(xlabel=METHODS["shapley"], ylabel=METHODS[method])
        line[0].set_title(short(event))
    legend(figure, axes)
    section.figure(
        figure,
        "methods",
        "Each classifier's shares against the Shapley effects. Inputs on the line weigh the same "
        "in both.",
    )


def _scatter(panel: Axes, shares: pd.DataFrame, noise: pd.Series) -> None:
    told = shares[~noise]
    panel.axline((0, 0), slope=1, color=GREY, linewidth=0.6)
    panel.plot(*shares[noise].to_numpy().T, "o", color=GREY, mfc="none", ms=3.5, label="only noise")
    panel.plot(*told.to_numpy().T, "o", color=BLUE, ms=4, label="told from noise")
    top = 1.25 * max(0.05, shares.max().max())
    placed: list[np.ndarray] = []
    for name in told.max(axis=1).nlargest(MOST_LABELS).index:
        at = told.loc[name].to_numpy(float)
        if all((np.abs(at - other) > top * np.array([0.18, 0.07])).any() for other in placed):
            panel.annotate(short(name, 14), at, (3, 3), textcoords="offset points", size=7)
            placed.append(at)
    panel.set(xlim=(-0.04 * top, top), ylim=(-0.04 * top, top))


def _parts(results: StudyResults, section: Section) -> None:
    rows = results.table("importance_parts.csv", ["parts", "input"])
    if rows.empty:
        return
    rows = _stated(rows)
    rows = rows.assign(way=rows["method"].map(METHODS) + "\n" + rows["averaging"])
    for index, name in enumerate(rows["parts"].unique()[:MOST_PARTS], 1):
        section.figure(
            ranks_chart(*shares_and_noise(rows[rows["parts"] == name], "way")),
            f"parts_{index}",
            f"Rankings over the parts of {name}: averaging them before the analysis, and "
            f"averaging their results after it. {RANKS_CAPTION}",
        )
