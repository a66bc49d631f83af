"""What the coarse mesh must keep, read from the case without knowing any run's inputs.

A node that only a filled-in template names cannot be known here. It gets a stand-in in each run.
"""

import contextlib
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from overbank.errors import OverbankError
from overbank.models.telemac.case import GEOMETRY, TelemacCase
from overbank.models.telemac.data_files import boundary_rows, read_breaches, zone_numbers
from overbank.models.telemac.deck import BOUNDARIES, BREACHES, RESTART
from overbank.models.telemac.friction import MAX_DISTINCT_VALUES, ZONE_FIELD, ZONES_FILE
from overbank.models.telemac.ignored_settings import CULVERTS
from overbank.models.telemac.sources import PLACEHOLDER, STATEMENT
from overbank.models.telemac.steering import TRUE
from overbank.models.telemac.syntax import plain_number
from overbank.models.telemac.thinned import mesh_files, numbers
from overbank.models.telemac.variables import by_mnemonic
from overbank.spatial import selafin
from overbank.spatial.mesh import Mesh

_REGION = re.compile(r"^\s*X\(.*\n((?:[ \t]*[-+.\d].*\n?)+)", re.MULTILINE)


class Features:
    def __init__(self, case: TelemacCase, mesh: Mesh) -> None:
        self._case, self._mesh = case, mesh

    def ground(self) -> Mesh:
        """The fine mesh, with the bed on which runs start."""
        geometry, restart = self._fields(GEOMETRY), self._fields(RESTART)
        if "B" in restart:
            return replace(self._mesh, bed=restart["B"].astype(float))
        if "B" not in geometry and geometry.keys() >= {"S", "H"}:
            return replace(self._mesh, bed=(geometry["S"] - geometry["H"]).astype(float))
        return self._mesh

    def nodes(self) -> np.ndarray:
        """Numbered from 0."""
        in_files = self._of_files(*numbers.readers(1))
        named = [*self._of_boundaries(), *self._of_keywords(), *in_files, *self._of_breaches()]
        return self._on_mesh(named)

    def structures(self) -> np.ndarray:
        """Those of them that belong to weirs and culverts."""
        return self._on_mesh(list(self._of_files(numbers.WEIRS, CULVERTS)))

    def _on_mesh(self, named: list[int]) -> np.ndarray:
        nodes = np.unique(np.array(named, int)) - 1
        return nodes[(nodes >= 0) & (nodes < len(self._mesh.x))]

    def zones(self) -> np.ndarray:
        """One label for each combination of friction zones and regions of sources."""
        labels = np.zeros(len(self._mesh.x), int)
        for division in self._divisions():
            parts, part = np.unique(division, return_inverse=True)
            labels = np.unique(labels * len(parts) + part, return_inverse=True)[1]
        return labels

    def _of_boundaries(self) -> Iterator[int]:
        """Open boundaries whole, with the wall on each side, and where a wall's values change."""
        for text in self._texts(BOUNDARIES):
            with contextlib.suppress(OverbankError):
                rows = np.array(boundary_rows(text.rstrip()), ndmin=2)
                values = rows[:, : mesh_files.NODE_COLUMN]
                changes = (values != np.roll(values, 1, axis=0)).any(axis=1)
                stays = changes | np.roll(changes, -1) | mesh_files.is_open(rows)
                yield from rows[stays, mesh_files.NODE_COLUMN].astype(int).tolist()

    def _of_keywords(self) -> Iterator[int]:
        for keyword in numbers.NODE_KEYWORDS:
            yield from (int(node) for node in self._numbers(keyword) if np.isfinite(node))
        places = (self._numbers(f"{axis} OF SOURCES") for axis in ("ABSCISSAE", "ORDINATES"))
        for place in zip(*places, strict=False):
            if np.isfinite(place).all():
                yield self._mesh.nearest_node(*np.add(place, self._case.origin)) + 1

    def _of_files(self, *keywords: str) -> Iterator[int]:
        """A file that cannot be read here is a template, or is refused when a run is checked."""
        weir_type = 2 if self._numbers("TYPE OF WEIRS") == [2] else 1
        for keyword in keywords:
            for text in self._texts(keyword):
                with contextlib.suppress(OverbankError):
                    yield from map(numbers.whole_number, numbers.readers(weir_type)[keyword](text))

    def _of_breaches(self) -> Iterator[int]:
        widths = self._case.setting("INITIAL WIDTHS OF BREACHES").upper() in TRUE
        for text in self._texts(BREACHES):
            with contextlib.suppress(OverbankError):
                for breach in read_breaches(text, widths):
                    yield from breach.control_nodes

    def _divisions(self) -> Iterator[np.ndarray]:
        case, count = self._case, len(self._mesh.x)
        if case.spec.friction and (zones := case.polygon_zones):
            for name in case.spec.friction.zones:
                yield np.isin(np.arange(count), zones.nodes(name))
        for fields in map(self._fields, (GEOMETRY, RESTART)):
            if ZONE_FIELD in fields:
                yield np.rint(fields[ZONE_FIELD])
            if "W" in fields and len(np.unique(fields["W"])) <= MAX_DISTINCT_VALUES:
                yield fields["W"]
        for text in self._texts(ZONES_FILE):
            with contextlib.suppress(OverbankError):
                yield zone_numbers(text, count)
        for text in self._texts("SOURCE REGIONS DATA FILE"):
            for rows in _REGION.findall(text):
                with contextlib.suppress(ValueError):
                    lines = plain_number(rows).replace(",", " ").splitlines()
                    corners = np.loadtxt(lines, usecols=(0, 1), ndmin=2) + case.origin
                    yield self._mesh.inside(corners.tolist())

    def _numbers(self, keyword: str) -> list[float]:
        """NaN for a value that a template fills in."""
        values = []
        for text in self._case.settings(keyword):
            try:
                values.append(float(plain_number(text)))
            except ValueError:
                values.append(np.nan)
        return values

    def _texts(self, keyword: str) -> Iterator[str]:
        """With 0 for each value that a template fills in."""
        for source in self._case.files_named_by(keyword):
            yield PLACEHOLDER.sub("0", re.sub(rf"{STATEMENT}\w+{STATEMENT}\n?", "", source.outline))

    def _fields(self, keyword: str) -> dict[str, np.ndarray]:
        return self._restart if keyword == RESTART else self._geometry

    @cached_property
    def _geometry(self) -> dict[str, np.ndarray]:
        with selafin.reading(self._case.geometry) as reader:
            return by_mnemonic(next(reader.frames(), (0.0, {}))[1])

    @cached_property
    def _restart(self) -> dict[str, np.ndarray]:
        """Its last frame; nothing if runs choose among several, or if it is on another mesh."""
        sources = self._case.files_named_by(RESTART, coupled=False)
        return self._last_frame(sources[0].path) if len(sources) == 1 else {}

    def _last_frame(self, path: Path) -> dict[str, np.ndarray]:
        with selafin.reading(path) as reader:
            last = deque(reader.frames(), maxlen=1)
        return by_mnemonic(last[0][1]) if last and len(reader.header.x) == len(self._mesh.x) else {}
