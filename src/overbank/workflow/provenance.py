"""What results/provenance.json says, except the runs, which are known only at the end."""

import platform
from importlib.metadata import version
from typing import Any

from overbank.campaign.plan import Plan

FORMAT = 1
_PACKAGES = ("overbank", "snakemake", "numpy", "scipy", "pandas", "pyvinecopulib", "scikit-learn")


def provenance_so_far(plan: Plan) -> dict[str, Any]:
    versions = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
    for study in plan.studies:
        versions |= study.case.model.versions() if study.case else {}
    return {
        "format": FORMAT,
        "config": plan.config.model_dump(mode="json", exclude_unset=True),
        "versions": versions,
        "studies": {
            study.study.name: {"case": study.case.fingerprint if study.case else {}}
            for study in plan.studies
        },
    }
