"""The codes with which the US Geological Survey qualifies an annual peak (`peak_cd`)."""

import pandas as pd

# A historic or opportunistic peak was recorded because it was large. Counted as one year among
# the gauged ones, it would make such floods look far more frequent than they are.
LEFT_OUT = {
    "7": "historic, from outside the gauged years",
    "O": "opportunistic, from outside the gauged years",
    "3": "due to a dam failure",
}
DOUBTFUL = {
    "1": "daily means, which are lower than true peaks",
    "4": "less than the value given",
    "8": "greater than the value given",
    "6": "affected by regulation or diversion",
    "C": "affected by changes to the catchment or channel",
}


def systematic_peaks(peaks: pd.DataFrame, codes: pd.Series) -> tuple[pd.DataFrame, list[str]]:
    """The peaks that make a fair sample of years, and warnings about the others."""
    kept, warnings = pd.Series(True, peaks.index), []
    for code, meaning in (LEFT_OUT | DOUBTFUL).items():
        coded = kept & codes.str.contains(code, case=False, na=False) & peaks.notna().any(axis=1)
        if not coded.any():
            continue
        which = f"Peaks with code {code} ({coded.sum()}) are {meaning}."
        if code in LEFT_OUT:
            kept &= ~coded
            largest = peaks.loc[coded].iloc[:, 0].max()
            cure = " To use them, list them in a file for --history." if code == "7" else ""
            warnings.append(f"{which} They were left out; the largest is {largest:g}.{cure}")
        else:
            warnings.append(f"{which} They were fitted as they stand.")
    return peaks[kept], warnings
