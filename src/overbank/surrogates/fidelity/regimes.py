"""The fine model's regimes: each regime output is told by the runs of one model or the other.

The coarse runs tell it, through shifted boundaries (`shifts.py`), unless they lack one of its
labels, or the fine runs' own classifier predicts the left-out fine runs clearly better. The measure
is the log loss, −Σ log P(the run's own label).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtr

from overbank.storage import stored
from overbank.surrogates.fidelity.shifts import Crossings, fit_shift
from overbank.surrogates.fidelity.sources import relevance
from overbank.surrogates.gp.regression import Evaluator, Kriging
from overbank.surrogates.regimes.boundaries import LEAST_LOG_PROBABILITY, RegimeBoundary
from overbank.surrogates.regimes.classifier import OneVersusRest, RegimeClassifier

if TYPE_CHECKING:
    from overbank.surrogates.kriging_surrogate import KrigingSurrogate

# In log loss (a judgement). A few labels tell little, and a classifier of them can be lucky.
HEAD_START = 3.0


@stored("FusedClassifier")
@dataclass(frozen=True)
class FusedClassifier:
    """The stages of every regime output, each taken from the `fine` or the `coarse` surrogate."""

    classifier: RegimeClassifier
    shifts: list[Kriging | None]  # for each boundary; None for one of the fine runs' own
    from_coarse: list[bool]  # for each regime output

    def placed(
        self, fine: "KrigingSurrogate", coarse: "KrigingSurrogate", x: np.ndarray
    ) -> Iterator[tuple[RegimeBoundary, np.ndarray, Kriging | None, np.ndarray]]:
        """Each boundary with the points `x` as it takes them, and likewise its shift."""
        for boundary, shift in zip(self.classifier.boundaries, self.shifts, strict=True):
            source = coarse if shift else fine
            unit = source.space.unit(x)
            # A boundary that rests on a margin takes no auxiliary features, which are costly.
            at = unit if boundary.trusted else source.ordinary_predictor.augmented(unit)
            yield boundary, boundary.columns(at), shift, unit

    def scores(
        self, fine: "KrigingSurrogate", coarse: "KrigingSurrogate", x: np.ndarray
    ) -> list[np.ndarray]:
        """For each boundary, the standard normal quantile of the probability of being inside."""
        scores = []
        for boundary, at, shift, unit in self.placed(fine, coarse, x):
            if shift is None:
                scores.append(boundary.score(at))
                continue
            mean = boundary.kriging.means(at) + shift.means(unit)
            variance = boundary.inflation**2 * boundary.kriging.variances(at) + shift.variances(
                unit
            )
            scores.append(mean[0, :, 0] / np.sqrt(variance[0]))
        return scores

    def latents(
        self, fine: "KrigingSurrogate", coarse: "KrigingSurrogate", x: np.ndarray
    ) -> Iterator[tuple[RegimeBoundary, np.ndarray, np.ndarray]]:
        """Each boundary, with the mean of its latent function and the deviation of its shift."""
        for boundary, at, shift, unit in self.placed(fine, coarse, x):
            mean, sd = boundary.kriging.means(at)[0, :, 0], np.zeros(len(x))
            if shift:
                mean, sd = mean + shift.means(unit)[0, :, 0], np.sqrt(shift.variances(unit)[0])
            yield boundary, mean, sd

    def probabilities(
        self, fine: "KrigingSurrogate", coarse: "KrigingSurrogate", x: np.ndarray
    ) -> np.ndarray:
        return self.classifier.probabilities(self.scores(fine, coarse, x), len(x))

    def coarse_share(
        self, fine: "KrigingSurrogate", coarse: "KrigingSurrogate", x: np.ndarray
    ) -> np.ndarray:
        """At each point, the share of the doubt about the regime that is the coarse surrogate's."""
        theirs, whole = np.zeros(len(x)), np.full(len(x), 1e-300)
        boundaries = zip(self.placed(fine, coarse, x), self.scores(fine, coarse, x), strict=True)
        for (boundary, at, shift, unit), score in boundaries:
            doubt = ndtr(score) * ndtr(-score)
            whole += doubt
            if shift:
                own = boundary.inflation**2 * boundary.kriging.variances(at)[0]
                theirs += doubt * own / (own + shift.variances(unit)[0])
        return theirs / whole

    def errors(self, count: int, rng: np.random.Generator) -> Callable[..., np.ndarray]:
        """Draws of the boundaries' errors: a function of a boundary's number and its points."""
        own = [boundary.errors(count, rng) for boundary in self.classifier.boundaries]
        shifted: list[Evaluator | None] = [s.errors(count, rng) if s else None for s in self.shifts]

        def error(number: int, at: np.ndarray, unit: np.ndarray) -> np.ndarray:
            total, of_shift = own[number](at), shifted[number]
            return (total + of_shift(unit) if of_shift else total)[0].T

        return error

    def decide(
        self,
        fine: "KrigingSurrogate",
        coarse: "KrigingSurrogate",
        x: np.ndarray,
        errors: Callable[..., np.ndarray] | None = None,
    ) -> np.ndarray:
        """The likeliest regime at each point; or with `errors`, the regime in each draw."""
        values = []
        for number, (boundary, at, shift, unit) in enumerate(self.placed(fine, coarse, x)):
            value = boundary.kriging.quick_means(at)[0, :, 0]
            value = value + shift.means(unit)[0, :, 0] if shift else value
            values.append(value + errors(number, at, unit) if errors else value)
        return self.classifier.decide(values, values[0].shape if values else (len(x),))


