import time

from overbank.config.study import Study
from overbank.steps import progress


def test_a_silent_step_shows_that_it_is_alive(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.01)
    said = ""
    with progress.never_silent(Study(name="main"), "maps"):
        for _ in range(1000):
            if said := capsys.readouterr().err:
                break
            time.sleep(0.01)
    assert said.startswith("main: maps, ")
