"""Selafin results, with their variables named in English or in French."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from overbank.errors import OverbankError
from overbank.spatial import selafin
from overbank.spatial.mesh import Mesh
from overbank.spatial.results.frames import Frame, Results
from overbank.spatial.variables import standard_name

_OTHERS = {
    "bed": ("BOTTOM", "FOND"),
    "u": ("VELOCITY U", "VITESSE U"),
    "v": ("VELOCITY V", "VITESSE V"),
    "peak_depth": ("HIGHEST DEPTH", "HAUTEUR MAXIMUM"),
    "peak_level": ("HIGH WATER MARK", "COTE MAXIMUM"),
    "peak_speed": ("HIGHEST VELOCITY", "VITESSE MAXIMUM"),
}
_QUANTITIES = {name: quantity for quantity, names in _OTHERS.items() for name in names}


@contextmanager
def reading(path: Path) -> Iterator[Results]:
    with path.open("rb") as file:
        times = np.array([time for time, _ in selafin.Reader(file).frames()])
        file.seek(0)
        reader = selafin.Reader(file)
        header = reader.header
        mesh = Mesh(header.x, header.y, header.triangles, np.zeros(len(header.x)))
        yield Results(mesh, times, (_frame(fields) for _, fields in reader.frames()))


def _frame(fields: Mapping[str, np.ndarray]) -> Frame:
    found = {
        _QUANTITIES.get(name.upper()) or standard_name(name): values.astype(float)
        for name, values in fields.items()
        if name
    }
    if "depth" not in found and not found.keys() >= {"level", "bed"}:
        raise OverbankError("it has no WATER DEPTH, nor a FREE SURFACE and a BOTTOM. Print them.")
    depth = found["depth"] if "depth" in found else found["level"] - found["bed"]
    bed = found.get("bed", found["level"] - depth if "level" in found else None)
    speed = np.hypot(found["u"], found["v"]) if found.keys() >= {"u", "v"} else found.get("speed")
    peak_depth = found.get("peak_depth")
    if peak_depth is None and "peak_level" in found and bed is not None:
        peak_depth = found["peak_level"] - bed
    return Frame(depth, bed, speed, peak_depth, found.get("peak_speed"))
