import pytest

from overbank.errors import OverbankError
from overbank.models.telemac.solver import find_solver
from overbank.models.telemac.steering import Steering
from overbank.text import decode


def parse(text, **options):
    return Steering.parse(text, find_solver("v9.0.0").dictionary(), **options)


def test_what_real_steering_files_hold():
    text = (
        "/ Crue décennale / PAS DE TEMPS = 9\r\n"
        "TITRE : 'L''Arroux / aval'  PAS DE TEMPS = 0,5 /s/ DUREE DU CALCUL=1.D2\r\n"
        "DEBITS IMPOSES =\r\n  0. ;\r\n/ amont\r\n 50.\r\n"
        "MAXIMUM D'ITERATIONS POUR LE SOLVEUR\t: 30 BILAN DE MASSE = OUI\r\n"
        "&ETA\r\n&FIN\r\nwhatever follows"
    )
    steering = parse(decode(text.encode("latin-1")))
    assert steering.french
    assert steering.values == {
        "TITLE": ["L'Arroux / aval"],
        "TIME STEP": ["0.5"],
        "DURATION": ["1.E2"],
        "PRESCRIBED FLOWRATES": ["0.", "50."],
        "MAXIMUM NUMBER OF ITERATIONS FOR SOLVER": ["30"],
        "MASS-BALANCE": ["YES"],
    }
    assert parse(decode(steering.written())) == steering


def test_a_long_line_is_refused_unless_we_can_fold_it():
    line = "PRESCRIBED FLOWRATES = " + ";".join(["123.456789012345"] * 4)
    with pytest.raises(OverbankError, match="line 1: PRESCRIBED FLOWRATES passes column 72"):
        parse(line)
    written = parse(line, filled_in=True).written().decode()
    assert max(map(len, written.splitlines())) <= 72
    assert parse(written).values == {"PRESCRIBED FLOWRATES": ["123.456789012345"] * 4}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("COMPUTATION CONTINUED = YES\nBRECHE : OUI", r"(?s)CONTINUED.*v8p5r0.*line 2.*BRECHE"),
        ("TIME STEPP = 1", "Did you mean 'TIME STEP'"),
        ("TIME STEP = fast", "takes a number"),
        ("NUMBER OF TIME STEPS = 2.5", "whole number"),
        ("MASS-BALANCE = PERHAPS", "YES or NO"),
        ("TIME STEP =", "has no value"),
        ("TIME STEP =\nDURATION = 5", "takes a number"),
        ("\0\1\2" * 1000, "has no keyword"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(OverbankError, match=message):
        parse(text)
