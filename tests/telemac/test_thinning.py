"""Thinning a mesh, apart from any solver."""

import numpy as np
import pytest
from valley import dyke_level, ends, offset, sill_level, valley

from overbank.spatial.mesh import Mesh
from overbank.spatial.thinning.lift import Lift
from overbank.spatial.thinning.rounds import thin
from overbank.spatial.thinning.triangles import NO_TWIN, areas, quality, sides, twins

FINE = valley(160, 70, seed=3)
POND = np.hypot(FINE.x - 600, FINE.y - 300) < 6
ZONES = np.where(POND, 2, FINE.x + FINE.y > 500)


@pytest.fixture(scope="module")
def thinning():
    return thin(FINE, len(FINE.x) // 10, ends(FINE), ZONES)


def test_a_tenth_of_the_nodes_cover_the_same_ground_with_the_same_islands(thinning):
    coarse = thinning.mesh(FINE)
    assert len(coarse.x) == len(FINE.x) // 10
    assert quality(*sides(coarse.x, coarse.y, coarse.triangles)).min() >= 0.08
    covered = [areas(mesh.x, mesh.y, mesh.triangles).sum() for mesh in (FINE, coarse)]
    assert covered[1] == pytest.approx(covered[0], rel=1e-4)
    walls = (twins(coarse.triangles) == NO_TWIN).sum()
    edges = (coarse.triangles.size + walls) // 2
    assert len(coarse.x) - edges + len(coarse.triangles) == 1 - 2  # Euler, with two islands
    assert np.isin(ends(FINE), thinning.kept).all()


def test_the_dyke_has_no_gap_and_the_channel_no_sill(thinning):
    coarse = thinning.mesh(FINE)
    assert dyke_level(coarse) == pytest.approx(dyke_level(FINE), abs=0.1)
    assert sill_level(coarse) == pytest.approx(sill_level(FINE), abs=0.1)


def test_zones_keep_their_area_and_the_smallest_a_node(thinning):
    coarse, zones = thinning.mesh(FINE), ZONES[thinning.kept]
    assert (zones == 2).any()
    fine_area = FINE.node_areas()[ZONES == 1].sum()
    assert coarse.node_areas()[zones == 1].sum() == pytest.approx(fine_area, rel=0.02)


def test_every_fine_node_is_found_in_the_coarse_mesh(thinning):
    for axis in (FINE.x, FINE.y):
        assert thinning.interpolate(axis[thinning.kept]) == pytest.approx(axis, abs=0.01)


def test_still_water_has_the_fine_mesh_s_own_depths(thinning):
    bed = FINE.bed[thinning.kept]
    depth = np.where(np.abs(offset(FINE.x, FINE.y))[thinning.kept] < 30, -1 - bed, 0).clip(0)
    water = Lift(thinning, FINE).water(bed + depth, depth, slice(None))
    assert np.quantile(np.abs(water.depth - (-1 - FINE.bed).clip(0)), 0.999) < 0.01


def test_no_water_is_lost_on_the_fine_mesh_or_put_behind_the_dyke(thinning):
    lift, coarse = Lift(thinning, FINE), thinning.mesh(FINE)
    depth = np.where(np.abs(offset(coarse.x, coarse.y)) < 30, -1 - coarse.bed, 0).clip(0)
    lifted = lift.water(coarse.bed + depth, depth, slice(None)).depth
    volumes = FINE.node_areas() * lift.conserved(depth, lifted)
    assert volumes.sum() == pytest.approx(coarse.node_areas() @ depth, rel=1e-9)
    assert volumes[lifted == 0].sum() < 1e-6


def test_a_gauge_at_the_foot_of_the_dyke_stays_off_its_crest(thinning):
    foot = np.flatnonzero(np.abs(offset(FINE.x, FINE.y) - 48) < 2)
    stand_ins = thinning.kept[thinning.stand_ins(foot, FINE.bed)]
    assert FINE.bed[stand_ins].max() < 0.6
    assert offset(FINE.x, FINE.y)[stand_ins].max() < 56


def test_far_coordinates_and_clockwise_triangles_make_no_difference():
    mesh = valley(60, 50)
    mesh = Mesh(np.round(mesh.x * 64) / 64, np.round(mesh.y * 64) / 64, mesh.triangles, mesh.bed)
    moved = Mesh(mesh.x + 8e5, mesh.y + 6.5e6, mesh.triangles[:, ::-1], mesh.bed)
    first, second = (thin(m, 300, ends(mesh), np.zeros(len(mesh.x))) for m in (mesh, moved))
    assert np.array_equal(first.triangles, second.triangles)


def test_it_stops_where_the_shapes_allow_no_fewer_nodes():
    mesh = valley(60, 50)
    coarse = thin(mesh, 10, ends(mesh), np.zeros(len(mesh.x))).mesh(mesh)
    assert len(ends(mesh)) < len(coarse.x) < 200
    assert areas(coarse.x, coarse.y, coarse.triangles).min() > 0
