"""The files that a case uses, found without knowing any run's inputs."""

import fnmatch
import glob
import os
import re
import shutil
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from overbank.config.telemac import TelemacSpec
from overbank.errors import OverbankError, located, nearest
from overbank.files import digest
from overbank.models.telemac import file_names
from overbank.models.telemac.dictionary import Keyword
from overbank.models.telemac.solver import MODULE, Solver
from overbank.models.telemac.sources import PLACEHOLDER, STATEMENT, CaseFile
from overbank.models.telemac.steering import NO_SISYPHE, Steering
from overbank.models.telemac.syntax import entries
from overbank.models.templates import SUFFIX, Template, formula
from overbank.spatial import selafin
from overbank.spatial.zones import STAGED_SUFFIX, Zones

COUPLED = ("gaia", "tomawac", "waqtel", "khione", "sisyphe")
GEOMETRY, FORTRAN = "GEOMETRY FILE", "FORTRAN FILE"
MAX_STEERING_BYTES = 500_000
_COMMENTED = ("T2DIMP", "T2DBRC", "T2DVEF", "T2DMAB")  # tables with `#` lines
_HELPER_FILE = re.compile(
    r"""\bscaled_(?:hydrograph|inflows)\(\s*(?:file\s*=\s*)?["']([^"']+)["']"""
)


