"""A command or Python model that writes a file of fields."""

import contextlib
import shutil

import netCDF4
import numpy as np
import pytest
import rasterio
import solver_files as files
from matplotlib.tri import Triangulation
from scipy.spatial import Delaunay
from solver_files import SOUTH, TIMES, WEST
from studies import Quick, command_study
from support import make_study

from overbank.campaign.case import open_runs
from overbank.campaign.plan import Plan
from overbank.errors import OverbankError
from overbank.models.kept_mesh import KeptMesh
from overbank.spatial.cells import mesh_of_cells
from overbank.spatial.mesh import Mesh
from overbank.spatial.results.formats import reading

AT, DRY = [WEST + 45, SOUTH + 5], [WEST + 45, SOUTH + 35]  # their ground is at 100.5 and 103.5 m


def copying(folder, results, outputs, source="given", **keys):
    """A study whose command copies a prepared file. `source` is a template of its name."""
    ending = results[results.rindex(".") :]
    model = {"kind": "command", "case": "case", "run": "sh run.sh", "results": results, **keys}
    model["trace"] = False  # which would treble the cost of these runs
    study = Quick(folder, model, {"case/run.sh.j2": f"cp {source}{ending} {results} # {{{{ a }}}}"})
    study.config["outputs"] = outputs
    study.config["studies"]["s"]["runs"] = 1 if source == "given" else 3
    return study


def opened(study):
    """The model and the stored runs, once the missing ones are done."""
    table = study.table()
    assert set(table["status"]) == {"ok"}, table["reason"].tolist()
    with contextlib.chdir(study.folder):
        model, runs = open_runs(study.plan.study, table["run"])
        return model, list(runs)


def values_of(study):
    model, runs = opened(study)
    return model.extract(runs[0])


@pytest.mark.parametrize(
    ("write", "name", "peak"),
    [
        (files.write_dflow, "flood.nc", 102.5),
        (files.write_xugrid, "flood.nc", 102.5),
        (files.write_selafin, "flood.slf", 102.6),
    ],
)
def test_each_format_gives_the_flood_that_was_written(tmp_path, write, name, peak):
    outputs = {
        "depth": {"at": AT},
        "level": {"at": AT, "variable": "level"},
        "speed": {"at": AT, "variable": "speed"},
        "dry": {"at": DRY},
        "last": {"at": AT, "statistic": "final"},
        "when": {"at": AT, "statistic": "time_of_max"},
        "fastest": {"at": AT, "variable": "speed", "statistic": "time_of_max"},
        "arrival": {"at": AT, "variable": "level", "statistic": "arrival", "threshold": 102},
        "left": {"polygon": "all", "variable": "volume", "statistic": "final"},
    }
    study = copying(tmp_path, name, outputs)
    write(tmp_path / "case" / name.replace("flood", "given"))
    model, runs = opened(study)
    values = model.extract(runs[0])
    assert values.pop("left") == pytest.approx(80 * 10 * 0.5, rel=0.05)  # a wedge of water
    expected = {"depth": peak - 100.5, "level": peak, "speed": 1, "dry": 0, "last": 0.5}
    assert values == pytest.approx(expected | {"when": 1200, "fastest": 600, "arrival": 900})
    times, levels = model.series(runs[0])["level"]
    assert times.tolist() == TIMES.tolist()
    assert levels[1:] == pytest.approx(files.LEVELS[1:])
    mesh = model.mesh()
    assert mesh.node_areas().sum() == pytest.approx(80 * 40)
    assert model.fields_kept(runs[0]) == ("depth", "level", "speed")
    assert model.max_field(runs[0], "level") == pytest.approx(np.maximum(mesh.bed, peak))


