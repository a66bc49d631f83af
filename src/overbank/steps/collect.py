"""runs.csv and coarse_runs.csv, from what the store keeps of each run."""

from functools import partial
from pathlib import Path
from typing import Any

from overbank.campaign.case import staged_model
from overbank.campaign.cost import collected_path
from overbank.campaign.readings import Readings, runs_users_code
from overbank.campaign.run_list import read_run_list
from overbank.config.study import Study
from overbank.files import write_json
from overbank.steps.progress import say
from overbank.tables import write_table


def run(study: Study, folder: Path, run_list: str) -> None:
    listed, _ = read_run_list(Path(run_list))
    tabulate = partial(listed.table, study)
    if runs_users_code(study, "collect"):
        model: Any = staged_model(study)
        model.mesh()  # finds the solver now, as what that reads is no part of an output
        table = Readings(study, "collect").call(tabulate, Path(study.store))
    else:
        table = tabulate()
    write_table(table, folder / "runs.csv")
    write_json(collected_path(study.name), listed.summary)


def run_coarse(study: Study, folder: Path, run_list: str) -> None:
    """Output functions are not traced again: the rule follows runs.csv, which they remake."""
    _, listed = read_run_list(Path(run_list))
    assert listed
    table = listed.table(study.coarse_study())
    if lacking := [name for name in study.outputs if name in table and table[name].isna().all()]:
        say(study, f"no coarse run gives {', '.join(lacking)}: only the fine runs serve there.")
    write_table(table, folder / "coarse_runs.csv")
    write_json(collected_path(study.name, is_coarse=True), listed.summary)
