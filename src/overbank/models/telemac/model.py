"""A TELEMAC-2D case behind the interface that all models share."""

import contextlib
import math
import shutil
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from overbank.config.outputs import Output, allows
from overbank.config.study import Point
from overbank.config.telemac import TelemacSpec
from overbank.errors import OverbankError, located
from overbank.files import digest
from overbank.models import peaks
from overbank.models.base import Result, RunFailed, RunPlace, StoredRun
from overbank.models.spatial import Overview, Series, SpatialModel
from overbank.models.telemac import clock, listing, overruled, partition, printouts
from overbank.models.telemac.case import TelemacCase
from overbank.models.telemac.consistency import check_files, require_bed
from overbank.models.telemac.deck import Deck, fill, template_helpers
from overbank.models.telemac.direct import DirectStart
from overbank.models.telemac.extraction import Extraction
from overbank.models.telemac.flood import Flood
from overbank.models.telemac.friction import set_by_zone, write_by_zone
from overbank.models.telemac.geometry import read_mesh
from overbank.models.telemac.hook import Hook
from overbank.models.telemac.ignored_settings import Causes
from overbank.models.telemac.kept import RESULTS, KeptRun
from overbank.models.telemac.launcher import require_launcher, run_through_launcher
from overbank.models.telemac.overview import overview
from overbank.models.telemac.pending_run import PendingRun
from overbank.models.telemac.projection import NOT_FIXED, Projection
from overbank.models.telemac.solver import MODULE, Solver, find_solver
from overbank.models.telemac.summary import frames_of, mnemonics_of, summarise
from overbank.models.telemac.thinned import mesh_files
from overbank.models.telemac.thinned.case import ThinnedCase
from overbank.models.telemac.variables import canonical
from overbank.models.templates import check_names
from overbank.spatial import selafin
from overbank.spatial.layers import Ground
from overbank.spatial.mesh import Mesh
from overbank.spatial.thinning.lift import Lift
from overbank.spatial.variables import MAIN

FORMAT = 1  # raise it when the template helpers change what a run computes: all runs get new names
KEEP_RESULTS_ABOVE = 60  # core-seconds
LONGITUDE_LATITUDE = "EPSG:4326"