@pytest.mark.parametrize("seed", range(3))
def test_the_mesh_of_cells_covers_their_ground_once(seed):
    random = np.random.default_rng(seed)
    x, y = (values + random.uniform(-3, 3, len(values)) for values in (files.X, files.Y))
    inner = Delaunay(np.column_stack([files.X - WEST, files.Y - SOUTH])).simplices
    faces = np.where(random.random((len(inner), 1)) < 0.5, inner, inner[:, ::-1])
    mesh, cells = mesh_of_cells(x, y, faces)

    def area(x, y, corners):
        (x0, x1, x2), (y0, y1, y2) = x[corners].T, y[corners].T
        return np.abs((x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)) / 2

    assert mesh.areas[: len(faces)] == pytest.approx(area(x, y, faces))
    assert area(mesh.x, mesh.y, mesh.triangles).sum() == pytest.approx(mesh.areas.sum())
    assert cells[: len(faces)].tolist() == list(range(len(faces)))
    Triangulation(mesh.x, mesh.y, mesh.triangles).get_trifinder()  # it refuses any overlap


def test_a_bed_that_changes_with_the_inputs_gives_each_run_its_own_levels(tmp_path):
    outputs = {"level": {"at": AT, "variable": "level"}, "depth": {"at": AT}}
    study = copying(tmp_path, "flood.nc", outputs, "{{ 'high' if a > 0.5 else 'low' }}")
    files.write_dflow(tmp_path / "case/low.nc")
    files.write_dflow(tmp_path / "case/high.nc", lift=2)
    model, runs = opened(study)
    lifts = [2 * (run.inputs["a"] > 0.5) for run in runs]
    assert set(lifts) == {0, 2}
    for run, lift in zip(runs, lifts, strict=True):
        assert model.extract(run) == pytest.approx({"level": 102.5 + lift, "depth": 2})
        assert model.max_field(run, "level").max() == pytest.approx(103.5 + lift)  # dry ground


def test_a_bed_that_scours_after_the_peak_leaves_the_peak_s_level(tmp_path):
    study = copying(tmp_path, "flood.slf", {"level": {"at": AT, "variable": "level"}})
    bed = files.bed_at(files.Y)
    files.write_selafin(tmp_path / "case/given.slf", [bed, bed, bed, bed - 3])
    model, runs = opened(study)
    assert model.extract(runs[0]) == pytest.approx({"level": 102.5})
    assert model.final_bed(runs[0]) == pytest.approx(bed - 3)


def test_a_run_on_another_mesh_stops_the_campaign(tmp_path):
    study = copying(tmp_path, "flood.nc", {"y": {"at": AT}}, "{{ 'b' if a > 0.5 else 'a' }}")
    files.write_dflow(tmp_path / "case/a.nc")
    files.write_dflow(tmp_path / "case/b.nc", east=2)
    with pytest.raises(OverbankError, match=r"nodes up to 2 away .* must share one mesh"):
        study.table()


def test_a_point_off_the_mesh_is_refused_at_the_first_run_which_is_not_lost(tmp_path):
    study = copying(tmp_path, "flood.nc", {"y": {"at": [45, 5], "statistic": "series"}})
    files.write_dflow(tmp_path / "case/given.nc")
    study.config["studies"]["s"]["runs"] = 3
    with pytest.raises(OverbankError, match=r"outputs\.y: the point \(45, 5\) is off the mesh"):
        study.table()
    with contextlib.chdir(tmp_path), pytest.raises(OverbankError, match="off the mesh"):
        Plan().check()
    study.config["outputs"]["y"]["at"] = AT
    model, runs = opened(study)
    assert study.started == 2
    assert [model.extract(run)["y"] for run in runs] == [pytest.approx([0, 1, 2, 0.5])] * 3


