"""The `model` block."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat

from overbank.config.base import Block


class RunnableSpec(Block):
    constants: dict[str, Any] = Field(default_factory=dict)
    setup: list[str] = Field(default_factory=list)
    run_seconds: PositiveFloat | None = None


class CommandSpec(RunnableSpec):
    kind: Literal["command"]
    case: str
    run: str


class PythonSpec(RunnableSpec):
    kind: Literal["python"]
    function: str
    files: list[str] = Field(default_factory=list)
    vectorised: bool = False


class TelemacSpec(RunnableSpec):
    kind: Literal["telemac"]
    case: str
    steering: str
    keep: Literal["auto", "summary", "results"] = "auto"


class TableSpec(Block):
    kind: Literal["table"]
    file: str


ModelSpec = Annotated[
    TelemacSpec | CommandSpec | PythonSpec | TableSpec, Field(discriminator="kind")
]
