"""How a step tells of its progress."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from overbank.config.study import Study

QUIET_SECONDS = 5.0
_said = threading.Event()


def say(study: Study, message: str) -> None:
    _said.set()
    sys.stderr.write(f"{study.name}: {message}\n")


def throttled(show: Callable[[str], None], seconds: float = QUIET_SECONDS) -> Callable[[str], None]:
    """Passes a message on only once that long has gone by since the last."""
    last = time.monotonic()

    def pass_on(message: str) -> None:
        nonlocal last
        if time.monotonic() - last > seconds:
            show(message)
            last = time.monotonic()

    return pass_on


@contextmanager
def never_silent(study: Study, step: str) -> Iterator[None]:
    """Show that a step is alive between its own messages, ever less often as it goes on."""
    start, done = time.monotonic(), threading.Event()

    def watch() -> None:
        while not done.wait(QUIET_SECONDS + (time.monotonic() - start) / 10):
            if not _said.is_set():
                say(study, f"{step}, {time.monotonic() - start:.0f} s so far")
            _said.clear()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
