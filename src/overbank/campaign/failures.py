"""Whether a study may be analysed despite its failed runs."""

from pathlib import Path

import pandas as pd

from overbank.config.study import Study
from overbank.errors import OverbankError
from overbank.tables import read_result


def require_enough_runs(study: Study, folder: Path) -> None:
    runs = read_result(folder / "runs.csv", text=["run", "reason"])
    runs = runs[runs["role"] == "design"]
    require_few_failures(study, runs, len(runs))


def require_few_failures(study: Study, runs: pd.DataFrame, planned: int) -> None:
    """Failures are seldom random: leaving out many would bias every result."""
    reasons = runs.loc[runs["status"] == "failed", "reason"]
    if len(reasons) > study.max_failed * planned:
        causes = reasons.value_counts().head(3)
        raise OverbankError(
            f"studies.{study.name}: {len(reasons)} of {planned} runs failed, more than the "
            f"{100 * study.max_failed:g}% (`max_failed`) that can be left out without biasing the "
            "results.\n"
            + "".join(f"  {count} × {reason}\n" for reason, count in causes.items())
            + "`overbank status` shows where they lie, and their logs. Mend "
            "the model, narrow an input's `range`, or try them again with `overbank retry`."
        )
