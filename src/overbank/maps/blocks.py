"""Work on a field a block of locations at a time, so that no large temporary array is made."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

T = TypeVar("T")
BLOCK = 1024  # locations; fixed, so that the numbers do not depend on the threads

# From some of the locations to their heights at given points, (locations, points).
Heights = Callable[[np.ndarray | slice], np.ndarray]


def in_blocks(work: Callable[[slice], T], count: int, threads: int = 1) -> Iterator[T]:
    """`work` on each block of `count` locations, in order."""
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, (slice(at, at + BLOCK) for at in range(0, count, BLOCK)))


def fill(target: np.ndarray, work: Callable[[slice], np.ndarray], threads: int) -> np.ndarray:
    """Set each block of `target` to what `work` gives for it."""

    def store(block: slice) -> None:
        target[block] = work(block)

    list(in_blocks(store, len(target), threads))
    return target


def spaced(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` locations, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def centred(values: np.ndarray) -> np.ndarray:
    """Each location's values, less their mean over the runs."""
    return values - values.mean(axis=1, keepdims=True, dtype=float).astype(values.dtype)


def standardised(values: np.ndarray) -> np.ndarray:
    """Centred rows of length 1, whose products are therefore correlations; 0 if constant."""
    values = centred(values)
    return values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-30)


def variances(values: np.ndarray) -> np.ndarray:
    """Each location's variance over the runs."""
    return fill(np.empty(len(values)), lambda block: values[block].var(axis=1), 1)
