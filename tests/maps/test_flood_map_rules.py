"""Maps for return periods in the workflow: what is refused before any run, and what is redrawn."""

import contextlib
import re

import gis
import numpy as np
import pandas as pd
import pytest
from gis import SOUTH, WEST
from support import call, make_study

from overbank.campaign.plan import Plan
from overbank.errors import OverbankError

MODEL = f"""
from pathlib import Path
import numpy as np
from matplotlib.tri import Triangulation
from overbank.spatial import selafin

def flood(given):
    x, y = (axis.ravel() * 20.0 for axis in np.meshgrid(range(11), range(6)))
    header = selafin.Header(x + {WEST}, y + {SOUTH}, Triangulation(x, y).triangles, double=True)
    bed = 10 + 0.04 * y
    depth = (10 + (given["flow"] / given["ks"]) ** 0.6 / 4 - bed).clip(0)
    values = {{"BOTTOM": bed, "WATER DEPTH": depth, "FREE SURFACE": bed + depth}}
    header = header.with_variables(dict.fromkeys(values, "M"))
    selafin.write(Path("flood.slf"), header, [(0.0, values)])
"""
GROUND = gis.bed(*gis.centres())


def config(periods=(100, 1000), **maps):
    flow = {"law": "gumbel", "location": 300, "scale": 80, "errors": {"scale": 8}}
    flow["range"] = [100, 1500]
    design = {"runs": 20, "design": {"kind": "space_filling"}}
    return {
        "model": {
            "kind": "python",
            "function": "m.py:flood",
            "results": "flood.slf",
            "crs": gis.CRS,
        },
        "inputs": {"flow": flow, "ks": {"law": "uniform", "min": 20, "max": 30}},
        "outputs": {"gauge": {"at": [WEST + 100, SOUTH + 10], "variable": "level"}},
        "analysis": {"floods_per_year": 1, "return_periods": list(periods)},
        "studies": {
            "today": design | {"maps": {}},
            "future": design | {"inputs": {"flow": {"times": 1.2}}, "maps": maps},
        },
    }


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"terrain": "absent.tif"}, "future.maps: terrain: absent.tif: it does not exist"),
        ({"terrain": "m.py"}, "neither a whole GeoTIFF"),
        ({"against": "todya"}, "Did you mean 'today'"),
        ({"against": "future"}, "'future' is this study itself"),
        ({"profiles": {"river": [[1, 1], [1, 1]]}}, "profiles.river: a line needs two"),
        ({"periods": (), "cell_size": 2}, "Give `analysis.return_periods`"),
    ],
)
def test_mistakes_are_refused_before_any_run(tmp_path, keys, message):
    make_study(tmp_path, config(**keys), {"m.py": MODEL})
    with contextlib.chdir(tmp_path), pytest.raises(OverbankError, match=message):
        Plan().check()


@pytest.mark.slow
def test_the_maps_agree_with_the_points_and_an_edit_redraws_only_what_it_changes(tmp_path):
    results, line = tmp_path / "results" / "future", [[WEST, SOUTH + 10], [WEST + 200, SOUTH + 10]]
    files = [
        f"results/future/{name}" for name in ("gis/extents.gpkg", "hazard.csv", "profiles.csv")
    ]

    def snakemake(*options, **keys):
        make_study(tmp_path, config(profiles=[line], **keys), {"m.py": MODEL})
        done = call(tmp_path, "snakemake", *options, "--cores", 1)
        return set(re.findall(r"^(?:local)?rule (\w+):", done.stdout + done.stderr, re.MULTILINE))

    def at_gauge(name):
        values, x, y = gis.read(results / "gis" / f"{name}.tif")
        return values[(x == 100.5) & (y == 10.5)].item()

    gis.write_terrain(tmp_path / "t.tif", GROUND)
    snakemake(*files, terrain="t.tif")
    table = pd.read_csv(results / "hazard.csv").query(
        "law == 'dependent' and return_period == 1000"
    )
    points = table[["low", "value", "high"]].to_numpy()[0]
    mapped = [at_gauge(f"level_1000y{end}") for end in ("_low", "", "_high")]
    assert mapped == pytest.approx(points, abs=0.1 * np.ptp(points))
    profile = pd.read_csv(results / "profiles.csv").query("return_period == 1000")
    assert profile["level"].to_numpy() == pytest.approx(mapped[1], abs=0.005)
    change = [at_gauge(f"level_change_1000y{end}") for end in ("_low", "", "_high")]
    assert change[1] == pytest.approx((mapped[1] - 10) * (1 - 1.2**-0.6), abs=0.01)
    assert np.ptp(change) < np.ptp(mapped) / 4

    before = at_gauge("depth_1000y")
    gis.write_terrain(tmp_path / "t.tif", GROUND - 0.25)
    assert snakemake(*files, terrain="t.tif") == {"rasters"}
    assert at_gauge("depth_1000y") == pytest.approx(before + 0.25, abs=1e-3)
    assert snakemake(*files, "--dry-run", terrain="t.tif", cell_size=2) == {"rasters"}
    snakemake("results/future/runs.csv", periods=[100], terrain="t.tif")
    assert not list(results.glob("gis/*1000y*"))
