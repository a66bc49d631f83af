"""The case filled in for one run: every file under the name by which the solver opens it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from overbank.errors import OverbankError, located
from overbank.models.telemac import helpers, selafin
from overbank.models.telemac.case import COUPLED, GEOMETRY, Case
from overbank.models.telemac.mesh import Mesh
from overbank.models.telemac.solver import MODULE
from overbank.models.telemac.steering import COLUMNS, FILE_OF_SWITCH, Steering, decode
from overbank.models.telemac.variables import NAMES

USER_FORTRAN = "user_fortran"
# The launcher chokes on an accent in the title, and how ranks share files is ours to settle.
_MOOT = ("TITLE", "PARALLEL PROCESSORS", "CONCATENATE PARTEL OUTPUT")
BOUNDARIES = "BOUNDARY CONDITIONS FILE"


@dataclass
class Deck:
    steerings: dict[str, Steering] = field(default_factory=dict)  # by module
    files: dict[str, Path | bytes] = field(default_factory=dict)  # shared, or this run's own

    @property
    def main(self) -> Steering:
        return self.steerings[MODULE]

    def lay_out(self, folder: Path) -> None:
        """Link the shared files and write the others, all but the steering files."""
        for name, content in self.files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            if isinstance(content, bytes):
                (folder / name).write_bytes(content)
            else:
                (folder / name).symlink_to(content.absolute())

    def write_steering(self, folder: Path) -> None:
        for steering in self.steerings.values():
            names = steering.dictionary.english
            (folder / names["STEERING FILE"].file).write_bytes(steering.written())


def template_helpers(case: Case, mesh: Callable[[], Mesh]) -> dict[str, Any]:
    """The names that a template can use besides inputs and constants."""

    def on_file(helper: Callable[..., Any]) -> Callable[..., Any]:
        def call(file: str, *arguments: Any, **options: Any) -> Any:
            return helper(case.sources[case.members(file)[0]].path, *arguments, **options)

        return call

    return {
        "triangular_hydrograph": helpers.triangular_hydrograph,
        "scaled_hydrograph": on_file(helpers.scaled_hydrograph),
        "scaled_inflows": on_file(helpers.scaled_inflows),
        "nearest_node": lambda x, y: mesh().nearest_node(x, y) + 1,
        "breach": helpers.breach,
        "breaches": helpers.breaches,
        "fortran": helpers.fortran,
        "has_keyword": lambda name: case.solver.dictionary().find(name) is not None,
    }


def fill(case: Case, names: Mapping[str, Any]) -> Deck:
    deck = Deck()
    _add_module(deck, case, case.steering, names)
    for keyword in (GEOMETRY, BOUNDARIES):
        if not deck.main.text(keyword):
            raise OverbankError(f"{case.sources[case.steering].path} names no {keyword}. Add one.")
    for module in COUPLED:
        if module in deck.main.text("COUPLING WITH").lower():
            keyword = f"{module.upper()} STEERING FILE"
            _add_module(deck, case, case.members(deck.main.text(keyword))[0], names)
            deck.main.set(keyword, [deck.steerings[module].keyword("STEERING FILE").file])
    _speak_as_the_restart_file(deck)
    return deck


def _add_module(deck: Deck, case: Case, name: str, names: Mapping[str, Any]) -> None:
    source, module = case.sources[name], case.modules[name]
    text = decode(source.template.render(names)) if source.templated else source.text
    with located(source.path):
        steering = Steering.parse(text, case.solver.dictionary(module), source.templated)
    deck.steerings[module] = steering
    for moot in _MOOT:
        steering.values.pop(moot, None)
    if module == MODULE:
        with located("model.keywords"):
            _replace_keywords(steering, case.spec.keywords)
        with located(source.path):
            _refuse_ignored_files(steering)
    for keyword, file in list(steering.files()):
        fortran = keyword.role == "FORTRAN"
        steering.set(keyword.english, [USER_FORTRAN if fortran else keyword.file])
        with located(f"{source.path}: {keyword.english}"):
            members = case.members(file) if keyword.read else []
        for member in members:
            target = f"{USER_FORTRAN}/{Path(member).name}" if fortran else keyword.file
            deck.files[target] = _content(case, member, names, keyword.writable)


def _content(case: Case, name: str, names: Mapping[str, Any], writable: bool) -> Path | bytes:
    source = case.sources[name]
    if not source.templated:
        return source.path.read_bytes() if writable else source.path
    content = source.template.render(names)
    if name.lower().endswith((".f", ".for")):
        for number, line in enumerate(decode(content).splitlines(), 1):
            code = "" if line[:1] in "cC*#" else re.sub(r"![^'\"]*$|^\s*!.*", "", line)
            if len(code.rstrip()) > COLUMNS:
                raise OverbankError(
                    f"{source.path}, line {number}: once filled in, it passes column {COLUMNS}, "
                    f"where fixed-form Fortran is cut: {line.strip()!r}. Split the line."
                )
    return content


def _replace_keywords(steering: Steering, keywords: Mapping[str, Any]) -> None:
    for name, value in keywords.items():
        if value is None:
            steering.values.pop(steering.keyword(name).english, None)
        else:
            steering.set(name, value if isinstance(value, list) else [value])


def _speak_as_the_restart_file(deck: Deck) -> None:
    """The solver looks in a restart file only for names in its steering file's language."""
    if isinstance(path := deck.files.get(deck.main.text("PREVIOUS COMPUTATION FILE")), Path):
        names = selafin.variables_of(path)
        english, french = (NAMES["H"][at] in names or NAMES["S"][at] in names for at in (0, 1))
        for steering in deck.steerings.values() if english != french else ():
            steering.translate(french)


def _refuse_ignored_files(steering: Steering) -> None:
    """Before v9, a case written for v9 would run without its breaches or its initial state."""
    for switch in ("COMPUTATION CONTINUED", "BREACH"):
        file = FILE_OF_SWITCH[switch]
        unset = switch in steering.dictionary.english and switch not in steering.values
        if unset and steering.text(file):
            raise OverbankError(
                f"this TELEMAC ignores the {file} unless it is told otherwise. "
                f"Add `{switch} = YES`, or `= NO` if that is meant."
            )
