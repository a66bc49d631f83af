"""The copy of a case in the store, which runs read, so that no edit can reach a queued job."""

import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from overbank.campaign.store import Store, read_stored
from overbank.config.kinds import ModelSpec
from overbank.config.outputs import Output
from overbank.errors import OverbankError
from overbank.files import atomic_folder, file_digest, once_per_version, write_json
from overbank.models.base import Model
from overbank.models.registry import open_model

DESCRIPTION = "case.json"
description_in = once_per_version(read_stored)
_digest = once_per_version(file_digest)


def stage(
    model: Model[Any], folder: Path, modes: str, require_unchanged: Callable[[], None]
) -> None:
    """Make the copy; or mend one that has lost a file, or whose originals have other `modes`."""
    if (folder / DESCRIPTION).exists():
        described = description_in(folder / DESCRIPTION)
        if described.get("modes") == modes and not _damaged(folder, thorough=True):
            return

    def fill(draft: Path) -> None:
        spec = model.stage(draft)
        require_unchanged()
        files = (path for path in sorted(draft.rglob("*")) if path.is_file())
        description = {
            "model": spec.model_dump(mode="json", exclude_unset=True),
            "files": model.fingerprint(),
            "modes": modes,
            "copies": {
                str(path.relative_to(draft)): [path.stat().st_size, file_digest(path)]
                for path in files
            },
        }
        write_json(draft / DESCRIPTION, description, 1)

    if not folder.exists():
        with atomic_folder(folder) as draft:
            fill(draft)
        return
    # File by file, as jobs may be reading the others. The description, which vouches, goes last.
    draft = Path(tempfile.mkdtemp(prefix=".", dir=folder.parent))
    try:
        fill(draft)
        for path in sorted(draft.rglob("*"), key=lambda path: path == draft / DESCRIPTION):
            target = folder / path.relative_to(draft)
            if path.is_dir():
                target.mkdir(exist_ok=True)
            else:
                path.replace(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def open_staged(
    folder: Path, as_configured: ModelSpec, outputs: Mapping[str, Output]
) -> Model[Any]:
    require_whole(folder)
    described = description_in(folder / DESCRIPTION)["model"]
    spec = TypeAdapter[Any](ModelSpec).validate_python(described)
    # These may change without a new copy.
    current = {key: getattr(as_configured, key) for key in ("trace", "max_seconds")}
    model = open_model(spec.model_copy(update=current), outputs, folder)
    model.as_configured = as_configured
    model.runs_folder = Store(folder.parents[1]).shelf(folder.name.partition(".")[0]).folder
    return model


def require_whole(folder: Path) -> None:
    """Scratch disks are purged by age, file by file."""
    lost = _damaged(folder, thorough=False) if (folder / DESCRIPTION).exists() else DESCRIPTION
    if lost:
        raise OverbankError(
            f"{folder / lost} is missing or cut short, as after a purge of the disk. Run the same "
            "command again, which copies it anew; no finished run is lost."
        )


def _damaged(folder: Path, thorough: bool) -> str | None:
    """The first file that is not as it was copied."""
    for name, (size, digest) in description_in(folder / DESCRIPTION).get("copies", {}).items():
        path = folder / name
        if not os.access(path, os.F_OK) or path.stat().st_size != size:
            return name
        if thorough and _digest(path) != digest:
            return name
    return None
