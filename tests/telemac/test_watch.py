"""A solver that can only waste time is stopped; a slow one is not."""

import os
from types import SimpleNamespace

import pytest

from overbank.models.base import RunFailed, RunInterrupted, RunPlace
from overbank.models.telemac import listing, watch


@pytest.fixture
def place(tmp_path):
    (tmp_path / "log").touch()
    return RunPlace(tmp_path, tmp_path / "log")


@pytest.mark.parametrize(
    ("said", "error", "message"),
    [(" RELATIVE PRECISION:   NaN", RunFailed, "diverged"), ("", RunInterrupted, "hung")],
)
def test_a_lost_solver_is_killed(place, monkeypatch, said, error, message):
    monkeypatch.setattr(watch, "LOOK_SECONDS", 0.05)
    monkeypatch.setattr(watch, "IDLE_SECONDS", 0.2)
    stuck = ["sh", "-c", f"echo '{said}'; sleep 60; touch ended"]
    with pytest.raises(error, match=message):
        watch.Watch(place, local=True, regular=True).run(stuck, os.environ)
    assert not (place.folder / "ended").exists()


def follow(place, gaps, share=1.0, status="running", local=True, regular=True):
    """A solver that has this share of a core, and prints a step after each gap of minutes."""
    watcher, seconds = watch.Watch(place, local, regular), 0
    solver = SimpleNamespace(cpu_times=lambda: (seconds, 0, 0, 0), status=lambda: status)
    for step, minutes in enumerate(gaps, 1):
        for _ in range(minutes * 60 // watch.LOOK_SECONDS):
            seconds += share * watch.LOOK_SECONDS
            watcher.look([solver])
        with place.log.open("a") as log:
            print(f" ITERATION {step} TIME: {step}.0 S", file=log)
    return step


@pytest.mark.parametrize(
    ("gaps", "options"),
    [
        ([600], {}),  # it prints only at its end
        ([5, 5, 300], {}),
        ([1, 1, 600], {"share": 0.01}),
        ([1, 1, 600], {"regular": False}),
        ([600], {"share": 0, "local": False}),
        ([600], {"share": 0, "status": "disk-sleep"}),
        ([600], {"share": 0, "status": "stopped"}),
    ],
)
def test_a_slow_solver_is_left_alone(place, gaps, options):
    assert follow(place, gaps, **options) == len(gaps)


def test_a_solver_that_spins_after_showing_its_pace_is_stopped(place):
    with pytest.raises(RunFailed, match=r"hung after 2 s: it computed for 2.. minutes"):
        follow(place, [1, 1, 600])


def test_ranks_killed_for_the_fault_of_one_are_a_failure(place):
    killed = ["sh", "-c", "echo 'srun: error: n2: task 0: Killed'; exit 137"]
    watcher = watch.Watch(place, local=False, regular=True)
    with pytest.raises(RunInterrupted):
        watcher.run(killed, os.environ)
    (place.folder / "PE00001-00001.LOG").write_text("DRY BOUNDARY\nPLANTE: PROGRAM STOPPED")
    with pytest.raises(RunFailed, match="DRY BOUNDARY"):
        listing.judge(place, watcher.run(killed, os.environ))
