"""What the benchmarks share: where the data is, and how figures are recorded."""

import json
import os
import platform
import resource
import subprocess
import sys
import tempfile
from datetime import date
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORK = Path(os.environ.get("OVERBANK_BENCHMARK_WORK", ROOT / "benchmarks" / "work"))
FIGURES = ROOT / "benchmarks" / "figures"
DATA = Path(os.environ.get("OVERBANK_DATA", ROOT.parent / "shared" / "data"))
sys.path.append(str(ROOT / "tests"))  # benchmarks set up studies and clusters as the tests do
# A child's peak memory starts at its parent's, so a small process stands between.
METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def reference_data(name):
    """A file or folder of the reference data, read in place; the benchmark skips without it."""
    if not (DATA / name).exists():
        print(f"Skipped: the reference data {name} is absent. Set OVERBANK_DATA to its folder.")
        sys.exit(0)
    return DATA / name


def require_cluster(cores=16):
    """A private SLURM, as a context manager; the benchmark skips where there can be none."""
    from cluster import private_cluster, why_unavailable

    if reason := why_unavailable():
        print(f"Skipped: {reason}.")
        sys.exit(0)
    return private_cluster(cores)


def measured(folder, program, *arguments):
    """Wall seconds of `snakemake`, `overbank` or `python`, and its largest process in MB."""
    command = [Path(sys.executable).with_name(program), *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as log:
        done = subprocess.run(
            [sys.executable, "-c", METER, *command], cwd=folder, stdout=subprocess.PIPE, stderr=log
        )
        log.seek(0)
        assert done.returncode == 0, log.read()[-4000:]
    return tuple(map(float, done.stdout.split()))


def processor_cost(folder, program, *arguments):
    """As `measured`, but CPU seconds of all its processes, which other work hardly changes."""

    def seconds():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = seconds()
    megabytes = measured(folder, program, *arguments)[1]
    return seconds() - start, megabytes


def figure(what, measured, target="", met=None):
    """One row of a benchmark. `met` is computed from the measurement, never typed.

    The target and `met` tell a maintainer of a regression. No page shows them, so a published or a
    peer's figure belongs in `measured`.
    """
    met = None if met is None else bool(met)
    return {"what": what, "measured": measured, "target": target, "met": met}


def record(name, title, method, figures):
    """Save the figures of benchmarks/NAME.py, replacing its earlier ones."""
    FIGURES.mkdir(exist_ok=True)
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    content = {"title": title, "method": method, "machine": machine, "date": str(date.today())}
    text = json.dumps(content | {"figures": figures}, indent=1, ensure_ascii=False)
    (FIGURES / f"{name}.json").write_text(text + "\n", encoding="utf-8")
    for row in figures:
        print(*row.values(), sep=" | ")
