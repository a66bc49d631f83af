"""What results/provenance.json says, except the runs, which are known only at the end."""

import platform
from importlib.metadata import version
from typing import Any

from overbank.campaign.plan import Plan
from overbank.campaign.readings import STEPS, runs_users_code
from overbank.campaign.study_plan import StudyPlan
from overbank.campaign.versions import declarations_on
from overbank.workflow.settings import own_code

FORMAT = 1
_PACKAGES = ("overbank", "snakemake", "numpy", "scipy", "pandas", "pyvinecopulib", "scikit-learn")


def provenance_so_far(plan: Plan) -> dict[str, Any]:
    versions = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
    for study in plan.parts:
        versions |= study.case.model.versions() if study.case else {}
    versions["overbank's code"] = own_code()
    return {
        "format": FORMAT,
        "config": plan.config.model_dump(mode="json", exclude_unset=True),
        "versions": versions,
        "studies": {study.study.name: _study(study) for study in plan.studies},
    }


def _study(plan: StudyPlan) -> dict[str, Any]:
    coarse = {"coarse": _study(plan.coarse)} if plan.coarse else {}
    if not (case := plan.case):
        return {"case": {}, **coarse}
    steps = [step for step in STEPS if not plan.part and runs_users_code(plan.study, step)]
    return {
        "case": case.fingerprint,
        "declarations": declarations_on(case.store, case.name),
        # For the step, which puts the facts themselves in its place.
        "facts": {
            "store": plan.study.store,
            "version": case.version.model_dump(mode="json"),
            "steps": steps,
        },
        **coarse,
    }
