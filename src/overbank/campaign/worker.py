"""`python -m overbank.campaign.worker BATCH`: what one job of runs executes."""

import errno
import os
import sys
import time
from pathlib import Path

from overbank.campaign.lanes import run_in_lanes
from overbank.campaign.manifest import INTERRUPTED, LANES, Manifest
from overbank.campaign.runner import Runner
from overbank.campaign.sharing import writing_in
from overbank.campaign.staging import open_staged
from overbank.campaign.stops import MOST_STOPS, stop_counts
from overbank.campaign.store import Shelf, Store
from overbank.config.coarse import HOW_TO_MEND_COARSE
from overbank.errors import OverbankError, exit_on_error
from overbank.models.allocation import share_the_job
from overbank.models.process import environment_after

_SECONDS_BETWEEN_REPORTS = 5


def work(manifest: Manifest) -> int:
    store = Store(Path(manifest.store).absolute())
    manifest = manifest.on_lanes(int(os.environ.pop(LANES, manifest.lanes)) or 1)
    if manifest.lanes > 1:
        share_the_job(os.environ)
    with writing_in(store.root):
        store.share(manifest.case, manifest.staged)
        return _work(manifest, store)


def _work(manifest: Manifest, store: Store) -> int:
    shelf = store.shelf(manifest.case)
    stops = stop_counts(shelf)
    runs = {run: stops.get(run, 0) for run in manifest.unsettled()}
    model = open_staged(store.cases / manifest.staged, manifest.model, manifest.outputs)
    if runs:
        environment_after(tuple(model.spec.setup))  # here, where what it starts is no run's orphan
        model.prepare()
    # In a job, what interrupted a run (too little memory, say) is for the next job to mend.
    tries = 1 if "SLURM_JOB_ID" in os.environ else MOST_STOPS + 1
    given_up, started = {}, time.monotonic()
    reported = started
    outcomes = run_in_lanes(runs, manifest.lanes, lambda: Runner(manifest, model), tries)
    for done, (run, reason) in enumerate(outcomes, 1):
        if run in manifest.spare and not shelf.is_proven(manifest.way) and shelf.failure(run, ()):
            shelf.forget_failure(run)  # a wrong `setup` fails them all, and is no fault of theirs
        if reason:
            given_up[run] = reason
        now = time.monotonic()
        if now - reported >= _SECONDS_BETWEEN_REPORTS or done == len(runs):
            reported, left = now, (now - started) / done * (len(runs) - done)
            _say(f"{manifest.title}: {done} of {len(runs)} runs, {left / 60:.1f} min left")
    for run, reason in given_up.items():
        _say(f"Run {run} was interrupted: {reason}. The same command tries it again.")
    if manifest.pilot:
        _require_pilot_passed(manifest, shelf)
    return INTERRUPTED if given_up else 0


def _require_pilot_passed(manifest: Manifest, shelf: Shelf) -> None:
    if shelf.is_proven(manifest.way) and shelf.listing(manifest.outputs)[0]:
        return  # another run has shown that the model works this way
    which, cure = "pilot", "Mend the model or the config"
    if manifest.is_coarse:
        which, cure = "coarse model's pilot", HOW_TO_MEND_COARSE
    for run in manifest.runs:
        if failure := shelf.failure(run, manifest.outputs):
            raise OverbankError(
                f"the {which} run failed, so no other run was started: {failure['reason']}\n"
                f"Its log is {shelf.log(run)}. {cure}; if only this point "
                "is at fault, the same command tries another."
            )


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def main(batch: str) -> int:
    with exit_on_error():
        try:
            return work(Manifest.load(batch))
        except KeyboardInterrupt:
            return INTERRUPTED
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise OverbankError(
                "the disk or your quota is full. Finished runs are safe: free some space, or "
                "set `store` to a copy on a larger disk, then run the same command."
            ) from None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
