"""Results under a posterior, from its own draws.

The law that is fitted to the draws (laws/joint.py) can be conditioned and sampled towards a rare
event, but it blurs a thin ridge and makes up its tails. So quantiles and events are taken again
with the draws themselves in its place. Those are few, and their sampling error joins the interval.

If draw j carries the mass m_j of a tail or an event, that result rests on (Σ m_j)² / Σ m_j² draws:
Kish's (1965) effective sample size.

References
    Clopper, C. J. and Pearson, E. S. (1934). The use of confidence or fiducial limits illustrated
        in the case of the binomial. Biometrika 26, 404–413.
    Kish, L. (1965). Survey Sampling. Wiley.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from scipy import stats

from overbank.analysis.events import happens, proposal_for
from overbank.analysis.intervals import REPLICATES, standard_error
from overbank.analysis.propagation import RARE, ROWS, TAIL_ROWS, PropagatedSample
from overbank.config.analysis import Event
from overbank.config.study import Study
from overbank.laws.cross_entropy import ImportanceProposal, oversampling
from overbank.laws.joint import JointLaw
from overbank.laws.sampling import NormalSequence
from overbank.surrogates.protocol import SurrogateModel

FEWEST_DRAWS = 20  # in a tail or an event: with these, its probability is known to about 40%
MAX_VARIANCE_ERROR = 0.1  # of the fitted law's variance, as a share, for indices; a judgement

Estimate = tuple[float, float, float, str]  # value, low, high and caution


def effective_draws(mass: np.ndarray, used: Iterable[np.ndarray]) -> float:
    """How many draws share this mass, by Kish. `used` has each table's draw at each point."""
    squares = max((np.bincount(draws, mass) ** 2).sum() for draws in used)
    return float(mass.sum() ** 2 / squares) if squares else 0.0


def too_few_draws(count: float) -> str:
    """The caution for a result that so many draws carry; blank if they are enough."""
    return f"it rests on {count:.0f} of the posterior's draws" if count < FEWEST_DRAWS else ""


