"""What a hook, an output function and a site's build use is followed, on the real solver."""

import contextlib
import os
import shlex
import shutil
import subprocess

import pandas as pd
import pytest
from dyke import POINT
from studies import Quick
from support import ROOT, make_study

from overbank.campaign.outdated import changes_since_results
from overbank.campaign.plan import Plan
from overbank.campaign.run_list import run_list_of
from overbank.commands.reuse import reuse
from overbank.errors import OverbankError
from overbank.files import write_json
from overbank.models.telemac.solver import find_solver
from overbank.steps import collect
from overbank.workflow.settings import settings_files

# The hook sets the run's duration, which the output gives back.
HOOK = (
    "import os, sys\nfrom pathlib import Path\n{top}\n"
    "def f(run, a):\n    run.set('DURATION', {body})\n"
)
END = "def end(run):\n    return float(run.times[-1])\n"


def telemac_study(folder, body=20, files=None, top="", **keys):
    shutil.copytree(ROOT / "resources/dyke_breach", folder / "case")
    model = {"kind": "telemac", "case": "case", "steering": "breach.cas", "constants": POINT}
    model |= {"hook": "case/hook.py:f", "keywords": {"DURATION": 20}} | keys
    code = {"case/hook.py": HOOK.format(top=top, body=body), "end.py": END}
    study = Quick(folder, model, code | (files or {}))
    study.config["outputs"] = {"y": {"function": "end.py:end"}}
    study.config["studies"]["s"]["runs"] = 2
    return study


def without_hook(folder, **keys):
    study = telemac_study(folder, hook=None, **keys)
    steering = folder / "case/breach.cas.j2"
    steering.write_text(steering.read_text().replace("{{ ks }}", "{{ ks + a }}"))
    return study


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "étude 1"


def test_a_hooks_files_count_however_they_are_reached(folder):
    body = (
        f"sum(float(p.read_text()) for p in [Path({str(folder.parent)!r}, 'far'), "
        "*Path(__file__).with_name('parts').glob('*'), Path('ne' + 'ar')])"
    )
    study = telemac_study(folder, body, {"../far": "20", "case/parts/a": "20", "near": "20"})
    assert study.y() == 60
    for name, value in ("../far", 80), ("case/parts/b", 120), ("near", 140):
        study.write({name: "40"})
        assert study.y() == value
    hook = folder / "case/hook.py"
    hook.write_bytes(b"# a note\r\n" + hook.read_bytes().replace(b"\n", b"\r\n"))
    study.write({"case/notes.txt": "", "notes.txt": ""})
    study.config["model"]["setup"] = ["export UNUSED=1"]
    assert (study.y(), study.started) == (140, 0)


@pytest.mark.parametrize("trace", [True, False])
def test_a_hooks_modules_start_afresh_in_each_run(folder, trace):
    body = "rating.seen.append(1) or len(rating.seen) * float(open('data/' + 'k').read())"
    files = {"case/rating.py": "seen = []", "data/k": "20"}
    keys = {} if trace else {"trace": False, "depends_on": ["data"]}
    study = telemac_study(folder, body, files, "import rating", **keys)
    assert study.y() == 20
    study.write({"data/k": "40"})
    assert study.y() == 40


def test_without_a_hook_only_the_build_and_the_declared_files_count(folder):
    study = without_hook(folder, depends_on=["end.py"], start="direct")
    assert (study.y(), study.started) == (20, 2)
    study.config["model"]["setup"] = ["export UNUSED=1"]
    assert (study.y(), study.started) == (20, 0)

    pinned, home = find_solver("v9.0.0"), folder.parent / "site"
    build = home / "builds" / pinned.environment["USETELCFG"]
    (build / "bin").mkdir(parents=True)
    (home / "sources").symlink_to(pinned.home / "sources")
    program = shutil.copy(pinned.program("telemac2d"), build / "bin")
    loaded = dict(pinned.environment.items() - os.environ.items()) | {"HOMETEL": str(home)}
    study.config["model"]["setup"] = [f"export {k}={shlex.quote(v)}" for k, v in loaded.items()]
    assert (study.y(), study.started) == (20, 2)
    study.config["model"]["setup"] += ["export UNUSED=1"]
    assert (study.y(), study.started) == (20, 0)

    with open(program, "ab") as rebuilt:  # noqa: PTH123
        rebuilt.write(b"\0")
    find_solver.cache_clear()
    with contextlib.chdir(folder):
        assert len(Plan().study("s").pending) == 2
        reuse(runs=1)
    assert (study.y(), study.started) == (20, 0)
    study.write({"end.py": END.replace("return", "return 1 +")})
    assert (study.y(), study.started) == (21, 2)


def collected(study):
    """The name of the rule's settings, and the values that it then gives."""
    make_study(study.folder, study.config)
    with contextlib.chdir(study.folder):
        plan = Plan().study("s")
        assert not plan.pending
        [name] = settings_files(plan.study, ("model", "outputs"), True, "collect")
        write_json(study.folder / "list.json", run_list_of(plan)[0])
        collect.run(plan.study, study.folder / "results/s", "list.json")
    return name, set(pd.read_csv(study.folder / "results/s/runs.csv")["y"])


def test_an_output_function_follows_what_it_reads(folder):
    study = without_hook(folder)
    study.table()
    function = (
        "from pathlib import Path\nimport damage\ndef end(run):\n"
        "    return damage.K * float(Path(__file__).with_name('build' + 'ings.csv').read_text())"
    )
    study.write({"end.py": function, "damage.py": "K = 1", "buildings.csv": "2"})
    names = []
    for edit, value in ({}, 2), ({}, 2), ({"buildings.csv": "3"}, 3), ({"damage.py": "K = 2"}, 6):
        study.write(edit)
        with contextlib.chdir(folder):
            assert changes_since_results(Plan(), "s") == list(edit)
        name, values = collected(study)
        names.append(name)
        assert values == {value}
    study.folder = folder.rename(folder.with_name("moved"))
    assert collected(study)[0] == names[3]
    assert names[0] == names[1] != names[2] != names[3]


def test_runs_of_the_first_release_can_be_declared_unchanged(tmp_path):
    subprocess.run(
        ["tar", "-xf", ROOT / "tests/stored/format_1.tar.xz", "-C", tmp_path], check=True
    )
    with contextlib.chdir(tmp_path / "study"):
        assert changes_since_results(Plan(), "main") == []
        before = Plan().study("main")
        steering = before.case.model.case.sources[before.case.model.case.steering].path
        steering.write_text("MASS-BALANCE = NO\nLISTING PRINTOUT PERIOD = 77\n" + "".join(
            line for line in steering.read_text().splitlines(True)
            if not line.startswith(("MASS-BALANCE", "LISTING PRINTOUT PERIOD"))
        ))  # fmt: skip
        assert changes_since_results(Plan(), "main") == ["breach.cas"]
        with pytest.raises(OverbankError, match="no runs/x"):
            reuse(earlier="x")
        reuse(runs=1, tolerance=1e-5)
        after = Plan().study("main")
        assert (after.runs, after.pending) == (before.runs, {})
        assert changes_since_results(Plan(), "main") == []
