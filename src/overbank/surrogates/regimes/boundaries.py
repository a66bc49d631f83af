"""The boundary between one label and the rest: where a latent, kriged function changes sign.

This is Gaussian-process classification (Rasmussen and Williams 2006, chapter 3), fitted by
expectation propagation (`gp/censoring.py`). Where the latent function has the posterior mean μ and
standard deviation σ,

    P(inside) = Φ(score),    score = μ / (inflation · σ).

A label tells only the function's sign. If the model also reports a margin, whose sign gives the
label, the function may be that margin, which tells far more. Both ways are fitted, and the lower
leave-one-out log loss, −Σ log P(the run's own side), decides.

References
----------
Rasmussen, C. E. and Williams, C. K. I. (2006). Gaussian Processes for Machine Learning. MIT Press.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_ndtr

from overbank.storage import stored
from overbank.surrogates.gp.censoring import (
    LARGEST_NOISE,
    expectation_propagation,
    maximise_censored,
)
from overbank.surrogates.gp.covariance import Covariance, Term
from overbank.surrogates.gp.likelihood import negative_log_likelihood
from overbank.surrogates.gp.regression import Evaluator, Kriging
from overbank.surrogates.runs import REFINE_RUNS, SEARCH_RUNS
from overbank.surrogates.subsets import stratified_subset

CERTAIN = 8.0  # a score beyond which the other side has a probability under 1e-15
# The other constants, and the priors below, are judgements.
MARGIN_AGREEMENT = 0.9  # a margin is tried if its sign gives the label in this share of the runs
LEAST_LOG_PROBABILITY = -7  # no run counts as less likely than about 0.001, lest it decide alone
# A fit to labels alone adapts to them and flatters itself, so its log loss is multiplied by the
# first of these, and the second is added.
LABELS_FACTOR, LABELS_PENALTY = 2, 5
FIT_STEPS = 8  # of the search for hyperparameters, between sweeps of expectation propagation
# A draw of a boundary may misplace twice as many runs as the median draw does, and this many more.
MORE_WRONG_RUNS = 2
SPARE_DRAWS = 8


@stored("Edge")
@dataclass(frozen=True)
class RegimeBoundary:
    """The latent function is positive inside. On a trusted side it is the margin, rescaled.

    A margin often stops meaning much once the regime has changed: a level falls when its dyke gives
    way. So it may be trusted on one side only, and tell just its sign on the other.
    """

    kriging: Kriging
    trusted: tuple[int, ...] = ()  # sides: +1 inside, -1 outside
    margin_scale: float = 1.0
    inflation: float = 1.0

    def given(self, unit: np.ndarray, inside: np.ndarray, margin: np.ndarray) -> "RegimeBoundary":
        """The boundary with the same hyperparameters, conditioned on these runs."""
        raw, side = self.observed(unit, inside, margin)
        return replace(self, kriging=expectation_propagation(raw, side))

    def pruned(self) -> "RegimeBoundary":
        """The boundary without the runs too far away to move it, which only slow predictions."""
        model = self.kriging
        assert model.noise is not None
        rows = model.noise < max(LARGEST_NOISE / 10, 2 * model.noise.min())
        return replace(self, kriging=model.take(rows))

    def score(self, unit: np.ndarray) -> np.ndarray:
        """The standard normal quantile of the probability of being inside."""
        unit = self.columns(unit)
        mean = self.kriging.means(unit)[0, :, 0] / self.inflation
        variances = self.kriging.variances(unit, lambda bound: bound[0] < (mean / CERTAIN) ** 2)
        return mean / np.sqrt(variances[0])

    def errors(self, count: int, rng: np.random.Generator) -> Evaluator:
        """`count` draws of the latent function's inflated error, less those that the runs refute.

        Labels leave the function's scale unknown. Expectation propagation gives that scale a normal
        law, so a few draws in a hundred reverse it, and put whole crowds of runs on the wrong side.
        """
        model = self.kriging
        errors = model.errors(count + count // 2 + SPARE_DRAWS, rng)
        mean, error = model.means(model.unit)[0], self.inflation * errors(model.unit)[0]
        wrong = np.sum((mean + error > 0) != (mean > 0), axis=0)
        is_refuted = wrong > 2 * np.median(wrong) + MORE_WRONG_RUNS
        kept = np.argsort(is_refuted, kind="stable")[:count]
        return lambda unit: self.inflation * errors(unit)[..., kept]

    def left_out_score(self, rows: np.ndarray) -> np.ndarray:
        """The score at these runs, each given the others, before any inflation."""
        mean, variance = self.kriging.leave_one_out(rows)
        return mean[0, :, 0] / np.sqrt(variance[0])

    def columns(self, unit: np.ndarray) -> np.ndarray:
        """The columns that it takes. With a margin, it does without the auxiliary features."""
        return unit[:, : len(self.kriging.covariance.warp)]

    def observed(
        self, unit: np.ndarray, inside: np.ndarray, margin: np.ndarray
    ) -> tuple[Kriging, np.ndarray]:
        """What the runs tell of the latent function, as `expectation_propagation` takes it."""
        side, value = np.where(inside, 1.0, -1.0), margin / self.margin_scale
        exact = np.isin(side, self.trusted) & (side * value >= 0)
        y = np.where(exact, value, 0)[:, None]
        states = np.zeros(len(y), int)
        return Kriging(self.kriging.covariance, self.columns(unit), y, states), side * ~exact


def fit_boundary(
    unit: np.ndarray, auxiliary: int, inside: np.ndarray, margin: np.ndarray, exact: bool = False
) -> RegimeBoundary:
    """The boundary round the runs that are `inside`. `margin` is NaN if there is none.

    The last `auxiliary` columns of `unit` are not inputs, but other functions of them. An `exact`
    margin is known to hold on both sides, so nothing else is tried.
    """
    few = stratified_subset(inside, SEARCH_RUNS)
    runs = unit[few], inside[few], margin[few]
    priors: dict[tuple[int, ...], Covariance] = {(): _prior(unit.shape[1], margin=False)}
    agreement, scale = np.mean((margin > 0) == inside), 1.0
    if np.isfinite(margin).all() and max(agreement, 1 - agreement) >= MARGIN_AGREEMENT:
        scale = float(np.copysign(margin.std() or 1, agreement - 0.5))
        prior = _prior(unit.shape[1] - auxiliary, margin=True)
        sides: list[tuple[int, ...]] = [(1, -1), (-1,), (1,)]
        priors = {sides[0]: prior} if exact else priors | dict.fromkeys(sides, prior)

    def fit(boundary: RegimeBoundary, *runs: np.ndarray) -> RegimeBoundary:
        raw, side = boundary.observed(*runs)
        covariance = maximise_censored(
            raw, side, priors[boundary.trusted], warped=False, steps=FIT_STEPS
        )
        return replace(
            boundary, kriging=expectation_propagation(replace(raw, covariance=covariance), side)
        )

    def log_loss(boundary: RegimeBoundary) -> float:
        score = boundary.left_out_score(np.arange(len(few)))
        total = -log_ndtr(np.where(inside[few], score, -score)).clip(LEAST_LOG_PROBABILITY).sum()
        return total if boundary.trusted else LABELS_FACTOR * total + LABELS_PENALTY

    nothing = np.empty(0)
    starts = [
        RegimeBoundary(Kriging(p, nothing, nothing, nothing), t, scale) for t, p in priors.items()
    ]
    best = min((fit(start, *runs) for start in starts), key=log_loss)
    if len(few) < len(unit):
        more = stratified_subset(inside, REFINE_RUNS)
        best = fit(best, unit[more], inside[more], margin[more])
    if not best.trusted:
        best = replace(best, kriging=_without_idle_inputs(best.kriging))
    return best.given(unit, inside, margin)


def _prior(size: int, margin: bool) -> Covariance:
    """The latent function's prior, whose long scales keep a boundary flat until runs curve it."""
    if margin:
        terms = [
            Term("Gaussian", np.full(size, 0.1), 100.0),
            Term("Matérn 3/2", np.full(size, 0.5)),
        ]
    else:
        terms = [Term("Matérn 3/2", np.full(size, 0.15), 100.0)]
    return Covariance(terms, np.zeros(size), np.array([1e-4]))


def _without_idle_inputs(model: Kriging) -> Kriging:
    """Drop each input that the likelihood is better without.

    Labels say too little to shrink an idle input to nothing, and a trace of it in the boundary
    would pass for an influence on every output that jumps there.
    """
    [term], least = model.covariance.terms, negative_log_likelihood(model, warped=False)[0]
    for column in np.argsort(term.inverse_lengths)[:-1]:
        without = replace(
            term,
            inverse_lengths=np.where(
                np.arange(len(term.inverse_lengths)) == column, 0, term.inverse_lengths
            ),
        )
        trial = replace(model, covariance=replace(model.covariance, terms=[without]))
        if (value := negative_log_likelihood(trial, warped=False)[0]) < least:
            model, term, least = trial, without, value
    return model
