"""Which inputs cause the uncertainty, and how sure their order is."""

import pandas as pd

from overbank.report import phrases
from overbank.report.charts import name_rows, paired_bars, share_bars, show_ranks
from overbank.report.rankings import drivers, shapley_rows
from overbank.report.results import StudyResults, marked
from overbank.report.section import Section
from overbank.report.sections.ranking_findings import ranking_table, state_leaders, state_order
from overbank.report.style import in_rows, legend, panels
from overbank.report.words import fixed, listed

INDICES = {"first": "First-order", "total": "Total", "shapley": "Shapley"}
MOST_BARS, MOST_OUTPUTS = 12, 4


def build(results: StudyResults, section: Section) -> None:
    effects = shapley_rows(results)
    if effects.empty or len(results.inputs) < 2:
        return
    every = pd.concat([table for table in (results.indices, results.group_indices) if len(table)])
    phrases.warn_of_cautions(results, section, every, "output", "indices")
    outputs = [name for name in results.featured if name in set(effects["output"])]
    usable = effects[effects.groupby("output")["reliable"].transform("all").astype(bool)]
    if results.many_outputs and len(usable):
        state_leaders(results, section, usable)
    if lead := next((name for name in outputs if name in set(usable["output"])), None):
        state_order(results, section, effects, lead)
    if outputs := outputs[:MOST_OUTPUTS]:
        shown = [effects[effects["output"] == name] for name in outputs]
        titles = [_title(results, name, own) for name, own in zip(outputs, shown, strict=True)]
        share_bars(
            results, section, dict(zip(titles, shown, strict=True)), "drivers", "of each output"
        )
    if lead and len(results.group_indices) and results.group_indices["input"].nunique() > 1:
        _group_finding(results, section, lead)
    with section.annex():
        _details(results, section, effects, outputs)


def _details(
    results: StudyResults, section: Section, effects: pd.DataFrame, outputs: list[str]
) -> None:
    if len(results.laws) > 1:
        section.text(
            "Under dependence, an input also carries the effect of those that move with it. Its "
            "first-order index can then exceed its total index, and only Shapley effects add up "
            "to one. So a large share is not always a cause. Where the total index is next to zero "
            "under both laws, the model hardly responds to the input, and its share is borrowed: "
            "measuring it tells something of the output, but changing it alone does nothing."
        )
    if outputs:
        _draw_indices(results, section, outputs)
    if effects["output"].nunique() > 1:
        caption = "The inputs ranked by Shapley effect, output by output."
        named = effects.assign(output=effects["output"].map(results.named))
        show_ranks(results, section, named, "output", "ranks_by_output", caption)
    section.table(
        ranking_table(results, effects),
        "Rankings by Shapley effect. 'a > b' is settled; 'a ≈ b' could change with more runs.",
    )
    _groups(results, section, outputs)
    section.table(
        _index_table(results), "The indices with their intervals; see also indices.csv.", True
    )


def _title(results: StudyResults, output: str, indices: pd.DataFrame) -> str:
    """Marked if any of the indices in its panel must not be used."""
    return marked(results.named(output, first=True), not indices["reliable"].all())


def _draw_indices(results: StudyResults, section: Section, outputs: list[str]) -> None:
    rows = results.indices[results.indices["output"].isin(outputs)]
    weight = rows[rows["index"] == "shapley"].groupby("input")["value"].max()
    names = list(weight.nlargest(MOST_BARS).index)
    figure, axes = panels(3 * len(outputs), 3, 0.4 + 0.19 * max(4, len(names)), sharex=True)
    for line, output in zip(in_rows(axes, 3), outputs, strict=True):
        for panel, (index, title) in zip(line, INDICES.items(), strict=True):
            own = rows[(rows["output"] == output) & (rows["index"] == index)]
            paired_bars(panel, own, names, results.laws)
            name_rows(panel, list(map(results.named, names)), shown=panel is line[0])
            panel.set_title(f"{_title(results, output, own)}: {title}")
    axes[0].set_xlim(0, min(1.02, max(0.2, 1.05 * rows["high"].max())))
    figure.supxlabel("Share of the output's variance")
    legend(figure, axes)
    chosen = f" The {len(names)} leading inputs are shown." if len(names) < len(weight) else ""
    section.figure(
        figure,
        "indices",
        f"Sobol' indices and Shapley effects, with their intervals as black lines. "
        f"Pale bars must not be used.{chosen}",
    )


def _groups(results: StudyResults, section: Section, outputs: list[str]) -> None:
    rows = results.group_indices
    if rows.empty or not outputs or rows["input"].nunique() < 2:
        return
    rows = rows[rows["index"] == "shapley"]
    names = list(rows.groupby("input")["value"].max().nlargest(MOST_BARS).index)
    figure, axes = panels(len(outputs), 4, 0.75 + 0.22 * len(names), sharex=True)
    for panel, output in zip(axes, outputs, strict=True):
        own = rows[rows["output"] == output]
        paired_bars(panel, own, names, results.laws)
        name_rows(panel, list(map(results.named, names)), shown=panel is axes[0])
        panel.set(title=_title(results, output, own), xlim=(0, 1.02))
    figure.supxlabel("Shapley effect")
    legend(figure, axes)
    groups = results.study.groups.items()
    members = "; ".join(f"{name} is {listed(map(results.named, of))}" for name, of in groups)
    section.figure(figure, "groups", f"Shapley effects of groups of inputs: {members}.")


def _group_finding(results: StudyResults, section: Section, lead: str) -> None:
    effects = shapley_rows(results, by_group=True)
    own = effects[effects["output"] == lead]
    if own["reliable"].all() and (sentences := drivers(results, lead, own)):
        first = results.the(lead) + sentences[0].removeprefix(results.the(lead, first=True))
        section.finding(f"By groups of inputs, {first}", " ".join(sentences[1:]))


def _index_table(results: StudyResults) -> pd.DataFrame:
    rows = results.indices
    rows = rows[rows["output"].isin(results.featured) & rows["law"].isin(results.laws)]
    cells: dict[tuple[str, str], dict[str, str]] = {}
    for row, index in zip(rows.itertuples(index=False), rows["index"], strict=True):
        names = {"Output": results.named(row.output), "Input": results.named(row.input)}
        line = cells.setdefault((row.output, row.input), names)
        heading = INDICES[index] + f", {row.law}" * (len(results.laws) > 1)
        line[heading] = phrases.estimate(row, [fixed(v) for v in (row.value, row.low, row.high)])
    return pd.DataFrame(cells.values())
