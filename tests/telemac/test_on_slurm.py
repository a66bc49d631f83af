"""Real TELEMAC in jobs of a real SLURM."""

import zipfile

import pandas as pd
import pytest
from cluster import private_cluster, slurm, why_unavailable
from drill import PROFILE
from dyke import P7, POINT, SHORT
from support import call, make_study

pytestmark = pytest.mark.skipif(bool(why_unavailable()), reason=why_unavailable() or "")


def one_run(dyke, keywords=SHORT):
    config = {
        "model": {
            "kind": "telemac",
            "case": "case",
            "steering": "breach.cas",
            "keywords": keywords,
        },
        "inputs": {"ks": {"law": "uniform", "min": 10, "max": 20}},
        "outputs": {"P7": P7},
        "studies": {"s": {"design": {"kind": "points", "file": "points.csv"}}},
    }
    config["model"]["constants"] = {name: POINT[name] for name in POINT if name != "ks"}
    make_study(dyke.root, config, {"points.csv": "ks\n15\n"})


def require_pmix():
    if "pmix" not in slurm("srun", "--mpi=list"):
        pytest.skip("this SLURM has no PMIx; install libpmix-dev")


@pytest.mark.slow
def test_a_solver_that_stops_under_srun_has_failed_and_is_not_submitted_again(dyke):
    one_run(dyke, SHORT | {"PRESCRIBED FLOWRATES": [0], "LIQUID BOUNDARIES FILE": None})
    options = ["--overbank-ranks", 2, "--overbank-mpi", "srun --mpi=pmix -n {ranks}"]
    with private_cluster():
        require_pmix()
        said = call(dyke.root, "snakemake", "runs", *PROFILE, *options, fails=True).stderr
    assert "the pilot run failed" in said
    assert "trying again" not in said


@pytest.mark.parametrize(
    ("ranks", "mpi"),
    [
        pytest.param(1, "", marks=pytest.mark.slow),
        (2, ""),
        pytest.param(2, "srun --mpi=pmix -n {ranks}", marks=pytest.mark.slow),
    ],
)
def test_a_job_runs_on_its_ranks_and_agrees_with_a_local_run(dyke, ranks, mpi):
    one_run(dyke)
    options = ["--overbank-ranks", ranks, *["--overbank-mpi", mpi] * bool(mpi)]
    with private_cluster():
        if mpi:
            require_pmix()
        call(dyke.root, "snakemake", "results/s/runs.csv", *PROFILE, *options)
    (archive,) = dyke.root.glob("store/runs/*/*.zip")
    listing = b" ".join(zipfile.ZipFile(archive).read("run.log").split())
    assert listing.count(b"OF THE GROUP OF %d " % ranks) == 1
    (depth,) = pd.read_csv(dyke.root / "results" / "s" / "runs.csv")["P7"]
    assert depth == pytest.approx(dyke.outputs(dyke.model())["P7"], abs=0.01 if ranks > 1 else 1e-9)
