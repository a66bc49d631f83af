"""Content digests, reads made once, and writes that never leave half a file."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

DIGEST_LENGTH = 24
_MARK = uuid.uuid4().hex  # a text that no value holds

T = TypeVar("T")


def json_pieces(value: Any, **options: Any) -> Iterator[str]:
    """The text of `json.dumps`, in pieces. Any sequence is written as a list.

    One that makes its items on demand, such as a design's points, is never held whole: it leaves a
    mark in the text around it, and its items take that place one by one.
    """
    on_demand: list[Sequence[Any]] = []

    def mark(sequence: object) -> str:
        if not isinstance(sequence, Sequence):
            raise TypeError(f"{type(sequence).__name__} cannot be written as JSON")
        on_demand.append(sequence)
        return _MARK

    first, *later = json.dumps(value, default=mark, **options).split(f'"{_MARK}"')
    yield first
    for sequence, after in zip(on_demand, later, strict=True):
        yield "["
        for place, item in enumerate(sequence):
            yield (", " if place else "") + json.dumps(item, **options)
        yield "]" + after


def digest(value: Any) -> str:
    """A name for any JSON value, whatever the order of its keys."""
    return text_digest(json_pieces(value, sort_keys=True))


def text_digest(pieces: Iterable[str]) -> str:
    """The `file_digest` of a file that would hold these pieces of text."""
    running = hashlib.sha256()
    for piece in pieces:
        running.update(piece.encode())
    return running.hexdigest()[:DIGEST_LENGTH]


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
    with atomic(path) as draft, draft.open("w") as file:
        file.writelines(json_pieces(value, indent=indent))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
