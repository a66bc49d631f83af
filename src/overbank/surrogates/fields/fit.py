"""Fit a field by the method that cross-validation prefers. Each fold repeats every choice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from overbank.config.maps import FieldMethod
from overbank.surrogates.fields.emulator import Breach, Emulator
from overbank.surrogates.fields.field import Field, emulated
from overbank.surrogates.fields.layout import Design, fill, in_pieces
from overbank.surrogates.fields.outer_product import outer_product
from overbank.surrogates.fields.scales import Pooled
from overbank.surrogates.fields.strips import Strip
from overbank.surrogates.fields.subemulators import reduced_basis, subemulators
from overbank.surrogates.model import Surrogate
from overbank.surrogates.runs import spread_over
from overbank.surrogates.validation import FOLDS

METHODS = get_args(FieldMethod)[1:]
# A basis spreads the errors of deep water over shallow water, which the RMSE hardly shows.
HANDICAPS = {"reduced_basis": 1.05}
MOST_RUNS = 1000
FEWEST_OPENED = 4
COMPARED = 4000  # locations on which the methods compete
PRIOR_RUNS = 2  # in a regime with fewer runs, the error is mostly taken to be that of the others


def design_of(surrogate: Surrogate, x: np.ndarray, table: Any) -> tuple[Design, np.ndarray]:
    """The runs to fit, and their rows in `table`, which has a column for each regime output."""
    # The labels tell a run's regime. At a jump that has none, the surrogate does.
    chances = surrogate.regime_probabilities(x) + 1e-9
    for name in surrogate.labels:
        chances *= surrogate.labels_of(name) == np.asarray(table[name]).astype(str)[:, None]
    regimes, unit = surrogate.predictor.regimes, surrogate.space.unit(x)
    design = Design(unit, regimes.states[chances.argmax(axis=1)], regimes.state_count)
    distinct = np.sort(np.unique(unit.round(9), axis=0, return_index=True)[1])
    rows = distinct[spread_over(design.states[distinct], MOST_RUNS)]
    return design.take(rows), rows


@dataclass(frozen=True)
class Sample:
    """A field at some runs."""

    design: Design
    heights: np.ndarray
    strips: Sequence[Strip] = ()

    def of_runs(self, rows: np.ndarray) -> "Sample":
        strips = [strip.of_runs(rows) for strip in self.strips]
        return Sample(self.design.take(rows), self.heights.take(rows, axis=1), strips)

    def at(self, locations: np.ndarray) -> "Sample":
        strips = [strip.among(locations) for strip in self.strips]
        return Sample(self.design, self.heights[locations], [s for s in strips if len(s.nodes)])


class Fitter:
    def __init__(
        self,
        film: float,
        times: int = 1,
        threads: int = 1,
        tell: Callable[[str], None] = lambda done: None,
    ) -> None:
        """Heights under `film` are dry. With `times`, the locations are so many for each point."""
        self._film, self._times, self._threads, self._tell = film, times, threads, tell

    def fit(
        self,
        design: Design,
        heights: np.ndarray,
        method: FieldMethod = "auto",
        strips: Sequence[Strip] = (),
    ) -> Field:
        """`heights` is (locations, runs), in single precision; it is overwritten."""
        fill(heights, lambda piece: np.where(heights[piece] < self._film, 0, heights[piece]), 1)
        wet_runs = np.count_nonzero(heights, axis=1).astype(np.int32)
        if self._times > 1:  # the outer product needs every time at every point
            wet_runs = wet_runs.clip(1)
        sample = Sample(design, heights, strips)
        if not wet_runs.all():
            sample = sample.at(emulated(wet_runs))

        methods, compared = METHODS if method == "auto" else [method], sample
        if len(sample.heights) > COMPARED and self._times == 1 and method == "auto":
            # Strips are needed whole, and all methods treat them alike.
            spaced = np.linspace(0, len(sample.heights) - 1, COMPARED).astype(int)
            on_strips = np.concatenate([[], *(strip.nodes for strip in sample.strips)])
            compared = replace(sample, strips=[]).at(spaced[~np.isin(spaced, on_strips)])
        errors = self._cross_validate(compared, methods)
        scores = {
            name: float(np.sqrt(error.mean(axis=0).sum() / len(design)))
            for name, error in errors.items()
        }
        best = min(scores, key=lambda name: scores[name] * HANDICAPS.get(name, 1))
        if compared is not sample:
            errors = self._cross_validate(sample, [best])
        [emulator] = self.emulators(sample, [best])
        overall = errors[best].sum(axis=1, keepdims=True) / len(design)
        counts = np.bincount(design.states, minlength=design.state_count)
        squares = (errors[best] + PRIOR_RUNS * overall * emulator.floods) / (counts + PRIOR_RUNS)
        self._tell(f"fitted by {best} to {len(design):,} runs")
        return Field(wet_runs, emulator, squares.astype(np.float32), best, scores)

    def emulators(self, sample: Sample, methods: Sequence[str]) -> list[Emulator]:
        """With no validation."""
        design, heights, breaches = sample.design, sample.heights, []
        if sample.strips:
            heights = heights.copy()
        for strip in sample.strips:
            if len(strip.opened) >= FEWEST_OPENED:
                breaches.append(_breach(design, strip))
                heights[strip.nodes] = strip.beside
        pooled = Pooled.fit(design, heights, self._threads)
        floods = design.floods(heights).astype(np.uint8)
        latents = {
            "outer_product": lambda: outer_product(pooled, self._times),
            "subemulators": lambda: subemulators(pooled, self._threads),
            "reduced_basis": lambda: reduced_basis(pooled),
        }
        return [Emulator(design, latents[name](), floods, self._film, breaches) for name in methods]

    def _cross_validate(self, sample: Sample, methods: Sequence[str]) -> dict[str, np.ndarray]:
        """By method: the squared errors at each location, summed over the runs of each state."""
        design, size = sample.design, len(sample.heights)
        order, folds = np.argsort(design.states, kind="stable"), min(FOLDS, len(design))
        errors = {name: np.zeros((size, design.state_count)) for name in methods}
        for fold in range(folds):
            rows = order[fold::folds]
            fitted = self.emulators(sample.of_runs(np.setdiff1d(order, rows)), methods)
            for name in methods:
                errors[name] += self._squared_errors(fitted.pop(0), sample.of_runs(rows))
            self._tell(f"validated fold {fold + 1} of {folds} at {size:,} locations")
        return errors

    def _squared_errors(self, emulator: Emulator, left_out: Sample) -> np.ndarray:
        runs, heights = left_out.design, left_out.heights
        predicted = emulator.at(runs.unit, runs.states)

        def summed(piece: slice) -> np.ndarray:
            return (predicted(piece) - heights[piece]) ** 2 @ np.eye(runs.state_count)[runs.states]

        return np.vstack(list(in_pieces(summed, len(heights), self._threads)))


def _breach(design: Design, strip: Strip) -> Breach:
    def emulator(rows: np.ndarray, values: np.ndarray) -> Emulator:
        sample = Sample(design.take(rows), np.atleast_2d(values).astype(np.float32))
        return Fitter(film=0).emulators(sample, ["subemulators"])[0]

    opened = strip.opened
    opens = np.bincount(design.states[opened], minlength=design.state_count).clip(max=1)
    might = np.flatnonzero(opens[design.states])
    middle = emulator(opened, 1 + strip.ends[:, opened].mean(axis=0))
    length = emulator(might, np.nan_to_num(strip.ends[1] - strip.ends[0])[might])
    within = emulator(opened, strip.within[:, opened])
    return Breach(strip.nodes, strip.along, strip.lanes, opens, middle, length, within)
