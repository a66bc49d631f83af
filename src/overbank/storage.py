"""Nested dataclasses as NetCDF: arrays are variables, and the rest is one JSON attribute.

A file knows each class and field by the name that `stored` gives it, so Python's own names are free
to change. tests/stored/test_names.py lists the names that files use.
"""

import dataclasses
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from overbank.errors import OverbankError
from overbank.files import atomic

# Each format only adds classes and fields to the one before, whose files get the defaults.
FORMAT = 3
# These arrays are in the units of the outputs, and the rest are pure numbers.
UNSCALED = (
    "limits",
    "constants",
    "centre",
    "spread",
    "shift",
    "film",
    "kriged",
    "taken",
    "simulated",
    "outcomes",
)

Kind = TypeVar("Kind", bound=type)
Loaded = TypeVar("Loaded")

# Only these classes are ever built, so a file cannot make the program run its code.
CLASSES: dict[str, type] = {}
KEYS: dict[str, dict[str, str]] = {}  # for each of them, the key in the file of each field


def stored(name: str, /, **keys: str) -> Callable[[Kind], Kind]:
    """Store this dataclass under `name`. `keys` are for fields that a file names otherwise."""

    def register(kind: Kind) -> Kind:
        CLASSES[name] = kind
        KEYS[name] = {field.name: field.name for field in dataclasses.fields(kind)} | keys
        return kind

    return register


def save(value: Any, path: Path, units: dict[str, str], description: str) -> None:
    import netCDF4

    def encode(part: Any, name: str) -> Any:
        if isinstance(part, np.ndarray):
            axes = [file.createDimension(f"{name}_{i}", size) for i, size in enumerate(part.shape)]
            variable = file.createVariable(name, part.dtype, axes)
            variable[:] = part
            variable.units = "those of each output" if name.endswith(UNSCALED) else "1"
            return {"array": name, "shape": part.shape}
        if dataclasses.is_dataclass(part):
            kind = next(kind for kind, known in CLASSES.items() if isinstance(part, known))
            fields = {
                key: encode(getattr(part, field), f"{name}_{key}".lstrip("_"))
                for field, key in KEYS[kind].items()
            }
            return {"class": kind, "fields": fields}
        if isinstance(part, list):
            return [encode(item, f"{name}{i}") for i, item in enumerate(part)]
        return {"value": part}

    with atomic(path) as draft, netCDF4.Dataset(draft, "w") as file:
        file.format_version, file.description = FORMAT, description
        file.createDimension("output", len(units))
        for name, texts in {"output": units, "unit": units.values()}.items():
            file.createVariable(name, str, "output")[:] = np.array(list(texts), object)
        file.structure = json.dumps(encode(value, ""))


def load(path: Path, expected: type[Loaded]) -> Loaded:
    import netCDF4

    def decode(part: Any) -> Any:
        if isinstance(part, list):
            return [decode(item) for item in part]
        if "array" in part:
            return file[part["array"]][:].reshape(part["shape"])
        if "class" in part:
            fields = {key: field for field, key in KEYS[part["class"]].items()}
            return CLASSES[part["class"]](
                **{fields[k]: decode(v) for k, v in part["fields"].items()}
            )
        return part["value"]

    try:
        with netCDF4.Dataset(path) as file:
            file.set_auto_mask(False)
            if file.format_version > FORMAT:
                problem = f"has format {file.format_version}, of a later version. Upgrade Overbank."
            elif isinstance(value := decode(json.loads(file.structure)), expected):
                return value
            else:
                problem = f"holds something else: {file.description} Name the right file."
    except (OSError, AttributeError, LookupError, TypeError, ValueError):
        problem = f"is missing or damaged. Make it again: snakemake --force {path}"
    raise OverbankError(f"{path} {problem}")
