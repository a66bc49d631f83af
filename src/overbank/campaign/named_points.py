"""The points of runs by the runs' names, left in the sequences that hold them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from overbank.campaign.store import run_name
from overbank.config.study import Point


@dataclass(frozen=True, eq=False)
class NamedPoints(Mapping[str, Point]):
    """A dict would hold every point of a `PointTable` at once."""

    places: dict[str, tuple[Sequence[Point], int]]

    @classmethod
    def of(cls, case: str, *sequences: Sequence[Point]) -> "NamedPoints":
        return cls(
            {
                run_name(case, point): (points, row)
                for points in sequences
                for row, point in enumerate(points)
            }
        )

    def where(self, is_kept: Callable[[str], bool]) -> "NamedPoints":
        return NamedPoints({run: place for run, place in self.places.items() if is_kept(run)})

    def __getitem__(self, run: str) -> Point:
        points, row = self.places[run]
        return points[row]

    def __contains__(self, run: object) -> bool:
        return run in self.places

    def __iter__(self) -> Iterator[str]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)
