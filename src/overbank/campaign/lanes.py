"""Processes that each do one run at a time, so that a crash takes down only its own run."""

import multiprocessing
import os
import signal
import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection, wait
from typing import Any

from overbank.campaign.runner import Outcome, Runner
from overbank.errors import OverbankError

_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGILL, signal.SIGBUS)
_WAIT_FOR_OTHERS_SECONDS = 0.5


class _Lane:
    def __init__(self, new_runner: Callable[[], Runner], siblings: Iterable[Connection]) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("fork").Process(
            target=_serve, args=(new_runner, theirs, [self.pipe, *siblings])
        )
        self.process.start()
        theirs.close()
        self.run = ""


def run_in_lanes(
    runs: Iterable[str], width: int, new_runner: Callable[[], Runner], tries: int
) -> Iterator[tuple[str, str]]:
    """Yield each run when it is settled, or with the reason why it was given up for now."""
    waiting = deque[tuple[str, str | None]]((run, None) for run in runs)
    interruptions = Counter[str]()
    lanes: dict[Any, _Lane] = {}
    try:
        while waiting or any(lane.run for lane in lanes.values()):
            while len(lanes) < width:
                lane = _Lane(new_runner, lanes)
                lanes[lane.pipe] = lane
            for lane in lanes.values():
                if waiting and not lane.run:
                    lane.run = waiting[0][0]
                    lane.pipe.send(waiting.popleft())
            for pipe in wait([pipe for pipe, lane in lanes.items() if lane.run]):
                lane = lanes[pipe]
                run, lane.run = lane.run, ""
                try:
                    answer = lane.pipe.recv()
                except (EOFError, ConnectionError):
                    lanes.pop(pipe).process.join()
                    status = lane.process.exitcode or 0
                    if status >= 0 or -status in _CRASHES:
                        waiting.appendleft((run, f"the model crashed with status {status}"))
                        continue
                    answer = Outcome.INTERRUPTED, f"stopped by {signal.Signals(-status).name}"
                if isinstance(answer, Exception):
                    raise answer
                outcome, reason = answer
                interruptions[run] += outcome is Outcome.INTERRUPTED
                if outcome is Outcome.SETTLED or interruptions[run] >= tries:
                    yield run, reason
                else:
                    waiting.append((run, None))
    finally:
        for lane in lanes.values():
            lane.pipe.close()  # a lane ends once its run is stored
        for lane in lanes.values():
            lane.process.join()


def _serve(new_runner: Callable[[], Runner], pipe: Connection, unused: list[Connection]) -> None:
    for other in unused:
        other.close()
    # Unwind first, which frees the claim and the run's folder; then die by the signal.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    runner = new_runner()
    try:
        while True:
            try:
                answer: Any = runner.attempt(*pipe.recv())
                if answer[0] is Outcome.BUSY:
                    time.sleep(_WAIT_FOR_OTHERS_SECONDS)
            except (OverbankError, OSError) as error:
                answer = error
            except EOFError:
                return
            except Exception as error:  # a fault of ours: no run is to blame
                sys.excepthook(type(error), error, error.__traceback__)
                answer = OverbankError(f"Overbank itself failed: {error!r}. Please report this.")
            pipe.send(answer)
    except ConnectionError:
        return
    except KeyboardInterrupt:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGTERM)
