"""The config file as users write it."""

from typing import Any

from pydantic import Field, PositiveFloat

from overbank.config.analysis import Analysis, Event
from overbank.config.base import Block
from overbank.config.calibration import Calibration
from overbank.config.coarse import CoarseEntry
from overbank.config.dependence import Dependence
from overbank.config.designs import MAX_RUNS, DesignSpec, SpaceFilling
from overbank.config.kinds import ModelSpec
from overbank.config.laws import Input
from overbank.config.maps import Maps
from overbank.config.outputs import Output
from overbank.config.report import Label, Report
from overbank.config.study import Point, SurrogateKind

MAX_INPUTS = 500  # a study of a long dyke has about 300


class Budget(Block):
    core_hours: PositiveFloat = Field(
        default=1000,
        description="A campaign estimated above this stops before it submits anything.",
    )


class StudyEntry(Block):
    label: Label = ""
    runs: int | None = Field(
        default=None,
        ge=1,
        le=MAX_RUNS,
        description="Runs of a space-filling, adaptive or tail design; by default 10 per input and "
        "at least 20. For a table model, the first rows to use; by default all.",
    )
    design: DesignSpec = Field(
        default_factory=SpaceFilling,
        description="Where the runs go: by default `tail` with return periods, and otherwise "
        "`space_filling`.",
    )
    coarse: CoarseEntry | None = Field(
        default=None, description="Cheap runs of a coarser model, which help the fine ones."
    )
    design_flood_runs: int | None = Field(
        default=None,
        ge=0,
        le=MAX_RUNS,
        description="The most further runs that verify the design floods; 0 for none. By default "
        "as many as the study has runs, but from 12 to 60.",
    )
    fixed: Point = Field(
        default_factory=dict,
        description="Inputs held at a value. Inputs that depend on them are conditioned on it.",
    )
    checks: int = Field(
        default=0,
        ge=0,
        le=MAX_RUNS,
        description="Further runs, drawn from the dependent law, to set the surrogate against.",
    )
    surrogate: SurrogateKind = Field(
        default="auto",
        description="`auto` chooses its form by cross-validation; `kriging` is plain kriging.",
    )
    max_failed: float = Field(
        default=0.02,
        ge=0,
        lt=1,
        description="The largest share of failed runs with which the analysis goes on.",
    )
    ranks: int | None = Field(
        default=None, ge=1, description="MPI ranks of each run; by default `overbank-ranks`."
    )
    model: dict[str, Any] = Field(
        default_factory=dict,
        description="Keys that replace those of `model`, or a whole model of another kind. "
        "`constants`, `keywords`, `files` and `friction` are merged entry by entry. `null` drops "
        "an entry, or all of them; for one keyword, it removes that of the steering file too.",
    )
    without_keywords: list[str] = Field(
        default_factory=list,
        description="Entries of `model.keywords` that this study leaves to the steering file.",
    )
    inputs: dict[str, Any] = Field(
        default_factory=dict,
        description="Inputs to add or change. An entry with `law` replaces the input; one "
        "without changes the keys it gives.",
    )
    dependence: list[Dependence] | None = Field(
        default=None, description="Replaces `dependence` in this study."
    )
    outputs: dict[str, Output] | None = Field(
        default=None, description="Replaces `outputs` in this study."
    )
    observed: str | None = Field(
        default=None, description="A table of observations: the study also calibrates."
    )
    calibration: Calibration = Field(default_factory=Calibration, description="How to calibrate.")
    maps: Maps | None = Field(default=None, description="`maps: {}` also draws flood maps.")


class Config(Block):
    seed: int = Field(default=0, ge=0, lt=2**31, description="Decides every random draw.")
    store: str = Field(default="store", description="Where runs are kept; outside `results/`.")
    budget: Budget = Field(default_factory=Budget, description="What a campaign may cost.")
    model: ModelSpec = Field(description="What one run is.")
    inputs: dict[str, Input] = Field(
        min_length=1, max_length=MAX_INPUTS, description="Each uncertain input and its law."
    )
    dependence: list[Dependence] = Field(
        default_factory=list, description="Copulas that join the truncated margins."
    )
    constraints: list[str] = Field(
        default_factory=list,
        description="Conditions such as `tm < d`. Designs skip points that break them, and both "
        "laws are conditioned on them.",
    )
    groups: dict[str, list[str]] = Field(
        default_factory=dict, description="Named groups of inputs, for `group_indices.csv`."
    )
    outputs: dict[str, Output] = Field(min_length=1, description="What is read from each run.")
    events: dict[str, Event] = Field(
        default_factory=dict, description="Yes-or-no outcomes whose probability is wanted."
    )
    analysis: Analysis = Field(default_factory=Analysis, description="What the analyses report.")
    report: Report = Field(default_factory=Report, description="The report's title block.")
    studies: dict[str, StudyEntry] = Field(
        min_length=1, max_length=200, description="Each study; it gets a folder in `results/`."
    )
