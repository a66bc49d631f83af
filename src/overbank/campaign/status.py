"""How far a campaign has come."""

import contextlib
from collections.abc import Iterable, Set
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from overbank.campaign import ledger, slurm
from overbank.campaign.claims import Claims
from overbank.campaign.compute import Compute
from overbank.campaign.cost import Estimate, estimates, timing
from overbank.campaign.plan import Plan
from overbank.campaign.site import Site
from overbank.campaign.slurm import JOB_LOGS
from overbank.campaign.store import Shelf
from overbank.campaign.study_plan import StudyPlan
from overbank.models.base import Model
from overbank.models.outcomes import OutputRejected, accepted

Record = dict[str, Any]


@dataclass(frozen=True)
class Failure:
    run: str
    reason: str
    log: str
    inputs: dict[str, float | str]


@dataclass(frozen=True)
class StudyStatus:
    study: str
    runs: int
    done: int
    running: int
    waiting: int
    failed: int
    core_hours_spent: float
    core_hours_left: float | None
    failures: list[Failure]
    # The parts of those core-hours that SLURM bills for analysis jobs, which serve every mesh.
    analysis_core_hours_spent: float
    analysis_core_hours_left: float


@dataclass(frozen=True)
class Status:
    studies: list[StudyStatus]
    core_hours_spent: float  # a run that studies share counts once
    core_hours_billed: float  # for every job of this folder, those of earlier models too
    seconds_left: float | None  # at the present number of runs at once
    jobs: dict[str, str]  # SLURM's state of each live job
    obstacles: list[str]  # why some of them will never start


def campaign_status(plan: Plan) -> Status:
    claimed = Claims(plan.store.claims).owners().keys()
    plans = plan.parts
    records = {run: record for study in plans for run, record in _settled(study).items()}
    jobs = _live_jobs()
    entries = ledger.as_of_now(jobs)
    to_come = _to_be_billed(plans)
    studies = [
        _study_status(study, records, claimed, entries, to_come.get(study.title)) for study in plans
    ]
    running = len({run for study in plans for run in claimed & study.pending.keys()})
    left = sum(study.running + study.waiting for study in studies)
    seconds_left = None if left else 0.0
    if running and records:
        # Coarse runs say nothing of how long fine ones take.
        by_case = {s.case.name: found for s in plans if s.case and (found := _settled(s))}
        own = (by_case.get(s.case.name if s.case else "", records).values() for s in plans)
        seconds_left = sum(
            (study.running + study.waiting) * fmean(record["seconds"] for record in timed) / running
            for study, timed in zip(studies, own, strict=True)
        )
    states = {job.id: job.state for job in jobs}
    obstacles = list({job.reason: text for job in jobs if (text := job.obstacle)}.values())
    spent = _spent(records.values(), plans, entries)
    billed = sum(entry.core_hours for entry in entries)
    return Status(studies, spent, billed, seconds_left, states, obstacles)


def _to_be_billed(plans: list[StudyPlan]) -> dict[str, Estimate]:
    """For each study, if the last campaign here was on SLURM."""
    site = Site.last_used()
    return {found.study: found for found in estimates(plans, site)} if site else {}


def _spent(records: Iterable[Record], plans: list[StudyPlan], entries: list[ledger.Entry]) -> float:
    """The bill of these studies' jobs, and the core-hours of runs that were done in no such job."""
    today = {(plan.title, plan.case.name if plan.case else "") for plan in plans}
    own = [(entry, sum(tuple(pair) in today for pair in entry.serves)) for entry in entries]
    tickets = {entry.ticket for entry, served in own if served}
    billed = sum(entry.core_hours * served / len(entry.serves) for entry, served in own if served)
    return billed + _core_hours(record for record in records if record.get("job") not in tickets)


def _settled(plan: StudyPlan) -> dict[str, Record]:
    return {run: r for run, r in plan.records.items() if run not in plan.pending} | plan.failed


def failed_runs(plan: StudyPlan) -> dict[str, Record]:
    """With the stored runs whose values today's outputs reject, where no extraction is needed."""
    failed = dict(plan.failed)
    if plan.case and type(plan.case.model).extract is Model.extract:
        for run, record in plan.records.items():
            try:
                accepted(record["values"], plan.study.outputs, plan.study.is_coarse)
            except OutputRejected as rejection:
                failed[run] = record | {"reason": str(rejection), "inputs": plan.runs[run]}
    return failed


def _study_status(
    plan: StudyPlan,
    records: dict[str, Record],
    claimed: Set[str],
    entries: list[ledger.Entry],
    estimate: Estimate | None,
) -> StudyStatus:
    analysed = _spent([], [plan], [entry for entry in entries if not entry.is_of_runs])
    to_analyse = estimate.analysis_core_hours if estimate else 0
    if not plan.case:
        size = plan.design.size
        return StudyStatus(
            plan.title, size, size, 0, 0, 0, analysed, to_analyse, [], analysed, to_analyse
        )
    settled, failed = plan.runs.keys() - plan.pending.keys(), failed_runs(plan)
    own = [records[run] for run in settled]
    running = len(claimed & plan.pending.keys())
    left = len(plan.pending) + sum(round_.runs for round_ in plan.open_rounds)
    to_come = estimate.core_hours if estimate else None
    if to_come is None:
        in_runs = left * _core_hours(own) / len(own) if own else _expected(plan, left)
        to_come = None if in_runs is None else in_runs + to_analyse
    return StudyStatus(
        study=plan.title,
        runs=len(settled) + left,
        done=len(settled) - len(failed),
        running=running,
        waiting=left - running,
        failed=len(failed),
        core_hours_spent=_spent(own, [plan], entries),
        core_hours_left=to_come,
        failures=[
            Failure(run, failure["reason"], _log_of(plan.case.shelf, run), failure["inputs"])
            for run, failure in sorted(failed.items())
        ],
        analysis_core_hours_spent=analysed,
        analysis_core_hours_left=to_analyse,
    )


def _log_of(shelf: Shelf, run: str) -> str:
    """A run that was good when it ended has its log in its archive, or printed nothing."""
    return str(next(filter(Path.exists, (shelf.log(run), shelf.archive(run))), "none"))


def _expected(plan: StudyPlan, runs: int) -> float | None:
    """Core-hours of a study that has no run of its own to go by."""
    if not runs:
        return 0
    timed = timing(plan, Site(Compute()))
    return runs * timed.mean_seconds / 3600 if timed else None


def _core_hours(records: Iterable[Record]) -> float:
    return sum(record["seconds"] * record["ranks"] for record in records) / 3600


def _live_jobs() -> list[slurm.Job]:
    if JOB_LOGS.exists():
        with contextlib.suppress(slurm.SlurmUnreachable):
            return [job for job in slurm.own_jobs() if job.alive]
    return []
