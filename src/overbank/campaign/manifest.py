"""All that a job of runs is told. It is named by its content, so it cannot change in the queue."""

from itertools import islice
from pathlib import Path
from typing import Any

from overbank.campaign.facts import Version
from overbank.campaign.slurm import this_job
from overbank.campaign.store import Shelf, Store, read_stored, way_of_running
from overbank.campaign.time_limit import has_lapsed
from overbank.config.base import Block
from overbank.config.kinds import ModelSpec
from overbank.config.models import RunnableSpec
from overbank.config.outputs import Output
from overbank.config.study import Point
from overbank.files import digest, write_json
from overbank.models.usage.states import Surroundings

STATE = Path(".overbank")  # the study folder's bookkeeping; all of it can be made again
INTERRUPTED = 75  # EX_TEMPFAIL, the exit status of a job that is worth another try
LANES = "OVERBANK_LANES"  # in a job's environment: the runs at once that its allocation allows


class Manifest(Block):
    title: str
    study: str = ""  # its line in `overbank plan`
    store: str
    case: str
    staged: str
    model: ModelSpec  # as the config gives it
    version: Version
    surroundings: Surroundings
    outputs: dict[str, Output]
    runs: dict[str, Point]
    spare: dict[str, Point] = {}  # for the cores that a pilot is billed for and does not need
    again: list[str] = []  # finished runs that kept too little for these outputs
    pilot: bool = False
    is_coarse: bool = False
    lanes: int = 1
    ranks: int = 1
    minutes: int = 60
    mpi: str | None = None
    scratch: str | None = None

    def save(self) -> str:
        content = self.model_dump(mode="json", exclude_unset=True)
        name = f"{self.title}-{digest(content)[:12]}"
        write_json(manifest_path(name), content)
        return name

    @classmethod
    def load(cls, name: str) -> "Manifest":
        return cls.model_validate(read_stored(manifest_path(name)))

    @property
    def spec(self) -> RunnableSpec:
        assert isinstance(self.model, RunnableSpec)
        return self.model

    @property
    def way(self) -> str:
        return way_of_running(self.spec, self.ranks, self.mpi)

    def facts(self, run: str) -> dict[str, Any]:
        """What it knows of the run's record."""
        facts = {"inputs": self.runs[run], "ranks": self.ranks, "kept_all": run in self.again}
        return facts | ({"job": job} if (job := this_job()) else {})

    def on_lanes(self, lanes: int) -> "Manifest":
        """With as many of its spare runs as fit beside the pilot."""
        runs = self.runs | dict(islice(self.spare.items(), lanes - 1))
        return self.model_copy(update={"runs": runs, "lanes": min(lanes, len(runs))})

    def unsettled(self) -> list[str]:
        """Its runs that have neither finished nor failed."""
        shelf = Store(Path(self.store)).shelf(self.case)
        shelf.refresh()
        return [run for run in self.runs if not self.is_settled(run, shelf)]

    def is_settled(self, run: str, shelf: Shelf) -> bool:
        if failure := shelf.failure(run, self.outputs):
            return not has_lapsed(failure, self.spec.max_seconds)
        record = shelf.whole_record(run)
        return record is not None and (run not in self.again or record["kept_all"])


def manifest_path(name: str) -> Path:
    return STATE / "batches" / f"{name}.json"
