"""How far one output trusts the coarse runs, and how wrong it may then be.

The candidates are the surrogate of the fine runs alone, and each correction of the coarse one
(`gaps.py`). To pick the best from a dozen runs would be a lottery, so they are averaged. If
candidate j predicts n left-out fine runs with the mean squared error Eⱼ, its weight is

    wⱼ ∝ priorⱼ · Eⱼ^(−η n / 2).                                                       (1)

With η = 1 that is pseudo-Bayesian model averaging (Yao et al. 2018) for normal errors. A smaller η
allows for the luck in Eⱼ. A correction's errors include those of the coarse surrogate, since a new
point has no coarse run. The error of the average has three independent parts,

    e = α (that of the fine runs alone) + β (that of the coarse surrogate) + γ (that of δ),  (2)

and γ is the root mean square of its posterior given the left-out errors, so it includes what a few
runs leave unknown of the gap's very size. But no run can show that the gap stays as it is beyond
them all. So a fourth part, of either sign, grows with the distance from them (`reach.py`).

A gap of some centimetres must not wet dry ground. At best the coarse surrogate says how far below
the ground the water stays (`shores.py`). Otherwise, where it rests on a level and no fine run
denies it, a correction that leads away from that level fades out towards it. Where the regime alone
says whether the ground is dry, as behind a dyke that holds or fails, it is nothing in the dry
regimes and whole in the others.

References
----------
Yao, Y., Vehtari, A., Simpson, D. and Gelman, A. (2018). Using stacking to average Bayesian
    predictive distributions. Bayesian Analysis 13, 917-1007.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import softmax

from overbank.storage import stored
from overbank.surrogates.atoms import LEAST_TIES, plateaus
from overbank.surrogates.fidelity.gaps import (
    FEWEST_TO_CORRECT,
    LINE,
    OFFSET,
    RATIO,
    Gap,
    GapTrial,
    Pairs,
    try_gap,
)
from overbank.surrogates.fidelity.reach import Reach, features_of, reach_of
from overbank.surrogates.fidelity.shores import Shore
from overbank.surrogates.gp.regression import Kriging
from overbank.surrogates.outcomes import NOISE_SHARE

# All these are judgements.
TEMPERING = 0.7  # η
PRIOR_ALONE = 0.6  # the corrections share the rest
RUNS_PER_INPUT, OWN_SHARE, LEAST_APART = 4, 0.5, 0.1  # see `_allowance`
LEAST_WEIGHT = 0.05  # a candidate with less is dropped
FEWEST_FOR_SLOPE, FEWEST_TO_FIT, FEWEST_FOR_NOISE = 4, 7, 20
UNKNOWN_GAP = 0.2  # in standard deviations of the coarse output
# A standard deviation beyond the fine runs, the gap may have changed by this many of the output's.
UNTESTED = 0.25
ALIKE = 0.5  # in those deviations: the largest gap between two models that share their units
ON_LEVEL = 0.02  # in those deviations: how near a fine run must be to bear a level out
# γ over what kriging itself says has a log-normal prior, with this median and deviation.
INFLATIONS, INFLATION_MEDIAN, INFLATION_PRIOR_SD = np.geomspace(0.2, 30, 60), 1.1, 0.7


@stored("Blend")
@dataclass(frozen=True)
class Blend:
    """One output that uses the coarse runs. `fine` and `coarse` are the two surrogates' values."""

    gaps: list[Gap]  # the weightiest first, whose errors stand for those of all
    weights: np.ndarray  # of the gaps, summing to one
    trust: np.ndarray  # per state: the weight of all the gaps together
    slope: float  # ∂y/∂c
    deviation: float  # turns the errors of the first gap's kriging into those of δ
    overlap: float  # at least one: the errors of the two sides of the average are not independent
    noise: float  # the deviation of any scatter of fine runs that the coarse ones lack
    levels: np.ndarray  # on which the output rests wherever the coarse one does
    fade: float  # the distance from such a level at which the correction is whole
    reach: Reach  # of the fine runs, by the coarse value
    untested: float  # the deviation of the gap's change over a unit of distance from them
    quiet: float = 1.0  # the part of the coarse deviation that is left without the coarse noise
    dry_states: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # which need no fading
    shore: Shore = field(default_factory=Shore)  # every value here is its root, until `faded`

    def multipliers(self, state: int) -> tuple[float, float, float]:
        """α, β and γ of equation 2."""
        share = self.overlap * self.trust[state]
        return self.overlap - share, share * self.slope, share * self.deviation

    def untested_sd(self, unit: np.ndarray, state: int, coarse: np.ndarray) -> np.ndarray:
        """The deviation of the fourth part of the error."""
        return self.trust[state] * self.untested * self.reach.distance(unit, state, coarse)

    def mean(
        self, unit: np.ndarray, state: int, fine: np.ndarray, coarse: np.ndarray
    ) -> np.ndarray:
        """The average, before any fading."""
        corrected = self.weights @ [gap.mean(unit, state, coarse) for gap in self.gaps]
        return fine + self.trust[state] * (corrected - fine)

    def strength(
        self, state: int, coarse: np.ndarray, slack: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """From 0 where `coarse` is on a level, to 1 far off. It may be `slack` further away."""
        if self.dry_states.size:
            return np.full_like(coarse, state not in self.dry_states)
        distance = np.abs(coarse[..., None] - self.levels).min(axis=-1, initial=np.inf)
        return np.minimum((distance + slack) / self.fade, 1)

    def faded(self, state: int, values: np.ndarray, coarse: np.ndarray) -> np.ndarray:
        if not self.levels.size:
            return self.shore.cut(values)
        whole = coarse
        if not self.dry_states.size:
            nearest = self.levels[np.abs(coarse[..., None] - self.levels).argmin(axis=-1)]
            whole = values.clip(np.minimum(nearest, coarse), np.maximum(nearest, coarse))
        return whole + self.strength(state, coarse) * (values - whole)

    def gap_noise(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws of the noise, on the scale of the errors of the first gap's kriging."""
        return self.noise / (self.deviation or 1) * rng.standard_normal(count)

    def without_noise(self) -> "Blend":
        if not self.noise:
            return self
        first = replace(self.gaps[0], kriging=replace(self.gaps[0].kriging, nugget_share=0.0))
        return replace(self, gaps=[first, *self.gaps[1:]], noise=0.0)


@dataclass(frozen=True)
class Comparison:
    """What the two surrogates say of one output at the fine runs."""

    pairs: Pairs
    has_twin: np.ndarray  # whether the coarse value is that of a run, and not of the surrogate
    coarse_left_out: np.ndarray  # (states, runs): the coarse surrogate, had it no twin there
    coarse_sds: np.ndarray  # (runs,): the deviation of that, in the run's state
    alone_errors: np.ndarray  # (runs,): of the fine runs alone, each left out, within its regime
    alone_final_errors: np.ndarray  # the same, but under the form that was chosen from them all
    elsewhere: Pairs  # some coarse runs, with what the fine runs alone give there
    coarse_values: np.ndarray  # of all the coarse runs
    coarse_in_state: np.ndarray  # (states, coarse runs): whether each run was in that state
    shares: np.ndarray  # the relevance of each input
    bounds: np.ndarray  # the output's own, low and high
    shore: Shore  # of which all the values here are the root
    unseen: np.ndarray  # per state: whether the fine runs alone know nothing of it


@dataclass(frozen=True)
class BlendFit:
    """A blend, and for each fine run what it gives when that run has no part in the weights."""

    blend: Blend
    trust: np.ndarray  # (runs,)
    corrected: dict[str, np.ndarray]  # by method, (states, runs): the average of the corrections
    sds: np.ndarray  # (runs,): the deviation of that
    residuals: np.ndarray  # (runs,): the errors of δ alone, over their deviations
    gap_error: float  # their root mean square, in the output's unit


def fit_blend(comparison: Comparison) -> BlendFit | None:
    """The blend of one output, or None if the coarse runs do nothing for it."""
    pairs, spread = comparison.pairs, float(comparison.coarse_values.std())
    if not np.ptp(comparison.coarse_values):
        return None
    own = pairs.states, np.arange(len(pairs.fine))
    dry_states, levels, resting = _resting(comparison)
    # Runs that rest on a level in both models tell nothing of the gap elsewhere.
    unknown = np.sum(~resting) < FEWEST_TO_CORRECT
    used = own[1] if unknown else own[1][~resting]
    # But on a shore they limit it, and a correction may fail them.
    fitted = own[1] if comparison.shore.exists else used
    trials = [
        try_gap(
            *kind,
            pairs,
            fitted,
            len(comparison.unseen),
            comparison.coarse_values,
            comparison.shares,
        )
        for kind in ([(OFFSET, False)] if unknown else _kinds(comparison, len(used)))
    ]
    slopes = np.array([trial.gap.slope(pairs.take(used)) for trial in trials])
    # What each correction gives with no run of either model at the point.
    unaided = comparison.coarse_left_out - pairs.coarse
    left_out = {
        method: np.array([t.left_out[method] for t in trials]) + slopes[:, None, None] * unaided
        for method in ("loo", "kfold")
    }
    missed = left_out["loo"][:, *own].clip(*comparison.bounds) - pairs.fine
    squares = np.vstack([comparison.alone_errors, missed]) ** 2
    squares[:, resting] *= comparison.shore.exists
    squares[0] *= _allowance(comparison, trials, squares[:, used].mean(axis=1), used)
    totals = squares.sum(axis=1)
    trust, weights = _weights(totals[:, None], len(used))
    each_trust, each_weights = _weights(totals[:, None] - squares, len(used) - 1)
    if unknown:
        trust, each_trust = np.ones_like(trust), np.ones_like(each_trust)
    if not (trust.any() or comparison.unseen.any()):
        return None

    order = np.argsort(-weights[:, 0])[: np.count_nonzero(weights)]
    lead = trials[order[0]].gap
    errors = np.einsum("jr,jr->r", each_weights, [t.left_out["loo"][own] for t in trials])
    errors, slope = (errors - pairs.fine)[fitted], float(weights[:, 0] @ slopes)
    # A dry run that is predicted dry shows no error, and not that the error is nothing.
    errors *= (tested := pairs.sides[fitted] * errors <= 0)
    deviation, gap_sds = _gap_deviation(comparison, lead, fitted, errors, tested, slope)
    if unknown:
        deviation = max(deviation, UNKNOWN_GAP * spread)
    sds, residuals = np.abs(slope) * comparison.coarse_sds, np.zeros(len(pairs.fine))
    sds[fitted] = np.hypot(sds[fitted], deviation * gap_sds)
    residuals[fitted] = errors / (deviation * gap_sds + 1e-300)

    sides = np.sqrt([totals[0], weights[:, 0] @ totals[1:]]) * [1 - trust[0], trust[0]] + 1e-300
    gap_size = np.sqrt(np.mean((pairs.fine - pairs.coarse)[used] ** 2))
    # The correction must be whole at every fine run that needs it to leave a level.
    apart = np.abs([pairs.coarse, pairs.fine] - levels[:, None, None]).min(axis=0, initial=np.inf)
    nearest = apart[0].min(where=~resting & (apart[1] > apart[0]), initial=np.inf)
    seen = features_of(pairs.unit, pairs.states, pairs.coarse)
    reach = reach_of(seen, comparison.shares, comparison.coarse_values)
    blend = Blend(
        gaps=[trials[j].gap for j in order],
        weights=weights[order, 0],
        trust=np.where(comparison.unseen, 1.0, trust[0]),
        slope=slope,
        deviation=deviation,
        overlap=float(sides.sum() / np.hypot(*sides)),
        noise=lead.scale * _noise(lead.kriging),
        levels=levels if trust[0] >= 0.5 or dry_states.size else levels[:0],
        fade=float(max(min(max(2 * gap_size, deviation), nearest), 1e-9 * spread)),
        reach=reach,
        untested=float(UNTESTED * max(pairs.fine.std(), abs(slope) * reach.scales[-1])),
        dry_states=dry_states,
        shore=comparison.shore,
    )
    corrected = {m: np.einsum("jr,jsr->sr", each_weights, each) for m, each in left_out.items()}
    sds *= blend.shore.cut_factor(corrected["loo"][own], sds)
    for values in corrected.values():
        for state, coarse in enumerate(comparison.coarse_left_out):
            values[state] = blend.faded(state, values[state], coarse)
    return BlendFit(
        blend, each_trust, corrected, sds, residuals, float(np.sqrt(np.mean(errors**2)))
    )


def _kinds(comparison: Comparison, runs: int) -> list[tuple[str, bool]]:
    """The corrections to try: each form, and whether its covariance is fitted."""
    forms = [OFFSET, LINE] if runs >= FEWEST_FOR_SLOPE else [OFFSET]
    coarse, fine = (
        np.append(comparison.coarse_values, comparison.pairs.coarse),
        comparison.pairs.fine,
    )
    if all(values.min() > 0 or values.max() < 0 for values in (coarse, fine)):
        forms.append(RATIO)
    elif runs < FEWEST_FOR_SLOPE:
        forms.append(LINE)
    fits = [False, True] if runs >= FEWEST_TO_FIT else [False]
    return [(form, fitted) for form in forms for fitted in fits]


def _allowance(
    comparison: Comparison, trials: list[GapTrial], errors: np.ndarray, used: np.ndarray
) -> float:
    """The factor, at most one, by which cross-validation may overstate E of the fine runs alone.

    A fold lacks a fifth of the runs, and may miss a form that fits them all far better. So E is
    drawn towards the error of that form, which flatters it less the more runs there are for each
    input. And the coarse runs themselves, once corrected, test the fine runs alone at many other
    points. If the two differ by D in mean square, E cannot be much more than D less the error of
    the gap. `errors` are the candidates' mean squares.
    """
    final = np.mean(comparison.alone_final_errors[used] ** 2)
    share = len(used) / (len(used) + RUNS_PER_INPUT * comparison.pairs.unit.shape[1])
    drawn = errors[0] ** (1 - share) * final**share
    at, best = comparison.elsewhere, int(errors[1:].argmin())
    pairs, bounds = comparison.pairs, comparison.bounds
    corrected = trials[best].gap.mean(at.unit, at.states, at.coarse)
    apart = np.mean((corrected.clip(*bounds) - at.fine) ** 2)
    left_out = trials[best].left_out["loo"][pairs.states[used], used]
    of_gap = np.mean((left_out.clip(*bounds) - pairs.fine[used]) ** 2)
    most = max(apart - OWN_SHARE * of_gap, LEAST_APART * apart)
    return float(min(errors[0], drawn, most) / (errors[0] + 1e-300))


def _weights(totals: np.ndarray, runs: int) -> tuple[np.ndarray, np.ndarray]:
    """Equation 1: the weight of all corrections together, and the share of each in that.

    `totals` has sums of squared errors, (candidates, cases), with the fine runs alone first.
    """
    scores = -TEMPERING * runs / 2 * np.log(totals.clip(0) + 1e-24 * totals.max() + 1e-300)
    scores[0] += np.log(PRIOR_ALONE / (1 - PRIOR_ALONE) * (len(totals) - 1))
    trust = 1 - softmax(scores, axis=0)[0]
    trust = np.where(np.minimum(trust, 1 - trust) < LEAST_WEIGHT, trust.round(), trust)
    weights = softmax(scores[1:], axis=0)
    weights[weights < LEAST_WEIGHT] = 0
    return trust, weights / weights.sum(axis=0)


def _gap_deviation(
    comparison: Comparison,
    gap: Gap,
    used: np.ndarray,
    errors: np.ndarray,
    tested: np.ndarray,
    slope: float,
) -> tuple[float, np.ndarray]:
    """The calibrated σ of the gap's kriging, and its leave-one-out deviations for σ = 1."""
    variances = gap.kriging.leave_one_out(np.arange(len(used)))[1][0]
    sds = np.sqrt(variances) * np.abs(gap.amplitude(comparison.pairs.coarse[used]))
    own = gap.scale * float(np.sqrt(gap.kriging.process_variances[0]))
    # Where the coarse value is the surrogate's, its error is part of what was seen.
    twins = comparison.has_twin[used]
    borrowed = np.where(twins, 0, slope * comparison.coarse_sds[used])
    expected = (INFLATIONS[:, None] * own * sds) ** 2 + borrowed**2 + 1e-200
    fit = -0.5 * np.sum(np.log(expected) + errors**2 / expected, axis=1, where=tested)
    chances = softmax(fit - 0.5 * (np.log(INFLATIONS / INFLATION_MEDIAN) / INFLATION_PRIOR_SD) ** 2)
    return own * max(float(np.sqrt(chances @ INFLATIONS**2)), twins.mean()), sds


def _noise(kriging: Kriging) -> float:
    """The deviation of δ's nugget, if there are runs enough to show that it is noise; or else 0."""
    runs = len(kriging.y)
    nugget = kriging.covariance.nuggets[0]
    typical = np.median(kriging.leave_one_out(np.arange(runs))[1])
    if runs < FEWEST_FOR_NOISE or nugget < NOISE_SHARE * typical:
        return 0.0
    return float(np.sqrt(nugget * kriging.process_variances[0]))


def _resting(comparison: Comparison) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The dry states, the levels to fade towards, and whether each run rests in both models."""
    pairs, no_states = comparison.pairs, np.empty(0, int)
    if comparison.shore.exists:
        return no_states, np.empty(0), pairs.sides * (pairs.coarse - pairs.fine) > 0
    dry_states, levels = _dry_states(comparison)
    if dry_states.size:
        return dry_states, levels, np.isin(pairs.states, dry_states)
    return no_states, *_shared_levels(comparison)


def _dry_states(comparison: Comparison) -> tuple[np.ndarray, np.ndarray]:
    """The states in which both models rest on a level that no other state reaches, and that level.

    If no fine run is in those states, only a bound of the output counts.
    """
    pairs, values, in_state = comparison.pairs, comparison.coarse_values, comparison.coarse_in_state
    near = ON_LEVEL * values.std()
    for level, _ in plateaus(values):
        is_on = np.abs(values - level) <= near
        is_dry = (in_state.sum(axis=1) >= LEAST_TIES) & ~(in_state & ~is_on).any(axis=1)
        fine = pairs.fine[is_dry[pairs.states]]
        agrees = np.all(np.abs(fine - level) <= near) if fine.size else level in comparison.bounds
        if agrees and (in_state[is_dry].any(axis=0) == is_on).all():
            return np.flatnonzero(is_dry), np.array([level])
    return np.empty(0, int), np.empty(0)


def _shared_levels(comparison: Comparison) -> tuple[np.ndarray, np.ndarray]:
    """The levels on which both models rest, and whether each fine run is on one of them.

    A level counts if the fine model is on it wherever the coarse one is. If no fine run has been
    there, only a bound of the output counts.
    """
    pairs, spread = comparison.pairs, comparison.coarse_values.std()
    levels, resting = [], np.zeros(len(pairs.fine), bool)
    if np.mean((pairs.fine - pairs.coarse) ** 2) > (ALIKE * spread) ** 2:
        return np.empty(0), resting
    for level in (bottom for bottom, _ in plateaus(comparison.coarse_values)):
        coarse_on, fine_on = np.abs([pairs.coarse - level, pairs.fine - level]) <= ON_LEVEL * spread
        if fine_on[coarse_on].all() and (coarse_on.any() or level in comparison.bounds):
            levels.append(level)
            resting |= coarse_on
    return np.array(levels, float), resting
