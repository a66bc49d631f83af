"""Rasters and outlines, against planes and by GDAL's own tools."""

import re
from dataclasses import replace

import gis
import numpy as np
import pyogrio
import pyproj
import pytest
import rasterio
import shapely
from gis import SOUTH, WEST, gdal, read
from rasterio.transform import from_origin

from overbank.config.maps import Maps
from overbank.config.study import Study
from overbank.errors import OverbankError
from overbank.maps.hazard.layers import MAPS_FILE, HazardMaps
from overbank.spatial import rasters
from overbank.spatial.grid import Grid
from overbank.spatial.layers import Ground
from overbank.spatial.selafin import Header
from overbank.spatial.terrain import open_terrain
from overbank.steps import hazard_maps_rasters

X, Y = gis.centres()
GROUND = gis.bed(X, Y)
SHORE = 0.021  # metres: the fall of the water along a triangle, which a dry corner cannot know


def draw(folder, maps=None, **settings):
    (maps or gis.maps_of(gis.mesh())).save(folder / MAPS_FILE)
    hazard_maps_rasters.run(Study(name="s"), Maps(**settings), folder)
    return folder / "gis"


def assert_depths(path, ground=gis.bed, dry=False, within=1e-3):
    """The 100-year flood lies over that ground, but for the cells that are `dry`."""
    depth, x, y = read(path / "depth_100y.tif")
    expected = np.where(dry, 0, gis.level(x, y) - ground(x, y))
    assert np.isnan(depth[expected < 0.01 - within]).all()
    wet = expected > 0.01 + within
    assert depth[wet] == pytest.approx(expected[wet], abs=within)


def areas(folder, layer):
    _, _, shapes, (periods, bounds, stated, *_) = pyogrio.raw.read(
        folder / "extents.gpkg", layer=layer
    )
    assert shapely.is_valid(shapely.from_wkb(shapes)).all()
    return dict(zip(zip(periods, bounds, strict=True), stated, strict=True))


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return draw(tmp_path_factory.mktemp("plain"), cell_size=1)


def test_the_water_stays_level_up_to_a_shore_between_two_nodes(plain):
    # Interpolating the dry nodes' bed would put 0.2 m of water at the shore, and flood to y = 60.
    assert_depths(plain, within=SHORE)
    for end, rise in ("_low", 0.4), ("", 0.5), ("_high", 0.7):
        level, x, y = read(plain / f"level_1000y{end}.tif")
        assert level[y < 40] == pytest.approx(gis.level(x, y)[y < 40] + rise, abs=2e-4)
    speed, x, y = read(plain / "speed_100y.tif")
    assert speed[y < 40] == pytest.approx(1 + x[y < 40] / 200, abs=2e-4)
    assert np.nanmin(speed) >= 1  # a dry node does not slow the water beside it
    assert np.array_equal(np.isnan(speed), np.isnan(read(plain / "depth_100y.tif")[0]))


def test_gdal_reads_the_place_the_unit_and_the_values(plain):
    info = gdal("gdalinfo", "-json", plain / "speed_1000y_high.tif")
    [band] = info["bands"]
    assert pyproj.CRS(info["coordinateSystem"]["wkt"]).to_epsg() == 2154
    assert info["geoTransform"] == [WEST, 1, 0, SOUTH + 100, 0, -1]
    assert info["metadata"]["IMAGE_STRUCTURE"]["COMPRESSION"] == "DEFLATE"
    assert (band["block"], band["noDataValue"], band["unit"]) == ([256, 256], -9999, "m/s")
    assert band["description"] == "1,000-year maximum speed, high end of the 90% interval"
    place = "-geoloc", plain / "depth_1000y.tif", WEST + 100.5, SOUTH + 10.5
    assert float(gdal("gdallocationinfo", "-valonly", *place)) == pytest.approx(2.0795, abs=2e-4)


def test_ogr_reads_the_outlines_and_their_areas(plain):
    summary = gdal("ogrinfo", "-so", "-al", plain / "extents.gpkg")
    assert "Feature Count: 6" in summary and "Multi Polygon" in summary and "2154" in summary
    query = "SELECT ST_Area(geom) AS a FROM flooded WHERE return_period = 100 AND bound = 'value'"
    found = re.search(r"a \(Real\) = (\S+)", gdal("ogrinfo", plain / "extents.gpkg", "-sql", query))
    assert float(found[1]) == pytest.approx(200 * 1.99 / 0.04, rel=0.003)
    assert areas(plain, "flooded")[100, "value"] == float(found[1])


