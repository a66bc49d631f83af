"""Fit the emulators of the maxima at every node: the depth, or else the level and the speed."""

from functools import partial
from pathlib import Path

from overbank.analysis.runs import input_array
from overbank.config.maps import FieldMethod
from overbank.config.study import Study
from overbank.errors import located
from overbank.maps.depth import fit_map
from overbank.maps.hazard_fields import fit_level_and_speed
from overbank.maps.mesh_runs import MapFitter
from overbank.steps.field_runs import field_runs
from overbank.steps.progress import say
from overbank.steps.run_table import read_runs
from overbank.surrogates.kriging_surrogate import KrigingSurrogate


def run(study: Study, folder: Path, method: FieldMethod, wet_depth: float, threads: int) -> None:
    """The depth, which is also set against any checking runs."""
    surrogate = KrigingSurrogate.load(folder / "surrogate.nc")
    checks = read_runs(study, folder, role="check")
    fitter = _fitter(study, folder, surrogate, method, wet_depth, threads)
    fit_map(fitter, surrogate, checks["run"].tolist(), input_array(study, checks)).save(folder)


def run_level_and_speed(
    study: Study, folder: Path, method: FieldMethod, wet_depth: float, threads: int
) -> None:
    surrogate = KrigingSurrogate.load(folder / "surrogate.nc")
    fit_level_and_speed(_fitter(study, folder, surrogate, method, wet_depth, threads)).save(folder)


def _fitter(
    study: Study,
    folder: Path,
    surrogate: KrigingSurrogate,
    method: FieldMethod,
    wet_depth: float,
    threads: int,
) -> MapFitter:
    fine, coarse = field_runs(study, folder, surrogate, needs_mesh=True)
    with located(f"studies.{study.name}.maps"):
        return MapFitter(fine, method, wet_depth, threads, partial(say, study), coarse)
