"""The `analysis` and `events` blocks."""

from pydantic import Field

from overbank.config.base import Block


class Analysis(Block):
    probabilities: list[float] = Field(default_factory=lambda: [0.05, 0.2, 0.5, 0.95, 0.99])
    interval: float = 0.9
    floods_per_year: float | None = None


class Event(Block):
    output: str
    above: float | None = None
    below: float | None = None
    equals: float | str | None = None
