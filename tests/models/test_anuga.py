"""Real ANUGA: the example, on a mesh of 200 triangles, against the solver's own state."""

import contextlib
import runpy

import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from support import ROOT, call

from overbank.commands.check import check
from overbank.commands.init import init
from overbank.spatial.results.formats import reading

anuga = pytest.importorskip("anuga")
EXAMPLE = ROOT / "examples" / "anuga"


def example(folder, **replaced):
    init(folder, example="anuga")
    config = folder / "config" / "config.yaml"
    text = config.read_text(encoding="utf-8")
    for old, new in replaced.items():
        assert old in text
        text = text.replace(old, new)
    config.write_text(text, encoding="utf-8")
    return folder


def test_the_example_s_terrain_is_what_its_script_writes(tmp_path):
    with contextlib.chdir(tmp_path):
        runpy.run_path(str(EXAMPLE / "make_terrain.py"))
    assert (tmp_path / "terrain.asc").read_text() == (EXAMPLE / "terrain.asc").read_text()


def test_check_runs_the_example_and_then_draws_its_mesh(tmp_path, capsys):
    folder = example(tmp_path / "valley", **{"square: 15": "square: 60"})
    with contextlib.chdir(folder):
        check()
    shown = capsys.readouterr().out
    level = next(float(row.split()[1]) for row in shown.splitlines() if row.startswith("bridge "))
    assert 50 < level < 53  # between the river's bed and the top of the road
    assert "The mesh (230 nodes)" in shown
    assert (folder / "results" / "valley" / "check.png").exists()


@pytest.mark.parametrize("stored", ["triangles", "vertices", "each triangle's vertices"])
def test_a_still_pool_keeps_its_level_in_any_form_of_sww(tmp_path, stored):
    """Half way through, its bed is lowered by 0.5 m, and the water with it."""
    origin = anuga.Geo_reference(56, 382_249.79, 6_354_265.43, hemisphere="southern")
    domain = anuga.Domain(*anuga.rectangular_cross(4, 2, 40, 20), geo_reference=origin)
    domain.set_datadir(str(tmp_path))
    domain.set_name("pool")
    domain.set_store_centroids(stored == "triangles")
    domain.set_store_vertices_uniquely(stored == "each triangle's vertices")
    domain.quantities_to_be_stored["elevation"] = 2
    is_wall = (domain.centroid_coordinates[:, 0] > 30) & (stored != "vertices")
    bed = np.where(is_wall, 23.0, 20.0)
    domain.set_quantity("elevation", bed, location="centroids")
    domain.set_quantity("stage", np.maximum(bed, 21), location="centroids")
    domain.set_boundary(
        dict.fromkeys(domain.get_boundary_tags(), anuga.Reflective_boundary(domain))
    )
    for time in domain.evolve(yieldstep=1, finaltime=2):
        for name in ("elevation", "stage") if time == 1 else ():
            lowered = domain.quantities[name].centroid_values - 0.5
            domain.set_quantity(name, lowered, location="centroids")

    with reading(tmp_path / "pool.sww") as results:
        mesh, frames = results.mesh, list(results.frames)
    assert (results.crs, results.times.tolist()) == ("EPSG:32756", [0, 1, 2])
    assert (mesh.x.min(), mesh.y.max()) == pytest.approx((382_249.79, 6_354_285.43), abs=1e-4)
    for frame, level in zip(frames, [21, 21, 20.5], strict=True):
        wet = frame.depth > 0.01
        assert (frame.bed + frame.depth)[wet] == pytest.approx(level, abs=1e-4)
        assert frame.speed == pytest.approx(0, abs=1e-5)
        _, volume = mesh.region(None).flooded(frame.depth, 0)
        assert volume == pytest.approx(domain.areas[~is_wall].sum(), rel=1e-4)


def test_the_greatest_depths_and_the_speeds_are_the_solver_s(tmp_path):
    from anuga.operators.collect_max_quantities_operator import Collect_max_quantities_operator

    domain = anuga.rectangular_cross_domain(10, 2, 50, 10)
    domain.set_datadir(str(tmp_path))
    domain.set_name("dam")
    domain.set_quantity(
        "stage", 2.0 * (domain.centroid_coordinates[:, 0] < 20), location="centroids"
    )
    domain.set_boundary(
        dict.fromkeys(domain.get_boundary_tags(), anuga.Reflective_boundary(domain))
    )
    maxima = Collect_max_quantities_operator(domain, store_to_sww=True)
    list(domain.evolve(yieldstep=10, finaltime=20))
    with reading(tmp_path / "dam.sww") as results:
        *_, last = results.frames
    own = {name: quantity.centroid_values for name, quantity in domain.quantities.items()}
    speed = np.hypot(own["xmomentum"], own["ymomentum"]) / own["stage"]
    assert last.speed[: len(speed)] == pytest.approx(speed, abs=1e-5)
    assert last.peak_depth[: len(speed)] == pytest.approx(maxima.max_depth, abs=1e-5)


@pytest.mark.slow
def test_the_example_gives_maps_for_each_return_period(tmp_path):
    smaller = {"square: 30": "square: 50", "square: 15": "square: 30", "runs: 30": "runs: 14"}
    folder = example(tmp_path / "valley", **smaller, **{"runs: 12": "runs: 8"})
    call(folder, "snakemake", "--cores", 1)
    results = folder / "results" / "valley"
    levels = pd.read_csv(results / "hazard.csv").query("output == 'bridge' and law == 'dependent'")
    assert levels["return_period"].tolist() == [100, 1000]
    assert levels["value"].is_monotonic_increasing
    with rasterio.open(results / "gis" / "level_1000y.tif") as raster:
        assert raster.crs.to_epsg() == 2154
        [[mapped]] = raster.sample([(700430, 6600090)])
    assert mapped == pytest.approx(levels["value"].iloc[-1], abs=0.1)
    assert "bridge" in xr.load_dataset(results / "series.nc", decode_timedelta=False)["point"]
