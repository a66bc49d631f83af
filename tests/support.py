"""Helpers shared by the tests."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("OVERBANK_DATA", ROOT.parent / "shared" / "data"))


def reference_data(name):
    if not (DATA / name).exists():
        pytest.skip(f"the reference data {name} is absent; set OVERBANK_DATA to its folder")
    return DATA / name


def command(program, *arguments):
    return [str(Path(sys.executable).with_name(program)), *map(str, arguments)]


def call(folder, program, *arguments, fails=False):
    """Run `snakemake` or `overbank` as a user would; it must end as told, with no traceback."""
    done = subprocess.run(command(program, *arguments), cwd=folder, capture_output=True, text=True)
    output = done.stdout + done.stderr
    assert bool(done.returncode) == fails, output[-6000:]
    assert "Traceback" not in output, output[-6000:]
    return done


def make_study(folder, config, files=None):
    """A study folder with this config (a dict) and these text files."""
    files = {
        "Snakefile": (ROOT / "Snakefile").read_text(),
        "config/config.yaml": json.dumps(config, indent=1),
    } | (files or {})
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder
