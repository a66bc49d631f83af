"""The quantiles in plain words: their values, what dependence does to them, what drives them."""

from typing import Any

import pandas as pd

from overbank.report import phrases
from overbank.report.causes import OWN
from overbank.report.rankings import drivers, leading, shapley_rows
from overbank.report.results import StudyResults
from overbank.report.section import Section
from overbank.report.words import listed

FINDINGS_AMONG_MANY = 2


def state_quantiles(results: StudyResults, section: Section) -> None:
    """Outputs with the same story share one finding. Unreliable ones get none."""
    quantiles, probability = results.quantiles, phrases.headline_probability(results)
    rows = {
        (row.output, row.law): row
        for row in quantiles[quantiles["probability"] == probability].itertuples()
    }
    usable = [name for name in results.varying if rows[name, "dependent"].reliable]
    told = [name for name in results.featured if name in usable]
    if results.many_outputs and usable:
        _overview(results, section, rows, usable)
    alike: dict[tuple[Any, ...], list[str]] = {}
    effects = shapley_rows(results)
    effects = effects[effects.groupby("output")["reliable"].transform("all").astype(bool)]
    for name in told[:FINDINGS_AMONG_MANY] if results.many_outputs else told:
        free = rows[name, "independent"]
        verb = phrases.direction(free, rows[name, "dependent"])
        story = _story(effects[effects["output"] == name]) or name
        alike.setdefault((verb, free.reliable, story), []).append(name)
    for (verb, *_), (first, *others) in alike.items():
        headline, detail = _finding(results, rows[first, "independent"], rows[first, "dependent"])
        if len(results.inputs) > 1:
            detail = " ".join(
                [detail, *drivers(results, first, effects[effects["output"] == first])]
            )
        if others:
            values = (
                f"{results.named(name)} ({_change(results, rows, name, bool(verb))})"
                for name in others
            )
            detail += f" Much the same holds for {listed(values)}."
        section.finding(headline, detail)
    if told and len(results.laws) > 1:
        _larger_shift(results, section, told[0])
    if constant := results.constant:
        first_run = results.finished.iloc[0]
        values = (f"{results.named(n)} ({results.quantity(n, first_run[n])})" for n in constant)
        section.finding(f"No run moves {listed(values, 4)}.", minor=True)


def _change(results: StudyResults, rows: Any, name: str, with_independent: bool) -> str:
    stated, free = rows[name, "dependent"], rows[name, "independent"]
    value = results.with_interval(name, stated)[0]
    return f"{results.digits(name, free.value, free)} to {value}" if with_independent else value


def _story(effects: pd.DataFrame) -> tuple[Any, ...]:
    """What two outputs must share to be told as one: the leading input, and the borrowed shares."""
    named = leading(effects)
    return (*named["input"][:1], *sorted(named.loc[named["origin"] != OWN, "input"]))


def _finding(results: StudyResults, free: Any, stated: Any) -> tuple[str, str]:
    name = stated.output
    value, _, high = results.with_interval(name, stated)
    without = results.with_interval(name, free)[0]
    what = phrases.quantile_name(results, name, stated.probability)
    low = results.digits(name, stated.low, stated)
    notes = [phrases.interval(results, low, high)]
    if results.study.analysis.floods_per_year:
        notes.append(f"exceeded about once in {phrases.years(stated.return_period)}")
    if len(results.laws) > 1 and (verb := phrases.direction(free, stated)):
        before, after = results.side_by_side(name, free, stated)
        headline = f"Dependence {verb} the {what} from {before} to {after}"
    else:
        headline = f"The {what} is {value}"
        if len(results.laws) > 1 and free.reliable:
            notes.append(f"not clearly different with independent inputs, {without}")
    return headline, f"({'; '.join(notes)})."


def _larger_shift(results: StudyResults, section: Section, output: str) -> None:
    """Dependence may leave the upper tail alone and still move the body."""
    rows = results.quantiles[results.quantiles["output"] == output]
    free, tied = (rows[rows["law"] == law].set_index("probability") for law in results.laws)
    shift = (tied["value"] - free["value"]).abs().where(free["reliable"] & tied["reliable"])
    headline = shift[phrases.headline_probability(results)]
    if pd.isna(headline):
        return
    at = shift.idxmax()
    verb = phrases.direction(free.loc[at], tied.loc[at])
    if verb and shift[at] > 3 * headline:
        before, after = results.side_by_side(output, free.loc[at], tied.loc[at])
        section.finding(
            f"Dependence matters more for the {phrases.quantile_name(results, output, at)},",
            f"which it {verb} from {before} to {after}.",
        )


def _overview(results: StudyResults, section: Section, rows: Any, usable: list[str]) -> None:
    probability = phrases.headline_probability(results)
    unit, names = max(results.by_unit(usable), key=lambda group: len(group[1]))
    values = pd.Series({name: rows[name, "dependent"].value for name in names})
    low, high = (
        f"{results.with_interval(n, rows[n, 'dependent'])[0]} ({results.named(n)})"
        for n in (values.idxmin(), values.idxmax())
    )
    headline = (
        f"Over {len(names)} outputs{f' in {unit}' if unit else ''} where it is reliable, the "
        f"{phrases.level(probability)} quantile goes from {low} to {high}."
    )
    compared = [name for name in names if rows[name, "independent"].reliable]
    moves = {n: phrases.direction(rows[n, "independent"], rows[n, "dependent"]) for n in compared}
    change = {n: abs(values[n] - rows[n, "independent"].value) for n in moves if moves[n]}
    detail = ""
    if change:
        verbs, most = list(moves.values()), max(change, key=change.__getitem__)
        told = [f"{v} it for {verbs.count(v)}" for v in ("raises", "lowers") if v in verbs]
        detail = (
            f"Dependence {' and '.join(told)} of them; it moves {results.named(most)} most, by "
            f"{results.quantity(most, change[most], 2)}."
        )
    elif len(results.laws) > 1 and compared == names:
        detail = "Dependence makes no clear change to any of them."
    section.finding(headline, detail)
