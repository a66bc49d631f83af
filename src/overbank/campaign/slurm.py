"""What we ask SLURM. Never sacct: it hangs where a cluster keeps no accounts."""

import getpass
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from overbank.errors import OverbankError
from overbank.files import digest

# squeue(1), JOB STATE CODES. A job in any other state may still run.
ENDED = frozenset(
    [
        "BOOT_FAIL",
        "CANCELLED",
        "COMPLETED",
        "DEADLINE",
        "FAILED",
        "NODE_FAIL",
        "OUT_OF_MEMORY",
        "PREEMPTED",
        "TIMEOUT",
    ]
)
JOB_LOGS = Path("logs/slurm")
_PATIENCE = 120


class SlurmUnreachable(OverbankError):
    pass


@dataclass(frozen=True)
class Job:
    id: str
    state: str
    name: str
    memory_mb: int  # for each core, or for the node where the job asked for that

    @property
    def alive(self) -> bool:
        return self.state not in ENDED


@dataclass(frozen=True)
class Partition:
    cores: int  # of its smallest node
    minutes: int | None
    memory_mb: int = 0  # likewise; 0 if unknown


def ask(*command: str, script: str = "") -> str:
    try:
        done = subprocess.run(
            command, input=script, capture_output=True, text=True, timeout=_PATIENCE
        )
    except FileNotFoundError:
        raise SlurmUnreachable(
            f"{command[0]} was not found. Use the SLURM profile on a cluster's login node, "
            "or run here with `snakemake --cores N`."
        ) from None
    except subprocess.TimeoutExpired:
        raise SlurmUnreachable(f"{command[0]} gave no answer. Try again later.") from None
    if done.returncode:
        raise SlurmUnreachable(done.stderr.strip() or f"{command[0]} failed")
    return done.stdout


def job_prefix() -> str:
    """Starts the name of each job of this study folder, so that they can be found again."""
    return f"overbank-{digest(str(Path.cwd().resolve()))[:8]}-"


def own_jobs() -> list[Job]:
    """This folder's jobs that SLURM still remembers."""
    prefix = job_prefix()
    return [job for job in _queue(f"--user={getpass.getuser()}") if job.name.startswith(prefix)]


def is_alive(job_id: str) -> bool:
    try:
        return any(job.alive for job in _queue(f"--jobs={job_id}"))
    except SlurmUnreachable as error:
        if "Invalid job id" in str(error):  # forgotten after MinJobAge
            return False
        raise


def wait_for_end(job_id: str) -> None:
    while is_alive(job_id):
        time.sleep(1)


def partition(name: str | None) -> Partition:
    rows = [line.split("|") for line in ask("sinfo", "-aeh", "--format=%P|%c|%l|%m").splitlines()]
    wanted = (name or "").split(",")
    found = [row for row in rows if row[0].rstrip("*") in wanted or (not name and "*" in row[0])]
    if not found:
        known = ", ".join(sorted({row[0].rstrip("*") for row in rows}))
        raise OverbankError(
            f"overbank-partition: SLURM has no {f'partition {name}' if name else 'default one'}. "
            f"Set one of these in the profile's config.yaml: {known}."
        )
    limits = [minutes for row in found if (minutes := _minutes(row[2]))]
    cores, memory = (min(int(row[column].rstrip("+")) for row in found) for column in (1, 3))
    return Partition(cores, min(limits, default=None), memory)


def _queue(selection: str) -> list[Job]:
    listing = ask(
        "squeue", "--all", "--noheader", "--states=all", selection, "--format=%i|%T|%m|%j"
    )
    rows = (line.split("|", 3) for line in listing.splitlines())
    return [Job(id_, state, name, _megabytes(memory)) for id_, state, memory, name in rows]


def _megabytes(text: str) -> int:
    found = re.fullmatch(r"([\d.]+)([MGT]?)", text)
    return round(float(found[1]) * 1024 ** "MGT".index(found[2] or "M")) if found else 0


def _minutes(text: str) -> int | None:
    """From sinfo's [days-][hours:]minutes:seconds; "infinite" gives None."""
    found = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d+", text)
    days, hours, minutes = (int(part or 0) for part in found.groups()) if found else (0, 0, 0)
    return (days * 24 + hours) * 60 + minutes or None
