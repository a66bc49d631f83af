"""Many points in little memory: a value takes 8 bytes in a column, and about 50 in a dict."""

from array import array
from collections.abc import Iterable, Iterator, MutableSequence, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, islice
from typing import Any, overload

from overbank.config.study import Point

_AT_A_TIME = 256  # points that are held as dicts on their way into the columns


@dataclass(frozen=True, eq=False)
class PointTable(Sequence[Point]):
    """A list of points that keeps a column for each varying input, and makes a point on demand."""

    columns: dict[str, MutableSequence[Any]]
    fixed: Point = field(default_factory=dict)  # the values that every point has

    @classmethod
    def of(cls, names: Iterable[str], points: Iterable[Point]) -> "PointTable":
        """The points' values of these inputs, without any others."""
        columns: dict[str, MutableSequence[Any]] = {name: array("d") for name in sorted(names)}
        remaining = iter(points)
        while block := list(islice(remaining, _AT_A_TIME)):
            for name, column in columns.items():
                if not column and isinstance(block[0][name], str):  # the labels of a choice
                    column = columns[name] = []
                column.extend([point[name] for point in block])
        return cls(columns)

    def with_fixed(self, fixed: Point) -> "PointTable":
        return replace(self, fixed=fixed)

    def where(self, kept: Sequence[bool]) -> "PointTable":
        if all(kept):
            return self
        return PointTable.of(self.columns, compress(self, kept)).with_fixed(self.fixed)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __iter__(self) -> Iterator[Point]:
        for row in zip(*self.columns.values(), strict=True):
            yield dict(zip(self.columns, row, strict=True), **self.fixed)

    @overload
    def __getitem__(self, index: int) -> Point: ...
    @overload
    def __getitem__(self, index: slice) -> list[Point]: ...
    def __getitem__(self, index: int | slice) -> Point | list[Point]:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        return {name: column[index] for name, column in self.columns.items()} | self.fixed

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)


def column_of(points: Sequence[Point], name: str) -> Sequence[Any]:
    """The values of a varying input, which a table gives without making its points."""
    if isinstance(points, PointTable):
        return points.columns[name]
    return [point[name] for point in points]
