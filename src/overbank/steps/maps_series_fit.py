"""Fit the emulator of the series in time."""

from functools import partial
from pathlib import Path

from overbank.config.maps import FieldMethod
from overbank.config.study import Study
from overbank.maps.series import fit_series
from overbank.steps.field_runs import field_runs
from overbank.steps.progress import say
from overbank.surrogates.kriging_surrogate import KrigingSurrogate


def run(study: Study, folder: Path, method: FieldMethod, wet_depth: float) -> None:
    surrogate = KrigingSurrogate.load(folder / "surrogate.nc")
    fine, coarse = field_runs(study, folder, surrogate, needs_mesh=False)
    fit_series(fine, study.outputs, method, wet_depth, partial(say, study), coarse).save(folder)
