"""The places where user Fortran names a node by its number.

A variable holds a node's number if it stands in the brackets of an array over the nodes, or if it
is copied to, compared with or passed as one that does. A number that is written into such a
variable names a node. This reads the text, and so finds the usual ways and cannot find all.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from overbank.models.telemac.fortran import code_lines

COMPARES = r"(?:\.(?:EQ|NE|GE|LE|GT|LT)\.|[=/<>]=|[<>])"
_BRACKETS = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_NAME = r"[A-Z]\w*(?:%\w+)*"
_LIST = r"\(/.*?/\)|\[[^\]]*\]"
_OPERAND = rf"(?:{_NAME}(?:{_BRACKETS})?|\d+(?!\w|\.\d|\.[DE][-+\d])|{_LIST})"
_SUM = rf"{_OPERAND}(?:[-+]{_OPERAND})*"
# The solver's arrays over the nodes or the boundary nodes, and its tables of their numbers.
_OVER_NODES = (
    r"[XYHUV]|[HUV]N|ZF|CHESTR|SMH|F[UV]|VISC|[HUV]BOR|AUBOR|LI[HUV]BOR|NBOR|KNOLG|"
    r"BOUNDARY_COLOUR|(?:T|TBOR|PRIVE)%ADR\(\w+\)%P"
)
_OF_NUMBERS = re.compile(r"(?:\w+%)?(?:KNOLG|BOUNDARY_COLOUR|NBOR)(?:%I)?")
_ASSIGNMENT = re.compile(rf"(?<![\w%])({_NAME})(?:{_BRACKETS})?=(?!=)")
_COMPARISON = re.compile(rf"(?<![\w%*+-])(?<!\d\.)({_SUM}){COMPARES}({_SUM})(?![\w*(])")
_DATA = re.compile(rf"((?:\w+(?:{_BRACKETS})?|{_BRACKETS}|,)+)/([^/]*)/")
_LOOP = re.compile(r"(?:\w+:)?DO\d*,?(\w+)=(.*)")
_HEADING = re.compile(r"[\w()*=]*?(?:SUBROUTINE|FUNCTION)(\w+)(?:\((.*?)\).*)?")
_END = re.compile(r"END((SUBROUTINE|FUNCTION|MODULE|BLOCKDATA)\w*)?|CONTAINS")
_OF_REALS = ("DOUBLEPRECISION", "REAL", "DIMENSION")

Place = tuple[Path, int]
Variable = tuple[int, str]  # its routine, and its name
_SHARED, _NODE = -1, (-1, "")  # the routine of a module's variables; what any node's number feeds


@dataclass(frozen=True)
class Routine:
    path: Path
    statements: list[tuple[int, str]]  # the first line's number, and capitals with no blank

    @cached_property
    def heading(self) -> tuple[str, list[str]]:
        """Its name and those of its arguments."""
        found = _HEADING.fullmatch(self.statements[0][1])
        return (found[1], (found[2] or "").split(",")) if found else ("", [])

    def shared(self) -> Iterator[str]:
        """The words that it declares for other routines too."""
        for _, text in self.statements:
            if text.startswith("COMMON") or self.statements[0][1].startswith("MODULE"):
                yield from re.findall(r"[A-Z]\w*", re.sub("^(COMMON|INTEGER)", "", text))


def routines_of(path: Path, text: str) -> Iterator[Routine]:
    name = path.name.removesuffix(".j2")
    statements: list[tuple[int, str]] = []
    is_fixed, goes_on = not name.lower().endswith(".f90"), False
    for number, line in enumerate(code_lines(name, text), 1):
        continues = goes_on or (is_fixed and line[:5].isspace() and line[5:6] not in " 0")
        if not (code := "".join(line[6 * (is_fixed and continues) :].upper().split())):
            continue
        if continues and statements:
            statements[-1] = statements[-1][0], statements[-1][1] + code.strip("&")
        else:
            statements.append((number, code.strip("&")))
        goes_on = code.endswith("&")
        if _END.fullmatch(code):
            yield Routine(path, statements)
            statements = []
    if statements:
        yield Routine(path, statements)


def naming_nodes(routines: Sequence[Routine]) -> set[Place]:
    """The files and lines. The routines are all those of a case, since they call each other."""
    return _Flow(routines).places()


class _Flow:
    """Which variables, and which written numbers, feed each variable."""

    def __init__(self, routines: Sequence[Routine]) -> None:
        self._routines = routines
        self._shared = {word for routine in routines for word in routine.shared()}
        self._by_name = {r.heading[0]: at for at, r in enumerate(routines) if r.heading[0]}
        self._arrays = [[_OVER_NODES] for _ in routines]
        self._feeders: dict[Variable, set[Variable]] = defaultdict(set)
        self._written: dict[Variable, set[Place]] = defaultdict(set)
        while self._pass_arrays():
            pass
        for at, routine in enumerate(routines):
            self._read(at, [s for s in routine.statements if not s[1].startswith(_OF_REALS)])

    def places(self) -> set[Place]:
        reached = new = {_NODE}
        while new := {feeder for one in new for feeder in self._feeders[one]} - reached:
            reached = reached | new
        return {place for variable in reached for place in self._written[variable]}

    def _pass_arrays(self) -> bool:
        """An argument that is given an array over the nodes is one too. Whether any was new."""
        before = sum(map(len, self._arrays))
        for at, routine in enumerate(self._routines):
            for _, text in routine.statements[1:]:
                for called, name, given in self._arguments(text):
                    is_array = re.fullmatch(rf"(?:\w+%)?{self._array(at)}", given)
                    if is_array and name not in self._arrays[called] and name.isidentifier():
                        self._arrays[called].append(name)
        return sum(map(len, self._arrays)) > before

    def _read(self, at: int, code: list[tuple[int, str]]) -> None:
        selected = ""
        for position, (line, text) in enumerate(code):
            feeds = [(_NODE, index) for index in self._indices(at, text)]
            feeds += [(self._variable(r, name), given) for r, name, given in self._arguments(text)]
            pairs = []
            if found := _loop(text):
                # A counter serves many loops, so each is judged by what it does with it.
                body = (self._indices(at, inner) for _, inner in _body(code[position + 1 :]))
                if any(found[1] in _terms(index) for indices in body for index in indices):
                    first, last = _split(found[2])[:2]
                    is_near_start = len(first) == 1 and not last.isdigit()  # as in 2, NPOIN
                    feeds.append((_NODE, last if is_near_start else f"{first},{last}"))
            elif found := re.fullmatch(r"(?:\w+:)?SELECTCASE\((.*)\)", text):
                selected = found[1]
            elif found := re.match(r"CASE\((.*)\)", text):
                pairs.append((selected, found[1]))
            else:
                pairs += _given_values(text)
            for names, values in pairs:
                feeds += [(self._variable(at, n), values) for n in _terms(names) if not n.isdigit()]
            for fed, values in feeds:
                self._feed(fed, at, values, (self._routines[at].path, line))

    def _feed(self, fed: Variable, at: int, values: str, place: Place) -> None:
        for term in _terms(values):
            if not term.isdigit():
                self._feeders[fed].add(self._variable(at, term))
            elif int(term) > 1:  # 0 and 1 start counts and searches
                self._written[fed].add(place)

    def _variable(self, at: int, name: str) -> Variable:
        if _OF_NUMBERS.fullmatch(name):
            return _NODE
        return _SHARED if name in self._shared else at, name

    def _array(self, at: int) -> str:
        return rf"(?:{'|'.join(self._arrays[at])})(?:%[RI])?"

    def _indices(self, at: int, text: str) -> Iterator[str]:
        taking_a_node = rf"(?<!\w)(?:{self._array(at)}|GLOBAL_TO_LOCAL_POINT)\("
        return (_split(text[found.end() :])[0] for found in re.finditer(taking_a_node, text))

    def _arguments(self, text: str) -> Iterator[tuple[int, str, str]]:
        """For calls of the case's own routines: the routine, an argument's name, and its value."""
        for found in re.finditer(r"(?<![\w%])(?:CALL)?(\w+)\(", text):
            if (called := self._by_name.get(found[1])) is not None:
                names, values = self._routines[called].heading[1], _split(text[found.end() :])
                yield from ((called, *pair) for pair in zip(names, values, strict=False))


def _given_values(text: str) -> Iterator[tuple[str, str]]:
    """The variables of a statement, each with the values that it is given or compared with."""
    for found in _ASSIGNMENT.finditer(text):
        yield found[1], _split(text[found.end() :])[0]
    for found in _COMPARISON.finditer(text):
        yield from ((found[1], found[2]), (found[2], found[1]))
    if data := re.fullmatch(r"(?:DATA|INTEGER)(.*/)", text):
        yield from _DATA.findall(data[1])
    if read := re.search(r"(?:^|[\d)])READ\(", text):
        unit = ",".join(_split(rest := text[read.end() :]))
        yield rest[len(unit) + 1 :], "2"  # what a file gives was written there


def _terms(values: str) -> Iterator[str]:
    """The whole numbers and the variables that a list or a range of values is made of."""
    for value in _split(values, ",:"):
        if inner := re.fullmatch(r"\(/(.*)/\)|\[(.*)\]|\((.*)\)|RESHAPE\((.*),[(\[].*\)", value):
            yield from _terms(next(filter(None, inner.groups()), ""))
        elif re.fullmatch(_SUM, value := re.sub(r"^\d+\*(?=\d+$)", "", value)):
            terms = [term.partition("(")[0] for term in _split(value, "+-")]
            # A small number beside a variable goes to a neighbour in a list.
            yield from (t for t in terms if len(terms) == 1 or not re.fullmatch(r"\d", t))


def _split(text: str, marks: str = ",") -> list[str]:
    """At the marks outside any brackets, and up to a bracket that closes an earlier one."""
    parts, depth = [""], 0
    for letter in text:
        if (depth := depth + (letter in "([") - (letter in ")]")) < 0:
            break
        if depth == 0 and letter in marks:
            parts.append("")
        else:
            parts[-1] += letter
    return parts


def _loop(text: str) -> re.Match[str] | None:
    """Without its blanks, only a comma tells `DO WN = 1, 2` from `DOWN = 1`."""
    found = _LOOP.fullmatch(text)
    return found if found and len(_split(found[2])) > 1 else None


def _body(following: list[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """The statements of the loop that has just been opened."""
    depth = 1
    for line, text in following:
        depth += bool(_loop(text) or text.startswith("DOWHILE("))
        if not (depth := depth - text.startswith("ENDDO")):
            return
        yield line, text
