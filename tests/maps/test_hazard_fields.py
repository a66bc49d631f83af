from functools import cache

import floods
import numpy as np
import pytest

from overbank.maps.depth import fit_map
from overbank.maps.hazard_fields import HazardFields, fit_level_and_speed, load_fields
from overbank.maps.mesh_runs import MapFitter

NEW = floods.points(200, seed=5)
EVERY_NODE = slice(None)


@cache
def fitted():
    surrogate, _, x = floods.trained()
    fitter = MapFitter(floods.Valley().runs(surrogate, x[:30]), "subemulators", floods.FILM)
    return HazardFields(
        surrogate, fit_map(fitter, surrogate, [], x[:0]), fit_level_and_speed(fitter)
    )


@pytest.mark.parametrize("variable", ["depth", "level", "speed"])
def test_the_best_guess_follows_each_variable_and_the_draws_hold_it(variable):
    fields, x = fitted(), NEW[np.abs(floods.margin(NEW)) > 0.02]
    truth = floods.Valley().field(x, variable)[fields.nodes]
    wet = floods.depths(x)[fields.nodes] > 0
    assert np.abs(fields.best(x)(variable, EVERY_NODE) - truth)[wet].mean() < 0.02
    draws = [fields.draw(number)(x)(variable, EVERY_NODE) for number in range(19)]
    inside = (np.min(draws, axis=0) <= truth) & (truth <= np.max(draws, axis=0))
    assert 0.8 < inside[wet].mean() < 0.99  # the range of 19 draws is a 90% interval


def test_a_draw_is_one_smooth_function_whatever_the_points_and_blocks():
    fields, x = fitted(), np.array([[0.9, 0.5, 0.5], [0.9, 0.5001, 0.5], [0.1, 0.9, 0.2]])
    whole = fields.draw(3)(x)("depth", EVERY_NODE)
    assert fields.draw(3)(x[2:])("depth", np.array([7, 150])) == pytest.approx(
        whole[[7, 150], 2:], abs=2e-4
    )
    assert not np.allclose(whole, fields.draw(4)(x)("depth", EVERY_NODE), atol=1e-4)
    errors = whole - fields.best(x)("depth", EVERY_NODE)
    assert not whole[floods.POLDER[fields.nodes], 0].any()  # the dyke holds
    assert np.abs(errors[:, 0] - errors[:, 1]).mean() < 0.5 * np.abs(errors[:, 0]).mean()


def test_the_level_has_an_emulator_only_where_the_bed_moves():
    assert np.array_equal(
        fitted().others.level.wet_runs > 0, floods.scoured(floods.Valley().mesh())
    )


def test_the_fields_come_back_from_their_files(tmp_path):
    fields = fitted()
    fields.surrogate.save(tmp_path / "surrogate.nc")
    fields.depth.save(tmp_path)
    fields.others.save(tmp_path)
    loaded = load_fields(tmp_path)
    assert loaded.variables == ("depth", "level", "speed")
    for variable in loaded.variables:
        before, after = (f.draw(0)(NEW[:9])(variable, EVERY_NODE) for f in (fields, loaded))
        assert np.array_equal(before, after)
