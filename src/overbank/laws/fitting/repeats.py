"""Rows that give one flood twice, as after a paste or two exports that overlap.

A repeated flood makes floods look more frequent, and the record longer, than they are.
"""

import numpy as np
import pandas as pd

FEWEST_DIFFERENT = 10  # rows that must all recur equally often, for that to be no chance


def repeated_rows(table: pd.DataFrame, times: pd.Series, is_dated: bool) -> tuple[pd.Series, str]:
    """Which rows only repeat an earlier one, and any warning. Both tables are by line.

    `times` are days if `is_dated`, and otherwise years. Equal rows are one flood if they bear the
    same day, if there is otherwise one flood a year, or if the whole table recurs. Any others may
    be floods whose flows were rounded alike.
    """
    when = times.reindex(table.index)
    keys = pd.concat([table, when], axis="columns", ignore_index=True)
    rows = keys.groupby(list(keys), dropna=False, sort=False).ngroup()
    is_alike = rows.duplicated() & when.notna()
    is_repeat = is_alike & (is_dated or when[~is_alike].dropna().is_unique)
    counts = rows.value_counts()
    if len(counts) >= FEWEST_DIFFERENT and (copies := np.gcd.reduce(counts.to_numpy())) > 1:
        is_repeat |= rows.groupby(rows).cumcount() >= rows.map(counts) // copies
    if is_repeat.any():
        return is_repeat, (
            f"Rows that repeat an earlier one ({is_repeat.sum()}, from line {is_repeat.idxmax()}) "
            "were left out."
        )
    if is_alike.any():
        return is_repeat, (
            f"Rows with the year and the values of an earlier one ({is_alike.sum()}, from line "
            f"{is_alike.idxmax()}) were taken for other floods. Remove any that are not."
        )
    return is_repeat, ""
