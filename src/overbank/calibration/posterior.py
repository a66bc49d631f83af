"""The posterior of a study's inputs x, and of the parameters θ of its error models.

By Bayes' rule, given the observations y,

    p(x, θ | y) ∝ p(x) p(θ) L(y | x, θ).

The prior p(x) is the joint law of the inputs, with its copulas and constraints. p(θ) is uniform in
the error models' coordinates, and `likelihood` gives L.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from overbank.calibration.likelihood import Likelihood, Prediction
from overbank.calibration.mcmc.metropolis import Target
from overbank.calibration.observations import Observed
from overbank.config.study import Study
from overbank.laws.joint import JointLaw

BATCH_VALUES = 200_000  # simulated values in one call of the model, so that memory stays small


class Posterior:
    """A point holds the inputs of `study.varying`, then the error models' coordinates.

    A choice is a real number that rounds to its index, so that the same proposals serve it.
    `within_ranges` cuts the prior to the ranges of the runs, as a surrogate needs. The prior `law`
    is by default the study's dependent law. `cautions` tells why `predict` cannot be relied on at
    some draws of the inputs.
    """

    def __init__(
        self,
        study: Study,
        observed: Sequence[Observed],
        predict: Callable[[np.ndarray], Prediction],
        within_ranges: bool,
        law: JointLaw | None = None,
        cautions: Callable[[np.ndarray], list[str]] = lambda _: [],
    ) -> None:
        self.names = study.varying
        self.observed, self.cautions = observed, cautions
        self.likelihood = Likelihood(observed, study.outputs)
        self.law = law or JointLaw(study, dependent=True)
        assert self.law.names == self.names
        self.undefined = 0  # calls at which the model gave no number
        self.predict, self.within_ranges = predict, within_ranges
        self._choices = np.array([name in study.choices for name in self.names])
        limits = np.array([margin.ppf([0, 1]) for margin in self.law.margins])
        if within_ranges:
            limits = limits.clip(*np.array([study.ranges[n] for n in self.names]).T[..., None])
        limits[self._choices] += [-0.5, 0.5]
        self.limits = np.vstack([limits, self.likelihood.bounds])
        self.target = Target(self._draw_prior, self._log_prior, self._log_likelihood, self.limits)

    def inputs(self, points: np.ndarray) -> np.ndarray:
        """x at these points, with each choice as its index."""
        x = points[..., : len(self.names)]
        return np.where(self._choices, x.round() + 0.0, x)  # adding zero turns −0 into 0

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        """θ at these points."""
        return points[..., len(self.names) :]

    def replicate(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """What the model gives, and what might have been observed: (2, points, observations)."""
        return np.concatenate(
            [self.likelihood.replicate(*batch, rng) for batch in self._predictions(points)], axis=1
        )

    def _draw_prior(self, count: int, rng: np.random.Generator) -> np.ndarray:
        x = self.law.sample(count, int(rng.integers(2**31)))
        x = x + self._choices * rng.uniform(-0.5, 0.5, x.shape)
        low, high = self.likelihood.bounds.T
        return np.hstack([x, rng.uniform(low, high, (count, len(low)))])

    def _log_prior(self, points: np.ndarray) -> np.ndarray:
        inside = ((points > self.limits[:, 0]) & (points < self.limits[:, 1])).all(axis=1)
        log_prior = np.full(len(points), -np.inf)
        if inside.any():
            log_prior[inside] = self.law.logpdf(self.inputs(points[inside]))
        return log_prior

    def _log_likelihood(self, points: np.ndarray, _problem: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            found = np.concatenate([self.likelihood(*batch) for batch in self._predictions(points)])
        self.undefined += np.isnan(found).sum()
        return found

    def _predictions(self, points: np.ndarray) -> Iterator[tuple[Prediction, np.ndarray]]:
        size = max(1, BATCH_VALUES // len(self.likelihood.values))
        for start in range(0, len(points), size):
            batch = points[start : start + size]
            yield self.predict(self.inputs(batch)), self.coordinates(batch)
