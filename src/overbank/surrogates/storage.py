"""A surrogate as NetCDF: its arrays are variables, and its structure a JSON attribute."""

import dataclasses
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from overbank.errors import OverbankError
from overbank.files import atomic

FORMAT = 1


def save(value: Any, path: Path) -> None:
    import netCDF4

    with atomic(path) as draft, netCDF4.Dataset(draft, "w") as file:

        def encode(part: Any, name: str) -> Any:
            if isinstance(part, np.ndarray):
                axes = [file.createDimension(f"{name}_{i}", n) for i, n in enumerate(part.shape)]
                file.createVariable(name, part.dtype, axes)[:] = part
                return {"array": name}
            if dataclasses.is_dataclass(part):
                fields = {
                    f.name: encode(getattr(part, f.name), f"{name}_{f.name}")
                    for f in dataclasses.fields(part)
                }
                return {"class": type(part).__name__, "fields": fields}
            if isinstance(part, list):
                return [encode(item, f"{name}{i}") for i, item in enumerate(part)]
            return {"value": part}

        file.structure = json.dumps(encode(value, "s"))


def load(path: Path) -> Any:
    import netCDF4
    from overbank.surrogates.model import Surrogate, Kriging, Space
    from overbank.surrogates.covariance import Covariance, Term

    known = {c.__name__: c for c in (Surrogate, Kriging, Space, Covariance, Term)}
    with netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)

        def decode(part: Any) -> Any:
            if isinstance(part, list):
                return [decode(item) for item in part]
            if "array" in part:
                return file[part["array"]][:]
            if "class" in part:
                return known[part["class"]](**{k: decode(v) for k, v in part["fields"].items()})
            return part["value"]

        return decode(json.loads(file.structure))
