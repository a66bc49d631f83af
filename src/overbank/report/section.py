"""A part of the report. It holds plain text only, which the page escapes in one place."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from overbank.report.style import WIDTH, save_figure
from overbank.report.words import number

MOST_ROWS = 400


@dataclass
class Section:
    """Blocks appear in the order of the calls. A section with no block is left out."""

    title: str
    figures: Path  # the folder for its figures
    blocks: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[dict[str, Any]] = field(default_factory=list)
    findings: list[dict[str, Any]] = field(default_factory=list)

    def warning(self, headline: str, detail: str = "", foremost: bool = False) -> None:
        """A reason to distrust the results. These open the report."""
        self.warnings.append({"headline": headline, "detail": detail, "place": int(not foremost)})

    def finding(self, headline: str, detail: str = "", minor: bool = False) -> None:
        """A conclusion in plain words, for the first page, where minor ones come last."""
        self.findings.append({"headline": headline, "detail": detail, "place": int(minor)})

    def text(self, text: str) -> None:
        self.blocks.append({"kind": "text", "text": text})

    def code(self, text: str, caption: str, folded: bool = False) -> None:
        self.blocks.append({"kind": "code", "text": text, "caption": caption, "folded": folded})

    def table(self, table: pd.DataFrame, caption: str, folded: bool | None = None) -> None:
        """Floats get three digits; a cell's second line is small. A long table starts folded."""
        if len(table) > MOST_ROWS:
            caption += f" The first {MOST_ROWS} of {len(table)} rows."
        rows = [[_cell(value) for value in row] for row in table.head(MOST_ROWS).to_numpy(object)]
        numeric = [all(map(_is_figure, column)) for column in zip(*rows, strict=True)]
        self.blocks.append(
            {
                "kind": "table",
                "columns": [str(name) for name in table.columns],
                "numeric": numeric or [False] * table.shape[1],
                "rows": rows,
                "caption": caption,
                "folded": len(table) > 16 if folded is None else folded,
            }
        )

    def figure(self, figure: Figure, name: str, caption: str) -> None:
        """Show the figure, and save it as NAME.png and NAME.pdf. Keep users' text out of `name`."""
        save_figure(figure, self.figures / name)
        self.blocks.append(
            {
                "kind": "figure",
                "stem": str(self.figures / name),
                "width": round(100 * min(1, figure.get_figwidth() / WIDTH)),
                "caption": caption,
            }
        )

    def content(self) -> dict[str, Any]:
        """The section as JSON values."""
        return {key: value for key, value in vars(self).items() if key != "figures"}


def _cell(value: object) -> str:
    return number(value) if isinstance(value, float) else str(value)


def _is_figure(cell: str) -> bool:
    return bool(re.match(r"–?$|[−+<> -]*\d(?![0-9a-f]{15})", cell))  # and no digest
