"""How high each output can go, and what dependence changes in that."""

from functools import partial
from typing import Any

import pandas as pd

from overbank.report import phrases
from overbank.report.rankings import drivers, shapley_rows
from overbank.report.results import StudyResults
from overbank.report.section import Section
from overbank.report.sections import distribution_figures as figures
from overbank.report.words import listed, number, percent

FINDINGS_AMONG_MANY = 2


def build(results: StudyResults, section: Section) -> None:
    if not results.has("samples.nc"):
        return
    if results.outputs:
        _quantiles(results, section)
    for regime in results.regimes[:4]:
        _regime_shares(results, section, regime)


def _quantiles(results: StudyResults, section: Section) -> None:
    quantiles, probability = results.quantiles, phrases.headline_probability(results)
    phrases.warn_of_cautions(results, section, quantiles, "output", "quantiles")
    rows = {
        (row.output, row.law): row
        for row in quantiles[quantiles["probability"] == probability].itertuples()
    }
    constant = results.constant
    varying = [name for name in results.outputs if name not in constant]
    usable = [name for name in varying if all(rows[name, law].reliable for law in results.laws)]
    told = [name for name in results.featured if name in usable]
    if results.many_outputs and usable:
        _overview(results, section, rows, usable)
        section.text(
            f"Of the {len(results.outputs)} outputs, {listed(results.featured)} are drawn in "
            "detail. The box plots and the table hold the rest."
        )
    for name in told[:FINDINGS_AMONG_MANY] if results.many_outputs else told:
        _finding(results, section, rows[name, "independent"], rows[name, "dependent"])
    if constant:
        values = (f"{n} ({results.quantity(n, results.finished[n].iloc[0])})" for n in constant)
        section.finding(f"No run moves {listed(values, 4)}.", minor=True)

    if drawn := [name for name in results.featured if name in varying]:
        figures.histograms(results, section, drawn)
        figures.boxes(results, section, results.outputs if results.many_outputs else varying)
        figures.cdfs(results, section, drawn)
        if results.study.analysis.floods_per_year:
            figures.return_levels(results, section, drawn)
    section.table(
        _table(results),
        f"Quantiles per flood, with their {phrases.level(results.study.analysis.interval)} "
        "intervals.",
    )


def _finding(results: StudyResults, section: Section, free: Any, stated: Any) -> None:
    name, say = stated.output, partial(results.quantity, stated.output)
    what = phrases.quantile_name(results, name, stated.probability)
    low = number(stated.low, results.digits(name, stated.low))
    notes = [phrases.interval(results, low, say(stated.high))]
    if results.study.analysis.floods_per_year:
        notes.append(f"exceeded about once in {phrases.years(stated.return_period)}")
    if len(results.laws) > 1 and (verb := phrases.direction(free, stated)):
        headline = f"Dependence {verb} the {what} from {say(free.value)} to {say(stated.value)}"
    else:
        headline = f"The {what} is {say(stated.value)}"
        if len(results.laws) > 1:
            notes.append(f"independent inputs give much the same, {say(free.value)}")
    effects = shapley_rows(results)
    effects = effects[effects["output"] == name]
    driven = len(effects) > 1 and effects["reliable"].all()
    section.finding(
        headline,
        f"({'; '.join(notes)})." + (f" It is driven by {drivers(effects)}." * bool(driven)),
    )


def _overview(results: StudyResults, section: Section, rows: Any, usable: list[str]) -> None:
    probability = phrases.headline_probability(results)
    unit, names = max(results.by_unit(usable), key=lambda group: len(group[1]))
    values = pd.Series({name: rows[name, "dependent"].value for name in names})
    low, high = (
        f"{results.quantity(n, values[n])} ({n})" for n in (values.idxmin(), values.idxmax())
    )
    headline = (
        f"Over {len(names)} outputs{f' in {unit}' if unit else ''}, the "
        f"{phrases.level(probability)} quantile goes from {low} to {high}."
    )
    detail = ""
    if len(results.laws) > 1:
        moves = [phrases.direction(rows[n, "independent"], rows[n, "dependent"]) for n in names]
        change = values - pd.Series({name: rows[name, "independent"].value for name in names})
        most = change.abs().idxmax()
        detail = (
            f"Dependence raises it for {moves.count('raises')} of them and lowers it for "
            f"{moves.count('lowers')}; it moves {most} most, by "
            f"{results.quantity(most, abs(change[most]), 2)}."
        )
    section.finding(headline, detail)


def _table(results: StudyResults) -> pd.DataFrame:
    cells: dict[tuple[str, str], dict[str, str]] = {
        (name, law): {"Output": results.row_label(name)}
        | ({"Inputs": law} if len(results.laws) > 1 else {})
        for name in results.outputs
        for law in results.laws
    }
    for row in results.quantiles.itertuples():
        if (row.output, row.law) in cells:
            heading = phrases.level(row.probability)
            if results.study.analysis.floods_per_year and row.return_period >= 1:
                heading += f" ({phrases.years(row.return_period)})"
            say = partial(number, digits=results.digits(row.output, row.value))
            cells[row.output, row.law][heading] = phrases.estimate(row, say)
    return pd.DataFrame(cells.values())


def _regime_shares(results: StudyResults, section: Section, regime: str) -> None:
    shares = pd.DataFrame(
        {
            f"{law} inputs" if len(results.laws) > 1 else "Share": drawn[regime].value_counts(True)
            for law, drawn in results.samples.items()
        }
    )
    table = shares.fillna(0).sort_index().map(percent).rename_axis(regime).reset_index()
    if not any(event.output == regime for event in results.study.events.values()):
        section.table(
            table, f"Share of floods by {regime}. Declare an event to get it with an interval."
        )
