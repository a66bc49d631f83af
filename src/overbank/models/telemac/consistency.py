"""Whether the files of a run fit each other, found out before the solver starts."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from pathlib import Path

from overbank.errors import OverbankError, located
from overbank.models.telemac import clock, selafin
from overbank.models.telemac.data_files import (
    LiquidBoundaries,
    check_boundary_conditions,
    check_breaches,
)
from overbank.models.telemac.deck import BOUNDARIES, BREACHES, LIQUID, RESTART, Deck
from overbank.models.telemac.mesh import Mesh

# A file's name in the run, what else its check depends on, and the check.
Check = tuple[str, Hashable, Callable[[], None]]


def check_files(decks: Sequence[Deck], mesh: Mesh, origin: tuple[int, int]) -> None:
    """What several decks share is checked once."""
    seen = set()
    for deck in decks:
        for name, setting, check in _checks(deck, mesh, origin):
            if (key := (name, deck.files[name], setting)) not in seen:
                seen.add(key)
                with located(deck.origins[name]):
                    check()


def _checks(deck: Deck, mesh: Mesh, origin: tuple[int, int]) -> Iterator[Check]:
    main = deck.main
    if restart := deck.path(RESTART):
        yield main.text(RESTART), None, partial(_check_restart, restart, mesh)
    for module, steering in deck.steerings.items():
        if module != "tomawac" and (name := steering.text(BOUNDARIES)):  # it may have its own mesh
            text = deck.text(name)
            yield name, None, partial(check_boundary_conditions, text, mesh, module == "gaia")
    if name := main.text(LIQUID):
        start = clock.start(deck)
        may_stop = main.flag("STOP IF A STEADY STATE IS REACHED")
        span = start, start + (0 if may_stop else clock.duration(main))
        yield name, span, partial(LiquidBoundaries(deck.text(name)).check, *span)
    if main.uses(BREACHES):
        name, widths = main.text(BREACHES), main.flag("INITIAL WIDTHS OF BREACHES")
        yield name, widths, partial(check_breaches, deck.text(name), mesh, origin, widths)


def _check_restart(path: Path, mesh: Mesh) -> None:
    with selafin.reading(path) as reader:
        nodes = len(reader.header.x)
    if nodes != len(mesh.x):
        raise OverbankError(
            f"it has {nodes:,} nodes, and the mesh {len(mesh.x):,}. Make it on this mesh."
        )
