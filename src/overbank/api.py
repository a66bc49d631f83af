"""The Python interface that users may rely on; docs/python.md describes it."""

import contextlib
from pathlib import Path

from overbank.analysis.indices import estimate_indices
from overbank.campaign.plan import Plan
from overbank.config.study import Study
from overbank.errors import OverbankError
from overbank.laws.joint import JointLaw
from overbank.surrogates.fit import fit_surrogate
from overbank.surrogates.model import Surrogate

__all__ = [
    "JointLaw",
    "OverbankError",
    "Study",
    "Surrogate",
    "estimate_indices",
    "fit_surrogate",
    "load_study",
]


def load_study(name: str, folder: Path | str = ".") -> Study:
    """One study of a study folder, checked, with its overrides applied and its ranges known."""
    with contextlib.chdir(folder):
        plan = Plan()
        plan.check()
        return plan.study(name).study
