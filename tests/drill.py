"""A campaign on SLURM that is killed, cancelled and timed out at random moments."""

import contextlib
import os
import random
import signal
import time
from collections import Counter
from pathlib import Path

from cluster import live_jobs, slurm, wait_until
from support import ROOT
from toy import Toy

# Holds a lock while it runs, which the kernel frees at its death: a second copy would find it held.
MODEL = """\
import fcntl, pathlib, time
from overbank.campaign.store import run_name

def evaluate(x):
    staged = pathlib.Path(__file__).parents[1]
    case = staged.name.partition(".")[0]
    run = run_name(case, {"a": x["a"], "b": x["b"]})
    with open(f"{x['starts']}.{run}", "w") as lock, open(x["starts"], "a", 1) as starts:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            print("twice", run, file=starts)
        if (staged.parents[1] / "runs" / case / f"{run}.json").exists():
            print("repeated", run, file=starts)
        print("start", run, file=starts)
        time.sleep(x["sleep"])
    return {"y": x["a"] + 2 * x["b"] ** 2}
"""
PROFILE = ("--profile", ROOT / "slurm_profile")
_SIGNALS = {"kill -9": signal.SIGKILL, "Ctrl-C": signal.SIGINT, "hang-up": signal.SIGHUP}
KINDS = (*_SIGNALS, "cancel", "kill a job", "time-out", "lose the node")


def disturbed_campaign(folder: Path, faults: int, runs: int, seed: int, kinds=KINDS):
    """The study after its faults and a last, undisturbed command; and the faults by kind."""
    toy = Toy(folder, runs=runs, files={"model.py": MODEL}, sleep=0.5)
    toy.save()
    options = [*PROFILE, "--overbank-job-cores", 2, "--overbank-batch-size", runs // 4, "--jobs", 2]
    chance, done, snakemake = random.Random(seed), Counter(), None
    order = [kinds[index % len(kinds)] for index in range(faults)]
    chance.shuffle(order)
    with (folder / "snakemake.log").open("w") as log:
        while order and not (toy.folder / "results/main/runs.csv").exists():
            if not snakemake or snakemake.poll() is not None:
                snakemake = toy.start("runs", *options, log=log)
            time.sleep(chance.uniform(0.2, 3))
            if jobs := live_jobs("RUNNING"):
                _strike(order[0], snakemake, chance.choice(jobs))
                done[order.pop(0)] += 1
        snakemake.kill()
        snakemake.wait()
    toy.snakemake("runs", *options)
    return toy, done


def undisturbed_table(toy):
    """runs.csv of the same study, run here into an empty store."""
    toy.config["store"] = "undisturbed"
    toy.snakemake("runs", "--cores", 50)
    return (toy.folder / "results/main/runs.csv").read_text()


def misdeeds(toy):
    """Runs that executed twice at once, or started again after they were stored."""
    assert {line.split()[1] for line in toy.starts()} == set(toy.runs()["run"])
    return [line for line in toy.starts() if not line.startswith("start")]


def _strike(kind, snakemake, job):
    if kind in _SIGNALS:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(snakemake.pid, _SIGNALS[kind])
        snakemake.wait(60)
    elif kind == "cancel":
        slurm("scancel", job)
    elif kind == "kill a job":
        slurm("scancel", "--full", "--signal=KILL", job)
    elif kind == "time-out":
        slurm("scontrol", "update", f"JobId={job}", "EndTime=now+1")
        wait_until(lambda: job not in live_jobs())  # SLURM looks at time limits every 30 s
    else:
        node = slurm("sinfo", "--noheader", "--format=%N").strip()
        slurm("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=drill")
        slurm("scontrol", "update", f"NodeName={node}", "State=RESUME")
