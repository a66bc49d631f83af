"""Where a case's friction comes from. TELEMAC lets files overrule the keyword without a word."""

from collections.abc import Sequence
from pathlib import Path

from overbank.errors import OverbankError
from overbank.models.telemac import selafin
from overbank.models.telemac.deck import Deck
from overbank.models.telemac.variables import mnemonic

COEFFICIENT = "FRICTION COEFFICIENT"
FILES_BY_PRECEDENCE = ("PREVIOUS COMPUTATION FILE", "GEOMETRY FILE")


def file_with_friction(deck: Deck) -> str | None:
    """The keyword of the file whose friction the solver will use, if there is one."""
    for keyword in FILES_BY_PRECEDENCE:
        path = deck.files.get(deck.main.text(keyword))
        if isinstance(path, Path) and "W" in map(mnemonic, selafin.variables_of(path)):
            return keyword
    return None


def refuse_overruled_friction(decks: Sequence[Deck]) -> None:
    varies = len({deck.main.text(COEFFICIENT) for deck in decks}) > 1
    if varies and (keyword := file_with_friction(decks[0])):
        raise OverbankError(
            f"an input sets the {COEFFICIENT}, but the {keyword} holds a BOTTOM FRICTION, which "
            "TELEMAC uses instead. Remove that variable from the file, or set it in `model.hook` "
            'with run.set_field("BOTTOM FRICTION", ...).'
        )
