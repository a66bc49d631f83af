"""What the solver's listing says of a run. Its exit status alone says too little."""

import re
from itertools import chain
from pathlib import Path

from overbank.models.base import RunFailed, RunInterrupted, RunPlace

GOOD_END = "CORRECT END OF RUN"
_EDGE_BYTES = 50_000
_STARTED = re.compile(r"MASTER PROCESSOR NUMBER +0 +OF THE GROUP OF +(\d+)")
_SHORTAGE = re.compile(
    r"No space left on device|Disk quota exceeded|Cannot allocate memory|Out Of Memory|oom.kill"
    r"|error while loading shared libraries.*"
)
_SIGNALLED = re.compile(
    r"CHECKPOINTED BY THE USER|(?:signal|code:?) (?:9|15|137|143)\b|\bKilled\b|CANCELLED AT"
)
_OWN_ERROR = re.compile(
    r"PLANTE: PROGRAM STOPPED|Fortran runtime error.*"
    r"|Program received signal SIG(?:SEGV|FPE|ABRT).*"
)
_ERROR = re.compile(rf"{_OWN_ERROR.pattern}|Program received signal.*|\bError:.*")
_CLOCK = re.compile(r"^ ITERATION +\d+ +TIME.*?([\d.]+) S\)?$", re.MULTILINE)
_NOISE = re.compile(r"[\s*=+~-]*")
_HINTS = {
    "SUPERIMPOSED POINTS": "An end of a breach fell on a point of its line: write the breaches "
    "file with the `breach` helper.",
}


def judge(place: RunPlace, status: int) -> bool:
    """Raise unless the run ended well. True if it stopped early at a steady state, as asked."""
    ranks, (head, tail) = place.ranks, _edges(place.log)
    refuse_divergence(tail)
    # MPI kills the other ranks of one that fails, which is then no fault of the machine.
    said = own_error(place) if status or GOOD_END not in tail else None
    if trouble := _SHORTAGE.search(tail) or (None if said else _SIGNALLED.search(tail)):
        raise RunInterrupted(f"the machine stopped TELEMAC: {trouble[0]}")
    groups = [int(size) for size in _STARTED.findall(head)]
    if groups != [ranks] and (groups or ranks > 1 or "MPI_Init" in tail):
        started = f"{len(groups)} group(s) of {max(groups)}" if groups else "none"
        raise RunInterrupted(
            f"MPI was to start one group of {ranks} rank(s), and started {started}. Give the "
            "site's launch command as `overbank-mpi`, such as 'srun --mpi=pmix -n {ranks}'. "
            f"It said: {last_words(tail)}"
        )
    if "LIMIT VALUES TRESPASSED" in tail:
        raise RunFailed(f"TELEMAC stopped early{when(tail)}: LIMIT VALUES TRESPASSED")
    if status or GOOD_END not in tail:
        said = said or tail
        hints = [hint for sign, hint in _HINTS.items() if sign in said]
        raise RunFailed(" ".join([f"TELEMAC stopped{when(tail)}: {last_words(said)}", *hints]))
    return "STEADY STATE REACHED" in tail


def stopped(log: Path, what: str) -> RunFailed | RunInterrupted:
    """The error for a tool, such as the compiler, that ended badly."""
    said = tail_of(log)
    problem = RunInterrupted if _SHORTAGE.search(said) else RunFailed
    return problem(f"{what}: {last_words(said)}")


def refuse_divergence(tail: str) -> None:
    if re.search("PRECISION: *NaN", tail):
        raise RunFailed(f"the run diverged{when(tail)}. A shorter TIME STEP may cure it.")


def own_error(place: RunPlace) -> str | None:
    """The end of the listing of a rank that failed by itself. Each but the first has a file."""
    logs = chain([place.log], sorted(place.folder.glob("**/PE*.LOG")))
    return next(filter(_OWN_ERROR.search, map(tail_of, logs)), None)


def last_words(text: str) -> str:
    """The lines that lead up to the first error, or else the last ones."""
    if error := _ERROR.search(text):
        text = text[: error.start() if error[0].startswith("PLANTE") else error.end()]
    lines = [" ".join(line.split()) for line in text.splitlines() if not _NOISE.fullmatch(line)]
    return " | ".join(lines[-4:])[-400:] or "it printed nothing"


def tail_of(log: Path) -> str:
    return _edges(log)[1]


def when(tail: str) -> str:
    times = _CLOCK.findall(tail)
    return f" after {float(times[-1]):g} s" if times else ""


def _edges(log: Path) -> tuple[str, str]:
    with log.open("rb") as file:
        head = file.read(_EDGE_BYTES)
        file.seek(max(0, log.stat().st_size - _EDGE_BYTES))
        return head.decode("latin-1"), file.read().decode("latin-1")
