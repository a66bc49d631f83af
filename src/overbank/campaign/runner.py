"""One run, from its claim to the store."""

import errno
import os
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from pathlib import Path
from typing import Any

from overbank.campaign import logs
from overbank.campaign.claims import Claims
from overbank.campaign.faults import last_lines, machine_fault
from overbank.campaign.manifest import Manifest
from overbank.campaign.staging import require_whole
from overbank.campaign.stops import MOST_STOPS, Stop, Stops
from overbank.campaign.store import Store
from overbank.campaign.time_limit import RunOverdue, TimeLimit
from overbank.campaign.witness import Witness
from overbank.config.study import Point
from overbank.errors import OverbankError
from overbank.models.allocation import spans_nodes
from overbank.models.base import Model, Result, RunFailed, RunInterrupted, RunPlace
from overbank.models.orphans import end_orphans
from overbank.models.outcomes import OutputRejected, accepted
from overbank.models.process import RunKilled


class Outcome(Enum):
    SETTLED = auto()  # finished or failed, by us or by another
    BUSY = auto()  # another living process has it
    INTERRUPTED = auto()


class Runner:
    """It needs a process of its own, since it takes any child left after a run for an orphan."""

    def __init__(self, manifest: Manifest, model: Model[Any]) -> None:
        self.manifest, self.model = manifest, model
        self.store = Store(Path(manifest.store).absolute())
        self.shelf = self.store.shelf(manifest.case)
        self.claims = Claims(self.store.claims, manifest.case)
        self.witness = Witness(self.shelf, manifest.version, model, manifest.surroundings)
        self._limit = TimeLimit(model.spec, self.shelf, manifest.ranks)
        self._way = manifest.way
        self._last_ended_well = False

    def attempt(self, run: str, crash: str | None = None) -> tuple[Outcome, str]:
        """`crash` says how the last process to try this run died: that is then its failure."""
        if self.manifest.is_settled(run, self.shelf):
            return Outcome.SETTLED, ""
        if not self.claims.acquire(run):
            return Outcome.BUSY, ""
        settled = False
        try:
            self.shelf.refresh()
            stops = Stops(self.shelf, run)
            if self.claims.was_inherited(run):
                self.shelf.remove_drafts(run)
                for owner in self.claims.killed_here(run):
                    stops.add(Stop("the process that ran it was killed", True, name=owner))
            if not self.manifest.is_settled(run, self.shelf):
                self._settle(run, crash, stops)
            stops.clear()
            settled = True
        except RunInterrupted as interruption:
            return Outcome.INTERRUPTED, str(interruption)
        finally:
            self.claims.release(run, for_good=settled)
        return Outcome.SETTLED, ""

    def _settle(self, run: str, crash: str | None, stops: Stops) -> None:
        self.witness.before_run()
        require_whole(self.model.root)
        if self.shelf.failure(run, ()):  # by a time limit that has lapsed
            self.shelf.forget_failure(run)
        facts: dict[str, Any] = {"host": socket.gethostname(), "seconds": 0}
        facts = self.manifest.facts(run) | facts
        is_last_try = len(stops.counted) >= MOST_STOPS - 1 and self.shelf.is_proven(self._way)
        if is_last_try and stops.are_too_many() and stops.counted[-1].killed:
            self.shelf.save_failure(run, facts, stops.verdict())
            return
        # A disk or a node may fail every run for a while, so it must first be seen to work.
        machine_works = is_last_try and not stops.counted[-1].killed and self._machine_works(run)
        with self._place(run) as place, _noting_end_of_job(stops):
            try:
                self._execute(run, crash, place, facts)
            except RunInterrupted as stop:
                _await_end_of_job()
                print(f"Run {run} was stopped. {last_lines(place.log)}", file=sys.stderr)
                killed = isinstance(stop, RunKilled)
                stops.add(Stop(str(stop), killed, seconds=facts["seconds"]))
                if not (is_last_try and (killed or machine_works)):
                    raise
                self.shelf.save_failure(run, facts, stops.verdict(), place.log)

    def _execute(self, run: str, crash: str | None, place: RunPlace, facts: dict[str, Any]) -> None:
        self._last_ended_well, started = False, time.monotonic()
        try:
            try:
                if crash:
                    raise RunFailed(crash)
                result = self._run_model(self.manifest.runs[run], place)
            finally:
                facts["seconds"] = round(time.monotonic() - started, 4)
                facts["used"] = self.witness.after_run(run, place.usage)
            self.shelf.save(run, facts | self._abridge_log(place), result, place.log)
            values = self.model.extract(self.shelf.open(run))
            accepted(values, self.manifest.outputs, self.manifest.is_coarse)
            self.shelf.prove(self._way, run)
            self._last_ended_well = True
        except RunOverdue as overdue:
            self.shelf.save_failure(run, facts | {"limit": overdue.limit}, str(overdue), place.log)
        except RunFailed as failure:
            _await_end_of_job()
            about = failure.details if isinstance(failure, OutputRejected) else {}
            self.shelf.save_failure(run, facts | about, str(failure), place.log)

    def _run_model(self, point: Point, place: RunPlace) -> Result:
        try:
            with self._limit.enforced():
                return self.model.run(point, place)
        except (RunFailed, OverbankError, OSError) as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            if fault := machine_fault(str(error), place.log):
                raise RunInterrupted(f"the machine said '{fault}'") from None
            raise
        finally:
            # A traced Python server ends its runs' children, and must be the one to wait for them.
            if not (self.model.runs_in_our_python and self.model.spec.trace):
                end_orphans()

    def _machine_works(self, run: str) -> bool:
        """Whether a run has just ended well here. If none has, a good one is repeated, unstored."""
        control = next(filter(self.shelf.has, self.shelf.first_runs()), None)
        if control and not self._last_ended_well:
            with self._place(run) as place, suppress(RunFailed, RunInterrupted, RunOverdue):
                self._run_model(self.shelf.open(control).inputs, place)
                return True
        return self._last_ended_well

    def _abridge_log(self, place: RunPlace) -> dict[str, Any]:
        """What the run's record must say of it."""
        outputs = self.manifest.outputs
        if not self.model.outputs_read_the_log:
            logs.abridge(place.log)
        elif not (place.keep_all or logs.needs_whole(outputs)):
            sought = logs.sought_texts(outputs)
            if logs.abridge(place.log, logs.LISTING_EDGE_BYTES, sought):
                return {"log_cut_but_for": sought}
        return {}

    @contextmanager
    def _place(self, run: str) -> Iterator[RunPlace]:
        folder, manifest = self._fresh_folder(run), self.manifest
        place = RunPlace(
            folder / "run", folder / "log", manifest.ranks, manifest.mpi, run in manifest.again
        )
        try:
            place.folder.mkdir()
            place.log.touch()
            yield place
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _fresh_folder(self, run: str) -> Path:
        # Ranks on other nodes could not see this node's scratch.
        if not self.manifest.scratch or spans_nodes(os.environ):
            shutil.rmtree(self.store.work / run, ignore_errors=True)
            (self.store.work / run).mkdir(parents=True, exist_ok=True)
            return self.store.work / run
        scratch = Path(os.path.expandvars(self.manifest.scratch)).absolute()
        if not scratch.is_dir():
            raise OverbankError(
                f"overbank-scratch: {scratch} is not a folder on {socket.gethostname()}. "
                "Name one that the compute nodes have, or remove the setting."
            )
        return Path(tempfile.mkdtemp(prefix="overbank-", dir=scratch))


@contextmanager
def _noting_end_of_job(stops: Stops) -> Iterator[None]:
    """Only the executor can learn whether the job ran out of time, or was merely cancelled."""
    started = time.monotonic()
    try:
        yield
    except KeyboardInterrupt:
        if "SLURM_JOB_ID" in os.environ:
            stops.add(Stop("its job ended", counts=False, seconds=time.monotonic() - started))
        raise


def _await_end_of_job() -> None:
    """SLURM signals a job's processes one by one: give ours time to arrive before we lay blame."""
    if "SLURM_JOB_ID" in os.environ:
        time.sleep(1)
