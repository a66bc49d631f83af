"""Draw one study's part of the report, and keep it for the page."""

import importlib
import shutil
import sys
from pathlib import Path
from typing import Any

from overbank.config.study import Study
from overbank.files import read_json, write_json
from overbank.report.labels import labels_of, with_labels
from overbank.report.results import StudyResults
from overbank.report.section import Section

PART_FORMAT = 2
Part = tuple[StudyResults, dict[str, Any]]  # with the content of its sections, by name

# The modules of report/sections, in the order of the page, with their titles.
SECTIONS = {
    "case": "The case",
    "sweep": "One input at a time",
    "inputs": "Inputs and runs",
    "hazard_maps": "Flood maps",
    "hazard": "Hazard curves",
    "design_floods": "Design floods",
    "hazard_drivers": "What decides the rare floods",
    "profiles": "Long profiles",
    "calibration": "Calibration",
    "maps": "Maps over all floods",
    "distributions": "How high it can go",
    "sensitivity": "What drives it",
    "events": "Events",
    "importance": "Causes of the events",
    "maps_series": "The flood over time",
    "coarse": "Coarse and fine runs",
    "accuracy": "Accuracy of the surrogate",
    "coverage": "What the runs leave out",
    "peaks": "Maxima that are no flood's peak",
}
# Sections that go wholly to the annex: of a hazard study, and of a calibration.
OF_ORDINARY_FLOODS: tuple[str, ...] = ("maps", "distributions", "sensitivity", "maps_series")
OF_THE_PRIOR = (
    *("hazard_maps", "hazard", "design_floods", "hazard_drivers", "profiles"),
    *("events", "importance", *OF_ORDINARY_FLOODS),
)


def write_part(results: StudyResults, path: Path) -> None:
    """The figures go to the study's folder, and the text that shows them to `path`."""
    figures = results.folder / "figures"
    shutil.rmtree(figures, ignore_errors=True)
    sections = {}
    aside = OF_ORDINARY_FLOODS if results.has("hazard.csv") else ()
    aside = OF_THE_PRIOR if results.has("posterior.csv") else aside
    for name, title in SECTIONS.items():
        section = Section(title, figures, in_annex=name in aside)
        importlib.import_module(f"overbank.report.sections.{name}").build(results, section)
        if any(block["kind"] == "figure" for block in section.blocks):
            print(f"{results.study.name}: drew the section '{title}'", file=sys.stderr)
        sections[name] = section.content()
    design = results.study.design.model_dump(mode="json")  # with its kind, even the default one
    part = {
        "format": PART_FORMAT,
        "study": results.study.model_dump(mode="json", exclude_unset=True) | {"design": design},
        "labels": labels_of(results.study),
        "folder": str(results.folder),
        "files": list(results.files),
        "sections": sections,
    }
    write_json(path, part)


def read_part(path: Path) -> Part:
    part = read_json(path)
    study = with_labels(Study.model_validate(part["study"]), part["labels"])
    return StudyResults(study, Path(part["folder"]), part["files"]), part["sections"]