class TelemacModel(SpatialModel[TelemacSpec]):
    runs_in_our_python = True  # its hook does
    outputs_read_the_log = True  # those that have `listing` or `function`

    def __init__(self, spec: TelemacSpec, outputs: Mapping[str, Output], root: Path) -> None:
        super().__init__(spec, outputs, root)
        self._extraction = Extraction(self.outputs, spec.constants, self.case_mesh, self._lift)
        self._shelf: Path | None = None

    @cached_property
    def solver(self) -> Solver:
        return find_solver(self.spec.version, tuple(self.spec.setup))

    @cached_property
    def case(self) -> TelemacCase:
        return TelemacCase(self.spec, self.root, self.solver)

    @cached_property
    def projection(self) -> Projection:
        return Projection.of(self.case.setting)

    @cached_property
    def thinned(self) -> ThinnedCase | None:
        if self.spec.thin is None:
            return None
        return ThinnedCase(self.case, self.case_mesh, lambda: self.runs_folder)

    def case_mesh(self) -> Mesh:
        """That of the geometry file, which templates, hooks and outputs see even with `thin`."""
        return self._case_mesh

    def read_mesh(self) -> Mesh:
        return self.thinned.mesh() if self.thinned else self.case_mesh()

    def ground(self) -> Ground:
        """Maps keep the origin, precision and boundary numbers of the geometry file."""
        ground = super().ground()
        crs = ground.crs or (LONGITUDE_LATITUDE if self.projection.in_degrees else None)
        with selafin.reading(self.case.geometry) as reader:
            header = replace(reader.header, date=None)
        if self.thinned:
            header = mesh_files.header(header, self.thinned.thinning)
        return replace(ground, header=header, crs=crs)

    def overview(self, point: Point) -> Overview:
        found = overview(self.case, deck := self.fill(point))
        code = self._hook.text if self._hook else ""
        return self.thinned.overview(found, deck, code) if self.thinned else found

    def variable_of(self, output: Output) -> str:
        return canonical(output.variable or "depth")

    def max_depth(self, run: StoredRun) -> np.ndarray:
        return run.array("max_depth")

    def fields_kept(self, run: StoredRun) -> tuple[str, ...]:
        """Runs of every release keep all three, from the solver's own maxima over every step."""
        return tuple(MAIN)

    def max_field(self, run: StoredRun, variable: str) -> np.ndarray:
        return KeptRun(run, self.mesh()).field(variable, "max")

    def final_bed(self, run: StoredRun) -> np.ndarray:
        kept = KeptRun(run, self.mesh())
        return kept.field("level", "final") - kept.field("depth", "final")

    def series(self, run: StoredRun) -> dict[str, Series]:
        return self._extraction.series(run)

    def versions(self) -> dict[str, str]:
        origin = f"conda-forge {self.spec.version}" if self.solver.pinned else "the site's build"
        return {"TELEMAC": f"{self.solver.version} ({origin})"}

    def check(self, points: Sequence[Point]) -> None:
        inputs = list(points[0]) if points else []
        names = [*inputs, *self.spec.constants]
        hooked = self._hook.uses(names) if self._hook else ()
        check_names(self.case.templates, inputs, [*self.spec.constants, *self._helpers], hooked)
        self.case.refuse_names_in_comments(set(inputs).difference(hooked))
        self.check_crs()
        if self._starts_directly:
            self.solver.program(MODULE)
        else:
            require_launcher(self.solver)
        mesh = self.case_mesh()  # before the templates, which would be blamed for its faults
        decks = [self.fill(point) for point in points]
        for deck in decks:
            with located(self.case.sources[self.case.steering].path):
                clock.check(deck.main)
                if Projection.of(deck.main.text) != self.projection:
                    raise OverbankError(NOT_FIXED)
            if self.spec.spin_up and not self._hook_rewrites_case:
                clock.skip_spin_up(deck.main, self.spec.spin_up)
            self._extraction.check(deck.main, names)
            if not (self.spec.flat_bed or self._hook):
                require_bed(deck)
        if not self._hook_rewrites_case:
            check_files(decks, mesh, self.case.origin)
        if self.thinned:
            self.thinned.check(decks)
        code = self._hook.text if self._hook and self._hook.rewrites_case else ""
        overruled.refuse_idle_inputs(self.fill, points, set(inputs).difference(hooked), code)

    def fingerprint(self) -> dict[str, str]:
        timing = self.spec.model_dump(include={"duration", "after_flood", "spin_up"})
        return {
            **{f"model.{key}": digest(value) for key, value in timing.items()},
            "TELEMAC version": self.solver.identity,
            "Overbank's TELEMAC format": str(FORMAT),
            "model.constants": digest(self.spec.constants),
            **self.case.fingerprint(),
            **(self.thinned.fingerprint() if self.thinned else {}),
            **(self._hook.fingerprint() if self._hook else {}),
        }

    def runs_users_code(self) -> bool:
        return self._hook is not None

    def code(self) -> Sequence[Path]:
        return self._hook.modules() if self._hook else []

    def site_build(self) -> tuple[str, Sequence[Path]]:
        return self.solver.build()

    def stage(self, folder: Path) -> TelemacSpec:
        staged = {"case": "case", "steering": self.case.steering, "files": self.case.stage(folder)}
        if self.thinned:
            self.thinned.stage(folder)
        return self.spec.model_copy(
            update=staged | (self._hook.stage(folder) if self._hook else {})
        )

    def prepare(self) -> None:
        """From here on, runs share one partition and one compiled solver, made by the first."""
        self._shelf = self.root.absolute() / "prepared"
        if self.thinned:
            self.thinned.keep_beside_runs()
        _ = self._extraction.probes  # reads the mesh once, for all the runs of this job

    def fill(self, point: Point) -> Deck:
        names = {**self._helpers, **self.spec.constants, **point}
        deck = set_by_zone(fill(self.case, names), self.case, names)
        if self.spec.duration or (clock.is_one_step(deck.main) and not self._hook):
            Flood(deck).cover(self.spec.after_flood)
        return deck

    def run(self, point: Point, place: RunPlace) -> Result:
        """A thinned run that fails is made again with a shorter step, down to the case's own."""
        for attempt in range(self._attempts(point) - 1):
            with contextlib.suppress(RunFailed):
                return self._run(point, place, attempt)
            _empty(place)
        return self._run(point, place, -1)

    def _attempts(self, point: Point) -> int:
        try:
            return len(self.thinned.time_steps(self.fill(point).main)) if self.thinned else 1
        except OverbankError as error:
            raise RunFailed(str(error)) from None

    def _run(self, point: Point, place: RunPlace, attempt: int) -> Result:
        try:
            deck = self.lay_out(point, place, attempt)
        except OverbankError as error:
            raise RunFailed(str(error)) from None
        place.log.write_bytes(b"")
        if self._starts_directly:
            status, seconds = DirectStart(self.solver, self._shelf).run(deck, place)
        else:
            status, seconds = run_through_launcher(self.solver, deck, place)
        steady = listing.judge(place, status)
        if self._starts_directly and place.ranks > 1:
            partition.join(self.solver, deck.main, place.ranks, place.folder)
        costly = self.spec.keep == "auto" and seconds * place.ranks > KEEP_RESULTS_ABOVE
        keep = place.keep_all or self.spec.keep == "results" or costly
        try:
            result = self._read(deck, place.folder / deck.main.text("RESULTS FILE"), keep)
            self._refuse_overwritten_friction(deck, point, result)
        except OverbankError as error:
            raise RunFailed(str(error)) from None
        if self.thinned:
            result.values |= self.thinned.facts(self.fill(point).main, deck.main)
        if not steady:
            _require_final_time(result.arrays["times"], clock.duration(deck.main))
        return result

    def lay_out(self, point: Point, place: RunPlace, attempt: int = 0) -> Deck:
        """Write one run's files, under the names by which the solver opens them."""
        deck, folder = self.fill(point), place.folder.absolute()
        if self.thinned:
            self.thinned.fill_fortran(deck, {**self._helpers, **self.spec.constants, **point})
        deck.lay_out(folder)
        write_by_zone(deck.within(folder))
        if self._hook:
            self._call_hook(self._hook, deck, point, place)
        clock.check(deck.main)
        if self.thinned:
            self.thinned.carry_over(deck, folder, self._shelf, attempt)
        if self.spec.spin_up:
            clock.skip_spin_up(deck.main, self.spec.spin_up)
        printouts.request(deck.within(folder), self._others(deck), self.solver.prints_max_depth)
        deck.write_steering(folder)
        return deck

    def lacks(self, values: Mapping[str, Any]) -> str | None:
        return self._on_another_mesh(values) or self._extraction.lacks(values)

    def shortfall(self, run: StoredRun) -> str | None:
        return self._on_another_mesh(run.values) or self._extraction.shortfall(run)

    def _on_another_mesh(self, values: Mapping[str, Any]) -> str | None:
        if self.thinned and values.get("mesh") != self.thinned.thinning.name:
            return "the store has lost the thinned mesh that it was made on"
        return None

    def banks(self, run: StoredRun) -> dict[str, str]:
        return self._extraction.banks(run)

    def needing_the_peak(self, maps: bool) -> list[str]:
        if self._hook_rewrites_case:  # it may set the flood or the duration: only runs can tell
            return []
        allowed = {
            f"outputs.{name}": self.outputs[name].allow_peak_at for name in self._extraction.peaks
        }
        if maps:
            allowed["the maps"] = None
        default = self.as_configured.allow_peak_at
        return [key for key, own in allowed.items() if not allows(own or default, "end")]

    def overrun(self, point: Point) -> tuple[float, str | None]:
        flood = Flood(self.fill(point))
        return flood.overrun(), flood.cut_short()

    def cautions(self, run: StoredRun) -> dict[str, str]:
        functions = {name: output for name, output in self.outputs.items() if output.function}
        if not (functions or self._extraction.peaks):
            return {}
        allowed, flood = self.as_configured.allow_peak_at, self._flood(run)
        found = self._extraction.cautions(run, flood.onset() if flood else -math.inf, allowed)
        if flood and flood.cut_short():  # where a function reads is not known, but the inflow is
            for name, output in functions.items():
                if not allows(output.allow_peak_at or allowed, "end"):
                    found[name] = peaks.CUT_SHORT
        return found

    def map_caution(self, run: StoredRun) -> str | None:
        course, flood = KeptRun(run, self.mesh()).flooded_course(), self._flood(run)
        onset = flood.onset() if flood else -math.inf
        return course.caution(onset, self.as_configured.allow_peak_at) if course else None

    def extract(self, run: StoredRun) -> dict[str, Any]:
        return self._extraction.values(run)

    def comparable(self, run: StoredRun) -> dict[str, Any]:
        with zipfile.ZipFile(run.archive) as archive:
            arrays = [name.removesuffix(".npy") for name in archive.namelist()]
        # Other fields are kept only for the outputs of the day, and so may be absent from either.
        fields = (f"{statistic}_{name}" for statistic in ("max", "final") for name in MAIN)
        kept = {f"the field {name}": run.array(name) for name in fields if name in arrays}
        return self.extract(run) | kept

    def _flood(self, run: StoredRun) -> Flood | None:
        """None if a hook may have changed it."""
        return None if self._hook_rewrites_case else Flood(self.fill(run.inputs))

    def _call_hook(self, hook: Hook, deck: Deck, point: Point, place: RunPlace) -> None:
        folder = place.folder.absolute()
        pending = PendingRun(deck.within(folder), self.case_mesh())
        hook.apply(pending, {**self.spec.constants, **point}, self.as_configured, place)
        pending.refuse_idle_changes()
        if hook.rewrites_case:
            check_files([deck.within(folder)], self.case_mesh(), self.case.origin)
        if not self.spec.flat_bed:
            require_bed(deck.within(folder))
        self._refuse_idle_inputs(point, pending.made_idle())

    def _refuse_overwritten_friction(self, deck: Deck, point: Point, result: Result) -> None:
        if overruled.fortran_overwrites_friction(deck) and not self.thinned:  # fine runs tell
            causes = overruled.overwritten_friction(deck, result.arrays["final_W"])
            self._refuse_idle_inputs(point, causes)

    def _refuse_idle_inputs(self, point: Point, causes: Causes) -> None:
        hooked = self._hook.uses([*point, *self.spec.constants]) if self._hook else ()
        overruled.refuse_inputs_made_idle(self.fill, point, sorted(point.keys() - hooked), causes)

    def _others(self, deck: Deck) -> list[str]:
        """The variables to print and keep, besides the main ones."""
        return [*self._extraction.others, *["W"] * overruled.fortran_overwrites_friction(deck)]

    def _read(self, deck: Deck, results: Path, keep: bool) -> Result:
        steering = deck.main
        own, probes = printouts.own_variables(steering), self._extraction.probes
        others = sorted({printouts.mnemonic_of(steering, v) for v in self._others(deck)})
        skip_first = steering.number(clock.FIRST_STEP, 0) > 0
        start = clock.start(deck.within(results.parent))
        late = peaks.late_time(start, start + clock.duration(steering))
        with selafin.reading(results) as reader:
            arrays = summarise(frames_of(reader, own), probes, others, skip_first, late)
        printed = mnemonics_of(reader.header, own)
        contents = {"own": own, "others": others, "printed": printed, "skip_first": skip_first}
        files = {RESULTS: results} if keep else {}
        return Result(contents | probes.contents() | {"results": keep}, arrays, files)

    @property
    def _hook_rewrites_case(self) -> bool:
        return bool(self._hook and self._hook.rewrites_case)

    @property
    def _starts_directly(self) -> bool:
        return self.solver.pinned if self.spec.start == "auto" else self.spec.start == "direct"

    def _lift(self) -> Lift | None:
        return self.thinned.lift if self.thinned else None

    @cached_property
    def _case_mesh(self) -> Mesh:
        return read_mesh(self.case.geometry, self.projection)

    @cached_property
    def _helpers(self) -> dict[str, Any]:
        return template_helpers(self.case, self.case_mesh)

    @cached_property
    def _hook(self) -> Hook | None:
        return Hook(self.root, self.spec.hook, self.spec.hook_files) if self.spec.hook else None


def _empty(place: RunPlace) -> None:
    for path in place.folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif path != place.log:
            path.unlink()


def _require_final_time(times: np.ndarray, duration: float) -> None:
    end = times[0] + duration
    if times[-1] < end and not math.isclose(times[-1], end, rel_tol=1e-6):
        raise RunFailed(f"the results end at {times[-1]:g} s, before the final time of {end:g} s")
