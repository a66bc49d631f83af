"""The page that `overbank fit` writes."""

from pathlib import Path

from overbank.laws.fitting.fit import FittedLaw
from overbank.laws.fitting.floods import RecordedFloods
from overbank.laws.fitting.sources import Source
from overbank.report.page import chapter, write_page
from overbank.report.records import dependence, margins, return_levels
from overbank.report.records import floods as flood_sections
from overbank.report.records.doubts import doubts
from overbank.report.section import Section
from overbank.report.words import counted, number, percent


def write_fit_page(
    path: Path, source: Source, fitted: FittedLaw, floods: RecordedFloods | None, blocks: str
) -> list[str]:
    """Returns the findings and warnings, for the terminal."""
    titles = ("Floods", "Margins", "Return periods", "Dependence", "For the config")
    sections = [Section(title, path.parent / "figures") for title in titles]
    record, laws, returns, vine, config = sections
    if floods:
        flood_sections.describe(record, floods, fitted.request.units["qmax"])
    margins.describe(laws, fitted)
    return_levels.describe(returns, fitted)
    dependence.describe(vine, fitted)
    config.code(blocks, "Paste these blocks into config/config.yaml.")

    rate = fitted.per_year
    config.finding(
        "Probabilities under these laws are per flood, not per year.",
        f"With {number(rate)} floods a year, a probability p is a return period of "
        f"1 / ({number(rate)} p) years."
        if rate
        else "For return periods, give the floods a year with --per-year: 1 for annual maxima.",
    )
    if fitted.dry:
        rows = fitted.dry + len(fitted.events)
        config.finding(
            f"{percent(fitted.dry / rows)} of the years were dry ({fitted.dry} of {rows} rows).",
            "The laws are those of the others, and the floods a year leave the dry ones out.",
        )
    for note in source.notes:
        config.finding("", note)
    for title, found in doubts(source, fitted, floods).items():
        for headline, detail in found:
            sections[titles.index(title)].warning(headline, detail)
    whole = chapter(
        source.path.name,
        counted(len(fitted.events), "flood" if floods else "event"),
        [section.content() for section in sections],
    )
    subtitle = f"Families compared by {fitted.request.criterion.upper()}"
    write_page(path, "Input laws from observations", subtitle, [whole], {})
    marked = [("", whole["findings"]), ("Warning: ", whole["warnings"])]
    return [
        f"{mark}{item['headline']} {item['detail']}".strip()
        for mark, items in marked
        for item in items
    ]
