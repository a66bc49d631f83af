"""Read the record of a space-filling design without ever holding all its points as dicts.

The record is plain JSON, in which the ranges come before the points. The largest design takes 3 GB
as text, and `json.load` would need four times that. So the points are read a piece at a time.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from overbank.config.study import Point
from overbank.design.point_table import PointTable
from overbank.design.space_filling import SpaceFillingDesign

PIECE = 2**20  # characters read at a time
_POINTS = '"points": ['


def read_design(path: Path) -> SpaceFillingDesign:
    """Raises ValueError if the file is damaged."""
    with path.open(encoding="utf-8") as file:
        start = file.read(PIECE)
        head, found, text = start.partition(_POINTS + "{")
        if not (found and '"ranges"' in head):  # it was laid out anew, as by an editor
            return SpaceFillingDesign(**json.loads(start + file.read())["design"])
        head += _POINTS + "]"
        reader = _ListReader("{" + text, file)
        points = PointTable.of(json.loads(head + "}}")["design"]["ranges"], reader)
        fields = json.loads(head + reader.rest())["design"]
    return SpaceFillingDesign(**fields | {"points": points})


class _ListReader:
    """The objects of a JSON list that starts with `text` and goes on in `file`."""

    def __init__(self, text: str, file: TextIO) -> None:
        self._text, self._file, self._at = text, file, 0

    def __iter__(self) -> Iterator[Point]:
        decode = json.JSONDecoder().raw_decode
        while True:
            # Half a piece is far more than a point takes, so no point is cut.
            if len(self._text) - self._at < PIECE // 2:
                self._text, self._at = self._text[self._at :] + self._file.read(PIECE), 0
            point, self._at = decode(self._text, self._at)
            yield point
            if self._text.startswith("]", self._at):
                return
            self._at += len(", ")

    def rest(self) -> str:
        """What follows the list, once its objects have been read."""
        return self._text[self._at + 1 :] + self._file.read()
