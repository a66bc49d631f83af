"""The report's figures for results that are held in memory, as the Python API holds them."""

import importlib
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from overbank.config.study import Study
from overbank.errors import OverbankError, nearest
from overbank.report.results import StudyResults
from overbank.report.section import Cover, Section
from overbank.report.sections import distribution_figures
from overbank.report.style import settle
from overbank.surrogates.kriging_surrogate import KrigingSurrogate

# The figures that need nothing but tables, by the module of report/sections that draws them.
FIGURES = {
    "hazard": ("hazard",),
    "accuracy": ("predicted",),
    "distributions": ("histograms", "boxes", "cdfs", "return_levels"),
    "sensitivity": ("drivers", "indices", "groups", "ranks_by_output"),
    "events": ("events",),
    "importance": ("methods", "ranks_by_event"),
}


class ResultsInMemory(StudyResults):
    def __init__(
        self,
        study: Study,
        tables: Mapping[str, pd.DataFrame],
        samples: Mapping[str, pd.DataFrame],
        surrogate: KrigingSurrogate,
    ) -> None:
        """`tables` go by the names of their files without .csv, and `samples` by law.

        The hazard curves need no samples.
        """
        self._tables = {f"{name}.csv": table for name, table in tables.items()}
        super().__init__(study, Path(), [*self._tables, "samples.nc", "surrogate.nc"])
        self.samples = {law: samples[law] for law in self.laws if samples}
        self.surrogate = surrogate

    def table(self, name: str, text: Sequence[str] = ()) -> pd.DataFrame:
        # Blank text is NaN in a table that was read from its file.
        return self._tables.get(name, pd.DataFrame()).replace("", np.nan)


@dataclass
class _KeepsFigures(Section):
    drawn: dict[str, Figure] = field(default_factory=dict)

    def figure(self, figure: Figure, name: str, caption: str, cover: Cover | None = None) -> None:
        self.drawn[name] = figure


def section_of(name: str) -> str:
    sections = {figure: section for section, figures in FIGURES.items() for figure in figures}
    if name not in sections:
        raise OverbankError(f"there is no figure '{name}'. {nearest(str(name), sections)}")
    return sections[name]


def draw_figure(name: str, results: StudyResults) -> Figure:
    section = _KeepsFigures("", Path())
    with mpl.rc_context():  # the report's style must not reach the caller's own figures
        _draw(name, results, section)
        if (figure := section.drawn.get(name)) is None:
            raise OverbankError(
                f"these results have no figure '{name}'. docs/python.md says what each one needs."
            )
        settle(figure)
        figure.draw_without_rendering()  # ticks take their style when they are first drawn
    # Without this, a notebook shows a figure only once pyplot has been used.
    figure._repr_png_ = partial(_png, figure)  # type: ignore[attr-defined]
    return figure


def _draw(name: str, results: StudyResults, section: Section) -> None:
    if (module := section_of(name)) != "distributions":
        importlib.import_module(f"overbank.report.sections.{module}").build(results, section)
        return
    # The text of that section would need the indices, which take far longer than its figures.
    outputs = results.outputs if name == "boxes" else results.featured
    varying = [output for output in outputs if output not in results.constant]
    if varying and (name != "return_levels" or results.study.analysis.floods_per_year):
        getattr(distribution_figures, name)(results, section, varying)


def _png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
