"""Page one: the question, one figure, at most five findings, and the warnings that bear on them.

It answers for one study, the leading one. Its figure is moved there from that study's sections.
"""

from collections.abc import Sequence
from enum import IntEnum
from operator import itemgetter
from pathlib import Path
from typing import Any

from overbank.config.designs import Sweep
from overbank.config.report import Report
from overbank.report import answers
from overbank.report.results import StudyResults
from overbank.report.section import FOREMOST, MINOR, Section
from overbank.report.study import Part
from overbank.report.words import counted, in_years, listed

MOST_FINDINGS, MOST_WARNINGS, MOST_NAMES = 5, 3, 3
Quoted = tuple[Sequence[str], dict[str, Any]]  # a finding, after the studies that it quotes


class Kind(IntEnum):
    """Of a study. The first study of the first kind leads."""

    HAZARD = 1
    FORECAST = 2  # from a posterior
    CALIBRATION = 3
    PROBABILITIES = 4
    RUNS = 5


def make_cover(
    parts: Sequence[Part], comparison: Section, compared: Sequence[str], about: Report
) -> dict[str, Any]:
    """`compared` names the studies in the first finding of the `comparison`."""
    lead, sections = min(parts, key=lambda part: _kind(part[0]))
    cover, quoted = Section("", Path()), {lead.study.name}
    if _kind(lead) == Kind.HAZARD:
        answers.of_hazard(lead, cover)
    elif _kind(lead) in (Kind.FORECAST, Kind.PROBABILITIES) and lead.varying:
        answers.of_quantiles(lead, cover)
    for studies, finding in _further_findings(parts, lead, cover, comparison, compared):
        if len(cover.findings) < MOST_FINDINGS:
            cover.findings.append(finding)
            quoted.update(studies)
    title, question = _subject(lead)
    warnings, others = _warnings(parts, quoted, cover)
    return {
        "title": about.title or title,
        "question": about.question or question,
        "basis": _basis(lead, len(parts)),
        "blocks": [*_take_figure(sections), *cover.blocks],
        "findings": cover.findings,
        "warnings": warnings,
        "other_warnings": others,
    }


def _kind(results: StudyResults) -> Kind:
    if results.has("posterior.csv"):  # any probabilities that it has are under the prior
        return Kind.CALIBRATION
    if results.has("hazard.csv"):
        return Kind.HAZARD
    if not results.has("quantiles.csv"):
        return Kind.RUNS
    is_forecast = any(results.study.inputs[name].study for name in results.inputs)
    return Kind.FORECAST if is_forecast else Kind.PROBABILITIES


def _further_findings(
    parts: Sequence[Part],
    lead: StudyResults,
    cover: Section,
    comparison: Section,
    compared: Sequence[str],
) -> list[Quoted]:
    """Those that may fill the page, the most telling first."""
    name, sections = lead.study.name, next(own for results, own in parts if results is lead)
    calibrations = {
        of.study.name: own["calibration"] for of, own in parts if of.has("posterior.csv")
    }
    across: list[Quoted] = [
        ([study], finding)
        for study, section in calibrations.items()
        for finding in section["findings"][:1]
        if study != name
    ]
    del across[1:]
    if calibrations.keys().isdisjoint(compared):
        across += [(compared, finding) for finding in comparison.findings[:1]]
    if not cover.findings:
        # A calibration, a sweep or a study of events alone is best told in its sections' words.
        told = [finding for section in sections.values() for finding in section["findings"]]
        if name in calibrations:  # the rest is about its prior
            told = [item for item in calibrations[name]["findings"] if item["place"] != MINOR]
        return [*(([name], finding) for finding in sorted(told, key=itemgetter("place"))), *across]
    events = [f"{finding['headline']}." for finding in sections["events"]["findings"][:2]]
    own: list[Quoted] = []
    if events:
        own.append(([name], {"headline": events[0], "detail": "".join(events[1:])}))
    return [*across, *own] if _kind(lead) == Kind.HAZARD else [*own, *across]


def _subject(lead: StudyResults) -> tuple[str, str]:
    """The default title and question."""
    study = lead.study
    shown = lead.varying or lead.regimes or list(study.outputs)
    many = f"the {len(shown)} outputs"
    outputs = listed(map(lead.the, shown)) if len(shown) <= MOST_NAMES else many
    if _kind(lead) == Kind.HAZARD:
        periods = study.analysis.return_periods
        when = in_years(
            periods if len(periods) <= 5 else [periods[0], periods[-1]], len(periods) > 5
        )
        question = f"What should be expected of {outputs} once in {when}, and how sure is that?"
        return "Flood hazard study", question
    if _kind(lead) == Kind.CALIBRATION:
        inputs = listed(map(lead.named, lead.inputs), MOST_NAMES)
        return "Calibration study", f"What do the observations say of {inputs}, and how surely?"
    if isinstance(study.design, Sweep):
        return "Sensitivity study", f"What does each input, moved alone, do to {outputs}?"
    question = f"What values can {outputs} take, how sure is that, and which inputs decide it?"
    return "Uncertainty study", question


def _basis(lead: StudyResults, studies: int) -> str:
    effort = f"{lead.effort} of the model" if lead.effort else "direct calls of the model"
    which = f" It is {lead.the_study}, one of {studies} here." if studies > 1 else ""
    return (
        f"The answer rests on {effort}, with {counted(len(lead.inputs), 'uncertain input')}.{which}"
    )


def _take_figure(sections: dict[str, Any]) -> list[dict[str, Any]]:
    offered = [
        (block["cover"], section["blocks"], block)
        for section in sections.values()
        for block in section["blocks"]
        if block.get("cover") and not block["annex"]
    ]
    if not offered:
        return []
    _, blocks, block = min(offered, key=itemgetter(0))
    blocks.remove(block)
    return [block]


def _warnings(
    parts: Sequence[Part], quoted: set[str], cover: Section
) -> tuple[list[dict[str, Any]], int]:
    """The few that page one shows, and how many more bear on it. Each is in its section too."""
    bearing: list[dict[str, Any]] = [warning | {"studies": []} for warning in cover.warnings]
    by_headline: dict[str, dict[str, Any]] = {}
    for results, sections in parts:
        name = results.study.name
        for warning in (item for section in sections.values() for item in section["warnings"]):
            if warning["place"] == FOREMOST or (warning["place"] != MINOR and name in quoted):
                same = by_headline.setdefault(warning["headline"], warning | {"studies": []})
                same["studies"] += [results.called] if len(parts) > 1 else []
    bearing = sorted([*bearing, *by_headline.values()], key=itemgetter("place"))
    return bearing[:MOST_WARNINGS], len(bearing[MOST_WARNINGS:])
