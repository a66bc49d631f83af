"""A TELEMAC-2D case behind the interface that all models share."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from overbank.config.models import TelemacSpec
from overbank.config.outputs import Output
from overbank.config.study import Point
from overbank.errors import OverbankError, located
from overbank.files import digest
from overbank.models.base import Model, Result, RunFailed, RunPlace, StoredRun
from overbank.models.telemac import listing, partition, printouts, selafin
from overbank.models.telemac.case import Case
from overbank.models.telemac.deck import Deck, fill, template_helpers
from overbank.models.telemac.direct import DirectStart
from overbank.models.telemac.extraction import Extraction
from overbank.models.telemac.friction import refuse_overruled_friction
from overbank.models.telemac.hook import Hook, PendingRun
from overbank.models.telemac.kept import RESULTS
from overbank.models.telemac.launcher import require_launcher, run_through_launcher
from overbank.models.telemac.mesh import Mesh
from overbank.models.telemac.points import expand_outputs
from overbank.models.telemac.solver import MODULE, Solver, find_solver
from overbank.models.telemac.steering import Steering
from overbank.models.telemac.summary import frames_of, summarise
from overbank.models.telemac.variables import mnemonic
from overbank.models.templates import check_names

FORMAT = 1  # raise it when the template helpers, or what a run keeps, change
KEEP_RESULTS_ABOVE = 60  # core-seconds


class TelemacModel(Model[TelemacSpec]):
    def __init__(self, spec: TelemacSpec, outputs: Mapping[str, Output], root: Path) -> None:
        super().__init__(spec, expand_outputs(outputs, root), root)
        self._extraction = Extraction(self.outputs, spec.constants, self.mesh)
        self._shelf: Path | None = None

    @cached_property
    def solver(self) -> Solver:
        return find_solver(self.spec.version, tuple(self.spec.setup))

    @cached_property
    def case(self) -> Case:
        return Case(self.spec, self.root, self.solver)

    def mesh(self) -> Mesh:
        return self._mesh

    def max_depth(self, run: StoredRun) -> np.ndarray:
        return run.array("max_depth")

    def series(self, run: StoredRun) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Times and values at each declared point, but for those whose series the run lacks."""
        return self._extraction.series(run)

    def versions(self) -> dict[str, str]:
        origin = f"conda-forge {self.spec.version}" if self.solver.pinned else "the site's build"
        return {"TELEMAC": f"{self.solver.version} ({origin})"}

    def check(self, points: Sequence[Point]) -> None:
        inputs = list(points[0]) if points else []
        names = [*inputs, *self.spec.constants]
        templates = [source.template for source in self.case.sources.values() if source.templated]
        hooked = self._hook.uses(names) if self._hook else ()
        check_names(templates, inputs, [*self.spec.constants, *self._helpers], hooked)
        self.case.refuse_names_in_comments(set(inputs).difference(hooked))
        _check_crs(self.spec.crs)
        if self._starts_directly:
            self.solver.program(MODULE)
        else:
            require_launcher(self.solver)
        decks = [self.fill(point) for point in points]
        with located(self.case.sources[self.case.steering].path):
            refuse_overruled_friction(decks)
            for deck in decks:
                printouts.check_clock(deck.main)
        for deck in decks:
            self._extraction.check(deck.main, names)

    def fingerprint(self) -> dict[str, str]:
        return {
            "TELEMAC version": self.solver.identity,
            "Overbank's TELEMAC format": str(FORMAT),
            "model.constants": digest(self.spec.constants),
            **self.case.fingerprint(),
            **(self._hook.fingerprint() if self._hook else {}),
        }

    def stage(self, folder: Path) -> TelemacSpec:
        staged = {"case": "case", "steering": self.case.steering, "files": self.case.stage(folder)}
        return self.spec.model_copy(
            update=staged | (self._hook.stage(folder) if self._hook else {})
        )

    def prepare(self, ranks: int) -> None:
        """From here on, runs share one partition and one compiled solver, made by the first."""
        self._shelf = self.root.absolute() / "prepared"
        _ = self._extraction.probes  # reads the mesh once, for all the runs of this job

    def fill(self, point: Point) -> Deck:
        return fill(self.case, {**self._helpers, **self.spec.constants, **point})

    def run(self, point: Point, place: RunPlace) -> Result:
        try:
            deck = self.lay_out(point, place.folder)
        except OverbankError as error:
            raise RunFailed(str(error)) from None
        place.log.write_bytes(b"")
        if self._starts_directly:
            status, seconds = DirectStart(self.solver, self._shelf).run(deck, place)
        else:
            status, seconds = run_through_launcher(self.solver, place)
        steady = listing.judge(place, status)
        if self._starts_directly and place.ranks > 1:
            partition.join(self.solver, deck.main, place.ranks, place.folder)
        costly = self.spec.keep == "auto" and seconds * place.ranks > KEEP_RESULTS_ABOVE
        keep = place.keep_all or self.spec.keep == "results" or costly
        try:
            result = self._read(deck.main, place.folder / deck.main.text("RESULTS FILE"), keep)
        except OverbankError as error:
            raise RunFailed(str(error)) from None
        if not steady:
            _require_final_time(result.arrays["times"], printouts.duration(deck.main))
        return result

    def lay_out(self, point: Point, folder: Path) -> Deck:
        """Write one run's files, under the names by which the solver opens them."""
        deck = self.fill(point)
        deck.lay_out(folder)
        if self._hook:
            pending = PendingRun(folder, deck.main, self.mesh())
            self._hook.call(pending, {**self.spec.constants, **point})
        printouts.check_clock(deck.main)
        printouts.request(deck.main, self._extraction.others, self.solver.prints_max_depth, folder)
        deck.write_steering(folder)
        return deck

    def lacks(self, values: Mapping[str, Any]) -> str | None:
        return self._extraction.lacks(values)

    def extract(self, run: StoredRun) -> dict[str, Any]:
        return self._extraction.values(run)

    def _read(self, steering: Steering, results: Path, keep: bool) -> Result:
        own, probes = printouts.own_variables(steering), self._extraction.probes
        others = sorted({printouts.mnemonic_of(steering, v) for v in self._extraction.others})
        skip_first = steering.number(printouts.FIRST_STEP, 0) > 0
        with selafin.reading(results) as reader:
            arrays = summarise(frames_of(reader, own), probes, others, skip_first)
        printed = [own.get(name.upper()) or mnemonic(name) for name in reader.header.variables]
        contents = {"own": own, "others": others, "printed": printed, "skip_first": skip_first}
        files = {RESULTS: results} if keep else {}
        return Result(contents | probes.names() | {"results": keep}, arrays, files)

    @property
    def _starts_directly(self) -> bool:
        return self.solver.pinned if self.spec.start == "auto" else self.spec.start == "direct"

    @cached_property
    def _mesh(self) -> Mesh:
        return Mesh.read(self.case.geometry)

    @cached_property
    def _helpers(self) -> dict[str, Any]:
        return template_helpers(self.case, self.mesh)

    @cached_property
    def _hook(self) -> Hook | None:
        return Hook(self.root, self.spec.hook, self.spec.hook_files) if self.spec.hook else None


def _require_final_time(times: np.ndarray, duration: float) -> None:
    end = times[0] + duration
    if times[-1] < end and not math.isclose(times[-1], end, rel_tol=1e-6):
        raise RunFailed(f"the results end at {times[-1]:g} s, before the final time of {end:g} s")


def _check_crs(crs: str | None) -> None:
    if crs:
        import pyproj

        try:
            pyproj.CRS(crs)
        except pyproj.exceptions.CRSError:
            raise OverbankError(
                f"model.crs: '{crs}' is no known coordinate system. Give one such as EPSG:2154."
            ) from None
