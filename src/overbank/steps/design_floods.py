"""Each design flood beside its direct run, and the return levels as those runs leave them."""

import math
from pathlib import Path

from overbank.campaign.collect import stored_rows
from overbank.campaign.design_floods import most_runs, points_of, points_to_run, read_aimed
from overbank.config.study import Study
from overbank.files import digest
from overbank.steps.hazard import verify
from overbank.steps.progress import say
from overbank.tables import write_table


def run(study: Study, folder: Path) -> None:
    aimed = read_aimed(study, folder)
    points = points_to_run(study, aimed)
    rows = stored_rows(study, {"design flood": points}) if points else ()
    outcomes = dict(zip(map(digest, points), rows, strict=True))
    not_run = {"reason": _why_not_run(study)}
    found = [outcomes.get(digest(point), not_run) for point in points_of(study, aimed)]
    simulated = [row.get(name, math.nan) for row, name in zip(found, aimed["output"], strict=True)]
    aimed.insert(aimed.columns.get_loc("aimed") + 1, "simulated", simulated)
    aimed["run"] = [row.get("run", "") for row in found]
    aimed["reason"] = [
        f"the run failed: {row['reason']}" if row.get("status") == "failed" else row["reason"]
        for row in found
    ]
    write_table(aimed, folder / "design_floods.csv")
    verify(aimed, folder)
    if failed := sum(row["status"] == "failed" for row in outcomes.values()):
        say(
            study,
            f"warning: {failed} of {len(points)} runs of design floods failed. design_floods.csv "
            "says why, and `overbank retry` tries them again.",
        )


def _why_not_run(study: Study) -> str:
    if not study.case:
        return "not run: a table model cannot make new runs"
    return f"not run: `design_flood_runs` allows {most_runs(study)} runs"
