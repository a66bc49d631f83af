import json
import subprocess
import sys
from dataclasses import asdict
from typing import Annotated, Any

import typer

from overbank.commands.terminal import DEFAULT_CONFIG, AsJson, ConfigFile, print_table
from overbank.errors import OverbankError

_COUNTS = ("to_do", "reused", "failed", "jobs", "core_hours", "disk_bytes")
_PARTS = ("run_core_hours", "analysis_core_hours")


def plan(
    profile: Annotated[
        str | None, typer.Option(help="Plan for this Snakemake profile, such as slurm_profile.")
    ] = None,
    cores: Annotated[int | None, typer.Option(help="Plan for this many local cores.")] = None,
    pilot: Annotated[
        bool, typer.Option("--pilot", help="First do one run of each new case, to time it.")
    ] = False,
    as_json: AsJson = False,
    configfile: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Show the runs to do and to reuse, the jobs, core-hours and disk, and why anything reruns."""
    from overbank.campaign.bill import advice
    from overbank.campaign.cost import estimates
    from overbank.campaign.offers import offers
    from overbank.campaign.plan import Plan
    from overbank.workflow.sites import site_of_arguments

    arguments = ["--profile", profile] if profile else ["--cores", str(cores or "all")]
    planned = Plan(configfile)
    planned.check()
    if pilot:
        command = [sys.executable, "-m", "snakemake", "pilots", "--configfile", str(configfile)]
        if subprocess.run([*command, *arguments], stdout=sys.stderr).returncode:
            raise OverbankError("the pilot did not pass; its cause is given above.")
        planned = Plan(configfile)
    site = site_of_arguments(arguments)
    studies: list[dict[str, Any]] = [
        asdict(estimate) | {"offers": offers(plan)}
        for plan, estimate in zip(planned.parts, estimates(planned.parts, site), strict=True)
    ]
    total = {
        key: None if None in (values := [study[key] for study in studies]) else sum(values)
        for key in (*_COUNTS, *_PARTS)
    }
    budget = planned.config.budget.core_hours
    over = sum(study["core_hours"] or 0 for study in studies) > budget
    if as_json:
        report = {"studies": studies, **total, "budget_core_hours": budget, "over_budget": over}
        print(json.dumps(report, indent=1))
        return
    print_table(
        ("study", "runs to do", "reused", "failed", "jobs", "core-hours", "disk, MB"),
        map(_row, [*studies, {"study": "total"} | total]),
    )
    for study in studies:
        for reason in study["reasons"] + study["offers"]:
            print(f"{study['study']}: {reason}.")
    for source in sorted({study["timed_by"] for study in studies} - {None}):
        print(f"Timed by {source}.")
    if site.on_slurm and total["core_hours"]:
        print(
            f"Core-hours are those billed: {total['run_core_hours']:,.3g} in runs, about "
            f"{total['analysis_core_hours']:,.3g} for analysis jobs, and the rest for idle cores."
        )
        for line in advice(planned.parts, site):
            print(line)
    if any(study["timed_runs"] == 1 for study in studies):
        print("Only one run is timed so far. Floods far from that one may take much longer.")
    if untimed := ", ".join(study["study"] for study in studies if study["core_hours"] is None):
        print(f"No run is timed yet for {untimed}: `overbank plan --pilot` does one, and keeps it.")
    if over:
        print(f"This is above the budget of {budget:,g} core-hours, so Snakemake would stop.")


def _row(study: dict[str, Any]) -> list[object]:
    megabytes = study["disk_bytes"] and study["disk_bytes"] / 1e6
    return [study["study"], *(study[key] for key in _COUNTS[:-1]), megabytes]