def test_the_return_period_of_flooding_agrees_with_the_maps_of_depth(plain):
    years, _, y = read(plain / "flooding_return_period.tif")
    assert years[y < 40] == pytest.approx(10 ** (0.04 * y[y < 40]), rel=1e-3)
    assert np.array_equal(np.isnan(years), np.isnan(read(plain / "depth_1000y.tif")[0]))
    assert (years[~np.isnan(read(plain / "depth_100y.tif")[0])] <= 100).all()
    assert np.nanmax(read(plain / "flooding_return_period_low.tif")[0] - years) <= 0


def test_a_default_cell_size_no_coordinate_system_and_no_stale_raster(tmp_path):
    (tmp_path / "gis").mkdir()
    for name in "speed_50y_low.tif", "depth_100y.tif.aux.xml", "my_project.qgz":
        (tmp_path / "gis" / name).touch()
    folder = draw(tmp_path, gis.maps_of(gis.mesh(crs=None)))
    with rasterio.open(folder / "depth_100y.tif") as file:
        assert (file.crs, file.res) == (None, (10, 10))
    others = {path.name for path in folder.iterdir() if path.suffix != ".tif"}
    assert (others, len(list(folder.glob("*.tif")))) == ({"extents.gpkg", "my_project.qgz"}, 21)


def test_a_model_on_a_grid_gets_its_own_cells_back(tmp_path):
    bed = np.random.default_rng(0).uniform(11, 12.5, (6, 7))
    bed[0, 0] = np.nan
    grid = Grid(bed, WEST + 3, SOUTH + 31, 5)
    mesh = grid.mesh
    ground = Ground(Header(mesh.x, mesh.y, mesh.triangles), mesh.bed, None, mesh.node_areas())
    maps = gis.maps_of(ground)
    depth, x, y = read(draw(tmp_path, maps) / "depth_100y.tif")
    assert (x[0, 0], y[0, 0]) == (5.5, 28.5)
    expected = maps.values["depth"][1, 0]
    assert np.nan_to_num(grid.at_nodes(depth)) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_a_mesh_in_degrees_or_web_mercator_has_cells_and_areas_in_metres(tmp_path, crs):
    maps = gis.maps_of(gis.mesh())
    header = maps.ground.header
    x, y = pyproj.Transformer.from_crs(gis.CRS, crs, always_xy=True).transform(header.x, header.y)
    ground = Ground(replace(header, x=x, y=y), maps.ground.bed, crs)
    folder = draw(tmp_path, replace(maps, ground=ground), cell_size=1)
    assert read(folder / "depth_100y.tif")[0].size == pytest.approx(20_000, rel=0.03)
    assert areas(folder, "flooded")[100, "value"] == pytest.approx(9950, rel=0.02)


