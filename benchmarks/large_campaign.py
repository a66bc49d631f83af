"""Planning, running and watching 2,000 and 20,000 runs."""

import shutil

from common import ROOT, WORK, figure, measured, record
from support import make_study

MODEL = "def evaluate(x):\n    return {'y': sum(x.values())}\n"


def campaign(runs):
    folder = WORK / f"large_campaign_{runs}"
    shutil.rmtree(folder, ignore_errors=True)
    config = {
        "model": {"kind": "python", "function": "model.py:evaluate", "run_seconds": 60},
        "inputs": {f"x{n}": {"law": "uniform", "min": 0, "max": 1} for n in range(9)},
        "outputs": {"y": {}},
        "studies": {"many": {"runs": runs}},
    }
    make_study(folder, config, {"model.py": MODEL})
    times = {
        "Dry run, nothing done, SLURM profile": measured(
            folder, "snakemake", "-n", "--profile", ROOT / "slurm_profile"
        ),
        "Running them all, to runs.csv": measured(folder, "snakemake", "runs", "--cores", "all"),
        "Dry run, all done": measured(folder, "snakemake", "-n"),
        "`overbank plan`": measured(folder, "overbank", "plan"),
        "`overbank status`": measured(folder, "overbank", "status"),
    }
    return times, sum(path.is_file() for path in (folder / "store/runs").rglob("*")) / runs


def main():
    (usual, _), (large, files) = campaign(2000), campaign(20_000)
    rows = []
    for name, (seconds, megabytes) in large.items():
        text = f"{seconds:.1f} s, {megabytes:.0f} MB ({usual[name][0]:.1f} s)"
        if name.startswith("Dry"):
            rows.append(figure(name, text, "5 s, 300 MB", seconds < 5 and megabytes < 300))
        elif "status" in name:
            rows.append(figure(name, text, "2 s", seconds < 2))
        else:
            rows.append(figure(name, text))
    rows.append(figure("Files left per run", f"{files:g}", "2 or fewer", files <= 2))
    method = (
        "20,000 runs of an instant Python model with nine inputs; in brackets, 2,000. Wall time "
        "and peak memory of each command. A model that leaves a log or arrays has a second file."
    )
    record("large_campaign", "A large campaign", method, rows)


if __name__ == "__main__":
    main()
