"""Whether the files in results/STUDY answer for today's model, asked between two campaigns."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from overbank.campaign.case import Case, differing
from overbank.campaign.plan import RESULTS, Plan
from overbank.campaign.readings import STEPS, Readings, runs_users_code
from overbank.campaign.store import Store, read_stored
from overbank.campaign.study_plan import named_study, with_cases
from overbank.campaign.versions import changes, stored_cases
from overbank.config.load import CONFIG_FILE
from overbank.config.models import TableSpec
from overbank.config.study import Study
from overbank.errors import OverbankError
from overbank.files import digest, file_digest

BASIS = ".basis.json"  # in results/STUDY: what the files beside it were made from
OUTDATED = "outdated"  # in results/ and results/STUDY: the files that were set aside
_MOST_CAUSES = 10


def basis_of(study: Study, case: Case | None, coarse_case: Case | None) -> dict[str, Any]:
    """What decides the answer at a point, under the names that the user knows."""
    parts = {
        f"outputs.{name}": digest(output.model_dump(exclude={"unit"}, exclude_defaults=True))
        for name, output in study.outputs.items()
    }
    parts["fixed"] = digest(study.fixed)
    if isinstance(study.model, TableSpec):
        parts["the table of runs"] = file_digest(Path(study.model.file))
    if study.coarse and isinstance(study.coarse.model, TableSpec):
        parts["the table of coarse runs"] = file_digest(Path(study.coarse.model.file))
    coarse = {"coarse": coarse_case.name} if coarse_case else {}
    return {"case": case and case.name, **coarse, "parts": parts}


def stored_basis(study: str) -> dict[str, Any]:
    path = RESULTS / study / BASIS
    return read_stored(path) if path.exists() else {}


def changes_since_results(plan: Plan, name: str) -> list[str]:
    """What has changed in the study's model since its results were made."""
    before = stored_basis(name)
    if not any(path.is_file() for path in (RESULTS / name).glob("[!.]*")):
        return []
    study, case, coarse_case = with_cases(named_study(plan.config, name), plan.store)
    now = basis_of(study, case, coarse_case)
    old_case = before.get("case") or _case_of_table(name, plan.store)
    found = []
    if old_case and old_case != now["case"]:
        found = (case and case.changes_since(old_case)) or ["the model"]
    if (old_coarse := before.get("coarse")) and old_coarse != now.get("coarse"):
        edited = coarse_case.changes_since(old_coarse) if coarse_case else []
        found += [f"{part} of the coarse model" for part in edited] or ["the coarse model"]
    old_parts = before.get("parts", {})
    found += [part for part in differing(old_parts, now["parts"]) if part in old_parts]
    for step in (step for step in STEPS if runs_users_code(study, step)):
        read = changes(Readings(study, step).broken())
        found += [change.replace(f"{Path.cwd()}/", "") for change in read]
    return list(dict.fromkeys(found))[:_MOST_CAUSES]


def require_current(name: str, way_out: str) -> None:
    """In the study folder. `way_out` is how the caller asks for the old answer all the same."""
    basis = stored_basis(name)
    config = Path(basis.get("config", CONFIG_FILE))
    if not config.exists():  # results that were copied elsewhere have no model to differ from
        return
    overrides: Mapping[str, Any] = basis.get("overrides", {})
    try:
        plan = Plan(config, overrides)
        if name not in plan.config.studies:
            if not basis:  # it may be of another config, and does not say which
                return
            raise OverbankError(f"{config} no longer has this study.")
        found = changes_since_results(plan, name)
    except OverbankError as error:
        raise OverbankError(
            f"the results of '{name}' cannot be checked against today's model: {error} To use "
            f"them as they are, give {way_out}."
        ) from None
    if found:
        raise OverbankError(
            f"the results of '{name}' are those of an earlier model; changed since: "
            f"{', '.join(found)}. Run `snakemake` to bring them up to date, after `overbank reuse` "
            f"if the edit changes no result. To use the old ones all the same, give {way_out}."
        )


def _case_of_table(name: str, store: Store) -> str | None:
    """For results that have no basis: the folder of the store that holds their first run."""
    if not (table := RESULTS / name / "runs.csv").exists():
        return None
    with table.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        run = next(csv.DictReader(file), {}).get("run")
    holding = (
        case for case in stored_cases(store) if any(store.shelf(case).folder.glob(f"{run}.*"))
    )
    return next(holding, None) if run and run.isalnum() else None
