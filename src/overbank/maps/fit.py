"""Fit a field by the method that cross-validation prefers.

Each fold repeats the whole fit, length scales included, and predicts the runs that it left out in
their true regime. A method's score is the root mean square of those errors over runs and locations.
The choice goes by their mean size, though: the squares hang on a few nodes that a breach or a front
just reaches or misses, which every method gets wrong, and which rank the methods by chance.

The squared errors of the chosen method are kept by location and by state. With Eⱼₛ their sum over
the nₛ runs of a state, and ēⱼ their mean over all runs,

    eⱼₛ = (Eⱼₛ + n₀ ēⱼ) / (nₛ + n₀),

so that a state with few runs takes most of its error from the others. The term in ēⱼ is left out
where the state never wets the location. The same errors set the size of the draws of `errors`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from overbank.config.maps import FieldMethod
from overbank.maps.blocks import fill, in_blocks, spaced
from overbank.maps.breaches import BreachAlignment, BreachEmulator
from overbank.maps.covariances import PooledFit
from overbank.maps.emulator import ConditionalField, FieldEmulator, dried, emulated_locations
from overbank.maps.errors import PRIOR_RUNS, FieldError, Folds
from overbank.maps.outer_product import outer_product
from overbank.maps.runs import FieldDesign
from overbank.maps.subemulators import reduced_basis, subemulators
from overbank.surrogates.subsets import deal_folds

METHODS = tuple(method for method in get_args(FieldMethod) if method != "auto")
# A basis spreads the errors of deep water over shallow water: at an equal error it gave worse
# probabilities there. The size of the handicap, like the rest, is a judgement.
HANDICAPS = {"reduced_basis": 1.05}
FEWEST_OPENED = 4  # runs with a breach, to emulate it
COMPARED = 4000  # locations on which the methods compete


@dataclass(frozen=True)
class FieldRuns:
    """The heights (locations, runs) of some runs, and those runs aligned on any breach."""

    design: FieldDesign
    heights: np.ndarray
    alignments: Sequence[BreachAlignment] = ()

    def of_runs(self, rows: np.ndarray) -> "FieldRuns":
        alignments = [dyke.of_runs(rows) for dyke in self.alignments]
        return FieldRuns(self.design.take(rows), self.heights.take(rows, axis=1), alignments)

    def at(self, locations: np.ndarray) -> "FieldRuns":
        alignments = [dyke.among(locations) for dyke in self.alignments]
        return FieldRuns(
            self.design, self.heights[locations], [dyke for dyke in alignments if len(dyke.nodes)]
        )


class FieldFitter:
    def __init__(
        self,
        wet_depth: float,
        times: int = 1,
        threads: int = 1,
        tell: Callable[[str], None] = lambda done: None,
    ) -> None:
        """Heights under `wet_depth` are dry. In a series, each point has `times` locations."""
        self.wet_depth, self._times, self.threads, self._tell = wet_depth, times, threads, tell

    def fit(
        self,
        design: FieldDesign,
        heights: np.ndarray,
        method: FieldMethod = "auto",
        alignments: Sequence[BreachAlignment] = (),
    ) -> FieldEmulator:
        """`heights` is (locations, runs), in single precision; it is overwritten."""
        return self.validated(design, heights, method, alignments)[0]

    def validated(
        self,
        design: FieldDesign,
        heights: np.ndarray,
        method: FieldMethod,
        alignments: Sequence[BreachAlignment],
    ) -> tuple[FieldEmulator, np.ndarray]:
        """The same, with its errors (emulated locations, runs) in the folds of `folds_of`."""
        fill(heights, lambda block: dried(heights[block], self.wet_depth), 1)
        wet_runs = np.count_nonzero(heights, axis=1).astype(np.int32)
        if self._times > 1:  # the outer product needs every time at every point
            wet_runs = wet_runs.clip(1)
        runs = FieldRuns(design, heights, alignments)
        if not wet_runs.all():
            runs = runs.at(emulated_locations(wet_runs))

        methods, compared = METHODS if method == "auto" else [method], runs
        if len(runs.heights) > COMPARED and self._times == 1 and method == "auto":
            # An alignment needs its whole dyke, and all methods treat them alike.
            some = spaced(len(runs.heights), COMPARED)
            on_dykes = np.concatenate([[], *(dyke.nodes for dyke in runs.alignments)])
            compared = replace(runs, alignments=[]).at(some[~np.isin(some, on_dykes)])
        folds = folds_of(design)
        errors = self._cross_validate(compared, methods, folds)
        scores = {
            name: float(np.sqrt(_squares(design, error).mean(axis=0).sum() / len(design)))
            for name, error in errors.items()
        }
        best = min(errors, key=lambda name: _total_size(errors[name]) * HANDICAPS.get(name, 1))
        if compared is not runs:
            errors = self._cross_validate(runs, [best], folds)
        [emulator] = self.emulators(runs, [best])
        self._tell(f"fitted by {best} to {len(design):,} runs")

        rows = emulator.rows
        # The components of a basis are no locations, so there the pooled covariance serves.
        choices = rows.choices if rows.basis is None else np.zeros(len(runs.heights), np.int16)
        error = FieldError.calibrated(design, rows.covariances, choices, folds, errors[best])
        error.scales[:] *= design.floods(runs.heights)
        squares = mean_squares(design, errors[best], emulator.floods)
        return FieldEmulator(wet_runs, emulator, squares, best, scores, [error]), errors[best]

    def emulators(self, runs: FieldRuns, methods: Sequence[str]) -> list[ConditionalField]:
        """The field fitted by each of these methods, with no validation."""
        design, heights, breaches = runs.design, runs.heights, []
        if runs.alignments:
            heights = heights.copy()
        for dyke in runs.alignments:
            if len(dyke.opened) >= FEWEST_OPENED:
                breaches.append(_breach(design, dyke))
                heights[dyke.nodes] = dyke.beside
        pooled = PooledFit.fit(design, heights, self.threads)
        floods = design.floods(heights).astype(np.uint8)
        fitters = {
            "outer_product": lambda: outer_product(pooled, self._times),
            "subemulators": lambda: subemulators(pooled, self.threads),
            "reduced_basis": lambda: reduced_basis(pooled),
        }
        return [
            ConditionalField(design, fitters[name](), floods, self.wet_depth, breaches)
            for name in methods
        ]

    def _cross_validate(
        self, runs: FieldRuns, methods: Sequence[str], folds: Folds
    ) -> dict[str, np.ndarray]:
        """By method: the errors (locations, runs); NaN where a run is dry, and is predicted so."""
        errors = {name: np.empty_like(runs.heights) for name in methods}
        for fold, (rows, others) in enumerate(folds):
            fitted = self.emulators(runs.of_runs(others), methods)
            for name in methods:
                errors[name][:, rows] = self._errors(fitted.pop(0), runs.of_runs(rows))
            size = len(runs.heights)
            self._tell(f"validated fold {fold + 1} of {len(folds)} at {size:,} locations")
        return errors

    def _errors(self, emulator: ConditionalField, left_out: FieldRuns) -> np.ndarray:
        predicted, heights = (
            emulator.at(left_out.design.unit, left_out.design.states),
            left_out.heights,
        )
        return fill(
            np.empty_like(heights),
            lambda block: wet_errors(predicted(block), heights[block]),
            self.threads,
        )


def folds_of(design: FieldDesign) -> Folds:
    """Each has its share of every state."""
    return deal_folds(np.argsort(design.states, kind="stable"))


def wet_errors(predicted: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Their difference; NaN where both are dry."""
    return np.where((predicted > 0) | (heights > 0), predicted - heights, np.nan)


