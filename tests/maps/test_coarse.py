from functools import cache

import floods
import numpy as np
import pytest
from matplotlib.tri import Triangulation

from overbank.maps.coarse.fit import Twins
from overbank.maps.coarse.transfer import Transfer, carried_beds
from overbank.maps.mesh_runs import LevelFloor, MapFitter
from overbank.maps.runs import FieldDesign, design_of
from overbank.spatial.mesh import Mesh

FINE = floods.Valley()
NEW = floods.points(100, seed=5)
BREACHED = (floods.margin(NEW) > 0).astype(int)
EVERY_NODE = slice(None)


def grid(east, north):
    x, y = (axis.ravel() for axis in np.meshgrid(east, north))
    return Mesh(x, y, Triangulation(x, y).triangles, y.clip(0) / 100)


class CoarseValley(floods.Valley):
    """Another mesh, on which the water stands too high, the more so in a large flood."""

    def mesh(self):
        return grid(np.linspace(0, 1000, 4), [-100, -20, 0, 110, 220, 290])

    def depths(self, x):
        mesh = self.mesh()
        return floods.under(1.15 * floods.levels(x, mesh.x) + 0.05, x, mesh.y)


class Noise(CoarseValley):
    def depths(self, x):
        return np.random.default_rng(0).random((24, len(x)), np.float32)


def fitter(coarse, fine_runs=6):
    surrogate, _, x = floods.trained()
    both = FINE.runs(surrogate, x[:fine_runs]), coarse and coarse.runs(surrogate, x[:36])
    return MapFitter(both[0], "subemulators", floods.FILM, coarse=both[1])


@cache
def corrected():
    return fitter(CoarseValley()).fit("depth")


def predicted(field, error_seed=None):
    heights = field.in_regimes(floods.trained()[0], NEW, BREACHED, error_seed)(EVERY_NODE)
    return field.everywhere(heights.T).T


def rmse(field):
    return np.sqrt(np.mean((predicted(field) - floods.depths(NEW)) ** 2))


def test_six_fine_runs_correct_an_unrelated_mesh_and_leave_dry_ground_dry():
    field, coarse = corrected(), CoarseValley()
    carried = Transfer.between(coarse.mesh(), FINE.mesh())(coarse.depths(NEW), EVERY_NODE)
    assert rmse(field) < 0.25 * np.sqrt(np.mean((carried - floods.depths(NEW)) ** 2))
    assert rmse(field) < 0.5 * field.coarse["fine_alone"]
    assert field.coarse["weight"] > 0.8
    assert not predicted(field)[floods.POLDER][:, BREACHED == 0].any()


def test_draws_of_the_error_hold_the_fine_runs():
    draws, truth = [predicted(corrected(), seed) for seed in range(19)], floods.depths(NEW)
    inside = (np.min(draws, axis=0) <= truth) & (truth <= np.max(draws, axis=0))
    assert 0.8 < inside[truth > 0].mean() < 0.995


def test_coarse_runs_that_are_noise_do_no_harm():
    assert rmse(fitter(Noise(), 12).fit("depth")) <= 1.1 * rmse(fitter(None, 12).fit("depth"))


@pytest.mark.slow
def test_a_level_is_corrected_only_where_it_is_wanted():
    wanted = floods.scoured(FINE.mesh())
    floor = (floods.BED - wanted).astype(np.float32)
    field = fitter(CoarseValley()).fit("level", LevelFloor(floor, wanted))
    assert np.array_equal(field.wet_runs > 0, wanted)
    levels = predicted(field) + floor[:, None]
    assert levels[wanted] == pytest.approx(FINE.field(NEW, "level")[wanted], abs=0.1)


def test_the_transfer_is_linear_inside_the_coarse_mesh_and_nearest_outside():
    coarse, fine = CoarseValley().mesh(), FINE.mesh()
    found = Transfer.between(coarse, fine)((coarse.x + 3 * coarse.y)[:, None], EVERY_NODE)[:, 0]
    inside = fine.y < 290
    assert found[inside] == pytest.approx((fine.x + 3 * fine.y)[inside], abs=0.01)
    assert found[(fine.y == 300) & (fine.x == 0)] == pytest.approx(3 * 290)


def test_a_coarse_breach_lowers_the_fine_nodes_that_can_give_way():
    coarse, fine = grid(np.arange(0, 101, 20), [0, 100, 200]), grid(np.arange(0, 101, 5), [70, 100])
    breaches = (coarse.y == 100)[:, None] & (np.abs(coarse.x[:, None] - [30, 70]) < 11)
    coarse_ends = np.where(breaches, [0.2, 0.4], coarse.bed[:, None])
    fine_end = np.where((fine.y == 100) & (np.abs(fine.x - 30) < 11), 0.2, fine.bed)[:, None]
    beds, ends = (coarse.bed, fine.bed), (coarse_ends, fine_end)
    carried = carried_beds(Transfer.between(coarse, fine), beds, ends, np.array([0]))
    assert carried[:, 0] == pytest.approx(fine_end[:, 0])
    assert carried[(fine.y == 100) & (np.abs(fine.x - 70) < 11), 1] == pytest.approx(0.4)
    assert carried[fine.x < 50, 1] == pytest.approx(fine.bed[fine.x < 50])


def test_a_twin_in_another_regime_is_neither_a_pair_nor_a_run():
    unit = floods.points(6)
    fine = FieldDesign(unit[[4, 1, 2]] + 1e-8, np.array([0, 1, 0]), 2)
    twins = Twins.of(fine, FieldDesign(unit, np.zeros(6, int), 2))
    assert (twins.fine.tolist(), twins.coarse.tolist()) == ([0, 2], [4, 2])
    assert twins.others.tolist() == [0, 3, 5]
    assert not twins.are_enough


@pytest.mark.parametrize("table", [{}, {"breached": ["unheard of"] * 100}])
def test_the_surrogate_tells_the_regime_of_a_coarse_run_that_does_not(table):
    surrogate = floods.trained()[0]
    states = surrogate.predictor.regimes.states[BREACHED]
    assert np.mean(design_of(surrogate, NEW, table)[0].states == states) > 0.95
