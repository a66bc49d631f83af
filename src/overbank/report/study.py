"""Draw one study's part of the report."""

import importlib
import shutil
import sys
import warnings
from typing import Any

from overbank.report.results import StudyResults
from overbank.report.section import Section

# The modules of report/sections, in the order of the page, with their titles.
SECTIONS: dict[str, str] = {}


def draw_study(results: StudyResults) -> list[dict[str, Any]]:
    """Save the figures under the study's folder, and return the content of each section."""
    figures = results.folder / "figures"
    shutil.rmtree(figures, ignore_errors=True)
    sections = []
    for name, title in SECTIONS.items():
        section = Section(title, figures)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            importlib.import_module(f"overbank.report.sections.{name}").build(results, section)
        if section.blocks:
            print(f"{results.study.name}: drew '{title}'", file=sys.stderr)
        sections.append(section.content())
    return sections
