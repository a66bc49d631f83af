"""A model at one state of all that it uses: what its runs are named after, and its staged copy."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from overbank.campaign import staging, versions
from overbank.campaign.facts import Facts, Version, record_facts
from overbank.campaign.store import Store
from overbank.config.study import Study
from overbank.errors import OverbankError
from overbank.files import digest, file_digest, once_per_version
from overbank.models.base import Model, StoredRun
from overbank.models.registry import open_model
from overbank.models.usage.states import content_digest

# These keys of `model` change neither a result nor the staged copy.
_PASSING = {"run_seconds", "max_seconds", "trace", "depends_on"}
_file_digest = once_per_version(file_digest)


class Case:
    def __init__(self, study: Study, store: Store) -> None:
        assert study.model
        self.study, self.store, self.spec = study, store, study.model
        self.model = open_model(self.spec, study.outputs, Path())
        self.fingerprint = self.model.fingerprint()
        self.base = digest([self.spec.kind, self.fingerprint])
        self.today = versions.Today.of(self.model)
        for name in self.model.spec.depends_on:
            if not Path(name).expanduser().exists():
                raise OverbankError(f"model.depends_on: {name} does not exist. Mend or remove it.")
        self.version = versions.current_version(store, [self.base, *self._twins()], self.today)
        self.name = self.version.case
        self.shelf = store.shelf(self.name)
        self.model.runs_folder = self.shelf.folder
        # Setup lines do not rename runs, but what is compiled in the copy depends on them.
        how = self.spec.model_dump(mode="json", exclude=_PASSING)
        self.staged = (
            f"{self.name}.{digest(how if self.name == self.base else [how, self.base])[:8]}"
        )
        self._is_staged = False

    @cached_property
    def listing(self) -> tuple[set[str], dict[str, dict[str, Any]]]:
        """Its good runs and its failures, as they were when first asked for."""
        return self.shelf.listing(self.study.outputs)

    @cached_property
    def settled(self) -> set[str]:
        """The runs that have ended, well or not."""
        finished, failures = self.listing
        return finished | failures.keys()

    def stage(self) -> None:
        """Copy the case into the store, and note which version its runs will belong to."""
        if self._is_staged:
            return
        modes = digest([os.access(file, os.X_OK) for file in self._code_files])
        staging.stage(self.model, self.store.cases / self.staged, modes, self._require_unchanged)
        facts = Facts().read(self.shelf)
        if not (facts.traced or facts.assumed):
            record_facts(self.shelf, **self.today.first_record(self.shelf))
        elif added := self.today.declared_keys() - facts.binding(self.version).keys():
            record_facts(self.shelf, states={key: self.today.state(key) for key in added})
        versions.register(self.store, self.base, self.version)
        self._is_staged = True

    def for_jobs(self) -> dict[str, Any]:
        """Its fields of a manifest."""
        self.stage()
        return {
            "case": self.name,
            "staged": self.staged,
            "model": self.spec,
            "version": self.version,
            "surroundings": self.today.surroundings,
            "is_coarse": self.study.is_coarse,
        }

    def changes_since(self, case: str) -> list[str]:
        """How today's model differs from the one that made the runs of that case."""
        copies = self.store.cases.glob(f"{case}.*/{staging.DESCRIPTION}")
        theirs = (staging.description_in(path)["files"] for path in sorted(copies))
        edited = min((differing(files, self.fingerprint) for files in theirs), key=len, default=[])
        facts = self.today.facts_of(self.store.shelf(case))
        found = edited + versions.changes(self.today.broken(facts, self.version_of(case)))
        return found or ([] if facts.sources or case != self.base else ["model.setup"])

    def version_of(self, case: str) -> Version:
        """The latest under which today's own files have used that folder of runs."""
        known = (v for v in versions.registered(self.store, self.base) if v.case == case)
        return max(known, key=lambda v: len(v.declarations), default=Version(case=case))

    @cached_property
    def _code_files(self) -> list[Path]:
        return [piece for piece in self.model.code() if isinstance(piece, Path)]

    def _twins(self) -> Iterator[str]:
        """The bases of staged cases that differ from ours in nothing that a run could notice."""
        seen = {self.base}
        for path in sorted(self.store.cases.glob(f"[!.]*/{staging.DESCRIPTION}")):
            theirs = staging.description_in(path)["files"]
            if (base := digest([self.spec.kind, theirs])) in seen:
                continue
            names = differing(theirs, self.fingerprint)
            if any(name.startswith("model.") and name[6:] in dict(self.spec) for name in names):
                continue
            names = [n for n in names if not self._is_same_code(n, theirs.get(n), path.parent)]
            if not names or self._are_by_products(names, base):
                seen.add(base)
                yield base

    def _is_same_code(self, name: str, their_digest: str | None, their_copy: Path) -> bool:
        """Whether a Python file differs from theirs only in its comments or layout."""
        modules = (path for path in self._code_files if path.suffix == ".py")
        ours = next((p for p in modules if _file_digest(p) == self.fingerprint.get(name)), None)
        return ours is not None and any(
            _file_digest(copy) == their_digest and content_digest(copy) == content_digest(ours)
            for copy in their_copy.rglob("*.py")
        )

    def _are_by_products(self, names: list[str], base: str) -> bool:
        """Whether runs only wrote these files, as the log that a call by hand leaves behind."""
        if not self.model.home():
            return False
        subjects = {versions.subject_of_own(self.model, name) for name in names}
        shelves = (self.store.shelf(v.case) for v in versions.registered(self.store, base))
        every = [Facts().read(shelf) for shelf in shelves if shelf.has_runs()]
        return bool(every) and all(subjects <= f.by_products - f.consulted for f in every)

    def _require_unchanged(self) -> None:
        if open_model(self.spec, self.study.outputs, Path()).fingerprint() != self.fingerprint:
            raise OverbankError("the case changed while it was copied. Run this again.")


def differing(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return sorted(key for key in before.keys() | now.keys() if before.get(key) != now.get(key))


def case_name(study: Study) -> str:
    return study.case.partition(".")[0]


def staged_model(study: Study) -> Model[Any]:
    """The model as it was when the campaign was planned, whatever was edited since."""
    assert study.model
    folder = Store(Path(study.store).absolute()).cases / study.case
    return staging.open_staged(folder, study.model, study.outputs)


def open_runs(study: Study, runs: Iterable[str]) -> tuple[Model[Any], Iterator[StoredRun]]:
    """Finished runs by their names in runs.csv, and the model that can read them."""
    shelf = Store(Path(study.store).absolute()).shelf(case_name(study))
    return staged_model(study), map(shelf.open, runs)
