"""A user's data frame of runs, turned into the table that runs.csv would hold."""

from typing import Any

import numpy as np
import pandas as pd

from overbank.api.points import as_array, column_of, finite_numbers, named_table
from overbank.config.labels import label
from overbank.config.outputs import Output
from overbank.config.study import Study
from overbank.errors import OverbankError, located

WORDS = {"status": ("ok", "failed"), "role": ("design", "check")}  # the first is the default


def as_frame(runs: Any) -> pd.DataFrame:
    if (frame := named_table(runs)) is None or frame.empty:
        raise OverbankError(
            "runs: give a data frame with one row a run, and a column for each input and output."
        )
    return frame


def table_of(runs: Any, study: Study) -> pd.DataFrame:
    """A run that lacks an output has failed. Only the runs at the fixed inputs' values are kept."""
    frame = as_frame(runs)
    if clash := sorted(study.outputs.keys() & study.ranges.keys()):
        raise OverbankError(f"outputs: {clash[0]} is an input too. Keep it as one or the other.")
    if clash := sorted({*study.outputs, *study.ranges} & {"run", "reason", *WORDS}):
        raise OverbankError(f"runs: {clash[0]} is a column of runs.csv. Name it otherwise.")
    with located("runs"):
        columns = {name: _words(frame, name, valid) for name, valid in WORDS.items()}
        columns["run"] = np.array(frame.get("run", [*map(str, frame.index)]), str)
        columns["reason"] = np.array(frame.get("reason", [""] * len(frame)), object)
        x = as_array(frame, study.varying, study.choices)
        for name, values in zip(study.varying, x.T, strict=True):
            labels = study.choices.get(name)
            columns[name] = np.take(labels, values.astype(int)) if labels else values
        for name, output in study.outputs.items():
            if output.series or (output.margin_of and name not in frame):
                continue
            column = column_of(frame, name)
            column = column.where((columns["status"] == "ok") & ~has_no_data(column, output))
            columns[name] = _outcomes(column, output)
            if not output.margin_of:  # a good run may lack a margin
                columns["status"] = np.where(column.isna(), "failed", columns["status"])
        return pd.DataFrame(columns)[_at_fixed_values(frame, study)].reset_index(drop=True)


def has_no_data(column: pd.Series, output: Output) -> np.ndarray:
    """The rows that hold a code for a missing value. An infinity is refused elsewhere."""
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    return np.isfinite(numbers) & np.array([output.means_no_data(n) for n in numbers], bool)


def _words(frame: pd.DataFrame, name: str, valid: tuple[str, str]) -> np.ndarray:
    if name not in frame:
        return np.full(len(frame), valid[0])
    column = column_of(frame, name)
    if (wrong := np.flatnonzero(~column.isin(valid))).size:
        raise OverbankError(
            f"row {wrong[0]}: {name} is {column.iloc[wrong[0]]}. Write {' or '.join(valid)}, or "
            "drop the column."
        )
    return column.to_numpy(str)


def _outcomes(column: pd.Series, output: Output) -> np.ndarray:
    """Labels as runs.csv spells them, or numbers within their bounds. Blanks stay blank."""
    if output.regime:
        return column.astype(object).map(label, na_action="ignore").to_numpy()
    blank = column.isna().to_numpy()
    cure = "leave a failed run's outputs blank, and give an output of labels `regime: True`."
    values = np.where(blank, np.nan, finite_numbers(column.astype(object).mask(blank, 0), cure))
    for row, value in enumerate(values):
        if bound := output.bound_passed_by(value):
            raise OverbankError(
                f"row {row}: {column.name} is {value:g}, beyond its `{bound}`. Mend one of them."
            )
    return np.clip(values, output.min, output.max)


def _at_fixed_values(frame: pd.DataFrame, study: Study) -> np.ndarray:
    kept = np.ones(len(frame), bool)
    for name, value in study.fixed.items():
        if name in frame and isinstance(value, str):
            kept &= column_of(frame, name).map(label).to_numpy() == label(value)
        elif name in frame:
            numbers = finite_numbers(column_of(frame, name), "give a number.")
            kept &= np.isclose(numbers, value, rtol=1e-9, atol=0)
    if not kept.any():
        raise OverbankError("no row has the values of the fixed inputs. Add some, or free them.")
    return kept