def mean_squares(design: FieldDesign, errors: np.ndarray, floods: np.ndarray) -> np.ndarray:
    """e: (locations, states)."""
    sums = _squares(design, errors)
    overall = sums.sum(axis=1, keepdims=True) / len(design)
    counts = np.bincount(design.states, minlength=design.state_count)
    return ((sums + PRIOR_RUNS * overall * floods) / (counts + PRIOR_RUNS)).astype(np.float32)


def _total_size(errors: np.ndarray) -> float:
    return sum(in_blocks(lambda block: float(np.nansum(np.abs(errors[block]))), len(errors)))


def _squares(design: FieldDesign, errors: np.ndarray) -> np.ndarray:
    """E: the squared errors at each location, summed over the runs of each state."""
    member = np.eye(design.state_count)[design.states]
    sums = in_blocks(lambda block: np.nan_to_num(errors[block]) ** 2 @ member, len(errors))
    return np.vstack(list(sums))


def _breach(design: FieldDesign, dyke: BreachAlignment) -> BreachEmulator:
    """Its place and depths are known from the runs that have one; its length is 0 in the rest."""

    def emulator(rows: np.ndarray, values: np.ndarray) -> ConditionalField:
        runs = FieldRuns(design.take(rows), np.atleast_2d(values).astype(np.float32))
        return FieldFitter(wet_depth=0).emulators(runs, ["subemulators"])[0]

    opened = dyke.opened
    opens = np.bincount(design.states[opened], minlength=design.state_count).clip(max=1)
    may_open = np.flatnonzero(opens[design.states])
    middle = emulator(opened, 1 + dyke.ends[:, opened].mean(axis=0))
    length = emulator(may_open, np.nan_to_num(dyke.ends[1] - dyke.ends[0])[may_open])
    within = emulator(opened, dyke.within[:, opened])
    return BreachEmulator(
        dyke.nodes, dyke.along, dyke.lines, opens, middle, length, within, dyke.step
    )
