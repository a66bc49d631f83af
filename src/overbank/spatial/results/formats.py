"""Which reader opens a file of results."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from overbank.config.models import result_format
from overbank.errors import OverbankError
from overbank.spatial.results.frames import Results


@contextmanager
def reading(path: Path, terrain: Path | None = None) -> Iterator[Results]:
    """`terrain` is the bed under a raster. A job imports only the library that its format needs."""
    reader = import_module(f"overbank.spatial.results.{result_format(path.name)}")
    try:
        with reader.reading(path, terrain) if terrain else reader.reading(path) as results:
            yield results
    except (OSError, RuntimeError, IndexError, AttributeError) as error:  # the last three: netCDF4
        problem = getattr(error, "strerror", None) or error
        raise OverbankError(
            f"it cannot be read ({problem}). Check that the model writes it whole, and closes it."
        ) from None
