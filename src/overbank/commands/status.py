import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from datetime import timedelta
from typing import TYPE_CHECKING

from overbank.commands.terminal import DEFAULT_CONFIG, AsJson, ConfigFile, print_table

if TYPE_CHECKING:
    from overbank.campaign.status import StudyStatus

_FAILURES_SHOWN = 20


def status(as_json: AsJson = False, configfile: ConfigFile = DEFAULT_CONFIG) -> None:
    """Show what is done, running, waiting and failed, with each failure's cause and log."""
    from overbank.campaign.outdated import changes_since_results
    from overbank.campaign.plan import Plan
    from overbank.campaign.status import campaign_status

    plan = Plan(configfile)
    now = campaign_status(plan)
    outdated = {
        name: found for name in plan.config.studies if (found := changes_since_results(plan, name))
    }
    if as_json:
        print(json.dumps(asdict(now) | {"outdated": outdated}, indent=1))
        return
    print_table(
        ("study", "done", "running", "waiting", "failed", "core-hours", "to come"),
        [row for study in now.studies for row in _rows(study)],
    )
    for name, changed in outdated.items():
        print(f"results/{name} is out of date; changed since: {', '.join(changed)}.")
    if now.core_hours_billed:
        print(f"SLURM has billed {now.core_hours_billed:,.4g} core-hours for this folder's jobs.")
    if now.seconds_left:
        print(f"About {timedelta(seconds=round(now.seconds_left))} left at the present pace.")
    if now.jobs:
        states = Counter(now.jobs.values())
        print("SLURM jobs:", ", ".join(f"{n} {state.lower()}" for state, n in states.items()))
    for obstacle in now.obstacles:
        print(obstacle)
    failures = [(study.study, failure) for study in now.studies for failure in study.failures]
    for study, failure in failures[:_FAILURES_SHOWN]:
        point = ", ".join(f"{name}={value}" for name, value in failure.inputs.items())
        print(f"\n{study}: {failure.reason}\n  at {point}\n  log: {failure.log}")
    if len(failures) > _FAILURES_SHOWN:
        print(f"\n`--json` lists all {len(failures):,} failures.")
    if failures:
        print("\nAfter `overbank retry`, Snakemake tries the failed runs again.")


def _rows(study: "StudyStatus") -> Iterator[tuple[object, ...]]:
    """Analysis jobs have a line of their own, so that a mesh's line tells what its runs cost."""
    analysed, to_analyse = study.analysis_core_hours_spent, study.analysis_core_hours_left
    left = None if study.core_hours_left is None else study.core_hours_left - to_analyse
    counts = study.done, study.running, study.waiting, study.failed
    yield study.study, *counts, study.core_hours_spent - analysed, left
    if analysed or to_analyse:
        yield f"{study.study} (analysis)", *[""] * len(counts), analysed, to_analyse
