"""Against a real SLURM of three nodes with accounting, which these tests share in turn."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import drill
import pytest
from cluster import (
    accounts,
    billed_seconds,
    calls_noted,
    cancel_all,
    live_jobs,
    noting_calls,
    private_cluster,
    slurm,
    wait_until,
    why_unavailable,
)
from drill import PROFILE, PROMPT, gated
from support import ROOT
from toy import MODEL, Toy

pytestmark = pytest.mark.skipif(bool(why_unavailable()), reason=why_unavailable() or "")

OWN_RULES = """
rule scripted:
    input: "results/main/runs.csv"
    output: "scripted.txt"
    resources: mem_mb=1234, runtime=17, slurm_partition="whole"
    script: "count.py"

rule inline:
    input: "scripted.txt"
    output: "inline.txt"
    run: Path(output[0]).write_text(Path(input[0]).read_text() + " lines")
"""
COUNT = "open(snakemake.output[0], 'w').write(str(len(open(snakemake.input[0]).readlines())))"


@pytest.fixture(scope="module")
def daemons():
    with private_cluster() as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def cluster(daemons):
    yield daemons
    cancel_all()


def by_step(toy):
    jobs = accounts(toy.folder)
    return {re.sub(r"^overbank-\w+-|-\w+$", "", job["JobName"]): job for job in jobs}


def with_profile(toy, *lines):
    profile = shutil.copytree(ROOT / "slurm_profile", toy.folder / "slurm_profile")
    with (profile / "config.yaml").open("a") as settings:
        print("seconds-between-status-checks: 1", *lines, sep="\n", file=settings)
    return "--profile", profile


def with_own_rules(tmp_path):
    snakefile = (ROOT / "Snakefile").read_text() + OWN_RULES
    return Toy(tmp_path, runs=2, files={"own.smk": snakefile, "count.py": COUNT})


def submit_sh(toy, *options, **variables):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    command = ["bash", "slurm_profile/submit.sh", *options]
    subprocess.run(command, cwd=toy.folder, env=os.environ | variables | {"PATH": path}, check=True)


def end_its_time():
    (job,) = live_jobs("RUNNING")
    slurm("scontrol", "update", f"JobId={job}", "EndTime=now+1")


def test_short_runs_share_one_job_and_the_analysis_is_a_job_too(tmp_path, monkeypatch):
    # A user's own defaults for SLURM's commands must hide and multiply no job.
    defaults = {"SQUEUE_PARTITION": "other", "SBATCH_ARRAY_INX": "1-3", "LOGNAME": "nobody"}
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    toy = Toy(tmp_path, runs=41)
    with monkeypatch.context() as patch:
        for name, value in (defaults | {"SBATCH_MEM_PER_NODE": "900"}).items():
            patch.setenv(name, value)
        toy.snakemake("results/main/validation.csv", *PROMPT, "--overbank-scratch", scratch)
    assert [job["State"] for job in accounts(toy.folder)] == ["COMPLETED"] * 4
    assert list(by_step(toy)) == ["main-pilot", "main", "collect", "surrogate"]
    assert by_step(toy)["main"]["AllocCPUS"] == "8"
    assert toy.started == 41
    assert not list(scratch.iterdir())
    assert not (toy.folder / "store/work").exists()


def test_on_whole_nodes_runs_of_several_ranks_go_abreast_and_status_counts_the_bill(tmp_path):
    # Each run's step waits until all four of its job have begun: one at a time, none would end.
    begun = f"{tmp_path}/begun-$SLURM_JOB_ID"
    step = f"echo >>{begun}; until [ $(wc -l <{begun}) = 8 ]; do sleep 0.2; done"
    script = f"srun timeout 60 sh -c '{step}' && echo '{{\"y\": 1}}' >outputs.json"
    toy = Toy(tmp_path, files={"case/run.sh": script})
    toy.config["model"] = {"kind": "command", "case": "case", "run": "sh run.sh"}
    toy.config["studies"]["main"] = {"runs": 8, "ranks": 2}
    toy.snakemake(
        "runs", *PROMPT, "--overbank-partition=whole", "--overbank-analysis-partition=main"
    )
    assert toy.runs()["status"].tolist() == ["ok"] * 8
    assert [job["AllocCPUS"] for job in accounts(toy.folder)] == ["8", "8", "1"]
    status = json.loads(toy.overbank("status", "--json").stdout)
    a_second_a_job = 8 + 8 + 1
    spent = 3600 * status["core_hours_spent"]
    assert spent == pytest.approx(billed_seconds(toy.folder), rel=0.1, abs=2 * a_second_a_job)


@pytest.mark.slow
def test_on_whole_nodes_analyses_that_are_ready_together_share_a_job(tmp_path):
    toy = Toy(tmp_path, runs=20)
    targets = "results/main/quantiles.csv", "results/main/indices.csv"
    toy.snakemake(*targets, *PROMPT, "--overbank-partition=whole")
    assert toy.rules >= {"uncertainty", "sensitivity"}
    assert len(accounts(toy.folder)) == 5  # the pilot, the other runs, collect, surrogate, and both


@pytest.mark.slow
def test_each_mesh_has_jobs_of_its_own_ranks_and_a_bill_of_its_own(tmp_path):
    toy = Toy(tmp_path, runs=3)
    coarse = {"runs": 12, "model": {"constants": {"mesh": "coarse"}}}
    toy.config["studies"]["main"] |= {"ranks": 2, "coarse": coarse}
    toy.config["analysis"] = {"floods_per_year": 1, "return_periods": [100]}
    toy.config["studies"]["main"]["design"] = {"kind": "space_filling"}
    toy.snakemake("results/main/design_floods.csv", *PROMPT)
    jobs = by_step(toy)
    assert (jobs["main-coarse-pilot"]["AllocCPUS"], jobs["main-pilot"]["AllocCPUS"]) == ("1", "2")
    assert jobs["main-design-floods"]["AllocCPUS"] == "2"
    lines = json.loads(toy.overbank("status", "--json").stdout)["studies"]
    assert [line["done"] for line in lines[:2]] == [3, 12]
    assert sum(line["done"] for line in lines) == toy.started
    assert all(line["core_hours_spent"] > 0 and not line["waiting"] for line in lines)


def test_a_wrong_setup_is_not_held_against_the_runs_beside_the_pilot(tmp_path):
    toy = Toy(tmp_path, runs=8, fails_above=-1)
    toy.snakemake("runs", *PROMPT, "--overbank-partition=whole", fails=True)
    assert "the pilot run failed" in toy.said
    assert (toy.started, len(list(toy.folder.glob("store/runs/*/*.failed")))) == (8, 1)


def test_queued_jobs_ignore_edits_and_are_adopted_after_sigterm(tmp_path):
    gate, toy = gated(tmp_path, runs=5)
    options = *PROMPT, "--overbank-sbatch=--qos=single"
    with toy.start("runs", "--overbank-batch-size", 2, *options) as first:
        wait_until(lambda: len(toy.starts()) == 3 and live_jobs("PENDING"))
        first.send_signal(signal.SIGTERM)
        first.wait(60)
    assert len(live_jobs("RUNNING")) == len(live_jobs("PENDING")) == 1
    status = json.loads(toy.overbank("status", "--json").stdout)
    assert [status["studies"][0][key] for key in ("done", "running", "waiting")] == [1, 2, 2]

    said = tmp_path / "said"
    with said.open("w") as log, toy.start("runs", *options, log=log) as second:
        wait_until(lambda: said.read_text().count("Adopted") == 2)
        (toy.folder / "model.py").write_text("raise SystemExit")
        (toy.folder / "config/config.yaml").write_text("model: [broken")
        gate.write_text("open")
    assert second.returncode == 0
    assert len(toy.starts()) == 5
    assert toy.runs()["y"].tolist() == pytest.approx(toy.runs().eval("a + 2 * b**2").tolist())
    assert len(accounts(toy.folder)) == 4  # the pilot, the two adopted, and collect


@pytest.mark.slow
def test_a_time_out_is_retried_with_more_time_and_keeps_finished_runs(tmp_path):
    gate, toy = gated(tmp_path, runs=5)
    with toy.start("runs", "--overbank-minutes", 7, *PROMPT) as snakemake:
        wait_until(lambda: len(toy.starts()) == 5)
        end_its_time()
        wait_until(lambda: len(toy.starts()) == 9)
        gate.write_text("open")
    assert snakemake.returncode == 0
    _, timed_out, retried, _ = accounts(toy.folder)
    assert (timed_out["State"], retried["TimelimitRaw"]) == ("TIMEOUT", "14")
    assert len(toy.starts()) == 9


@pytest.mark.slow
def test_a_run_that_no_job_is_long_enough_for_fails_alone(tmp_path):
    hang = "    while x['a'] > 0.75: time.sleep(1)\n    time.sleep("
    toy = Toy(tmp_path, runs=4, files={"model.py": MODEL.replace("    time.sleep(", hang)})
    with toy.start("runs", "--overbank-attempts", 1, *PROMPT) as snakemake:
        for starts in 4, 5:
            wait_until(lambda: len(toy.starts()) == starts)  # noqa: B023
            end_its_time()
    assert snakemake.returncode == 0
    assert toy.runs()["status"].tolist().count("ok") == 3
    assert "did not end within its job's" in toy.runs()["reason"].dropna().item()
    assert [job["AllocCPUS"] for job in accounts(toy.folder)[1:3]] == ["3", "1"]


def test_a_run_that_is_always_killed_fails_alone_and_no_memory_is_blamed(tmp_path):
    kill = "    if x['a'] > 0.75: print('last words', flush=True); os.kill(os.getpid(), 9)\n"
    model = MODEL.replace("    time.sleep(", f"{kill}    time.sleep(")
    toy = Toy(tmp_path, runs=4, files={"model.py": model}).snakemake("runs", *PROMPT)
    assert "stopped each time" in toy.runs()["reason"].dropna().item()
    assert (toy.started, "OUT_OF_MEMORY" in toy.said) == (3 + 4, False)
    assert any("last words" in log.read_text() for log in toy.folder.glob("logs/slurm/*"))


def test_pre_emptions_never_end_a_campaign(tmp_path):
    gate, toy = gated(tmp_path, runs=2)
    with toy.start("runs", "--overbank-attempts", 1, *PROMPT) as snakemake:
        for starts in 2, 3:
            wait_until(lambda: len(toy.starts()) == starts)  # noqa: B023
            drill.pre_empt()
        gate.write_text("open")
    assert snakemake.returncode == 0
    assert toy.runs()["status"].tolist() == ["ok", "ok"]


@pytest.mark.parametrize(("qos", "minutes"), [("brief", "45"), ("strict", "30")])
def test_the_pilot_keeps_within_the_wall_time_of_its_qos(tmp_path, qos, minutes):
    toy = Toy(tmp_path, runs=1).snakemake("runs", *PROMPT, f"--overbank-sbatch=--qos={qos}")
    assert [job["TimelimitRaw"] for job in accounts(toy.folder)] == [minutes, "45"]


def test_at_a_submit_limit_slurm_is_left_in_peace(tmp_path, monkeypatch):
    _, toy = gated(tmp_path, runs=9)
    monkeypatch.setenv("PATH", noting_calls(tmp_path / "bin"))
    options = "--overbank-batch-size", 1, "--overbank-sbatch=--qos=capped"
    with toy.start("runs", *PROFILE, *options) as snakemake:
        wait_until(lambda: len(toy.starts()) == 3)
        with pytest.raises(subprocess.TimeoutExpired):
            snakemake.wait(5)
        snakemake.kill()
    calls = [name for _, name in calls_noted(tmp_path / "bin")]
    assert 4 <= calls.count("sbatch") <= 5  # the pilot, two accepted, and a refusal


def test_snakemake_as_a_job_and_cancel(tmp_path):
    gate, toy = gated(tmp_path, runs=3)
    with_profile(toy, 'overbank-partition: "main"  # ours', "overbank-sbatch: --comment='a b'")
    submit_sh(toy, "--time=10", SBATCH_EXPORT="NONE")
    wait_until(lambda: len(toy.starts()) == 3)
    assert "Jobs cancelled: 1" in toy.overbank("cancel").stdout
    wait_until(lambda: not live_jobs())
    gate.write_text("open")
    assert toy.snakemake("runs").started == 2


@pytest.mark.parametrize("qos", ["single", pytest.param("sole", marks=pytest.mark.slow)])
def test_snakemake_as_a_users_only_job_does_the_runs_itself(tmp_path, qos):
    _, toy = gated(tmp_path, runs=3)
    with_profile(toy, f"overbank-sbatch: --qos={qos}")
    submit_sh(toy, "--cpus-per-task=2")
    wait_until(lambda: len(toy.starts()) == 3, seconds=240)
    (log,) = toy.folder.glob("snakemake-*.log")
    assert "no job beside Snakemake's own" in log.read_text()
    assert len(live_jobs()) == 1


def test_an_unknown_partition_is_refused_before_anything_is_submitted(tmp_path):
    toy = Toy(tmp_path).snakemake("runs", *PROFILE, "--overbank-partition", "mian", fails=True)
    assert "overbank-partition" in toy.said
    assert "main, whole" in toy.said


def test_a_job_that_can_never_start_is_explained(tmp_path):
    toy, said = Toy(tmp_path, runs=1), tmp_path / "said"
    slurm("scontrol", "create", "PartitionName=wide", "Nodes=ALL", "MinNodes=2")
    options = *PROMPT, "--overbank-partition=wide"
    with said.open("w") as log, toy.start("runs", *options, log=log) as snakemake:
        wait_until(lambda: "(PartitionNodeLimit): its size" in said.read_text())
        snakemake.kill()
    assert "overbank-partition" in toy.overbank("status").stdout
    cancel_all()
    slurm("scontrol", "delete", "PartitionName=wide")


@pytest.mark.slow
def test_billing_weights_count_in_cpus(tmp_path):
    weights = "TRESBillingWeights=CPU=2,Node=4"  # one CPU on one node: six units, or three CPUs
    slurm("scontrol", "create", "PartitionName=weighed", "Nodes=ALL", weights)
    toy = Toy(tmp_path, runs=1, sleep=2).snakemake(
        "pilots", *PROMPT, "--overbank-partition=weighed"
    )
    billed = 3600 * json.loads(toy.overbank("status", "--json").stdout)["core_hours_billed"]
    assert billed == pytest.approx(3 * billed_seconds(toy.folder), rel=0.1, abs=3 * 2)
    slurm("scontrol", "delete", "PartitionName=weighed")


@pytest.mark.slow
def test_a_users_own_rules_keep_their_resources(tmp_path):
    toy = with_own_rules(tmp_path)
    given = "--set-resources", "collect:mem_mb=777", "simulate:runtime=33", "inline:runtime=9"
    toy.snakemake("inline.txt", "-s", "own.smk", *PROMPT, *given)
    assert (toy.folder / "inline.txt").read_text() == "3 lines"
    jobs = by_step(toy)
    asked = [jobs["scripted"][key] for key in ("ReqMem", "TimelimitRaw", "Partition")]
    assert asked == ["1234M", "17", "whole"]
    assert (jobs["collect"]["ReqMem"], jobs["inline"]["ReqMem"]) == ("777M", "4000M")
    assert (jobs["main"]["TimelimitRaw"], jobs["inline"]["TimelimitRaw"]) == ("33", "9")
    (toy.folder / "inline.txt").unlink()
    assert toy.snakemake("inline.txt", "-s", "own.smk").rules == {"inline"}  # and here


@pytest.mark.slow
def test_the_stock_executor_runs_a_study_with_rounds(tmp_path):
    toy = Toy(tmp_path)
    toy.config["studies"]["main"] = {"runs": 14, "design": {"kind": "adaptive", "round_runs": 2}}
    stock = "--executor", "slurm", "--jobs", 5, "--slurm-init-seconds-before-status-checks", 2
    toy.snakemake("runs", *stock, "--cores", 8, "--overbank-job-cores", 2)
    assert (toy.started, toy.runs()["status"].tolist()) == (14, ["ok"] * 14)


@pytest.mark.slow
def test_a_short_fault_drill_ends_like_an_undisturbed_campaign(cluster, tmp_path):
    kinds = ("kill -9", "hang-up", "cancel", "kill a job", "pre-empt")
    toy, faults = drill.disturbed_campaign(cluster, tmp_path, 5, 120, seed=1, kinds=kinds, jobs=2)
    assert faults.total() == 5
    assert not drill.misdeeds(toy)
    assert (toy.folder / "results/main/runs.csv").read_text() == drill.undisturbed_table(toy)


@pytest.mark.slow
def test_a_drill_with_a_lost_node_and_an_outage_under_a_submit_limit(cluster, tmp_path):
    kinds = ("lose a node", "outage", "Ctrl-C")
    toy, faults = drill.disturbed_campaign(cluster, tmp_path, 3, 400, seed=1, kinds=kinds)
    assert faults.total() == 3
    assert not drill.misdeeds(toy)
    assert (toy.folder / "results/main/runs.csv").read_text() == drill.undisturbed_table(toy)
