"""Which block describes each kind of model: one of ours, or one that another package adds.

A package adds a kind through an entry point that names its subclass of `Model`, whose `spec_class`
is the block. docs/extending.md has an example.
"""

from functools import cache
from importlib.metadata import entry_points
from typing import Annotated, Any

from pydantic import PlainValidator, SerializeAsAny

from overbank.config.models import (
    CommandResultsSpec,
    CommandSpec,
    PythonResultsSpec,
    PythonSpec,
    ResultsSpec,
    RunnableSpec,
    TableSpec,
)
from overbank.config.telemac import TelemacSpec
from overbank.errors import OverbankError, nearest

ENTRY_POINT_GROUP = "overbank.models"

_OUR_SPECS: dict[str, type[RunnableSpec | TableSpec]] = {
    "telemac": TelemacSpec,
    "command": CommandSpec,
    "python": PythonSpec,
    "table": TableSpec,
}
_WITH_RESULTS: dict[str, type[ResultsSpec]] = {
    "command": CommandResultsSpec,
    "python": PythonResultsSpec,
}


@cache
def added_model(kind: str) -> Any:
    """The class that an installed package gives for this kind. No other package is imported."""
    added = entry_points(group=ENTRY_POINT_GROUP)
    targets = {entry.value: entry for entry in added.select(name=kind)}
    if not targets:
        raise OverbankError(
            f"'{kind:.60}' is not known. {nearest(kind, [*_OUR_SPECS, *sorted(added.names)])} "
            "If another package adds this kind, install it beside Overbank."
        )
    if len(targets) > 1:
        raise OverbankError(
            f"the kind '{kind}' is added by both {' and '.join(sorted(targets))}. Uninstall one."
        )
    [(target, entry)] = targets.items()
    try:
        model_class = entry.load()
    except Exception as error:  # whatever another package's import raises
        raise OverbankError(
            f"the kind '{kind}' comes from {target}, which cannot be loaded "
            f"({type(error).__name__}: {error}). Mend that package, or install it again."
        ) from None
    spec_class = getattr(model_class, "spec_class", None)
    if not (isinstance(spec_class, type) and issubclass(spec_class, RunnableSpec)):
        raise OverbankError(
            f"the kind '{kind}' comes from {target}, which must be a subclass of Model whose "
            "`spec_class` is a subclass of RunnableSpec. See docs/extending.md."
        )
    return model_class


def _validated(block: Any) -> RunnableSpec | TableSpec:
    if isinstance(block, RunnableSpec | TableSpec):
        return block
    if not isinstance(block, dict):
        raise ValueError(f"expected keys and values, as in {{key: value}}, not {block!r:.60}.")
    if "kind" not in block:
        raise ValueError("needs the key 'kind'; config/README.md lists its values.")
    kind = str(block["kind"])
    try:
        spec_class = _OUR_SPECS.get(kind) or added_model(kind).spec_class
    except OverbankError as error:
        raise ValueError(str(error)) from None  # so that the message gets its file and key
    if kind in _WITH_RESULTS and block.keys() - spec_class.model_fields.keys():
        if block.get("results", "") is not None:
            return _WITH_RESULTS[kind].model_validate(block)
        # A study's `results: null` drops the keys that go with it.
        dropped = ResultsSpec.model_fields.keys() - spec_class.model_fields.keys()
        block = {key: value for key, value in block.items() if key not in dropped}
    return spec_class.model_validate(block)


# Serialised as its own class, so that manifests and staged copies keep the keys of every kind.
ModelSpec = Annotated[RunnableSpec | TableSpec, PlainValidator(_validated), SerializeAsAny()]
