"""The `analysis` and `events` blocks."""

from typing import Annotated, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from overbank.config.base import Block
from overbank.config.report import Label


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
        description="The quantiles to report; for rarer levels, give `return_periods`.",
    )
    interval: float = Field(
        0.9, ge=0.5, le=0.99, description="The probability that `low` and `high` enclose."
    )
    floods_per_year: PositiveFloat | None = Field(
        None, description="Mean number of floods a year; it turns probabilities to return periods."
    )
    return_periods: list[Annotated[float, Field(gt=0, le=1e6)]] = Field(
        [],
        max_length=30,
        description="In years, up to a million: the levels of hazard.csv. It needs "
        "`floods_per_year`.",
    )
    floods_per_year_error: PositiveFloat | None = Field(
        None, description="The standard error of a `floods_per_year` that no `draws` give."
    )
    minima: list[str] = Field(
        [], description="Outputs whose return levels are rare low values, such as a freeboard."
    )
    min_q2: float = Field(
        0.7, lt=1, description="Results of an output whose Q² is lower are marked unreliable."
    )
    parts: dict[str, Parts] = Field(
        {}, description="Named sets of events and inputs that repeat over parts, ranked together."
    )

    @field_validator("return_periods")
    @classmethod
    def _in_order(cls, periods: list[float]) -> list[float]:
        return sorted(set(periods))

    @model_validator(mode="after")
    def _check_rate(self) -> Self:
        rate = self.floods_per_year
        if rate is None and (self.return_periods or self.floods_per_year_error):
            raise ValueError(
                "give floods_per_year too: 1 if the laws are those of each year's largest flood, "
                "or else the mean number of floods a year that `overbank fit` found"
            )
        if rate and self.return_periods and rate * self.return_periods[0] <= 1:
            raise ValueError(
                f"return_periods: with {rate:g} floods a year, no level is passed once in "
                f"{self.return_periods[0]:g} years. Give years, more than {1 / rate:.3g}"
            )
        return self


class Event(Block):
    output: str = Field(description="The output or regime that decides the event.")
    above: float | None = Field(None, description="It happens when the output exceeds this.")
    below: float | None = Field(None, description="It happens when the output is under this.")
    equals: bool | float | str | None = Field(
        None, description="It happens when the output, usually a regime, has this value."
    )
    label: Label = ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [self.above, self.below, self.equals].count(None) != 2:
            raise ValueError("give exactly one of above, below and equals")
        return self
