"""How a step tells of its progress."""

import sys

from overbank.config.study import Study


def say(study: Study, message: str) -> None:
    print(f"{study.name}: {message}", file=sys.stderr, flush=True)
