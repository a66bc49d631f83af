"""The `inputs` and `dependence` blocks."""

from overbank.config.base import Block


class Input(Block):
    law: str
    min: float | None = None
    max: float | None = None
    range: tuple[float, float] | None = None
    unit: str = ""
    mean: float | None = None
    sd: float | None = None
    meanlog: float | None = None
    sdlog: float | None = None
    location: float | None = None
    scale: float | None = None
    values: list[str] | None = None


class Dependence(Block):
    copula: str
    pair: tuple[str, str] | None = None
    given: list[str] = []
    rotation: int = 0
    parameters: list[float] = []
    group: list[str] | None = None
    correlation: list[list[float]] | None = None
