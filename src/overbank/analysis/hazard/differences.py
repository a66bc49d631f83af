"""One study's return levels less another's: what a climate allowance or a raised dyke changes.

Two studies that rest on the same record share its error, which largely cancels. So the difference
is taken under each plausible law, and its value is the median of those. What is left of each
study's interval, once its laws' part is taken out, is the error of its surrogate and of sampling.
The two are taken to be independent, which overstates them where the studies share their runs.
"""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd
import xarray as xr

from overbank.analysis.hazard.curve import Hazard
from overbank.analysis.intervals import bounds

COLUMNS = "study baseline output unit law statistic return_period value low high from_laws reliable"
MOST_BASELINES = 10  # each study is set against those above it in the config, up to so many
KEYS = ["output", "unit", "law", "return_period"]


def differences(studies: Mapping[str, Hazard], interval: float) -> pd.DataFrame:
    """A row for each pair of studies, and each level and yearly mean that both have."""
    results = {name: _results(hazard, interval) for name, hazard in studies.items()}
    baselines, tables = list(studies)[:MOST_BASELINES], []
    for baseline, study in combinations(studies, 2):
        if baseline in baselines:
            table = _difference(results[baseline], results[study], interval)
            tables.append(table.assign(study=study, baseline=baseline))
    return pd.concat([pd.DataFrame(), *tables], ignore_index=True).reindex(columns=COLUMNS.split())


def _results(hazard: Hazard, interval: float) -> tuple[pd.DataFrame, np.ndarray]:
    """Rows with the arms `down` and `up` that the laws do not explain, and their draws."""
    means = hazard.tables["yearly_means"].assign(return_period=0.0)
    rows = pd.concat([hazard.tables["hazard"], means], ignore_index=True)
    rows = rows.assign(unit=rows["unit"].fillna(""), row=rows.index)
    at = {key: xr.DataArray(rows[key].tolist(), dims="row") for key in KEYS if key != "unit"}
    draws = hazard.draws.to_dataarray("law").sel(at).transpose("draw", "row").to_numpy()
    # A rare low and a rare high of one output are not the same result.
    signs = hazard.draws["sign"].sel(output=at["output"]).to_numpy()
    rows["sign"] = np.where(rows["return_period"] > 0, signs, 1)
    value = rows["value"].to_numpy()
    low, high = bounds(value, draws, interval)
    down = (value - rows["low"]) ** 2 - (value - low) ** 2
    up = (rows["high"] - value) ** 2 - (high - value) ** 2
    return rows.assign(down=np.sqrt(down.clip(0)), up=np.sqrt(up.clip(0))), draws


def _difference(
    before: tuple[pd.DataFrame, np.ndarray], after: tuple[pd.DataFrame, np.ndarray], interval: float
) -> pd.DataFrame:
    rows = after[0].merge(before[0], on=[*KEYS, "sign"], suffixes=("", "_before"))
    if rows.empty:
        return rows
    draws = after[1][:, rows["row"]] - before[1][:, rows["row_before"]]
    value = np.median(draws, axis=0)
    law_low, law_high = bounds(value, draws, interval)
    low = value - np.sqrt((value - law_low) ** 2 + rows["down"] ** 2 + rows["up_before"] ** 2)
    high = value + np.sqrt((law_high - value) ** 2 + rows["up"] ** 2 + rows["down_before"] ** 2)
    is_level = rows["return_period"] > 0
    return rows.assign(
        statistic=np.where(is_level, "level", "yearly_mean"),
        return_period=rows["return_period"].where(is_level),
        value=value,
        low=low,
        high=high,
        from_laws=(((law_high - law_low) / (high - low)) ** 2).fillna(0),
        reliable=rows["reliable"] & rows["reliable_before"],
    )
