"""What the coarse runs added, how the two models differ, and where the next core-hour should go.

The errors are those of k-fold validation on the fine runs. The differences are between twins: a
fine and a coarse run at the same point. The gains follow from equation 1 of `design/fidelity.py`.
"""

import numpy as np
import pandas as pd

from overbank.analysis.runs import input_array, select_runs
from overbank.config.references import COST_COLUMN
from overbank.config.study import Study
from overbank.design.fidelity import losses_of
from overbank.surrogates.fidelity.levels import NO_TWIN, coarse_outputs, twins_of
from overbank.surrogates.fidelity.predictor import FusedPredictor
from overbank.surrogates.fit import MOST_RUNS
from overbank.surrogates.kriging_surrogate import KrigingSurrogate

COLUMNS = [
    *("output", "unit", "fine_runs", "coarse_runs", "weight"),
    *("q2", "q2_fine_alone", "rmse", "rmse_fine_alone"),
    *("twins", "mean_gap", "sd_gap", "largest_gap", "other_regime"),
    *("from_coarse", "cost_ratio", "gain_ratio", "next"),
]


def compare_meshes(
    study: Study, surrogate: KrigingSurrogate, every_fine: pd.DataFrame, every_coarse: pd.DataFrame
) -> pd.DataFrame:
    """The table of coarse.csv: a row for each output and regime output. docs/coarse.md has it."""
    fine, coarse = select_runs(every_fine), select_runs(every_coarse)
    unit_fine, unit_coarse = (surrogate.space.unit(input_array(study, t)) for t in (fine, coarse))
    nearest = twins_of(unit_fine, unit_coarse)
    paired = nearest != NO_TWIN
    twins = fine[paired].reset_index(drop=True), coarse.iloc[nearest[paired]].reset_index(drop=True)
    shared = coarse_outputs(study.outputs, coarse)
    differs = {n: (twins[0][n] != twins[1][n]).to_numpy() for n in surrogate.labels if n in shared}

    predictor = surrogate.predictor
    alone = predictor.fine.surrogate if isinstance(predictor, FusedPredictor) else surrogate
    shares, cost_ratio = _coarse_shares(study, surrogate), _cost(fine) / _cost(coarse)
    rows = []
    for name in [*surrogate.outputs, *surrogate.labels]:
        row: dict[str, object] = {
            "output": name,
            "unit": study.outputs[name].unit,
            "fine_runs": len(fine),
            "coarse_runs": len(coarse) if name in shared else 0,
            "weight": surrogate.coarse_weights.get(name, 0.0),
            "q2": surrogate.q2[name],
            "q2_fine_alone": alone.q2[name],
            "twins": int(paired.sum()) if name in shared else 0,
            "from_coarse": shares.get(name, 0.0),
            "cost_ratio": cost_ratio,
        }
        if name in surrogate.outputs:
            spread = fine[name].std(ddof=0)
            row["rmse"] = spread * np.sqrt(1 - surrogate.q2[name])
            row["rmse_fine_alone"] = spread * np.sqrt(1 - alone.q2[name])
        if name in surrogate.outputs and row["twins"]:
            gaps = twins[1][name] - twins[0][name]
            row |= {"mean_gap": gaps.mean(), "sd_gap": gaps.std()}
            row["largest_gap"] = gaps[gaps.abs().idxmax()]
        if told := [
            each for other, each in differs.items() if name == other or name not in differs
        ]:
            row["other_regime"] = int(np.any(told, axis=0).sum())
        rows.append(row | _advice(shares.get(name, 0.0), len(fine), len(coarse), cost_ratio))
    return pd.DataFrame(rows, columns=COLUMNS)


def _coarse_shares(study: Study, surrogate: KrigingSurrogate) -> dict[str, float]:
    """By output, the share of its error, where the design aims, that coarse runs can remove."""
    if not isinstance(surrogate.predictor, FusedPredictor):
        return {}
    losses = losses_of(study, surrogate, study.seed)
    coarse, whole = losses.coarse.sum(axis=0), (losses.fine + losses.coarse).sum(axis=0) + 1e-300
    # The loss from wrong regimes is that of all the outputs together, and each takes its part.
    part = 1 / max(len(surrogate.outputs), 1)
    shares = (coarse[:-1] + part * coarse[-1]) / (whole[:-1] + part * whole[-1])
    of_regimes = dict.fromkeys(surrogate.labels, float(coarse[-1] / whole[-1]))
    return dict(zip(surrogate.outputs, shares.tolist(), strict=True)) | of_regimes


def _cost(runs: pd.DataFrame) -> float:
    """The mean core-seconds of a run; NaN for a table, whose runs cannot be added to."""
    seconds = pd.to_numeric(runs[COST_COLUMN]).mean() if COST_COLUMN in runs else np.nan
    return float(seconds) if seconds > 0 else np.nan


def _advice(share: float, fine: int, coarse: int, cost_ratio: float) -> dict[str, object]:
    """What a core-hour gains in coarse runs over what it gains in fine ones, and which to run."""
    gain_ratio = cost_ratio * (share / (coarse + 1)) / (max(1 - share, 1e-9) / (fine + 1))
    if coarse >= MOST_RUNS:
        gain_ratio = 0.0
    return {"gain_ratio": gain_ratio, "next": "coarse" if gain_ratio > 1 else "fine"}
