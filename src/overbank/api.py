"""The Python interface that users may rely on; docs/python.md describes it."""

import contextlib
import dataclasses
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from overbank.analysis.indices import estimate_indices
from overbank.campaign.plan import Plan
from overbank.config.outputs import Output
from overbank.config.study import Study, SurrogateKind
from overbank.errors import OverbankError
from overbank.laws.joint import JointLaw
from overbank.surrogates import fit, model
from overbank.surrogates.runs import SEARCH_RUNS
from overbank.tables import read_result

__all__ = [
    "JointLaw",
    "OverbankError",
    "Study",
    "Surrogate",
    "estimate_indices",
    "fit_surrogate",
    "load_study",
    "read_result",
]


class Surrogate(model.Surrogate):
    """Like `overbank predict`, it answers only within the ranges of its runs."""

    @staticmethod
    def load(path: Path | str) -> "Surrogate":
        return Surrogate(**_fields(model.Surrogate.load(Path(path))))

    def extrapolating(self) -> model.Surrogate:
        """The same surrogate, which also answers where no run supports it."""
        return model.Surrogate(**_fields(self))

    def _accepted(self, x: np.ndarray) -> np.ndarray:
        x = _by_name(x, self.inputs)
        if x.shape[1:] != (len(self.inputs),) or not np.isfinite(x).all():
            raise OverbankError(
                "give finite numbers, with one row per point and one column for each of "
                f"{', '.join(self.inputs)}, in that order."
            )
        self.space.refuse_outside(x, "`surrogate.extrapolating()`")
        return x


def fit_surrogate(
    x: np.ndarray,
    table: Any,
    outputs: Mapping[str, Output],
    ranges: Mapping[str, tuple[float, float]],
    choices: Mapping[str, list[str]] | None = None,
    kind: SurrogateKind = "auto",
    seed: int = 0,
) -> Surrogate:
    x = _by_name(x, sorted(ranges))

    def tell(done: str) -> None:
        if len(x) > SEARCH_RUNS:  # fewer take seconds
            print(done, file=sys.stderr)

    fitted = fit.fit_surrogate(x, table, outputs, ranges, choices, kind, seed, tell)
    return Surrogate(**_fields(fitted))


def load_study(name: str, folder: Path | str = ".") -> Study:
    """One study of a study folder, checked, with its overrides applied and its ranges known."""
    with contextlib.chdir(folder):
        plan = Plan()
        plan.check()
        return plan.study(name).study


def _by_name(x: Any, names: list[str]) -> np.ndarray:
    """A data frame's columns go by their names, in whatever order they stand."""
    if not isinstance(x, pd.DataFrame):
        return np.asarray(x, float)
    if lacking := [name for name in names if name not in x]:
        raise OverbankError(f"the points have no column {', '.join(lacking)}. Add it.")
    return x[names].to_numpy(float)


def _fields(surrogate: model.Surrogate) -> dict[str, Any]:
    return {field.name: getattr(surrogate, field.name) for field in dataclasses.fields(surrogate)}
