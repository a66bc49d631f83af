import os
import sys
from typing import Annotated

import typer

from overbank.commands.terminal import DEFAULT_CONFIG, ConfigFile


def retry(
    study: Annotated[str | None, typer.Argument(help="By default, every study.")] = None,
    profile: Annotated[
        str | None, typer.Option(help="Run them now, with this Snakemake profile.")
    ] = None,
    cores: Annotated[int | None, typer.Option(help="Run them now, on this many cores.")] = None,
    configfile: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Try failed runs again: now with --cores or --profile, or else at Snakemake's next start."""
    from overbank.campaign.plan import Plan
    from overbank.campaign.sharing import writing_in
    from overbank.campaign.status import failed_runs
    from overbank.workflow.controller import require_no_controller

    require_no_controller()
    planned = Plan(configfile)
    plans = planned.study(study).parts if study else planned.parts
    failed = {run: plan.case for plan in plans if plan.case for run in failed_runs(plan)}
    with writing_in(planned.store.root):
        for run, case in failed.items():
            case.shelf.forget_failure(run)
    print(f"Failed runs to try again: {len(failed):,}.", flush=True)
    if profile or cores:
        where = ["--profile", profile] if profile else ["--cores", str(cores)]
        snakemake = [sys.executable, "-m", "snakemake", "--configfile", str(configfile), *where]
        os.execv(sys.executable, snakemake)