@dataclass(frozen=True)
class LabelModel:
    """A classifier of one regime output, with what it gives for the left-out fine runs."""

    labels: list[str]
    stages: list[OneVersusRest]
    shifts: list[Kriging | None]
    from_coarse: bool
    chances: np.ndarray  # (fine runs, labels): each run's, without it

    def log_loss(self, found: np.ndarray) -> float:
        """Of the labels that were `found` at the fine runs."""
        own = self.chances[np.array(self.labels) == found[:, None]]
        return float(-np.log(own.clip(np.exp(LEAST_LOG_PROBABILITY))).sum())


def by_fine_runs(name: str, fine: "KrigingSurrogate", probabilities: np.ndarray) -> LabelModel:
    """`probabilities` are those of each of its regimes, at each fine run left out."""
    labels, stages = _stages(name, fine)
    chances = probabilities @ (fine.labels_of(name)[:, None] == np.array(labels))
    # Having seen n runs, one cannot be surer than about n to 1 that no other label will turn up.
    chances = chances * len(chances) / (len(chances) + 1)
    return LabelModel(labels, stages, [None] * (len(stages) - 1), False, chances)


def by_coarse_runs(
    name: str,
    coarse: "KrigingSurrogate",
    coarse_unit: np.ndarray,
    runs: Crossings,
    found: np.ndarray,
) -> LabelModel | None:
    """None if the coarse runs lack a label that was `found` at the fine `runs`."""
    if not set(found) <= set(coarse.ordinary_predictor.regimes.labels.get(name, ())):
        return None
    predictor, (labels, stages) = coarse.ordinary_predictor, _stages(name, coarse)
    reached = np.ones(len(found), bool)
    shifts: list[Kriging | None] = []
    scores = []
    for stage in stages[:-1]:
        assert stage.boundary is not None
        boundary, inside = stage.boundary, found == labels[stage.label]

        def latent(unit: np.ndarray, boundary: RegimeBoundary = boundary) -> np.ndarray:
            return boundary.kriging.means(boundary.columns(predictor.augmented(unit)))[0]

        crossings = replace(runs, inside=inside).take(reached)
        shares = relevance(latent, coarse_unit)[:, 0]
        shift, left_out = fit_shift(boundary, crossings, float(latent(coarse_unit).std()), shares)
        shifts.append(shift)
        scores.append(boundary.score(runs.augmented))
        scores[-1][reached] = left_out
        reached &= ~inside
    alone = RegimeClassifier([len(labels)], [replace(stage, output=0) for stage in stages])
    return LabelModel(labels, stages, shifts, True, alone.probabilities(scores, len(found)))


def better(
    by_fine: LabelModel | None, by_coarse: LabelModel | None, found: np.ndarray
) -> LabelModel | None:
    """The way that predicts the labels `found` better, if there are two."""
    if by_fine is None or by_coarse is None:
        return by_fine or by_coarse
    return (
        by_coarse if by_coarse.log_loss(found) < by_fine.log_loss(found) + HEAD_START else by_fine
    )


def joined(models: list[LabelModel]) -> tuple[FusedClassifier, np.ndarray | None]:
    """The classifier of all the regime outputs, and its left-out probabilities of each regime."""
    stages = [replace(stage, output=k) for k, each in enumerate(models) for stage in each.stages]
    classifier = RegimeClassifier([len(each.labels) for each in models], stages)
    chances = None
    for each in models:
        before = np.ones((len(each.chances), 1)) if chances is None else chances
        own = each.chances / each.chances.sum(axis=1, keepdims=True)
        chances = (before[:, :, None] * own[:, None]).reshape(len(own), -1)
    shifts = [shift for each in models for shift in each.shifts]
    return FusedClassifier(classifier, shifts, [each.from_coarse for each in models]), chances


def _stages(name: str, surrogate: "KrigingSurrogate") -> tuple[list[str], list[OneVersusRest]]:
    predictor = surrogate.ordinary_predictor
    output = list(predictor.regimes.labels).index(name)
    stages = [stage for stage in predictor.classifier.stages if stage.output == output]
    return predictor.regimes.labels[name], stages
