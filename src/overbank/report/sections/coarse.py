"""What the coarse runs added, how the two models differ, and where the next core-hour should go."""

from typing import Any

import pandas as pd

from overbank.report.results import StudyResults
from overbank.report.section import Section
from overbank.report.words import counted, fixed, listed, number, percent

TIE = 2  # gains within this factor of each other are not told apart, as docs/coarse.md says


def next_runs(results: StudyResults, output: str) -> str:
    """'more runs', saying of which model where one is clearly the better buy."""
    rows = results.coarse
    for row in rows[rows["output"] == output].itertuples() if len(rows) else ():
        if better := _better_buy(row):
            return f"more {better} runs"
    return "more runs"


def _better_buy(row: Any) -> str:
    """Blank for a tie, and where a table's runs have no cost."""
    return "coarse" if row.gain_ratio > TIE else "fine" if row.gain_ratio < 1 / TIE else ""


def build(results: StudyResults, section: Section) -> None:
    if (table := results.coarse).empty:
        return
    rows = {row.output: row for row in table.itertuples()}
    if shown := [name for name in results.featured if name in rows and rows[name].coarse_runs]:
        _added(results, section, rows[shown[0]])
        _gap(results, section, rows[shown[0]])
        # They may help another output though they do nothing for the first.
        if (helped := next((name for name in shown if rows[name].weight), shown[0])) != shown[0]:
            _added(results, section, rows[helped])
    _advice(results, section, [rows[name] for name in shown] or list(rows.values()))
    section.table(
        pd.DataFrame(_line(results, row) for row in rows.values()),
        "The weight is how far the surrogate trusts the coarse runs. Errors are the RMSE on fine "
        "runs left out of the fit; for a regime, the skill score, where 1 is perfect. The gap is "
        "coarse less fine, where both models ran.",
    )


def _added(results: StudyResults, section: Section, row: Any) -> None:
    runs, name = counted(row.coarse_runs, "coarse run"), row.output
    alone, both = (results.quantity(name, rmse, 2) for rmse in (row.rmse_fine_alone, row.rmse))
    if not row.weight:
        headline = (
            f"The {runs} do not help to predict {results.the(name)}, and are not used for it."
        )
    elif row.rmse < row.rmse_fine_alone:
        headline = f"The {runs} cut the error on {results.the(name)} from {alone} to {both}."
    else:
        headline = (
            f"The {runs} do not cut the error on {results.the(name)}: {both}, against {alone}."
        )
    basis = f"That is judged on {counted(row.fine_runs, 'fine run')}."
    section.finding(headline, "" if section.findings else basis)


def _gap(results: StudyResults, section: Section, row: Any) -> None:
    if not row.twins:
        return
    mean, largest = (
        results.quantity(row.output, abs(g), 2) for g in (row.mean_gap, row.largest_gap)
    )
    regimes = (
        f" The regime differs in {row.other_regime:.0f} of them." if row.other_regime > 0 else ""
    )
    section.finding(
        f"The coarse model puts it {mean} {'higher' if row.mean_gap > 0 else 'lower'} on average.",
        f"Over {counted(row.twins, 'flood')} that both ran, the largest gap is {largest}.{regimes}",
    )


def _advice(results: StudyResults, section: Section, rows: list[Any]) -> None:
    if pd.isna(cost := rows[0].cost_ratio):
        return
    buys = {
        model: [results.the(row.output) for row in rows if _better_buy(row) == model]
        for model in ("fine", "coarse")
    }
    if all(buys.values()):
        headline = (
            f"The next core-hour should go to fine runs for {listed(buys['fine'], 3)}, and to "
            f"coarse ones for {listed(buys['coarse'], 3)}."
        )
    elif any(buys.values()):
        headline = f"The next core-hour should go to {'fine' if buys['fine'] else 'coarse'} runs."
    else:
        headline = "The next core-hour would gain about as much in fine runs as in coarse ones."
    section.finding(headline, f"A fine run costs as much as {number(cost, 2)} coarse ones.")


def _line(results: StudyResults, row: Any) -> dict[str, str]:
    if row.output in results.regimes:
        alone, both = (f"{fixed(q2)} (skill)" for q2 in (row.q2_fine_alone, row.q2))
        gap = "–" if pd.isna(row.other_regime) else f"{row.other_regime:.0f} of {row.twins} differ"
    else:
        alone, both = number(row.rmse_fine_alone, 2), number(row.rmse, 2)
        gap = (
            "–" if pd.isna(row.mean_gap) else f"{number(row.mean_gap, 2)} ± {number(row.sd_gap, 2)}"
        )
    return {
        "Output": results.row_label(row.output),
        "Weight": percent(row.weight),
        "Error, fine runs alone": alone,
        "Error, with coarse runs": both,
        "Gap, mean ± sd": gap,
        "Next runs": "–" if pd.isna(row.gain_ratio) else _better_buy(row) or "either",
    }
