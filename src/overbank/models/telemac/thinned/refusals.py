"""What cannot be carried over to a thinned mesh, each with its cure."""

import re
from collections.abc import Iterator

from overbank.errors import OverbankError
from overbank.models.telemac.case import FORTRAN, TelemacCase
from overbank.models.telemac.ignored_settings import TOPOGRAPHY
from overbank.models.telemac.sources import CaseFile
from overbank.models.telemac.thinned.fortran_nodes import COMPARES, naming_nodes, routines_of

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
_BY_STEP = re.compile(rf"\bLT{COMPARES}(?:[2-9]|\d{{2,}})(?![\d*/+-]|\.\d|\.?[DE][-+\d])")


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
    if in_fortran := [] if trust_fortran else list(_in_fortran(case, nodes)):
        problems += [
            *in_fortran,
            "If none of these depends on the mesh, set `trust_fortran: true`.",
        ]
    if problems:
        raise OverbankError("\n  ".join(["model.thin: this case cannot be thinned.", *problems]))


def _in_fortran(case: TelemacCase, nodes: int) -> Iterator[str]:
    sources = [source for source in case.files_named_by(FORTRAN) if source.is_fortran]
    routines = [one for source in sources for one in routines_of(source.path, source.outline)]
    places = naming_nodes(routines)
    for routine in routines:
        path, statements = routine.path, routine.statements
        for line in [line for line, _ in statements if (path, line) in places][:1]:
            yield f"{path}, line {line} names a node by its number. {_BY_PLACE}."
        for line in [line for line, text in statements if _BY_STEP.search(text)][:1]:
            yield f"{path}, line {line} counts time steps. Compare the time AT instead."
        code = "\n".join(text for _, text in statements)
        for unit, keyword in _DATA_FILES.items():
            for data in case.files_named_by(keyword) if unit in code else ():
                if _may_list_nodes(data, code, nodes):
                    yield (
                        f"{path} seems to read a value for each node from {data.path}. Put "
                        "the values in the geometry file, or give them with their coordinates."
                    )


def _may_list_nodes(data: CaseFile, code: str, nodes: int) -> bool:
    """Whether the routine goes over the nodes, and the file is long enough to list them."""
    return "NPOIN" in code and len(data.path.read_bytes().split(None, nodes)) >= nodes
