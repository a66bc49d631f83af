"""A command or a Python model whose runs write a file of fields, named by `model.results`.

The program runs as it would without that key. Its file is then read, one printout at a time, and
summed up as `kept_fields` describes. Outputs that have no point or polygon still come from
outputs.json, or from what the function returns.
"""

import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from overbank.config.models import ResultsSpec, result_format
from overbank.config.outputs import Output
from overbank.config.study import Point
from overbank.errors import OverbankError, located
from overbank.files import digest
from overbank.models.base import Model, Result, RunFailed, RunPlace, StoredRun
from overbank.models.field_outputs import FieldOutputs
from overbank.models.kept_fields import KeptFields, summarise
from overbank.models.kept_mesh import KeptMesh, find_mesh, keep_mesh
from overbank.models.registry import class_of_kind
from overbank.models.spatial import Series
from overbank.spatial.layers import Ground
from overbank.spatial.mesh import Mesh, Region
from overbank.spatial.results.formats import reading
from overbank.spatial.variables import MAIN

KEEP_FROM_CORE_SECONDS = 60
_KEPT_FILE = "results"
_COMPARED = ("max_depth", "max_bed", "max_speed", "final_depth", "final_bed", "time_of_level")


class ResultsModel(FieldOutputs[ResultsSpec]):
    def __init__(self, spec: ResultsSpec, outputs: Mapping[str, Output], root: Path) -> None:
        super().__init__(spec, outputs, root)
        returned = {n: output for n, output in self.outputs.items() if n not in self.on_the_mesh}
        self._runner: Model[Any] = class_of_kind(spec.kind)(spec, returned, root)
        self.runs_in_our_python = self._runner.runs_in_our_python

    @property
    def _program(self) -> Model[Any]:
        """The command or the function itself. Its runs give the `folder` where they worked."""
        self._runner.as_configured = self.as_configured
        return self._runner

    def fingerprint(self) -> dict[str, str]:
        read = {"model.results": self.spec.results, "model.terrain": self.spec.terrain}
        return self._program.fingerprint() | {key: digest(name) for key, name in read.items()}

    def code(self) -> Sequence[Path | str]:
        return self._program.code()

    def home(self) -> Path | None:
        return self._program.home()

    def stage(self, folder: Path) -> ResultsSpec:
        return self._program.stage(folder)

    def check(self, points: Sequence[Point]) -> None:
        self.check_crs()
        self._program.check(points)
        self._check_outputs()

    def run(self, point: Point, place: RunPlace) -> Result:
        started = time.monotonic()
        ran = self._program.run(point, place)
        is_costly = (time.monotonic() - started) * place.ranks > KEEP_FROM_CORE_SECONDS
        file, terrain = self._written(ran.files["folder"])
        arrays, contents = self._summarise(file, terrain)
        wanted = self.spec.keep == "results" or (self.spec.keep == "auto" and is_costly)
        # If a point was off the mesh, the file will give its series once it has been moved.
        wanted |= place.keep_all or bool(self.on_the_mesh and not contents["series"])
        keeps_file = wanted and len(arrays["times"]) > 1
        values = contents | {"returned": ran.values, "has_file": keeps_file}
        return Result(values, arrays, {_KEPT_FILE: file} if keeps_file else {})

    @property
    def knows_mesh(self) -> bool:
        return find_mesh(self.runs_folder) is not None

    def read_mesh(self) -> Mesh:
        return self._kept_mesh.in_system(self._crs)

    def ground(self) -> Ground:
        return replace(super().ground(), crs=self._crs)

    def lacks(self, values: Mapping[str, Any]) -> str | None:
        if not self.knows_mesh or values["mesh"] != self._kept_mesh.name:
            return "the store has lost the mesh that it was kept on"
        if self._kept_mesh.has_printouts and not values["has_file"]:
            for name, output in self.on_the_mesh.items():
                if self.needs_series(output) and self.place_key(output) not in values["series"]:
                    return f"{name} needs a series that was not kept"
        return None

    def kept(self, run: StoredRun) -> KeptFields:
        if reason := self.lacks(run.values):
            raise OverbankError(f"A stored run is not enough: {reason}. Run `snakemake` again.")
        needed = {self.place_key(o) for o in self.on_the_mesh.values() if self.needs_series(o)}
        return self._kept_with(run, needed)

    def extract(self, run: StoredRun) -> dict[str, Any]:
        self._check_outputs()
        return run.values["returned"] | super().extract(run)

    def series(self, run: StoredRun) -> dict[str, Series]:
        kept = self._kept_with(run, set(map(self.place_key, self.on_the_mesh.values())))
        returned = self._program.series(replace(run, values=run.values["returned"]))
        return returned | self.series_in(kept)

    def comparable(self, run: StoredRun) -> dict[str, Any]:
        fields = {f"the field {name}": run.array(name) for name in _COMPARED}
        if theirs := find_mesh(run.archive.parent):
            for name in "the field max_bed", "the field final_bed":
                fields[name] = fields[name] + theirs.mesh.bed
        return run.values["returned"] | fields

    def fields_kept(self, run: StoredRun) -> tuple[str, ...]:
        return self._kept_mesh.fields

    def max_field(self, run: StoredRun, variable: str) -> np.ndarray:
        if variable not in self.fields_kept(run):
            raise OverbankError(f"{self.spec.results} tells no {variable}, so it has no map.")
        return self._kept_with(run, set()).field(variable, "max")

    def final_bed(self, run: StoredRun) -> np.ndarray:
        return self._kept_with(run, set()).field("bed", "final")

    @property
    def _kept_mesh(self) -> KeptMesh:
        if not (found := find_mesh(self.runs_folder)):
            raise OverbankError(
                f"the mesh is not known until a run has written {self.spec.results}. "
                "`overbank check` does one."
            )
        return found

    @property
    def _crs(self) -> str | None:
        """The config's, or else the file's own."""
        return self.as_configured.crs or self._kept_mesh.crs

    def _check_outputs(self) -> None:
        """As far as the results are known: until the first run, only their format is."""
        fields, has_printouts = tuple(MAIN), True
        is_raster = result_format(self.spec.results) == "raster"
        if self.knows_mesh:
            fields, has_printouts = self._kept_mesh.fields, self._kept_mesh.has_printouts
            _require_same_system(self.as_configured.crs, self._kept_mesh.crs, self.spec.results)
            _ = self.places  # which refuses those that are off the mesh
        elif is_raster:
            fields, has_printouts = ("depth", "level")[: 2 if self.spec.terrain else 1], False
        for name, output in self.outputs.items():
            with located(f"outputs.{name}"):
                if name in self.on_the_mesh:
                    if is_raster and self.variable_of(output) == "level" and not self.spec.terrain:
                        raise OverbankError(
                            "a raster of depths tells no level. Name its bed in `model.terrain`."
                        )
                    self.check_output(output, fields, has_printouts)
                elif keys := output.spatial_keys:
                    raise OverbankError(
                        f"`{'`, `'.join(keys)}` cannot be heeded here. Read the output from "
                        f"{self.spec.results} with `at`, `points` or `polygon`; or, if the model "
                        f"gives it under the name {name}, remove what does not apply."
                    )

    def _written(self, folder: Path) -> tuple[Path, Path | None]:
        names = self.spec.results, self.spec.terrain
        for name in filter(None, names):
            if not (folder / name).is_file():
                alike = sorted(
                    str(p.relative_to(folder)) for p in folder.rglob(f"*{Path(name).suffix}")
                )
                hint = f"; it left {', '.join(alike[:5])}" if alike else ""
                raise RunFailed(f"the model left no {name} in the folder where it works{hint}")
        return folder / self.spec.results, folder / self.spec.terrain if self.spec.terrain else None

    def _summarise(
        self, file: Path, terrain: Path | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """The arrays to keep, and what a run's record says of them."""
        assert self.runs_folder
        with _failing_the_run(self.spec.results), reading(file, terrain) as results:
            if not len(results.times) or not (np.diff(results.times) > 0).all():
                raise OverbankError("it must hold printouts, at times that rise")
            frames = iter(results.frames)
            first = next(frames)
            if first.bed is not None and not np.isfinite(first.bed).all():
                raise OverbankError("its bed level is not finite everywhere")
            kept = keep_mesh(self.runs_folder, results, first)
            if kept.has_printouts and len(results.times) == 1:
                raise OverbankError("it holds one printout only, so the run was cut short")
            if not (difference := kept.difference(results.mesh)):
                keys, nodes, regions = self._probes_if_on_the_mesh()
                frames, polygons = chain([first], frames), list(regions.values())
                arrays = summarise(results.times, frames, kept.mesh.bed, nodes, polygons)
                return arrays, {"mesh": kept.name, "series": keys, "regions": list(regions)}
        # This stops the campaign, as most of its runs would go the same way.
        raise OverbankError(
            f"model.results: in one run, the mesh of {self.spec.results} {difference}. All runs "
            "must share one mesh, though its bed may change: make the mesh, or a raster's extent, "
            "independent of the inputs."
        )

    def _probes_if_on_the_mesh(
        self,
    ) -> tuple[list[str], np.ndarray, dict[str, tuple[Region, float]]]:
        """The run is stored even if an output is then refused, so that mending it repeats none."""
        try:
            return sorted(set(map(self.place_key, self.on_the_mesh.values()))), *self.probes
        except OverbankError:
            return [], np.empty(0, int), {}

    def _kept_with(self, run: StoredRun, series: set[str]) -> KeptFields:
        """The result file, if the run kept it, is read again for a series that it did not keep."""
        if series <= set(run.values["series"]) or not run.values["has_file"]:
            return KeptFields(run.array, self.mesh(), run.values["regions"])
        with tempfile.TemporaryDirectory(prefix="overbank-") as folder:
            copy = Path(folder, Path(self.spec.results).name)  # NetCDF cannot be read in an archive
            with run.open(_KEPT_FILE) as source, copy.open("wb") as target:
                shutil.copyfileobj(source, target)
            arrays, contents = self._summarise(copy)
        return KeptFields.of(arrays, self.mesh(), contents["regions"])


@contextmanager
def _failing_the_run(file: str) -> Iterator[None]:
    """A solver that stops midway may spoil its file, which is no reason to stop other runs."""
    try:
        yield
    except OverbankError as error:
        raise RunFailed(f"{file}: {error}") from None


@cache
def _require_same_system(configured: str | None, written: str | None, file: str) -> None:
    if configured and written and configured != written:
        import pyproj

        ours, theirs = (pyproj.CRS(crs).to_2d().to_epsg() for crs in (configured, written))
        if ours and theirs and ours != theirs:
            raise OverbankError(
                f"model.crs: it is EPSG:{ours}, but {file} is written in EPSG:{theirs}. Remove the "
                "key, or mend whichever is wrong."
            )
