"""A real one-node SLURM of our own, which listens on loopback only."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin"
PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")


def why_unavailable():
    if missing := [name for name in PROGRAMS if not shutil.which(name, path=SEARCH_PATH)]:
        return f"needs {', '.join(missing)} (Debian: slurmctld, slurmd, slurm-client, munge)"
    return "starting slurmd needs root" if os.geteuid() else None


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return value


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


def live_jobs(states="PENDING,RUNNING,COMPLETING"):
    return slurm("squeue", "--noheader", f"--states={states}", "--format=%i").split()


@contextlib.contextmanager
def private_cluster(cores=16, **settings):
    """Sets SLURM_CONF while it lasts, and yields the folder that holds jobs.log."""
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "slurm.conf").write_text(_configuration(folder, cores, settings))
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
        stack.callback(os.environ.pop, "SLURM_CONF")

        def start(program, *arguments):
            log = stack.enter_context((folder / f"{program}.log").open("w"))
            command = [shutil.which(program, path=SEARCH_PATH), *arguments]
            daemon = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            stack.callback(daemon.terminate)

        files = (
            ("key-file", "munge.key"),
            ("socket", "munge"),
            ("pid-file", "p"),
            ("seed-file", "s"),
        )
        start("munged", "--foreground", "--force", *(f"--{k}={folder / v}" for k, v in files))
        wait_until((folder / "munge").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: slurm("sinfo", "--noheader", "--format=%t").strip() == "idle")
        stack.callback(wait_until, lambda: not live_jobs())
        stack.callback(slurm, "scancel", "--user=root")
        yield folder


def _configuration(folder, cores, settings):
    host = socket.gethostname().partition(".")[0]
    for name in ("state", "spool"):
        (folder / name).mkdir()
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        ports = a.getsockname()[1], b.getsockname()[1]
    settings = {
        "ClusterName": "tests",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmctldPort": ports[0],
        "SlurmdPort": ports[1],
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "SlurmUser": "root",
        "AuthInfo": f"socket={folder / 'munge'}",
        "StateSaveLocation": folder / "state",
        "SlurmdSpoolDir": folder / "spool",
        "SlurmctldPidFile": folder / "slurmctld.pid",
        "SlurmdPidFile": folder / "slurmd.pid",
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_Core",
        "SlurmdParameters": "config_overrides",
        "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
        "JobCompType": "jobcomp/filetxt",
        "JobCompLoc": folder / "jobs.log",
        "ReturnToService": 2,
        "MinJobAge": 3600,
        "KillWait": 2,
        "MailProg": "/bin/true",
        **settings,
        "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs={cores} RealMemory=256000",
        "PartitionName": "main Nodes=ALL Default=YES MaxTime=INFINITE State=UP",
    }
    return "".join(f"{key}={value}\n" for key, value in settings.items())