@pytest.mark.parametrize(("keep", "repeated"), [("auto", 1), ("results", 0)])
def test_outputs_added_later_repeat_runs_only_for_a_series_that_is_gone(tmp_path, keep, repeated):
    study = copying(tmp_path, "flood.nc", {"y": {"at": DRY}}, keep=keep)
    files.write_dflow(tmp_path / "case/given.nc")
    study.table()
    outputs = study.config["outputs"]
    outputs["speed"] = {"at": AT, "variable": "speed"}
    outputs["when"] = {"at": AT, "statistic": "time_of_max"}
    outputs["area"] = {"polygon": "all", "variable": "area"}
    assert values_of(study) == pytest.approx({"y": 0, "speed": 1, "when": 1200, "area": 1600})
    assert study.started == 0
    outputs["long"] = {"at": AT, "statistic": "time_above", "threshold": 1}
    make_study(tmp_path, study.config)
    with contextlib.chdir(tmp_path):
        assert len(Plan().study("s").lacking) == repeated
    if not repeated:
        assert values_of(study)["long"] == pytest.approx(1000)


def test_runs_whose_mesh_the_store_has_lost_are_done_again(tmp_path):
    study = copying(tmp_path, "flood.nc", {"y": {"at": AT}})
    files.write_dflow(tmp_path / "case/given.nc")
    study.table()
    with contextlib.chdir(tmp_path):
        shutil.rmtree(study.plan.case.shelf.folder / "mesh")
        assert len(Plan().study("s").pending) == 1


def test_values_and_series_of_outputs_json_come_beside_the_fields(tmp_path):
    outputs = {"y": {"at": AT}, "cost": {}, "flow": {"statistic": "series", "step": 60}}
    study = copying(tmp_path, "flood.nc", outputs)
    files.write_dflow(tmp_path / "case/given.nc")
    json = """echo '{"cost": {{ a }}, "flow": [1, 3, 2]}' > outputs.json"""
    study.write({"case/run.sh.j2": f"cp given.nc flood.nc; {json}"})
    model, [run, *_] = opened(study)
    assert model.extract(run) == {"y": 2, "cost": run.inputs["a"], "flow": [1, 3, 2]}
    series = model.series(run)
    assert series.keys() == {"y", "flow"}
    assert np.array(series["flow"]).tolist() == [[0, 60, 120], [1, 3, 2]]


def test_a_model_without_a_mesh_has_series_too(tmp_path):
    study = command_study(tmp_path, "[4, 5]")
    study.config["outputs"] = {"y": {"statistic": "series", "times": [10, 30]}}
    model, runs = opened(study)
    assert np.array(model.series(runs[0])["y"]).tolist() == [[10, 30], [4, 5]]
    study.config["outputs"]["y"]["times"].append(50)
    assert set(study.table()["reason"]) == {"output y has 2 values, and 3 `times`"}


@pytest.mark.parametrize("kind", ["command", "python"])
def test_results_left_by_a_call_by_hand_are_neither_read_nor_part_of_the_name(tmp_path, kind):
    study = copying(tmp_path, "flood.nc", {"y": {"at": AT}})
    study.write({"case/run.sh.j2": ": {{ a }}"})
    study.config["model"]["trace"] = True
    if kind == "python":
        study.write({"case/model.py": "import os\ndef f(x):\n    os.path.exists('flood.nc')"})
        study.config["model"] = {"kind": kind, "function": "case/model.py:f", "results": "flood.nc"}
    before = study.table()
    files.write_dflow(tmp_path / "case/flood.nc")
    after = study.afresh()
    assert after["run"].tolist() == before["run"].tolist()
    assert set(after["reason"]) == {"the model left no flood.nc in the folder where it works"}


def blank_last_frame(path):
    with netCDF4.Dataset(path, "a") as file:
        file["mesh2d_waterdepth"][-1] = np.ma.masked


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda path: path.write_text("Segmentation fault"), "flood.nc: it cannot be read"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "flood.nc: it cannot be read"),
        (lambda path: files.write_dflow(path, mesh2d_s1={"units": "ft"}), "is in 'ft'"),
        (lambda path: files.write_dflow(path, mesh2d_s1={"flag_values": [1, 2]}), "holds classes"),
        (blank_last_frame, "no value at 1800 s: the run diverged"),
        (lambda path: files.write_dflow(path, mesh2d={"cf_role": ""}), "holds no 2D meshes"),
        (lambda path: files.write_dflow(path, mesh2d_face_nodes={"start_index": 0}), "start_index"),
    ],
)
def test_a_spoilt_file_fails_its_run_with_the_cause(tmp_path, spoil, reason):
    study = copying(tmp_path, "flood.nc", {"y": {"at": AT}})
    files.write_dflow(tmp_path / "case/given.nc")
    spoil(tmp_path / "case/given.nc")
    assert reason in study.table()["reason"][0]


