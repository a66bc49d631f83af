"""Snakemake's jobs as SLURM jobs.

Unlike the stock plugin, this submits the command of one of our rules as it is, so that no Snakefile
is parsed on the nodes; adopts jobs that are still alive; leaves them running when Snakemake stops;
and retries according to the cause. All calls to SLURM come from the thread that watches the jobs.
"""

import asyncio
import contextlib
import signal
import threading
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor

from overbank.campaign import ledger, slurm
from overbank.campaign.manifest import Manifest, manifest_path
from overbank.errors import OverbankError
from overbank.files import digest
from overbank.workflow import refusals
from overbank.workflow.endings import exit_status, tail_of
from overbank.workflow.own_job import OwnJob
from overbank.workflow.pace import Pace
from overbank.workflow.submission import await_files, fit_together
from overbank.workflow.submitter import Submitter
from overbank.workflow.tries import Tries

_LOOK_SECONDS = 1  # between looks at the jobs' logs, which cost SLURM nothing
_LAST_BYTES = 5000


class Executor(RemoteExecutor):
    def __init__(self, workflow: Any, logger: Any) -> None:
        self._new_jobs = threading.Event()  # before the base class starts its thread
        super().__init__(workflow, logger)

    def __post_init__(self) -> None:
        workflow: Any = self.workflow
        self.campaign = workflow.overbank
        self.campaign.begin()  # if no rule of ours is among the jobs
        self.site = self.campaign.site
        checks = workflow.remote_execution_settings
        seconds = max(checks.seconds_between_status_checks, 1 / checks.max_status_checks_per_second)
        rate = workflow.scheduling_settings.max_jobs_per_timespan
        self.pace = Pace(seconds, rate.max_jobs, rate.timespan, slurm.calls)
        studies = [part.study for part in self.campaign.plan.parts]
        self.own_job = OwnJob(max(self.site.for_study(study).ranks for study in studies))
        self.told: set[str] = set()
        self.submitter = Submitter(self.site, self.logger.warning)
        self.unanswered: set[str] = set()  # sbatch fell silent: these may be in the queue or not
        self.inherited = {job.name: job for job in self.campaign.stages.batches.live_jobs}
        self.outdated = self._cancel_earlier_analyses()
        if self.own_job.id and self.site.partition_named(self.site.analysis_partition).whole_cpus:
            self.logger.warning(
                "Snakemake's own job may be billed a whole node while it only waits. Name a shared "
                "partition in overbank-analysis-partition, or run Snakemake on the login node."
            )

    def run_jobs(self, jobs: list[Any]) -> None:
        # Snakemake's own handler waits for all jobs to end, and one may never start.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        super().run_jobs(jobs)
        self._new_jobs.set()

    def run_job(self, job: Any) -> None:
        for file in (*job.output, *job.log):
            Path(file).parent.mkdir(parents=True, exist_ok=True)
        try:
            tries = self._tries_of(job)
        except OverbankError as error:
            self.report_job_error(SubmittedJobInfo(job), msg=f"{error} ")
            return
        info = SubmittedJobInfo(job, aux={"tries": tries})
        if tries.manifest and (alive := self.inherited.pop(tries.request.name, None)):
            self._adopt(info, alive)
        self.report_job_submission(info)

    async def check_active_jobs(
        self, active_jobs: list[SubmittedJobInfo]
    ) -> AsyncIterator[SubmittedJobInfo]:
        if not active_jobs:
            return
        statuses = [_exit_status(info) for info in active_jobs]
        is_urgent = bool(self.outdated or self.unanswered) or statuses != [None] * len(statuses)
        jobs = self._poll(active_jobs) if self.pace.may_poll(is_urgent) else None
        active = [
            info
            for info, status in zip(active_jobs, statuses, strict=True)
            if self._goes_on(info, status, jobs)
        ]
        for info in self._submit_waiting(sorted(active, key=lambda info: -info.job.priority)):
            yield info

    async def sleep(self) -> None:
        until = time.monotonic() + _LOOK_SECONDS
        while self.wait and time.monotonic() < until and not self._new_jobs.is_set():
            await asyncio.sleep(0.1)
        self._new_jobs.clear()

    def cancel_jobs(self, active_jobs: list[SubmittedJobInfo]) -> None:
        self.logger.warning(
            "Submitted jobs go on. The same command resumes the campaign and adopts them; "
            "`overbank cancel` stops them."
        )

    def _warn_once(self, subject: str, text: str) -> None:
        if subject not in self.told:
            self.told.add(subject)
            self.logger.warning(text)

    def _tries_of(self, job: Any) -> Tries:
        # Only now, since Snakemake imports this module whenever it starts.
        from overbank.workflow import rules, script
        from overbank.workflow.resources import request_of

        is_ours = not job.is_group() and rules.is_ours(job.rule)
        wildcards = {} if job.is_group() else dict(job.wildcards.items())
        batch = wildcards.get("batch") if is_ours else None
        name = batch or f"{job.name}-{digest([str(file) for file in job.output])[:8]}"
        if is_ours:
            inputs = map(str, [manifest_path(batch)] if batch else job.input)
            waiting = await_files(inputs, self.workflow.execution_settings.latency_wait)
            line = job.shellcmd or f"{rules.PYTHON} {script.arguments_of(job)}"
            command = f"{waiting}\n{line}"
        else:  # a user's rule may need all that Snakemake does for one: scripts, Conda, modules
            command = self.format_job_exec(job)
        request = request_of(job, slurm.job_prefix() + name, command, self.site, bool(batch))
        manifest = Manifest.load(batch) if batch else None
        study = manifest.study if manifest else wildcards.get("study", "")
        case = self.campaign.plan.study(study).case if study in self.campaign.studies else None
        serves = [study, manifest.case if manifest else case.name if case else ""]
        # As a module's, the rules of runs may go by other names.
        rule = ("pilot" if manifest.pilot else "simulate") if manifest else job.name
        return Tries(request, manifest, self.site.compute.attempts, rule, serves)

    def _cancel_earlier_analyses(self) -> set[str]:
        """They may have read older inputs, so Snakemake would not accept what they write."""
        entries = filter(None, map(ledger.entry_of, self.inherited.values()))
        ids = {entry.id for entry in entries if entry.id and not entry.is_of_runs}
        if ids:
            with contextlib.suppress(slurm.SlurmUnreachable):
                slurm.ask("scancel", *ids)
        return ids

    def _adopt(self, info: SubmittedJobInfo, job: slurm.Job) -> None:
        if entry := ledger.entry_of(job):
            _tries(info).entry, info.external_jobid, entry.id = entry, job.id, job.id
            self.logger.info(f"Adopted SLURM job {job.id}, which is still alive.")

    def _poll(self, active: list[SubmittedJobInfo]) -> list[slurm.Job] | None:
        try:
            jobs = slurm.users_jobs()
        except slurm.SlurmUnreachable as error:
            self.logger.warning(f"SLURM did not answer; asking again later: {error}")
            return None
        alive = {job.name: job for job in jobs if job.alive}
        self.outdated &= {job.id for job in alive.values()}
        for info in active:
            name = _tries(info).request.name
            if name in self.unanswered and name in alive and _tries(info).manifest:
                self._adopt(info, alive[name])
        self.unanswered.clear()
        ledger.note_all(jobs, self.own_job.id)
        try:
            self.own_job.require_room(jobs)
        except OverbankError as error:
            raise WorkflowError(str(error)) from None
        return jobs

    def _goes_on(
        self, info: SubmittedJobInfo, status: int | None, jobs: list[slurm.Job] | None
    ) -> bool:
        """Settle a job that has ended. `jobs` is None if SLURM was not asked this time."""
        tries = _tries(info)
        if not (entry := tries.entry):
            is_pilot = tries.manifest and tries.manifest.pilot
            return bool(tries.runs_left or is_pilot) or self._succeed(info)
        job = next(filter(entry.is_job, jobs or ()), None)
        if job and job.obstacle and not self.submitter.shorten(tries, job):
            self._warn_once(job.reason, job.obstacle)
        # A log tells of success, but only SLURM tells what a pilot was given.
        must_ask = tries.rule == "pilot" and not entry.cpus
        has_succeeded = status == 0 and not (jobs is None and must_ask)
        has_ended = jobs is not None and not (job and job.alive)
        if not has_succeeded and (not has_ended or tries.is_waiting_for_orphans(job)):
            return True
        try:
            if tries.settle(job, self.submitter.partition_of(tries.request)):
                return self._succeed(info)
        except OverbankError as error:
            self.report_job_error(info, msg=str(error))
            return False
        self.logger.warning(f"SLURM job {entry.id} ended with {tries.cause}; trying again.")
        return True

    def _succeed(self, info: SubmittedJobInfo) -> bool:
        for marker in info.job.output if _tries(info).manifest else ():
            Path(marker).touch()
        self.report_job_success(info)
        return False

    def _submit_waiting(self, active: list[SubmittedJobInfo]) -> list[SubmittedJobInfo]:
        """All but those that SLURM refuses for good."""
        waiting = [
            info
            for info in active
            if not _tries(info).entry
            and _tries(info).request.name not in self.unanswered
            and (_tries(info).manifest or not self.outdated)
        ]
        live = len({held.ticket for info in active if (held := _tries(info).entry)})
        while waiting and self.wait and self.pace.may_submit(live):
            group, partition = [waiting[0]], self.submitter.partition_of(_tries(waiting[0]).request)
            for info in waiting[1:]:
                if fit_together([_tries(each).request for each in (*group, info)], partition):
                    group.append(info)
            waiting = [info for info in waiting if info not in group]
            try:
                entry = self.submitter.submit(list(map(_tries, group)))
            except slurm.SlurmUnreachable as error:
                if self._defer(str(error), _tries(group[0]).request.name, live):
                    break
                for info in group:
                    self.report_job_error(info, msg=f"{error}\n{refusals.cure(str(error))}")
                    active.remove(info)
            else:
                live, self.own_job.refusal = live + 1, ""
                self.pace.submitted(live)
                self.logger.info(f"Submitted SLURM job {entry.id} (log: {entry.log}).")
                for info in group:
                    info.external_jobid = entry.id
        return active

    def _defer(self, refusal: str, name: str, live: int) -> bool:
        if not refusals.will_pass(refusal):
            return False
        by_a_limit = bool(refusals.SUBMIT_LIMIT.search(refusal))
        if not by_a_limit:
            self.unanswered.add(name)
        self.own_job.refusal = refusal
        self.pace.deferred(live, by_a_limit)
        self._warn_once("deferral", f"SLURM takes no job now; we will try later: {refusal}")
        return True


def _tries(info: SubmittedJobInfo) -> Tries:
    return (info.aux or {})["tries"]


def _exit_status(info: SubmittedJobInfo) -> int | None:
    tries = _tries(info)
    return exit_status(tail_of(tries.entry.log, _LAST_BYTES), tries.step) if tries.entry else None
