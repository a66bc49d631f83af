"""What may count as a run's outputs: a value that is not finite, or out of bounds, is no number."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from overbank.config.labels import label
from overbank.config.outputs import Output
from overbank.errors import nearest
from overbank.models.base import RunFailed

_BETWEEN_CAUTIONS = " / "  # no output's name holds a slash
_NOT_GIVEN = "is not among those that the model gave"


class OutputRejected(RunFailed):
    """The run ended, but one of the declared outputs cannot be taken from it."""

    def __init__(self, output: str, problem: str, value: float | None = None) -> None:
        super().__init__(f"output {output} {problem}")
        # With the value that passed a bound, so that the failure lapses if the bound is mended.
        self.details = {"output": output, "value": value}


def accepted(
    values: Mapping[str, Any], outputs: Mapping[str, Output], is_coarse: bool = False
) -> dict[str, Any]:
    """The declared outputs as numbers, labels and series, or OutputRejected.

    A coarse model may lack some of them, but not all.
    """
    if is_coarse and outputs:
        if not (given := {name: output for name, output in outputs.items() if name in values}):
            first = next(iter(outputs))
            others = ", nor is any other output of the study" if len(outputs) > 1 else ""
            raise OutputRejected(first, f"{_NOT_GIVEN}{others}. {nearest(first, values)}")
        outputs = given
    return {name: _accepted(name, output, values) for name, output in outputs.items()}


def as_reason(cautions: Mapping[str, str]) -> str:
    """A good run's cautions, by output, as its `reason` in runs.csv."""
    return _BETWEEN_CAUTIONS.join(f"{name}: {caution}" for name, caution in cautions.items())


def count_cautions(reasons: Iterable[object]) -> Counter[tuple[str, str]]:
    """How many good runs have each output and caution. A blank reason may have been read as NaN."""
    given = (reason for reason in reasons if isinstance(reason, str) and reason)
    parts = (part.rpartition(": ") for reason in given for part in reason.split(_BETWEEN_CAUTIONS))
    return Counter((name, caution) for name, _, caution in parts)


def _accepted(name: str, output: Output, values: Mapping[str, Any]) -> Any:
    if name not in values:
        raise OutputRejected(name, f"{_NOT_GIVEN}. {nearest(name, values)}")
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
    if output.times and len(numbers) != len(output.times):
        raise OutputRejected(name, f"has {len(numbers)} values, and {len(output.times)} `times`")
    numbers = [_within_bounds(name, output, number) for number in numbers]
    return numbers if output.series else float(numbers[0])


def _within_bounds(name: str, output: Output, number: float) -> float:
    if bound := output.bound_passed_by(number):
        side = "below" if bound == "min" else "above"
        raise OutputRejected(name, f"is {number:.7g}, {side} its `{bound}`", number)
    if output.means_no_data(number):
        cure = f"if it is a true one, give the output a `{'min' if number < 0 else 'max'}`"
        raise OutputRejected(name, f"is {number:.7g}, a code for a missing value; {cure}", number)
    number = number if output.min is None else max(number, output.min)
    return number if output.max is None else min(number, output.max)
