"""The `report` block."""

import datetime
from typing import Any

from pydantic import Field, field_validator

from overbank.config.base import Block


class Report(Block):
    title: str | None = Field(default=None, max_length=300, description="The report's heading.")
    author: str | None = Field(default=None, max_length=300, description="Who answers for it.")
    date: str | None = Field(
        default=None, max_length=100, description="The date that it bears, printed as written."
    )

    @field_validator("title", "date", mode="before")
    @classmethod
    def _as_written(cls, value: Any) -> Any:
        """YAML reads 2026 as a number, and 2026-03-01 as a date."""
        return str(value) if isinstance(value, int | datetime.date) else value
