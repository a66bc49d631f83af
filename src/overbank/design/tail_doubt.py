"""The floods that a surrogate may put on the wrong side of a return level or an event's limit.

A target is such a level, under one law. At the point x, regime r has the probability P_r, and in it
the output has the mean μ_r and the deviation σ_r. So the level z is passed with the probability

    π(x) = Σ_r P_r Φ((μ_r − z) / σ_r).

The doubt of a target is the probability of a flood on the wrong side (Bect et al. 2012), as a share
of the target's own probability p:

    doubt = E[min(π, 1 − π)] / p.                                                      (1)

If the surrogate errs by the same number of deviations all along the level, p errs by 1.25 times
that for each deviation. So twice the doubt bounds the half-width of a 90% interval.

Ordinary floods are so much likelier than the target's that a slight doubt about them would draw
every run. So to place runs, a flood counts in full only if few others come as near to the level,
and each further decade of probability counts alike.

The mean in equation 1 is taken on a sample that is moved, batch by batch, towards the targets and
their doubt (`laws/cross_entropy.py`). The plausible laws turn the same noise into their own floods.

References
----------
Bect, J., Ginsbourger, D., Li, L., Picheny, V. and Vazquez, E. (2012). Sequential design of computer
    experiments for the estimation of a probability of failure. Statistics and Computing 22,
    773-793.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.special import ndtr

from overbank.config.analysis import Event
from overbank.config.study import Study
from overbank.design.scouting import holds
from overbank.laws.cross_entropy import (
    ImportanceProposal,
    PooledSample,
    fitted_proposal,
    probes,
)
from overbank.laws.flood_sample import each_law
from overbank.laws.joint import JointLaw, both_laws
from overbank.laws.plausible import PLAUSIBLE_LAWS, PlausibleLaws
from overbank.surrogates.regimes.classifier import Regimes
from overbank.surrogates.space import Space

# All these are judgements. benchmarks/tail_design.py measures the designs that they give.
BATCH_ROWS, BATCHES, MOST_BATCHES = 1024, 3, 10  # the last is for a target that is not yet reached
FEWEST_POINTS = 30  # a target that fewer points reach is still being approached
PLAUSIBLE_COUNT, PLAUSIBLE_ROWS, RANKING_ROWS = 16, 2048, 32
INDEPENDENT_WEIGHT = 0.25  # beside the dependent law's one, which its plausible laws also share
CAUTION = 1.5  # runs are placed as if the deviations were this much larger
# A chance under this does not move a 90% interval. Without it, the slightest doubt about ordinary
# floods would outweigh a rare target.
NEGLIGIBLE = 0.01
NEAR = 3  # floods count in full until, from the level down, they hold this many times p
LEAST_PROBABILITY = 1e-11  # a target is not followed beyond this
HALF_WIDTH = 2.0 / CAUTION  # of a 90% interval, in units of the doubt
KEPT_POINTS = 640  # that stand for the doubt, and are the candidates for runs
CHUNK = 2048  # points predicted at a time


class Forecaster(Protocol):
    """What is needed of a `surrogates.predictor.Predictor`."""

    @property
    def regimes(self) -> Regimes: ...
    def predict(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...


@dataclass(frozen=True)
class Forecast:
    """A surrogate's answer at the points `x`."""

    x: np.ndarray
    chances: np.ndarray  # (regimes, points)
    means: np.ndarray  # (states, points, outputs)
    sds: np.ndarray

    def followed_by(self, other: "Forecast") -> "Forecast":
        arrays = (np.hstack([vars(self)[k], vars(other)[k]]) for k in ("chances", "means", "sds"))
        return Forecast(np.vstack([self.x, other.x]), *arrays)


@dataclass(frozen=True)
class AimedLevel:
    """One level under one law, with an array for each of a sample's points."""

    event: Event  # for a return level, that of passing it
    weight: float  # among the targets of its law
    chance: np.ndarray  # of lying beyond the level
    nearness: np.ndarray  # which grows towards the level
    from_value: np.ndarray  # the doubt, before it is divided by p, that the output's error gives
    from_regime: np.ndarray  # and that which a wrong regime gives
    # A return level on dry ground is passed less often than asked, and is judged by what was asked.
    least: float = LEAST_PROBABILITY


@dataclass(frozen=True)
class Doubt:
    """Points that stand for the doubt of all targets, and the share of it at each."""

    x: np.ndarray  # (points, inputs), within the ranges
    of_outputs: np.ndarray  # (points, outputs)
    of_regimes: np.ndarray  # (points,)
    error: float = 0.0  # the largest half-width of an interval, as a share of its probability
    # Each target under the dependent law, with its probability.
    probabilities: tuple[tuple[Event, float], ...] = ()

    def thinned(self, size: int, rng: np.random.Generator) -> "Doubt":
        """At most `size` points with the same doubt on average, by priority sampling."""
        total = self.of_outputs.sum(axis=1) + self.of_regimes
        priority = total / (1 - rng.random(len(total)))
        order = np.argsort(-priority)[: min(size + 1, np.count_nonzero(total))]
        rows, least = order[:size], priority[order[size:]].sum()
        gain = np.maximum(1, least / total[rows])
        return self.at(rows, gain)

    def at(self, rows: np.ndarray, gain: np.ndarray | float = 1.0) -> "Doubt":
        """These points alone, with their doubt multiplied by `gain`."""
        of_outputs, of_regimes = (self.of_outputs[rows].T * gain).T, self.of_regimes[rows] * gain
        return replace(self, x=self.x[rows], of_outputs=of_outputs, of_regimes=of_regimes)


