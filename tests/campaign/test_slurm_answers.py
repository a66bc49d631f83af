"""What large clusters answer, and a cluster of one node cannot be made to."""

import json
import subprocess

import pytest

from overbank.campaign import slurm
from overbank.campaign.claims import Claims
from overbank.campaign.compute import Compute
from overbank.campaign.site import Site
from overbank.errors import OverbankError
from overbank.workflow.submission import await_files


def answering(monkeypatch, text):
    monkeypatch.setattr(slurm, "ask", lambda *command: text)


def test_a_federated_job_is_followed_where_it_runs(monkeypatch):
    answering(
        monkeypatch, "CLUSTER: a\n67108871|RUNNING|4G|None|x|y\n67108871|REVOKED|4G|None|x|y\n"
    )
    assert slurm.find("67108871") == slurm.Job("67108871", "RUNNING", "x|y", 4096, "None")


def test_a_job_that_pays_for_whole_nodes_fills_them(monkeypatch):
    answering(
        monkeypatch,
        "CLUSTER: a\nsmall*|64|30:00|9000|NO|s[1-9]\nbig|128|2-00:00:00|9000|EXCLUSIVE|b[1-9]\n",
    )
    assert Site(Compute(), on_slurm=True).job_cores == 32
    monkeypatch.setenv("SBATCH_PARTITION", "big")
    site = Site(Compute(), on_slurm=True)
    assert (site.job_cores, site.partition.minutes) == (128, 2880)


def test_snakemake_as_a_job_asks_only_for_what_it_leaves_of_a_lone_node(monkeypatch):
    monkeypatch.setenv("SLURMD_NODENAME", "n1")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "2")
    answering(monkeypatch, "lone*|16|30:00|9000|NO|n1\nmany|16|30:00|9000|NO|n[1-9]\n")
    assert Site(Compute(), on_slurm=True).job_cores == 14
    assert Site(Compute(partition="many"), on_slurm=True).job_cores == 16
    with pytest.raises(OverbankError, match="leaves 14 of"):
        Site(Compute(ranks=16), on_slurm=True, passive=False).job_cores  # noqa: B018


@pytest.mark.parametrize(
    ("reasons", "cure"),
    [
        ("PartitionTimeLimit QOSMaxWallDurationPerJobLimit AssocMaxCpuMinutesPerJobLimit", "time"),
        ("QOSMaxMemoryPerJob AssocMaxMemPerNode", "memory-mb"),
        ("QOSMaxCpuPerJobLimit AssocMaxNodePerJobLimit QOSMinCpuNotSatisfied", "job-cores"),
        ("AssocGrpCPUMinutesLimit QOSGrpBillingMinutes InvalidAccount", "overbank-account"),
        ("JobHeldAdmin", "release"),
        ("Priority QOSMaxJobsPerUserLimit AssocGrpCPURunMinutesLimit QOSGrpCpuLimit", None),
    ],
)
def test_only_a_wait_without_end_is_explained(reasons, cure):
    for reason in reasons.split():
        obstacle = slurm.Job("7", "PENDING", "", 0, reason).obstacle
        assert cure in obstacle if cure else obstacle is None


@pytest.mark.parametrize(
    ("job", "listed", "free"),
    [("1", "", False), ("2", "2|FAILED|0|None|other", False), ("3", "3|FAILED|0|None|ours", True)],
)
def test_a_fresh_claim_of_a_job_that_we_cannot_see_holds(tmp_path, monkeypatch, job, listed, free):
    answering(monkeypatch, listed)
    (tmp_path / "run.0").symlink_to(json.dumps({"host": "far", "job": job, "job_name": "ours"}))
    assert Claims(tmp_path).acquire("run") == free


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--qos=long --time=60", "overbank-minutes"),
        ("--mem 4G", "overbank-memory-mb"),
        ("-pbig", "overbank-partition"),
        ("-M other", "SLURM_CLUSTERS"),
        ("--comment='a", "quote"),
    ],
)
def test_sbatch_options_that_would_undo_ours_are_refused(options, message):
    Compute(sbatch="--time-min=5 --mem-bind=local -C rome", analysis_memory_mb=0).check()
    with pytest.raises(OverbankError, match=message):
        Compute(sbatch=options).check()


def test_a_job_waits_for_an_input_that_its_node_does_not_see_yet(tmp_path):
    late = f"(sleep 0.2; echo seen >'a b') &\n{await_files(['a b'], 60)}\ncat 'a b'"
    done = subprocess.run(["bash", "-euc", late], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "seen\n"


def test_a_bare_snakemake_spares_a_login_node(tmp_path, monkeypatch):
    (tmp_path / "sbatch").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with pytest.raises(OverbankError, match="--profile slurm_profile"):
        Site.from_arguments([])
