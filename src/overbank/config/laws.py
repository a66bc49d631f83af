"""The `inputs` block."""

from typing import ClassVar, Self

from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveFloat, model_validator

from overbank.config.base import Block
from overbank.config.report import Label
from overbank.errors import nearest

# Per law: the sets of keys that define it (exactly one must be given), and its optional keys.
LAWS: dict[str, tuple[list[str], str]] = {
    "uniform": (["min max"], ""),
    "loguniform": (["min max"], ""),
    "normal": (["mean sd"], "min max"),
    "lognormal": (["mean sd", "meanlog sdlog"], "min max"),
    "logpearson3": (["meanlog10 sdlog10 skew"], "min max"),
    "gumbel": (["location scale"], "min max"),
    "gev": (["location scale shape"], "min max"),
    "gpd": (["location scale shape"], "min max"),
    "exponential": (["scale"], "location min max"),
    "weibull": (["shape scale"], "location min max"),
    "gamma": (["shape scale"], "location min max"),
    "beta": (["alpha beta min max"], ""),
    "triangular": (["min mode max"], ""),
    "empirical": (["data", "file column"], "min max"),
    "tabulated": (["points", "file"], "min max"),
    "choice": (["values"], "weights"),
    "posterior": (["study", "file"], "column min max"),
}
# Where a law lies and what form it has: the keys that hold one number.
PARAMETERS = sorted(
    {key for forms, optional in LAWS.values() for key in " ".join([*forms, optional]).split()}
    - {"data", "file", "column", "points", "values", "weights", "study"}
    | {"times"}
)
_OF_ANY_LAW = {"law", "unit", "label", "range", "times", "draws", "errors"}


