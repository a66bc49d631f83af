"""The `analysis` and `events` blocks."""

from typing import Annotated, Self

from pydantic import Field, PositiveFloat, model_validator

from overbank.config.base import Block


class Parts(Block):
    """What is repeated over parts, such as the sections of a dyke."""

    events: list[str] = Field(min_length=1, description="One event per part, or one for them all.")
    inputs: dict[str, list[str]] = Field(
        {}, description="For each repeated quantity, its input in each part, in the parts' order."
    )

    @property
    def count(self) -> int:
        return max(map(len, [self.events, *self.inputs.values()]))

    @model_validator(mode="after")
    def _check(self) -> Self:
        sizes = {len(names) for names in self.inputs.values()}
        if self.count < 2 or sizes - {self.count} or len(self.events) not in (1, self.count):
            raise ValueError(
                "list one name per part, for two or more parts, under each of inputs; "
                "and under events either one per part or a single one"
            )
        return self


class Analysis(Block):
    probabilities: list[Annotated[float, Field(ge=1e-4, le=0.9999)]] = Field(
        [0.05, 0.2, 0.5, 0.95, 0.99],
        min_length=1,
        description="The quantiles to report; for anything rarer than 1e-4, declare an event.",
    )
    interval: float = Field(
        0.9, ge=0.5, le=0.99, description="The probability that `low` and `high` enclose."
    )
    floods_per_year: PositiveFloat | None = Field(
        None, description="Mean number of floods a year; it turns probabilities to return periods."
    )
    min_q2: float = Field(
        0.7, lt=1, description="Results of an output whose Q² is lower are marked unreliable."
    )
    parts: dict[str, Parts] = Field(
        {}, description="Named sets of events and inputs that repeat over parts, ranked together."
    )


class Event(Block):
    output: str = Field(description="The output or regime that decides the event.")
    above: float | None = Field(None, description="It happens when the output exceeds this.")
    below: float | None = Field(None, description="It happens when the output is under this.")
    equals: bool | float | str | None = Field(
        None, description="It happens when the output, usually a regime, has this value."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [self.above, self.below, self.equals].count(None) != 2:
            raise ValueError("give exactly one of above, below and equals")
        return self
