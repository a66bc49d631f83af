"""The indices again by two classical estimators, as a check on indices.csv."""

from pathlib import Path

import numpy as np
import pandas as pd

from overbank.analysis.reference import given_data_first_order, random_permutation_shapley
from overbank.config.study import Study
from overbank.laws.joint import JointLaw
from overbank.steps.analysed import for_both_laws
from overbank.surrogates.model import Surrogate
from overbank.tables import write_table

ROWS = 2**17
COLUMNS = "output law index method input value"


def run(study: Study, folder: Path) -> None:
    surrogate = Surrogate.load(folder / "surrogate.nc")

    def function(x: np.ndarray) -> np.ndarray:
        return surrogate.respond(x)[0]

    def estimate(law: JointLaw) -> dict[tuple[str, str], np.ndarray]:
        x = law.sample(ROWS, study.seed)
        return {
            ("first", "given_data"): given_data_first_order(x, function(x)),
            ("shapley", "permutations"): random_permutation_shapley(function, law, study.seed),
        }

    rows = [
        (output, law, index, method, name, values[study.varying.index(name), k])
        for law, found in for_both_laws(study, "reference indices", estimate).items()
        for k, output in enumerate(surrogate.outputs)
        for (index, method), values in found.items()
        for name in study.varying_as_written
    ]
    write_table(pd.DataFrame(rows, columns=COLUMNS.split()), folder / "reference_indices.csv")
