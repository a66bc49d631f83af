"""Rows that a file lists among the gauge's own, though the gauge was not running."""

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

# The values below are judgements.
REACH, MOST_NEARBY = 5, 3  # a year is alone if at most 3, within 5 either way, have rows
MOST_ALONE = 1 / 3  # share of the years, above which the whole table is merely sparse
BY_CHANCE = 0.1  # the chance of lone floods so large, below which they were noted for their size
LEAST_LOW_FLOW = 0.2  # of a river that never dries: its 1% flow over its 25% flow
LEAST_UNITS = 5  # and that flow in units of its last digit, lest rounding explain the zeros


def remembered_floods(peaks: pd.Series, years: pd.Series) -> tuple[pd.Index, list[str]]:
    """The lines of large floods in years far from the gauged ones, and a warning.

    Such a flood was noted because it was large. Counted as one of the gauged years, it would make
    floods of its size look far more frequent than they are.
    """
    years = years.groupby(level=0).first()  # a line may hold all the months of its year
    peaks = peaks[peaks.index.isin(years.index)].dropna()
    listed = np.unique(years[peaks.index])
    nearby = listed.searchsorted(listed + REACH, "right") - listed.searchsorted(listed - REACH)
    alone = listed[nearby <= MOST_NEARBY]
    if not 0 < len(alone) <= MOST_ALONE * len(listed):
        return pd.Index([]), []
    is_alone = peaks.index.isin(years.index[years.isin(alone)])
    lone, gauged = peaks[is_alone], peaks[~is_alone]
    if mannwhitneyu(lone, gauged, alternative="greater").pvalue > BY_CHANCE:
        return pd.Index([]), []
    return lone.index, [
        f"Large floods far from the gauged years ({len(lone)}) are no fair sample, and were left "
        f"out; the largest is {lone.max():g}, in {years[lone.idxmax()]:.0f}, on line "
        f"{lone.idxmax()}. To use them, list them in a file for --history."
    ]


def outages(flows: pd.Series) -> tuple[pd.Series, list[str]]:
    """Which readings are zeros that stand for no reading, and a warning.

    A river that dries passes through ever smaller flows on its way. One that has none stays wet,
    and its zeros, counted as time without floods, would make all floods look rarer than they are.
    """
    is_zero, none = flows == 0, pd.Series(False, flows.index)
    wet = flows[~is_zero]
    if not 0 < is_zero.mean() < 0.5 or wet.nunique() < 2:
        return none, []
    lowest, low = wet.quantile([0.01, 0.25])
    if lowest < max(LEAST_LOW_FLOW * low, LEAST_UNITS * np.diff(np.unique(wet)).min()):
        return none, []
    return is_zero, [
        f"Flows of 0 ({is_zero.sum()}, from line {is_zero.idxmax()}) were taken as missing, since "
        f"the river is otherwise hardly ever below {lowest:.3g}. If it did stop, write 0.001."
    ]
