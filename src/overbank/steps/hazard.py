"""Hazard curves and design floods, the inputs that decide them, and differences between studies."""

from functools import partial
from pathlib import Path

import pandas as pd
import xarray as xr

from overbank.analysis.hazard.curve import Hazard, analyse_hazard
from overbank.analysis.hazard.design_floods import design_floods
from overbank.analysis.hazard.differences import differences
from overbank.analysis.hazard.ranking import rank_inputs
from overbank.analysis.hazard.verification import verified, verified_means
from overbank.config.study import Study
from overbank.files import atomic
from overbank.steps.analysed import read_surrogate, write_tables
from overbank.steps.progress import say
from overbank.surrogates.kriging_surrogate import KrigingSurrogate
from overbank.tables import read_result, write_table

DRAWS_FORMAT = 1


def run(study: Study, folder: Path) -> None:
    surrogate, evidence = read_surrogate(study, folder)
    found = analyse_hazard(study, surrogate, evidence, partial(say, study))
    say(study, "design floods")
    tables = dict(found.tables)
    # These become hazard.csv and yearly_means.csv once the design floods have been run.
    levels = tables["aimed_levels"] = tables.pop("hazard")
    tables["aimed_means"] = tables.pop("yearly_means")
    write_tables(tables | {"aimed_floods": design_floods(study, surrogate, levels)}, folder)
    about = {"format_version": DRAWS_FORMAT, "interval": study.analysis.interval}
    with atomic(folder / "hazard_draws.nc") as draft:
        found.draws.assign_attrs(about).to_netcdf(draft)


def verify(floods: pd.DataFrame, folder: Path) -> None:
    """Write the levels and the means as the direct runs of these design `floods` leave them."""
    levels = verified(_read(folder, "aimed_levels"), _read(folder, "hazard_curve"), floods)
    means = verified_means(_read(folder, "aimed_means"), levels)
    write_tables({"hazard": levels, "yearly_means": means}, folder)


def rank(study: Study, folder: Path) -> None:
    surrogate = KrigingSurrogate.load(folder / "surrogate.nc")
    table = rank_inputs(study, surrogate, _read(folder, "hazard"), partial(say, study))
    write_table(table, folder / "hazard_importance.csv")


def compare(folders: list[Path], target: Path) -> None:
    studies = {
        folder.name: Hazard(
            {name: _read(folder, name) for name in ("hazard", "yearly_means")},
            xr.load_dataset(folder / "hazard_draws.nc"),
        )
        for folder in folders
    }
    write_table(differences(studies, studies[folders[0].name].draws.attrs["interval"]), target)


def _read(folder: Path, name: str) -> pd.DataFrame:
    return read_result(folder / f"{name}.csv", text=["output", "unit", "caution"])
