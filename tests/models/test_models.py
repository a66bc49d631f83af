import os
import signal
import subprocess
import sys

import psutil
import pytest
from cluster import wait_until

from overbank.config.models import CommandSpec, PythonSpec
from overbank.config.outputs import Output
from overbank.config.study import Study
from overbank.errors import OverbankError
from overbank.models.base import RunFailed, RunInterrupted, RunPlace
from overbank.models.outcomes import OutputRejected, accepted
from overbank.models.registry import open_model
from overbank.models.table import read_recorded_runs

OUTPUTS = {"y": Output()}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def run_staged(spec, root, point):
    """Runs from the staged copy, with the original gone."""
    staged, work = root.with_name("staged"), root.with_name("work")
    staged.mkdir()
    work.mkdir()
    spec = open_model(spec, OUTPUTS, root).stage(staged)
    root.rename(root.with_name("gone"))
    return open_model(spec, OUTPUTS, staged).run(point, RunPlace(work, staged / "log")).values


def command(run="sh run.sh", **keys):
    return CommandSpec(kind="command", case="case", run=run, **keys)


def test_a_command_gets_templates_constants_and_setup(tmp_path):
    script = 'echo "{\\"y\\": $(({{ a | int }} * {{ k }} + SITE))}" > outputs.json'
    write(tmp_path / "s", {"case/run.sh.j2": script})
    spec = command(constants={"k": 10}, setup=["export SITE=3"])
    assert run_staged(spec, tmp_path / "s", {"a": 2.0}) == {"y": 23}


@pytest.mark.parametrize(
    ("script", "error", "reason"),
    [
        ("exit 3", RunFailed, "status 3"),
        ("true", RunFailed, "wrote no outputs.json"),  # the one left in the case must not count
        ("echo '{' > outputs.json", RunFailed, "not JSON"),
        ("kill -KILL $$", RunInterrupted, "SIGKILL"),
    ],
)
def test_a_command_that_goes_wrong_gives_no_number(tmp_path, script, error, reason):
    write(tmp_path / "s", {"case/run.sh": script, "case/outputs.json": '{"y": 1}'})
    with pytest.raises(error, match=reason):
        run_staged(command(), tmp_path / "s", {"a": 1.0})


def test_a_python_model_rests_on_its_modules_and_data_and_nothing_else(tmp_path):
    files = {
        "code/model.py": "from rating import gain\n"
        "def f(x): return {'y': gain * x['a'] + float(open('data/offset.txt').read())}",
        "code/rating.py": "gain = 2",
        "code/data/offset.txt": "0.5",
        "code/unused.py": "",
    }
    write(tmp_path / "s", files)
    spec = PythonSpec(kind="python", function="code/model.py:f")
    labels = open_model(spec, OUTPUTS, tmp_path / "s").fingerprint()
    assert {name for name in labels if not name.startswith("model.")} == {
        "rating.py",
        "data/offset.txt",
    }
    assert run_staged(spec, tmp_path / "s", {"a": 2.0}) == {"y": 4.5}


def test_a_missing_function_is_named(tmp_path):
    write(tmp_path, {"model.py": "def evaluate(x): ..."})
    model = open_model(PythonSpec(kind="python", function="model.py:evalute"), OUTPUTS, tmp_path)
    with pytest.raises(OverbankError, match="Did you mean 'evaluate'"):
        model.check([{"a": 1.0}])


def test_only_finite_numbers_and_labels_are_accepted():
    regime = {"r": Output(regime=True)}
    assert {accepted({"r": value}, regime)["r"] for value in (True, 1, 1.0, "1.0")} == {"1"}
    for value in (None, float("inf"), "deep", [1.0]):
        with pytest.raises(OutputRejected):
            accepted({"y": value}, OUTPUTS)


def test_a_table_gives_the_rows_at_the_fixed_values(tmp_path):
    write(tmp_path, {"runs.csv": "Runs\n\nA;b;Y\n0,5;1;2,5\n0,25;2;3,5\n0,75;1;\n"})
    study = Study(
        model={"kind": "table", "file": str(tmp_path / "runs.csv")},
        inputs={name: {"law": "uniform", "min": 0, "max": 2} for name in "ab"},
        outputs=OUTPUTS,
        fixed={"b": 1},
    )
    assert read_recorded_runs(study) == [
        {"a": 0.5, "b": 1, "y": 2.5},
        {"a": 0.75, "b": 1, "y": None},
    ]


def test_a_solver_dies_with_the_process_that_started_it(tmp_path):
    code = (
        "import os, pathlib; from overbank.models.process import run_process;"
        "run_process(['sh', '-c', 'sleep 60 & echo $!;wait'], '.', pathlib.Path('log'), os.environ)"
    )
    log = tmp_path / "log"
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path) as parent:
        solver = psutil.Process(int(wait_until(lambda: log.exists() and log.read_text())))
        os.kill(parent.pid, signal.SIGKILL)
    assert wait_until(
        lambda: not solver.is_running() or solver.status() == psutil.STATUS_ZOMBIE, 20
    )
