"""Every file that users supply, spoilt in every way, through the command line and under caps."""

import importlib
import multiprocessing
import os
import random
import resource
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest
from support import make_study

from overbank import cli
from overbank.commands.scenario import write_scenario
from overbank.errors import OverbankError
from overbank.models.table import spelt_as

# Imported once here, and not by each command.
for module in ("campaign.plan", "laws.check", "calibration.observations", "report.records.page"):
    importlib.import_module(f"overbank.{module}")

ROWS = "".join(f"2020-01-{day:02},{day}.125,{day % 7}.375\n" for day in range(1, 29))
UNIFORM = {"law": "uniform", "min": 0, "max": 30}
CONFIG = {
    "model": {"kind": "python", "function": "model.py:evaluate"},
    "inputs": {"q": UNIFORM},
    "outputs": {"y": {}},
    "studies": {
        "table": {"model": {"kind": "table", "file": "runs.csv"}},
        "design": {"design": {"kind": "points", "file": "design.csv"}},
        "command": {"model": {"kind": "command", "case": "case", "run": "true"}},
        "observed": {"observed": "observed.csv"},
        "sample": {"inputs": {"q": {"law": "empirical", "file": "sample.csv", "column": "y"}}},
        "draws": {"inputs": {"q": {"law": "posterior", "file": "draws.csv", "range": [0, 30]}}},
    },
}
FILES = {
    "model.py": 'def evaluate(x):\n    return {"y": x["q"]}\n',
    "case/flow.txt.j2": "{{ q | round(3) }}\n",
    "case/run.sh.j2": "echo {{ q }}\n",
    "runs.csv": "date,q,y\n" + ROWS,
    "design.csv": "date,y,q\n" + ROWS,
    "observed.csv": "note,y,sd\n" + ROWS,
    "sample.csv": "date,q,y\n" + ROWS,
    "draws.csv": "date,y,q\n" + ROWS,
    "gauge.csv": "date,level,flow\n" + ROWS,
    "flows.csv": "date,observed,simulated\n" + ROWS,
}
CHECK = ("check", "--no-run")
COMMANDS = {
    "gauge.csv": ("fit", "gauge.csv", "--flow", "flow"),
    "flows.csv": ("errors", "flows.csv"),
}

SPOILT = {
    "empty": lambda path: path.write_bytes(b""),
    "cut early": lambda path: os.truncate(path, 7),
    "cut late": lambda path: os.truncate(path, path.stat().st_size - 4),
    "oversized": lambda path: os.truncate(path, 101_000_000),
    "one line": lambda path: path.write_bytes(b"{{a," * 200_000),
    "binary": lambda path: path.write_bytes(random.Random(0).randbytes(5000)),
    "workbook": lambda path: path.write_bytes(b"PK\x03\x04\x14\x00\x06\x00[Content_Types].xml"),
    "another file": lambda path: path.write_text("{% GEOMETRY FILE = mesh.slf\n"),
    "folder": lambda path: (path.unlink(), path.mkdir()),
    "missing": Path.unlink,
}
ALIASES = "a0: &a0 {a: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [{', '.join([f'*a{n}'] * 9)}]}}\n" for n in range(9)
)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(make_study(tmp_path, CONFIG, FILES))
    return tmp_path


def capped(*arguments):
    """The exit status of `overbank`, given 1 GB more than it has and 20 s of a processor."""

    def main():
        memory = psutil.Process().memory_info().vms + 2**30
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        sys.argv = ["overbank", *arguments]
        cli.main()

    process = multiprocessing.get_context("fork").Process(target=main)
    process.start()
    process.join()
    return process.exitcode


@pytest.fixture
def refusal(folder, capfd):
    """What a command says; it must be one short error, with no file changed or made."""

    def files():
        return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}

    def run(*arguments):
        before, status = files(), capped(*arguments)
        lines = [x for x in capfd.readouterr().err.splitlines() if not x.startswith("Reading ")]
        assert (status, len(lines), files()) == (1, 1, before), lines
        assert lines[0].startswith("Error: ") and len(lines[0]) < 500
        return lines[0]

    return run


def test_the_unspoilt_study_is_valid(folder):
    assert capped(*CHECK) == 0


@pytest.mark.parametrize(
    ("name", "way"),
    [
        (name, way)
        for name in ["config/config.yaml", *FILES]
        for way in SPOILT
        if name != "case/run.sh.j2" and not (".j2" in name and way in ("folder", "missing"))
    ],
)
def test_a_spoilt_file_is_refused_by_name(folder, refusal, name, way):
    SPOILT[way](folder / name)
    assert name in refusal(*COMMANDS.get(name, CHECK))


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("config/config.yaml", ALIASES, "more than 200,000 values"),
        ("model.py", "x = " + "1+" * 100_000 + "1", "nests too deeply"),
        ("case/flow.txt.j2", "{{" + "(" * 5000, "nests too many"),
        ("case/flow.txt.j2", "{% for _ in range(10**9) %}" + "q" * 999 + "{% endfor %}", "100 MB"),
        ("case/flow.txt.j2", "{{ '{a}'.format() }}", "cannot be filled in"),
        ("runs.csv", "q,y\n" + "1,2\n" * 200_001, "more than 200,000 rows"),
        ("flows.csv", "date,observed,simulated\n45293,1,2\n", "'45293' is not a date"),
    ],
    ids=lambda value: value[:20],
)
def test_what_would_explode_or_mislead_is_refused(folder, refusal, name, text, said):
    (folder / name).write_text(text)
    assert said in refusal(*COMMANDS.get(name, CHECK))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("init .", "is not empty"),
        ("init runs.csv", "is not empty"),
        ("fit gauge.csv --out gauge.csv", "is a file"),
        ("fit gauge.csv --out results", "report.html would be overwritten"),
        ("errors flows.csv --out results", "report.html would be overwritten"),
        ("errors scores.csv --out .", "scores.csv would be overwritten"),
    ],
)
def test_no_command_writes_over_what_is_not_its_own(folder, refusal, arguments, said):
    make_study(folder, CONFIG, {"results/report.html": "mine", "scores.csv": FILES["flows.csv"]})
    assert said in refusal(*arguments.split())


def test_a_map_never_replaces_a_file(folder):
    (folder / "mesh.slf").touch()
    with pytest.raises(OverbankError, match="this file exists"):
        write_scenario("table", None, None, [[1.0]], folder / "mesh.slf")


def test_a_choice_is_known_however_a_spreadsheet_spells_it():
    cells = pd.Series(["1", "0,5", "RHONE", "a", "A"])
    labels = ["1.0", "0.5", "Rhône", "a", "A"]
    assert spelt_as(cells, labels, Path("runs.csv")).tolist() == labels
