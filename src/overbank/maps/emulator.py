"""A fitted field, and its predictions. Every method of fitting ends in this one form.

Given the state s of the regimes, the height at location j is a weighted sum of its values zⱼᵢ in
the runs,

    hⱼ(x | s) = Σᵢ wᵢ(x, s) zⱼᵢ,   or 0 if that is under the wet depth,

where w are the kriging weights of one of a few covariances. The values z are the runs' heights
carried on below the ground. With a reduced basis, the components are kriged instead, and combined.

Far below the ground, z rests on nothing, and may curve back up: high ground would be wet in the
smallest floods, which are also the most frequent. So a location is dry at x if it is dry in each of
the runs that are most like x.

The study's surrogate gives the probability pₛ(x) of each state. The prediction is the mean over
states, and by the law of total variance its squared error is

    Σₛ pₛ (hⱼ(x | s) − mean)² + Σₛ pₛ eⱼₛ,

where eⱼₛ is the mean squared error that cross-validation found in that state.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from overbank.maps.blocks import Heights, in_blocks
from overbank.maps.breaches import BreachEmulator
from overbank.maps.errors import FieldError
from overbank.maps.runs import FieldDesign
from overbank.storage import stored
from overbank.surrogates.gp.covariance import Covariance
from overbank.surrogates.gp.regression import Evaluator
from overbank.surrogates.kriging_surrogate import KrigingSurrogate
from overbank.surrogates.space import warp_inputs

LIKE_RUNS = 0.25  # the share of the runs that count as most like a point; a judgement


@stored("Latent")
@dataclass(frozen=True)
class KrigedRows:
    """Rows of values at the runs, each kriged with one of a few covariances.

    The rows are the locations, unless `basis` (locations, rows) combines them into those.
    """

    covariances: list[Covariance]
    choices: np.ndarray  # each row's covariance
    values: np.ndarray  # z: (rows, runs)
    basis: np.ndarray | None = None


@stored("Emulator", rows="latent", wet_depth="film")
@dataclass(frozen=True)
class ConditionalField:
    """The field when the state of the regimes is known, at the locations that some run wets."""

    design: FieldDesign
    rows: KrigedRows
    floods: np.ndarray  # (locations, states): 0 where no run in that state wets the location
    wet_depth: float  # a height under this is dry
    breaches: list[BreachEmulator] = field(default_factory=list)

    def at(self, unit: np.ndarray, states: np.ndarray, errors: Sequence[Heights] = ()) -> Heights:
        """The field at these points, each in its own state, with any draws of its errors added."""
        rows, points = self.rows, np.arange(len(unit))
        weights: dict[int, np.ndarray] = {
            choice: self._weights[choice](unit, states)[states, points].T.astype(np.float32)
            for choice in np.unique(rows.choices)
        }

        def kriged(some: np.ndarray | slice) -> np.ndarray:
            values, choices = rows.values[some], rows.choices[some]
            # From the first run's value, so that rounding cannot move a constant.
            first, result = values[:, :1], np.empty((len(values), len(unit)), np.float32)
            for choice in np.unique(choices):
                own = choices == choice
                result[own] = (values[own] - first[own]) @ weights[choice]
            result += first
            return result

        components = None if rows.basis is None else kriged(slice(None))
        cuts = [breach.at(unit, states) for breach in self.breaches]
        numbers, alike = np.arange(len(self.floods)), self._most_alike(unit, states)

        def heights(locations: np.ndarray | slice) -> np.ndarray:
            basis = rows.basis
            result = kriged(locations) if basis is None else basis[locations] @ components
            floods = self.floods[locations] > 0
            if len(partly := np.flatnonzero(~floods.all(axis=1))):
                result[partly] *= floods[partly][:, states]
            for cut in cuts:
                cut(numbers[locations], result)
            for error in errors:
                result += error(locations)
            wet = self._wet_in_runs(locations)
            if len(seldom := np.flatnonzero((~wet).sum(axis=1) >= self._like_runs)):
                result[seldom] *= wet[seldom].astype(np.float32) @ alike > 0
            return dried(result, self.wet_depth)

        return heights

    def _wet_in_runs(self, locations: np.ndarray | slice) -> np.ndarray:
        """(locations, runs). A dyke that may give way anywhere counts as wet in all."""
        values, basis = self.rows.values, self.rows.basis
        wet = (
            values[locations] if basis is None else basis[locations] @ values
        ) > self.wet_depth / 2
        wet[self._on_dykes[locations]] = True
        return wet

    def _most_alike(self, unit: np.ndarray, states: np.ndarray) -> np.ndarray:
        """(runs, points): 1 for the nearest runs, those of the point's own state first.

        Each input counts by the variance of the field's slope along it, in the pooled covariance.
        """
        pooled, design = self.rows.covariances[0], self.design
        slopes = np.sqrt(sum(term.variance * term.inverse_lengths**2 for term in pooled.terms))
        distances = cdist(*(warp_inputs(own, pooled.warp) * slopes for own in (unit, design.unit)))
        distances += (states[:, None] != design.states) * distances.max(initial=0)
        last = self._like_runs - 1
        return (distances <= np.partition(distances, last)[:, [last]]).T.astype(np.float32)

    @cached_property
    def _like_runs(self) -> int:
        """At least enough to surround a point."""
        runs, inputs = self.design.unit.shape
        return min(max(int(LIKE_RUNS * runs), 2 * inputs), runs)

    @cached_property
    def _on_dykes(self) -> np.ndarray:
        nodes = np.concatenate([[], *(breach.nodes for breach in self.breaches)])
        return np.isin(np.arange(len(self.floods)), nodes)

    @cached_property
    def _weights(self) -> list[Evaluator]:
        return [self.design.kriging(covariance).means for covariance in self.rows.covariances]


@stored("Field", given_regime="emulator")
@dataclass(frozen=True)
class FieldEmulator:
    """A field with the errors that cross-validation found in it.

    Its regimes are those of the study's surrogate, which every prediction therefore takes.
    Locations that no run wets are always dry. They are left out of all arrays, until `everywhere`.
    """

    wet_runs: np.ndarray  # how many runs wet each location, the dry ones included
    given_regime: ConditionalField
    squared_errors: np.ndarray  # e: (locations, states)
    method: str
    scores: dict[str, float]  # each method's RMSE by cross-validation, the regime being known
    errors: list[FieldError] = field(default_factory=list)  # independent sources, to draw from
    coarse: dict[str, float] = field(default_factory=dict)  # what any coarse runs added

    def __len__(self) -> int:
        return len(self.squared_errors)

    def q2(self) -> float:
        """The share of the variance over runs and locations that cross-validation explains."""
        design = self.given_regime.design
        heights = self.given_regime.at(design.unit, design.states)
        spread = sum(in_blocks(lambda block: heights(block).var(axis=1).sum(), len(self)))
        missed = self.squared_errors.sum(axis=0)[design.states].mean()
        return float(1 - missed / spread) if spread > 0 else 1.0

    def everywhere(self, values: np.ndarray, dry: float = 0) -> np.ndarray:
        """Widen the last axis to every location."""
        whole = np.full((*values.shape[:-1], len(self.wet_runs)), dry, np.float32)
        whole[..., self._emulated] = values
        return whole

    def among(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of these, numbered among every location, are emulated, and their own numbers."""
        found = np.searchsorted(self._emulated, places).clip(max=len(self) - 1)
        own = self._emulated[found] == places
        return own, found[own]

    def in_regimes(
        self,
        surrogate: KrigingSurrogate,
        x: np.ndarray,
        regimes: np.ndarray,
        error_seed: int | None = None,
    ) -> Heights:
        """The field at the points `x`, each in the regime given for it.

        With an `error_seed`, a draw of the error is added: the same function of x for one seed.
        """
        unit, states = surrogate.space.unit(x), surrogate.predictor.regimes.states[regimes]
        rng, sources = np.random.default_rng(error_seed), [] if error_seed is None else self.errors
        errors = [source.draw(rng)(unit, states) for source in sources]
        return self.given_regime.at(unit, states, errors)

    def moments(
        self, surrogate: KrigingSurrogate, x: np.ndarray
    ) -> Callable[[slice], tuple[np.ndarray, np.ndarray]]:
        """For some locations: the mean over regimes at each point, and its error's variance."""
        chances = surrogate.predictor.regimes.by_state(surrogate.regime_probabilities(x))
        chances, unit = chances.astype(np.float32), surrogate.space.unit(x)
        by_state = [self.given_regime.at(unit, np.full(len(x), s)) for s in range(len(chances))]

        def at(locations: slice) -> tuple[np.ndarray, np.ndarray]:
            heights = np.array([state(locations) for state in by_state])
            mean = np.einsum("slp,sp->lp", heights, chances)
            between = np.einsum("slp,sp->lp", (heights - mean) ** 2, chances)
            within = self.squared_errors[locations] @ chances
            return dried(mean, self.given_regime.wet_depth), between + within

        return at

    def predict(self, surrogate: KrigingSurrogate, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean over regimes and the deviation of its error: (points, every location)."""
        mean, variance = map(
            np.vstack, zip(*in_blocks(self.moments(surrogate, x), len(self)), strict=True)
        )
        return self.everywhere(mean.T), self.everywhere(variance.T) ** 0.5

    @cached_property
    def _emulated(self) -> np.ndarray:
        return emulated_locations(self.wet_runs)


def dried(heights: np.ndarray, wet_depth: float) -> np.ndarray:
    """Set to 0, in place, the heights that are under the wet depth."""
    np.maximum(heights, 0, out=heights)
    heights *= heights >= wet_depth
    return heights


def emulated_locations(wet_runs: np.ndarray) -> np.ndarray:
    """The locations that some run wets; the first one, if the whole field is always dry."""
    return np.flatnonzero(wet_runs) if wet_runs.any() else np.zeros(1, int)
