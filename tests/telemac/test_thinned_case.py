"""`model.thin`, on real TELEMAC."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from dyke import GAIA, POINT
from flume import WALL
from support import reference_data

from overbank.commands.coarse_verdict import CheckRun, verdict
from overbank.config.outputs import Output
from overbank.config.telemac import TelemacSpec
from overbank.errors import OverbankError
from overbank.files import digest
from overbank.models.base import RunFailed, RunPlace
from overbank.models.telemac import clock, listing
from overbank.models.telemac.data_files import read_breaches
from overbank.models.telemac.model import TelemacModel
from overbank.models.telemac.thinned import numbers
from overbank.models.telemac.thinned.fortran_nodes import naming_nodes, routines_of
from overbank.spatial.thinning import rounds

PLAIN = [(2000, 44), (2430, 44), (2430, 310), (2000, 310)]
STEADY = {"NUMBER OF TIME STEPS": 600, "GRAPHIC PRINTOUT PERIOD": 200}


def laid_out(case, model, **changes):
    (folder := case.root / "laid out").mkdir()
    return model.lay_out(POINT | changes, RunPlace(folder, folder / "log")).within(folder)


def places(mesh, nodes):
    return [(mesh.x[int(node) - 1], mesh.y[int(node) - 1]) for node in nodes]


def test_the_steps_are_those_that_stored_runs_were_made_with(dyke):
    """If their rule has changed, raise FORMAT in models/telemac/thinned/case.py."""
    model = dyke.model(thin={})
    assert model.fingerprint()["model.thin"] == digest([2, None, None])
    assert model.thinned.time_steps(model.fill(POINT).main) == [24, 15, None]


def test_runs_keep_their_mesh_when_thinning_gives_another(flume, monkeypatch):
    def job():
        shutil.rmtree(flume.root / ".overbank", ignore_errors=True)
        model = flume.staged(flume.model(thin={}))
        model.runs_folder = flume.root / "runs"
        model.prepare()
        return model

    first, thin = job(), rounds.thin
    run = flume.run(first)
    monkeypatch.setattr(rounds, "thin", lambda mesh, nodes, *kept: thin(mesh, nodes + 5, *kept))
    later = job()
    assert later.fingerprint() == first.fingerprint() and later.shortfall(run) is None
    assert np.array_equal(later.max_depth(flume.run(later)), first.max_depth(run))
    shutil.rmtree(flume.root / "runs")
    assert "lost the thinned mesh" in job().shortfall(run)


def test_a_closed_basin_keeps_the_volume_that_its_source_gave(flume):
    hollows = np.random.default_rng(0).uniform(0, 1, len(flume.x))
    flume.write_mesh("flume.slf", {"BOTTOM": hollows})
    flume.write_ends(WALL, WALL)
    keywords = {"INITIAL CONDITIONS": "ZERO DEPTH", "GLOBAL NUMBERS OF SOURCE NODES": 49}
    keywords |= {"WATER DISCHARGE OF SOURCES": 5, "TREATMENT OF NEGATIVE DEPTHS": 2}
    keywords |= {"MASS-LUMPING ON H": 1, "CONTINUITY CORRECTION": True, "SUPG OPTION": [0, 0]}
    outputs = {
        statistic: Output(polygon="all", variable="volume", statistic=statistic)
        for statistic in ("final", "series")
    }
    model = TelemacModel(flume.model(keywords=keywords, thin={}).spec, outputs, flume.root)
    found = flume.outputs(model)
    assert [*found["series"], found["final"]] == pytest.approx([0, 50, 100, 100], rel=1e-4)


def test_friction_zones_of_the_config_act_on_the_thinned_mesh(flume):
    flume.write("wood.csv", "x,y\n-5,-5\n95,-5\n95,25\n-5,25\n")
    keys = {"friction": {"polygons": "case/wood.csv", "zones": {"wood": "ks"}}, "keywords": STEADY}
    fine, coarse = flume.model(**keys), flume.model(thin={"nodes": 50}, **keys)
    kept = coarse.thinned.thinning.kept
    rough, smooth = (flume.run(coarse, ks=ks).array("final_depth") for ks in (5.0, 28.0))
    assert rough == pytest.approx(flume.run(fine, ks=5.0).array("final_depth")[kept], abs=0.05)
    assert (rough - smooth).max() > 0.2


def test_only_a_thinned_model_has_new_names_and_naming_thins_nothing(dyke):
    fine, coarse = dyke.model(), dyke.model(thin={})
    assert "thin" not in fine.spec.model_dump()
    assert coarse.fingerprint().items() - fine.fingerprint().items() == {
        ("model.thin", coarse.fingerprint()["model.thin"])
    }
    assert coarse.fingerprint() != dyke.model(thin={"nodes": 400}).fingerprint()
    assert not (dyke.root / ".overbank").exists()


def test_a_staged_case_is_not_thinned_again_and_floods_as_the_fine_one(dyke, monkeypatch):
    (dyke.case / "node.py").write_text("def level(run):\n    return run.field('level')[500]\n")
    outputs = {
        "depth": {"at": (2250, 100)},
        "volume": {"polygon": PLAIN, "variable": "volume", "statistic": "final"},
        "level": {"at": (1500, 13), "variable": "level", "statistic": "series"},
        "node": {"function": "case/node.py:level"},
    }
    fine, coarse = dyke.model(outputs), dyke.model(outputs, thin={"nodes": 600})
    coarse.check([POINT])
    staged = dyke.staged(coarse)
    shutil.rmtree(dyke.root / ".overbank")
    monkeypatch.setattr(rounds, "thin", None)
    staged.prepare()
    run, fine_run = dyke.run(staged), dyke.run(fine)
    assert staged.extract(run)["volume"] > 10_000  # the plain floods through the breach
    assert run.array("times") == pytest.approx(fine_run.array("times"))
    for name, value in fine.extract(fine_run).items():
        assert staged.extract(run)[name] == pytest.approx(
            value, rel=0.2 if name in ("depth", "volume") else 0.05
        )
    assert len(staged.max_depth(run)) == len(staged.ground().header.x) == 600
    level, depth = (staged.max_field(run, name) for name in ("level", "depth"))
    assert np.median(np.abs(level - depth - staged.mesh().bed)) < 1e-3
    assert staged.max_field(run, "speed").max() > 1


def test_open_boundaries_keep_their_numbers_and_nodes(dyke):
    fine, coarse = dyke.model(), dyke.model(thin={})
    found = [
        [(b.number, places(model.mesh(), b.nodes + 1)) for b in model.overview(POINT).boundaries]
        for model in (fine, coarse)
    ]
    assert found[0] == found[1]
    assert coarse.overview(POINT).lines[0] == "Thinned from 914 nodes to 305."


@pytest.mark.parametrize("loc", [2230, 2480, 2710])
def test_a_short_breach_still_cuts_both_edges_of_the_crest(dyke, loc):
    model = dyke.model(thin={})
    deck, mesh = laid_out(dyke, model, l=30.0, loc=loc), model.mesh()
    (breach,) = read_breaches(deck.text("T2DBRC"), False)
    within = (mesh.x > breach.points[0][0]) & (mesh.x < breach.points[-1][0])
    assert {34, 40} <= set(mesh.y[within])
    ((x, y),) = places(mesh, breach.control_nodes)
    assert abs(x - loc) <= 60
    assert y in (26, 30)


def test_a_hook_sees_the_fine_mesh(flume):
    code = (
        "def rough(run):\n    run.set_field('BOTTOM FRICTION', [10 + n % 21 for n in range(105)])"
    )
    flume.write("hook.py", code)
    keys = {"hook": "case/hook.py:rough", "trace": False, "keywords": STEADY}
    fine, coarse = flume.model(**keys), flume.model(thin={"nodes": 50}, **keys)
    depths = [model.max_depth(flume.run(model)) for model in (fine, coarse)]
    assert depths[1] == pytest.approx(depths[0][coarse.thinned.thinning.kept], abs=0.02)


def test_sources_culverts_sections_and_zones_stay_in_place_on_two_ranks(flume):
    row = "45 61 .5 .5 1 1 2 .5 0 .2 .1 0 0 0 0 0 0 .5 .015 160 0 0 0 0 0 1"
    flume.write("culverts.txt", f"Relaxation, count\n0.2 1\nI1 I2 ...\n{row}\n")
    flume.write("sections.txt", "# Sections\n1 -1\nmiddle\n11 95\n")
    flume.write("zones.txt", "".join(f"{n + 1} {1 + (x > 95)}\n" for n, x in enumerate(flume.x)))
    flume.write("friction.txt", "1 STRI 15 NULL\n2 STRI 40 NULL\nEND\n")
    flume.add(
        "NUMBER OF CULVERTS = 1\nCULVERTS DATA FILE = culverts.txt\n"
        "SECTIONS INPUT FILE = sections.txt\nSECTIONS OUTPUT FILE = flows.txt\n"
        "FRICTION DATA = YES\nFRICTION DATA FILE = friction.txt\nZONES FILE = zones.txt\n"
        "GLOBAL NUMBERS OF SOURCE NODES = 49\nWATER DISCHARGE OF SOURCES = 2.\nLIST OF POINTS = 70"
    )
    fine, coarse = flume.model(keywords=STEADY), flume.model(keywords=STEADY, thin={"nodes": 50})
    deck = laid_out(flume, coarse)
    named = [*numbers.in_culverts(deck.text("T2DBUS")), *numbers.in_sections(deck.text("T2DSEC"))]
    nodes = [value[2] for value in named] + deck.main.values["GLOBAL NUMBERS OF SOURCE NODES"]
    assert places(coarse.mesh(), nodes) == places(fine.mesh(), [45, 61, 11, 95, 49])
    expected = flume.run(fine).array("final_depth")[coarse.thinned.thinning.kept]
    staged = flume.staged(coarse)
    staged.prepare()
    assert flume.run(staged, ranks=2).array("final_depth") == pytest.approx(expected, abs=0.03)


def test_a_small_region_of_sources_keeps_a_node_and_a_rating_curve_its_lag(flume):
    flume.write("regions.txt", "#\nX(1) Y(1)\n68. 8.\n72. 8.\n72. 12.\n68. 12.\n#\n")
    flume.write("curve.txt", "Q(1) Z(1)\nm3/s m\n0. 0.8\n20. 1.6\n")
    flume.add(
        "SOURCE REGIONS DATA FILE = regions.txt\nWATER DISCHARGE OF SOURCES = 4.\n"
        "STAGE-DISCHARGE CURVES = 1;0\nSTAGE-DISCHARGE CURVES FILE = curve.txt\nMASS-BALANCE = YES"
    )
    keywords = {"NUMBER OF TIME STEPS": 200, clock.PERIOD: 200}
    fine, coarse = flume.model(keywords=keywords), flume.model(keywords=keywords, thin={})
    assert (70, 10) in zip(coarse.mesh().x, coarse.mesh().y, strict=True)
    expected = flume.run(fine).array("final_depth")[coarse.thinned.thinning.kept]
    outlet = coarse.mesh().x == 200
    assert flume.run(coarse).array("final_depth")[outlet] == pytest.approx(
        expected[outlet], abs=0.01
    )


def test_gaia_moves_the_bed_of_the_thinned_mesh(dyke):
    dyke.add_variable("steady.slf", "BOTTOM", dyke.model().mesh().bed)
    (dyke.case / "gaia.cas").write_text(GAIA)
    rows = [line.split() for line in (dyke.case / "mesh.cli").read_text().splitlines()]
    lines = (" ".join([*r[:7], r[7] if r[0] == "2" else "4", *r[8:]]) for r in rows)
    (dyke.case / "gaia.cli").write_text("\n".join(lines))
    keywords = {"COUPLING WITH": "GAIA", "GAIA STEERING FILE": "gaia.cas", "DURATION": 480}
    bed = {"at": (2600, 13), "variable": "B", "statistic": "final"}
    model = dyke.model({"bed": bed}, keywords, thin={})
    model.check([POINT])
    run = dyke.run(model)
    assert 1e-4 < np.abs(model.final_bed(run) - model.mesh().bed).max() < 5
    assert model.extract(run)["bed"] == pytest.approx(2.4, abs=0.1)


def test_weirs_hold_the_same_levels(flume):
    spec = {"kind": "telemac", "case": str(reference_data("telemac/weirs"))}
    spec |= {"steering": "t2d_weirs.cas", "keywords": {"SOLVER ACCURACY": 1e-6}}
    output = {"area": Output(polygon="all", variable="area")}
    fine, coarse = (
        TelemacModel(TelemacSpec(**spec, thin=t), output, flume.root) for t in (None, {})
    )
    coarse.check([{}])
    expected = flume.run(fine).array("final_level")[coarse.thinned.thinning.kept]
    assert flume.run(coarse).array("final_level") == pytest.approx(expected, abs=0.05)


def test_weirs_of_type_2_and_harmonic_constants_are_read_as_the_solver_does():
    row = "1 0. 0. 2. 11 12 13 14 5. 0. 2. 21 0 23 0\n 0 0 0. 0."
    weirs = f"#\n1 0 0.\n# first\n1\n#\n#\n#\n{row}\n"
    values = list(numbers.in_weirs(weirs, 2))
    assert [value[2] for value in values] == ["11", "12", "13", "14", "21", "0", "23", "0"]
    assert "2. 1 2 3 4 5. 0. 2. 5 6 7 8\n" in numbers.replaced(weirs, values, range(1, 9))
    assert [v[2] for v in numbers.ranks_in_harmonics("1\n21,25\n 1 2 3\n")] == ["21", "25"]


def test_the_point_of_high_water_keeps_its_place_on_the_boundary(flume):
    model = flume.model(keywords={numbers.RANK_KEYWORD: 23}, thin={"nodes": 50})
    deck = laid_out(flume, model)
    line = deck.text("T2DCLI").splitlines()[int(deck.main.text(numbers.RANK_KEYWORD)) - 1]
    assert places(model.mesh(), [line.split()[11]]) == [(200, 10)]


def test_the_bed_is_smoothed_on_the_fine_mesh(flume):
    flume.write_mesh("flume.slf", {"BOTTOM": flume.bed + 0.3 * (flume.x == 100)})
    keys = {"keywords": {"BOTTOM SMOOTHINGS": 2}}
    fine, coarse = flume.model(**keys), flume.model(thin={"nodes": 50}, **keys)
    expected = fine.final_bed(flume.run(fine))[coarse.thinned.thinning.kept]
    assert coarse.final_bed(flume.run(coarse)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("steps", "period"), [(600, 200), (700, 35), (90, 1000), (630, 60)])
def test_a_longer_step_keeps_the_end_and_the_printout_times(flume, steps, period):
    keywords = {"NUMBER OF TIME STEPS": steps, clock.PERIOD: period}
    steering = laid_out(flume, flume.model(keywords=keywords, thin={})).main
    step = steering.number("TIME STEP", 0)
    assert 1.5 < step < 3
    assert clock.duration(steering) == pytest.approx(steps)
    assert min(step * steering.number(clock.PERIOD, 0), steps) == pytest.approx(min(period, steps))


def test_a_run_that_fails_is_made_again_with_a_shorter_step(flume, monkeypatch):
    tried, judge = [], listing.judge

    def strict(place, status):
        tried.append(
            float(re.search(r"TIME STEP =\n(.*)", (place.folder / "T2DCAS").read_text())[1])
        )
        if tried[-1] > 1:
            raise RunFailed("the run diverged")
        return judge(place, status)

    monkeypatch.setattr(listing, "judge", strict)
    assert flume.run(flume.model(thin={})).array("times").tolist() == [0, 10, 20]
    assert len(tried) == 3
    assert tried == sorted(set(tried), reverse=True)
    assert flume.run(flume.model(thin={"time_step": 5})).values["time_step"] == 1
    assert tried[3:] == [5, 2, 1]


def test_a_step_that_is_stable_but_too_long_is_found_by_a_second_run(flume):
    def trial(**keys):
        model = flume.model(keywords={"NUMBER OF TIME STEPS": 48, clock.PERIOD: 48}, **keys)
        return CheckRun(model, flume.run(model), {}, 1, 1)

    def thinned(step):
        return trial(thin={"nodes": 90, "time_step": step})

    fine = trial()
    assert "Set `time_step: 12`" in list(verdict({}, fine, thinned(24), thinned))[-1]
    assert "close enough" in list(verdict({}, fine, thinned(2), thinned))[-1]


def with_fortran(flume, *lines, name="user.f", **thin):
    body = "".join(f"      {line}\n" for line in ("SUBROUTINE USER_CORFON", *lines, "END"))
    flume.write(name, body.replace("      &", "     &"))
    return flume.model(keywords={"FORTRAN FILE": "user.f"}, thin=thin)


@pytest.mark.parametrize(
    "lines",
    [
        ["ZF%R(52) = 3.D0"],
        ["N = 52", "ZF%R(N) = 3.D0"],
        ["DO I = 40, 52", "ZF%R(I) = 3.D0", "ENDDO"],
        ["IF (I.EQ.52.OR.I.EQ.53)", "& ZF%R(I) = 3.D0"],
        ["DATA DYKE /52, 53/", "ZF%R(DYKE(K)) = 3.D0"],
        ["I = GLOBAL_TO_LOCAL_POINT(52, MESH)"],
        ["IF (BOUNDARY_COLOUR%I(K).GE.21) HBOR%R(K) = 1.D0"],
        ["READ(UNIT,*) N, LEVEL", "ZF%R(N) = LEVEL"],
        ["DATA DYKE /52, 53/", "DO K = 1, 2", "I = DYKE(K)", "ZF%R(I) = 3.D0", "ENDDO"],
        ["DATA HIGH /3.D0/, (DYKE(K), K = 1, 2) /1,", "& 53/", "ZF%R(DYKE(K)) = HIGH"],
        ["INTEGER DYKE(2) /52, 53/", "IF (MESH%KNOLG%I(I).EQ.DYKE(K)) HIGH = 3.D0"],
        ["INTEGER :: DYKE(2) = [1, 53]", "IF (ANY(DYKE == I)) ZF%R(I) = 3.D0"],
        ["DYKE = RESHAPE((/52, 53, 54, 55/), (/2, 2/))", "ZF%R(DYKE(K, L)) = 3.D0"],
        ["PARAMETER (FIRST = 40, LAST = 52)", "DO I = FIRST, LAST", "H%R(I) = 0.D0", "ENDDO"],
        ["IF (ANY(I.EQ.(/52, 53/))) ZF%R(I) = 3.D0"],
        ["IF (52.LE.I) ZF%R(I) = 3.D0"],
        ["ZF%R(40:52) = 3.D0"],
        ["ZF%R(40 + K) = 3.D0"],
        ["CALL RAISE(ZF%R, 52)", "END", "SUBROUTINE RAISE(BED, N)", "BED(N) = 3.D0"],
        ["N = 52", "COMMON /A/ N", "END", "SUBROUTINE B", "COMMON /A/ N", "ZF%R(N) = 3.D0"],
        ["IF (LT.EQ.500) H%R(I) = 0.D0"],
    ],
)
def test_fortran_that_names_nodes_or_counts_steps_is_refused(flume, lines):
    with pytest.raises(OverbankError, match=r"user\.f, line 2 (names a node|counts time steps)"):
        with_fortran(flume, *lines).check([{}])
    with_fortran(flume, *lines, trust_fortran=True).check([{}])


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("select case (i)\ncase (40:52)\nzf%r(i) = 3\nend select", [2]),
        ("module m\ninteger :: dyke(2) = [52, 53]\nend module\nzf%r(dyke(k)) = 3", [2]),
        ("data ks /20, 30/\ndo k = 1, 2\nif (zone(i) == k) chestr%r(i) = ks(k)\nend do", []),
        ("do k = 1, 3\ni = ikle(e, k)\nif (x(i) > 52 .and. y(i) < 2.5) h%r(i) = 2\nend do", []),
        ("do k = 2, nptfr - 2\nif (numliq%i(k) == 2) hbor%r(k) = hbor%r(k - 1)\nend do", []),
        ("call raise(zf%r, 52)\nend\nsubroutine raise(z, by)\nz(i) = z(i) + by", []),
    ],
)
def test_only_numbers_that_reach_a_node_count(text, lines):
    routines = list(routines_of(Path("user.f90"), text))
    assert sorted(line for _, line in naming_nodes(routines)) == lines


def test_fortran_that_goes_by_coordinates_is_carried_over(flume):
    lines = ["DOUBLE PRECISION X(3)", "DO I = 1, 4", "PRINT *, I", "ENDDO", "WEST = X(1)"]
    lines += ["DO I = 1, NPOIN", "IF (X(I).GT.52.D0) ZF%R(I) = 2.D0", "ENDDO", "! ZF%R(52) = 0"]
    lines += ["ZF%R({{ nearest_node(200, 20) }}) = 0.D0"]
    model = with_fortran(flume, *lines, name="user.f.j2")
    model.check([{}])
    assert any("changes the bed" in line for line in model.overview({}).lines)
    node = re.search(r"ZF%R\((\d+)\) = 0.D0", laid_out(flume, model).text("user_fortran/user.f"))[1]
    assert places(model.mesh(), [node]) == [(200, 20)]


@pytest.mark.parametrize(
    ("keywords", "thin", "said"),
    [
        ({"BOTTOM TOPOGRAPHY FILE": "bed.xyz"}, {}, "Put the bed in the geometry file"),
        ({"CONTROL SECTIONS": [3, 900]}, {}, "CONTROL SECTIONS: it names node 900"),
        ({}, {"nodes": 500}, "only 105 nodes"),
        (
            {"VARIABLE TIME-STEP": True, "DURATION": 20},
            {"time_step": 3},
            "chooses this case's steps",
        ),
    ],
)
def test_what_cannot_be_carried_over_is_named_before_any_run(flume, keywords, thin, said):
    flume.write("bed.xyz", "0. 0. 0.\n200. 0. 0.\n200. 20. 0.\n")
    with pytest.raises(OverbankError, match=said):
        flume.model(keywords=keywords, thin=thin).check([{}])
