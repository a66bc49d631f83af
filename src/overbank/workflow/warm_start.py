"""Start the local jobs of runs, and `collect`, from a Python that has already imported their code.

Imports take longer than the work of a small study. So Snakemake's thread hands such a job to a
process of `warm_server.py`, which stays for the next one. There are as many of those as there were
jobs at once. Each job is still a process of its own, in Snakemake's process group.
"""

import inspect
import json
import multiprocessing
import os
import subprocess
import weakref
from collections.abc import Callable
from functools import wraps
from multiprocessing.connection import Connection
from pathlib import Path
from queue import Empty, SimpleQueue
from types import SimpleNamespace
from typing import Any

from snakemake_interface_common.exceptions import WorkflowError

from overbank.threads import ONE_THREAD
from overbank.workflow.script import told_of

# A job that has any of these is started by Snakemake itself.
_WRAPPED_IN = ("conda_env", "container_img", "env_modules", "bench_record", "shadow_dir")
_TEMPORARY = ("TMPDIR", "TMP", "TEMPDIR", "TEMP")  # which Snakemake sets for every job


class WarmStarts:
    """The idle servers of one kind of job: `runs` or `collect`."""

    def __init__(self, kind: str) -> None:
        self._kind, self._idle = kind, SimpleQueue[Connection]()

    def instead_of(self, rule: Any) -> Callable[..., None]:
        """What to call in place of the function that Snakemake made of this rule."""
        usual = rule.run_func

        @wraps(usual)
        def run(*arguments: Any) -> None:
            given = inspect.signature(usual).bind(*arguments).arguments
            if any(map(given.get, _WRAPPED_IN)):
                usual(*arguments)
                return
            job = SimpleNamespace(**given | {"rule": rule, "name": rule.name})
            told = told_of(job) if rule.script else _told_of_batch(job)
            folder = job.resources.get("tmpdir")
            temporary = dict.fromkeys(_TEMPORARY, str(folder)) if folder else {}
            if status := self._run(told, _environment() | temporary):
                raise WorkflowError(f"The job of rule {rule.name} ended with status {status}.")

        return run

    def _run(self, told: dict[str, Any], environment: dict[str, str]) -> int:
        try:
            server = self._idle.get_nowait()
        except Empty:
            server = self._start()
        else:
            if server.poll():  # an idle server says nothing, so it was killed
                server = self._start()
        try:
            server.send_bytes(json.dumps([told, environment]).encode())
            status = server.recv()
        except (EOFError, ConnectionError):
            raise WorkflowError("The job was stopped from outside.") from None
        self._idle.put(server)
        return status

    def _start(self) -> Connection:
        ours, theirs = multiprocessing.Pipe()
        with theirs:
            module = ["-P", "-m", "overbank.workflow.warm_server", self._kind, str(theirs.fileno())]
            command = [os.environ["OVERBANK_PYTHON"], *module]
            process = subprocess.Popen(command, pass_fds=[theirs.fileno()], env=_environment())
        weakref.finalize(self, _end, ours, process)
        return ours


def _told_of_batch(job: Any) -> dict[str, Any]:
    return {"batch": job.wildcards.batch, "log": list(job.log), "marker": job.output[0]}


def _environment() -> dict[str, str]:
    return os.environ | ONE_THREAD | {"PWD": str(Path.cwd())}


def _end(server: Connection, process: subprocess.Popen[bytes]) -> None:
    server.close()
    process.wait()
