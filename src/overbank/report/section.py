"""A part of the report. It holds plain text only, which the page escapes in one place."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from overbank.report.style import WIDTH, save_figure
from overbank.report.words import number

MOST_ROWS = 400
FOREMOST, ORDINARY, MINOR = range(3)  # the `place` of a warning or a finding


class Cover(IntEnum):
    """Page one takes the first of these figures that its study has."""

    FLOOD_MAP = 1
    HAZARD_CURVE = 2
    POSTERIOR = 3
    DEPTH_MAP = 4
    DISTRIBUTION = 5
    OTHER = 6


@dataclass
class Section:
    """Blocks appear in the order of the calls. A section with nothing in it is left out."""

    title: str
    figures: Path  # the folder for its figures
    blocks: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[dict[str, Any]] = field(default_factory=list)
    findings: list[dict[str, Any]] = field(default_factory=list)
    in_annex: bool = False

    @contextmanager
    def annex(self, wanted: bool = True) -> Iterator[None]:
        """What is added meanwhile goes to the annex, under the same title."""
        before, self.in_annex = self.in_annex, self.in_annex or bool(wanted)
        yield
        self.in_annex = before

    def warning(
        self, headline: str, detail: str = "", foremost: bool = False, minor: bool = False
    ) -> None:
        """A reason to distrust the results. Unless it is minor, page one repeats it."""
        place = FOREMOST if foremost else MINOR if minor else ORDINARY
        self._add(self.warnings, headline=headline, detail=detail, place=place)

    def finding(self, headline: str, detail: str = "", minor: bool = False) -> None:
        """A conclusion in plain words. These open their section, the minor ones last."""
        place = MINOR if minor else ORDINARY
        self._add(self.findings, headline=headline, detail=detail, place=place)

    def text(self, text: str) -> None:
        self._add(self.blocks, kind="text", text=text)

    def code(self, text: str, caption: str, folded: bool = False) -> None:
        self._add(self.blocks, kind="code", text=text, caption=caption, folded=folded)

    def table(self, table: pd.DataFrame, caption: str, folded: bool | None = None) -> None:
        """Floats get three digits; a cell's second line is small. A long table starts folded."""
        if len(table) > MOST_ROWS:
            caption += f" The first {MOST_ROWS} of {len(table)} rows."
        rows = [[_cell(value) for value in row] for row in table.head(MOST_ROWS).to_numpy(object)]
        numeric = [all(map(_is_figure, column)) for column in zip(*rows, strict=True)]
        self._add(
            self.blocks,
            kind="table",
            columns=[str(name) for name in table.columns],
            numeric=numeric or [False] * table.shape[1],
            rows=rows,
            caption=caption,
            folded=len(table) > 16 if folded is None else folded,
        )

    def figure(self, figure: Figure, name: str, caption: str, cover: Cover | None = None) -> None:
        """Show the figure, and save it as NAME.png and NAME.pdf. Keep users' text out of `name`.

        `cover` offers it to page one, where its caption must be understood alone.
        """
        save_figure(figure, self.figures / name)
        self._add(
            self.blocks,
            kind="figure",
            stem=str(self.figures / name),
            width=round(100 * min(1, figure.get_figwidth() / WIDTH)),
            caption=caption,
            cover=cover,
        )

    def content(self) -> dict[str, Any]:
        """The section as JSON values."""
        return {key: getattr(self, key) for key in ("title", "blocks", "warnings", "findings")}

    def _add(self, items: list[dict[str, Any]], **item: Any) -> None:
        items.append(item | {"annex": self.in_annex})


def _cell(value: object) -> str:
    return number(value) if isinstance(value, float) else str(value)


def _is_figure(cell: str) -> bool:
    """Neither a digest nor a sentence that starts with a number, since a figure never wraps."""
    first = cell.partition("\n")[0]
    return len(first) <= 30 and bool(re.match(r"–?$|[−+<> -]*\d(?![0-9a-f]{15})", first))
