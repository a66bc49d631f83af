"""`python tests/stored/freeze.py`: keep a study as this version stores it, for later ones to open.

Run it once for each new format. An archive that exists is never made again.
"""

import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

from dyke import POINT, SHORT
from support import ROOT, call, make_study

from overbank import storage
from overbank.campaign import store

FORMAT = max(store.FORMAT, storage.FORMAT)

RANGES = {"qmax": (450, 600), "cc": (6.3, 8.2), "loc": (2200, 2800)}
CONFIG = {
    "model": {
        "kind": "telemac",
        "case": "case",
        "steering": "breach.cas",
        "keywords": SHORT,
        "constants": {name: value for name, value in POINT.items() if name not in RANGES},
    },
    "inputs": {name: {"law": "uniform", "min": a, "max": b} for name, (a, b) in RANGES.items()},
    "dependence": [{"pair": ["qmax", "cc"], "copula": "gumbel", "parameters": [1.5]}],
    "outputs": {
        "P7": {"at": [2250, 100], "min": 0, "unit": "m"},
        "breached": {"regime": True, "listing": "CREATION OF BREACH"},
        "margin": {"margin_of": "breached", "function": "margin.py:margin"},
    },
    "events": {"deep": {"output": "P7", "above": 0.3}},
    "analysis": {"floods_per_year": 1, "return_periods": [20]},
    "studies": {
        "main": {
            "runs": 20,
            "design_flood_runs": 0,
            "checks": 2,
            "max_failed": 0.2,
            "maps": {"cell_size": 50},
            "observed": "marks.csv",
            "calibration": {"rounds": 1, "round_runs": 2, "chains": 8, "ess": 400},
        },
        # A tail design on both meshes. Its friction differs, so that it shares no run.
        "fused": {
            "runs": 8,
            "coarse": {"runs": 16},
            "model": {"constants": {"ks": 16}},
            "max_failed": 0.3,
            "design_flood_runs": 1,
            "maps": {"cell_size": 50},
        },
    },
}
FILES = {
    "marks.csv": "output,value,sd\nP7,0.3,0.1\n",
    "point.csv": "qmax,cc,loc\n550,6.6,2400\n",
    "margin.py": """\
def margin(run, loc, cc):
    if loc < 2240:
        return float("nan")  # so that the store holds a failure
    return run.field("level", "max")[run.mesh.nearest_node(loc, 28)] - cc
""",
}
LEFT_OUT = {".snakemake", ".overbank", "logs", "figures", "report.html", "provenance.json"}


def anonymous(member):
    if LEFT_OUT & set(Path(member.name).parts):
        return None
    member.uname = member.gname = ""
    return member


def freeze(folder, archive):
    shutil.copytree(ROOT / "resources" / "dyke_breach", folder / "case")
    call(make_study(folder, CONFIG, FILES), "snakemake", "--cores", 2)
    for study, prefix in ("main", ""), ("fused", "fused_"):
        asked = "predict", study, "point.csv", "--map", f"{prefix}point.nc"
        (folder / f"{prefix}answer.csv").write_text(call(folder, "overbank", *asked).stdout)
    for path in [*folder.glob("store/runs/*/*.json"), *folder.glob("store/runs/*/*.failed")]:
        path.write_text(json.dumps(json.loads(path.read_text()) | {"host": "node"}))
    with tarfile.open(archive, "x:xz") as tar:
        tar.add(folder, "study", filter=anonymous)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        freeze(Path(scratch), Path(__file__).with_name(f"format_{FORMAT}.tar.xz"))
