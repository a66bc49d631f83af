"""Set each return level against the direct runs of its design floods.

No fit has seen those runs, and they lie just where the level is decided. So one that gives quite
another value shows the surrogate to be wrong there, whatever its own tests said.
"""

import pandas as pd

from overbank.analysis.hazard.levels import material_error
from overbank.analysis.support import join_cautions

KEYS = ["output", "return_period"]
REFUTED = "a direct run of its design flood gave"


def verified(levels: pd.DataFrame, curves: pd.DataFrame, floods: pd.DataFrame) -> pd.DataFrame:
    """The `levels`, with a caution wherever a run refutes one.

    The tables are like hazard.csv, hazard_curve.csv and design_floods.csv. The floods are those of
    the dependent law, but the other law's levels rest on the same surrogate, and share the caution.
    """
    stated = levels[levels["law"] == "dependent"].set_index(KEYS)
    curve_of = curves[curves["law"] == "dependent"].groupby("output")["value"]
    refuted: dict[tuple[str, float], str] = {}
    for output, period, simulated in floods[[*KEYS, "simulated"]].dropna().to_numpy():
        level = stated.loc[output, period]
        allowed = material_error(curve_of.get_group(output).to_numpy(), level["value"])
        is_outside = not level["low"] <= simulated <= level["high"]
        if is_outside and abs(simulated - level["value"]) > allowed:
            refuted.setdefault((output, period), f"{REFUTED} {simulated:.6g}")
    cautions = [
        join_cautions(caution, refuted.get((output, period), ""))
        for output, period, caution in levels[[*KEYS, "caution"]].to_numpy()
    ]
    return _with_cautions(levels, cautions)


def verified_means(means: pd.DataFrame, levels: pd.DataFrame) -> pd.DataFrame:
    """The yearly `means`, with a caution for each output of which `verified` refuted a level."""
    refuted = levels.loc[levels["caution"].str.contains(REFUTED), "output"]
    said = "a direct run refutes one of its return levels"
    cautions = [
        join_cautions(caution, is_refuted and said)
        for caution, is_refuted in zip(means["caution"], means["output"].isin(refuted), strict=True)
    ]
    return _with_cautions(means, cautions)


def _with_cautions(table: pd.DataFrame, cautions: list[str]) -> pd.DataFrame:
    return table.assign(caution=cautions, reliable=[not caution for caution in cautions])
