"""Which class runs each kind of model."""

import importlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from overbank.config.models import ModelSpec
from overbank.config.outputs import Output
from overbank.models.base import Model

_CLASSES = {
    "telemac": ("telemac.model", "TelemacModel"),
    "command": ("command", "CommandModel"),
    "python": ("python", "PythonModel"),
}


def open_model(spec: ModelSpec, outputs: Mapping[str, Output], root: Path) -> Model[Any]:
    """A model that can run. A table has only runs made elsewhere: see `models.table`."""
    module, name = _CLASSES[spec.kind]
    return getattr(importlib.import_module(f"overbank.models.{module}"), name)(spec, outputs, root)
