"""Running the solver, and stopping it once it can only waste time."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import psutil

from overbank.models.base import RunFailed, RunInterrupted, RunPlace
from overbank.models.process import run_process
from overbank.models.telemac import listing

LOOK_SECONDS = 10
IDLE_SECONDS = 900
LOOP_SECONDS, LOOP_FACTOR = 3600, 200
_IDLE_SHARE = 0.001  # of one core; a waiting mpirun stays below, and a starved solver above
_HELD_UP = (psutil.STATUS_DISK_SLEEP, psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)


@dataclass
class Watch:
    """Its clocks count looks and processor time, so a suspended or busy machine ages no run."""

    place: RunPlace
    local: bool  # every rank is a process of this machine
    regular: bool  # the listing comes every so many steps of one length
    _size: int = 0
    _cpu: float = 0
    _idle: float = 0
    _busy: float = 0  # since the listing last grew
    _longest_busy: float = 0

    def run(self, command: Sequence[str], environment: Mapping[str, str]) -> int:
        place = self.place
        try:
            return run_process(
                command, place.folder, place.log, environment, (self.look, LOOK_SECONDS)
            )
        except RunInterrupted:
            if listing.own_error(place):  # srun kills every rank when one of them fails
                return 1
            raise

    def look(self, processes: Sequence[psutil.Process]) -> None:
        tail = listing.tail_of(self.place.log)
        listing.refuse_divergence(tail)  # it would go on to its final time, far more slowly
        size, (cpu, held_up) = self.place.log.stat().st_size, _activity(processes)
        grew, used = size != self._size, abs(cpu - self._cpu)
        self._size, self._cpu = size, cpu
        active = grew or held_up or used > _IDLE_SHARE * LOOK_SECONDS
        self._idle = 0 if active else self._idle + LOOK_SECONDS
        self._busy += min(used, LOOK_SECONDS)
        if grew:
            self._longest_busy, self._busy = max(self._longest_busy, self._busy), 0
        if self.local and self._idle >= IDLE_SECONDS:
            # It waits for something, such as a file server, that may be back for the next try.
            symptom = f"neither computed nor printed for {self._idle / 60:.0f} minutes"
            raise RunInterrupted(_hung(tail, symptom))
        patience = max(LOOP_SECONDS, LOOP_FACTOR * self._longest_busy)
        if self.regular and self._busy > patience and _has_shown_its_pace(tail):
            symptom = f"computed for {self._busy / 60:.0f} minutes without a printout"
            raise RunFailed(_hung(tail, symptom))


def _hung(tail: str, symptom: str) -> str:
    return f"TELEMAC hung{listing.when(tail)}: it {symptom}, and was stopped."


def _has_shown_its_pace(tail: str) -> bool:
    """Two printouts after that of the start, and no end: merging results prints nothing."""
    steps = set(re.findall(r"^ ITERATION +([1-9]\d*)", tail, re.MULTILINE))
    return len(steps) >= 2 and listing.GOOD_END not in tail


def _activity(processes: Sequence[psutil.Process]) -> tuple[float, bool]:
    """Their processor seconds so far, and whether one waits for a disk or was paused."""
    seconds, held_up = 0.0, False
    for process in processes:
        with contextlib.suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])
            held_up |= process.status() in _HELD_UP
    return seconds, held_up