class Input(Block):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    has_keys: ClassVar[bool] = True  # false for a margin that is an object made in Python

    law: str = Field(description=f"One of {', '.join(LAWS)}.")
    min: float | None = Field(None, description="Lower bound; it truncates an unbounded law.")
    max: float | None = Field(None, description="Upper bound; it truncates an unbounded law.")
    range: tuple[float, float] | None = Field(
        None, description="Where runs go; by default min and max, or the 0.01% and 99.99% points."
    )
    unit: str = Field("", description="Shown in tables and figures.")
    label: Label = ""
    times: PositiveFloat | None = Field(
        None, description="Multiplies the input before min and max apply: a climate allowance."
    )
    draws: str | None = Field(
        None, description="A table of plausible parameters, as `overbank fit` writes it."
    )
    errors: dict[str, PositiveFloat] | None = Field(
        None, description="The standard error of each parameter that is not known exactly."
    )
    mean: float | None = Field(None, description="normal, lognormal: mean before truncation.")
    sd: PositiveFloat | None = Field(
        None, description="normal, lognormal: standard deviation before truncation."
    )
    meanlog: float | None = Field(None, description="lognormal: mean of the natural logarithm.")
    sdlog: PositiveFloat | None = Field(
        None, description="lognormal: standard deviation of the natural logarithm."
    )
    meanlog10: float | None = Field(None, description="logpearson3: mean of the base-10 logarithm.")
    sdlog10: PositiveFloat | None = Field(
        None, description="logpearson3: standard deviation of the base-10 logarithm."
    )
    skew: float | None = Field(None, description="logpearson3: skew of the logarithm.")
    location: float | None = Field(
        None, description="gumbel, gev, gpd: location; exponential, weibull, gamma: a shift."
    )
    scale: PositiveFloat | None = Field(None, description="Scale, in the input's unit.")
    shape: float | None = Field(
        None, description="gev, gpd: ξ, positive for a heavy tail; weibull, gamma: the shape k."
    )
    alpha: PositiveFloat | None = Field(None, description="beta: first shape.")
    beta: PositiveFloat | None = Field(None, description="beta: second shape.")
    mode: float | None = Field(None, description="triangular: the most likely value.")
    data: list[float] | None = Field(None, description="empirical: the observed values.")
    points: list[tuple[float, float]] | None = Field(
        None, description="tabulated: [value, cumulative probability] pairs, from 0 to 1."
    )
    file: str | None = Field(
        None,
        description="empirical, posterior: a table of values; "
        "tabulated: a table with columns value and probability.",
    )
    column: str | None = Field(
        None, description="empirical, posterior: the column (for a posterior, the input's name)."
    )
    study: str | None = Field(None, description="posterior: the study that calibrates the input.")
    values: list[str] | None = Field(None, description="choice: the named values.")
    weights: list[NonNegativeFloat] | None = Field(
        None, description="choice: relative probabilities of the values; equal by default."
    )

    @property
    def files(self) -> list[str]:
        """What the law reads, relative to the study folder."""
        if self.study:
            return [f"results/{self.study}/posterior_samples.csv"]
        return [file for file in (self.file, self.draws) if file]

    @property
    def parameters(self) -> dict[str, float]:
        """The numbers that define the law, any of which may be uncertain."""
        return {key: value for key in PARAMETERS if (value := getattr(self, key)) is not None}

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if not self.has_keys:
            return self
        if self.law not in LAWS:
            raise ValueError(f"unknown law '{self.law:.60}'. {nearest(self.law, LAWS)}")
        forms, optional = LAWS[self.law]
        given = {key for key, value in self if value is not None} - _OF_ANY_LAW
        if not any(given - set(optional.split()) == set(form.split()) for form in forms):
            needs = " or ".join(f"({form.replace(' ', ', ')})" for form in forms)
            also = f", and optionally {optional.replace(' ', ', ')}" if optional else ""
            raise ValueError(
                f"the {self.law} law takes {needs}{also}; "
                f"it was given {', '.join(sorted(given)) or 'nothing'}"
            )
        if problem := self._impossible() or self._cannot_vary():
            raise ValueError(problem)
        return self

    def _cannot_vary(self) -> str | None:
        if self.times and (self.law == "posterior" or "min" not in LAWS[self.law][1]):
            return f"a {self.law} law takes no `times`. Change its own keys"
        if (self.draws or self.errors) and self.law in ("choice", "posterior"):
            return f"a {self.law} has no parameters for `draws` or `errors`. Remove the key"
        for key in (self.errors or {}).keys() - self.parameters.keys():
            return f"errors: this law has no '{key:.60}'. {nearest(key, self.parameters)}"
        return None

    def _impossible(self) -> str | None:
        low = float("-inf") if self.min is None else self.min
        high = float("inf") if self.max is None else self.max
        if low >= high:
            return "min must be below max. To hold an input still, list it under a study's `fixed`"
        if self.range and self.range[0] >= self.range[1]:
            return "range must be [low, high] with low below high"
        if self.range and (self.range[1] <= low or self.range[0] >= high):
            return "range must overlap min and max, or no run would fall where the law lies"
        if self.law == "loguniform" and low <= 0:
            return "min must be above 0 for a loguniform law"
        if self.law == "lognormal" and self.mean is not None and self.mean <= 0:
            return "mean must be above 0. For the mean of the logarithm, use meanlog and sdlog"
        if self.meanlog10 is not None and abs(self.meanlog10) + 8 * (self.sdlog10 or 0) > 30:
            return (
                "meanlog10 and sdlog10 describe the base-10 logarithm: 1,000 has a logarithm of 3"
            )
        if self.law in ("weibull", "gamma") and (self.shape or 0) <= 0:
            return f"shape must be above 0 for a {self.law} law"
        if self.mode is not None and not low <= self.mode <= high:
            return "mode must lie between min and max"
        if self.law == "posterior" and not self.range and None in (self.min, self.max):
            return "give range (or min and max): runs are planned before the posterior is known"
        if self.values is not None:
            if len(set(self.values)) < max(len(self.values), 2) or self.range:
                return "a choice takes two or more different values, and no range"
            weights = self.weights
            if weights is not None and (len(weights) != len(self.values) or not any(weights)):
                return f"give {len(self.values)} weights, one per value and not all 0"
        return None
