"""What we ask SLURM. Never sacct: it hangs where a cluster keeps no accounts."""

import os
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
# Defaults for people at a terminal: they would hide our jobs, multiply them, or split their logs.
_MISLEADING = re.compile(r"S(QUEUE|INFO|CANCEL)_.*|SBATCH_(WAIT|ARRAY_INX|ERROR|OPEN_MODE)")
_OF_THE_CLUSTER = re.compile(r"SLURM_(CONF|CONF_SERVER|CLUSTERS|JWT|MPI_TYPE)")
# Reasons to be pending that no wait will end, and what to do. See squeue(1), JOB REASON CODES.
_DEAD_ENDS = {
    r"PartitionTimeLimit|(QOS|Association)TimeLimit|.*Max(WallDuration|\w+Minutes)PerJob.*": (
        "it asks for more time than a job may have. Lower overbank-minutes (or "
        "overbank-analysis-minutes), or choose a longer partition or QOS"
    ),
    r".*MaxMem\w*Per(Job|Node|CPU)|MaxMemPerLimit": (
        "it asks for more memory than a job may have. Lower overbank-memory-mb (or "
        "overbank-analysis-memory-mb)"
    ),
    r"Partition(NodeLimit|Config|M..Nodes)|BadConstraints|QOSMin.*|.*Max\w+Per(Job|Node)(Limit)?": (
        "its size does not suit the partition or QOS. Change overbank-ranks, overbank-job-cores "
        "or overbank-partition"
    ),
    r"Invalid(Account|QOS)|(Account|QOS)NotAllowed|.*Grp(?!\w*Run)\w+Minutes(Limit)?": (
        "its account or QOS is not allowed here, or has too few hours left. Check "
        "overbank-account and overbank-sbatch"
    ),
    r"Partition(Down|Inactive)": "its partition is closed. Wait, or change overbank-partition",
    r"JobHeld.*|.*held.*": "it is held. `scontrol release` frees it, if the site agrees",
}


class SlurmUnreachable(OverbankError):
    pass


@dataclass(frozen=True)
class Job:
    id: str
    state: str
    name: str
    memory_mb: int  # for each core, or for the node where the job asked for that
    reason: str = ""  # why it waits

    @property
    def alive(self) -> bool:
        return self.state not in ENDED

    @property
    def obstacle(self) -> str | None:
        """Why SLURM keeps it in the queue and will not start it, if that is so."""
        for reason, cure in _DEAD_ENDS.items() if self.state == "PENDING" else ():
            if re.fullmatch(reason, self.reason):
                return (
                    f"SLURM job {self.id} cannot start ({self.reason}): {cure}. New settings count "
                    "once you stop Snakemake and run `overbank cancel`."
                )
        return None


@dataclass(frozen=True)
class Partition:
    cores: int  # of its smallest node, less those held
    minutes: int | None
    memory_mb: int = 0  # likewise; 0 if unknown
    whole_nodes: bool = False  # a job pays for every core of its nodes
    held_cores: int = 0  # of its only node, by the job that we run in


def ask(*command: str, script: str = "") -> str:
    try:
        done = subprocess.run(
            command,
            input=script,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PATIENCE,
            env=_environment(),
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


def _environment() -> dict[str, str]:
    environment = {k: v for k, v in os.environ.items() if not _MISLEADING.fullmatch(k)}
    if "SLURM_JOB_ID" in environment:  # our own allocation must not pass on to the jobs we submit
        for name in [name for name in environment if name.startswith("SLURM_")]:
            if not _OF_THE_CLUSTER.fullmatch(name):
                del environment[name]
    if cluster := environment.pop("SBATCH_CLUSTERS", None):  # look where sbatch sends jobs
        environment.setdefault("SLURM_CLUSTERS", cluster)
    return environment


def job_prefix() -> str:
    """Starts the name of each job of this study folder, so that they can be found again."""
    return f"overbank-{digest(str(Path.cwd().resolve()))[:8]}-"


def own_jobs() -> list[Job]:
    """This folder's jobs that SLURM still remembers."""
    prefix = job_prefix()
    return [job for job in _queue(f"--user={os.getuid()}") if job.name.startswith(prefix)]


def find(job_id: str) -> Job | None:
    """None for a job that SLURM has forgotten, hides from this user, or never had."""
    try:
        return next(iter(_queue(f"--jobs={job_id}")), None)
    except SlurmUnreachable as error:
        if "Invalid job id" in str(error):
            return None
        raise


def wait_for_end(job_id: str) -> None:
    while (job := find(job_id)) and job.alive:
        time.sleep(1)


def partition(name: str | None) -> Partition:
    name = name or os.environ.get("SBATCH_PARTITION")
    rows = _table("sinfo", "--exact", columns="%P|%c|%l|%m|%h|%N")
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
    whole_nodes = all(row[4] == "EXCLUSIVE" for row in found)
    held = 0
    # With no other node to go to, a job that wanted our share would wait for us, and we for it.
    if {row[5] for row in found} == {os.environ.get("SLURMD_NODENAME")}:
        held = int(os.environ.get("SLURM_CPUS_ON_NODE", 1))
        memory = max(0, memory - int(os.environ.get("SLURM_MEM_PER_NODE", 0)))
    return Partition(max(0, cores - held), min(limits, default=None), memory, whole_nodes, held)


def _queue(selection: str) -> list[Job]:
    rows = _table("squeue", "--federation", "--states=all", selection, columns="%i|%T|%m|%r|%j")
    # In a federation, a job is also listed as REVOKED by each cluster that did not get it.
    rows.sort(key=lambda row: row[1] != "REVOKED")
    jobs = {id_: Job(id_, state, name, _megabytes(mb), why) for id_, state, mb, why, name in rows}
    return list(jobs.values())


def _table(*command: str, columns: str) -> list[list[str]]:
    """Without the line that names the cluster, which comes when SLURM_CLUSTERS is set."""
    lines = ask(*command, "--all", "--noheader", f"--format={columns}").splitlines()
    bars = columns.count("|")
    return [line.split("|", bars) for line in lines if line.count("|") >= bars]


def _megabytes(text: str) -> int:
    found = re.fullmatch(r"([\d.]+)([MGT]?)", text)
    return round(float(found[1]) * 1024 ** "MGT".index(found[2] or "M")) if found else 0


def _minutes(text: str) -> int | None:
    """From sinfo's [days-][hours:]minutes:seconds; "infinite" gives None."""
    found = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d+", text)
    days, hours, minutes = (int(part or 0) for part in found.groups()) if found else (0, 0, 0)
    return (days * 24 + hours) * 60 + minutes or None
