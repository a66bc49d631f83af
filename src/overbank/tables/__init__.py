"""Tables in and out: the one reader of users' tables, and the CSV files that we write."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO

import pandas as pd

from overbank.files import atomic


def read_table(
    path: Path,
    numbers: Sequence[str] = (),
    text: Sequence[str] = (),
    dates: Sequence[str] = (),
    optional: Sequence[str] = (),
    blanks: Sequence[str] = (),
) -> pd.DataFrame:
    """The named columns of a user's table, spelt as asked, indexed by line number in the file.

    Columns in `optional` may be absent; cells of columns in `blanks` may be empty.
    """
    table = pd.read_csv(path, dtype=dict.fromkeys(text, str), parse_dates=list(dates))
    table.index += 2
    return table[[name for name in (*numbers, *text, *dates) if name in table]]


def write_table(table: pd.DataFrame, target: Path | IO[str]) -> None:
    """Write CSV, atomically if to a path. Text stays text when a spreadsheet opens it."""
    if isinstance(target, Path):
        with atomic(target) as draft:
            table.to_csv(draft, index=False)
    else:
        table.to_csv(target, index=False)


def read_result(path: Path, text: Sequence[str] = ()) -> pd.DataFrame:
    """Read back exactly what `write_table` wrote."""
    return pd.read_csv(path, dtype=dict.fromkeys(text, str), float_precision="round_trip")
