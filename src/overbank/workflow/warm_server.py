"""The other end of `warm_start.py`: import a kind of job's code once, and fork for each job."""

import gc
import json
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from overbank.campaign import worker
from overbank.campaign.manifest import Manifest
from overbank.config.study import Study
from overbank.workflow import script


def run_batch(told: dict[str, Any]) -> None:
    """As the command `WORKER` of rules.py does."""
    with script.logged(SimpleNamespace(**told)):
        if status := worker.main(told["batch"]):
            sys.exit(status)
        Path(told["marker"]).touch()


def prepare(kind: str) -> Callable[[dict[str, Any]], None]:
    """Do what every such job would begin with, and give the function that runs one."""
    import_module("overbank.models.scripts")
    if kind == "runs":
        Manifest.model_rebuild()
        return run_batch
    import_module("overbank.steps.collect")
    Study.model_rebuild()
    return script.run


def serve(kind: str, snakemake: Connection) -> None:
    """Until Snakemake closes the connection, or ends."""
    run = prepare(kind)
    gc.freeze()  # so that no job spends time on collecting what was imported
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the job
    while True:
        try:
            told, environment = json.loads(snakemake.recv_bytes())
        except (EOFError, ConnectionError):
            return
        if not (job := os.fork()):
            snakemake.close()
            signal.signal(signal.SIGINT, on_interrupt)
            os.environ.update(environment)
            run(told)
            return
        status = os.waitstatus_to_exitcode(os.waitpid(job, 0)[1])
        with suppress(ConnectionError):
            snakemake.send(status)


if __name__ == "__main__":
    serve(sys.argv[1], Connection(int(sys.argv[2])))
