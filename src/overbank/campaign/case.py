"""A model at one state of its files: what its runs are named after, and its staged copy."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from overbank.campaign.store import Store, read_stored
from overbank.config.models import ModelSpec
from overbank.config.study import Study
from overbank.errors import OverbankError
from overbank.files import atomic_folder, digest, write_json
from overbank.models.base import Model, StoredRun
from overbank.models.registry import open_model

_DESCRIPTION = "case.json"


class Case:
    def __init__(self, study: Study, store: Store) -> None:
        assert study.model
        self.study, self.store, self.spec = study, store, study.model
        self.model = open_model(self.spec, study.outputs, Path())
        self.fingerprint = self.model.fingerprint()
        self.name = digest([self.spec.kind, self.fingerprint])
        self.shelf = store.shelf(self.name)
        # Setup lines do not rename runs, but what is compiled in the copy depends on them.
        how = self.spec.model_dump(mode="json", exclude={"run_seconds"})
        self.staged = f"{self.name}.{digest(how)[:8]}"

    @cached_property
    def staged_spec(self) -> ModelSpec:
        """Copies the case into the store, the first time."""
        folder = self.store.cases / self.staged
        if not folder.exists():
            with atomic_folder(folder) as draft:
                spec = self.model.stage(draft)
                if Case(self.study, self.store).name != self.name:
                    raise OverbankError("the case changed while it was copied. Run this again.")
                model = spec.model_dump(mode="json", exclude_unset=True)
                write_json(draft / _DESCRIPTION, {"model": model, "files": self.fingerprint}, 1)
        return _spec_in(folder)


def case_name(study: Study) -> str:
    return study.case.partition(".")[0]


def staged_model(study: Study) -> Model[Any]:
    """The model as it was when the campaign was planned, whatever was edited since."""
    folder = Store(Path(study.store).absolute()).cases / study.case
    return open_model(_spec_in(folder), study.outputs, folder)


def open_runs(study: Study, runs: Iterable[str]) -> tuple[Model[Any], Iterator[StoredRun]]:
    """Finished runs by their names in runs.csv, and the model that can read them."""
    shelf = Store(Path(study.store).absolute()).shelf(case_name(study))
    return staged_model(study), map(shelf.open, runs)


def _spec_in(folder: Path) -> ModelSpec:
    return TypeAdapter(ModelSpec).validate_python(read_stored(folder / _DESCRIPTION)["model"])