def test_water_stays_out_of_walls_and_pits_that_only_the_terrain_has(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(rasters, "TILE", 16)  # so that pools cross many strips
    monkeypatch.setattr(rasters, "STRIP_CELLS", 1)

    def diamond(x, y):  # its walls are one cell thick and diagonal, with a wet node inside
        return np.abs(x - 100.5) + np.abs(y - 22.5)

    def pit(x, y):
        return (np.abs(x - 30) < 3) & (np.abs(y - 57) < 2)

    def ground(x, y):
        ditch = (np.abs(x - 150) < 2) & (y < 58)  # which the river does fill
        return gis.bed(x, y) + 5 * (diamond(x, y) == 15) - pit(x, y) - ditch

    folder = draw(tmp_path, terrain=gis.write_terrain(tmp_path / "t.tif", ground(X, Y)))
    _, x, y = read(folder / "depth_100y.tif")
    assert x.shape == (100, 200)
    assert_depths(folder, ground, dry=(diamond(x, y) < 15) | pit(x, y), within=SHORE)
    assert areas(folder, "cut_off")[100, "value"] == (diamond(x, y) < 15).sum() + 24
    assert "warning: the terrain keeps the 100-year flood from 445 m²" in capsys.readouterr().err
    assert (read(folder / "depth_1000y.tif")[0][pit(x, y)] > 1).all()  # the shore has passed it


def test_bridge_decks_do_not_drain_the_river_between_them(tmp_path):
    def ground(x, y):
        return gis.bed(x, y) + 5 * np.isin(x, [10.5, 30.5])

    folder = draw(tmp_path, terrain=gis.write_terrain(tmp_path / "t.tif", ground(X, Y)))
    assert_depths(folder, ground, within=SHORE)


def test_a_polder_that_the_model_floods_over_its_own_dyke_stays_flooded(tmp_path):
    def bed(x, y):
        return np.interp(y, [0, 20, 40, 60], [9, 9, 11.8, 10.5]) + 0 * x

    def ground(x, y):  # the true crest is above the water
        return bed(x, y) + (np.abs(y - 40) < 1)

    terrain = gis.write_terrain(tmp_path / "t.tif", ground(X, Y))
    assert_depths(draw(tmp_path, gis.maps_of(gis.mesh(bed)), terrain=terrain), ground)


def lower(x, y):
    return gis.bed(x, y) - 0.1


@pytest.mark.parametrize(
    ("name", "factor", "options", "settings"),
    [
        ("t.asc", 1, {"crs": None}, {}),
        ("t.tif", 1 / 0.3048, {"unit": "Foot"}, {}),
        ("t.tif", 3937 / 1200, {"crs": "EPSG:2154+6360"}, {}),
        ("t.asc", 100, {}, {"terrain_unit": "cm"}),
    ],
)
def test_a_terrain_in_any_format_and_unit(tmp_path, name, factor, options, settings):
    terrain = gis.write_terrain(tmp_path / name, lower(X, Y) * factor, **options)
    assert_depths(draw(tmp_path, terrain=terrain, **settings), lower, within=SHORE)


def test_the_model_s_bed_fills_the_gaps_of_a_small_terrain(tmp_path):
    x, y = gis.centres(50, 30, (20, 40))
    heights = lower(x, y)
    heights[x < 55], heights[x > 85] = 0, -3.4e38  # one mark is declared, and the other is not
    terrain = gis.write_terrain(tmp_path / "t.tif", heights, 50, 30, nodata=0)

    def ground(x, y):
        return gis.bed(x, y) - 0.1 * ((np.abs(x - 70) < 15) & (np.abs(y - 20) < 10))

    assert_depths(draw(tmp_path, terrain=terrain), ground, within=SHORE)


def test_a_terrain_in_another_system_is_brought_to_the_model_s(tmp_path):
    to_model = pyproj.Transformer.from_crs(32631, gis.CRS, always_xy=True)
    west, north = to_model.transform(WEST - 20, SOUTH + 120, direction="INVERSE")
    x, y = to_model.transform(*gis.centres(west, north, (140, 240)))
    place = {"crs": "EPSG:32631", "transform": from_origin(west, north, 1, 1)}
    terrain = gis.write_terrain(tmp_path / "t.tif", lower(x - WEST, y - SOUTH), **place)
    folder = draw(tmp_path, terrain=terrain)
    assert_depths(folder, lower, within=0.045)  # half a cell up the slope, and the shore
    with rasterio.open(folder / "depth_100y.tif") as file:
        assert (file.crs.to_epsg(), file.res) == (2154, (1, 1))


@pytest.mark.parametrize(
    ("heights", "options", "message"),
    [
        (GROUND / 0.3048, {}, "Give `terrain_unit: ft`"),
        (GROUND + 47, {}, r"4[67]\.\d+ m above the model's bed"),
        (GROUND, {"west": 5000}, "covers no part of the mesh"),
        (GROUND * np.nan, {}, "only nodata"),
        (GROUND, {"unit": "fathom"}, "in 'fathom'"),
        (GROUND, {"count": 3}, "3 bands"),
    ],
)
def test_a_wrong_terrain_is_refused(tmp_path, heights, options, message):
    maps = Maps(terrain=gis.write_terrain(tmp_path / "t.tif", heights, **options))
    with pytest.raises(OverbankError, match=message), open_terrain(maps, gis.mesh()) as terrain:
        terrain.compare()


@pytest.mark.parametrize("name", ["t.tif", "t.asc"])
def test_a_file_that_is_no_whole_terrain_is_refused(tmp_path, name):
    path = tmp_path / name
    maps = Maps(terrain=gis.write_terrain(path, GROUND))
    for content, message in (path.read_bytes()[:50_000], "cut short"), (b"x,y,z", "neither"):
        path.write_bytes(content)
        with pytest.raises(OverbankError, match=message), open_terrain(maps, gis.mesh()):
            pass


def test_an_offset_mends_the_datum_and_a_huge_raster_is_refused(tmp_path):
    terrain = gis.write_terrain(tmp_path / "t.tif", lower(X, Y) + 47)
    folder = draw(tmp_path, terrain=terrain, terrain_offset=-47, cell_size=2)
    assert_depths(folder, lower, within=SHORE)
    with pytest.raises(OverbankError, match="larger `cell_size`"):
        draw(tmp_path, cell_size=0.001)


def test_the_mesh_file_gives_back_what_was_saved(tmp_path):
    maps = replace(gis.maps_of(gis.mesh()), periods=[2.5, 1e6])
    maps.save(tmp_path / MAPS_FILE)
    again = HazardMaps.load(tmp_path / MAPS_FILE)
    assert (again.periods, again.facts) == (maps.periods, maps.facts)
    assert again.values["level"] == pytest.approx(maps.values["level"], nan_ok=True)
    assert b"Z 1000000Y HIGH" in (tmp_path / "hazard_maps.slf").read_bytes()
