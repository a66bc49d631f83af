"""`overbank reuse`: declare that an edit changes no result, and have that checked."""

from __future__ import annotations

import os
import shutil
from typing import TYPE_CHECKING, Annotated

import typer

from overbank.commands.terminal import DEFAULT_CONFIG, ConfigFile
from overbank.errors import OverbankError, located, nearest

if TYPE_CHECKING:
    from overbank.campaign.reuse import Difference, Trial

# Sites commonly stop a process on a login node after ten to thirty minutes of processor time.
LOGIN_NODE_CORE_SECONDS = 600


def reuse(
    study: Annotated[str | None, typer.Argument(help="By default, every study.")] = None,
    why: Annotated[str, typer.Option(help="Why the edit is harmless, for the provenance.")] = "",
    runs: Annotated[int, typer.Option(min=1, help="How many runs to repeat.")] = 3,
    tolerance: Annotated[
        float, typer.Option(min=0, help="The relative difference to put down to rounding.")
    ] = 0.0,
    earlier: Annotated[
        str | None,
        typer.Option(
            "--from",
            help="The (fine) model's folder in the store's runs/; by default the last used.",
        ),
    ] = None,
    cores: Annotated[int | None, typer.Option(min=1, help="Cores for the repeats, here.")] = None,
    ranks: Annotated[
        int | None, typer.Option(min=1, help="MPI ranks of each repeat; by default the study's.")
    ] = None,
    mpi: Annotated[
        str | None, typer.Option(help="The site's MPI launch command, with {ranks}.")
    ] = None,
    configfile: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Keep the runs from before a harmless edit, if a few repeats give the same outputs."""
    from overbank.campaign.plan import Plan
    from overbank.campaign.reuse import Trial, earlier_cases
    from overbank.campaign.versions import stored_cases
    from overbank.workflow.controller import require_no_controller

    if not tolerance < 1:
        raise OverbankError("--tolerance: give a share well below 1, such as 1e-6.")
    require_no_controller()
    planned = Plan(configfile)
    planned.check()
    if earlier and earlier not in (stored := stored_cases(planned.store)):
        raise OverbankError(f"--from: the store has no runs/{earlier}. {nearest(earlier, stored)}")
    refusals, tried = [], set()
    chosen = [planned.study(study)] if study else planned.studies
    meshes = [mesh.title for one in chosen for mesh in reversed(one.meshes)]
    for name in meshes:
        plan = next(part for part in planned.parts if part.title == name)
        own_ranks = plan.ranks(instead=ranks)
        cases = earlier_cases(planned, plan) if plan.case else []
        if earlier and plan.case and not plan.part:
            cases = [earlier, *cases] if earlier != plan.case.name else []
        if not (plan.case and plan.pending and cases):
            print(f"{name}: no earlier model has runs that it lacks.")
        elif plan.case.name not in tried:
            tried.add(plan.case.name)
            try:
                with located(name):
                    trial = Trial(planned, plan, cases[0], runs)
                    _repeat(trial, cores, own_ranks, mpi)
                    largest = trial.largest_difference()
                    if largest.size > tolerance:
                        raise OverbankError(_refusal(trial, largest, own_ranks, cases))
            except OverbankError as refusal:
                refusals.append(str(refusal))
                continue
            trial.declare(why, tolerance, largest)
            _announce(trial, largest)
            planned = Plan(configfile)
    if refusals:
        raise OverbankError("\n".join(refusals))


def _repeat(trial: Trial, cores: int | None, ranks: int, mpi: str | None) -> None:
    on_login_node = shutil.which("sbatch") and "SLURM_JOB_ID" not in os.environ
    if on_login_node and not cores and trial.core_seconds > LOGIN_NODE_CORE_SECONDS:
        raise OverbankError(
            f"the repeats would take {trial.core_seconds / 60:,.0f} core-minutes, and this may be "
            f"a login node. Submit them: sbatch --ntasks={ranks} --time=MINUTES --wrap 'overbank "
            "reuse ...'. Or give --cores, to run them here."
        )
    print(
        f"{trial.title}: changed: {', '.join(trial.changed[:10])}. "
        f"Repeating {len(trial.points)} of {len(trial.finished):,} runs.",
        flush=True,
    )
    trial.repeat(min(len(trial.points), max(1, (cores or 1) // ranks)), ranks, mpi)


def _refusal(trial: Trial, largest: Difference, ranks: int, cases: list[str]) -> str:
    point = ", ".join(f"{name}={value}" for name, value in trial.points[largest.run].items())
    by = f" by {largest.size:.2g} of its size" if largest.size < float("inf") else ""
    sentences = [
        f"{largest.output} differs{by} at {point}, so the earlier runs are not reused.",
        "The repeats are kept as runs of today's model.",
    ]
    if by:
        sentences.append("If that is rounding, allow it with --tolerance; no repeat runs twice.")
    if trial.earlier_ranks != {ranks}:
        sentences.append(
            f"The earlier runs had {max(trial.earlier_ranks)} ranks, which rounds otherwise."
        )
    if others := [case for case in cases if case != trial.earlier][:3]:
        sentences.append(f"Other earlier models, for --from: {', '.join(others)}.")
    return " ".join(sentences)


def _announce(trial: Trial, largest: Difference) -> None:
    agree = f"agree to {largest.size:.2g}" if largest.size else "are the same"
    print(
        f"{trial.title}: the outputs {agree}, so the {len(trial.finished):,} earlier runs "
        "are kept. After `snakemake`, the report records this."
    )
    if trial.failures:
        print(f"So are {len(trial.failures):,} failures; `overbank retry` tries them again.")
