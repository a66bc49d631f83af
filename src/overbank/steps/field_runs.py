"""The fine and coarse runs of a study, as the emulators of maps and series take them."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from overbank.analysis.runs import input_array, select_runs
from overbank.campaign.fields import StoredFields
from overbank.config.study import Study
from overbank.maps.coarse.fit import SAME_POINT
from overbank.maps.runs import StudyRuns
from overbank.steps.run_table import read_coarse_runs, read_runs
from overbank.surrogates.kriging_surrogate import KrigingSurrogate


def field_runs(
    study: Study, folder: Path, surrogate: KrigingSurrogate, needs_mesh: bool
) -> tuple[StudyRuns, StudyRuns | None]:
    """There are no coarse ones if they are a table, or lack the mesh that is needed."""
    runs, every_coarse = read_runs(study, folder), read_coarse_runs(study, folder)
    fine = StudyRuns.of(surrogate, StoredFields(study), input_array(study, runs), runs)
    if every_coarse is None or not (study.coarse and study.coarse.case):
        return fine, None
    source, table = StoredFields(study.coarse_study()), select_runs(every_coarse)
    if table.empty or (needs_mesh and not source.has_mesh):
        return fine, None
    # The twins of the fine runs go first, so that they stay if the runs are too many to fit.
    x = input_array(study, table)
    distances = KDTree(fine.design.unit).query(surrogate.space.unit(x))[0]
    order = np.argsort(distances >= SAME_POINT, kind="stable")
    return fine, StudyRuns.of(surrogate, source, x[order], table.iloc[order])
