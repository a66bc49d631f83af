"""What may count as a run's outputs: a value that is not finite never becomes a number."""

import sys
from collections.abc import Mapping
from typing import Any

from overbank.config.labels import label
from overbank.config.outputs import Output
from overbank.errors import nearest
from overbank.models.base import RunFailed


class OutputRejected(RunFailed):
    """The run ended, but one of the declared outputs cannot be taken from it."""

    def __init__(self, output: str, problem: str) -> None:
        super().__init__(f"output {output} {problem}")
        self.output = output


def accepted(values: Mapping[str, Any], outputs: Mapping[str, Output]) -> dict[str, Any]:
    """The declared outputs as numbers, labels and series, or OutputRejected."""
    return {name: _accepted(name, output, values) for name, output in outputs.items()}


def _accepted(name: str, output: Output, values: Mapping[str, Any]) -> Any:
    if name not in values:
        raise OutputRejected(
            name, f"is not among those that the model gave. {nearest(name, values)}"
        )
    value = values[name]
    if value is None or value == "":
        raise OutputRejected(name, "is blank")
    if output.regime and isinstance(value, str):
        return label(value)
    numbers = value if output.series and isinstance(value, list) else [value]
    if not all(isinstance(number, int | float) for number in numbers):
        raise OutputRejected(name, f"is not a number: {value!r:.40}")
    if not all(abs(number) <= sys.float_info.max for number in numbers):
        raise OutputRejected(name, "is not finite")
    if output.regime:
        return label(value)
    return numbers if output.series else float(value)
