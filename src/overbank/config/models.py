"""The `model` block: what all kinds share, and the simple ones. `kinds` chooses among them."""

from pathlib import PurePath
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from overbank.config.base import Block
from overbank.config.outputs import PeakAt

# The endings of files of results, by the module of `spatial.results` that reads them.
RESULT_FORMATS = {
    "ugrid": (".nc", ".nc4"),
    "sww": (".sww",),
    "selafin": (".slf", ".res", ".ser", ".srf"),
    "raster": (".tif", ".tiff", ".asc", ".max"),
}


def result_format(name: str) -> str | None:
    ending = PurePath(name).suffix.lower()
    return next((kind for kind, endings in RESULT_FORMATS.items() if ending in endings), None)


def is_unset(value: object) -> bool:
    """Staged cases are named after a spec's dump, which a new key must leave as it was."""
    return value is None


class RunnableSpec(Block):
    """The block of any model that Overbank runs itself."""

    kind: str = Field(description="Which kind of model this is.")
    constants: dict[str, Any] = Field(
        default_factory=dict,
        description="Named values that the model receives beside the inputs, alike in every run.",
    )
    setup: list[str] = Field(
        default_factory=list,
        description="Bash lines that prepare the environment of runs, such as `module load`.",
    )
    run_seconds: PositiveFloat | None = Field(
        default=None, description="How long one run takes, for planning until runs are timed."
    )
    max_seconds: PositiveFloat | None = Field(
        default=None,
        description="A run that lasts longer fails. By default the limit follows the runs that "
        "are already timed. It is no part of a run's name.",
    )
    trace: bool = Field(
        default=True,
        description="Watch which files each run uses. Switch it off only where Overbank says that "
        "it cannot, and then fill in `depends_on`.",
    )
    depends_on: list[str] = Field(
        default_factory=list,
        description="Files and folders that runs read unseen: without `trace`, or in processes "
        "that another service starts, as `srun` and Docker do. An edit makes new runs.",
    )


class SpatialSpec(RunnableSpec):
    """The block of a `SpatialModel`: its outputs take `at` and `polygon`, and it can be mapped."""

    crs: str | None = Field(
        default=None, description="The mesh's coordinate system, such as EPSG:2154, for maps."
    )
    allow_peak_at: PeakAt | None = Field(
        default=None,
        exclude_if=is_unset,
        description="For maps and every output: a maximum at the run's `start`, at its `end` or at "
        "`either` is meant. It is no part of a run's name.",
    )


class CommandSpec(RunnableSpec):
    kind: Literal["command"] = Field(description="A program, run in a copy of its case folder.")
    case: str = Field(description="The case folder; its files ending in .j2 are templates.")
    run: str = Field(
        description="The shell command of one run; it writes outputs.json, or `results`."
    )


class FunctionSpec(RunnableSpec):
    """The keys of a Python model, with or without `results`."""

    kind: Literal["python"] = Field(description="A Python function.")
    function: str = Field(
        description="`file.py:name`, a function from a dict of inputs to a dict of outputs."
    )
    files: list[str] = Field(
        default_factory=list, description="Other files that the function reads."
    )
    vectorised: bool = Field(
        default=False, description="The function also takes and returns arrays of many points."
    )


class PythonSpec(FunctionSpec):
    """One that only returns values, and so can also be called directly."""


class ResultsSpec(SpatialSpec):
    """What a command or a Python model adds if its runs write a file of fields."""

    results: str = Field(
        description="The file of fields that a run writes, by its path from the folder where it "
        "works: UGRID (.nc), SWW (.sww), Selafin (.slf), or a raster of the maximum depth (.tif, "
        ".asc)."
    )
    terrain: str | None = Field(
        default=None,
        description="For a raster of depths, which tells no level without it: a raster of the bed, "
        "by its path from the same folder. A run may write it.",
    )
    keep: Literal["auto", "summary", "results"] = Field(
        default="auto",
        description="Keep only maxima and series (`summary`) or the result file too (`results`); "
        "`auto` keeps it for runs that cost more than a core-minute.",
    )

    @field_validator("results", "terrain")
    @classmethod
    def _within_the_run(cls, name: str | None) -> str | None:
        if name is None:
            return None
        path = PurePath(name)
        if path.is_absolute() or ".." in path.parts:
            raise ValueError(
                "give a path within the folder where the model works, such as flood.nc: each run "
                "has its own copy of that folder."
            )
        return str(path)

    @model_validator(mode="after")
    def _refuse_unknown_formats(self) -> Self:
        if not (kind := result_format(self.results)):
            endings = ", ".join(ending for known in RESULT_FORMATS.values() for ending in known)
            raise ValueError(f"`results` must end in one of {endings}, which tells its format.")
        if self.terrain and kind != "raster":
            raise ValueError(
                "`terrain` is the bed under a raster of depths, and a mesh has its own: remove it. "
                "To draw maps on a finer terrain, use `maps.terrain`."
            )
        return self


class CommandResultsSpec(CommandSpec, ResultsSpec):
    pass


class PythonResultsSpec(FunctionSpec, ResultsSpec):
    pass


class TableSpec(Block):
    kind: Literal["table"] = Field(description="Runs made elsewhere.")
    file: str = Field(description="A table with one run a row and a column per input and output.")
