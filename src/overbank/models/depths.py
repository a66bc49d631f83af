"""A spatial model that gives only depths of water, and leaves the outputs to Overbank.

Its runs keep the maximum depth at every node and, if the solver prints them, the depths at some
times. Every output is read from those arrays, so one that is declared later needs no new run.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from overbank.config.outputs import Output
from overbank.config.study import Point
from overbank.errors import OverbankError, located
from overbank.models.base import Result, RunFailed, StoredRun
from overbank.models.field_outputs import FieldOutputs
from overbank.models.kept_fields import KeptFields, summarise
from overbank.models.spatial import Spec
from overbank.spatial.results.frames import Frame


class DepthModel(FieldOutputs[Spec]):
    """A subclass gives `read_mesh`, `fingerprint`, `stage`, and a `run` that returns `result`."""

    has_printouts: ClassVar[bool] = False  # whether `result` is also given depths over time

    def result(
        self,
        max_depth: np.ndarray,
        times: np.ndarray | None = None,
        depths: np.ndarray | None = None,
    ) -> Result:
        """What `run` returns: `max_depth` is (nodes,), and `depths` (times, nodes), in metres.

        `max_depth` should be the solver's own, over all its time steps. `times` are in seconds.
        """
        nodes = len(self.mesh().x)
        arrays = {"max_depth": _checked_depths("max_depth", max_depth, (nodes,))}
        if self.has_printouts:
            if times is None or depths is None or len(times) < 2 or not (np.diff(times) > 0).all():
                raise RunFailed("the model must give depths at two times or more, in rising order")
            arrays["times"] = np.asarray(times, float)
            arrays["depths"] = _checked_depths("depths", depths, (len(times), nodes))
        return Result(arrays=arrays)

    def check(self, points: Sequence[Point]) -> None:
        """Refuse the outputs that depths cannot give. A subclass adds its own checks to these."""
        self.check_crs()
        places = self.places
        for name, output in self.outputs.items():
            with located(f"outputs.{name}"):
                if name not in places:
                    raise OverbankError(
                        f"say where the {self.spec.kind} model is read, with `at`, `points` or "
                        "`polygon`. For example: {variable: depth, statistic: max, at: [x, y]}."
                    )
                self.check_output(output, ("depth", "level"), self.has_printouts)

    def needs_series(self, output: Output) -> bool:
        """Every series is at hand, and tells the time of a point's own peak."""
        return output.statistic == "time_of_max" or super().needs_series(output)

    def kept(self, run: StoredRun) -> KeptFields:
        peak, mesh, (nodes, regions) = run.array("max_depth"), self.mesh(), self.probes
        times = run.array("times") if self.has_printouts else np.zeros(1)
        depths = run.array("depths") if self.has_printouts else [peak]
        frames = (Frame(depth, bed=None, peak_depth=peak) for depth in depths)
        arrays = summarise(times, frames, mesh.bed, nodes, list(regions.values()))
        return KeptFields.of(arrays, mesh, list(regions))

    def comparable(self, run: StoredRun) -> dict[str, Any]:
        names = ["max_depth", "times", "depths"] if self.has_printouts else ["max_depth"]
        return {f"the field {name}": run.array(name) for name in names}


def _checked_depths(name: str, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if np.shape(values) != shape:
        raise RunFailed(
            f"the model gave {name} of shape {np.shape(values)}, and its mesh needs {shape}. "
            "`Grid.at_nodes` turns a raster into values at the nodes."
        )
    if not np.isfinite(values).all():
        raise RunFailed(f"the run diverged: {name} is not finite")
    return np.maximum(values, 0).astype(np.float32)  # some schemes leave small negative depths
