"""The user's hook, through which inputs reach what no template can."""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from overbank.errors import OverbankError
from overbank.files import file_digest
from overbank.models.scripts import Script
from overbank.models.telemac.functions import UserFunction
from overbank.text import decode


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
