"""Boundary, hydrograph, breach and restart files, as users save and spoil them."""

import re
from dataclasses import replace

import pytest
from dyke import POINT

from overbank.errors import OverbankError
from overbank.models.telemac import helpers, selafin

STEADY = {"ks": 15.0}


@pytest.fixture
def plain(dyke):
    for name in ("flood.liq", "breach.txt"):
        dyke.make_plain(name)
    return dyke


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("mesh.cli", lambda text: "", "line 1"),
        ("mesh.cli", lambda text: text[:-9], "line 206.*13 number"),
        ("mesh.cli", lambda text: text.partition("\n")[2], "205 lines, and the mesh 206"),
        ("flood.liq", lambda text: "", "name the columns"),
        ("flood.liq", lambda text: text.rstrip().rpartition(" ")[0], "3 number"),
        ("flood.liq", lambda text: text.rstrip().rpartition("\n")[0], "to 1500 s.*needs 0 to 1800"),
        ("breach.txt", lambda text: "", "ends before"),
        ("breach.txt", lambda text: text.rstrip().rpartition("\n")[0], "ends before"),
        ("breach.txt", lambda text: text.replace(" 37.0", " 3700"), "off the mesh"),
    ],
)
def test_a_spoilt_file_is_named(plain, name, spoil, message):
    (plain.case / name).write_text(spoil((plain.case / name).read_text()))
    with pytest.raises(OverbankError, match=rf"{re.escape(name)}: .*{message}"):
        plain.model().check([STEADY])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_give_the_same_run(plain, encoding):
    expected = plain.outputs(plain.model())
    for name in ("mesh.cli", "flood.liq", "breach.txt"):
        text = (plain.case / name).read_text().rstrip().replace(" ", "\t")
        (plain.case / name).write_text(text, encoding, newline="\r\n")
    model = plain.staged(plain.model())
    model.check([STEADY])
    assert model.fill(STEADY).files["T2DCLI"].is_file()  # shared, and so is its partition
    assert plain.outputs(model) == expected


def test_a_restart_file_of_another_mesh_and_empty_fortran_are_refused(dyke):
    (dyke.case / "user.f").touch()
    with pytest.raises(OverbankError, match=r"user\.f is empty"):
        dyke.model(keywords={"FORTRAN FILE": "user.f"}).check([POINT])
    with selafin.reading(dyke.case / "steady.slf") as reader:
        old = reader.header
    small = replace(old, x=old.x[:3], y=old.y[:3], triangles=old.triangles[:1] * 0, boundary=None)
    selafin.write(dyke.case / "steady.slf", small, [(0, dict.fromkeys(old.variables, 0))])
    with pytest.raises(OverbankError, match=r"steady\.slf: it has 3 nodes"):
        dyke.model().check([POINT])


def test_scaled_inflows_keep_their_reference_date_and_blank_units(tmp_path):
    head = "#REFDATE 1995-01-25 00:00:00\nT Q(1) SL(2)\n\n"
    (tmp_path / "a.liq").write_text(f"{head}0 1.D1 3\n# peak\n60,20,4\n")
    assert helpers.scaled_inflows(tmp_path / "a.liq", 2) == f"{head}0.0 20.0 3.0\n60.0 40.0 4.0"


def test_a_breach_opens_where_it_is_asked_on_a_mesh_with_an_origin(dyke):
    expected, east = dyke.outputs(dyke.model())["P7"], 650_000
    for name in ("mesh.slf", "steady.slf"):
        with selafin.reading(dyke.case / name) as reader:
            header, frames = reader.header, list(reader.frames())
        moved = replace(header, x=header.x + east, origin=(east, 0))
        selafin.write(dyke.case / name, moved, frames)
    model = dyke.model({"P7": {"at": (2250 + east, 100)}})
    assert expected > 0.1
    assert dyke.outputs(model, loc=2250.0 + east)["P7"] == pytest.approx(expected, abs=1e-4)
