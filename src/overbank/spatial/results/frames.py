"""What every file of results is read as: a mesh, and the water on it at each printout."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from overbank.spatial.banks import WET
from overbank.spatial.mesh import Mesh


@dataclass(frozen=True)
class Frame:
    """One printout, at the nodes, in metres and seconds."""

    depth: np.ndarray
    bed: np.ndarray | None  # None if the file tells no bed, and so no level
    speed: np.ndarray | None = None
    # The greatest values so far, if the solver follows them between its printouts.
    peak_depth: np.ndarray | None = None
    peak_speed: np.ndarray | None = None


@dataclass(frozen=True)
class Results:
    """`frames` can be gone through once, while the file is open."""

    mesh: Mesh  # its bed is not read: each frame has its own
    times: np.ndarray  # of the frames, in seconds
    frames: Iterable[Frame]
    crs: str | None = None  # if the file names one


def speed_of_discharge(along_x: np.ndarray, along_y: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """From the discharge per metre of width. Over a film, the ratio would be rounding error."""
    return np.where(depth > WET, np.hypot(along_x, along_y) / np.maximum(depth, WET), 0)
