"""Which inputs cause the uncertainty, and how sure their order is."""

import pandas as pd

from overbank.report import phrases
from overbank.report.charts import RANKS_CAPTION, name_rows, paired_bars, ranks_chart
from overbank.report.rankings import drivers, shapley_rows, shares_and_noise, tiers
from overbank.report.results import DAGGER, StudyResults
from overbank.report.section import Section
from overbank.report.style import in_rows, legend, panels
from overbank.report.words import fixed, listed

INDICES = {"first": "First-order", "total": "Total", "shapley": "Shapley"}
MOST_BARS, MOST_OUTPUTS = 12, 4
WORTH_SAYING = 0.1  # a gain in Shapley effect that dependence brings


def build(results: StudyResults, section: Section) -> None:
    effects = shapley_rows(results)
    if effects.empty or len(results.inputs) < 2:
        return
    phrases.warn_of_cautions(results, section, results.indices, "output", "indices")
    outputs = [name for name in results.featured if name in set(effects["output"])]
    rankings = results.table("rankings.csv", ["output", "input"])
    usable = effects[effects.groupby("output")["reliable"].transform("all").astype(bool)]
    if results.many_outputs and len(usable):
        _leaders(section, usable)
    if lead := next((name for name in outputs if name in set(usable["output"])), None):
        _order_finding(results, section, rankings, lead)
    if len(results.laws) > 1:
        section.text(
            "Under dependence, an input also carries the effect of those that move with it. Its "
            "first-order index can then exceed its total index, and only Shapley effects add up "
            "to one."
        )
    if outputs:
        _draw_indices(results, section, outputs[:MOST_OUTPUTS])
    if effects["output"].nunique() > 1:
        section.figure(
            ranks_chart(*shares_and_noise(effects, "output")),
            "ranks_by_output",
            f"The inputs ranked by Shapley effect, output by output. {RANKS_CAPTION}",
        )
    section.table(
        _ranking_table(results, rankings),
        "Rankings by Shapley effect. 'a > b' is settled; 'a ≈ b' could change with more runs.",
    )
    _groups(results, section, outputs[:MOST_OUTPUTS], lead)
    section.table(
        _index_table(results), "The indices with their intervals; see also indices.csv.", True
    )


def _leaders(section: Section, effects: pd.DataFrame) -> None:
    leaders = effects.loc[effects.groupby("output")["value"].idxmax(), "input"].value_counts()
    others = listed((f"{name} for {count}" for name, count in leaders[1:].items()), 4)
    section.finding(
        f"{leaders.index[0]} leads for {leaders.iloc[0]} of the {leaders.sum()} outputs.",
        f"Elsewhere it is {others}." if others else "",
    )


def _order_finding(
    results: StudyResults, section: Section, rankings: pd.DataFrame, output: str
) -> None:
    rows = rankings.query("output == @output and law == 'dependent' and `index` == 'shapley'")
    found = tiers(rows)
    sure = next((at for at, tier in enumerate(found) if len(tier) > 1), len(found))
    order = ", then ".join(tier[0] for tier in found[: min(sure, 5)])
    if sure == len(found):
        headline, details = f"For {output}, the ranking is settled: {order}.", []
    elif sure:
        headline = f"For {output}, the top of the ranking is settled: {order}."
        details = [f"The order of {listed(found[sure])} is not."]
    else:
        headline = f"For {output}, the ranking is not settled:"
        details = [f"the runs cannot tell the order of {listed(found[0])}."]
    if len(idle := rows.loc[rows["negligible"], "input"]):
        details.append(
            f"Under 1% of its variance comes from {'each of ' * (len(idle) > 1)}{listed(idle)}."
        )
    free, tied = (
        shapley_rows(results, law).query("output == @output", local_dict={"output": output})
        for law in ("independent", "dependent")
    )
    free, tied = free.set_index("input")["value"], tied.set_index("input")["value"]
    if (gain := (tied - free).dropna()).max() > WORTH_SAYING:
        name = gain.idxmax()
        details.append(
            f"Dependence lifts the share of {name} from {abs(free[name]):.0%} to {tied[name]:.0%}."
        )
    section.finding(headline, " ".join(details))


