import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import qmc

from overbank.campaign import design_file
from overbank.campaign.store import read_stored
from overbank.config.designs import Sweep
from overbank.config.study import Study
from overbank.design.domain import as_points, covered_ranges, with_domain
from overbank.design.space_filling import SpaceFillingDesign, adapted
from overbank.design.sweep import sweep
from overbank.errors import OverbankError
from overbank.files import digest, write_json
from overbank.laws.margins import margin


def study(a=(0, 1), **settings):
    inputs = {
        "a": {"law": "uniform", "min": a[0], "max": a[1]},
        "b": {"law": "uniform", "min": 0, "max": 1},
    }
    return with_domain(Study(inputs=inputs | settings.pop("inputs", {}), **settings))


def fresh(study, runs):
    return adapted(SpaceFillingDesign(study.ranges), study, runs, ())


def column(design, name):
    return np.array([point[name] for point in design.first(design.runs)])


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(1, 1500), st.integers(1, 600), st.integers(0, 99))
def test_growing_a_design_gives_the_design_of_that_size(runs, more, seed):
    constrained = study(seed=seed, constraints=["a < b"])
    grown = adapted(fresh(constrained, runs), constrained, runs + more, ())
    assert grown == fresh(constrained, runs + more)
    assert (column(grown, "a") < column(grown, "b")).all()


def test_a_design_is_held_in_columns_and_reads_as_a_list_of_points():
    inputs = {f"x{n}": {"law": "uniform", "min": 0, "max": 1} for n in range(50)}
    wide = study(inputs=inputs | {"c": {"law": "choice", "values": ["x", "y"]}}, fixed={"b": 0.5})
    table = fresh(wide, 1000).first(1000)
    points = list(table)
    assert (table[-1], table[3:9], digest(table)) == (points[-1], points[3:9], digest(points))
    assert {(point["b"], point["c"]) for point in points} == {(0.5, "x"), (0.5, "y")}
    tracemalloc.start()
    recorded = SpaceFillingDesign(wide.ranges, 1000, points, [1] * 1000)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert recorded.first(1).with_fixed(wide.fixed) == points
    assert held < 12 * 1000 * len(wide.varying)


def test_a_design_is_recorded_and_read_in_pieces_as_plain_json(tmp_path, monkeypatch):
    monkeypatch.setattr(design_file, "PIECE", 8192)
    inputs = {f"x{n}": {"law": "uniform", "min": 0, "max": 1} for n in range(30)}
    inputs["points"] = {"law": "choice", "values": ['"}, {', "é]"]}
    design, path = fresh(study(inputs=inputs, fixed={"b": 1}), 4000), tmp_path / "design.json"
    tracemalloc.start()
    write_json(path, {"format": 1, "design": vars(design)})
    found = design_file.read_design(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * path.stat().st_size  # `json.load` takes over three times its size
    whole = {"format": 1, "design": vars(design) | {"points": list(design.points)}}
    assert path.read_text() == json.dumps(whole)
    assert found == SpaceFillingDesign(**whole["design"])

    path.write_text(json.dumps(whole, indent=1))
    assert design_file.read_design(path) == found
    for end in 0, 5000, 500_000, -1:
        path.write_text(json.dumps(whole)[:end])
        with pytest.raises(OverbankError, match="is damaged"):
            read_stored(path, design_file.read_design)


def test_values_near_a_tie_are_rounded_as_python_does():
    ties = (np.arange(10_000, 12_000) + 0.5) / 1e7
    points = as_points(study(), np.column_stack([ties, ties]))
    assert [point["a"] for point in points] == [round(tie, 7) for tie in ties.tolist()]


def test_points_fill_space_better_than_random_ones():
    design = fresh(study(), 200)
    points = np.column_stack([column(design, "a"), column(design, "b")])
    assert qmc.discrepancy(points) < qmc.discrepancy(np.random.default_rng(0).random((200, 2))) / 10


def test_choices_get_equal_shares():
    design = fresh(study(inputs={"c": {"law": "choice", "values": ["x", "y", "z"]}}), 96)
    assert np.unique(column(design, "c"), return_counts=True)[1] == pytest.approx(32, abs=2)


def test_a_narrower_law_keeps_the_design_and_a_narrower_range_replaces_points():
    old = fresh(study(), 100)
    assert adapted(old, study(a=(0, 0.5)), 100, ()) is old
    new = adapted(old, study(a=(0, 0.5)), 100, ["a"])
    assert len(new.first(100)) == 100
    assert column(new, "a").max() <= 0.5
    assert sum(point in old.points for point in new.points) == (column(old, "a") <= 0.5).sum()


def test_tiny_and_huge_ranges_keep_distinct_points():
    for span in (1e-9, 2e-9), (1e9, 1e9 + 1):
        values = column(fresh(study(a=span), 64), "a")
        assert len(set(values)) == 64
        assert span[0] <= values.min() < values.max() <= span[1]


def test_a_sweep_moves_one_input_and_holds_the_rest_at_their_medians():
    _, points = sweep(study(), Sweep(kind="sweep", values=3, inputs={"a": (-1, 0, 3)}))
    assert points == [{"a": a, "b": 0.5} for a in (-1, 1, 3)]


def test_given_points_cover_the_declared_range_only_where_they_come_close():
    points = [{"a": a, "b": a / 2} for a in np.linspace(0.01, 0.99, 100)]
    assert covered_ranges(study(), points) == {"a": (0, 1), "b": (0, 0.495)}


def test_a_sweep_holds_a_posterior_at_its_median(tmp_path):
    (tmp_path / "draws.csv").write_text("a,c\n9,1\n9,2\n8,3\n")
    posterior = {"law": "posterior", "file": str(tmp_path / "draws.csv"), "range": (0, 5)}
    design = Sweep(kind="sweep", values=2, inputs={"a": (0, 0.5, 1)})
    _, points = sweep(study(inputs={"c": posterior}), design)
    assert [point["c"] for point in points] == [2, 2]


@pytest.mark.parametrize(
    "law",
    [
        {"law": "loguniform", "min": 1e-12, "max": 1},
        {"law": "lognormal", "meanlog": 0, "sdlog": 2.5},
        {"law": "gpd", "location": 120, "scale": 60, "shape": 0.4},
        {"law": "gamma", "shape": 0.4, "scale": 1},
        {"law": "beta", "alpha": 9, "beta": 0.5, "min": 0, "max": 1},
        {"law": "normal", "mean": 5, "sd": 1, "range": (-50, 500)},
    ],
    ids=lambda law: law["law"],
)
def test_runs_follow_a_law_and_reach_its_tails(law):
    skewed = study(inputs={"c": law})
    values = column(fresh(skewed, 128), "c")
    levels = margin(skewed.inputs["c"]).cdf(values)
    assert np.histogram(levels, 4, (0, 1))[0].min() >= 14  # half of the 32 that the law would give
    assert levels.min() < 0.01 and levels.max() > 0.99
    assert len(set(values)) == 128
