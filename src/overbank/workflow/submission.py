"""One job's request to SLURM, and how it grows when the job runs out of time or memory."""

import re
import shlex
import signal
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from overbank.campaign import slurm
from overbank.campaign.compute import Compute
from overbank.campaign.manifest import INTERRUPTED

# What slurmstepd writes in a job's log, by version and by how the site enforces memory.
_OUT_OF_MEMORY = re.compile(r"oom.kill|exceeded (job )?memory limit|out of memory", re.IGNORECASE)
_OUT_OF_TIME = re.compile(r"DUE TO TIME LIMIT")
_LAST_WORDS = re.compile(r"^overbank: exit status (\d+)$", re.MULTILINE)
_MEMORY_WHEN_UNKNOWN_MB = 2000


@dataclass(frozen=True)
class Request:
    name: str
    command: str
    tasks: int
    cpus_per_task: int
    minutes: int
    memory_mb: int | None  # per core

    def submit(self, compute: Compute, partition: slurm.Partition) -> str:
        slurm.JOB_LOGS.mkdir(parents=True, exist_ok=True)
        options = {
            "job-name": self.name,
            "output": slurm.JOB_LOGS / "%j.log",
            "ntasks": self.tasks,
            "nodes": 1 if self.tasks <= partition.cores else None,
            "cpus-per-task": self.cpus_per_task,
            "time": min(self.minutes, partition.minutes or self.minutes),
            "mem-per-cpu": self.memory_mb,
            "partition": compute.partition,
            "account": compute.account,
        }
        arguments = [f"--{key}={value}" for key, value in options.items() if value]
        # A requeue beside our own retry, or an old job of this name, would run beside this one.
        arguments += ["--no-requeue", "--dependency=singleton", "--export=ALL", "--parsable"]
        script = (
            f"#!/bin/bash\nexport OVERBANK_JOB_CORES={self.cpus_per_task}\n"
            "export SLURM_KILL_BAD_EXIT=1\n"  # or ranks wait for a dead one until the time limit
            f"(set -euo pipefail; {self.command})\n"
            'status=$?; echo "overbank: exit status $status"; exit $status\n'
        )
        answer = slurm.ask("sbatch", *arguments, *shlex.split(compute.sbatch or ""), script=script)
        return answer.strip().splitlines()[-1].partition(";")[0]

    def grown(self, cause: str, job: slurm.Job | None, partition: slurm.Partition) -> "Request":
        if cause == "TIMEOUT":
            return replace(self, minutes=2 * self.minutes)
        if cause != "OUT_OF_MEMORY":
            return self
        node = partition.memory_mb or sys.maxsize
        tasks, lanes = min(self.tasks, partition.cores), self.cpus_per_task
        had = self.memory_mb or (job and job.memory_mb) or _MEMORY_WHEN_UNKNOWN_MB
        if had * tasks * lanes > node:  # squeue gave the node's memory, not a core's
            had //= tasks * lanes
        # Where a node has no more to give, fewer runs share it.
        memory = min(2 * had, node // tasks)
        return replace(self, memory_mb=memory, cpus_per_task=min(lanes, node // tasks // memory))


def await_files(files: Iterable[str], seconds: int) -> str:
    """Bash that waits for a node to see what another has just written, as Snakemake's jobs do."""
    return (
        f"for file in {shlex.join(files)}; do\n"
        f"  until [[ -e $file ]] || ((SECONDS >= {seconds})); do\n"
        '    ls "$(dirname "$file")" >/dev/null 2>&1 || true; sleep 1\n'
        "  done\n"
        "done"
    )


def log_of(job_id: str) -> Path:
    return slurm.JOB_LOGS / f"{job_id}.log"


def cause_of_end(job_id: str, job: slurm.Job | None) -> str:
    """COMPLETED; FAILED if another try would end the same way; or else what stopped it.

    The log speaks for a job that SLURM has already forgotten.
    """
    if job and job.state in ("COMPLETED", "TIMEOUT", "OUT_OF_MEMORY"):
        return job.state
    log = log_of(job_id).read_text(errors="replace") if log_of(job_id).exists() else ""
    status = int(found[1]) if (found := _LAST_WORDS.search(log)) else None
    if status == 0:
        return "COMPLETED"
    if _OUT_OF_TIME.search(log):
        return "TIMEOUT"
    if job and job.state not in ("FAILED", "CANCELLED"):
        return job.state
    if _OUT_OF_MEMORY.search(log):
        return "OUT_OF_MEMORY"
    if (job and job.state == "CANCELLED") or "CANCELLED AT" in log:
        return "CANCELLED"
    if status == 128 + signal.SIGKILL or "stopped by SIGKILL" in log:
        return "OUT_OF_MEMORY"  # the kernel's killer, where no cgroup reports it
    return "INTERRUPTED" if status in (None, INTERRUPTED) or (status or 0) > 128 else "FAILED"
