"""Content digests, reads made once, and writes that never leave half a file."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

DIGEST_LENGTH = 24

T = TypeVar("T")


def as_json(value: Any, **options: Any) -> str:
    """Any sequence is written as a list."""
    return json.dumps(value, default=_as_list, **options)


def _as_list(value: object) -> list[Any]:
    if not isinstance(value, Sequence):
        raise TypeError(f"{type(value).__name__} cannot be written as JSON")
    return list(value)


def digest(value: Any) -> str:
    """A name for any JSON value, whatever the order of its keys."""
    return hashlib.sha256(as_json(value, sort_keys=True).encode()).hexdigest()[:DIGEST_LENGTH]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_LENGTH]


def once_per_version(read: Callable[..., T]) -> Callable[..., T]:
    """Remember what `read(path, ...)` gives, until that file changes."""
    remembered = cache(lambda _version, *arguments: read(*arguments))

    def reader(path: Path, *arguments: object) -> T:
        status = path.stat()
        return remembered((status.st_ctime_ns, status.st_size), path, *arguments)

    return reader


def _draft_of(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{uuid.uuid4().hex}.{path.name}")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write to; it becomes `path` only once it is whole and on disk."""
    draft = _draft_of(path)
    try:
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a folder to fill; it becomes `path` unless another process made that first."""
    draft = _draft_of(path)
    draft.mkdir()
    try:
        yield draft
        try:
            draft.rename(path)
        except OSError:
            if not path.is_dir():
                raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    with atomic(path) as draft:
        draft.write_text(as_json(value, indent=indent))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
