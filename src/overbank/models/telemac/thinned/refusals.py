"""What cannot be carried over to a thinned mesh, each with its cure.

User Fortran is judged by its text. That finds the usual ways of naming a node, and cannot find all.
"""

import re
from collections.abc import Iterator

from overbank.errors import OverbankError
from overbank.models.telemac.case import FORTRAN, TelemacCase
from overbank.models.telemac.fortran import code_lines
from overbank.models.telemac.ignored_settings import TOPOGRAPHY
from overbank.models.telemac.sources import CaseFile

_OWN_CASE = "or give a coarse case of your own under `coarse.model`"
_BY_PLACE = (
    "Find the node by its coordinates, or add .j2 to the file's name and write "
    "{{ nearest_node(x, y) }}"
)
_DATA_FILES = {
    "T2DFO1": "FORMATTED DATA FILE 1",
    "T2DFO2": "FORMATTED DATA FILE 2",
    "T2DBI2": "BINARY DATA FILE 2",
}
# The solver's arrays over the nodes or the boundary nodes, and what stands in their brackets.
_AT_NODE = re.compile(
    r"(?<!\w)(?:[XYHUV]|[HUV]N|ZF|CHESTR|SMH|F[UV]|VISC|[HUV]BOR|AUBOR|LI[HUV]BOR|NBOR|KNOLG|"
    r"(?:T|TBOR|PRIVE)%ADR\(\w+\)%P)(?:%[RI])?\((\w+)(\()?"
)
_LOOKUP = re.compile(r"GLOBAL_TO_LOCAL_POINT\((\w+)(\()?")
_EQUALS = r"(?:\.(?:EQ|NE|GE|LE|GT|LT)\.|[=/<>]=|[<>])"
_NUMBER = r"(?:[2-9]|\d{2,})(?![\d*/+-]|\.\d|\.?[DE][-+\d])"  # 0 and 1 start counts and searches
_BY_GLOBAL_NUMBER = re.compile(rf"(KNOLG|BOUNDARY_COLOUR|NBOR)(%I)?\([^=]*?\){_EQUALS}{_NUMBER}")
_BY_STEP = re.compile(rf"\bLT{_EQUALS}{_NUMBER}")
_ROUTINE_END = re.compile(r"END((SUBROUTINE|FUNCTION)\w*)?")

Statement = tuple[int, str]  # its first line's number, and its text in capitals with no blank


def refuse_case(case: TelemacCase, nodes: int, trust_fortran: bool) -> None:
    """Name all that stands in the way at once."""
    problems = []
    if "tomawac" in case.modules.values():
        problems.append(
            f"TOMAWAC has a mesh and a time step of its own. Remove the coupling, {_OWN_CASE}."
        )
    if case.setting(TOPOGRAPHY):
        problems.append(
            f"the {TOPOGRAPHY} gives the bed, so dykes and channels cannot be seen in the mesh. "
            f"Put the bed in the geometry file as BOTTOM and remove that keyword, {_OWN_CASE}."
        )
    sources = [] if trust_fortran else case.files_named_by(FORTRAN)
    in_fortran = [said for source in sources for said in _in_fortran(source, case, nodes)]
    if in_fortran:
        problems += [
            *in_fortran,
            "If none of these depends on the mesh, set `trust_fortran: true`.",
        ]
    if problems:
        raise OverbankError("\n  ".join(["model.thin: this case cannot be thinned.", *problems]))


def _in_fortran(source: CaseFile, case: TelemacCase, nodes: int) -> Iterator[str]:
    name = source.path.name.removesuffix(".j2")
    for routine in _routines(name, source.outline if source.is_fortran else ""):
        for line in sorted(set(_naming_nodes(routine)))[:1]:
            yield f"{source.path}, line {line} names a node by its number. {_BY_PLACE}."
        for line in [line for line, text in routine if _BY_STEP.search(text)][:1]:
            yield f"{source.path}, line {line} counts time steps. Compare the time AT instead."
        code = "\n".join(text for _, text in routine)
        for unit, keyword in _DATA_FILES.items():
            for data in case.files_named_by(keyword) if unit in code else ():
                if _may_list_nodes(data, code, nodes):
                    yield (
                        f"{source.path} seems to read a value for each node from {data.path}. Put "
                        "the values in the geometry file, or give them with their coordinates."
                    )


def _may_list_nodes(data: CaseFile, code: str, nodes: int) -> bool:
    """Whether the routine goes over the nodes, and the file is long enough to list them."""
    return "NPOIN" in code and len(data.path.read_bytes().split(None, nodes)) >= nodes


def _routines(name: str, text: str) -> Iterator[list[Statement]]:
    statements: list[Statement] = []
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
        if _ROUTINE_END.fullmatch(code):
            yield statements
            statements = []
    yield statements


def _naming_nodes(routine: list[Statement]) -> Iterator[int]:
    """The lines that put a written number in an array's brackets, or in a variable used there."""
    declarations = ("DOUBLEPRECISION", "REAL", "DIMENSION")
    code = [(line, text) for line, text in routine if not text.startswith(declarations)]
    used = [
        {found[1] for form in (_AT_NODE, _LOOKUP) for found in form.finditer(t)} for _, t in code
    ]
    names = "|".join(sorted(name for each in used for name in each if not name.isdigit())) or "$^"
    given = re.compile(
        rf"(?:^|[^\w%])(?:{names})(?:\([^()]*\))?(?:=(?:\(/|\[)?|{_EQUALS}){_NUMBER}"
        rf"|^DATA(?:.*[/,])?(?:{names})/"
        rf"|\bREAD\(.*\)(?:.*,)?(?:{names})(?:,|$)"
    )
    loop = re.compile(rf"DO\d*({names})=\d+,\d+(,\d+)?")
    for at, (line, text) in enumerate(code):
        if any(re.fullmatch(_NUMBER, name) for name in used[at]) or _BY_GLOBAL_NUMBER.search(text):
            yield line
        elif found := loop.fullmatch(text):
            ends = (end for end in range(at, len(code)) if code[end][1].startswith("ENDDO"))
            if any(found[1] in each for each in used[at : next(ends, len(code))]):
                yield line
        elif given.search(text):
            yield line
