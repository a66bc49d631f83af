"""Write what a study's coarse runs added to its surrogate."""

from pathlib import Path

from overbank.analysis.coarse import compare_meshes
from overbank.config.study import Study
from overbank.steps.run_table import read_coarse_runs, read_every_run
from overbank.surrogates.kriging_surrogate import KrigingSurrogate
from overbank.tables import write_table


def run(study: Study, folder: Path) -> None:
    surrogate = KrigingSurrogate.load(folder / "surrogate.nc")
    fine, coarse = read_every_run(study, folder), read_coarse_runs(study, folder)
    assert coarse is not None
    write_table(compare_meshes(study, surrogate, fine, coarse), folder / "coarse.csv")
