"""The likeliest flood that gives each return level, and what a direct run of it gave."""

import math
from typing import Any

import pandas as pd

from overbank.report.phrases import level_name
from overbank.report.results import StudyResults, marked
from overbank.report.section import Section
from overbank.report.words import listed, percent, period_name, to_width, with_unit

MOST_INPUTS = 6


def floods_of(results: StudyResults) -> pd.DataFrame:
    """Those of the featured outputs, with their level's row of hazard.csv."""
    rows = results.table("design_floods.csv", ["output", "run", "reason", *results.study.choices])
    if rows.empty:
        return rows
    levels = results.hazard[results.hazard["law"] == "dependent"]
    levels = levels.set_index(["output", "return_period"])[["value", "low", "high", "reliable"]]
    rows = rows[rows["output"].isin(results.featured)]
    # An input may have one of those names, so they are kept apart.
    found = levels.reindex(pd.MultiIndex.from_frame(rows[["output", "return_period"]]))
    return rows.assign(**{"the level": list(found.itertuples(index=False))})


def build(results: StudyResults, section: Section) -> None:
    if (floods := floods_of(results)).empty:
        return
    _several(results, section, floods)
    inputs = _most_telling(results)
    table = pd.DataFrame(_line(results, flood, inputs) for _, flood in floods.iterrows())
    table["Output"] = table["Output"].mask(table["Output"].duplicated(), "")
    if not floods.duplicated(["output", "return_period"]).any():
        table = table.drop(columns="Share")
    if floods["simulated"].isna().all():
        table = table.drop(columns=["Simulated", "Miss"])
    caption = (
        "A design flood is the likeliest set of inputs that gives one output's return level: the "
        "one aimed at."
    )
    if "Simulated" in table:
        caption += " A direct run of the model gave the simulated one."
    if len(inputs) < len(results.inputs):
        caption += " design_floods.csv has the other inputs."
    section.table(table, caption, folded=len(table) > 30)
    if len(unrun := floods[floods["simulated"].isna()]):
        reasons = unrun.get("reason", pd.Series(dtype=str)).dropna().str[:200].unique()
        why = f" ({'; '.join(reasons[:2])})" if len(reasons) else ""
        section.text(f"No direct run confirms {len(unrun)} of these {len(floods)} floods{why}.")


def checked_by_a_run(results: StudyResults, level: Any) -> str:
    """For page one: what the model itself gave for the likeliest flood of a row of hazard.csv."""
    if (floods := floods_of(results)).empty:
        return ""
    name = level["output"]
    own = floods[(floods["output"] == name) & (floods["return_period"] == level["return_period"])]
    if own.empty or math.isnan(simulated := own["simulated"].iloc[0]):
        return ""
    aimed, gave = (
        with_unit(results.digits(name, value, level), results.unit(name))
        for value in (own["aimed"].iloc[0], simulated)
    )
    return f"As a check, the likeliest flood for {aimed} was run in the model, and gave {gave}."


def _several(results: StudyResults, section: Section, floods: pd.DataFrame) -> None:
    reliable = floods[[level.reliable for level in floods["the level"]]]
    counts = reliable.groupby(["output", "return_period"], sort=False).size()
    if said := [level_name(results, *key) for key in counts.index[counts > 1]]:
        section.finding(
            f"Quite different floods give {listed(said, 3)}.",
            "The table has each kind, with its share of the floods near that level. A design "
            "should be tested against all of them.",
        )


def _most_telling(results: StudyResults) -> list[str]:
    """The inputs that the table has room for, in the user's order."""
    effects = results.table("hazard_importance.csv", ["output", "input"])
    if effects.empty:
        return results.inputs[:MOST_INPUTS]
    leading = effects.groupby("input")["value"].max().reindex(results.inputs).fillna(0)
    return [name for name in results.inputs if name in leading.nlargest(MOST_INPUTS)]


def _line(results: StudyResults, flood: pd.Series, inputs: list[str]) -> dict[str, str]:
    name, level = flood["output"], flood["the level"]
    line = {"Output": results.row_label(name), "Flood": period_name(flood["return_period"])}
    for key in inputs:
        is_choice = key in results.study.choices
        line[results.row_label(key)] = flood[key] if is_choice else results.rounded(key, flood[key])
    width = level.high - level.low
    return line | {
        "Share": percent(flood["share"]),
        "Aimed": marked(results.digits(name, flood["aimed"], level), not level.reliable),
        "Simulated": results.digits(name, flood["simulated"], level),
        # With a digit more than the level's, which the laws' error sets.
        "Miss": to_width(flood["simulated"] - flood["aimed"], width, 1.1 * width),
    }
