"""Settings that TELEMAC passes over without a word, because something else says the same."""

import re
from collections.abc import Callable, Collection, Mapping

from overbank.config.study import Point
from overbank.errors import OverbankError
from overbank.models.telemac import selafin
from overbank.models.telemac.case import GEOMETRY
from overbank.models.telemac.data_files import LiquidBoundaries
from overbank.models.telemac.deck import LIQUID, RESTART, USER_FORTRAN, Deck
from overbank.models.telemac.fortran import code_lines
from overbank.models.telemac.solver import MODULE
from overbank.models.telemac.variables import mnemonic

COEFFICIENT, ZONES = "FRICTION COEFFICIENT", "FRICTION DATA FILE"
# A column of the liquid boundaries file: the keyword that it replaces, and its name in Fortran.
_PRESCRIBED = {"Q": ("PRESCRIBED FLOWRATES", "DEBIT"), "SL": ("PRESCRIBED ELEVATIONS", "COTE")}
_SETS_FRICTION = re.compile(r"CHESTR%R(\([^=]*\))?=|'X=C',(X=)?CHESTR")

Setting = tuple[str, int]  # a keyword, and the rank of one of its values
Causes = Mapping[Setting, str]


def friction_source(deck: Deck) -> str | None:
    """The keyword that decides the bed's friction; None if there is no friction."""
    zoned = deck.main.flag("FRICTION DATA")
    if not zoned and not deck.main.number("LAW OF BOTTOM FRICTION", 0):
        return None
    if holds(deck, RESTART, "W"):
        return RESTART
    if zoned:
        return ZONES
    return GEOMETRY if holds(deck, GEOMETRY, "W") else COEFFICIENT


def friction_cause(deck: Deck) -> str:
    source = friction_source(deck)
    if source in (RESTART, GEOMETRY):
        return f"the {source} holds a BOTTOM FRICTION, which TELEMAC uses instead"
    return f"the {source} gives the friction instead" if source else "LAW OF BOTTOM FRICTION is 0"


def ignored(deck: Deck) -> dict[Setting, str]:
    """Why the solver passes over each of these settings."""
    source, fortran = friction_source(deck), "\n".join(_fortran(deck))
    why, causes = friction_cause(deck), {}
    if source != COEFFICIENT and "FFON" not in fortran:
        causes[COEFFICIENT, 0] = why
    if source != ZONES:
        causes[ZONES, 0] = why if deck.main.flag("FRICTION DATA") else "FRICTION DATA is not YES"
    liquid = deck.main.text(LIQUID)
    for column in LiquidBoundaries(deck.text(liquid)).names if liquid else ():
        if found := re.fullmatch(r"(Q|SL)\((\d+)\)", column):
            keyword, variable = _PRESCRIBED[found[1]]
            if f"{variable}(" not in fortran:
                causes[keyword, int(found[2]) - 1] = f"{column} of the {LIQUID} is used instead"
    return causes


def fortran_overwrites_friction(deck: Deck) -> bool:
    """Whether user Fortran sets the friction of some nodes, and never reads what it was."""
    lines = [line for line in _fortran(deck) if not line.startswith("USE")]
    uses = [line for line in lines if "CHESTR" in line or "FFON" in line]
    return bool(uses) and not any(
        re.search("CHESTR|FFON", _SETS_FRICTION.sub("", line)) for line in uses
    )


def refuse_idle_inputs(
    fill: Callable[[Point], Deck], point: Point, changes: Point, causes: Causes
) -> None:
    """Refuse an input whose change, as in `changes`, reaches only settings that are passed over."""
    before = _settings(fill(point))
    for name, value in changes.items():
        try:
            after = _settings(fill(point | {name: value}))
        except OverbankError:  # a mixture of two points may break a constraint
            continue
        if (changed := _differences(before, after)) and changed <= causes.keys():
            keyword, _ = setting = min(changed)
            raise OverbankError(
                f"inputs.{name} would change nothing: it sets only the {keyword}, and "
                f"{causes[setting]}. Put the input there (a variable of a mesh file takes "
                "`run.set_field` in `model.hook`), or remove the cause."
            )


def vary(decks: Collection[Deck], settings: Collection[Setting]) -> bool:
    values = [_settings(deck) for deck in decks]
    return any(len({each.get(setting) for each in values}) > 1 for setting in settings)


def _differences(before: Mapping[Setting, object], after: Mapping[Setting, object]) -> set[Setting]:
    return {key for key in before.keys() | after.keys() if before.get(key) != after.get(key)}


def _settings(deck: Deck) -> dict[Setting, object]:
    """All that the solver is given. A keyword that names a file stands for its content."""
    settings: dict[Setting, object] = {
        (name, 0): content for name, content in deck.files.items() if USER_FORTRAN in name
    }
    for module, steering in deck.steerings.items():
        for keyword, values in steering.values.items():
            label = keyword if module == MODULE else f"{keyword} of {module}"
            settings |= {(label, at): deck.files.get(v, v) for at, v in enumerate(values)}
    return settings


def holds(deck: Deck, keyword: str, variable: str) -> bool:
    """Whether the mesh file that this keyword names has the variable with this mnemonic."""
    path = deck.path(keyword)
    return path is not None and variable in map(mnemonic, selafin.variables_of(path))


def _fortran(deck: Deck) -> list[str]:
    """The lines of user Fortran in capitals, without blanks and comments."""
    names = [name for name in deck.files if name.startswith(USER_FORTRAN)]
    lines = (line for name in names for line in code_lines(name, deck.text(name)))
    return ["".join(line.upper().split()) for line in lines]
