"""The findings of page one: the level, how sure it is, what drives it, and what would narrow it.

They are about the first output that has reliable results. A table gives a few of the others. No
unreliable number is printed on that page, even with a mark.
"""

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from overbank.report import phrases
from overbank.report.causes import OWN
from overbank.report.rankings import leading, shapley_rows
from overbank.report.results import StudyResults
from overbank.report.section import Section
from overbank.report.sections.coarse import next_runs
from overbank.report.sections.design_floods import checked_by_a_run
from overbank.report.sections.hazard_drivers import tail_drivers
from overbank.report.words import in_years, listed, percent, period_name

MOST_PERIODS, MOST_OUTPUTS = 6, 4
MOSTLY = 0.5  # of an interval's variance
# Page one says this in place of a score, which needs the annex to be understood.
SCORED = r"the (surrogate|regime) is poor[^;]*"
TOO_POOR = "the surrogate, a quick stand-in for the model, is not accurate enough there"
CURE = "More runs, or the cure that the warning names, may give one."


def of_hazard(results: StudyResults, cover: Section) -> None:
    periods = phrases.spread_over(results.study.analysis.return_periods, MOST_PERIODS)
    rows = _shown(results, results.hazard[results.hazard["return_period"].isin(periods)])
    rows = rows.assign(heading=[f"Once in {in_years([T])}" for T in rows["return_period"]])
    if len(doubted := rows[~rows["reliable"]]):
        when = in_years(sorted(set(doubted["return_period"])))
        _warn(results, cover, doubted, f"once in {when}")
    if (own := _of_first_reliable(rows)).empty:
        cover.finding("The runs support no value for the return periods asked.", CURE)
        return
    last = own.iloc[-1]
    name = last["output"]
    levels = [
        f"{results.with_interval(name, row)[0]} once in {in_years([row.return_period])}"
        for row in own.itertuples()
    ]
    verb = "falls to" if name in results.study.analysis.minima else "reaches"
    cover.finding(f"{results.the(name, first=True)} {verb} {listed(levels)}.")
    what = f"{period_name(last['return_period'])} value"
    cover.finding(_how_sure(results, what, last), checked_by_a_run(results, last))
    if drivers := tail_drivers(results, name, last["return_period"]):
        cover.finding(*drivers)
    cover.finding(*_what_would_narrow(results, last))
    _table(results, cover, rows)


def of_quantiles(results: StudyResults, cover: Section) -> None:
    probability = phrases.headline_probability(results)
    rows = _shown(results, results.quantiles)
    headline = rows[rows["probability"] == probability]
    if len(doubted := headline[~headline["reliable"] & ~headline["output"].isin(results.too_poor)]):
        _warn(results, cover, doubted, f"at the {phrases.level(probability)} quantile")
    if (own := _of_first_reliable(headline)).empty:
        cover.finding(f"The runs support no {phrases.level(probability)} quantile.", CURE)
        return
    row = own.iloc[0]
    name = row["output"]
    value, often = results.with_interval(name, row)[0], phrases.how_often(probability)
    if results.study.analysis.floods_per_year and row["return_period"] >= 1:
        often += f", or about once in {phrases.years(row['return_period'])}"
    cover.finding(
        f"{results.the(name, first=True)} exceeds {value} in {often}.",
        _without_dependence(results, row),
    )
    cover.finding(_how_sure(results, "value", row), " ".join(_what_would_narrow(results, row)))
    _drivers(results, cover, name)
    if results.many_outputs or len(results.varying) > 1:
        rows = rows[rows["probability"].isin([0.5, probability, rows["probability"].max()])]
        headings = [f"Exceeded in {phrases.how_often(p)}" for p in rows["probability"]]
        _table(results, cover, rows.assign(heading=headings))


def _shown(results: StudyResults, rows: pd.DataFrame) -> pd.DataFrame:
    """Under the stated law, the rows of the few outputs that page one has room for, in order."""
    rows = rows[rows["law"] == "dependent"].astype({"reliable": bool})
    return pd.concat([rows[rows["output"] == name] for name in results.featured[:MOST_OUTPUTS]])


def _of_first_reliable(rows: pd.DataFrame) -> pd.DataFrame:
    """The reliable rows of the first output that has any."""
    rows = rows[rows["reliable"]]
    return rows[rows["output"].isin(rows["output"][:1])]


def _warn(results: StudyResults, cover: Section, doubted: pd.DataFrame, when: str) -> None:
    outputs = doubted["output"].map(results.the)
    cautions = doubted["caution"].fillna("").map(lambda text: re.sub(SCORED, TOO_POOR, text))
    cover.warning(
        f"The runs do not support every figure for {listed(outputs.unique())} {when}.",
        " ".join(phrases.causes_of(cautions, outputs)[:1]),
    )


def _table(results: StudyResults, cover: Section, rows: pd.DataFrame) -> None:
    cells: dict[str, dict[str, str]] = {}
    for row in rows.itertuples():
        line = cells.setdefault(row.output, {"": results.row_label(row.output)})
        line[row.heading] = results.estimate(row.output, row) if row.reliable else "–\nunsupported"
    interval = phrases.level(results.study.analysis.interval)
    which = f" These are {len(cells)} of the {len(results.outputs)} outputs."
    caption = f"Each value has its {interval} interval beside it."
    some = len(cells) < len(results.varying)
    cover.table(pd.DataFrame(cells.values()), caption + which if some else caption)


def _how_sure(results: StudyResults, what: str, row: Any) -> str:
    _, low, high = results.with_interval(row["output"], row)
    chance = phrases.level(results.study.analysis.interval)
    if low == high:
        return f"Neither the runs nor sampling leave any doubt on the {what}, to the digits given."
    return f"The true {what} lies between {low} and {high}, with a probability of {chance}."


def _without_dependence(results: StudyResults, stated: Any) -> str:
    rows, name = results.quantiles, stated["output"]
    same = (rows["output"] == name) & (rows["probability"] == stated["probability"])
    free = rows[same & (rows["law"] == "independent")].iloc[0]
    if len(results.laws) > 1 and phrases.direction(free, stated):
        value = results.with_interval(name, free)[0]
        return f"Ignoring that the inputs depend on each other would give {value}."
    return ""


def _drivers(results: StudyResults, cover: Section, output: str) -> None:
    effects = shapley_rows(results)
    effects = effects[effects["output"] == output]
    if len(results.inputs) < 2 or effects.empty or not effects["reliable"].all():
        return
    told = leading(effects)
    if len(causes := told[told["origin"] == OWN]):
        shares = phrases.shares(results, causes, " of the variance")
        lent = phrases.perhaps_borrowed(results, told[told["origin"] != OWN])
        cover.finding(f"From one flood to another, it varies most with {shares}.", lent)


def _what_would_narrow(results: StudyResults, row: Any) -> tuple[str, str]:
    """`from_laws` is a share of the interval's variance, so its root is the width that remains."""
    runs = next_runs(results, row["output"])
    if not results.has_law_error:
        return (
            f"{runs.capitalize()} would narrow that interval.",
            "It takes the model, and the probabilities given for its inputs, to be exact.",
        )
    share = float(np.clip(row.get("from_laws", 0), 0, 1))
    gain = f"could narrow it by {max(1 - math.sqrt(share), 0.01):.0%} at most"
    if share >= MOSTLY:
        return (
            "Only a longer record would narrow that interval much.",
            f"What is not known of the inputs' probabilities makes {percent(min(share, 0.99))} of "
            f"its variance; {runs} {gain}.",
        )
    return (
        f"{runs.capitalize()} would narrow that interval most.",
        f"They {gain}; the rest needs a longer record.",
    )
