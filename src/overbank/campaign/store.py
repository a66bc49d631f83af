"""The run store: plain files, each written whole or not at all, that nothing of ours deletes."""

import contextlib
import os
import re
import shutil
import time
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from overbank.campaign import logs, sharing
from overbank.config.models import RunnableSpec
from overbank.config.outputs import Output
from overbank.config.study import Point
from overbank.errors import OverbankError
from overbank.files import DIGEST_LENGTH, atomic, digest, read_json, write_json
from overbank.models.base import Result, StoredRun

FORMAT = 1
_RECORD, _FAILURE, _PROVEN, _RETRIES = ".json", ".failed", ".proven", "retries.txt"
STOPS, USED = ".stops", ".used"
_OUR_NAME = re.compile(rf"[0-9a-f]{{{DIGEST_LENGTH}}}|[0-9]+")


def run_name(case: str, point: Point) -> str:
    return digest([case, point])


def way_of_running(spec: RunnableSpec, ranks: int, mpi: str | None) -> str:
    """Names what changes no result, yet can make every run fail or take far longer."""
    return digest([spec.setup, getattr(spec, "start", None), ranks, mpi if ranks > 1 else None])


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._stamp = root / "store.json"
        with sharing.explaining_refusals(root):
            found = read_stored(self._stamp)["format"] if self._stamp.exists() else FORMAT
        if found != FORMAT:
            raise OverbankError(
                f"{self._stamp}: the store has format {found}, and this Overbank reads format "
                f"{FORMAT}. Upgrade Overbank."
            )
        self.cases, self.designs = root / "cases", root / "designs"
        self.claims, self.work = root / "claims", root / "work"
        self.versions = root / "versions"

    def create(self) -> None:
        if not self._stamp.exists():
            with sharing.writing_in(self.root):
                write_json(self._stamp, {"format": FORMAT})

    def require_writable(self, case: str) -> None:
        folders = self.cases, self.designs, self.versions, self.claims, self.work
        sharing.require_writable(self.root, [*folders, self.shelf(case).folder])

    def share(self, case: str, staged: str) -> None:
        """Open to the store's group what planning made for this case, under the user's umask."""

        def made() -> Iterator[Path]:
            shelf = self.shelf(case).folder
            yield from (*self.root.iterdir(), shelf, shelf / _RETRIES, *shelf.glob("*.used"))
            for folder in self.cases / staged, self.designs, self.versions:
                yield from (folder, *folder.rglob("*"))

        sharing.open_to_group(self.root, made())

    def shelf(self, case: str) -> "Shelf":
        return Shelf(self.root / "runs" / case)


