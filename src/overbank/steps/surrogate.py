"""Fit a study's surrogate, and write how well it predicts runs that it has not seen."""

from pathlib import Path

import pandas as pd

from overbank.config.study import Study
from overbank.steps.run_table import input_array, read_runs
from overbank.surrogates.fit import fit_surrogate
from overbank.tables import write_table


def run(study: Study, folder: Path) -> None:
    runs = read_runs(study, folder)
    x = input_array(study, runs)
    s = fit_surrogate(
        x, runs, study.outputs, study.ranges, study.choices, study.surrogate, study.seed
    )
    s.save(folder / "surrogate.nc")
    rows, scores = [], []
    for i, name in enumerate(s.outputs):
        mean, variance = s.kriging.leave_one_out()
        e = mean[:, i] - runs[name]
        rows.append(
            pd.DataFrame(
                dict(
                    run=runs["run"],
                    output=name,
                    method="loo",
                    simulated=runs[name],
                    predicted=mean[:, i],
                    sd=(variance * s.kriging.scales[i]) ** 0.5,
                )
            )
        )
        scores.append(
            dict(
                output=name,
                method="loo",
                rmse=(e**2).mean() ** 0.5,
                mae=e.abs().mean(),
                q2=s.q2[name],
            )
        )
    write_table(pd.concat(rows), folder / "predictions.csv")
    write_table(pd.DataFrame(scores), folder / "validation.csv")
