"""Rounds: points that are placed from the runs before them, and then recorded for good.

A record holds the round's `points` and, in a study with coarse runs, its `coarse` ones. The record
of a design's last round also holds its `end`: what the design had been asked for. It gets no more
rounds until it is asked for more, though it may have stopped short of `runs`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from overbank.campaign.aims import aim_of
from overbank.campaign.store import FORMAT, read_stored
from overbank.config.study import Point, Study
from overbank.design.domain import Ranges, is_within
from overbank.files import digest, write_json


@dataclass
class Round:
    """One round as one mesh sees it."""

    number: int
    after: int  # runs asked for before it
    runs: int  # planned, until it is placed
    record: Path
    within: Ranges = field(default_factory=dict)  # recorded points outside no longer count
    most: int | None = None  # nor do those beyond this number, once `runs` is lowered
    kind: Literal["own", "borrowed", "posterior", "floods"] = "own"
    is_coarse: bool = False

    def points(self, twins: bool = True) -> list[Point] | None:
        """None until it is placed. The coarse mesh also runs the twin of every fine point."""
        if not self.record.exists():
            return None
        record = read_stored(self.record)
        points = record.get("coarse", []) if self.is_coarse else record["points"]
        if self.is_coarse and twins:
            points = distinct(points + record["points"])
        return [point for point in points if is_within(point, self.within)][: self.most]

    def save(self, points: list[Point], **more: Any) -> None:
        write_json(self.record, {"format": FORMAT, "after": self.after, "points": points, **more})

    def on_coarse_mesh(self, runs: int) -> "Round":
        return replace(self, runs=runs, is_coarse=True)


def record_of(folder: Path, number: int) -> Path:
    return folder / f"{number}.json"


def recorded_rounds(
    folder: Path, after: int, within: Ranges, most: int | None = None
) -> list[Round]:
    """Those that are placed, with at most `most` points between them."""
    rounds: list[Round] = []
    while (record := record_of(folder, len(rounds) + 1)).exists():
        round_ = Round(len(rounds) + 1, after, 0, record, within, most)
        round_.runs = len(round_.points() or ())
        rounds.append(round_)
        after += round_.runs
        most = most and most - round_.runs
    return rounds


def placed_points(first: Sequence[Point], rounds: Iterable[Round]) -> Sequence[Point]:
    """The points that a design starts with, then the new ones of each round that is placed."""
    later = (point for round_ in rounds for point in round_.points() or ())
    new = distinct(later, known=first)
    return [*first, *new] if new else first


def distinct(points: Iterable[Point], known: Iterable[Point] = ()) -> list[Point]:
    """Each point once, without those that are `known`."""
    named = {digest(point): point for point in points}
    taken = set(map(digest, known)) if named else set()
    return [point for name, point in named.items() if name not in taken]


def end_of(study: Study) -> dict[str, Any]:
    """What the last round records of the study."""
    return {
        "aim": digest([aim_of(study), study.ranges]),
        "precision": getattr(study.design, "precision", None) or 0,
        "runs": [study.runs or 0, (study.coarse and study.coarse.runs) or 0],
    }


def has_ended(study: Study, rounds: list[Round]) -> bool:
    """Whether these placed rounds ended a design that was asked for as much as this study asks."""
    if not (then := rounds and read_stored(rounds[-1].record).get("end")):
        return False
    now = end_of(study)
    no_more_runs = all(a <= b for a, b in zip(now["runs"], then["runs"], strict=True))
    return now["aim"] == then["aim"] and now["precision"] >= then["precision"] and no_more_runs
