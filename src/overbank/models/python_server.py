"""The process that runs a Python model, under the environment that its `setup` leaves.

Each run is a fork, which loads the model's code afresh from the run's own folder: nothing that one
run changes can reach the next. Installed packages that a run imported are then imported here, so
that later runs find them loaded. This file is run as a script, perhaps by another Python than
ours, and so imports nothing of Overbank.
"""

from __future__ import annotations

import contextlib
import importlib
import importlib.machinery
import importlib.util
import json
import os
import sys
import traceback
from collections.abc import Mapping
from typing import Any

READY = "/dev/null/overbank-ready"  # asking for this path tells the tracer that a run has ended


class Finder:
    """Finds modules in one folder. Python's own finder would list it, as if the model had."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def find_spec(self, name: str, target: object = None) -> importlib.machinery.ModuleSpec | None:
        stem = f"{self.folder}/{name.rpartition('.')[2]}"
        endings = ["/__init__.py", *importlib.machinery.EXTENSION_SUFFIXES, ".py"]
        for file in (stem + ending for ending in endings):
            if os.access(file, os.F_OK):
                return importlib.util.spec_from_file_location(name, file)
        if not os.access(f"{stem}/", os.F_OK):
            return None
        namespace = importlib.machinery.ModuleSpec(name, None)
        namespace.submodule_search_locations = [stem]
        return namespace


def import_unlisted(folder: str) -> None:
    """Have Python find modules in this folder of its path, and yet never list it.

    A listing would make every new file there an edit to the model. Packages with plugins, such as
    xarray and numba, also list each folder of the path, for the metadata of other packages.
    """
    sys.path_importer_cache[folder] = Finder(folder)
    importlib.machinery.PathFinder.find_distributions = staticmethod(_distributions)  # type: ignore[method-assign]


def _distributions(context: Any = None) -> Any:
    from importlib.metadata import DistributionFinder, MetadataPathFinder

    context = context or DistributionFinder.Context()
    path = [at for at in context.path if not isinstance(sys.path_importer_cache.get(at), Finder)]
    narrowed = DistributionFinder.Context(**vars(context) | {"path": path})
    return MetadataPathFinder().find_distributions(narrowed)


def evaluate(request: dict[str, Any]) -> dict[str, Any]:
    script, inputs = request["script"], request["inputs"]
    folder, _, file = script.rpartition("/")
    os.chdir(folder)
    sys.argv = [script]
    sys.path.insert(0, folder)  # as when Python runs a script
    import_unlisted(folder)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()  # or every fork would draw the same numbers
    try:
        module = sys.modules[f"_user_{file[:-3]}"] = type(sys)(f"_user_{file[:-3]}")
        module.__file__ = script
        with open(script, "rb") as source:  # noqa: PTH123 (pathlib would slow every start)
            exec(compile(source.read(), script, "exec"), vars(module))
        function = getattr(module, request["function"])
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        return {"unloadable": f"{type(error).__name__}: {error}"}
    if request["vectorised"]:
        import numpy as np

        returned = function(request["constants"] | {k: np.array([v]) for k, v in inputs.items()})
        values: Any = {name: np.atleast_1d(column)[0] for name, column in returned.items()}
    else:
        values = function(request["constants"] | inputs)
    if values is None and request["writes_results"]:
        values = {}
    if not isinstance(values, Mapping):
        raise TypeError(f'returned {values!r:.40}, not a dict such as {{"y": 1.0}}')
    return {"values": dict(values)}


def run(request: dict[str, Any], answers: int) -> None:
    """In the fork. The answer goes to a file, which outlasts a crash and any size of pipe."""
    log = os.open(request["log"], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    os.dup2(log, 1)
    os.dup2(log, 2)
    known = len(sys.modules)
    try:
        answer = evaluate(request)
        text = json.dumps(answer | {"imported": installed_modules(known)}, default=plain)
    except MemoryError:
        text = json.dumps({"interrupted": "out of memory"})
    except BaseException as error:
        traceback.print_exc()
        text = json.dumps({"failed": f"{type(error).__name__}: {error}"})
    with os.fdopen(answers, "wb") as file:
        file.write(text.encode())
    sys.stdout.flush()
    sys.stderr.flush()


def installed_modules(known: int) -> list[str]:
    """The modules after the first `known`, of the standard library or of packages safe to keep.

    Any other package may be the user's own and hold state, or start threads, which a fork loses.
    """
    if len(sys.modules) == known:
        return []
    safe = {"numpy", "scipy", "pandas", "xarray", *getattr(sys, "stdlib_module_names", ())}
    return [
        name
        for name, module in list(sys.modules.items())[known:]
        if name.partition(".")[0] in safe
        and "/lib/python3" in (getattr(module, "__file__", None) or "/lib/python3")
    ]


def plain(value: Any) -> Any:
    """NumPy's numbers and arrays as JSON's; anything else cannot be an output."""
    return value.tolist() if hasattr(value, "tolist") else None


def serve(requests: int, statuses: int, answers: int) -> None:
    os.set_inheritable(answers, False)
    compile("", "", "exec")  # the first call takes 2 ms, which every fork would pay
    os.access(READY, os.F_OK)
    with os.fdopen(requests) as lines:
        for line in lines:
            request = json.loads(line)
            for name in request["preload"]:
                with contextlib.suppress(Exception):
                    importlib.import_module(name)
            if not (pid := os.fork()):
                try:
                    os.close(statuses)
                    run(request, answers)
                finally:
                    os._exit(0)
            os.write(statuses, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            os.access(READY, os.F_OK)


if __name__ == "__main__":
    if sys.path[0] == __file__.rpartition("/")[0]:
        del sys.path[0]  # Overbank's own modules must not hide those of the model
    serve(*map(int, sys.argv[1:]))
