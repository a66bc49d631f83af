"""Small hazard studies whose return levels are known in closed form."""

import numpy as np
import pandas as pd
from analysed import results_of
from analysis_cases import study_of

from overbank.tables import read_result

PERIODS = [100, 10_000]
GUMBEL = {"law": "gumbel", "location": 800, "scale": 200, "range": [300, 6000]}
WIDE_NORMAL = {"law": "normal", "mean": 0, "sd": 1, "range": [-7, 7]}


def hazard_study(inputs, outputs=("y",), events=None, dependence=(), **analysis):
    return study_of(
        inputs,
        outputs=outputs if isinstance(outputs, dict) else {name: {} for name in outputs},
        events=events or {},
        dependence=list(dependence),
        analysis={"floods_per_year": 1, "return_periods": PERIODS} | analysis,
    )


def tables_of(folder, study, model, runs=20, steps=("hazard",)):
    """A reader of the study's tables, under the dependent law where they have both."""
    folder.mkdir(exist_ok=True)
    last = ["design_floods"] if "hazard" in steps else []
    results_of(folder, study, model, runs, *steps, *last)

    def read(name):
        table = read_result(folder / f"{name}.csv", ["caution"]).fillna({"caution": ""})
        return table.query("law == 'dependent'") if "law" in table else table

    return read


def gumbel_level(period, location=800, scale=200, rate=1):
    return location - scale * np.log(-np.log1p(-1 / (rate * np.asarray(period, float))))


def write_draws(path, rows=1000, **columns):
    """Each column is (best fit, standard error); a double underscore stands for the point."""
    rng = np.random.default_rng(1)
    table = {
        name.replace("__", "."): np.r_[best, best + error * rng.standard_normal(rows)]
        for name, (best, error) in columns.items()
    }
    pd.DataFrame(table).to_csv(path, index=False)
    return str(path)
