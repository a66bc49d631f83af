"""TELEMAC's own launcher, which knows a site's compiler and its way of starting MPI."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from overbank.errors import OverbankError
from overbank.models.base import RunFailed, RunInterrupted, RunPlace
from overbank.models.process import run_process
from overbank.models.telemac import listing, mpi
from overbank.models.telemac.deck import USER_FORTRAN
from overbank.models.telemac.install import PLAIN_PATH
from overbank.models.telemac.solver import Solver

LAUNCHER = "telemac2d.py"
_WORK = "work"


def require_launcher(solver: Solver) -> None:
    if not shutil.which(LAUNCHER, path=solver.environment.get("PATH")):
        raise OverbankError(
            f"model.setup: these lines leave no {LAUNCHER} on the PATH. Add "
            "`export PATH=$HOMETEL/scripts/python3:$PATH`, or set `start: direct`."
        )


def run_through_launcher(solver: Solver, place: RunPlace) -> tuple[int, float]:
    """As `DirectStart.run`: the results end up in `place.folder`."""
    environment, started = solver.environment, time.monotonic()
    if not mpi.spans_nodes(environment) and solver.pinned:
        _, environment = mpi.launch(place.ranks, None, environment)
    elif place.ranks == 1 or "SLURM_JOB_ID" not in environment:  # runs share the cores
        environment = mpi.UNBOUND | environment
    with _plain_name(place.folder) as folder:
        command = [LAUNCHER, "T2DCAS", f"--ncsize={place.ranks}", "-w", str(folder / _WORK)]
        here = ["--mpi"] * _has_mpi(solver)  # or a site's launcher submits a job of its own
        status = listing.run_watched([*command, "--use-link", *here], place, environment)
    said = listing.tail_of(place.log)
    if status and "Could not" in said:
        raise RunFailed(f"{LAUNCHER} stopped: {listing.last_words(said)}")
    return status, time.monotonic() - started


def compile_fortran(solver: Solver, sources: Path, program: Path) -> None:
    """Build the solver with the user's Fortran, just as the launcher would."""
    with tempfile.TemporaryDirectory(prefix="overbank-") as scratch:
        folder, log = Path(scratch), Path(scratch) / "log"
        shutil.copytree(sources, folder / _WORK / USER_FORTRAN)
        (folder / USER_FORTRAN).mkdir()
        (folder / "build.cas").write_text(f"FORTRAN FILE = '{USER_FORTRAN}'\n")
        command = [LAUNCHER, "build.cas", "--compileonly", "-w", _WORK]
        if run_process(command, folder, log, solver.environment):
            said = listing.tail_of(log)
            problem = RunInterrupted if "No space left" in said else RunFailed
            raise problem(f"the user Fortran does not compile: {listing.last_words(said)}")
        shutil.copy(folder / _WORK / "out_user_fortran", program)


def _has_mpi(solver: Solver) -> bool:
    """On a build without MPI, --mpi makes the launcher run an empty command."""
    configuration = Path(solver.environment.get("SYSTELCFG", ""))
    return not configuration.is_file() or b"mpi_cmdexec" in configuration.read_bytes()


@contextmanager
def _plain_name(folder: Path) -> Iterator[Path]:
    """The launcher trips on a space or an accent in its working folder's path."""
    if PLAIN_PATH.fullmatch(str(folder.absolute())):
        yield folder.absolute()
        return
    with tempfile.TemporaryDirectory(prefix="overbank-") as scratch:
        (link := Path(scratch) / "run").symlink_to(folder.absolute())
        yield link