class TelemacCase:
    """Files go by the name that the steering file gives them."""

    def __init__(self, spec: TelemacSpec, root: Path, solver: Solver) -> None:
        self.spec, self.root, self.solver = spec, root, solver
        self.folder = (root / spec.case / spec.steering).parent
        self.steering = Path(spec.steering).name.removesuffix(SUFFIX)
        self._stand_ins = {file_names.normal(name): path for name, path in spec.files.items()}
        self.sources: dict[str, CaseFile] = {}
        self.modules: dict[str, str] = {}  # of each steering file
        self.named: dict[str, dict[Keyword, set[str]]] = {}  # by module: the files of a keyword
        self._add_steering(self.steering, MODULE, "model.steering")
        for source in [source for source in self.sources.values() if source.templated]:
            for name in _HELPER_FILE.findall(source.text):
                self._add(name, str(source.path))
        used = {part for name in self.sources for part in (name, os.path.dirname(name))}  # noqa: PTH120
        if spec.friction and spec.friction.polygons:
            used.add(file_names.normal(spec.friction.polygons))
        for name in self._stand_ins.keys() - used:
            raise OverbankError(
                f"model.files: the case uses no file named '{name}'. {nearest(name, self.sources)}"
            )

    @cached_property
    def keywords(self) -> dict[str, Any]:
        """`model.keywords`; of two that name one keyword, the later, which is a study's own."""
        blank = Steering(self.solver.dictionary())
        with located("model.keywords"):
            spelling = {blank.keyword(name): name for name in self.spec.keywords}
        return {name: self.spec.keywords[name] for name in spelling.values()}

    @cached_property
    def templates(self) -> list[Template]:
        files = [source.template for source in self.sources.values() if source.templated]
        return [*files, *self.friction_formulas.values()]

    @cached_property
    def friction_formulas(self) -> dict[str, Template]:
        """By their key under `model.friction`."""
        return {key: formula(f"model.friction.{key}", v) for key, v in self._friction.items()}

    @property
    def _friction(self) -> dict[str, float | str]:
        if not (spec := self.spec.friction):
            return {}
        zones = {f"zones.{name}": value for name, value in spec.zones.items()}
        return zones if spec.factor is None else zones | {"factor": spec.factor}

    @cached_property
    def polygon_zones(self) -> Zones | None:
        if not ((spec := self.spec.friction) and spec.polygons):
            return None
        name = file_names.normal(spec.polygons)
        path = self.root / self._stand_ins.get(name, name)
        if name in self._stand_ins and path.suffix == STAGED_SUFFIX:
            return Zones.load(path)
        from overbank.spatial.polygons import zones_of_polygons

        with selafin.reading(self.geometry) as reader:
            mesh = reader.header
        with located("model.friction.polygons"):
            return zones_of_polygons(path, spec, mesh.x, mesh.y, self.spec.crs)

    @cached_property
    def geometry(self) -> Path:
        names = self.named[MODULE].get(self.solver.dictionary().english[GEOMETRY], set())
        if not names:
            raise OverbankError(f"{self.sources[self.steering].path} names no {GEOMETRY}. Add one.")
        if len(names) > 1:
            raise OverbankError(
                f"{self.sources[self.steering].path} names several {GEOMETRY}s, and all runs of a "
                "study share one mesh. Keep one, and change its bed or friction with `model.hook`."
            )
        return self.sources[min(names)].path

    @cached_property
    def origin(self) -> tuple[int, int]:
        """The solver works in the mesh file's coordinates, which leave this out."""
        with selafin.reading(self.geometry) as reader:
            return reader.header.origin

    @cached_property
    def tables(self) -> set[str]:
        """The data files that are tidied for the solver."""
        return self._files_of(
            lambda keyword: keyword.file in _COMMENTED or keyword.role == "CONLIM"
        )

    def setting(self, keyword: str) -> str:
        """Its first value as the steering file or `model.keywords` spells it; empty without one."""
        values = {found.english: value for found, value in self._outline(self.steering, MODULE)}
        return values.get(keyword, "")

    def settings(self, keyword: str) -> list[str]:
        """All its values, in every steering file and every branch of a template."""
        each = (self._entries(name, module) for name, module in self.modules.items())
        found = (entry for entries in each for entry in entries)
        return [value for known, values in found if known.english == keyword for value in values]

    def files_named_by(self, keyword: str, coupled: bool = True) -> list[CaseFile]:
        """Those that it may name in any run; with `coupled`, in the other modules too."""
        modules = self.named.values() if coupled else [self.named[MODULE]]
        each = (names for named in modules for k, names in named.items() if k.english == keyword)
        return [self.sources[name] for name in sorted(set[str]().union(*each))]

    def _files_of(self, wanted: Callable[[Keyword], bool]) -> set[str]:
        keywords = (item for named in self.named.values() for item in named.items())
        return {name for keyword, names in keywords if wanted(keyword) for name in names}

    def members(self, name: str) -> list[str]:
        """The file of this name, or the files of this folder."""
        name = file_names.normal(name)
        found = [known for known in self.sources if name in (known, str(Path(known).parent))]
        if not found:
            raise OverbankError(
                f"the case has no file '{name}'. Add it, or write the file's name in the template "
                "in full or with its varying part in {{ }}."
            )
        return found

    def fingerprint(self) -> dict[str, str]:
        tables = self._files_of(lambda keyword: keyword.file in _COMMENTED)
        digests = {"model.keywords": digest(self.keywords)}
        if self.spec.friction:
            digests["model.friction"] = digest(self._friction)
        if self.spec.friction and (zones := self.polygon_zones):
            with located("model.friction.zones"):
                digests["model.friction.polygons"] = zones.digest(self.spec.friction.zones)
        for name, source in self.sources.items():
            if name in self.tables or source.is_fortran:
                _ = source.text  # refuses a huge file, which would take long to hash
            if name in self.modules:
                digests[name] = source.steering_digest()
            else:
                digests[name] = source.table_digest() if name in tables else source.digest()
        return digests

    def refuse_names_in_comments(self, inputs: set[str]) -> None:
        """An input that only a steering file's comments use changes nothing."""
        inputs = inputs.difference(*(each.names for each in self.friction_formulas.values()))
        for name, source in self.sources.items():
            if source.templated:
                inputs = inputs - (
                    source.live_names() if name in self.modules else source.template.names
                )
        for name in sorted(inputs):
            raise OverbankError(
                f"inputs.{name}: only a comment of the steering file uses it, so it could change "
                "nothing. Remove the `/` before it, or remove the input."
            )

    def stage(self, folder: Path) -> dict[str, str]:
        """Copy each file, wherever it lies; return the `files` that lead to the copies."""
        copies = {}
        for index, (name, source) in enumerate(self.sources.items()):
            copies[name] = f"case/{index}-{source.path.name}"
            (folder / "case").mkdir(parents=True, exist_ok=True)
            content = source.table({}) if name in self.tables and not source.templated else None
            if isinstance(content, bytes):  # once, so that runs can still share a partition
                (folder / copies[name]).write_bytes(content)
            else:
                shutil.copyfile(source.path, folder / copies[name])
        if self.spec.friction and self.spec.friction.polygons and self.polygon_zones:
            # Each node's zone stands in for the polygons, so that jobs need no GIS library.
            copies[self.spec.friction.polygons] = staged = f"case/friction_zones{STAGED_SUFFIX}"
            self.polygon_zones.save(folder / staged)
        return copies

    def _add_steering(self, name: str, module: str, named_by: str) -> None:
        self._add(name, named_by)
        if (path := self.sources[name].path).stat().st_size > MAX_STEERING_BYTES:
            raise OverbankError(
                f"{named_by}: {path} is over {MAX_STEERING_BYTES // 1000} kB, too large for a "
                "steering file. Check that it is the right file."
            )
        self.modules[name] = module
        named = self.named.setdefault(module, {})
        settings = list(self._outline(name, module))
        couplings = " ".join(v for k, v in settings if k.english == "COUPLING WITH").lower()
        if (
            "sisyphe" in couplings
            and "SISYPHE STEERING FILE" not in self.solver.dictionary().english
        ):
            raise OverbankError(f"{path}: {NO_SISYPHE}")
        for keyword, value in settings:
            place = f"{self.sources[name].path}: {keyword.english}"
            coupled = keyword.english.removesuffix(" STEERING FILE").lower()
            if keyword.read and value:
                for match in self._matches(value, place):
                    if keyword.role != "FORTRAN" and self._is_folder(match):
                        raise OverbankError(
                            f"{place}: '{match}' is a folder. Name a file, in quotes if its name "
                            "has a `/`, which would begin a comment."
                        )
                    named.setdefault(keyword, set()).update(self._add(match, place))
            elif module == MODULE and coupled in COUPLED and coupled in couplings:
                self._add_steering(file_names.normal(value), coupled, place)

    def _outline(self, name: str, module: str) -> Iterator[tuple[Keyword, str]]:
        """Keywords with their first value, from every branch of a template."""
        return ((keyword, values[0]) for keyword, values in self._entries(name, module))

    def _entries(self, name: str, module: str) -> Iterator[tuple[Keyword, list[str]]]:
        blank = Steering(self.solver.dictionary(module))
        keywords = self.keywords if module == MODULE else {}
        replaced = {blank.keyword(key): value for key, value in keywords.items()}
        text = re.sub(rf"{STATEMENT}\w+{STATEMENT}", "\n", self.sources[name].outline)
        for words, _, values in entries(text):
            # What a loop leaves of the previous keyword's values may precede this one's name.
            tail = words.split()[-15:]
            endings = (blank.dictionary.find(" ".join(tail[at:])) for at in range(len(tail)))
            keyword = next(filter(None, endings), None)
            if keyword and values and keyword not in replaced:
                yield keyword, [value.text.strip() for value in values]
        for keyword, given in replaced.items():
            if given:
                yield keyword, list(map(str, given if isinstance(given, list) else [given]))

    def _matches(self, value: str, place: str) -> list[str]:
        """A name that is partly filled in, such as site_{{ site }}.txt, stands for all that fit."""
        if not PLACEHOLDER.search(value):
            return [value]
        pattern = "*".join(map(glob.escape, PLACEHOLDER.split(value.replace("\\", "/"))))
        if pattern.strip("*"):
            paths = [*self.folder.glob(pattern), *self.folder.glob(pattern + SUFFIX)]
            names = {os.path.relpath(path, self.folder).removesuffix(SUFFIX) for path in paths}
            if names := names.union(fnmatch.filter(self._stand_ins, pattern)):
                return sorted(names)
        raise OverbankError(
            f"{place}: '{pattern}' singles out no file of the case. Write part of the name in "
            "full, as in 'site_{{ site }}.txt', or give the name under `model.keywords`."
        )

    def _find(self, name: str) -> Path:
        return file_names.find(self.folder, file_names.normal(name))

    def _is_folder(self, name: str) -> bool:
        return file_names.normal(name) not in self._stand_ins and os.path.isdir(self._find(name))  # noqa: PTH112

    def _add(self, name: str, named_by: str) -> list[str]:
        """Record a file, or those of a folder as the launcher would copy them."""
        name, stand_ins = file_names.normal(name), self._stand_ins
        if inside := [known for known in stand_ins if str(Path(known).parent) == name]:
            self.sources |= {known: CaseFile(self.root / stand_ins[known]) for known in inside}
        with located(named_by):
            path = self.root / stand_ins[name] if name in stand_ins else self._find(name)
        if os.path.isdir(path):  # noqa: PTH112
            for file in sorted(path.iterdir()):
                if file.is_file() and file.name[0] != "." and not file.name.endswith(("~", ".o")):
                    inside.append(member := f"{name}/{file.name.removesuffix(SUFFIX)}")
                    if member not in stand_ins:
                        self.sources[member] = CaseFile(file)  # a template sorts after its original
        if inside:
            return inside
        # Unlike Path's, these tests take a name that is too long for a missing file.
        found = next(filter(os.path.isfile, [Path(f"{path}{SUFFIX}"), path]), None)
        if not found:
            key = "model.files" if name in stand_ins else named_by
            raise OverbankError(
                f"{key}: {path} does not exist, or is an empty folder. Mend the name, or put the "
                "file there."
            )
        self.sources.setdefault(name, CaseFile(found))
        return [name]
