"""The user's hook, through which inputs reach what no template can."""

import os
import shutil
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from overbank.errors import OverbankError
from overbank.files import atomic, file_digest
from overbank.models.scripts import Script
from overbank.models.telemac import selafin
from overbank.models.telemac.case import GEOMETRY
from overbank.models.telemac.friction import FILES_BY_PRECEDENCE
from overbank.models.telemac.functions import UserFunction
from overbank.models.telemac.mesh import Mesh
from overbank.models.telemac.steering import Steering, decode
from overbank.models.telemac.variables import NAMES, by_mnemonic, mnemonic


class Hook(UserFunction):
    def __init__(self, root: Path, reference: str, data: Sequence[str]) -> None:
        self._script = Script(root, reference, "model.hook")
        self._script.check()
        path = self._script.path
        super().__init__(decode(path.read_bytes()), f"{path}:{self._script.name}", "model.hook")
        self._files = self._script.files(root)
        for name in data:
            if not (file := Path(os.path.normpath(root.absolute() / name))).is_file():
                raise OverbankError(f"model.hook_files: {name} is no file. Mend or remove it.")
            self._files.add(file)

    def fingerprint(self) -> dict[str, str]:
        folder = self._script.path.parent
        files = {f"hook {os.path.relpath(p, folder)}": file_digest(p) for p in sorted(self._files)}
        return files | {"model.hook": self.name}

    def stage(self, folder: Path) -> dict[str, Any]:
        """Copy its files, side by side as they were; return the keys that lead to the copies."""
        top = Path(os.path.commonpath([path.parent for path in self._files]))
        copies = {path: Path("hook") / path.relative_to(top) for path in self._files}
        for path, copy in copies.items():
            (folder / copy).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / copy)
        hook = f"{copies[self._script.path]}:{self.name}"
        return {"hook": hook, "hook_files": sorted(map(str, copies.values()))}

    def _load(self) -> Callable[..., Any]:
        return self._script.load()


class PendingRun:
    """What a hook is given: one run's files, before the solver starts."""

    def __init__(self, folder: Path, steering: Steering, mesh: Mesh) -> None:
        self.mesh = Mesh(*(values.copy() for values in (mesh.x, mesh.y, mesh.triangles, mesh.bed)))
        self._folder, self._steering = folder, steering

    def path(self, keyword: str) -> Path:
        """This run's own copy of the file that a keyword names, free to be changed."""
        path = self._shared_path(keyword)
        if path.is_symlink():
            with atomic(path) as copy:
                shutil.copyfile(path, copy)
        return path

    def set(self, keyword: str, *values: object) -> None:
        if self._steering.keyword(keyword).file:
            raise OverbankError(f"a hook cannot rename the {keyword}. Write to run.path(...).")
        self._steering.set(keyword, values)

    def field(self, variable: str) -> np.ndarray:
        """A variable at each node, from the restart file if it is there, else from the geometry."""
        for keyword in filter(self._steering.text, FILES_BY_PRECEDENCE):
            with selafin.reading(self._shared_path(keyword)) as reader:
                for _, fields in deque(reader.frames(), maxlen=1):
                    if (values := by_mnemonic(fields).get(mnemonic(variable))) is not None:
                        return values.astype(float)
        raise OverbankError(f"the hook asks for {variable}, which the {GEOMETRY} does not hold.")

    def set_field(self, variable: str, values: np.ndarray | float, unit: str = "") -> None:
        """Set BOTTOM, BOTTOM FRICTION or another variable of the geometry file, at each node.

        A restart file that holds the variable would overrule it, so it is set there too.
        """
        values = np.broadcast_to(np.asarray(values, float), self.mesh.x.shape)
        if not np.isfinite(values).all():
            raise OverbankError(f"the hook set {variable} to values that are not finite.")
        for keyword in filter(self._steering.text, FILES_BY_PRECEDENCE):
            self._rewrite(keyword, variable, values, unit)

    def _rewrite(self, keyword: str, variable: str, values: np.ndarray, unit: str) -> None:
        path, short = self._shared_path(keyword), mnemonic(variable)
        with selafin.reading(path) as reader:
            units = dict(zip(reader.header.variables, reader.header.units, strict=True))
            held = [name for name in units if mnemonic(name) == short]
            if not held and keyword != GEOMETRY:
                return
            name = held[0] if held else NAMES.get(short, [variable] * 2)[self._steering.french]
            header = reader.header.with_variables(units | {name: units.get(name, unit)})
            with atomic(path) as draft:
                frames = ((time, {**fields, name: values}) for time, fields in reader.frames())
                selafin.write(draft, header, frames)

    def _shared_path(self, keyword: str) -> Path:
        found = self._steering.keyword(keyword)
        if not (found.read and self._steering.text(found.english)):
            raise OverbankError(f"the hook asks for the {keyword}, which the case does not read.")
        return self._folder / self._steering.text(found.english)
