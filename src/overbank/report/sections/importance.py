"""What makes each event happen, by four methods set against each other."""

import pandas as pd
from matplotlib.axes import Axes

from overbank.report.causes import OWN
from overbank.report.charts import show_ranks
from overbank.report.map_frame import Places, name_places
from overbank.report.rankings import WORTH_NAMING, event_rows, rank_cells, stated
from overbank.report.results import StudyResults, marked
from overbank.report.section import Section
from overbank.report.style import BLUE, GREY, in_rows, legend, panels, settle
from overbank.report.words import fixed, listed

METHODS = {"shapley": "Shapley", "boosting": "Boosting", "forest": "Forest", "svm": "Linear SVM"}
MOST_IN_DETAIL, MOST_PARTS, MOST_LABELS, TOP = 3, 4, 3, 3


def _by_method(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sort_values("method", key=lambda of: of.map(list(METHODS).index), kind="stable")


def build(results: StudyResults, section: Section) -> None:
    scores = results.table("importance_scores.csv", ["event", "caution", "settings"])
    if len(results.inputs) < 2 or scores.empty:
        return
    rows = event_rows(results)
    rows = _by_method(rows) if len(rows) else rows
    events = [name for name in results.study.events if name in set(rows.get("event", ()))]
    for event in events[:MOST_IN_DETAIL]:
        if event not in results.doubted_events:
            own = _of_event(rows, event)
            _finding(results, section, event, own.assign(input=own["input"].map(results.named)))
    with section.annex():
        _details(results, section, rows, events, scores)


def _of_event(rows: pd.DataFrame, event: str) -> pd.DataFrame:
    own = rows[rows["event"] == event]
    return own.assign(method=own["method"].map(METHODS))


def _details(
    results: StudyResults,
    section: Section,
    rows: pd.DataFrame,
    events: list[str],
    scores: pd.DataFrame,
) -> None:
    section.text(
        "Shapley effects share out the variance of the event itself, under the input law. The "
        "three classifiers learn from the runs, wherever those lie, and know nothing of the law. "
        "An input that all four put first is a likely cause; where they differ, one may miss a "
        "curve or the law may avoid the region."
    )
    for index, event in enumerate(events[:MOST_IN_DETAIL], 1):
        name = marked(results.event(event), event in results.doubted_events)
        caption = f"The inputs of {name}, ranked by each method."
        own = _of_event(rows, event)
        show_ranks(results, section, own, "method", f"event_{index}_ranks", caption)
    _draw_against(results, section, rows, events[:MOST_IN_DETAIL])
    if len(events) > 1:
        method = "shapley" if (rows["method"] == "shapley").any() else rows["method"].iloc[0]
        caption = f"The {METHODS[method]} rankings, event by event."
        own = rows[rows["method"] == method]
        own = own.assign(event=own["event"].map(results.event))
        show_ranks(results, section, own, "event", "ranks_by_event", caption)
    _parts(results, section)
    table = pd.DataFrame(
        {
            "Event": scores["event"].map(results.event),
            "Classifier": scores["method"].map(METHODS),
            "AUC": scores["auc"].map(fixed),
            "Balanced accuracy": scores["balanced_accuracy"].map(fixed),
            "Runs with it": scores["positives"].astype(str) + " of " + scores["runs"].astype(str),
            "Note": scores["caution"].fillna(scores["settings"]).fillna(""),
        }
    )
    section.table(table, "Cross-validated scores: 0.5 is chance, and 1 is perfect.")


def _finding(results: StudyResults, section: Section, name: str, rows: pd.DataFrame) -> None:
    """By the first method that tells any input from noise. It names no input that it greys out."""
    told, event = rows[~rows["noise"]], results.event(name)
    if told.empty:
        section.finding(f"No input stands out from noise as a cause of {event}.", minor=True)
        return
    method = told["method"].iloc[0]
    ranked = told[told["method"] == method].sort_values("value", ascending=False)
    causes, lent = ranked[ranked["origin"] == OWN][:TOP], ranked[ranked["origin"] != OWN][:TOP]
    details = [f"(by {method}).", _agreement(rows, ranked["input"].iloc[0])]
    if method != METHODS["shapley"]:
        headline = f"Among the runs, {event} is best told by {listed(causes['input'])}"
        details.append("No Shapley effect stands out from noise, so this may not hold for the law.")
    elif causes.empty:
        headline = f"{results.event(name, first=True)} goes with {listed(lent['input'])}"
        details.append("The runs cannot tell a cause from an input that only moves with one.")
    else:
        verb = "is decided mostly by" if causes["value"].sum() > 0.5 else "depends in part on"
        headline = f"{results.event(name, first=True)} {verb} {listed(causes['input'])}"
        if len(lent := lent[lent["value"] > WORTH_NAMING]):
            details.append(
                f"The share of {listed(lent['input'])} may be borrowed from other inputs, through "
                "dependence."
            )
    section.finding(headline, " ".join(filter(None, details)))


def _agreement(rows: pd.DataFrame, leader: str) -> str:
    """A method whose first input is only noise has no say."""
    firsts = rows.loc[rows.groupby("method", sort=False)["value"].idxmax()]
    methods, firsts = len(firsts), firsts[~firsts["noise"]]
    dissent = [
        f"{listed(those['method'])} {'puts' if len(those) == 1 else 'put'} {name} first"
        for name, those in firsts[firsts["input"] != leader].groupby("input")
    ]
    if dissent:
        return f"{'; '.join(dissent)}."
    if len(firsts) < 2:
        return ""
    count = "All" if len(firsts) == methods else f"{len(firsts)} of the"
    return f"{count} {methods} methods put {leader} first."


def _draw_against(
    results: StudyResults, section: Section, rows: pd.DataFrame, events: list[str]
) -> None:
    others = [method for method in METHODS if method != "shapley"]
    events = [
        event for event in events if rows.loc[rows["event"] == event, "method"].nunique() == 4
    ]
    if not events:
        return
    figure, axes = panels(len(events) * len(others), len(others), 2.0)
    places = []
    for line, event in zip(in_rows(axes, len(others)), events, strict=True):
        shares, noise, _ = rank_cells(rows[rows["event"] == event], "method")
        shares, noise = (table.rename(index=results.named) for table in (shares, noise))
        for panel, method in zip(line, others, strict=True):
            pair = ["shapley", method]
            places.append(_scatter(panel, shares[pair], noise[pair].any(axis=1)))
            panel.set(xlabel=METHODS["shapley"], ylabel=METHODS[method])
        line[0].set_title(results.event(event, first=True))
    legend(figure, axes)
    settle(figure)
    for panel, named in zip(axes, places, strict=True):
        name_places(panel, named)
    section.figure(
        figure,
        "methods",
        "Each classifier's shares against the Shapley effects. Inputs on the line weigh the same "
        "in both.",
    )


def _scatter(panel: Axes, shares: pd.DataFrame, noise: pd.Series) -> Places:
    """Returns the points that are worth a name."""
    told = shares[~noise]
    panel.axline((0, 0), slope=1, color=GREY, linewidth=0.6)
    panel.plot(
        *shares[noise].to_numpy().T, "o", color=GREY, mfc="none", ms=3.5, label="noise in either"
    )
    panel.plot(*told.to_numpy().T, "o", color=BLUE, ms=4, label="told from noise in both")
    top = 1.25 * max(0.05, shares.max().max())
    panel.set(xlim=(-0.04 * top, top), ylim=(-0.04 * top, top))
    leading = told.loc[told.max(axis=1).nlargest(MOST_LABELS).index]
    return dict(zip(leading.index, leading.to_numpy().tolist(), strict=True))


def _parts(results: StudyResults, section: Section) -> None:
    rows = results.table("importance_parts.csv", ["parts", "input"])
    if rows.empty:
        return
    rows = _by_method(stated(rows))
    rows = rows.assign(way=rows["method"].map(METHODS) + "\n" + rows["averaging"])
    for index, name in enumerate(rows["parts"].unique()[:MOST_PARTS], 1):
        own = rows[rows["parts"] == name]
        doubted = not set(results.study.analysis.parts[name].events).isdisjoint(
            results.doubted_events
        )
        caption = (
            f"Rankings over the parts of {name}: averaging them before the analysis, and "
            "averaging their results after it."
        )
        own = own.assign(noise=own["noise"] | (doubted & (own["method"] == "shapley")))
        show_ranks(results, section, own, "way", f"parts_{index}", caption)
