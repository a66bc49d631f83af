"""What the solver's listing says of a run. Its exit status alone says too little."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from overbank.models.base import RunFailed, RunInterrupted, RunPlace
from overbank.models.process import run_process

WATCH_SECONDS = 10
_DIVERGED = "PRECISION: *NaN"
# Once its numbers are NaN the solver goes on to its final time, a hundred times more slowly.
_WATCH = (
    '(while sleep "$1"; do tail -c 4000 "$2" | grep -q "$3" && kill -ALRM 0; done) 2>&- & '
    'shift 3; exec "$@"'
)
_EDGE_BYTES = 50_000
_STARTED = re.compile(r"MASTER PROCESSOR NUMBER +0 +OF THE GROUP OF +(\d+)")
_MACHINE = re.compile(
    r"No space left on device|Disk quota exceeded|Cannot allocate memory|Out Of Memory|oom-kill"
    r"|CHECKPOINTED BY THE USER|(?:signal|code:?) (?:9|15|137|143)\b|\bKilled\b|CANCELLED AT"
    r"|error while loading shared libraries.*"
)
_ERROR = re.compile(
    r"PLANTE: PROGRAM STOPPED|Fortran runtime error.*|Program received signal.*|\bError:.*"
)
_CLOCK = re.compile(r"^ ITERATION +\d+ +TIME.*?([\d.]+) S\)?$", re.MULTILINE)
_NOISE = re.compile(r"[\s*=+~-]*")
_HINTS = {
    "SUPERIMPOSED POINTS": "An end of a breach fell on a point of its line: write the breaches "
    "file with the `breach` helper.",
}


def run_watched(command: Sequence[str], place: RunPlace, environment: Mapping[str, str]) -> int:
    """Run the solver, and stop it if its listing shows that it has diverged."""
    watch = ["sh", "-c", _WATCH, "sh", str(WATCH_SECONDS), str(place.log.absolute()), _DIVERGED]
    return run_process([*watch, *command], place.folder, place.log, environment)


def judge(place: RunPlace, status: int) -> bool:
    """Raise unless the run ended well. True if it stopped early at a steady state, as asked."""
    ranks, (head, tail) = place.ranks, _edges(place.log)
    if re.search(_DIVERGED, tail):
        raise RunFailed(f"the run diverged{_when(tail)}. A shorter TIME STEP may cure it.")
    if trouble := _MACHINE.search(tail):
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
        raise RunFailed(f"TELEMAC stopped early{_when(tail)}: LIMIT VALUES TRESPASSED")
    if status or "CORRECT END OF RUN" not in tail:
        # Each rank but the first writes to a file of its own.
        others = (_edges(path)[1] for path in sorted(place.folder.glob("**/PE*.LOG")))
        said = next(
            filter(_ERROR.search, (text for group in ([tail], others) for text in group)), tail
        )
        hints = [hint for sign, hint in _HINTS.items() if sign in said]
        raise RunFailed(" ".join([f"TELEMAC stopped{_when(tail)}: {last_words(said)}", *hints]))
    return "STEADY STATE REACHED" in tail


def last_words(text: str) -> str:
    """The lines that lead up to the first error, or else the last ones."""
    if error := _ERROR.search(text):
        text = text[: error.start() if error[0].startswith("PLANTE") else error.end()]
    lines = [" ".join(line.split()) for line in text.splitlines() if not _NOISE.fullmatch(line)]
    return " | ".join(lines[-4:])[-400:] or "it printed nothing"


def tail_of(log: Path) -> str:
    return _edges(log)[1]


def _when(tail: str) -> str:
    times = _CLOCK.findall(tail)
    return f" after {float(times[-1]):g} s" if times else ""


def _edges(log: Path) -> tuple[str, str]:
    with log.open("rb") as file:
        head = file.read(_EDGE_BYTES)
        file.seek(max(0, log.stat().st_size - _EDGE_BYTES))
        return head.decode("latin-1"), file.read().decode("latin-1")
