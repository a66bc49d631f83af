"""Which class runs each kind of model."""

from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from overbank.config.kinds import ModelSpec, added_model
from overbank.config.models import ResultsSpec
from overbank.config.outputs import Output
from overbank.models.base import Model

# By name, so that a job imports only the kind that it runs.
_OUR_CLASSES = {
    "telemac": "overbank.models.telemac.model:TelemacModel",
    "command": "overbank.models.command:CommandModel",
    "python": "overbank.models.python:PythonModel",
}
_WITH_RESULTS = "overbank.models.results:ResultsModel"


def open_model(spec: ModelSpec, outputs: Mapping[str, Output], root: Path) -> Model[Any]:
    """A model that can run. A table has only runs made elsewhere: see `models.table`."""
    model_class = resolve_name(_WITH_RESULTS) if isinstance(spec, ResultsSpec) else None
    return (model_class or class_of_kind(spec.kind))(spec, outputs, root)


def class_of_kind(kind: str) -> Any:
    ours = _OUR_CLASSES.get(kind)
    return resolve_name(ours) if ours else added_model(kind)
