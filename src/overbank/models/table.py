"""Runs made elsewhere, one a row of a table."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from overbank.config.designs import MAX_RUNS
from overbank.config.labels import label
from overbank.config.models import TableSpec
from overbank.config.study import Point, Study
from overbank.errors import OverbankError, nearest

if TYPE_CHECKING:
    import pandas as pd


def read_points(study: Study, path: Path, with_outputs: bool = False) -> list[dict[str, Any]]:
    """A table's rows at the study's fixed values, with a key per input (and output)."""
    from overbank.tables import read_table

    outputs = study.outputs if with_outputs else {}
    choices = {name: spec.values for name, spec in study.inputs.items() if spec.values}
    text = [*choices, *(name for name, output in outputs.items() if output.regime)]
    numbers = [name for name in (*study.inputs, *outputs) if name not in text]
    table = read_table(
        path,
        numbers,
        labels=text,
        optional=[*study.fixed, *(outputs if study.is_coarse else ())],
        blanks=list(outputs),
        max_rows=MAX_RUNS,
    )
    if study.is_coarse and outputs:
        table = table.drop(columns=[n for n in outputs if n in table and table[n].isna().all()])
        if not any(name in table for name in outputs):
            raise OverbankError(
                f"{path} has values of none of the study's outputs. Give it a column for one of "
                f"{', '.join(outputs)} at least, under that name."
            )
    for name, labels in choices.items():
        if name in table:
            table[name] = spelt_as(table[name], labels, path)
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    rows = [row | study.fixed for row in rows if _is_at(row, study.fixed)]
    if not rows:
        raise OverbankError(
            f"{path}: no row has the values of studies.{study.name}.fixed. "
            "Add such rows, or remove `fixed`."
        )
    return rows


def spelt_as(cells: pd.Series, labels: Sequence[str], path: Path) -> pd.Series:
    """A column of a choice's values, whatever their letter case, accents and decimal marks."""
    from overbank.tables.layout import folded

    def plain(text: str) -> str:
        return label(folded(text).replace(",", "."))

    spelling = {}
    for line, cell in cells.drop_duplicates().items():
        alike = [cell] if cell in labels else [x for x in labels if plain(x) == plain(cell)]
        if len(alike) != 1:
            raise OverbankError(
                f"{path}, line {line}: '{cell:.40}' is no value of {cells.name}. "
                f"{nearest(cell, labels)}"
            )
        spelling[cell] = alike[0]
    return cells.map(spelling)


def read_recorded_runs(study: Study) -> list[dict[str, Any]]:
    assert isinstance(study.model, TableSpec)
    rows = read_points(study, Path(study.model.file), with_outputs=True)
    if study.runs and study.runs > len(rows):
        raise OverbankError(
            f"studies.{study.name}.runs: {study.model.file} has only {len(rows)} runs. "
            "Remove `runs` to use them all."
        )
    return rows[: study.runs]


def _is_at(row: dict[str, Any], fixed: Point) -> bool:
    return all(
        row[name] == value if isinstance(value, str) else math.isclose(row[name], value)
        for name, value in fixed.items()
        if name in row
    )
