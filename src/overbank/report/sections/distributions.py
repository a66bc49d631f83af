"""How high each output can go, and what dependence changes in that."""

import pandas as pd

from overbank.report import phrases
from overbank.report.results import StudyResults, marked
from overbank.report.section import Section
from overbank.report.sections import distribution_figures as figures
from overbank.report.sections.quantile_findings import state_quantiles
from overbank.report.words import listed, percent


def build(results: StudyResults, section: Section) -> None:
    if not results.has("samples.nc"):
        return
    if results.outputs:
        _quantiles(results, section)
    for regime in results.regimes[:4]:
        _regime_shares(results, section, regime)


def _quantiles(results: StudyResults, section: Section) -> None:
    phrases.warn_of_cautions(results, section, results.quantiles, "output", "quantiles")
    state_quantiles(results, section)
    if results.many_outputs:
        section.text(
            f"Of the {len(results.outputs)} outputs, these are drawn in detail: "
            f"{listed(map(results.named, results.featured))}. "
            "The box plots and the annex hold the rest."
        )
    if drawn := [name for name in results.featured if name in results.varying]:
        figures.histograms(results, section, drawn)
        with section.annex(not results.many_outputs):
            every = results.outputs if results.many_outputs else results.varying
            figures.boxes(results, section, every)
        with section.annex():
            figures.cdfs(results, section, drawn)
            if results.study.analysis.floods_per_year and not results.has("hazard.csv"):
                figures.return_levels(results, section, drawn)
    interval = phrases.level(results.study.analysis.interval)
    shown = results.featured if results.many_outputs else results.outputs
    has_more = results.many_outputs or len(results.laws) > 1
    if not (has_more and section.in_annex):
        caption = f"Quantiles per flood, with their {interval} intervals."
        section.table(_table(results, shown, ["dependent"]), caption)
    if has_more:
        with section.annex():
            section.table(
                _table(results, results.outputs, results.laws),
                f"All the quantiles per flood, with their {interval} intervals.",
            )


def _table(results: StudyResults, outputs: list[str], laws: list[str]) -> pd.DataFrame:
    cells: dict[tuple[str, str], dict[str, str]] = {
        (name, law): {"Output": results.row_label(name)} | ({"Inputs": law} if laws[1:] else {})
        for name in outputs
        for law in laws
    }
    for row in results.quantiles.itertuples():
        if (row.output, row.law) in cells:
            heading = phrases.level(row.probability)
            # The hazard curves have their own, closer estimate of the value for a period.
            if row.return_period >= 1 and not results.has("hazard.csv"):
                heading += f" ({phrases.years(row.return_period)})"
            cells[row.output, row.law][heading] = results.estimate(row.output, row)
    return pd.DataFrame(cells.values())


def _regime_shares(results: StudyResults, section: Section, regime: str) -> None:
    shares = pd.DataFrame(
        {
            f"{law} inputs" if len(results.laws) > 1 else "Share": drawn[regime].value_counts(True)
            for law, drawn in results.samples.items()
        }
    )
    doubted = results.is_doubted(regime) or results.nothing_supported
    table = shares.fillna(0).sort_index().map(lambda share: marked(percent(share), doubted))
    table = table.rename_axis(results.named(regime, first=True)).reset_index()
    if not any(event.output == regime for event in results.study.events.values()):
        section.table(
            table,
            f"Share of floods by {results.named(regime)}. Declare an event to get it with an "
            "interval.",
        )
