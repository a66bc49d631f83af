"""A study's `maps` block."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from overbank.config.base import Block

FieldMethod = Literal["auto", "outer_product", "subemulators", "reduced_basis"]


class Maps(Block):
    depths: list[Annotated[float, Field(ge=0, le=1000)]] = Field(
        [0.1, 0.5, 1.0],
        min_length=1,
        max_length=20,
        description="The depths in metres whose probability of being passed is mapped.",
    )
    probabilities: list[Annotated[float, Field(ge=0.001, le=0.999)]] = Field(
        [0.05, 0.2, 0.5, 0.95, 0.99],
        min_length=1,
        max_length=20,
        description="The quantiles of depth to map, from 0.001 to 0.999.",
    )
    wet_depth: float = Field(
        0.01, ge=0, le=1, description="Water shallower than this, in metres, counts as dry ground."
    )
    method: FieldMethod = Field(
        "auto", description="How maps and series are emulated; `auto` lets cross-validation pick."
    )

    @field_validator("depths", "probabilities")
    @classmethod
    def _in_order(cls, values: list[float]) -> list[float]:
        """Each one names a map, so it must be short and come once."""
        if any(abs(value - round(value, 3)) > 1e-9 for value in values):
            raise ValueError("give at most three decimals")
        return sorted({round(value, 3) + 0.0 for value in values})
