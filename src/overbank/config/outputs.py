"""The `outputs` block."""

from array import array
from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from overbank.config.base import Block
from overbank.config.report import Label

Statistic = Literal["max", "final", "time_of_max", "arrival", "time_above", "series"]
PeakAt = Literal["start", "end", "either"]
Coordinates = tuple[float, float]
SOURCES = ("at", "points", "polygon", "listing", "function")
OVER_POLYGON = ("area", "volume")
_FOR_ANY_MODEL = {"unit", "min", "max", "regime", "margin_of"}
_ROUNDING = 1e-6  # of a bound, or of 1: solvers write single precision, which has seven digits
# What loggers and solvers write where they have no value, as typed and in single precision.
GAP_CODES = [-999, -999.9, -999.99, -999.999, -9999, -9999.9, -9999.99, -99999, -999999]
_NO_DATA = frozenset([*GAP_CODES, *array("f", GAP_CODES)])
_LEAST_FILL = 1e20  # the fill values of NetCDF files and rasters are this large, or larger


def allows(allowed: PeakAt | None, edge: Literal["start", "end"]) -> bool:
    return allowed in (edge, "either")


class Output(Block):
    unit: str = Field(default="", description="The unit shown in tables and figures.")
    label: Label = ""
    min: float | None = Field(
        default=None,
        description="The least value that makes sense, such as 0 for a depth. A run below it "
        "fails, and no prediction goes below it.",
    )
    max: float | None = Field(default=None, description="Likewise, the greatest value.")
    regime: bool = Field(
        default=False,
        description="The output is a label that splits the model's behaviour, not a number.",
    )
    margin_of: str | None = Field(
        default=None,
        description="The regime output that this one's sign tells; it guides the surrogate to the "
        "regime's edge and is not analysed.",
    )
    variable: str | None = Field(
        default=None,
        description="On a mesh: `depth` (the default), `level` or `speed`; `area` or `volume` over "
        "a polygon. TELEMAC: also a result variable such as `T1`.",
    )
    statistic: Statistic | None = Field(
        default=None,
        description="`series` for a time series, with any model. On a mesh: also `max` (the "
        "default), `final`, `time_of_max`, `arrival` and `time_above`.",
    )
    at: Coordinates | None = Field(
        default=None,
        description="On a mesh: the point [x, y], read from the wet corners of its triangle.",
    )
    points: str | None = Field(
        default=None,
        description="On a mesh: a table with columns name, x and y; each row gives one output.",
    )
    polygon: list[Coordinates] | str | None = Field(
        default=None,
        description="On a mesh: corners [[x, y], ...], a table with columns x and y, or `all` "
        "for the whole mesh.",
    )
    threshold: float | None = Field(
        default=None,
        description="On a mesh: the value to pass, for `arrival` and `time_above`.",
    )
    wet_depth: float = Field(
        default=0.01,
        ge=0,
        description="On a mesh: the depth in metres above which ground counts in a flooded `area`.",
    )
    times: list[float] | None = Field(
        default=None,
        description="The times of a `series`, in seconds. On a mesh, by default every printout.",
    )
    step: PositiveFloat | None = Field(
        default=None,
        exclude_if=lambda step: step is None,
        description="For a `series` that the model gives as a list: the seconds between its "
        "values, of which the first is at 0.",
    )
    from_printouts: bool = Field(
        default=False,
        description="TELEMAC: accept a maximum that is read from printouts, and so may be too low.",
    )
    allow_peak_at: PeakAt | None = Field(
        default=None,
        description="On a mesh: a maximum at the run's `start`, at its `end` or at `either` "
        "is meant, and needs no warning. By default, as `model.allow_peak_at` says.",
    )
    listing: str | None = Field(
        default=None,
        min_length=1,
        description="TELEMAC: the output is 1 if the solver's listing holds this text, else 0.",
    )
    function: str | None = Field(
        default=None,
        description="TELEMAC: `file.py:name`, a function that derives the output from a kept run.",
    )
    code: str = Field(
        default="",
        description="Set by Overbank: the text of `function`'s file, which jobs take with them.",
    )

    @property
    def series(self) -> bool:
        """A list of numbers, which goes to series.nc and is no column of runs.csv."""
        return self.statistic == "series"

    @property
    def spatial_keys(self) -> list[str]:
        """The keys that it sets and that only a model with a mesh or a grid heeds."""
        keys = self.model_dump(exclude_defaults=True, exclude=_FOR_ANY_MODEL)
        return [key for key in keys if not (self.series and key in ("statistic", "times", "step"))]

    def bound_passed_by(self, value: float) -> str | None:
        """`min` or `max`, if the value lies beyond it by more than rounding."""
        if self.min is not None and value < self.min - _ROUNDING * max(1, abs(self.min)):
            return "min"
        if self.max is not None and value > self.max + _ROUNDING * max(1, abs(self.max)):
            return "max"
        return None

    def unbounded(self) -> Self:
        """As a table of coarse runs may give it: in other units, or with the opposite sign."""
        return self.model_copy(update={"min": None, "max": None})

    def means_no_data(self, value: float) -> bool:
        """Whether it is a code for a missing value, such as -9999, and no bound says otherwise.

        A label may be any number, and a margin need make no sense on one side.
        """
        if self.regime or self.margin_of:
            return False
        bound = self.min if value < 0 else self.max
        return bound is None and (value in _NO_DATA or abs(value) >= _LEAST_FILL)

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError("`min` must be below `max`.")
        if self.regime + self.series + (self.margin_of is not None) > 1:
            raise ValueError("keep only one of `regime`, `margin_of` and `statistic: series`.")
        given = [key for key in SOURCES if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"keep only one of `{'` and `'.join(given)}`.")
        if (self.statistic in ("arrival", "time_above")) != (self.threshold is not None):
            raise ValueError(
                "`threshold` and `statistic: arrival` or `time_above` go together: give both "
                "or neither."
            )
        if (self.variable in OVER_POLYGON) != (self.polygon is not None):
            raise ValueError(
                "`polygon` and `variable: area` or `volume` go together: give both or neither."
            )
        if isinstance(self.polygon, list) and len(self.polygon) < 3:
            raise ValueError("`polygon` needs at least three corners.")
        if self.allow_peak_at and self.statistic not in (None, "max", "time_of_max"):
            raise ValueError("`allow_peak_at` serves `max` and `time_of_max`: remove it here.")
        if self.times is not None and not self.series:
            raise ValueError("`times` serves a series: add `statistic: series`, or remove it.")
        if self.step and (not self.series or self.times or self.at or self.points or self.polygon):
            raise ValueError(
                "`step` serves a `statistic: series` that has no `times`, and no point or polygon: "
                "remove it."
            )
        if self.times and not given and self.times != sorted(set(self.times)):
            raise ValueError("`times` must rise.")
        return self
