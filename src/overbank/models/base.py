"""What one run is, whatever the kind of model."""

from __future__ import annotations

import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from overbank.config.models import RunnableSpec
from overbank.config.outputs import Output
from overbank.config.study import Point
from overbank.models.usage.record import Usage

if TYPE_CHECKING:
    import numpy as np

Spec = TypeVar("Spec", bound=RunnableSpec)


class RunFailed(Exception):
    """The model itself failed at this point: trying again would give the same."""


class RunInterrupted(Exception):
    """The machine stopped the run (a signal, a full disk, MPI): it is worth another try."""


@dataclass
class Result:
    """What a finished run hands to the store."""

    values: dict[str, Any] = field(default_factory=dict)  # small, and fit for JSON
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)


@dataclass(frozen=True)
class StoredRun:
    """A Result as the store gives it back."""

    inputs: Point
    values: dict[str, Any]
    archive: Path

    def array(self, name: str) -> np.ndarray:
        import numpy as np

        with self.open(f"{name}.npy") as file:
            return np.lib.format.read_array(file)

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        """A kept file, to be read from start to end: seeking back is slow."""
        with zipfile.ZipFile(self.archive) as archive, archive.open(name) as file:
            yield file


@dataclass(frozen=True)
class RunPlace:
    """Where and how one run executes. Nothing here changes its result."""

    folder: Path  # empty, and removed afterwards
    log: Path
    ranks: int = 1
    mpi: str | None = None  # the site's launch command, with {ranks}
    keep_all: bool = False
    usage: Usage = field(default_factory=Usage)  # the run fills it in, even if it then fails


class Model(ABC, Generic[Spec]):
    """Paths in `spec` are relative to `root`: the study folder, or a staged copy of the case."""

    spec_class: ClassVar[type[RunnableSpec]]  # the config block of a kind that a package adds
    runs_in_our_python = False  # so that its packages are those of Overbank's environment
    outputs_read_the_log = False  # so that the store keeps all of a log of usual size
    runs_folder: Path | None = None  # the store's, of this case: the campaign sets it

    def __init__(self, spec: Spec, outputs: Mapping[str, Output], root: Path) -> None:
        self.spec = spec
        # As the config gives it, with paths from the study folder, even for a staged copy.
        self.as_configured = spec
        self.outputs = outputs
        self.root = root

    @abstractmethod
    def check(self, points: Sequence[Point]) -> None:
        """Raise OverbankError for whatever would spoil runs at these points. Starts no solver."""

    @abstractmethod
    def fingerprint(self) -> dict[str, str]:
        """The model's own files and settings: a label that users know, to its digest.

        Whatever else runs turn out to use is found by tracing them; see `campaign/versions.py`.
        """

    def code(self) -> Sequence[Path | str]:
        """Its own files of code, and shell lines; these may name variables and programs."""
        return ()

    def runs_users_code(self) -> bool:
        """Whether it runs any code of the user's, which may reach beyond its fingerprint."""
        return True

    def home(self) -> Path | None:
        """The folder that runs work in a copy of, if `fingerprint` names files by paths from it."""
        return None

    def site_build(self) -> tuple[str, Sequence[Path]] | None:
        """For a solver that is not traced: which build `setup` chose, and its compiled files."""
        return None

    def versions(self) -> dict[str, str]:
        """The solver's name and version, for the provenance."""
        return {}

    @abstractmethod
    def stage(self, folder: Path) -> Spec:
        """Copy what runs need into `folder`; return the spec to use with that folder as root."""

    def prepare(self) -> None:
        """Work that all runs of a staged case share. Several jobs may call this at once."""

    @abstractmethod
    def run(self, point: Point, place: RunPlace) -> Result:
        """Run once, or raise RunFailed or RunInterrupted. A process makes one run at a time."""

    def lacks(self, values: Mapping[str, Any]) -> str | None:
        """Why a stored run with these `Result.values` cannot give the outputs, if it cannot."""
        return None

    def shortfall(self, run: StoredRun) -> str | None:
        """As `lacks`, where the run's arrays may have to tell."""
        return self.lacks(run.values)

    def needing_the_peak(self, maps: bool) -> list[str]:
        """The config's keys that are wrong unless each run lasts until its flood has peaked."""
        return []

    def overrun(self, point: Point) -> tuple[float, str | None]:
        """Seconds from the run's end to its flood's peak; and if it misses the peak, how."""
        return 0.0, None

    def cautions(self, run: StoredRun) -> dict[str, str]:
        """The outputs whose maximum in this run is no flood's peak, each with why."""
        return {}

    def extract(self, run: StoredRun) -> dict[str, Any]:
        """The outputs by name: a number, a regime's label, or a list for a series."""
        return run.values

    def series(self, run: StoredRun) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The times and values of each series. Without `times` or `step`, times count 0, 1, 2…"""
        import numpy as np

        found, values = {}, self.extract(run)
        for name, output in self.outputs.items():
            if output.series and name in values:  # a coarse model may lack it
                own = np.atleast_1d(np.array(values[name], float))
                found[name] = (
                    np.array(output.times or np.arange(len(own)) * (output.step or 1)),
                    own,
                )
        return found

    def comparable(self, run: StoredRun) -> dict[str, Any]:
        """All that an output, declared now or later, could be taken from."""
        return run.values
