"""What a released version stored opens whole. Mend or migrate, but never redo an archive."""

import contextlib
import io
import json
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from support import call

from overbank import storage
from overbank.api import load_study
from overbank.campaign import store
from overbank.report.results import StudyResults
from overbank.report.study import read_part, write_part
from overbank.steps import maps_series

ARCHIVES = sorted(Path(__file__).parent.glob("format_*.tar.xz"))
RESULTS = Path("results/main")


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def folder(request, tmp_path):
    subprocess.run(["tar", "-xf", request.param, "-C", tmp_path], check=True)
    with contextlib.chdir(tmp_path / "study"):
        yield Path.cwd()


def sections_of(study, folder):
    """The sections of the report that have something to show."""
    results = RESULTS.with_name(study)
    files = [str(path.relative_to(results)) for path in results.rglob("*")]
    write_part(StudyResults(load_study(study), results, files), folder / "part.json")
    sections = read_part(folder / "part.json")[1]
    return {name for name, content in sections.items() if content["blocks"]}


def test_todays_format_is_frozen():
    assert ARCHIVES[-1].name == f"format_{max(store.FORMAT, storage.FORMAT)}.tar.xz"


def test_the_runs_keep_their_names_and_give_the_same_table(folder):
    before = pd.read_csv(RESULTS / "runs.csv")
    assert set(before["status"]) == {"ok", "failed"}
    plan = json.loads(call(folder, "overbank", "plan", "--json").stdout)
    main = plan["studies"][0]
    assert (plan["to_do"], main["reused"] + main["failed"]) == (0, len(before))
    call(folder, "snakemake", RESULTS / "runs.csv", "--force", "--cores", 1)
    pd.testing.assert_frame_equal(pd.read_csv(RESULTS / "runs.csv"), before)


def test_the_emulators_give_the_same_answers(folder):
    said = call(folder, "overbank", "predict", "main", "point.csv", "--map", "again.nc").stdout
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(said)), pd.read_csv("answer.csv"), atol=1e-5
    )
    xr.testing.assert_allclose(xr.load_dataset("again.nc"), xr.load_dataset("point.nc"), atol=1e-3)
    before = xr.load_dataset(RESULTS / "series.nc", decode_timedelta=False)["quantiles"]
    maps_series.run(load_study("main"), RESULTS)
    after = xr.load_dataset(RESULTS / "series.nc", decode_timedelta=False)["quantiles"]
    assert abs(after - before).mean() < 0.01 * before.max()  # the sample may differ


@pytest.mark.parametrize("folder", ARCHIVES[2:], ids=lambda path: path.name, indirect=True)
def test_a_study_on_two_meshes_gives_the_same_answers_and_its_hazard_report(folder):
    said = call(folder, "overbank", "predict", "fused", "point.csv", "--map", "again.nc").stdout
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(said)), pd.read_csv("fused_answer.csv"), atol=1e-5
    )
    before = xr.load_dataset("fused_point.nc")
    xr.testing.assert_allclose(xr.load_dataset("again.nc"), before, atol=1e-3)
    assert sections_of("fused", folder) >= {"hazard", "hazard_maps", "coarse"}


def test_the_results_give_a_whole_report(folder):
    assert sections_of("main", folder) >= {
        *("accuracy", "distributions", "sensitivity", "events", "importance"),
        *("maps", "maps_series", "calibration"),
    }
