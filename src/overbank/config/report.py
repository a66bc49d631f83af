"""The `report` block, and the `label` of an input, an output, an event or a study.

These are for readers alone. They are left out of every dump of the config, so that no name of a
run, design or settings file can depend on them. The rules that draw take them as parameters.
"""

import datetime
from typing import Annotated, Any

from pydantic import Field, field_validator

from overbank.config.base import Block

Label = Annotated[
    str,
    Field(
        max_length=60,
        exclude=True,
        description="What the report calls it, such as `peak flow`. An edit only redraws.",
    ),
]


def _text(length: int, description: str) -> Any:
    return Field(default=None, max_length=length, exclude=True, description=description)


class Report(Block):
    title: str | None = _text(300, "The report's heading; by default, what was studied.")
    author: str | None = _text(300, "Who answers for it.")
    date: str | None = _text(100, "Printed as written; by default, the day that the page is made.")
    question: str | None = _text(600, "The question on page one; by default, Overbank words it.")

    @field_validator("title", "date", mode="before")
    @classmethod
    def _as_written(cls, value: Any) -> Any:
        """YAML reads 2026 as a number, and 2026-03-01 as a date."""
        return str(value) if isinstance(value, int | datetime.date) else value
