"""First-order and total Sobol' indices, and Shapley effects, of any function under any joint law.

Let Y = f(X), with d inputs that may depend on each other. For a set u of inputs, let

    c(u) = E Var[Y | X_u]

be the variance that is left, on average, once those inputs are known. So c(∅) = Var Y, and
c(all) = 0. The three indices of an input i are these shares of the variance:

    first-order   S_i  = [c(∅) − c({i})] / Var Y
    total         T_i  = c(all but i) / Var Y
    Shapley       Sh_i = Σ over u without i of  |u|! (d − 1 − |u|)! / d!  [c(u) − c(u + i)] / Var Y

S and T are Sobol' indices as Kucherenko et al. (2012) extend them to dependent inputs. S_i then
includes what X_i tells of the others, and may exceed T_i. Shapley effects (Owen 2014) are never
negative and sum to one whatever the dependence. A "player" is an input, or a group taken as one.

Keep X_u, draw the other inputs again from their law given X_u, and let ΔY be the change of Y. Then
c(u) = ½ E[(ΔY)²] (Jansen 1999; Song et al. 2016). To lower the noise, write Y = G + R, where the
control variate G is a sum of polynomials, one for each independent factor of the law. Then

    ½ E[(ΔY)²] = Σ over factors of E[½ (ΔG)² − 2 R ΔG]  +  ½ E[(ΔR)²].

The main term holds most of the variance, and needs the function only once per sampled point. The
residual term needs it once per set u, but is small. Neither is biased by the choice of G. Each is
sampled by independent Sobol' sequences, which grow until their spread meets the tolerance.

No polynomial follows a function that rests on a plateau over most of the law, such as an event, or
a depth that is usually nil. But ΔY is 0 unless one of its two points is off the plateau, and the
two are exchangeable. So a single term then redraws only the points that are off it, and counts a
pair twice if the new point is on it.

A spread says nothing of what no sequence has met. So a weighted survey of the law's tails looks for
values of R beyond those that the sample sees. If they hold any variance to speak of, the two terms
get the function B whose R is clipped, and a tail term, sampled towards those places, adds
½ E[(ΔY)² − (ΔB)²].

References
    Jansen, M. J. W. (1999). Analysis of variance designs for model output. Computer Physics
        Communications 117, 35–43.
    Kucherenko, S., Tarantola, S. and Annoni, P. (2012). Estimation of global sensitivity indices
        for models with dependent variables. Computer Physics Communications 183, 937–946.
    Owen, A. B. (2014). Sobol' indices and Shapley value. SIAM/ASA Journal on Uncertainty
        Quantification 2, 245–251.
    Song, E., Nelson, B. L. and Staum, J. (2016). Shapley effects for global sensitivity analysis:
        theory and computation. SIAM/ASA Journal on Uncertainty Quantification 4, 1060–1083.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from overbank.analysis.coalitions import Coalitions
from overbank.analysis.control_variate import ControlVariate
from overbank.analysis.intervals import REPLICATES
from overbank.analysis.tails import TailSampler, variance_past_reach
from overbank.laws.cross_entropy import ImportanceProposal, oversampling
from overbank.laws.joint import JointLaw
from overbank.laws.sampling import NormalSequence
from overbank.threads import on_one_thread

Function = Callable[[np.ndarray], np.ndarray]
INDICES = ("first", "total", "shapley")
FIRST, TOTAL, SHAPLEY = range(len(INDICES))  # their places on the first axis of an array

# The values below are judgements. benchmarks/index_accuracy.py measures the errors that they give.
CHUNK_NUMBERS = 4_000_000  # held in memory at a time
# The main term varies one factor at a time, so it can take far more points at once than the rest.
# Beyond this many inputs, that saves minutes. With fewer, it would only change the order of random
# draws, and so the last digits of existing studies.
MANY_INPUTS = 200
# In a factor of more inputs than this, sets u seldom repeat, and each new one costs a matrix
# factorisation. So SHARED_ORDER consecutive points share one random order of the players.
LARGE_FACTOR, SHARED_ORDER = 10, 16
CLIPPED_TAIL = 0.002  # the probability, at each end, of the residuals that a plain sample may miss
SURVEY_ROWS = 256  # points of the survey of the tails, for each input
# The share of the variance in those residuals that calls for the tail term. A far smaller one does
# too if it is most of the residual's, since the other terms would then claim to be exact.
HEAVY, HEAVY_ALONE = 0.003, 1e-5
OFF_PLATEAU = 0.5  # the largest share of the law that may be off a plateau, for its term to serve
MAX_ERROR = 0.005  # the standard error of an index that has converged


@dataclass(frozen=True)
class SampleBudget:
    """How many points the terms start with. With a tolerance, they may grow `growth`-fold."""

    rows: int = 16384  # of the main term
    residual_rows: int = 1024
    tolerance: float | None = None  # the largest standard error to accept
    growth: int = 64
    tails: bool = True  # whether to survey the tails of the law


PRECISE = SampleBudget(tolerance=0.0015)


@dataclass(frozen=True)
class IndexEstimates:
    """Arrays (index, player, output), indices in the order of INDICES; NaN for constant outputs."""

    values: np.ndarray
    errors: np.ndarray  # standard errors
    variance: np.ndarray  # of each output; infinite if its tail is too heavy to have one
    heavy_tailed: bool  # whether the tails needed a sample of their own

    @property
    def first(self) -> np.ndarray:
        return self.values[FIRST]

    @property
    def total(self) -> np.ndarray:
        return self.values[TOTAL]

    @property
    def shapley(self) -> np.ndarray:
        return self.values[SHAPLEY]


class _Integrands:
    """The integrand of each term at given points, as arrays (index, point, player, output).

    Each takes standard normal noise with two columns for each input. The first half gives the
    point X, and the second half its conditional samples.
    """

    def __init__(
        self,
        function: Function,
        law: JointLaw,
        player_of: np.ndarray,
        pilot_rows: int,
        rng: np.random.Generator,
    ) -> None:
        self.function, self.law, self.player_of, self.rng = function, law, player_of, rng
        self.players = int(player_of.max()) + 1
        z = law.scores(NormalSequence(len(law.names), rng).take(pilot_rows), rng)
        y = function(law.values(z))
        self.level = np.abs(y).max(axis=0, initial=0)
        self.effects = ControlVariate(law, z, y)
        self._share = SHARED_ORDER if max(map(len, law.columns)) > LARGE_FACTOR else 1
        self._pilot = z, y
        self._plateau = np.median(y, axis=0)
        self.off_plateau = (y != self._plateau).any(axis=1).mean()  # as a share of the law
        self._limits = np.array([-np.inf, np.inf])  # of the residual in the first two terms

    def _fitted(self, z: np.ndarray) -> np.ndarray:
        """The control variate G at these normal scores."""
        effects = (self.effects(i, z[:, at]) for i, at in enumerate(self.law.columns))
        return self.effects.constant + sum(effects)

    def _clipped(self, residual: np.ndarray) -> np.ndarray:
        return residual.clip(*self._limits)

    def _weighted(
        self, function: Function, moved: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Scores, weights and values at noise that was moved; 0 where a constraint is broken."""
        z, allowed = self.law.weighted_scores(moved, self.rng)
        y = np.zeros((len(z), len(self.level)))
        if allowed.any():
            y[allowed > 0] = function(self.law.values(z[allowed > 0]))
        return z, allowed * weights, y

    def _towards_tails(
        self, function: Function, sampler: TailSampler, noise: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The moved noise, its scores and weights, and the function and its residual there.

        The residual is NaN at a point that does not count.
        """
        moved = sampler.draw(noise[:, : len(self.law.names)], noise[:, -1])
        z, weights, y = self._weighted(function, moved, sampler.weights(moved))
        return moved, z, weights, y, np.where(weights[:, None] > 0, y - self._fitted(z), np.nan)

    def survey_tails(self, function: Function) -> TailSampler | None:
        """If rare residuals matter, clip them from now on, and give a sampler that finds them."""
        (z, y), unused = self._pilot, deepcopy(self.rng)
        fitted, sampler, size = self._fitted(z), TailSampler(self.law), len(self.law.names)
        limits = np.quantile(y - fitted, [CLIPPED_TAIL, 1 - CLIPPED_TAIL], axis=0)
        usual = (y - fitted).clip(*limits)
        rows = SURVEY_ROWS * max(size, 8) * oversampling(self.law)
        noise = NormalSequence(size + 1, self.rng).take(rows)
        moved, _, weights, _, residual = self._towards_tails(function, sampler, noise)
        excess = weights[:, None] * np.nan_to_num(residual - residual.clip(*limits)) ** 2
        rare = excess.mean(axis=0)
        variance = (fitted + usual).var(axis=0) + rare + (1e-12 * self.level) ** 2
        least = np.where(rare > usual.var(axis=0), HEAVY_ALONE, HEAVY)
        if not (heavy := rare > least * variance).any():
            self.rng = unused  # a survey that finds nothing changes no digit
            return None
        self._limits = np.where(heavy, limits, [[-np.inf], [np.inf]])
        sampler.adapt(moved, excess[:, heavy] @ (rare * variance)[heavy] ** -0.5)
        return sampler

    def _start(self, noise: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
        """A point's scores, each factor's effect there, and the residual."""
        z = self.law.scores(noise[:, : len(self.law.names)], self.rng)
        effects = [self.effects(i, z[:, at]) for i, at in enumerate(self.law.columns)]
        residual = self.function(self.law.values(z)) - self.effects.constant - sum(effects)
        return z, effects, self._clipped(residual)

    def _conditional_sample(
        self, factor: int, z: np.ndarray, noise: np.ndarray, rows: np.ndarray, held: np.ndarray
    ) -> np.ndarray:
        """New scores of one factor for these `rows` of z, given the inputs that each holds."""
        at = self.law.columns[factor]
        fresh = noise[:, len(self.law.names) :][:, at]
        return self.law.factors[factor].conditional_sample(
            z[:, at][rows], held, fresh[rows], self.rng
        )

    def main_term(self, noise: np.ndarray) -> np.ndarray:
        """Σ over factors of ½ (ΔG)² − 2 R ΔG. A factor's part involves only its own players."""
        z, effects, residual = self._start(noise)
        term = np.zeros((3, len(z), self.players, residual.shape[1]))
        for factor, at in enumerate(self.law.columns):
            players, local = np.unique(self.player_of[at], return_inverse=True)
            coalitions = Coalitions(len(players), len(z), self.rng, self._share)
            held = coalitions.held[:, :, local]
            rows = np.arange(len(z)).repeat(held.shape[1])
            moved = self._conditional_sample(factor, z, noise, rows, held.reshape(-1, len(at)))
            change = self.effects(factor, moved).reshape(*held.shape[:2], -1)
            change -= effects[factor][:, None]
            term[:, :, players] += coalitions.indices(change * (change / 2 - 2 * residual[:, None]))
        return term

    def _variations(
        self, function: Function, z: np.ndarray, noise: np.ndarray
    ) -> tuple[Coalitions, np.ndarray, Callable[[], np.ndarray]]:
        """The function (points, coalitions, k) with each coalition held, and a call for G there."""
        coalitions = Coalitions(self.players, len(z), self.rng, self._share)
        shape = (*coalitions.held.shape[:2], -1)
        rows = np.arange(len(z)).repeat(shape[1])
        x, draws = np.empty((len(rows), z.shape[1])), []
        for factor, at in enumerate(self.law.columns):
            # Many coalitions of a point hold the same inputs of a factor: draw these once.
            held = coalitions.held[:, :, self.player_of[at]].reshape(-1, len(at))
            key = rows
            for byte in np.packbits(held, axis=1).T:
                _, first, key = np.unique(key * 256 + byte, return_index=True, return_inverse=True)
            moved = self._conditional_sample(factor, z, noise, rows[first], held[first])
            x[:, at] = self.law.factors[factor].values(moved).take(key, axis=0)
            draws.append((factor, moved, key))

        def fitted() -> np.ndarray:
            effects = (self.effects(factor, moved)[key] for factor, moved, key in draws)
            return reduce(np.add, effects, self.effects.constant).reshape(shape)

        return coalitions, function(x).reshape(shape), fitted

    def residual_term(self, noise: np.ndarray) -> np.ndarray:
        """½ (ΔR)², for which the function is called with every coalition held."""
        z, _, residual = self._start(noise)
        coalitions, varied, fitted = self._variations(self.function, z, noise)
        change = self._clipped(varied - fitted()) - residual[:, None]
        return coalitions.indices(change**2 / 2)

    def tail_term(self, function: Function, sampler: TailSampler, noise: np.ndarray) -> np.ndarray:
        """What clipping took from ½ E[(ΔY)²].

        A point and its redrawn copy are exchangeable. So a pair may count in full when its first
        point is the more clipped, and not at all otherwise: only that point need be sought.
        """
        _, z, weights, y, residual = self._towards_tails(function, sampler, noise)
        cut = np.nan_to_num(residual - self._clipped(residual))
        term = np.zeros((3, len(z), self.players, y.shape[1]))
        if (hit := cut.any(axis=1)).any():
            coalitions, varied, fitted = self._variations(function, z[hit], noise[hit])
            redrawn = varied - fitted()
            own, other = cut[hit, None], redrawn - self._clipped(redrawn)
            change = y[hit, None] - varied
            taken = np.nan_to_num((own - other) * (2 * change - (own - other)))
            counted = np.nan_to_num(1 + np.sign(abs(own) - abs(other))) / 2
            term[:, hit] = coalitions.indices(weights[hit, None, None] * counted * taken)
        return term

    def plateau_term(self, noise: np.ndarray) -> np.ndarray:
        """The whole of ½ E[(ΔY)²], from the points that are off the plateau."""
        z = self.law.scores(noise[:, : len(self.law.names)], self.rng)
        y = self.function(self.law.values(z))
        off = y != self._plateau
        term = np.zeros((3, len(z), self.players, y.shape[1]))
        if (hit := off.any(axis=1)).any():
            coalitions, varied, _ = self._variations(self.function, z[hit], noise[hit])
            counted = off[hit, None] * (1 + (varied == self._plateau))
            term[:, hit] = coalitions.indices(counted * (y[hit, None] - varied) ** 2 / 2)
        return term

    def rare_event_term(self, proposal: ImportanceProposal, noise: np.ndarray) -> np.ndarray:
        """The whole of ½ E[(ΔY)²], as E[−Y ΔY]: only points where Y is not 0 count."""
        shifted = proposal.shift(noise[:, : len(self.law.names)], self.rng)
        z, weights, y = self._weighted(self.function, shifted, proposal.weights(shifted))
        term = np.zeros((3, len(z), self.players, y.shape[1]))
        if (hit := y.any(axis=1)).any():
            coalitions, varied, _ = self._variations(self.function, z[hit], noise[hit])
            left = y[hit, None] * (y[hit, None] - varied)
            term[:, hit] = coalitions.indices(weights[hit, None, None] * left)
        return term


class _RunningMean:
    """The running mean of a term in each replicate: (replicate, index, player, output)."""

    def __init__(
        self,
        integrands: _Integrands,
        term: Function,
        rows: int,
        selectors: int = 0,
        varied: int = 0,
    ) -> None:
        """The noise has two columns for each input, and then the `selectors`.

        `varied` is how many players the term varies together, if not all of them.
        """
        inputs, players, outputs = (
            len(integrands.law.names),
            integrands.players,
            len(integrands.level),
        )
        self._term, self.rows, self._sum = term, 0, np.zeros(())
        self._sequences = [
            NormalSequence(2 * inputs + selectors, integrands.rng) for _ in range(REPLICATES)
        ]
        per_row = 4 * max(players * outputs, (varied or players) * 2 * inputs)
        self._chunk = max(1, CHUNK_NUMBERS // (per_row * REPLICATES))
        self.extend(rows)

    def extend(self, rows: int) -> None:
        each = -(-rows // REPLICATES)
        for start in range(0, each, self._chunk):
            count = min(self._chunk, each - start)
            term = self._term(np.vstack([sequence.take(count) for sequence in self._sequences]))
            self._sum = self._sum + term.reshape(3, REPLICATES, count, *term.shape[2:]).sum(axis=2)
        self.rows += each * REPLICATES

    @property
    def means(self) -> np.ndarray:
        return self._sum.swapaxes(0, 1) * REPLICATES / self.rows


def _normalise(
    terms: Sequence[_RunningMean], level: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Shares of the variance, the sampling variance that each term gives them, and the variance."""
    mean = np.sum([term.means.mean(axis=0) for term in terms], axis=0)
    variance = mean[SHAPLEY].sum(axis=0)
    variance = np.where(variance > (1e-12 * level) ** 2, variance, np.nan)
    values = mean / variance
    spreads = [
        (term.means - values * term.means[:, SHAPLEY].sum(axis=1)[:, None, None]) / variance
        for term in terms
    ]
    return values, np.var(spreads, axis=1, ddof=1) / REPLICATES, variance


def shift_by(values: np.ndarray, added: np.ndarray, player_of: np.ndarray) -> np.ndarray:
    """How the indices move if each input adds a variance of its own.

    `added` is (inputs, outputs), as shares of the variance after the addition.
    """
    own = np.eye(values.shape[1])[player_of].T @ added
    return own - values * added.sum(axis=0)


@on_one_thread
def estimate_indices(
    function: Function,
    law: JointLaw,
    seed: int,
    budget: SampleBudget = PRECISE,
    players: Sequence[Sequence[str]] | None = None,
    progress: Callable[[str], None] = lambda message: None,
    proposal: ImportanceProposal | None = None,
    in_tails: Function | None = None,
) -> IndexEstimates:
    """`function` maps points (n, inputs) to outputs (n, k), for any k.

    `players` splits the inputs into groups; by default each plays alone, in the law's order.
    An importance `proposal` serves a function that is 0 outside a rare region. `in_tails` replaces
    the function far out in the law, and may give NaN where that is undefined.
    """
    groups = players or [[name] for name in law.names]
    player_of = {name: index for index, group in enumerate(groups) for name in group}
    in_tails = in_tails or function
    integrands = _Integrands(
        function,
        law,
        np.array([player_of[name] for name in law.names]),
        max(budget.rows // 4, 64 * len(law.names)),
        np.random.default_rng(seed),
    )
    sampler = integrands.survey_tails(in_tails) if budget.tails and not proposal else None
    if proposal:
        rare_rows = 4 * budget.residual_rows * oversampling(law)
        terms = [_RunningMean(integrands, partial(integrands.rare_event_term, proposal), rare_rows)]
    elif budget.tolerance and not sampler and 0 < integrands.off_plateau <= OFF_PLATEAU:
        # About as many points are redrawn as in the residual term. A power of two suits Sobol'.
        rows = budget.residual_rows * 2 ** int(np.log2(2 / integrands.off_plateau))
        terms = [_RunningMean(integrands, integrands.plateau_term, min(rows, budget.rows))]
    else:
        varied = max(map(len, law.columns)) if len(law.names) > MANY_INPUTS else 0
        terms = [
            _RunningMean(integrands, integrands.main_term, budget.rows, varied=varied),
            _RunningMean(integrands, integrands.residual_term, budget.residual_rows),
        ]
    if sampler:
        tail_rows = 2 * budget.residual_rows * oversampling(law)
        terms.append(
            _RunningMean(integrands, partial(integrands.tail_term, in_tails, sampler), tail_rows, 1)
        )
    starts = np.array([term.rows for term in terms])
    while True:
        values, variances, variance = _normalise(terms, integrands.level)
        errors = np.sqrt(variances.sum(axis=0))
        if budget.tolerance is None or not (unmet := errors > budget.tolerance).any():
            break
        # Double the term that removes the most error for its cost, while it still matters.
        rows = np.array([term.rows for term in terms])
        excess = variances[:, unmet].max(axis=1)
        useful = (rows < budget.growth * starts) & (excess > budget.tolerance**2 / 4)
        if not useful.any():
            break
        progress(f"standard error {errors[unmet].max():.4f}, aiming at {budget.tolerance}")
        best = terms[np.argmax(useful * excess / (rows / starts))]
        best.extend(best.rows)
    if sampler:
        # What lies past the law's reach is extrapolated, and so counts in full as an error.
        rest = np.fmin(variance_past_reach(in_tails, law, variance, integrands.rng), 1e9 * variance)
        variance = variance + rest.sum(axis=0)
        shift = shift_by(values, rest / variance, integrands.player_of)
        endless = rest.sum(axis=0) > 0.99 * variance
        values, errors = values + shift, np.where(endless, 1, np.hypot(errors, shift))
        variance = np.where(endless, np.inf, variance)
    values = values.clip(0, 1)
    values[SHAPLEY] /= values[SHAPLEY].sum(axis=0)
    return IndexEstimates(values, errors, variance, sampler is not None)
