import json
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter

import pytest
from cluster import wait_until
from support import call, make_study
from toy import MODEL, Toy


def test_failed_runs_are_recorded_block_the_analysis_and_are_retried_on_request(tmp_path):
    toy = Toy(tmp_path, runs=16, fails_above=0.75)
    toy.snakemake("results/main/validation.csv", fails=True)
    failed = toy.runs().query("status == 'failed'")
    assert len(failed) == 4
    assert failed["y"].isna().all()
    assert "4 × ValueError: the flood is too large" in toy.said
    assert toy.snakemake("runs").started == 0

    (study,) = json.loads(toy.overbank("status", "--json").stdout)["studies"]
    assert (study["done"], study["failed"], study["waiting"]) == (12, 4, 0)
    assert "the flood is too large" in (toy.folder / study["failures"][0]["log"]).read_text()

    toy.overbank("retry")
    assert toy.snakemake("runs").started == 4
    assert "collect" in toy.rules


def test_a_failed_pilot_stops_the_campaign_and_a_misspelt_output_costs_no_run(tmp_path):
    toy = Toy(tmp_path)
    toy.config["outputs"] = {"yy": {}}
    assert toy.snakemake("runs", fails=True).started == 1
    assert "Did you mean 'y'?" in toy.said
    toy.config["outputs"] = {"y": {}}
    assert toy.snakemake("runs").started == 11


def test_a_crash_or_a_nan_fails_only_its_own_run(tmp_path):
    model = MODEL.replace(
        "    return {",
        '    if x["a"] < 0.125: os.abort()\n'
        '    if x["a"] > 0.875: return {"y": float("nan")}\n    return {',
    )
    toy = Toy(tmp_path, runs=8, files={"model.py": model}).snakemake("runs")
    assert sorted(toy.runs()["reason"].dropna()) == [
        "output y is not finite",
        "the model crashed with status -6",
    ]


def test_a_campaign_above_budget_stops_before_its_runs(tmp_path):
    toy = Toy(tmp_path, sleep=0.2)
    toy.config["budget"] = {"core_hours": 0.0003}
    assert toy.snakemake("runs", fails=True).started == 1  # the pilot, which times it
    assert "budget.core_hours" in toy.said
    (toy.folder / "model.py").write_text(MODEL + "EDITED = 1\n")
    toy.config["model"]["run_seconds"] = 3600
    assert toy.snakemake("runs", fails=True).started == 0
    assert json.loads(toy.overbank("plan", "--json").stdout)["core_hours"] == 12


def test_the_same_command_resumes_after_kill_and_a_second_one_is_refused(tmp_path):
    gate = tmp_path / "gate"
    model = MODEL.replace(
        "    time.sleep(",
        f'    while x["a"] > 0.75 and not os.path.exists({str(gate)!r}): time.sleep(0.05)\n'
        "    time.sleep(",
    )
    toy = Toy(tmp_path, runs=16, files={"model.py": model})
    with toy.start("runs", "-c2") as first:
        try:
            wait_until(lambda: any(float(line.split()[1]) > 0.75 for line in toy.starts()))
            assert "Snakemake is at work" in toy.snakemake("runs", fails=True).said
        finally:
            first.send_signal(signal.SIGKILL)
            gate.touch()
    toy.snakemake("runs")
    assert (toy.runs()["status"] == "ok").sum() == 16
    assert set(Counter(line.split(" ", 1)[1] for line in toy.starts()).values()) == {1}


def test_a_full_disk_fails_no_run_and_loses_none(tmp_path):
    toy = Toy(tmp_path, runs=40)
    store = toy.folder / "store"
    store.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=100k", "tmpfs", store]
    if sys.platform != "linux" or os.geteuid() or subprocess.run(mount).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        assert "the disk or your quota is full" in toy.snakemake("runs", fails=True).said
        kept = len(list(store.glob("runs/*/*.json")))
        subprocess.run(["mount", "-o", "remount,size=10m", store], check=True)
        assert 0 < toy.snakemake("runs").started == 40 - kept < 40
        assert (toy.runs()["status"] == "ok").all()
    finally:
        subprocess.run(["umount", "--lazy", store], check=True)


@pytest.mark.slow
def test_runs_retried_from_another_folder_reach_this_folders_table(tmp_path):
    mended = tmp_path / "mended"
    model = MODEL.replace(
        'x.get("fails_above", 9)', f"0.75 and not os.path.exists({str(mended)!r})"
    )
    toy = Toy(tmp_path, runs=8, files={"model.py": model})
    toy.config["store"] = str(tmp_path / "store")
    assert (toy.snakemake("runs").runs()["status"] == "failed").sum() == 2
    mended.touch()
    other = make_study(tmp_path / "other", toy.config, {"model.py": model})
    call(other, "overbank", "retry")
    call(other, "snakemake", "runs", "--cores", 1)
    assert toy.snakemake("runs").started == 0
    assert (toy.runs()["status"] == "ok").all()


def test_parallel_python_runs_do_not_share_working_files(tmp_path):
    model = (
        "import pathlib, time\n"
        "def evaluate(x):\n"
        "    deck = pathlib.Path('deck.txt')\n"
        "    deck.write_text(repr(x['a']))\n"
        "    time.sleep(0.05)\n"
        "    return {'y': float(deck.read_text())}\n"
    )
    runs = Toy(tmp_path, files={"model.py": model, "deck.txt": "0"}).snakemake("runs").runs()
    assert runs["y"].equals(runs["a"])


@pytest.mark.slow
def test_a_new_setup_or_rank_count_is_tried_on_one_run_first(tmp_path):
    toy = Toy(tmp_path, runs=2).snakemake("runs")
    toy.config["studies"]["main"]["runs"] = 4
    toy.config["model"]["setup"] = ["true"]
    assert "pilot" in toy.snakemake("runs").rules
    assert toy.started == 2
    toy.config["studies"]["main"]["runs"] = 6
    assert "checkpoint pilot" not in toy.snakemake("runs", "-n").said
    assert "checkpoint pilot" in toy.snakemake("runs", "-n", "--overbank-ranks", 2).said


def test_a_bare_snakemake_runs_on_a_machine_without_slurm(tmp_path, monkeypatch):
    toy = Toy(tmp_path, runs=1)
    (tmp_path / "bin").mkdir()
    for program in ("bash", "tee", "touch", "which"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    call(toy.folder, "snakemake", "runs")
    assert len(toy.runs()) == 1
