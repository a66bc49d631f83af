"""The Python interface that users may rely on; docs/python.md describes it."""

import contextlib
from pathlib import Path

from overbank.campaign.plan import Plan
from overbank.config.study import Study


def load_study(name: str, folder: Path | str = ".") -> Study:
    """One study of a study folder, checked, with its overrides applied and its ranges known."""
    with contextlib.chdir(folder):
        return Plan().study(name).study
