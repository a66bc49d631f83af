"""results/report.html, from the parts that were drawn study by study."""

import datetime
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from overbank.config.designs import Sweep
from overbank.config.report import Report
from overbank.files import file_digest, read_json
from overbank.report import provenance
from overbank.report.comparison import compare
from overbank.report.cover import make_cover
from overbank.report.glossary import glossary
from overbank.report.page import chapter, write_page
from overbank.report.results import StudyResults, telling_labels
from overbank.report.section import Section
from overbank.report.study import Part, read_part
from overbank.report.words import counted, listed


def assemble(
    folder: Path, parts: Sequence[Path], about: Report, labels: Mapping[str, str] | None = None
) -> None:
    """`folder` holds provenance.json, and gets the page and the figures across studies.

    `labels` has those of the studies, by their names.
    """
    drawn = [read_part(path) for path in parts]
    studies = [results for results, _ in drawn]
    telling = telling_labels({of.study.name: "" for of in studies} | dict(labels or {}))
    for results in studies:
        results.study_label = telling.get(results.study.name, "")
    shutil.rmtree(folder / "figures", ignore_errors=True)
    comparison = Section("", folder / "figures")
    compared = compare(studies, folder, comparison)
    origin = Section("", folder / "figures", in_annex=True)
    provenance.describe(read_json(folder / "provenance.json"), origin)
    cover = make_cover(drawn, comparison, compared, about)

    chapters = _cases(drawn)
    for results, sections in drawn:
        # The name stays in the heading, since it is that of the study's folder of results.
        title = ": ".join(filter(None, [f"Study {results.study.name}", results.study_label]))
        chapters.append(chapter(title, _summary(results), list(sections.values())))
    for name, section in (("Studies compared", comparison), ("Provenance", origin)):
        chapters.append(chapter(name, "", [section.content()]))
    today = datetime.date.today()
    byline = " · ".join(filter(None, [about.author, about.date or f"{today.day} {today:%B %Y}"]))
    write_page(folder / "report.html", cover["title"], byline, chapters, glossary(studies), cover)


def _cases(drawn: list[Part]) -> list[dict[str, Any]]:
    """Takes the map out of each study, to show once those that are the same."""
    maps: dict[str, tuple[dict[str, Any], list[str]]] = {}
    for results, sections in drawn:
        if (case := sections.pop("case"))["blocks"]:
            picture = file_digest(Path(f"{case['blocks'][0]['stem']}.png"))
            maps.setdefault(picture, (case, []))[1].append(results.called)
    cases = [
        case | {"title": listed(names) if len(maps) > 1 else ""} for case, names in maps.values()
    ]
    return [chapter("The case", "", cases)]


def _summary(results: StudyResults) -> str:
    study = results.study
    if isinstance(study.design, Sweep):
        return f"{results.effort}, one input at a time"
    held = f", {len(study.fixed)} fixed" if study.fixed else ""
    effort = results.effort or "the model called directly"
    return f"{effort}, {counted(len(results.inputs), 'uncertain input')}{held}"
