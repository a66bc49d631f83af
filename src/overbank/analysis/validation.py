"""The surrogate of a table of runs, and how well it predicts runs that it has not seen.

Each run is predicted by a surrogate fitted without it (`loo`) or without its whole fold (`kfold`).
Checking runs (`check`) are never fitted; they may only widen the surrogate's deviations. Coarse
runs help the fit, but all these runs are those of the fine model.
"""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from overbank.analysis.runs import input_array, select_runs
from overbank.config.study import Study
from overbank.surrogates.fidelity.fit import CoarseRuns, fit_with_coarse
from overbank.surrogates.fit import Training, surrogate_kind
from overbank.surrogates.kriging_surrogate import KrigingSurrogate
from overbank.surrogates.space import Space
from overbank.surrogates.validation import scores

PREDICTIONS = ["run", "output", "method", "simulated", "predicted", "sd"]
VALIDATION = ["output", "method", "rmse", "mae", "q2"]


@dataclass(frozen=True)
class ValidatedSurrogate:
    surrogate: KrigingSurrogate
    predictions: pd.DataFrame  # a row for each output, method and run
    validation: pd.DataFrame  # a row for each output and method


def coarse_runs(study: Study, every_coarse: pd.DataFrame | None) -> CoarseRuns | None:
    """The table of coarse_runs.csv, if there is one, as a fit takes it."""
    if every_coarse is None:
        return None
    good, failed = (select_runs(every_coarse, status=status) for status in ("ok", "failed"))
    return CoarseRuns(input_array(study, good), good, input_array(study, failed))


def fit_and_validate(
    study: Study,
    every_run: pd.DataFrame,
    progress: Callable[[str], None],
    every_coarse: pd.DataFrame | None = None,
) -> ValidatedSurrogate:
    runs, checks = select_runs(every_run), select_runs(every_run, role="check")
    space = Space(study.ranges, study.choices, study.fixed)
    x = input_array(study, runs)
    kind, coarse = surrogate_kind(study), coarse_runs(study, every_coarse)
    training = Training(x, runs, study.outputs, space, kind, study.seed)
    fit = fit_with_coarse(training, study.outputs, coarse, kind, study.seed, progress)
    surrogate = fit.surrogate
    compared = {method: (runs, *moments) for method, moments in fit.predictions.items()}
    if len(checks):
        x = input_array(study, checks)
        surrogate = surrogate.widened_by(x, checks[surrogate.outputs].to_numpy(float))
        compared["check"] = (checks, *surrogate.predict(x))

    predictions, validation = [], []
    for column, name in enumerate(surrogate.outputs):
        for method, (table, means, sds) in compared.items():
            simulated, predicted = table[name].to_numpy(float), means[:, column]
            cells = [table["run"], name, method, simulated, predicted, sds[:, column]]
            predictions.append(pd.DataFrame(dict(zip(PREDICTIONS, cells, strict=True))))
            validation.append({"output": name, "method": method, **scores(simulated, predicted)})
    nothing = pd.DataFrame(columns=PREDICTIONS)
    return ValidatedSurrogate(
        surrogate,
        pd.concat(predictions or [nothing], ignore_index=True),
        pd.DataFrame(validation, columns=VALIDATION),
    )