def _draw_indices(results: StudyResults, section: Section, outputs: list[str]) -> None:
    rows = results.indices[results.indices["output"].isin(outputs)]
    weight = rows[rows["index"] == "shapley"].groupby("input")["value"].max()
    names = list(weight.nlargest(MOST_BARS).index)
    figure, axes = panels(3 * len(outputs), 3, 0.4 + 0.15 * max(4, len(names)), sharex=True)
    for line, output in zip(in_rows(axes, 3), outputs, strict=True):
        for panel, (index, title) in zip(line, INDICES.items(), strict=True):
            own = rows[(rows["output"] == output) & (rows["index"] == index)]
            paired_bars(panel, own, names, results.laws)
            name_rows(panel, names, shown=panel is line[0])
            panel.set_title(f"{results.name_marked(output)}: {title}")
    axes[0].set_xlim(0, min(1.02, max(0.2, 1.05 * rows["high"].max())))
    figure.supxlabel("Share of the output's variance")
    legend(figure, axes)
    chosen = f" The {len(names)} leading inputs are shown." * (len(names) < len(weight))
    section.figure(
        figure,
        "indices",
        f"Sobol' indices and Shapley effects, with their intervals as black lines.{chosen}",
    )


def _ranking_table(results: StudyResults, rankings: pd.DataFrame) -> pd.DataFrame:
    rows = rankings[(rankings["index"] == "shapley") & rankings["law"].isin(results.laws)]
    rows = rows.sort_values("output", key=lambda of: of.map(results.outputs.index), kind="stable")
    reliable = results.indices.groupby("output")["reliable"].all()
    lines = [
        {
            "Output": output if reliable[output] else f"{output} {DAGGER}",
            "Inputs": law,
            "Ranking": " > ".join(" ≈ ".join(tier) for tier in tiers(ranking))
            if output not in results.too_poor
            else "the surrogate is too poor to tell",
            "Under 1%": listed(ranking.loc[ranking["negligible"], "input"]) or "–",
        }
        for (output, law), ranking in rows.groupby(["output", "law"], sort=False)
    ]
    return pd.DataFrame(lines).drop(columns=["Inputs"] * (len(results.laws) == 1))


def _groups(results: StudyResults, section: Section, outputs: list[str], lead: str | None) -> None:
    rows = results.table("group_indices.csv", ["output", "input"])
    if rows.empty or not outputs or rows["input"].nunique() < 2:
        return
    rows = rows[rows["index"] == "shapley"]
    names = list(rows.groupby("input")["value"].max().nlargest(MOST_BARS).index)
    figure, axes = panels(len(outputs), 4, 0.75 + 0.22 * len(names), sharex=True)
    for panel, output in zip(axes, outputs, strict=True):
        paired_bars(panel, rows[rows["output"] == output], names, results.laws)
        name_rows(panel, names, shown=panel is axes[0])
        panel.set(title=results.name_marked(output), xlim=(0, 1.02))
    figure.supxlabel("Shapley effect")
    legend(figure, axes)
    members = "; ".join(f"{name} is {listed(of)}" for name, of in results.study.groups.items())
    section.figure(figure, "groups", f"Shapley effects of groups of inputs: {members}.")
    if lead:
        own = rows[(rows["output"] == lead) & (rows["law"] == "dependent")]
        section.finding(f"By groups of inputs, {lead} is driven by {drivers(own)}.")


def _index_table(results: StudyResults) -> pd.DataFrame:
    rows = results.indices
    rows = rows[rows["output"].isin(results.featured) & rows["law"].isin(results.laws)]
    cells: dict[tuple[str, str], dict[str, str]] = {}
    for row, index in zip(rows.itertuples(index=False), rows["index"], strict=True):
        line = cells.setdefault((row.output, row.input), {"Output": row.output, "Input": row.input})
        heading = INDICES[index] + f", {row.law}" * (len(results.laws) > 1)
        line[heading] = phrases.estimate(row, fixed)
    return pd.DataFrame(cells.values())
