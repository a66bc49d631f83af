"""The `outputs` block."""

from overbank.config.base import Block


class Output(Block):
    unit: str = ""
    min: float | None = None
    max: float | None = None
    regime: bool = False
    margin_of: str | None = None
    variable: str | None = None
    statistic: str | None = None
    at: tuple[float, float] | None = None
