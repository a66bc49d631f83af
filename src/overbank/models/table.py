"""Runs made elsewhere, one a row of a table."""

import math
from pathlib import Path
from typing import Any

from overbank.config.models import TableSpec
from overbank.config.study import Point, Study
from overbank.errors import OverbankError, nearest


def read_points(study: Study, path: Path, with_outputs: bool = False) -> list[dict[str, Any]]:
    """A table's rows at the study's fixed values, with a key per input (and output)."""
    from overbank.tables import read_table

    outputs = study.outputs if with_outputs else {}
    choices = {name: spec.values for name, spec in study.inputs.items() if spec.values}
    text = [*choices, *(name for name, output in outputs.items() if output.regime)]
    numbers = [name for name in (*study.inputs, *outputs) if name not in text]
    table = read_table(path, numbers, labels=text, optional=list(study.fixed), blanks=list(outputs))
    for name, labels in choices.items():
        spelling = {label.casefold(): label for label in labels}
        for line, cell in table.get(name, {}).items():
            if cell.casefold() not in spelling:
                raise OverbankError(
                    f"{path}, line {line}: '{cell}' is no value of {name}. {nearest(cell, labels)}"
                )
        if name in table:
            table[name] = table[name].str.casefold().map(spelling)
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    rows = [row | study.fixed for row in rows if _is_at(row, study.fixed)]
    if not rows:
        raise OverbankError(
            f"{path}: no row has the values of studies.{study.name}.fixed. "
            "Add such rows, or remove `fixed`."
        )
    return rows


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
