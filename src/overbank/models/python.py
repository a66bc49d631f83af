"""A model that is a Python function from a dict of inputs to a dict of outputs."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from overbank.config.models import FunctionSpec, ResultsSpec
from overbank.config.study import Point
from overbank.errors import OverbankError
from overbank.files import digest, file_digest
from overbank.models.base import Model, Result, RunFailed, RunInterrupted, RunPlace
from overbank.models.process import environment_after, raise_if_stopped_from_outside
from overbank.models.python_process import PythonProcess, interpreter
from overbank.models.scripts import Script, copy_side_by_side, working_copy
from overbank.models.usage.facts import may_name_variables
from overbank.models.usage.mirror import Mirror
from overbank.models.usage.record import Recorder
from overbank.models.usage.states import folders_in

if TYPE_CHECKING:
    import numpy as np


class PythonModel(Model[FunctionSpec]):
    runs_in_our_python = True
    _process: PythonProcess | None = None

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
        if isinstance(self.spec, ResultsSpec):
            beside = self._script.path.parent
            if self.spec.terrain and (beside / self.spec.terrain).is_file():
                files.add(beside / self.spec.terrain)
            files.discard(beside / self.spec.results)  # which a call by hand has left
        return {os.path.relpath(path, self._script.path.parent): path for path in sorted(files)}

    def check(self, points: Sequence[Point]) -> None:
        self._script.check()

    def fingerprint(self) -> dict[str, str]:
        return {
            "model.function": digest(self._script.name),
            "model.constants": digest(self.spec.constants),
        } | {name: file_digest(path) for name, path in self._files.items()}

    def code(self) -> list[Path | str]:
        python = interpreter(self._environment)
        files = filter(may_name_variables, self._files.values())
        return [*files, *([] if python == sys.executable else ["python"])]

    def home(self) -> Path:
        return Path(self.as_configured.function.rpartition(":")[0]).parent

    def stage(self, folder: Path) -> FunctionSpec:
        copies = copy_side_by_side(self._files.values(), folder / "code")
        function = f"{copies[self._script.path].relative_to(folder)}:{self._script.name}"
        return self.spec.model_copy(update={"function": function, "files": ["code"]})

    def mirror(self, folder: Path) -> Mirror:
        """A private copy of the script's folder, for the function to work in."""
        written: list[str] = [self.spec.results] if isinstance(self.spec, ResultsSpec) else []
        return working_copy(folder / "code", self.home(), self._files, self.as_configured, written)

    def _require_our_python(self) -> None:
        if Path(python := interpreter(self._environment)).parent != Path(sys.executable).parent:
            raise OverbankError(
                f"model.setup: these lines activate {python}, but a calibration without `runs` "
                "calls the function within Overbank's own Python. Give the study `runs`, or "
                "install the model's packages beside Overbank and remove the lines."
            )

    def load_directly(self, mirror: Mirror) -> Callable[[Mapping[str, Any]], dict[str, np.ndarray]]:
        """Each declared output at many points, whether or not the function is vectorised.

        This process takes on the model's environment and modules for good.
        """
        import numpy as np

        self._require_our_python()
        os.environ.update(self._environment)
        sys.path[:0] = folders_in(self._environment.get("PYTHONPATH", ""))
        with contextlib.chdir(mirror.home):
            function = self._script.load(mirror.home / self._script.path.name)
        # By descriptor, as a path would stop for the tracer at each step of a chain.
        ours, its = (os.open(folder, os.O_PATH) for folder in (Path(), mirror.home))
        constants = self.spec.constants

        def evaluate(columns: Mapping[str, Any]) -> dict[str, np.ndarray]:
            os.fchdir(its)
            try:
                if self.spec.vectorised:
                    returned = function({**constants, **columns})
                    return {name: np.asarray(returned[name]) for name in self.outputs}
                rows = [
                    function(constants | dict(zip(columns, row, strict=True)))
                    for row in zip(*columns.values(), strict=True)
                ]
                return {name: np.array([row[name] for row in rows]) for name in self.outputs}
            finally:
                os.fchdir(ours)

        return evaluate

    def run(self, point: Point, place: RunPlace) -> Result:
        mirror = self.mirror(place.folder)
        recorder = Recorder(place.usage, place.folder, mirror) if self.spec.trace else None
        if not (self._process and self._process.is_alive):
            self._process = PythonProcess(self._environment, self.spec.trace)
        request = {
            "script": str(mirror.home / self._script.path.name),
            "function": self._script.name,
            "constants": self.spec.model_dump(mode="json")["constants"],
            "inputs": point,
            "vectorised": self.spec.vectorised,
            "writes_results": isinstance(self.spec, ResultsSpec),
            "log": str(place.log.absolute()),
        }
        status, answer = self._process.run(request, recorder)
        place.usage.written.discard(str(place.log.absolute()))
        raise_if_stopped_from_outside(status)
        if "values" in answer:
            files = {"folder": mirror.home} if request["writes_results"] else {}
            return Result(answer["values"], files=files)
        if "interrupted" in answer:
            raise RunInterrupted(answer["interrupted"])
        if "unloadable" in answer:
            raise self._script.unloadable(answer["unloadable"])
        raise RunFailed(answer.get("failed", f"the model crashed with status {status}"))

    @property
    def _environment(self) -> dict[str, str]:
        return environment_after(tuple(self.spec.setup))
