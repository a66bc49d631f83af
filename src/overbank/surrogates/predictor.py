"""The outputs in each regime and the regime itself, put together, on the unit box.

At a point, state s has the probability pₛ, and an output has the mean μₛ and the standard deviation
σₛ in that state. The prediction is the mixture of these, whose moments are

    μ = Σ pₛ μₛ,    σ² = Σ pₛ (σₛ² + (μₛ − μ)²).

Near a boundary that mean lies between two outcomes, and no run would give it. So `respond` and
`draw` pick one regime instead.
"""

from dataclasses import dataclass

import numpy as np

from overbank.storage import stored
from overbank.surrogates.gp.kernels import blocks
from overbank.surrogates.output_groups import OutputGroup
from overbank.surrogates.regimes.classifier import RegimeClassifier, Regimes

# Both are judgements.
MOST_AUXILIARY = 3  # the most features that a boundary gets beside the inputs
AUXILIARY_SPAN = 5  # this many standard deviations of an output span the unit box


def with_auxiliary_features(unit: np.ndarray, latents: list[np.ndarray]) -> np.ndarray:
    """The inputs, then what the first output would be in each of the commonest states.

    A threshold usually acts on a quantity, such as a level, that also drives the outputs. Their
    values tell its shape far better than the yes or no of each run can.
    """
    if not latents or len(latents[0]) == 1:
        return unit
    return np.hstack([unit, 0.5 + latents[0][:MOST_AUXILIARY, :, 0].T / AUXILIARY_SPAN])


@stored("Predictor", groups="parts")
@dataclass(frozen=True)
class Predictor:
    """A regression for each group of outputs, and a classifier of the regimes."""

    regimes: Regimes
    classifier: RegimeClassifier
    groups: list[OutputGroup]
    constants: np.ndarray  # (states, outputs): the values of outputs that are in no group

    def blank(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Means and deviations of (states, points, outputs), for the groups to fill in."""
        means = np.repeat(self.constants[:, None], size, axis=1)
        return means, np.zeros_like(means)

    def augmented(self, unit: np.ndarray) -> np.ndarray:
        """These points with their auxiliary features, as the boundaries take them."""
        return with_auxiliary_features(
            unit, [group.kriging.means(unit) for group in self.groups[:1]]
        )

    def probabilities(self, unit: np.ndarray) -> np.ndarray:
        """The probability of each regime: (points, regimes)."""
        augmented = self.augmented(unit) if self.classifier.boundaries else unit
        scores = [boundary.score(augmented) for boundary in self.classifier.boundaries]
        return self.classifier.probabilities(scores, len(unit))

    def predict(
        self, unit: np.ndarray, negligible: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Probabilities (points, regimes), then means and deviations (states, points, outputs)."""
        means, sds = self.blank(len(unit))
        for group in self.groups:
            columns = group.form.columns
            means[..., columns], sds[..., columns] = group.predict(unit, negligible)
        return self.probabilities(unit), means, sds

    def respond(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values (points, outputs) in each point's likeliest regime, and that regime."""
        boundaries = self.classifier.boundaries
        # The first group is needed in every state only if a boundary uses the auxiliary features.
        uses_auxiliary = any(
            term.inverse_lengths[unit.shape[1] :].any()
            for boundary in boundaries
            for term in boundary.kriging.covariance.terms
        )
        latents = [group.kriging.quick_means(unit) for group in self.groups[: int(uses_auxiliary)]]
        augmented = (
            with_auxiliary_features(unit, latents)
            if uses_auxiliary
            else np.pad(unit, [(0, 0), (0, MOST_AUXILIARY)])
        )
        functions = [
            boundary.kriging.quick_means(boundary.columns(augmented))[0, :, 0]
            for boundary in boundaries
        ]
        regime = self.classifier.decide(functions, (len(unit),))
        state = self.regimes.states[regime]
        latents += [group.kriging.quick_means(unit, state) for group in self.groups[len(latents) :]]
        values = self.constants[state]
        for group, latent in zip(self.groups, latents, strict=True):
            values[:, group.form.columns] = group.form.decode(latent)[state, np.arange(len(unit))]
        return values, regime

    def draw(
        self,
        unit: np.ndarray,
        correlation: np.ndarray,
        rng: np.random.Generator,
        likeliest: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `respond`, but with noise; and unless `likeliest`, with the regime drawn too."""
        if likeliest and not any(group.noises for group in self.groups):
            return self.respond(unit)
        if len(self.regimes.states) == 1:
            regime = np.zeros(len(unit), int)
        elif likeliest:
            regime = self.respond(unit)[1]
        else:
            chances = np.vstack([self.probabilities(unit[rows]) for rows in blocks(len(unit), 512)])
            regime = (rng.random((len(unit), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
        state = self.regimes.states[regime]
        values = self.constants[state]
        for group in self.groups:
            latent = group.kriging.quick_means(unit, state)
            if group.noises:
                loadings = group.loadings(correlation)
                normal = rng.standard_normal((len(unit), loadings.shape[1])) @ loadings.T
                latent += group.noise(unit, latent) * normal
            values[:, group.form.columns] = group.form.decode(latent)[state, np.arange(len(unit))]
        return values, regime


def mixture_moments(
    regimes: Regimes, probabilities: np.ndarray, means: np.ndarray, sds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean μ and the deviation σ over all regimes, from those in each state."""
    weights = regimes.by_state(probabilities)[:, :, None]
    # Clipped, so that rounding cannot take the mean past a bound or off a constant.
    mean = (weights * means).sum(axis=0).clip(means.min(axis=0), means.max(axis=0))
    return mean, np.sqrt((weights * (sds**2 + (means - mean) ** 2)).sum(axis=0))
