"""The fine model's outputs and regimes, from the surrogates of both sets of runs.

`FusedPredictor` answers as `predictor.Predictor` does, on the unit box of the coarse surrogate, and
`FusedPaths` as `paths.SamplePaths`. The equations are those of `blends.py` and `shifts.py`.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from overbank.storage import stored
from overbank.surrogates.fidelity.blends import Blend
from overbank.surrogates.fidelity.regimes import FusedClassifier
from overbank.surrogates.fidelity.sources import Source, points_of
from overbank.surrogates.paths import CHUNK_VALUES, DEGREES_OF_FREEDOM, SamplePaths
from overbank.surrogates.regimes.classifier import Regimes

if TYPE_CHECKING:
    from overbank.surrogates.kriging_surrogate import KrigingSurrogate


@stored("FusedPredictor")
@dataclass(frozen=True)
class FusedPredictor:
    """The outputs are those of `fine`, the surrogate of the fine runs alone."""

    regimes: Regimes
    boundaries: FusedClassifier
    fine: Source
    coarse: Source
    blends: list[Blend | None]  # for each output; None where the fine runs are left to themselves
    bounds: np.ndarray  # (low and high, outputs)
    inflation: np.ndarray  # per output: what checking runs ask of the deviations
    coarse_x: np.ndarray  # the inputs of the good coarse runs, in their own units
    coarse_failed: np.ndarray  # and those of the failed ones

    @cached_property
    def blended(self) -> list[tuple[int, int, Blend]]:
        """Each blend, after its output's place here and in the coarse surrogate."""
        names, theirs = self.fine.surrogate.outputs, self.coarse.surrogate.outputs
        return [(k, theirs.index(names[k]), blend) for k, blend in enumerate(self.blends) if blend]

    @property
    def weights(self) -> dict[str, float]:
        """How far each output, and each regime output, trusts the coarse runs."""
        outputs = zip(self.fine.surrogate.outputs, self.blends, strict=True)
        told = self.boundaries.from_coarse
        return {name: float(blend.trust.min()) if blend else 0.0 for name, blend in outputs} | {
            name: float(told[k]) for k, name in enumerate(self.regimes.labels) if name
        }

    def needs_fine(self, state: int) -> bool:
        """Whether any output in this state takes something from the fine runs alone."""
        return any(blend is None or blend.trust[state] < 1 for blend in self.blends)

    def only(self, names: Collection[str]) -> tuple["FusedPredictor", list[int]]:
        """A quicker predictor of at least these outputs, and the places that they had here."""
        fine = self.fine.surrogate.only(names)
        coarse = self.coarse.surrogate.only(fine.outputs)
        kept = [self.fine.surrogate.outputs.index(name) for name in fine.outputs]
        narrower = replace(
            self,
            fine=replace(self.fine, surrogate=fine),
            coarse=replace(self.coarse, surrogate=coarse),
            blends=[self.blends[k] for k in kept],
            bounds=self.bounds[:, kept],
            inflation=self.inflation[kept],
        )
        return narrower, kept

    def without_noise(self) -> "FusedPredictor":
        return replace(
            self,
            fine=replace(self.fine, surrogate=self.fine.surrogate.trend()),
            coarse=replace(self.coarse, surrogate=self.coarse.surrogate.trend()),
            blends=[blend and blend.without_noise() for blend in self.blends],
        )

    def points(self, unit: np.ndarray) -> np.ndarray:
        """These points in their own units, as the two sources take them."""
        return points_of(self.coarse.surrogate.space, unit)

    def probabilities(self, unit: np.ndarray) -> np.ndarray:
        """The probability of each regime: (points, regimes)."""
        return self.boundaries.probabilities(*self.surrogates, self.points(unit))

    @property
    def surrogates(self) -> tuple["KrigingSurrogate", "KrigingSurrogate"]:
        return self.fine.surrogate, self.coarse.surrogate

    def predict(
        self, unit: np.ndarray, negligible: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Probabilities (points, regimes), then means and deviations (states, points, outputs)."""
        means, parts = self.error_parts(unit)
        return self.probabilities(unit), means, np.linalg.norm(parts, axis=0)

    def error_parts(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means, and the deviations of their three errors: (3, states, points, outputs).

        Those come from the fine runs alone, from the coarse surrogate and from the gap.
        """
        x = self.points(unit)
        (means, sds), (coarse_means, coarse_sds) = self.fine.moments(x), self.coarse.moments(x)
        parts = np.array([sds, np.zeros_like(sds), np.zeros_like(sds)])
        for state in range(self.regimes.state_count):
            for k, place, blend in self.blended:
                shore, at, there = blend.shore, np.s_[state, :, k], np.s_[state, :, place]
                coarse, fine_sd = shore.root(coarse_means[there]), shore.root_sd(means[at], sds[at])
                coarse_sd = shore.root_sd(coarse_means[there], coarse_sds[there])
                mean = blend.mean(unit, state, shore.root(means[at]), coarse)
                means[at] = blend.faded(state, mean, coarse)
                gap, strength = blend.gaps[0], blend.strength(state, coarse, coarse_sd)
                variance = gap.kriging.variances(gap.features(unit, state, coarse))[0]
                alpha, beta, gamma = blend.multipliers(state)
                tested = gamma * np.sqrt(variance) * gap.amplitude(coarse)
                parts[:, state, :, k] = [
                    strength * alpha * fine_sd,
                    abs(beta) * blend.quiet * coarse_sd,
                    strength * np.hypot(tested, blend.untested_sd(unit, state, coarse)),
                ]
                sd = self.inflation[k] * np.linalg.norm(parts[:, state, :, k], axis=0)
                parts[:, state, :, k] *= shore.cut_factor(mean, sd)
        return means.clip(*self.bounds), parts * self.inflation

    def doubts(self, unit: np.ndarray) -> np.ndarray:
        """The variance that more fine runs could remove, and that which more coarse runs could.

        It is (2, points, outputs + 1): each output's within its regime, and last the chance that
        two draws of the regime differ.
        """
        chances, parts = self.probabilities(unit), self.error_parts(unit)[1]
        alone, coarse, gap = np.einsum("sp,espk->epk", self.regimes.by_state(chances), parts**2)
        unsure = (1 - np.sum(chances**2, axis=1)).clip(0)
        share = self.boundaries.coarse_share(*self.surrogates, self.points(unit))
        return np.dstack([[alone + gap, coarse], [(1 - share) * unsure, share * unsure]])

    def respond(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values (points, outputs) in each point's likeliest regime, and that regime."""
        x = self.points(unit)
        regime = self.boundaries.decide(*self.surrogates, x)
        values = np.empty((len(x), len(self.blends)))
        for state, rows in self.by_state(regime):
            values[rows] = self.values(unit[rows], state, *self.responses(x[rows], state))
        return values, regime

    def draw(
        self,
        unit: np.ndarray,
        correlation: np.ndarray,
        rng: np.random.Generator,
        likeliest: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `respond`, but with noise; and unless `likeliest`, with the regime drawn too."""
        x = self.points(unit)
        if likeliest:
            regime = self.boundaries.decide(*self.surrogates, x)
        else:
            chances = self.probabilities(unit)
            regime = (rng.random((len(x), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
        values = np.empty((len(x), len(self.blends)))
        for state, rows in self.by_state(regime):
            fine, coarse = self.responses(x[rows], state)
            gaps = [(blend.gap_noise(len(rows), rng), 0) for *_, blend in self.blended]
            noise = self.fine.noise(x[rows], state, rng), self.coarse.noise(x[rows], state, rng)
            values[rows] = self.values(unit[rows], state, fine, coarse, (*noise, gaps))
        return values, regime

    def by_state(self, regime: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Each state that occurs, with the points at which it does, along the last axis."""
        states = np.atleast_2d(self.regimes.states[regime])
        for state in range(self.regimes.state_count):
            if len(rows := np.flatnonzero((states == state).any(axis=0))):
                yield state, rows

    def responses(self, x: np.ndarray, state: int) -> tuple[np.ndarray, np.ndarray]:
        """What the fine runs alone and the coarse runs give in this state: (points, outputs)."""
        fine = np.zeros((len(x), len(self.blends)))
        if self.needs_fine(state):
            fine = self.fine.in_state(state).respond(self.fine.unit(x))[0]
        return fine, self.coarse.in_state(state).respond(self.coarse.unit(x))[0]

    def values(
        self,
        unit: np.ndarray,
        state: int,
        fine: np.ndarray,
        coarse: np.ndarray,
        errors: tuple[np.ndarray, np.ndarray, list] | None = None,
    ) -> np.ndarray:
        """The outputs in one state, from the `responses` there.

        `errors` are draws of those of the two responses, (..., points, outputs), and for each
        blend those of its kriging and of its untested part, (..., points).
        """
        fine_error, coarse_error, gap_errors = errors or (
            0 * fine,
            0 * coarse,
            [(0, 0)] * len(self.blended),
        )
        values = fine + fine_error
        for (k, place, blend), (gap_error, untested) in zip(self.blended, gap_errors, strict=True):
            alpha, beta, gamma = blend.multipliers(state)
            shore, cheap = blend.shore, blend.shore.root(coarse[:, place])
            cheap_error = shore.root_error(coarse[:, place], coarse_error[..., place])
            value = (
                blend.mean(unit, state, shore.root(fine[:, k]), cheap)
                + alpha * shore.root_error(fine[:, k], fine_error[..., k])
                + beta * cheap_error
                + gamma * gap_error * blend.gaps[0].amplitude(cheap)
                + untested
            )
            values[..., k] = blend.faded(state, value, cheap + cheap_error)
        return values.clip(*self.bounds)


class FusedPaths:
    """`count` paths, drawn once, which can then be evaluated at any points."""

    def __init__(self, predictor: FusedPredictor, count: int, rng: np.random.Generator) -> None:
        self.predictor, self.count = predictor, count
        self.boundaries = predictor.boundaries.errors(count, rng)
        # The size of a gap is only estimated, so its errors follow Student's law.
        self.factors = np.sqrt(DEGREES_OF_FREEDOM / rng.chisquare(DEGREES_OF_FREEDOM, (count, 1)))
        self.gaps = [blend.gaps[0].kriging.errors(count, rng) for *_, blend in predictor.blended]
        self.drifts = rng.standard_normal((len(self.gaps), count, 1))

        def in_each_state(source: Source) -> list[SamplePaths]:
            # With one seed, these are the same paths, and differ only in the state that they show.
            seed, correlation = rng.integers(2**63), source.surrogate.error_correlation
            return [
                SamplePaths(source.in_state(state), correlation, count, np.random.default_rng(seed))
                for state in range(len(source.states))
            ]

        self.fine, self.coarse = in_each_state(predictor.fine), in_each_state(predictor.coarse)

    def __call__(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values (count, points, outputs) and regimes (count, points)."""
        predictor = self.predictor
        values = np.empty((self.count, len(unit), len(predictor.blends)))
        regimes = np.empty((self.count, len(unit)), int)
        size = max(256, CHUNK_VALUES // self.count)
        for start in range(0, len(unit), size):
            chunk = slice(start, start + size)
            x = predictor.points(unit[chunk])
            regimes[:, chunk] = predictor.boundaries.decide(
                *predictor.surrogates, x, self.boundaries
            )
            for state, rows in predictor.by_state(regimes[:, chunk]):
                at = start + rows
                there = (predictor.regimes.states[regimes[:, at]] == state)[..., None]
                values[:, at] = np.where(
                    there, self._in_state(unit[at], x[rows], state), values[:, at]
                )
        return values, regimes

    def _in_state(self, unit: np.ndarray, x: np.ndarray, state: int) -> np.ndarray:
        predictor = self.predictor
        fine, coarse = predictor.responses(x, state)
        fine_error = np.zeros((self.count, *fine.shape))
        if predictor.needs_fine(state):
            fine_error = (self.fine[state](predictor.fine.unit(x))[0] - fine) * predictor.inflation
        coarse_error, gap_errors = self.coarse[state](unit)[0] - coarse, []
        for (k, place, blend), errors, drift in zip(
            predictor.blended, self.gaps, self.drifts, strict=True
        ):
            cheap = blend.shore.root(coarse[:, place])
            features = blend.gaps[0].features(unit, state, cheap)
            untested = drift * blend.untested_sd(unit, state, cheap)
            factors = self.factors * predictor.inflation[k]
            gap_errors.append((factors * errors(features)[0].T, factors * untested))
            coarse_error[..., place] *= predictor.inflation[k]
        return predictor.values(unit, state, fine, coarse, (fine_error, coarse_error, gap_errors))
