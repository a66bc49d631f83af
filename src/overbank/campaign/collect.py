"""From the store to the table of runs."""

import sys
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from overbank.campaign.case import case_name, staged_model
from overbank.campaign.store import Shelf, Store, run_name
from overbank.config.references import COST_COLUMN, RESULT_COLUMNS
from overbank.config.study import Point, Study
from overbank.errors import OverbankError
from overbank.files import digest
from overbank.models.base import Model, RunFailed
from overbank.models.outcomes import accepted, as_reason, count_cautions


def table_of_runs(
    study: Study, inputs: list[str], roles: dict[str, list[Point]], with_cost: bool = False
) -> pd.DataFrame:
    """One row per point. Without a case, the points are a table's rows and hold their outputs."""
    rows = (
        stored_rows(study, roles, with_cost) if study.case else _recorded_rows(study, inputs, roles)
    )
    outputs = [name for name, output in study.outputs.items() if not output.series]
    cost = [COST_COLUMN] if with_cost else []
    if study.is_coarse:
        rows = _with_the_same_outputs(list(rows), outputs)
    table = pd.DataFrame(rows, columns=[*RESULT_COLUMNS, *inputs, *outputs, *cost])
    if cautions := count_cautions(table["reason"][table["status"] == "ok"]):
        (name, caution), count = cautions.most_common(1)[0]
        runs = "coarse runs" if study.is_coarse else "runs"
        print(
            f"{study.name}: warning: in {count} of {len(table)} {runs}, {name} is no flood's peak: "
            f"{caution}. The column `reason` of its table of runs names every such output.",
            file=sys.stderr,
        )
    return table


def _with_the_same_outputs(
    rows: list[dict[str, Any]], outputs: list[str]
) -> Iterator[dict[str, Any]]:
    """A coarse model may lack an output, but a run fails that lacks one which others give."""
    given = [name for name in outputs if any(name in row for row in rows)]
    for row in rows:
        if row["status"] == "ok" and (lacking := [name for name in given if name not in row]):
            reason = f"output {lacking[0]} is missing, though other runs gave it"
            yield row | dict.fromkeys(given) | {"status": "failed", "reason": reason}
        else:
            yield row


def stored_rows(
    study: Study, roles: dict[str, list[Point]], with_cost: bool = False
) -> Iterator[dict[str, Any]]:
    case, model = case_name(study), staged_model(study)
    shelf = Store(Path(study.store)).shelf(case)
    shelf.refresh()
    for role, points in roles.items():
        for point in points:
            run = run_name(case, point)
            row = {"run": run, "role": role, **point}
            failure = shelf.failure(run, study.outputs)
            if with_cost and (record := failure or shelf.whole_record(run)):
                row[COST_COLUMN] = record["seconds"] * record["ranks"]
            if failure:
                yield row | {"status": "failed", "reason": failure["reason"]}
            elif not shelf.has(run):
                raise OverbankError(f"run {run} has left {shelf.folder}. Run the command again.")
            else:
                yield row | _stored_outcome(study, model, shelf, run)


def _stored_outcome(study: Study, model: Model[Any], shelf: Shelf, run: str) -> dict[str, Any]:
    """A run that missed its peak is kept: leaving out the longest floods would bias the rest."""
    stored = shelf.open(run)
    try:
        outcome = _outcome(study, lambda: model.extract(stored))
        if outcome["status"] == "ok":
            outcome["reason"] = as_reason(model.cautions(stored))
        return outcome
    except (zipfile.BadZipFile, zlib.error):  # of the right size, or planning would have seen it
        aside = shelf.archive(run).replace(shelf.archive(run).with_suffix(".damaged"))
        raise OverbankError(
            f"{aside} is damaged, and was set aside. The same command does that run again."
        ) from None


def _recorded_rows(
    study: Study, inputs: list[str], roles: dict[str, list[Point]]
) -> Iterator[dict[str, Any]]:
    for row in roles["design"]:
        point = {name: row[name] for name in inputs}
        yield {"run": digest(row), "role": "design", **point} | _outcome(study, row.copy)


def _outcome(study: Study, read_outputs: Any) -> dict[str, Any]:
    try:
        values = accepted(read_outputs(), study.outputs, study.is_coarse)
        return {"status": "ok", "reason": "", **values}
    except RunFailed as failure:
        return {"status": "failed", "reason": str(failure)}
