"""Whether a table holds annual maxima or peaks over a threshold, and how many floods a year."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

FEWEST_A_YEAR = 0.5  # a sparser table may list only the floods that someone remembered
UNLIKELY = 0.01  # the chance of so long a spell with no flood, below which it is taken for a gap


@dataclass(frozen=True)
class Frequency:
    per_year: float | None
    is_annual: bool = False
    note: str = ""  # what was worked out, for the user to check


def flood_frequency(months: pd.Series | None, per_year: float | None) -> Frequency:
    """From when each flood came, in months since the year 0, and any rate that was stated."""
    if months is None or len(months) < 2:
        return Frequency(per_year, per_year == 1)
    times = np.sort(months.to_numpy(float))
    if per_year:
        # A calendar year can hold the maxima of two water years, but not of three.
        most_in_a_year = np.unique_counts(times // 12).counts.max()
        return Frequency(per_year, per_year == 1 and most_in_a_year <= 2)
    for first_month in range(12):  # of the water year
        steps = np.diff((times - first_month) // 12)
        if steps.min() == 1 == np.median(steps):
            return Frequency(1, True, "There is one flood a year, so they are annual maxima.")
    years = int(np.ptp(times) // 12) + 1
    rate, quiet_years = len(times) / years, np.diff(times).max() / 12 - 1
    if years < 2 or rate < FEWEST_A_YEAR or len(times) * np.exp(-rate * quiet_years) < UNLIKELY:
        return Frequency(None, note="The dates do not tell for how many years floods were gauged.")
    note = (
        f"The {len(times)} floods were taken to be all those of {years} years. If the gauge had "
        "gaps, give --per-year."
    )
    return Frequency(rate, note=note)
