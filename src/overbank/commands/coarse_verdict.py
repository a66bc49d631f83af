"""What one run of each model says of the coarse one: whether it is too far off, and what to set.

An implicit solver finishes with a step that is far too long, and its listing shows nothing amiss.
Only a second run with a shorter step tells that error from the mesh's own.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from overbank.config.outputs import Output
from overbank.models.base import StoredRun
from overbank.spatial.banks import FILM

# All these are judgements.
FAR = 0.25  # a gap, as a share of the value or of the mean depth
NEGLIGIBLE = 0.01  # of the mean depth: no step is worth shortening for less
STEP_MATTERS = 0.25  # the share of the gap that a shorter step must remove


@dataclass(frozen=True)
class CheckRun:
    """A finished run, with its model and its outputs."""

    model: Any
    run: StoredRun
    values: dict[str, Any]
    seconds: float
    ranks: int

    @property
    def core_seconds(self) -> float:
        return self.seconds * self.ranks


def verdict(
    outputs: Mapping[str, Output],
    fine: CheckRun,
    coarse: CheckRun,
    rerun: Callable[[float], CheckRun],
) -> Iterator[str]:
    """`rerun` makes a thinned run again, with at most that time step."""
    if lacking := [name for name in outputs if name not in coarse.values]:
        yield f"The coarse model gives no {', '.join(lacking)}: only the fine runs serve there."
    far = [
        name
        for name, output in outputs.items()
        if name in coarse.values and _is_far(output, fine.values[name], coarse.values[name])
    ]
    cure = "Unless it has other units, give a closer one under `coarse.model`."
    if getattr(coarse.model.spec, "thin", None):
        gap, depth = _depth_gap(fine, coarse)
        yield f"Maximum depths differ by {gap:.2f} m on average, in {depth:.2f} m of water."
        far += ["the map of depths"] * (gap > FAR * depth)
        nodes = min(3 * len(coarse.model.mesh().x), len(fine.model.mesh().x) * 2 // 3)
        cure = f"Try `nodes: {nodes}` under `coarse.model.thin`."
        if nodes <= len(coarse.model.mesh().x):
            cure = "This mesh does not bear thinning: remove `coarse`."
        if (step := _shorter_step(coarse.run)) and gap > NEGLIGIBLE * depth:
            shorter = _depth_gap(fine, rerun(step))[0]
            yield f"With a time step of {step:g} s they differ by {shorter:.2f} m."
            if shorter < (1 - STEP_MATTERS) * gap:
                yield (
                    f"Warning: the thinned run's step of {coarse.run.values['time_step']:.3g} s is "
                    f"too long. Set `time_step: {step:g}` under `coarse.model.thin`, and check "
                    "again."
                )
                return
    if far:
        yield (
            f"Warning: the coarse run is far off in {', '.join(far)}. Fine runs correct a steady "
            f"gap, but one this large seldom is steady. {cure}"
        )
    else:
        yield "The coarse run is close enough here for fine runs to correct it."


def _is_far(output: Output, fine: Any, coarse: Any) -> bool:
    if output.regime:
        return bool(fine != coarse)
    # The size of a margin or of a level says nothing: it depends on where their zero is.
    if output.series or output.margin_of or output.variable == "level":
        return False
    return bool(abs(coarse - fine) > FAR * max(abs(fine), abs(coarse)))


def _depth_gap(fine: CheckRun, thinned: CheckRun) -> tuple[float, float]:
    """The mean gap and the mean depth, over the kept nodes that either run flooded."""
    mesh, own = fine.model.mesh(), thinned.model.mesh()
    kept = KDTree(np.column_stack([mesh.x, mesh.y])).query(np.column_stack([own.x, own.y]))[1]
    depths = fine.model.max_depth(fine.run)[kept], thinned.model.max_depth(thinned.run)
    if not (wet := np.maximum(*depths) > FILM[0]).any():
        return 0.0, 0.0
    return float(np.abs(depths[1] - depths[0])[wet].mean()), float(depths[0][wet].mean())


def _shorter_step(run: StoredRun) -> float | None:
    """About half of a thinned run's step, but not less than the case's own."""
    step, own = run.values["time_step"], run.values["own_time_step"]
    return max(float(f"{step / 2:.3g}"), own) if step > own else None
