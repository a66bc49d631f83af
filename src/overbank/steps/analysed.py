"""What the steps that analyse a surrogate share."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from overbank.analysis.support import Support
from overbank.config.study import Study
from overbank.laws.joint import JointLaw, both_laws
from overbank.steps.progress import say
from overbank.steps.run_table import input_array, read_runs
from overbank.surrogates.model import Surrogate

T = TypeVar("T")


def for_both_laws(study: Study, what: str, work: Callable[[JointLaw], T]) -> dict[str, T]:
    """The work is done once if nothing is dependent."""
    done: dict[JointLaw, T] = {}
    laws = both_laws(study)
    for name, law in laws.items():
        if law not in done:
            say(study, f"{what}, {name} inputs")
            done[law] = work(law)
    return {name: done[law] for name, law in laws.items()}


def support_of(study: Study, folder: Path, surrogate: Surrogate, law: JointLaw) -> Support:
    succeeded, failed = (
        input_array(study, read_runs(study, folder, status=status)) for status in ("ok", "failed")
    )
    return Support(surrogate, law, succeeded, failed, study.analysis.min_q2, study.seed)
