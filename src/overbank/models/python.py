"""A model that is a Python function from a dict of inputs to a dict of outputs."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from overbank.config.models import PythonSpec
from overbank.config.study import Point
from overbank.errors import OverbankError
from overbank.files import digest, file_digest
from overbank.models.base import Model, Result, RunFailed, RunInterrupted, RunPlace
from overbank.models.process import environment_after
from overbank.models.scripts import Script, copy_side_by_side

if TYPE_CHECKING:
    import numpy as np

_LARGEST_COPY_BYTES = 10_000_000


class PythonModel(Model[PythonSpec]):
    @cached_property
    def _script(self) -> Script:
        return Script(self.root, self.spec.function, "model.function")

    @cached_property
    def _files(self) -> dict[str, Path]:
        """Each file that the function rests on, by its path from the script's folder."""
        files = self._script.files(self.root)
        for name in self.spec.files:
            path = Path(os.path.normpath(self.root.absolute() / name))
            if not path.exists():
                raise OverbankError(f"model.files: {name} does not exist. Mend or remove the path.")
            files.update(filter(Path.is_file, path.rglob("*")) if path.is_dir() else [path])
        files = {path for path in files if "__pycache__" not in path.parts}
        return {os.path.relpath(path, self._script.path.parent): path for path in sorted(files)}

    def check(self, points: Sequence[Point]) -> None:
        self._script.check()

    def fingerprint(self) -> dict[str, str]:
        return {
            "model.function": digest(self._script.name),
            "model.constants": digest(self.spec.constants),
        } | {name: file_digest(path) for name, path in self._files.items()}

    def stage(self, folder: Path) -> PythonSpec:
        copies = copy_side_by_side(self._files.values(), folder / "code")
        function = f"{copies[self._script.path].relative_to(folder)}:{self._script.name}"
        return self.spec.model_copy(update={"function": function, "files": ["code"]})

    @cached_property
    def _evaluate(self) -> Callable[..., Any]:
        os.environ.update(environment_after(tuple(self.spec.setup)))
        with contextlib.chdir(self._script.path.parent):
            return self._script.load()

    def function(
        self, folder: Path | None = None
    ) -> Callable[[Mapping[str, Any]], Mapping[str, Any]]:
        """The user's function, with the constants added. It works in `folder`, or its own."""
        evaluate, here = self._evaluate, folder or self._script.path.parent

        def call(inputs: Mapping[str, Any]) -> Mapping[str, Any]:
            with contextlib.chdir(here):
                return evaluate({**self.spec.constants, **inputs})

        return call

    def evaluate_many(self, columns: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """Each declared output at many points, whether or not the function is vectorised."""
        import numpy as np

        call = self.function()
        if self.spec.vectorised:
            returned = call(columns)
            return {name: np.asarray(returned[name]) for name in self.outputs}
        rows = [
            call(dict(zip(columns, row, strict=True)))
            for row in zip(*columns.values(), strict=True)
        ]
        return {name: np.array([row[name] for row in rows]) for name in self.outputs}

    def run(self, point: Point, place: RunPlace) -> Result:
        # A folder for each run, or parallel runs would read each other's working files.
        copies = copy_side_by_side(self._files.values(), place.folder.absolute(), _copy_or_link)
        call = self.function(copies[self._script.path].parent)
        with (
            place.log.open("a") as log,
            contextlib.redirect_stdout(log),
            contextlib.redirect_stderr(log),
        ):
            try:
                values = _call_with_one_row(call, point) if self.spec.vectorised else call(point)
                if not isinstance(values, Mapping):
                    raise TypeError(f'returned {values!r:.40}, not a dict such as {{"y": 1.0}}')
                return Result(json.loads(json.dumps(dict(values), default=_plain)))
            except MemoryError:
                raise RunInterrupted("out of memory") from None
            except (Exception, SystemExit) as error:
                traceback.print_exc()
                raise RunFailed(f"{type(error).__name__}: {error}") from None


def _copy_or_link(source: Path, target: Path) -> None:
    if source.stat().st_size > _LARGEST_COPY_BYTES:
        target.symlink_to(source)
    else:
        shutil.copy(source, target)


def _call_with_one_row(call: Callable[..., Any], point: Point) -> dict[str, Any]:
    import numpy as np

    returned = call({name: np.array([value]) for name, value in point.items()})
    return {name: np.atleast_1d(values)[0] for name, values in returned.items()}


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays as JSON's; anything else cannot be an output."""
    return value.tolist() if hasattr(value, "tolist") else None
