"""An input that TELEMAC would pass over is refused."""

import pytest
from dyke import POINT

from overbank.errors import OverbankError
from overbank.models.base import RunFailed
from overbank.models.telemac import overruled

ZONED = {"FRICTION DATA": True, "FRICTION DATA FILE": "friction.tbl"}
TWO_FRICTIONS = [POINT, POINT | {"ks": 16.0}]


@pytest.mark.parametrize(
    ("file", "keywords", "message"),
    [
        ("steady.slf", {}, "PREVIOUS COMPUTATION FILE holds a BOTTOM FRICTION"),
        ("mesh.slf", {}, "GEOMETRY FILE holds a BOTTOM FRICTION"),
        (None, ZONED, "FRICTION DATA FILE gives the friction"),
        (None, {"LAW OF BOTTOM FRICTION": 0}, "LAW OF BOTTOM FRICTION is 0"),
    ],
)
def test_the_friction_keyword(dyke, file, keywords, message):
    (dyke.case / "friction.tbl").write_text("1 STRI 30 NULL\nEND\n")
    if file:
        dyke.add_variable(file, "BOTTOM FRICTION", 15)
    with pytest.raises(OverbankError, match=rf"inputs\.ks would change nothing.*{message}"):
        dyke.model(keywords=keywords).check(TWO_FRICTIONS)


def test_friction_zones(dyke):
    (dyke.case / "friction.tbl.j2").write_text("1 STRI {{ ks }} NULL\nEND\n")
    dyke.model(keywords=ZONED).check(TWO_FRICTIONS)
    dyke.add_variable("steady.slf", "BOTTOM FRICTION", 15)
    with pytest.raises(OverbankError, match="PREVIOUS COMPUTATION FILE holds"):
        dyke.model(keywords=ZONED).check(TWO_FRICTIONS)


def test_a_flow_that_the_liquid_boundaries_file_gives_too(dyke):
    dyke.edit("breach.cas.j2", "0. ; 50.", "0. ; {{ q }}")
    with pytest.raises(OverbankError, match=r"inputs\.q .* Q\(2\) of the LIQUID BOUNDARIES FILE"):
        dyke.model().check([POINT | {"q": q} for q in (50.0, 60.0)])


@pytest.mark.parametrize(
    ("body", "keywords", "message"),
    [
        ("set_field('BOTTOM FRICTION', cf)", {}, r"inputs\.ks would change nothing"),
        ("set_field('BOTTOM FRICTION', cf)", ZONED, "BOTTOM FRICTION in vain"),
        ("set('FRICTION COEFFICIENT', cf)", ZONED, "FRICTION COEFFICIENT in vain"),
        ("set_field('BOTTOM', cf)", {"BOTTOM TOPOGRAPHY FILE": "friction.tbl"}, "BOTTOM in vain"),
    ],
)
def test_a_hook(dyke, body, keywords, message):
    (dyke.case / "friction.tbl").write_text("1 STRI 30 NULL\nEND\n")
    (dyke.case / "hook.py").write_text(f"def change(run, cf):\n    run.{body}\n")
    with pytest.raises(RunFailed, match=message):
        dyke.run(dyke.model(keywords=keywords, hook="case/hook.py:change"))


def with_fortran(dyke, statement):
    lines = ["SUBROUTINE USER_STRCHE", "USE DECLARATIONS_TELEMAC2D", statement, "END"]
    (dyke.case / "strche.f").write_text("".join(f"      {line}\n" for line in lines))
    return dyke.model(keywords={"FORTRAN FILE": "strche.f", "DURATION": 20})


@pytest.mark.parametrize(
    ("statement", "overwrites"),
    [
        ("CALL OS('X=C     ', X=CHESTR, C=30.D0)", True),
        ("IF(X(I).GT.9) chestr%r(i) = 30 ! not CHESTR", True),
        ("CHESTR%R(I) = 2 * CHESTR%R(I)", False),
        ("CHESTR%R = FFON / 2", False),
        ("CONTINUE", False),
    ],
)
def test_what_fortran_is_suspect(dyke, statement, overwrites):
    deck = with_fortran(dyke, statement).fill(POINT)
    assert overruled.fortran_overwrites_friction(deck) == overwrites


def test_fortran_that_leaves_no_node_to_the_input(dyke):
    with pytest.raises(RunFailed, match=r"inputs\.ks would change nothing.*user Fortran"):
        dyke.run(with_fortran(dyke, "CHESTR%R = 30"))


@pytest.mark.slow
def test_fortran_may_set_the_friction_of_some_nodes(dyke):
    assert dyke.run(with_fortran(dyke, "CHESTR%R(1:9) = 30")).array("final_W").min() == 15
