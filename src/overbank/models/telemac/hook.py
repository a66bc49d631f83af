"""The user's hook, through which inputs reach what no template can."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from overbank.errors import OverbankError
from overbank.files import file_digest
from overbank.models.scripts import Script, copy_side_by_side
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

    @cached_property
    def rewrites_case(self) -> bool:
        """Whether it may call `run.path` or `run.set`, so that the case is not yet what runs."""
        modules = (path for path in self._files if path.suffix == ".py")
        return any(re.search(rb"\.(path|set)\(", path.read_bytes()) for path in modules)

    def fingerprint(self) -> dict[str, str]:
        folder = self._script.path.parent
        files = {f"hook {os.path.relpath(p, folder)}": file_digest(p) for p in sorted(self._files)}
        return files | {"model.hook": self.name}

    def stage(self, folder: Path) -> dict[str, Any]:
        """Copy its files, side by side as they were; return the keys that lead to the copies."""
        copied = copy_side_by_side(self._files, folder / "hook")
        copies = {path: copy.relative_to(folder) for path, copy in copied.items()}
        hook = f"{copies[self._script.path]}:{self.name}"
        return {"hook": hook, "hook_files": sorted(map(str, copies.values()))}

    def _load(self) -> Callable[..., Any]:
        return self._script.load()
