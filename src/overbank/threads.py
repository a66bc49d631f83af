"""Linear algebra runs on one thread.

Sums are then taken in one order whatever the cores. It is also faster: the matrices are small,
and the thread pools of NumPy and SciPy fight each other.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

# For our own processes, before they load NumPy.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def on_one_thread(function: Callable[P, T]) -> Callable[P, T]:
    """For what users call from a process of their own."""

    @wraps(function)
    def limited(*arguments: P.args, **keywords: P.kwargs) -> T:
        with _pools().limit(limits=1):
            return function(*arguments, **keywords)

    return limited


@cache
def _pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