def test_a_classic_netcdf_file_that_is_cut_short_fails_its_run(tmp_path):
    """The library reads what is missing from such a file as zeros."""
    study = copying(tmp_path, "flood.nc", {"y": {"at": AT}})
    files.write_dflow(given := tmp_path / "case/given.nc", format="NETCDF3_64BIT_OFFSET")
    given.write_bytes(given.read_bytes()[:-3500])
    assert "flood.nc: it is cut short" in study.table()["reason"][0]


@pytest.mark.parametrize("form", ["tif", "asc", "south up", "finer terrain"])
def test_a_raster_of_depths_over_its_terrain(tmp_path, form):
    outputs = {"level": {"at": AT, "variable": "level"}, "dry": {"at": DRY}}
    outputs["area"] = {"polygon": "all", "variable": "area"}
    ending = "asc" if form == "asc" else "tif"
    study = copying(tmp_path, f"flood.{ending}", outputs, terrain="bed.tif")
    depth, bed, where, under = files.RASTER_DEPTH, files.RASTER_BED.copy(), None, None
    bed[-1, 0] = -9999  # outside the domain
    if form == "south up":
        depth, where = depth[::-1], rasterio.Affine(10, 0, WEST, 0, 10, SOUTH)
    if form == "finer terrain":
        bed, under = np.kron(bed, np.ones((2, 2))), rasterio.Affine(5, 0, WEST, 0, -5, SOUTH + 40)
    files.write_raster(tmp_path / f"case/given.{ending}", depth, where, crs="EPSG:32756")
    files.write_raster(tmp_path / "case/bed.tif", bed, under)
    if form == "asc":
        study.write({"case/run.sh.j2": "cp given.asc flood.asc; cp given.prj flood.prj # {{ a }}"})
        study.config["model"]["crs"] = "EPSG:32756"
    model, runs = opened(study)
    assert model.extract(runs[0]) == pytest.approx({"level": 102.5, "dry": 0, "area": 1500})
    assert (model.fields_kept(runs[0]), model.ground().crs) == (("depth", "level"), "EPSG:32756")
    study.config["model"]["crs"] = "EPSG:2154"
    with pytest.raises(
        OverbankError, match=r"it is EPSG:2154, but flood.* is written in EPSG:32756"
    ):
        study.table()


@pytest.mark.parametrize("finer", [1, 2])
def test_rasters_are_read_in_their_stated_units_and_absurd_heights_are_gaps(tmp_path, finer):
    bed = np.kron(files.RASTER_BED / 0.3048, np.ones((finer, finer)))
    bed[-finer:, :finer], bed[-1, -1] = -9999, 1e30
    cells = rasterio.Affine(10 / finer, 0, WEST, 0, -10 / finer, SOUTH + 40)
    given = {"cm": (100 * files.RASTER_DEPTH, None), "ft": (bed, cells)}
    for unit, (values, where) in given.items():
        files.write_raster(tmp_path / f"{unit}.tif", values, where, nodata=None)
        with rasterio.open(tmp_path / f"{unit}.tif", "r+") as raster:
            raster.units = (unit,)
    with reading(tmp_path / "cm.tif", tmp_path / "ft.tif") as results:
        [frame] = results.frames
    assert len(frame.bed) == (30 if finer == 1 else 31)
    assert frame.depth.max() == pytest.approx(files.RASTER_DEPTH.max())
    assert (frame.bed + frame.depth)[frame.depth > 0] == pytest.approx(102.5)


