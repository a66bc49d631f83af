"""What the readers of NetCDF files share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import netCDF4
import numpy as np

from overbank.errors import OverbankError


@contextmanager
def whole_dataset(path: Path) -> Iterator[netCDF4.Dataset]:
    """The library would read the missing end of a classic file as zeros."""
    with netCDF4.Dataset(path) as file:
        if file.data_model.startswith("NETCDF3"):
            sizes = (
                variable.size * variable.dtype.itemsize for variable in file.variables.values()
            )
            if sum(sizes) > path.stat().st_size:
                raise OverbankError("it is cut short. Check that the model closes it.")
        yield file


def doubles(variable: netCDF4.Variable, index: int | slice = slice(None)) -> np.ndarray:
    """NaN for the fill value. Single precision would move a point once its origin is added."""
    return np.ma.filled(variable[index].astype(float), np.nan)
