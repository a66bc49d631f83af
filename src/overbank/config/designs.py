"""A study's `design` block."""

from typing import Annotated, Literal

from pydantic import Field

from overbank.config.base import Block


class SpaceFilling(Block):
    kind: Literal["space_filling"] = "space_filling"


class Points(Block):
    kind: Literal["points"]
    file: str


class Sweep(Block):
    kind: Literal["sweep"]
    values: int = Field(default=20, ge=2, le=1000)
    inputs: dict[str, tuple[float, float, float]] = Field(default_factory=dict)


class Adaptive(Block):
    kind: Literal["adaptive"]
    initial: int | None = Field(default=None, ge=2)
    round_runs: int | None = Field(default=None, ge=1)


DesignSpec = Annotated[SpaceFilling | Points | Sweep | Adaptive, Field(discriminator="kind")]