def test_a_depth_that_no_flood_has_is_refused(tmp_path):
    files.write_raster(tmp_path / "flood.tif", np.abs(files.RASTER_DEPTH), nodata=None)
    with pytest.raises(OverbankError, match="depth of 9999 m"), reading(tmp_path / "flood.tif"):
        pass


@pytest.mark.parametrize(
    ("crs", "corner", "is_true"),
    [
        ("EPSG:3857", (700_000, 6_600_000), False),
        ("EPSG:3035", (7_000_000, 5_000_000), False),  # its areas are true, but not its lengths
        ("EPSG:2154", (700_000, 6_600_000), True),
        ("EPSG:2154", (0, 0), True),  # a model's own coordinates
    ],
)
def test_areas_are_those_on_the_ground_in_a_projection_far_from_true_scale(crs, corner, is_true):
    import pyproj

    x, y = np.array([[0.0, 900, 900, 0], [0, 0, 500, 500]]) + np.array(corner)[:, None]
    square = Mesh(x, y, np.array([[0, 1, 2], [0, 2, 3]]), np.zeros(4))
    mesh = KeptMesh(square, crs, (), False, "").in_system(crs)
    degrees = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(x, y)
    area = 450_000 if is_true else pyproj.Geod(ellps="WGS84").polygon_area_perimeter(*degrees)[0]
    assert mesh.node_areas().sum() == pytest.approx(area, rel=1e-5)
    assert (mesh.scales is None) == is_true


def test_areas_of_a_raster_in_degrees_are_in_square_metres(tmp_path):
    import pyproj

    study = copying(tmp_path, "flood.tif", {"area": {"polygon": "all", "variable": "area"}})
    where = rasterio.Affine(0.002, 0, 5, 0, -0.001, 60)
    files.write_raster(tmp_path / "case/given.tif", np.ones((4, 8)), where, crs="EPSG:4326")
    corners = [5, 5.016, 5.016, 5], [59.996, 59.996, 60, 60]
    area, _ = pyproj.Geod(ellps="WGS84").polygon_area_perimeter(*corners)
    model, runs = opened(study)
    assert model.extract(runs[0])["area"] == pytest.approx(area, rel=1e-5)
    assert model.fields_kept(runs[0]) == ("depth",)


@pytest.mark.parametrize(
    ("keys", "output", "message"),
    [
        ({"results": "flood.hdf"}, {"at": AT}, "`results` must end in one of .nc"),
        ({"results": "/scratch/flood.nc"}, {"at": AT}, "within the folder where the model works"),
        ({"result": "flood.nc"}, {"at": AT}, "Did you mean 'results'"),
        ({"crs": "EPSG:2154"}, {}, "model.results: is missing"),
        ({"results": "a.nc", "terrain": "b.tif"}, {"at": AT}, "a mesh has its own"),
        ({"results": "a.nc", "crs": "Lambert"}, {"at": AT}, "no known coordinate system"),
        ({"results": "a.tif"}, {"at": AT, "variable": "level"}, "Name its bed in `model.terrain`"),
        ({"results": "a.tif"}, {"at": AT, "variable": "speed"}, "gives no speed"),
        ({"results": "a.tif"}, {"at": AT, "statistic": "final"}, "nothing over time"),
        ({"results": "a.nc"}, {"at": AT, "variable": "T1"}, "gives no T1"),
        ({"results": "a.nc"}, {"variable": "level"}, "with `at`, `points` or `polygon`"),
        ({"results": "a.nc"}, {"listing": "BREACH"}, "`listing` cannot be heeded"),
        ({"results": None, "crs": "EPSG:2154"}, {"at": AT}, "only a model with a mesh"),
    ],
)
def test_what_cannot_work_is_refused_before_any_run(tmp_path, keys, output, message):
    study = command_study(tmp_path, 1, **keys)
    make_study(tmp_path, study.config | {"outputs": {"y": output}})
    with contextlib.chdir(tmp_path), pytest.raises(OverbankError, match=message):
        Plan().check()
