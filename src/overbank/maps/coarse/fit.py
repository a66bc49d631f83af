"""The emulator of a fine field from coarse and fine runs, trusted as far as the fine runs bear out.

Each fold of a cross-validation leaves out some fine runs, and predicts them twice: by correcting
their coarse twins, with the errors e, and by the emulator of the other fine runs alone, with the
errors a. The corrected runs then get the weight

    w = Σ a (a − e) / Σ (a − e)²,   between 0 and 1,

which minimises the squared error of the blend (Breiman 1996). If w is small, the coarse runs are
dropped. Otherwise the field is fitted to the fine runs and to the blend at the other coarse runs.
Its error then has two independent sources: that of kriging between those runs, and that of the
blend itself, which does not fall however many the coarse runs are. If the two together are no less
than the error of the fine runs alone, the coarse runs are dropped after all.

A twin that ends in another regime than its fine run is left out, as the gap between them is a jump.

References
----------
Breiman, L. (1996). Stacked regressions. Machine Learning 24(1), 49–64.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from overbank.config.maps import FieldMethod
from overbank.maps.blocks import in_blocks, spaced
from overbank.maps.breaches import BreachAlignment
from overbank.maps.coarse.carry import CarriedField
from overbank.maps.coarse.correction import (
    Correction,
    GuessesAndBounds,
    correlations,
    gap_covariance,
)
from overbank.maps.emulator import FieldEmulator, dried, emulated_locations
from overbank.maps.errors import FieldError
from overbank.maps.fit import FieldFitter, FieldRuns, folds_of, mean_squares, wet_errors
from overbank.maps.runs import FieldDesign

SAME_POINT = 1e-6  # in the unit box: tables round their inputs
FEWEST_PAIRS = 3  # to leave one out, and still see the gap vary
# Two judgements.
LEAST_WEIGHT = 0.2
SAMPLED_NODES = 1500  # that set the shares of the models


@dataclass(frozen=True)
class Twins:
    """The fine runs that have a coarse run at the same inputs and in the same state."""

    fine: np.ndarray
    coarse: np.ndarray
    others: np.ndarray  # the coarse runs at whose inputs there is no fine run

    @classmethod
    def of(cls, fine: FieldDesign, coarse: FieldDesign) -> "Twins":
        distances, nearest = KDTree(coarse.unit).query(fine.unit)
        same = distances < SAME_POINT
        rows = np.flatnonzero(same & (coarse.states[nearest] == fine.states))
        return cls(rows, nearest[rows], np.setdiff1d(np.arange(len(coarse)), nearest[same]))

    @property
    def are_enough(self) -> bool:
        return len(self.fine) >= FEWEST_PAIRS and len(self.others) > 0

    @property
    def why_too_few(self) -> str:
        return (
            f"the coarse runs are not used, as that needs {FEWEST_PAIRS} of them at the inputs and "
            f"in the regimes of fine runs, and some others; there are {len(self.fine)} and "
            f"{len(self.others)}"
        )


class Corrector:
    """Turns the coarse runs into fine ones, and validates that on the fine runs."""

    def __init__(
        self,
        fine: FieldRuns,
        carried: CarriedField,
        twins: Twins,
        wet_depth: float,
        unlike: np.ndarray | None = None,
    ) -> None:
        """`unlike` (nodes, twins) is where only one of the two runs has a breach."""
        self._carried, self._twins, self._wet_depth = carried, twins, wet_depth
        self._heights, self._unlike = fine.heights, unlike
        self._states = np.eye(fine.design.state_count, dtype=bool)[fine.design.states]
        self.design = fine.design.take(twins.fine)
        # The folds of the fine runs alone, so that the two are judged alike.
        left_out = (np.isin(twins.fine, rows) for rows, _ in folds_of(fine.design))
        self.folds = [(np.flatnonzero(out), np.flatnonzero(~out)) for out in left_out if out.any()]
        if min(len(others) for _, others in self.folds) < FEWEST_PAIRS - 1:
            self.folds = folds_of(self.design)

        wet = emulated_locations(np.count_nonzero(fine.heights, axis=1))
        nodes = wet[spaced(len(wet), SAMPLED_NODES)]
        sample, matrices = self._pairs(nodes, carried.guesses(nodes)), correlations(carried)
        self._correction = Correction(matrices, twins.coarse, sample)
        self._by_fold = [
            Correction(matrices, twins.coarse[others], sample.of_runs(others))
            for _, others in self.folds
        ]

    def __call__(self, block: slice) -> tuple[np.ndarray, np.ndarray]:
        """The corrected runs that have no fine one, and each twin corrected without its fold."""
        guesses, twins = self._carried.guesses(block), self._twins
        pairs = self._pairs(block, guesses)
        corrected = self._correction(pairs, guesses, twins.others)
        corrected *= self._floods(block)[:, self._carried.design.states[twins.others]]
        left_out = np.empty_like(pairs.low)
        for (rows, others), correction in zip(self.folds, self._by_fold, strict=True):
            floods = self._floods(block, np.delete(np.arange(len(self._states)), twins.fine[rows]))
            left_out[:, rows] = correction(pairs.of_runs(others), guesses, twins.coarse[rows])
            left_out[:, rows] *= floods[:, self.design.states[rows]]
        return dried(corrected, self._wet_depth), dried(left_out, self._wet_depth)

    def _floods(
        self, nodes: np.ndarray | slice, runs: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """(nodes, states): whether the coarse runs or these fine ones bring water there."""
        wet = self._heights[nodes][:, runs] > 0
        return self._carried.floods(nodes) | (wet @ self._states[runs])

    def _pairs(self, nodes: np.ndarray | slice, guesses: np.ndarray) -> GuessesAndBounds:
        heights = self._heights[nodes][:, self._twins.fine]
        # A regime that never wets a node says nothing of the others there.
        silent = ~self._floods(nodes)[:, self.design.states]
        if self._unlike is not None:
            silent |= self._unlike[nodes]
        low = np.where((heights > 0) & ~silent, heights, -np.inf)
        return GuessesAndBounds(
            guesses[..., self._twins.coarse], low, np.where(silent, np.inf, heights)
        )


def fit_with_coarse(
    fitter: FieldFitter,
    method: FieldMethod,
    fine: FieldRuns,
    carried: CarriedField,
    twins: Twins,
    unlike: np.ndarray | None = None,
    align: Callable[[np.ndarray], Sequence[BreachAlignment]] = lambda heights: (),
) -> FieldEmulator:
    """`align` finds the breaches in the heights of the fine runs, followed by `twins.others`."""
    alone, alone_errors = fitter.validated(fine.design, fine.heights, method, fine.alignments)
    corrector = Corrector(fine, carried, twins, fitter.wet_depth, unlike)
    count, truth = len(fine.design), fine.heights[:, twins.fine]
    heights = np.empty((len(truth), count + len(twins.others)), np.float32)
    heights[:, :count], left_out = fine.heights, np.empty_like(truth)

    def correct(block: slice) -> None:
        heights[block, count:], left_out[block] = corrector(block)

    list(in_blocks(correct, len(heights), fitter.threads))
    a = alone.everywhere(np.nan_to_num(alone_errors[:, twins.fine]).T).T
    e = left_out - truth
    weight = np.sum(a * (a - e), dtype=float) / max(np.sum((a - e) ** 2, dtype=float), 1e-30)
    weight = 0.0 if weight < LEAST_WEIGHT else min(float(weight), 1.0)
    wet = emulated_locations(alone.wet_runs)
    summary = {
        "weight": weight,
        "fine_runs": count,
        "coarse_runs": len(carried.design),
        "pairs": len(twins.fine),
        "fine_alone": float(np.sqrt(np.mean(a[wet] ** 2, dtype=float))),
        "corrected": float(np.sqrt(np.mean(e[wet] ** 2, dtype=float))),
    }
    without_coarse = replace(alone, coarse=summary | {"weight": 0.0})
    if not weight:
        return without_coarse

    others = carried.design.take(twins.others)
    if weight < 1:
        _blend(heights[:, count:], weight, alone, others)
    design = fine.design.joined(others)
    field = fitter.fit(design, heights, method, align(heights))

    own = emulated_locations(field.wet_runs)
    errors = wet_errors((truth + weight * e + (1 - weight) * a)[own], truth[own])
    floods, pairs = design.floods(heights[own]), corrector.design
    choices = np.zeros(len(own), np.int16)
    gap = FieldError.calibrated(pairs, [gap_covariance(carried)], choices, corrector.folds, errors)
    gap.scales[:] *= floods
    squares = field.squared_errors + mean_squares(pairs, errors, floods)
    with_them, without = (
        each.sum(axis=0)[pairs.states] for each in (squares, alone.squared_errors)
    )
    if with_them.sum() >= without.sum():
        return without_coarse
    added = np.mean(np.nan_to_num(errors) ** 2, dtype=float)
    return replace(
        field,
        squared_errors=squares,
        scores={name: float(np.sqrt(score**2 + added)) for name, score in field.scores.items()},
        errors=[*field.errors, gap],
        coarse=summary,
    )


def _blend(corrected: np.ndarray, weight: float, alone: FieldEmulator, runs: FieldDesign) -> None:
    """Mix in, in place, what the fine runs alone predict in the states that they reached."""
    predicted = alone.given_regime.at(runs.unit, runs.states)
    shares = (1 - weight) * np.isin(runs.states, alone.given_regime.design.states)
    wet = emulated_locations(alone.wet_runs)

    def mix(block: slice) -> None:
        corrected[wet[block]] += shares * (predicted(block) - corrected[wet[block]])

    list(in_blocks(mix, len(wet)))
