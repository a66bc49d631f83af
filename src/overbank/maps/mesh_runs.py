"""From a study's runs, fine and coarse, to the emulator of one of their maxima at every node."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from overbank.config.maps import FieldMethod
from overbank.errors import OverbankError
from overbank.maps.breaches import LOWERED, BreachAlignment, align_breaches
from overbank.maps.coarse.carry import CarriedField, Floors
from overbank.maps.coarse.fit import Twins, fit_with_coarse
from overbank.maps.coarse.transfer import Transfer, carried_beds
from overbank.maps.emulator import FieldEmulator, dried
from overbank.maps.fit import FieldFitter, FieldRuns
from overbank.maps.runs import StudyRuns
from overbank.spatial.mesh import Mesh

MOST_DEPTHS = 10**9  # nodes times runs: about 25 GB at the peak


@dataclass(frozen=True)
class LevelFloor:
    """What a level is measured from at each node, and the nodes at which it is emulated."""

    values: np.ndarray
    wanted: np.ndarray


class MapFitter:
    def __init__(
        self,
        fine: StudyRuns,
        method: FieldMethod,
        wet_depth: float,
        threads: int = 1,
        tell: Callable[[str], None] = lambda done: None,
        coarse: StudyRuns | None = None,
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
        self.coarse = coarse and coarse.first(MOST_DEPTHS // nodes)

    @cached_property
    def variables(self) -> set[str]:
        """Those that every fine run kept."""
        return self.fine.source.fields_kept(self.fine.names)

    def fit(self, variable: str, floor: LevelFloor | None = None) -> FieldEmulator:
        """The emulator of the depth, of the speed, or of the level above a `floor`."""
        fine, coarse, mesh = self.fine, self.coarse, self.fine.source.mesh()

        def tell(done: str) -> None:
            self.tell(f"map of the {variable}: {done}")

        tell(f"reading {len(fine.names):,} runs of {len(self.ground.bed):,} nodes")
        heights = fine.maxima(variable)
        if floor is not None:
            heights = (heights - floor.values[:, None]).clip(0) * floor.wanted[:, None]
        fitter = FieldFitter(self._wet_depth, threads=self._threads, tell=tell)
        runs = FieldRuns(fine.design, heights, find_breaches(mesh, fine.final_beds(), heights))
        if coarse and variable in coarse.source.fields_kept(coarse.names):
            twins = Twins.of(fine.design, coarse.design)
            if twins.are_enough:
                return self._with_coarse(fitter, runs, coarse, twins, variable, floor)
            tell(twins.why_too_few)
        return fitter.fit(runs.design, heights, self._method, runs.alignments)

    def _with_coarse(
        self,
        fitter: FieldFitter,
        runs: FieldRuns,
        coarse: StudyRuns,
        twins: Twins,
        variable: str,
        floor: LevelFloor | None,
    ) -> FieldEmulator:
        mesh, fine_beds = self.fine.source.mesh(), self.fine.final_beds()
        carried, beds, unlike = self.carried(coarse, twins, variable, floor)

        def align(heights: np.ndarray) -> list[BreachAlignment]:
            return find_breaches(mesh, np.hstack([fine_beds, beds[:, twins.others]]), heights)

        return fit_with_coarse(fitter, self._method, runs, carried, twins, unlike, align)

    def carried(
        self, coarse: StudyRuns, twins: Twins, variable: str, floor: LevelFloor | None = None
    ) -> tuple[CarriedField, np.ndarray, np.ndarray]:
        """The coarse runs on the fine mesh, and its bed at the end of each.

        The last array, (nodes, twins), is where only one of two twins has a breach.
        """
        mesh, coarse_mesh = self.fine.source.mesh(), coarse.source.mesh()
        transfer, coarse_beds = Transfer.between(coarse_mesh, mesh), coarse.final_beds()
        final_beds = coarse_beds, self.fine.final_beds()[:, twins.fine]
        beds = carried_beds(transfer, (coarse_mesh.bed, mesh.bed), final_beds, twins.coarse)
        heights = dried(coarse.maxima("speed" if variable == "speed" else "depth"), self._wet_depth)
        floors = Floors(coarse_beds, beds) if variable == "depth" else None
        if floor is not None:
            transfer = transfer.only(floor.wanted)
            floors = Floors(coarse.maxima("level") - heights, floor.values[:, None])
        ends = beds[:, twins.coarse], final_beds[1]
        unlike = np.not_equal(*(end < mesh.bed[:, None] - LOWERED for end in ends))
        return CarriedField(coarse.design, heights, transfer, floors, self._threads), beds, unlike


def find_breaches(mesh: Mesh, beds: np.ndarray, heights: np.ndarray) -> list[BreachAlignment]:
    """Align the runs wherever some of them end with a lower bed than others."""
    lowered = beds < beds.max(axis=1, keepdims=True) - LOWERED
    return align_breaches(mesh.in_metres(), mesh.triangles, lowered, heights)
