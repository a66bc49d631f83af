"""From a study's runs to the emulator of one of their maxima at every node."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from overbank.config.maps import FieldMethod
from overbank.errors import OverbankError
from overbank.maps.breaches import BreachAlignment, align_breaches
from overbank.maps.emulator import FieldEmulator
from overbank.maps.fit import FieldFitter
from overbank.maps.runs import FieldSource, StudyRuns

MOST_DEPTHS = 10**9  # nodes times runs: about 25 GB at the peak
LOWERED = 0.02  # metres: a bed that ends this far below that of another run gave way; a judgement


class MapFitter:
    def __init__(
        self,
        fine: StudyRuns,
        method: FieldMethod,
        wet_depth: float,
        threads: int = 1,
        tell: Callable[[str], None] = lambda done: None,
    ) -> None:
        """`tell` is given news of the progress."""
        self.fine, self.ground, self.tell = fine, fine.source.ground(), tell
        self._method, self._wet_depth, self._threads = method, wet_depth, threads
        nodes, runs = len(self.ground.bed), len(fine.names)
        if nodes * runs > MOST_DEPTHS:
            raise OverbankError(
                f"{nodes:,} nodes by {runs:,} runs pass the limit of {MOST_DEPTHS:,} "
                "depths. Map a study with fewer runs, which can share these."
            )

    @cached_property
    def variables(self) -> set[str]:
        """Those that every run kept."""
        return self.fine.source.fields_kept(self.fine.names)

    def fine_values(self, variable: str) -> np.ndarray:
        return self.fine.source.max_fields(self.fine.names, variable)

    def fit(self, variable: str, floor: np.ndarray | None = None) -> FieldEmulator:
        """The emulator of the variable, less any `floor` at each node."""
        fine = self.fine

        def tell(done: str) -> None:
            self.tell(f"map of the {variable}: {done}")

        tell(f"reading {len(fine.names):,} runs of {len(self.ground.bed):,} nodes")
        heights = self.fine_values(variable)
        if floor is not None:
            heights = (heights - floor[:, None].astype(np.float32)).clip(0)
        fitter = FieldFitter(self._wet_depth, threads=self._threads, tell=tell)
        breaches = find_breaches(fine.source, fine.names, heights)
        return fitter.fit(fine.design, heights, self._method, breaches)


def find_breaches(
    source: FieldSource, runs: Sequence[str], depths: np.ndarray
) -> list[BreachAlignment]:
    """Align the runs wherever some of them end with a lower bed than others."""
    mesh, beds = source.mesh(), source.final_beds(runs)
    lowered = beds < beds.max(axis=1, keepdims=True) - LOWERED
    return align_breaches(mesh.in_metres(), mesh.triangles, lowered, depths)
