"""A study's `coarse` block: cheap runs that help the surrogate of its own, fine model."""

from typing import Any

from pydantic import Field

from overbank.config.base import Block
from overbank.config.designs import MAX_RUNS
from overbank.config.kinds import ModelSpec

HOW_TO_MEND_COARSE = (
    "Mend the coarse model under `coarse.model` (a thinned case takes a shorter step as "
    "`thin: {time_step: ...}`, and more nodes as `thin: {nodes: ...}`)"
)


class CoarseEntry(Block):
    """The block as users write it."""

    runs: int | None = Field(
        default=None,
        ge=1,
        le=MAX_RUNS,
        description="Runs of the coarse model; by default ten for each fine run. For a table, the "
        "first rows to use; by default all.",
    )
    model: dict[str, Any] = Field(
        default_factory=dict,
        description="Keys that change the study's model into the coarse one or, with `kind`, a "
        "whole model or a table. By default a TELEMAC case with its mesh thinned.",
    )
    ranks: int = Field(default=1, ge=1, description="MPI ranks of each coarse run.")


class Coarse(Block):
    """The block with its whole model worked out."""

    model: ModelSpec
    runs: int | None = None
    ranks: int = Field(default=1, exclude=True)  # no step may depend on it
    case: str = ""  # as `Study.case`; a table has none
