"""The `model` block of a TELEMAC case."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from overbank.config.base import Block
from overbank.config.friction import Friction
from overbank.config.models import SpatialSpec, is_unset
from overbank.errors import OverbankError

TelemacVersion = Literal["v9.0.0", "v8p5r0"]
KeywordValue = bool | int | float | str
_USUAL_SAVING = 20  # a tenth of the nodes and a third of the steps, less what any start costs


class Thin(Block):
    nodes: int | None = Field(
        default=None,
        ge=10,
        description="How many nodes to keep; by default a tenth, or up to a third of a small mesh.",
    )
    time_step: PositiveFloat | None = Field(
        default=None,
        description="The longest time step, in seconds; by default it grows as the cells do.",
    )
    trust_fortran: bool = Field(
        default=False,
        description="The user Fortran does not depend on node numbers or on the time step, though "
        "it seems to.",
    )


class TelemacSpec(SpatialSpec):
    kind: Literal["telemac"] = Field(description="A TELEMAC-2D case.")
    case: str = Field(description="The case folder; its files ending in .j2 are templates.")
    steering: str = Field(description="The steering file in the case folder, without `.j2`.")
    version: TelemacVersion = Field(
        default="v9.0.0",
        description="The pinned TELEMAC to install and run, unless `setup` loads the site's own.",
    )
    start: Literal["auto", "direct", "launcher"] = Field(
        default="auto",
        description="Start the solver directly or through telemac2d.py; `auto` starts the pinned "
        "TELEMAC directly and a site's build through its launcher.",
    )
    keywords: dict[str, KeywordValue | list[KeywordValue] | None] = Field(
        default_factory=dict,
        description="Keywords that replace those of the steering file; `null` removes one.",
    )
    files: dict[str, str] = Field(
        default_factory=dict,
        description="Stand-ins: a file name that the case uses, and the path to read instead.",
    )
    friction: Friction | None = Field(
        default=None,
        exclude_if=lambda value: value is None,
        description="Friction by zone, from polygons or from the case's own zones.",
    )
    flat_bed: bool = Field(
        default=False,
        exclude_if=lambda meant: not meant,
        description="A mesh without a BOTTOM is meant to have a flat bed at 0 m.",
    )
    hook: str | None = Field(
        default=None,
        description="`file.py:name`, a function that edits a run's files before the solver starts.",
    )
    hook_files: list[str] = Field(
        default_factory=list, description="Files that the hook reads but does not name in full."
    )
    keep: Literal["auto", "summary", "results"] = Field(
        default="auto",
        description="Keep only maxima and series (`summary`) or the result file too (`results`); "
        "`auto` keeps it for runs that cost more than a core-minute.",
    )
    duration: Literal["flood"] | None = Field(
        default=None,
        exclude_if=is_unset,
        description="`flood` lengthens each run until its own hydrograph has passed. It is the "
        "default for a case that gives no duration and has no hook.",
    )
    after_flood: NonNegativeFloat | None = Field(
        default=None,
        exclude_if=is_unset,
        description="With `duration: flood`, the seconds that a run goes on afterwards; by default "
        "a quarter of the time until then.",
    )
    spin_up: PositiveFloat | None = Field(
        default=None,
        exclude_if=is_unset,
        description="Seconds at the start of each run in which no maximum counts and nothing is "
        "printed.",
    )
    thin: Thin | None = Field(
        default=None,
        exclude_if=is_unset,
        description="Run the case on a thinned copy of its mesh, with a longer time step.",
    )

    def coarsened(self) -> Self:
        """The same case on a mesh that Overbank thins."""
        if self.thin is not None:
            raise OverbankError(
                "the model is thinned already. Remove its `thin`, or give the coarse runs fewer "
                "nodes with `model: {thin: {nodes: ...}}`."
            )
        seconds = self.run_seconds and self.run_seconds / _USUAL_SAVING
        return self.model_copy(update={"thin": Thin(), "run_seconds": seconds})

    def with_time_step(self, seconds: float) -> Self:
        """The same thinned case, with at most that step."""
        assert self.thin
        return self.model_copy(update={"thin": self.thin.model_copy(update={"time_step": seconds})})

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        if self.after_flood is not None and not self.duration:
            raise ValueError("`after_flood` needs `duration: flood`: add that, or remove it.")
        return self
