"""Splitting a case among ranks and joining its results, with TELEMAC's partel and gretel."""

from collections.abc import Iterator
from pathlib import Path

from overbank.models.process import run_process
from overbank.models.telemac import listing, mpi
from overbank.models.telemac.dictionary import Keyword
from overbank.models.telemac.solver import Solver
from overbank.models.telemac.steering import Steering

_TOOLS = {"METIS": 1, "SCOTCH": 2, "PARMETIS": 3, "PTSCOTCH": 4}


def split_orders(steering: Steering, ranks: int) -> list[list[str]]:
    """What to answer partel, once for each file that lies on the mesh."""
    roles = {keyword.role: keyword for keyword, _ in steering.files() if keyword.read}
    if "SELAFIN-GEOM" not in roles:
        return []
    if steering.number("TYPE OF WEIRS", 1) != 2:
        roles.pop("WEIRS", None)
    geometry = roles["SELAFIN-GEOM"]
    shared = [
        roles["CONLIM"].file,
        str(ranks),
        str(_TOOLS[steering.text("PARTITIONING TOOL", "METIS")]),
        *(roles[role].file if role in roles else "" for role in ("SECTION", "ZONES", "WEIRS")),
        geometry.file,
        _format(steering, geometry),
        "NO",
    ]
    others = [k for k, _ in steering.files() if k.read and k.role == "SELAFIN"]
    return [[k.file, _format(steering, k), *shared] for k in [geometry, *others]]


def split(solver: Solver, orders: list[list[str]], folder: Path) -> None:
    for answers in orders:
        _ask(solver, "partel", answers, folder)


def share(steering: Steering, ranks: int, folder: Path) -> None:
    """Give each rank its name for the files that all ranks read whole."""
    for keyword, _ in steering.files():
        if keyword.read and keyword.role in ("PARAL", "WEIRS"):
            for name in rank_names(keyword.file, ranks):
                if not (folder / name).exists():
                    (folder / name).symlink_to(keyword.file)


def join(solver: Solver, steering: Steering, ranks: int, folder: Path) -> None:
    geometry, results = steering.keyword("GEOMETRY FILE"), steering.keyword("RESULTS FILE")
    mesh = [geometry.file, _format(steering, geometry), steering.text("BOUNDARY CONDITIONS FILE")]
    answers = [*mesh, results.file, _format(steering, results), str(ranks), "0", "1"]
    _ask(solver, "gretel", answers, folder)
    for name in rank_names(results.file, ranks):
        (folder / name).unlink()


def rank_names(file: str, ranks: int) -> Iterator[str]:
    return (f"{file}{ranks - 1:05d}-{rank:05d}" for rank in range(ranks))


def _format(steering: Steering, file: Keyword) -> str:
    return steering.text(f"{file.english} FORMAT", "SERAFIN")


def _ask(solver: Solver, tool: str, answers: list[str], folder: Path) -> None:
    (folder / f"{tool}.par").write_text("\n".join([*answers, ""]))
    log = folder / f"{tool}.log"
    command = ["sh", "-c", f'exec "$0" <{tool}.par', str(solver.program(tool))]
    if run_process(command, folder, log, mpi.launch(1, None, solver.environment)[1]):
        raise listing.stopped(log, f"{tool} stopped on {answers[0]}")
