"""Whether a study may be analysed despite its failed runs."""

from pathlib import Path

import pandas as pd

from overbank.config.coarse import HOW_TO_MEND_COARSE
from overbank.config.study import Study
from overbank.errors import OverbankError
from overbank.tables import read_result


def require_enough_runs(study: Study, folder: Path) -> None:
    for table in [*folder.glob("coarse_runs.csv"), folder / "runs.csv"]:
        runs = read_result(table, text=["run", "reason"])
        runs = runs[runs["role"] == "design"]
        require_few_failures(study, runs, len(runs), is_coarse=table.name != "runs.csv")


def require_few_failures(
    study: Study, runs: pd.DataFrame, planned: int, is_coarse: bool = False
) -> None:
    """Failures are seldom random: leaving out many would bias every result."""
    reasons = runs.loc[runs["status"] == "failed", "reason"]
    if len(reasons) > study.max_failed * planned:
        causes = reasons.value_counts().head(3)
        what, cure = (
            ("coarse runs", HOW_TO_MEND_COARSE) if is_coarse else ("runs", "Mend the model")
        )
        raise OverbankError(
            f"studies.{study.name}: {len(reasons)} of {planned} {what} failed, more than the "
            f"{100 * study.max_failed:g}% (`max_failed`) that can be left out without biasing the "
            "results.\n"
            + "".join(f"  {count} × {reason}\n" for reason, count in causes.items())
            + f"`overbank status` shows where they lie, and their logs. {cure}, narrow an input's "
            "`range`, or try them again with `overbank retry`."
        )
