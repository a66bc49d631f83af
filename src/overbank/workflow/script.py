"""What surrounds each of workflow/scripts/: its log, its errors, and the settings of its rule.

`python -m overbank.workflow.script JOB` runs a script as Snakemake would, so that a SLURM job need
not start Snakemake and read the workflow again.
"""

import json
import os
import runpy
import shlex
import subprocess
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from threadpoolctl import threadpool_limits

from overbank.config.study import Study
from overbank.errors import exit_on_error
from overbank.files import read_json
from overbank.steps.progress import never_silent
from overbank.threads import ONE_THREAD

_NAMED = ("input", "output", "params")


@contextmanager
def logged(snakemake: Any) -> Iterator[None]:
    """All that is printed goes to the rule's log too, and a user's error has no traceback."""
    os.environ.update(ONE_THREAD)
    screen = os.dup(2)
    with subprocess.Popen(["tee", snakemake.log[0]], stdin=subprocess.PIPE, stdout=screen) as tee:
        assert tee.stdin
        for descriptor in 1, 2:
            os.dup2(tee.stdin.fileno(), descriptor)
        try:
            with threadpool_limits(1), exit_on_error():
                yield
        except Exception:
            traceback.print_exc()
            raise SystemExit(1) from None
        finally:
            sys.stdout.flush()
            for descriptor in 1, 2:
                os.dup2(screen, descriptor)


@contextmanager
def study_of(snakemake: Any) -> Iterator[Study]:
    """With only the settings that its rule declares: a step that read others would miss reruns."""
    given = read_json(Path(snakemake.input.settings[0]))
    study = Study.model_validate(given)
    for undeclared in Study.model_fields.keys() - given.keys():
        del study.__dict__[undeclared]
    with logged(snakemake), never_silent(study, snakemake.rule.replace("_", " ")):
        yield study


def told_of(job: Any) -> dict[str, Any]:
    """What `run` needs, for a job of one of our `script:` rules."""
    told: dict[str, Any] = {part: dict(getattr(job, part).items()) for part in _NAMED}
    script = Path(job.rule.basedir.get_path_or_uri(secret_free=True), job.rule.script)
    told |= {"log": list(job.log), "threads": job.threads, "rule": job.name, "script": str(script)}
    return told


def arguments_of(job: Any) -> str:
    """Those of Python, to run that job."""
    return f"-m {__name__} {shlex.quote(json.dumps(told_of(job)))}"


def run(job: dict[str, Any]) -> None:
    snakemake = SimpleNamespace(**job | {part: SimpleNamespace(**job[part]) for part in _NAMED})
    runpy.run_path(job["script"], {"snakemake": snakemake}, "__main__")


if __name__ == "__main__":
    run(json.loads(sys.argv[1]))