class DoubtFinder:
    """The doubt that a `predictor` of these `outputs`, on the unit box of `space`, leaves."""

    def __init__(
        self, study: Study, space: Space, predictor: Forecaster, outputs: list[str], seed: int
    ) -> None:
        self._study, self._space, self._predictor, self._outputs = study, space, predictor, outputs
        self._seed, self._rng = seed, np.random.default_rng([seed, 4])

    def find(self, size: int = KEPT_POINTS) -> Doubt:
        """The doubt under the dependent law, its plausible laws and the independent law."""
        laws = both_laws(self._study)
        plausible = PlausibleLaws(self._study, central=laws["dependent"])
        sample, central = self._under(plausible.central, plausible.rate)
        parts = [(central, 1.0)]
        if not plausible.is_certain:
            parts.append((self._under_plausible(plausible, sample, size), 1.0))
        if laws["independent"] is not laws["dependent"]:
            parts.append((self._under(laws["independent"], plausible.rate)[1], INDEPENDENT_WEIGHT))
        error = max(weight * part.error for part, weight in parts)
        whole = replace(_joined(parts), error=error, probabilities=central.probabilities)
        return whole.thinned(size, self._rng)

    def _under(self, law: JointLaw, rate: float) -> tuple[PooledSample, Doubt]:
        size, sample = len(law.names), PooledSample(law, BATCH_ROWS, self._rng)
        first = [ImportanceProposal(np.zeros((1, size))), *probes(size)]
        forecast = self._forecast(np.vstack([sample.draw(proposal) for proposal in first]))
        for batch in range(MOST_BATCHES):
            mass, merit, reached = sample.probabilities, np.zeros(len(forecast.x)), True
            for target in self._targets(forecast, mass, rate):
                wanted = [target.chance, target.from_value + target.from_regime]
                if np.count_nonzero(target.chance > 0.5) < FEWEST_POINTS and np.ptp(
                    target.nearness
                ):
                    nearest = target.nearness >= np.sort(target.nearness)[-FEWEST_POINTS]
                    reached &= bool(mass @ nearest < LEAST_PROBABILITY)
                    wanted.append(nearest)
                for part in wanted:
                    merit += target.weight * mass * part / max(mass @ part, 1e-300)
            if not merit.any() or (reached and batch >= BATCHES + size // 8):
                break
            x = sample.draw(fitted_proposal(sample.noise, merit, self._rng))
            forecast = forecast.followed_by(self._forecast(x))
        return sample, self._doubt(forecast, sample.probabilities, rate)

    def _under_plausible(self, plausible: PlausibleLaws, sample: PooledSample, size: int) -> Doubt:
        """The mean over laws that range evenly from the lightest tails to the heaviest."""
        laws = plausible.take(PLAUSIBLE_LAWS)
        rows = self._rng.permutation(len(sample.noise))[:PLAUSIBLE_ROWS]
        noise, mass = sample.noise[rows], sample.probabilities[rows]
        # The laws are ranked along the main way in which they move the points near the targets,
        # which are the last to be drawn. That serves whichever input is uncertain.
        far = self._rng.permutation(sample.noise[-BATCH_ROWS:])[:RANKING_ROWS]
        floods = each_law(laws, far, np.ones(len(far)), self._seed)
        moved = np.array([self._space.unit(x) for x, _ in floods])
        moved = (moved - moved.mean(axis=0)).reshape(len(laws), -1)
        order = np.argsort(np.linalg.svd(moved, full_matrices=False)[0][:, 0])
        chosen = [laws[some[len(some) // 2]] for some in np.array_split(order, PLAUSIBLE_COUNT)]
        parts = [
            self._doubt(self._forecast(x), shares, rate).thinned(size, self._rng)
            for (x, shares), (_, rate) in zip(
                each_law(chosen, noise, mass, self._seed), chosen, strict=True
            )
        ]
        error = float(np.mean([part.error for part in parts]))
        return replace(_joined([(part, 1 / len(parts)) for part in parts]), error=error)

    def _forecast(self, x: np.ndarray) -> Forecast:
        """No run can lie beyond the ranges, so a flood there counts as one at their edge."""
        x = x.clip(*np.array([self._space.ranges[name] for name in self._space.names]).T)
        chunks = np.array_split(self._space.unit(x), 1 + len(x) // CHUNK)
        chances, means, sds = zip(*map(self._predictor.predict, chunks), strict=True)
        return Forecast(x, np.vstack(chances).T, np.hstack(means), np.hstack(sds))

    def _doubt(self, forecast: Forecast, mass: np.ndarray, rate: float) -> Doubt:
        of_outputs, of_regimes = np.zeros(forecast.means.shape[1:]), np.zeros(len(mass))
        error, probabilities = 0.0, []
        for target in self._targets(forecast, mass, rate):
            p = float(mass @ (target.chance > 0.5))
            probabilities.append((target.event, p))
            rarer = max(min(p, mass.sum() - p), target.least)
            doubt = float(mass @ (target.from_value + target.from_regime))
            error = max(error, HALF_WIDTH * doubt / rarer)
            order = np.argsort(-target.nearness)
            counted = mass.copy()
            counted[order] /= np.maximum(np.cumsum(mass[order]) / (NEAR * max(p, rarer)), 1)
            # A target that is wholly in doubt counts for one, however small p is thought to be.
            whole = rarer + counted @ (target.from_value + target.from_regime)
            scaled = target.weight * counted / whole
            of_regimes += scaled * target.from_regime
            if target.event.output in self._outputs:
                column = self._outputs.index(target.event.output)
                # Where nothing is in doubt, the floods beyond the level are still worth a run.
                of_outputs[:, column] += scaled * (target.from_value + 1e-6 * target.chance)
        return Doubt(forecast.x, of_outputs, of_regimes, error, tuple(probabilities))

    def _targets(self, forecast: Forecast, mass: np.ndarray, rate: float) -> Iterator[AimedLevel]:
        regimes = self._predictor.regimes
        likeliest = regimes.states[forecast.chances.argmax(axis=0)], np.arange(len(mass))
        chances = (forecast.chances - NEGLIGIBLE * forecast.chances.max(axis=0)).clip(0)
        chances /= chances.sum(axis=0)
        in_state = regimes.by_state(chances.T)

        def of_level(event: Event, weight: float) -> AimedLevel:
            column = self._outputs.index(event.output)
            means, sds = forecast.means[..., column], CAUTION * forecast.sds[..., column]
            excess = event.below - means if event.above is None else means - event.above
            passes = np.where(sds > 0, ndtr(excess / (sds + 1e-200)), excess > 0)
            unsure = (np.minimum(passes, 1 - passes) - NEGLIGIBLE).clip(0)
            passes = np.where(unsure > 0, passes, passes.round())
            from_value = (in_state * unsure).sum(axis=0)
            from_regime = (in_state * np.abs(passes - passes[likeliest])).sum(axis=0)
            return AimedLevel(
                event, weight, passes[likeliest], excess[likeliest], from_value, from_regime
            )

        for event in self._study.events.values():
            if event.output in regimes.labels:
                names = np.array(regimes.labels[event.output])
                codes = regimes.codes[:, list(regimes.labels).index(event.output)]
                wanted = holds(event, names[codes])
                chance, nearness = wanted @ chances, wanted @ forecast.chances
                unsure = np.minimum(chance, 1 - chance).clip(0)
                yield AimedLevel(event, 1.0, chance, nearness, 0 * chance, unsure)
            elif event.output in self._outputs and event.equals is None:
                yield of_level(event, 1.0)
        levels = list(
            self._return_levels(forecast.means[likeliest], forecast.sds[likeliest], mass, rate)
        )
        # Dozens of return levels must not drown one event.
        for event, tail in levels:
            yield replace(of_level(event, len(levels) ** -0.5), least=min(tail, 0.5))

    def _return_levels(
        self, values: np.ndarray, sds: np.ndarray, mass: np.ndarray, rate: float
    ) -> Iterator[tuple[Event, float]]:
        """The event of passing each, and its probability. `values` is (points, outputs)."""
        analysis = self._study.analysis
        tails = [min(1 / (rate * period), 1) for period in analysis.return_periods]
        if not (tails or self._study.events):
            tails = [1 - max(analysis.probabilities)]
        for name, column, sd in zip(self._outputs, values.T, sds.T, strict=True):
            if not (tails and mass.any() and np.ptp(column)):
                continue
            is_low = name in analysis.minima
            signed = column if is_low else -column
            levels = np.quantile(signed, tails, weights=mass, method="inverted_cdf")
            # A level that rests on a sure ceiling is known, and no flood passes it.
            ceiling = signed[sd == 0].min(initial=np.inf)
            for level, tail in zip(levels.tolist(), tails, strict=True):
                if not level == ceiling == signed.min():
                    above, below = (None, level) if is_low else (-level, None)
                    yield Event(output=name, above=above, below=below, equals=None), tail


def _joined(parts: list[tuple[Doubt, float]]) -> Doubt:
    return Doubt(
        np.vstack([part.x for part, _ in parts]),
        np.vstack([weight * part.of_outputs for part, weight in parts]),
        np.concatenate([weight * part.of_regimes for part, weight in parts]),
    )