class PosteriorDraws:
    """Corrects results by the draws. Without a posterior among the laws, it changes nothing."""

    def __init__(self, study: Study, surrogate: SurrogateModel, law: JointLaw) -> None:
        self._study, self._surrogate, self._law = study, surrogate, law
        self._level = (1 + study.analysis.interval) / 2
        self._tables = law.posteriors

    def _sample(
        self, proposal: ImportanceProposal, rows: int
    ) -> tuple[PropagatedSample, np.ndarray]:
        """A sample, and which draw of each table is in each row: (tables, rows).

        Each replicate has a stretch of the draws to itself. So their spread includes the draws' own
        sampling error, even where a chain's neighbours are alike.
        """
        law, rng = self._law, np.random.default_rng([self._study.seed, 2])
        each = rows * oversampling(law) // REPLICATES
        centres = proposal.centres.copy()
        centres[:, [column for at, _ in self._tables for column in at]] = 0
        proposal = ImportanceProposal(centres)
        noise = np.vstack(
            [
                proposal.shift(NormalSequence(len(law.names), rng).take(each), rng)
                for _ in range(REPLICATES)
            ]
        )
        x, weights, used = (
            law.values(law.weighted_scores(noise, rng)[0]),
            proposal.weights(noise),
            [],
        )
        for at, draws in self._tables:
            stretches = np.array_split(np.arange(len(draws)), min(REPLICATES, len(draws)))
            evenly = [rng.permutation(np.resize(rng.permutation(s), each)) for s in stretches]
            used.append(np.resize(np.concatenate(evenly), len(x)))
            x[:, at] = draws[used[-1]]
        if self._study.constraints:
            weights *= np.isfinite(law.logpdf(x))
        return PropagatedSample(x, *self._surrogate.draw(x, rng), weights), np.array(used)

    @cached_property
    def _plain(self) -> tuple[PropagatedSample, np.ndarray]:
        tails = [min(p, 1 - p) for p in self._study.analysis.probabilities]
        rows = int(max(ROWS, *(TAIL_ROWS / tail for tail in tails)))
        return self._sample(ImportanceProposal(np.zeros((1, len(self._law.names)))), rows)

    def quantile(self, output: int, p: float, value: float, low: float, high: float) -> Estimate:
        """The quantile at `p` by the draws, given the fitted law's `value`, `low` and `high`."""
        if not self._tables:
            return value, low, high, ""
        sample, used = self._plain
        y, allowed = sample.values[:, output], sample.weights > 0
        own = float(np.quantile(y[allowed], p))
        parts = np.nanquantile(np.where(allowed, y, np.nan).reshape(REPLICATES, -1), p, axis=1)
        arm = stats.t.ppf(self._level, REPLICATES - 1) * standard_error(parts)
        tail = allowed & (y >= own if p >= 0.5 else y <= own)
        caution = too_few_draws(effective_draws(tail * 1.0, used))
        spec = self._study.outputs[self._surrogate.outputs[output]]
        ends = own + np.hypot([value - low, high - value], arm) * [-1, 1]
        low, high = np.clip(ends, spec.min, spec.max)
        return own, low, high, caution

    def event(self, event: Event, value: float, low: float, high: float) -> Estimate:
        """The probability by the draws, given the fitted law's `value`, `low` and `high`."""
        if not self._tables:
            return value, low, high, ""
        sample, used = self._plain
        accepted = sample.weights.mean()
        if value < RARE:
            needed = self._surrogate.only([event.output])
            sample, used = self._sample(
                proposal_for(event, needed, self._law, self._study.seed), ROWS
            )
        inside = happens(event, self._surrogate, sample.values, sample.regime)
        # A near certainty is as well known as its opposite is.
        flipped = value > 0.5
        if flipped:
            inside, value, low, high = ~inside, 1 - value, 1 - high, 1 - low
        mass = inside * sample.weights / accepted
        own, count = min(float(mass.mean()), 1), effective_draws(mass, used)
        error = float(standard_error(mass.reshape(REPLICATES, -1).mean(axis=1)))
        if 0 < own < 1:
            # Clopper and Pearson's limits, for as many trials as would leave this error.
            trials = own * (1 - own) / max(error, 1e-9 * own) ** 2
            trials = min(trials, count / own) if count < FEWEST_DRAWS else trials
            hits, misses = own * trials, (1 - own) * trials
            ends = stats.beta.ppf(
                [1 - self._level, self._level], [hits, hits + 1], [misses + 1, misses]
            )
            # The surrogate's error is a factor, unless that would widen it on so little evidence.
            scale = min(own / value, 1) if value else 1
            arms = np.hypot(ends - own, scale * np.array([value - low, high - value]))
            low, high = (own + arms * [-1, 1]).clip(0, 1)
        else:
            missed = -np.log(1 - self._level) / min(len(draws) for _, draws in self._tables)
            own, low, high = min(value, missed), 0, max(high, missed)
        if flipped:
            own, low, high = 1 - own, 1 - high, 1 - low
        return own, low, high, too_few_draws(count)

    def variance_cautions(self) -> list[str]:
        """For each output, whether the fitted law is too poor for its indices, which need it."""
        if not self._tables:
            return [""] * len(self._surrogate.outputs)
        sample, _ = self._plain
        x, rng = self._law.sample(ROWS, self._study.seed), np.random.default_rng(self._study.seed)
        fitted = self._surrogate.draw(x, rng)[0].var(axis=0)
        y = np.where(sample.weights[:, None] > 0, sample.values, np.nan)
        parts = np.nanvar(y.reshape(REPLICATES, -1, y.shape[1]), axis=1)
        own = np.nanvar(y, axis=0)
        allowed = np.fmax(MAX_VARIANCE_ERROR * own, 3 * standard_error(parts))
        allowed += (1e-9 * np.nanmax(abs(y), axis=0)) ** 2
        return [
            f"the law fitted to the posterior gives {a / b:.2g} times the variance of its draws"
            if abs(a - b) > limit and b > 0
            else ""
            for a, b, limit in zip(fitted, own, allowed, strict=True)
        ]
