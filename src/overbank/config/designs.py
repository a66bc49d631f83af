"""A study's `design` block."""

import math
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from overbank.config.base import Block

MAX_RUNS = 200_000


class SpaceFilling(Block):
    kind: Literal["space_filling"] = "space_filling"


class Points(Block):
    kind: Literal["points"]
    file: str = Field(description="A table with one column per input that varies.")


class Sweep(Block):
    kind: Literal["sweep"]
    values: int = Field(default=20, ge=2, le=1000, description="Evenly spaced values per input.")
    inputs: dict[str, tuple[float, float, float]] = Field(
        default_factory=dict,
        description="Each swept input's min, fixed value and max, which may pass its range. "
        "Inputs left out stay at their median. By default every input sweeps its range.",
    )


class Adaptive(Block):
    kind: Literal["adaptive"]
    initial: int | None = Field(default=None, ge=2, description="Space-filling runs to start with.")
    round_runs: int | None = Field(default=None, ge=1, description="Parallel runs in each round.")

    def sizes(self, runs: int, inputs: int) -> list[int]:
        """The number of runs in each round, the space-filling one first."""
        initial = min(runs, self.initial or max(10, runs // 10, min(3 * inputs, runs // 2)))
        step = self.round_runs or max(5, math.ceil((runs - initial) / 10))
        return [initial, *(min(step, runs - done) for done in range(initial, runs, step))]


class Tail(Block):
    kind: Literal["tail"]
    initial: int | None = Field(default=None, ge=2, description="Space-filling runs to start with.")
    round_runs: int | None = Field(default=None, ge=1, description="Parallel runs in each round.")
    precision: PositiveFloat | None = Field(
        default=None,
        lt=1,
        description="Stop before `runs` once the surrogate's error in each yearly frequency and "
        "rare event's probability is under this share of it, such as 0.1.",
    )


DesignSpec = Annotated[SpaceFilling | Points | Sweep | Adaptive | Tail, Field(discriminator="kind")]