class Shelf:
    """The runs of one case. RUN.json marks a run as finished, so it is written last."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._whole_facts: set[str] = set()

    def listing(self, outputs: Collection[str]) -> tuple[set[str], dict[str, dict[str, Any]]]:
        """The good runs, and each failure that bears on these outputs."""
        names = os.listdir(self.folder) if self.folder.is_dir() else []  # noqa: PTH208
        names = [name for name in names if not name.startswith(".")]
        failed = (name.removesuffix(_FAILURE) for name in names if name.endswith(_FAILURE))
        failures = {run: found for run in failed if (found := self.failure(run, outputs))}
        finished = {name.removesuffix(_RECORD) for name in names if name.endswith(_RECORD)}
        return finished - failures.keys(), failures

    def refresh(self) -> None:
        """NFS remembers for a minute that a file was absent, unless its folder is opened."""
        with contextlib.suppress(FileNotFoundError):
            os.scandir(self.folder).close()

    def has_runs(self) -> bool:
        """Whether any run has ended here, well or not."""
        if not self.folder.is_dir():
            return False
        with os.scandir(self.folder) as entries:
            names = (entry.name for entry in entries if not entry.name.startswith("."))
            return any(name.endswith((_RECORD, _FAILURE)) for name in names)

    def has(self, run: str) -> bool:
        return self.whole_record(run) is not None

    def whole_record(self, run: str) -> dict[str, Any] | None:
        """None for a run that has not finished, or whose files were lost or cut short since."""
        record = read_if_whole(self.folder / f"{run}{_RECORD}")
        if not record.keys() >= {"inputs", "values", "bytes"}:
            return None
        try:
            is_whole = not record["bytes"] or self.archive(run).stat().st_size == record["bytes"]
        except FileNotFoundError:
            return None
        return record if is_whole and all(map(self._has_facts, record.get("used", ()))) else None

    def _has_facts(self, name: str) -> bool:
        """Without the record of what a run used, nothing could tell when it is out of date."""
        if name not in self._whole_facts and read_if_whole(self.folder / f"{name}{USED}"):
            self._whole_facts.add(name)
        return name in self._whole_facts

    def archive(self, run: str) -> Path:
        return self.folder / f"{run}.zip"

    def longest_seconds(self, ranks: int) -> float:
        """Of its good runs, or 0. With fewer ranks, a run would take as many core-seconds."""
        records = filter(None, map(self.whole_record, self.listing(())[0]))
        return max((r["seconds"] * max(1, r["ranks"] / ranks) for r in records), default=0)

    def record(self, run: str) -> dict[str, Any]:
        return read_stored(self.folder / f"{run}{_RECORD}")

    def open(self, run: str) -> StoredRun:
        record = self.record(run)
        return StoredRun(record["inputs"], record["values"], self.archive(run))

    def failure(self, run: str, outputs: Collection[str]) -> dict[str, Any] | None:
        """Its failure, unless that was by an output, or by a bound, that these do not have."""
        failure = read_if_whole(self.folder / f"{run}{_FAILURE}")
        if "reason" not in failure or failure["output"] not in (None, *outputs):
            return None
        if (value := failure.get("value")) is not None and isinstance(outputs, Mapping):
            output: Output = outputs[failure["output"]]
            if not (output.bound_passed_by(value) or output.means_no_data(value)):
                return None
        return failure

    def log(self, run: str) -> Path:
        return self.folder / f"{run}.log"

    def save(self, run: str, facts: dict[str, Any], result: Result, log: Path) -> None:
        archive, size = self.archive(run), 0
        if result.arrays or result.files or log.stat().st_size:
            with atomic(archive) as draft:
                _write_archive(draft, result, log)
            size = archive.stat().st_size
        record = _stamped(facts) | {"bytes": size, "values": result.values}
        write_json(self.folder / f"{run}{_RECORD}", record)

    def save_failure(
        self, run: str, facts: dict[str, Any], reason: str, log: Path | None = None
    ) -> None:
        with atomic(self.log(run)) as draft:
            if log:
                logs.abridge(log)
                shutil.copyfile(log, draft)
            with draft.open("ab") as file:
                file.write(f"\nThe run failed: {reason}\n".encode(errors="replace"))
        failure = {"output": None} | _stamped(facts) | {"reason": reason}
        write_json(self.folder / f"{run}{_FAILURE}", failure)

    def is_proven(self, way: str) -> bool:
        """Whether a run has ended well in this `way_of_running`."""
        return (self.folder / f"{way}{_PROVEN}").exists()

    def prove(self, way: str, run: str) -> None:
        if not self.is_proven(way):
            write_json(self.folder / f"{way}{_PROVEN}", run)

    def first_runs(self) -> list[str]:
        """The run that proved each way, and so timed it."""
        return [path.read_text().strip('"') for path in ours(self.folder.glob(f"*{_PROVEN}"))]

    def forget_failure(self, run: str) -> None:
        """Let the run be tried again."""
        with (self.folder / _RETRIES).open("a") as retries:
            print(run, file=retries)
        failure = self.folder / f"{run}{_FAILURE}"
        # It may have ended, with an output that was no good.
        if not failure.exists() or read_if_whole(failure).get("output"):
            (self.folder / f"{run}{_RECORD}").unlink(missing_ok=True)
        failure.unlink(missing_ok=True)
        self.log(run).unlink(missing_ok=True)

    def retries(self) -> list[str]:
        """Each run once for every time it was retried: tables made before that are stale."""
        path = self.folder / _RETRIES
        return path.read_text().split() if path.exists() else []

    def remove_drafts(self, run: str) -> None:
        """Clear what a killed process half wrote. Only for the holder of the run's claim."""
        for draft in self.folder.glob(f".*.{run}.*"):
            draft.unlink(missing_ok=True)


def ours(paths: Iterable[Path]) -> list[Path]:
    """Those named by a digest or a number: not a user's notes, backups or conflicting copies."""
    return sorted(path for path in paths if _OUR_NAME.fullmatch(path.stem))


def read_if_whole(path: Path) -> dict[str, Any]:
    """Empty if it is missing or damaged. For what can be made again."""
    try:
        content = read_json(path)
    except (FileNotFoundError, IsADirectoryError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def read_stored(path: Path, read: Callable[[Path], Any] = read_json) -> Any:
    try:
        return read(path)
    except ValueError:
        raise OverbankError(
            f"{path} is damaged. Restore it from a backup, or delete it to have it made again."
        ) from None


def _stamped(facts: dict[str, Any]) -> dict[str, Any]:
    return {"format": FORMAT, "ended": round(time.time()), **facts}


def _write_archive(path: Path, result: Result, log: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(log, "run.log")
        for name, file in result.files.items():
            archive.write(file, name, zipfile.ZIP_STORED)
        for name, array in result.arrays.items():
            import numpy as np

            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
