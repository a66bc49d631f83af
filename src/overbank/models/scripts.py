"""A function in a user's Python file, and the files that it rests on."""

import ast
import importlib.util
import os
import shutil
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from overbank.config.models import RunnableSpec
from overbank.errors import OverbankError, located, nearest
from overbank.models.python_server import import_unlisted
from overbank.models.usage.mirror import Mirror
from overbank.text import read_bytes

MAX_BYTES = 2_000_000
_searched: set[str] = set()  # the folders that were given to `import_from`


class Script:
    """`reference` is "file.py:function"; `key` is where the config gives it."""

    def __init__(self, root: Path, reference: str, key: str) -> None:
        file, _, self.name = reference.rpartition(":")
        self.path, self.key = Path(os.path.normpath(root.absolute() / file)), key
        if not file.endswith(".py") or not self.path.is_file():
            raise OverbankError(
                f"{key}: '{reference}' names no Python file. Write it as \"model.py:evaluate\", "
                "with the path from the study folder."
            )

    def files(self, root: Path) -> set[Path]:
        """The script, the modules beside it that it imports, and the files that they name."""
        found, unread = {self.path}, [self.path]
        while unread:
            module = unread.pop()
            tree = self._parse(module)
            folders = {self.path.parent, module.parent}
            for path in set(_imported(tree, folders)) - found:
                found.add(path)
                unread.append(path)
            found.update(_named(tree, {root.absolute(), *folders}))
        return found

    def check(self) -> None:
        """Look for the function without running any of the user's code."""
        names = {
            getattr(node, attribute, None) or ""
            for node in ast.walk(self._parse(self.path))
            for attribute in ("name", "asname", "id")
        } - {""}
        if self.name not in names and "*" not in names:
            raise OverbankError(
                f"{self.key}: {self.path.name} has no '{self.name}'. {nearest(self.name, names)}"
            )

    def load(self, copy: Path) -> Callable[..., Any]:
        """The function from this copy of the script, in a process that is given over to it."""
        # What an output function has imported from the user's folders is not the copy's.
        for name, loaded in list(sys.modules.items()):
            top = name.partition(".")[0]
            file = str(getattr(loaded, "__file__", None))
            if file.startswith(tuple(f"{folder}/{top}" for folder in _searched)):
                del sys.modules[name]
        import_from(copy.parent, first=True)  # as when Python runs a script
        spec = importlib.util.spec_from_file_location(f"_user_{copy.stem}", copy)
        assert spec and spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
            return getattr(module, self.name)
        except (Exception, SystemExit) as error:
            raise self.unloadable(f"{type(error).__name__}: {error}") from None

    def unloadable(self, cause: str) -> OverbankError:
        return OverbankError(f"{self.key}: {self.path.name} cannot be loaded ({cause}). Mend it.")

    def _parse(self, path: Path) -> ast.AST:
        try:
            with located(self.key):
                return ast.parse(read_bytes(path, MAX_BYTES), path.name)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            problem = (
                error if isinstance(error, SyntaxError | ValueError) else "it nests too deeply"
            )
            raise OverbankError(
                f"{self.key}: {path} is not valid Python: {problem}. Mend it, and save it in UTF-8."
            ) from None


def import_from(folder: Path, first: bool) -> None:
    """Let this process import the modules in a user's folder."""
    sys.dont_write_bytecode = True  # its stamp would miss an edit within the second of the last
    if str(folder) not in _searched:
        _searched.add(str(folder))
        sys.path.insert(0 if first else len(sys.path), str(folder))
        import_unlisted(str(folder))


def working_copy(
    folder: Path,
    origin: Path,
    staged: Mapping[str, Path],
    spec: RunnableSpec,
    withheld: Collection[str] = (),
) -> Mirror:
    """A mirror for a user's Python code. Untraced, it also links to what `depends_on` names."""
    mirror = Mirror(folder, origin, staged, spec.trace, withheld)
    for name in () if spec.trace else spec.depends_on:
        for file in filter(Path.is_file, [Path(name), *Path(name).rglob("*")]):
            link = Path(os.path.normpath(mirror.home / os.path.relpath(file, origin)))
            if mirror.holds(str(link)) and not link.exists() and str(link) not in mirror.withheld:
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file.absolute())
    return mirror


def copy_side_by_side(
    files: Collection[Path], folder: Path, copy: Callable[[Path, Path], object] = shutil.copy2
) -> dict[Path, Path]:
    """Lay the files out in `folder` as they stand to each other; return each one's copy."""
    top = Path(os.path.commonpath([path.parent for path in files]))
    copies = {path: folder / path.relative_to(top) for path in files}
    for path, target in copies.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        copy(path, target)
    return copies


def _imported(tree: ast.AST, folders: Iterable[Path]) -> Iterator[Path]:
    tops = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module:
            tops.add(node.module.partition(".")[0])
        elif isinstance(node, ast.Import | ast.ImportFrom):
            tops.update(alias.name.partition(".")[0] for alias in node.names)
    for folder in folders:
        for top in tops - {"*"}:
            yield from folder.glob(f"{top}.py")
            yield from folder.glob(f"{top}/**/*.py")


def _named(tree: ast.AST, folders: Iterable[Path]) -> Iterator[Path]:
    """Files whose name stands in the code: `open("flows.csv")` makes that one a dependency."""
    # An absolute path may as well be a log that the model writes, so it counts only where read.
    read = {call.args[0] for call in ast.walk(tree) if isinstance(call, ast.Call) and _reads(call)}
    for node in ast.walk(tree):
        if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
            continue
        if node in read or not Path(node.value).is_absolute():
            paths = (os.path.normpath(folder / node.value) for folder in folders)
            yield from map(Path, filter(os.path.isfile, paths))


def _reads(call: ast.Call) -> bool:
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
    if name == "open":
        return len(call.args) == 1 and all(keyword.arg != "mode" for keyword in call.keywords)
    return bool(call.args) and name.startswith(("read", "load", "genfromtxt", "open_"))
