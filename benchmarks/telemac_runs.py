"""What the TELEMAC benchmarks share: the dyke study's model, and single runs of a model."""

import subprocess
import sys
import tempfile
from pathlib import Path

from common import ROOT

from overbank.campaign.store import Shelf, run_name
from overbank.config.load import load_config
from overbank.files import digest
from overbank.models.base import RunPlace
from overbank.models.telemac.model import TelemacModel

DYKE = load_config(ROOT / "config" / "config.yaml")


def dyke_model(**changes):
    return TelemacModel(DYKE.model.model_copy(update=changes), DYKE.outputs, ROOT)


def stored_run(model, point, folder, ranks=1):
    """The run at this point, done now unless `folder` has it from an earlier time."""
    shelf, name = Shelf(folder), run_name(digest([model.fingerprint(), ranks]), point)
    if not shelf.has(name):
        with tempfile.TemporaryDirectory() as scratch:
            place = RunPlace(Path(scratch), Path(scratch) / "log", ranks)
            shelf.save(name, {"inputs": point}, model.run(point, place), place.log)
    return shelf.open(name)


def program(name, *arguments, cwd=None):
    """Run `overbank` or `snakemake`, quietly unless it fails."""
    command = [Path(sys.executable).with_name(name), *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
