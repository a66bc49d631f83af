"""The `dependence` block."""

from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, model_validator

from overbank.config.base import Block
from overbank.config.models import is_unset
from overbank.errors import nearest


@dataclass(frozen=True)
class Parameter:
    """A copula parameter's interval, unrotated; `signed` ones are negated at 90° and 270°."""

    name: str
    low: float
    high: float
    brackets: str = "[]"
    signed: bool = True

    def allows(self, value: float) -> bool:
        above = value >= self.low if self.brackets[0] == "[" else value > self.low
        return above and (value <= self.high if self.brackets[1] == "]" else value < self.high)

    def describe(self, negated: bool) -> str:
        low, high, brackets = self.low, self.high, self.brackets
        if negated:
            low, high = -high, 0 - low
            brackets = brackets[::-1].translate(str.maketrans("[]()", "][)("))
        return f"{self.name} in {brackets[0]}{low:g}, {high:g}{brackets[1]}"


_RHO = Parameter("rho", -1, 1, "()")
_TAWN = [Parameter("theta", 1, 60), Parameter("psi", 0, 1, signed=False)]
# VineCopula's `par` and `par2`, within the limits that vinecopulib evaluates reliably.
COPULAS: dict[str, list[Parameter]] = {
    "independence": [],
    "gaussian": [_RHO],
    "student": [_RHO, Parameter("degrees of freedom", 2, 50, "(]")],
    "frank": [Parameter("theta", -35, 35)],
    "clayton": [Parameter("theta", 0, 28, "(]")],
    "gumbel": [Parameter("theta", 1, 50)],
    "joe": [Parameter("theta", 1, 30, "(]")],
    "bb1": [Parameter("theta", 0, 7, "(]"), Parameter("delta", 1, 7)],
    "bb6": [Parameter("theta", 1, 6), Parameter("delta", 1, 8)],
    "bb7": [Parameter("theta", 1, 6), Parameter("delta", 0.01, 25)],
    "bb8": [Parameter("theta", 1, 8), Parameter("delta", 1e-4, 1)],
    "tawn1": _TAWN,
    "tawn2": _TAWN,
}
UNROTATED = ("independence", "gaussian", "student", "frank")


class Dependence(Block):
    copula: str = Field(description=f"One of {', '.join(COPULAS)}.")
    pair: tuple[str, str] | None = Field(
        None, description="Two inputs, in the order of VineCopula's u1 and u2."
    )
    given: list[str] = Field([], description="The inputs that this edge of a vine conditions on.")
    rotation: Literal[0, 90, 180, 270] = Field(
        0, description="Degrees; 180 is the survival copula, 90 and 270 take negative parameters."
    )
    parameters: list[float] = Field([], description="VineCopula's par and, if it has one, par2.")
    group: list[str] | None = Field(
        None, description="In place of pair: inputs joined by one Gaussian copula."
    )
    correlation: list[list[float]] | None = Field(
        None, description="The group's correlation matrix (plain, not partial, correlations)."
    )
    draws: str | None = Field(
        None,
        exclude_if=is_unset,
        description="A table of plausible copulas for a pair, as `overbank fit` writes it.",
    )
    errors: list[NonNegativeFloat] | None = Field(
        None, exclude_if=is_unset, description="The standard error of each of `parameters`."
    )

    @property
    def files(self) -> list[str]:
        """What the copula reads, relative to the study folder."""
        return [self.draws] if self.draws else []

    @property
    def heading(self) -> str:
        """How a table of draws names this edge: `a:b`, or `a:b|c,d`."""
        return ":".join(self.pair or ()) + ("|" + ",".join(self.given) if self.given else "")

    @property
    def members(self) -> list[str]:
        return [*(self.pair or self.group or ()), *self.given]

    @property
    def unrotated_parameters(self) -> list[float]:
        sign = -1 if self.rotation in (90, 270) else 1
        pairs = zip(COPULAS[self.copula], self.parameters, strict=True)
        return [sign * value if parameter.signed else value for parameter, value in pairs]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.copula not in COPULAS:
            name = "student" if self.copula == "t" else self.copula
            raise ValueError(f"unknown copula '{self.copula}'. {nearest(name, COPULAS)}")
        if (self.pair is None) == (self.group is None):
            raise ValueError("give either pair: [a, b] or group: [a, b, c]")
        if len(set(self.members)) < max(len(self.members), 2):
            raise ValueError("name two or more inputs, each only once in pair, given and group")
        if self.pair:
            self._check_pair()
        else:
            self._check_group()
        return self

    def _check_pair(self) -> None:
        if self.correlation is not None:
            raise ValueError("correlation is for a group; a pair takes parameters: [rho]")
        if self.rotation and self.copula in UNROTATED:
            raise ValueError(
                f"the {self.copula} copula has no rotation. Remove it; "
                "a negative parameter gives negative dependence"
            )
        expected, turned = COPULAS[self.copula], self.rotation in (90, 270)
        if len(self.parameters) != len(expected) or not all(
            map(Parameter.allows, expected, self.unrotated_parameters)
        ):
            wanted = "; ".join(each.describe(turned and each.signed) for each in expected)
            signs = " As in VineCopula, rotations 90 and 270 take negative parameters."
            raise ValueError(
                f"parameters {self.parameters} are impossible for the {self.copula} copula, which "
                f"takes: {wanted or 'none'}.{'' if self.copula in UNROTATED else signs}"
            )
        if self.errors is not None and len(self.errors) != len(self.parameters):
            raise ValueError("errors takes one standard error for each of parameters; 0 if exact")
        if self.copula == "frank" and self.parameters == [0]:
            raise ValueError("a frank copula with parameter 0 is `copula: independence`")

    def _check_group(self) -> None:
        if self.draws or self.errors:
            raise ValueError("draws and errors are for pairs. Write the group as pairs of a vine")
        if self.copula != "gaussian" or self.given or self.rotation or self.parameters:
            raise ValueError(
                "a group takes only copula: gaussian and correlation. For other copulas, list pairs"
            )
        size, matrix = len(self.members), self.correlation or []
        if [len(row) for row in matrix] != [size] * size:
            raise ValueError(f"correlation must have {size} rows of {size} numbers")
        if any(matrix[i][i] != 1 for i in range(size)) or matrix != [
            list(column) for column in zip(*matrix, strict=True)
        ]:
            raise ValueError("correlation must be symmetric, with 1 on its diagonal")
