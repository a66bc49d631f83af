"""The order of the inputs in plain words, and how much of it is settled."""

import pandas as pd

from overbank.report.causes import BORROWED, OWN, UNSURE
from overbank.report.rankings import is_noise, tiers
from overbank.report.results import StudyResults, marked
from overbank.report.section import Section
from overbank.report.words import listed

WORTH_SAYING = 0.1  # a gain in Shapley effect that dependence brings
MOST_IN_ORDER = 5
TAGS = {OWN: "", BORROWED: " (borrowed)", UNSURE: " (perhaps borrowed)"}


def state_leaders(results: StudyResults, section: Section, effects: pd.DataFrame) -> None:
    """Among many outputs, the input that causes the largest share of each."""
    causes = effects[~effects["noise"] & (effects["origin"] == OWN)]
    if causes.empty:
        return
    leaders = causes.loc[causes.groupby("output")["value"].idxmax(), "input"].value_counts()
    others = listed((f"{results.named(name)} for {n}" for name, n in leaders[1:].items()), 4)
    section.finding(
        f"{results.named(leaders.index[0], first=True)} is the leading cause for "
        f"{leaders.iloc[0]} of the {leaders.sum()} outputs that have a clear one.",
        f"Elsewhere it is {others}." if others else "",
    )


def _ranking(results: StudyResults, effects: pd.DataFrame, output: str, law: str) -> pd.DataFrame:
    """The Shapley rows of rankings.csv, with each effect, and a `label` that tells its origin."""
    rankings, indices = results.rankings, results.indices
    rows = rankings[(rankings["output"] == output) & (rankings["law"] == law)]
    rows = rows[rows["index"] == "shapley"].merge(indices, on=["output", "law", "index", "input"])
    origins = effects[(effects["output"] == output) & (effects["law"] == law)].set_index("input")
    tags = [TAGS[origins["origin"].get(name, OWN)] for name in rows["input"]]
    names = [results.named(name) for name in rows["input"]]
    labels = [name + tag for name, tag in zip(names, tags, strict=True)]
    return rows.assign(noise=is_noise(rows), called=names, label=labels)


def _clear_tiers(ranking: pd.DataFrame) -> list[list[str]]:
    """Without the inputs that the charts grey out."""
    clear = ranking[~ranking["noise"]].set_index("input")["label"]
    found = ([clear[name] for name in tier if name in clear] for tier in tiers(ranking))
    return [tier for tier in found if tier]


def state_order(
    results: StudyResults, section: Section, effects: pd.DataFrame, output: str
) -> None:
    rows = _ranking(results, effects, output, "dependent").sort_values("rank")
    matter = rows[~rows["negligible"]]
    firm = (matter["settled"] & ~matter["noise"]).cummin()
    order, rest = ", then ".join(matter["label"][firm][:MOST_IN_ORDER]), matter[~firm]
    if not order:
        headline = f"For {results.the(output)}, the ranking is not settled."
    elif rest.empty:
        headline = f"For {results.the(output)}, the ranking is settled: {order}."
    else:
        headline = f"For {results.the(output)}, the top of the ranking is settled: {order}."
    details = []
    if len(tied := next(iter(_clear_tiers(rest)), [])) > 1:
        details.append(f"The runs cannot tell the order of {listed(tied)}.")
    if len(faint := rest.loc[rest["noise"], "called"]):
        details.append(f"The effect of {listed(faint)} is not told from zero.")
    if len(idle := rows.loc[rows["negligible"], "called"]):
        each = "each of " if len(idle) > 1 else ""
        details.append(f"Under 1% of its variance comes from {each}{listed(idle)}.")
    details += _lifted(rows, _ranking(results, effects, output, "independent"))
    section.finding(headline, " ".join(details))


def _lifted(stated: pd.DataFrame, independent: pd.DataFrame) -> list[str]:
    both = stated.merge(independent, on="input", suffixes=("", "_free"))
    both = both[both["reliable_free"] & (both["low"] > both["high_free"])]
    gain = both["value"] - both["value_free"]
    if not gain.max() > WORTH_SAYING:
        return []
    row = both.loc[gain.idxmax()]
    return [
        f"Dependence lifts the share of {row.called} from {row.value_free:.0%} to {row.value:.0%}."
    ]


def ranking_table(results: StudyResults, effects: pd.DataFrame) -> pd.DataFrame:
    lines = []
    for output in results.outputs:
        name = results.named(output, first=True)
        for law in results.laws:
            if (rows := _ranking(results, effects, output, law)).empty:
                continue
            line = {"Output": name, "Inputs": law, "Ranking": "the runs cannot tell"}
            if rows["reliable"].all():
                order = " > ".join(" ≈ ".join(tier) for tier in _clear_tiers(rows))
                faint = listed(rows.loc[rows["noise"], "called"])
                line |= {"Ranking": order or line["Ranking"], "Under 1%, or noise": faint or "–"}
            else:
                line |= {"Output": marked(name, True), "Under 1%, or noise": "–"}
            lines.append(line)
    table = pd.DataFrame(lines)
    return table if len(results.laws) > 1 else table.drop(columns="Inputs")
