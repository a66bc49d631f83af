"""The joint law of the inputs, which can be sampled given any subset of them.

By Sklar's theorem (Nelsen 2006), a joint density is the product of its margins f_i and of the
density c of a copula. Constraints keep the region A where they hold, so

    f(x) = c(F_1(x_1), …, F_d(x_d)) Π_i f_i(x_i) 1[x in A] / P(A).

A fixed input is conditioned on. Points are handled as normal scores z_i = Φ⁻¹(F_i(x_i)), and are
made from standard normal noise, so that a caller may spread that noise evenly or shift it towards a
rare event. The law is split into factors that are independent of each other, so that the cost of
conditioning depends on the largest factor alone.

Reference
    Nelsen, R. B. (2006). An Introduction to Copulas, 2nd edition. Springer.
"""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property
from typing import Protocol, TypeVar

import numpy as np
from scipy.special import ndtr, ndtri

from overbank.config.study import LawSpec
from overbank.errors import OverbankError
from overbank.laws.constraints import names_in, satisfied
from overbank.laws.margins import Margin, margin, read_columns
from overbank.laws.mixture import Mixture
from overbank.laws.sampling import REACH, NormalSequence
from overbank.laws.structure import linked

# The values below are judgements.
MAX_SCORE = 6.0  # a value on a bound of its law has an infinite score
MIN_ACCEPTED = 0.01  # the least P(A), since rejection costs 1 / P(A) draws a point
PATIENCE = 60  # tries at meeting the constraints, in units of the number that it takes on average
PATIENCE_BEFORE_WALK = 10  # the same, where a point that meets them is at hand to walk from
RETRY_ROWS = 8192  # when fewer points are left to redraw, each makes several tries at once
WALK_STEPS, WALK_SIZES = 30, (1.0, 0.3, 0.1)  # the sizes, in normal scores, take turns
POSTERIOR_ROWS = 8000  # the most draws to which a posterior's copula is fitted
POSTERIOR_COMPONENTS = (1, 3, 8, 16)  # the sizes of mixture that are tried for it
SHARE_ROWS = 2**15  # drawn at a time, until P(A) is known to under one percent

Result = TypeVar("Result")


class Copula(Protocol):
    """A joint law of normal scores. Its methods are like those of `Factor`."""

    reach: float  # the smallest tail probability that it can give

    def logpdf(self, z: np.ndarray) -> np.ndarray: ...
    def conditional_sample(
        self, z: np.ndarray, held: np.ndarray, noise: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray: ...


def _score(u: np.ndarray) -> np.ndarray:
    return np.clip(ndtri(u), -MAX_SCORE, MAX_SCORE)


def _value(law: Margin, score: np.ndarray) -> np.ndarray:
    return law.ppf(np.clip(ndtr(score), REACH, 1 - REACH))


def posterior_sets(spec: LawSpec) -> list[list[str]]:
    """For each table of draws, the inputs that take their law from it."""
    posteriors: dict[str, list[str]] = {}
    for name, entry in spec.inputs.items():
        if entry.law == "posterior":
            posteriors.setdefault(entry.files[0], []).append(name)
    return list(posteriors.values())


def posterior_draws(spec: LawSpec, names: list[str]) -> np.ndarray:
    """The draws of these inputs of one posterior that lie within their `min` and `max`."""
    entries = [spec.inputs[name] for name in names]
    columns = [entry.column or name for name, entry in zip(names, entries, strict=True)]
    draws = read_columns(entries[0], columns)
    low, high = np.array([[entry.min, entry.max] for entry in entries], float).T  # NaN where open
    return draws[~((draws < low) | (draws > high)).any(axis=1)]


def dependent_sets(spec: LawSpec) -> list[list[str]]:
    """The sets of inputs that a copula or a shared posterior joins."""
    links = [edge.members for edge in spec.dependence] + posterior_sets(spec)
    return [names for names in linked(links) if len(names) > 1]


def _copula(spec: LawSpec, names: list[str]) -> Copula:
    edges = [edge for edge in spec.dependence if edge.members[0] in names]
    if not edges:
        return _posterior_copula(spec, names)
    if edges[0].group:
        order = [edges[0].group.index(name) for name in names]
        return Mixture.gaussian(np.array(edges[0].correlation)[np.ix_(order, order)])
    from overbank.laws.vine import Vine  # pyvinecopulib is slow to import

    return Vine(names, sorted(edges, key=lambda edge: sorted(edge.members)))


def _posterior_copula(spec: LawSpec, names: list[str]) -> Copula:
    entries = {name: spec.inputs[name] for name in names}
    draws = posterior_draws(spec, names)
    draws = draws[:: 1 + len(draws) // POSTERIOR_ROWS]
    u = np.array([margin(entries[name], name).cdf(draws[:, i]) for i, name in enumerate(names)]).T
    z = ndtri(u[((u > 0) & (u < 1)).all(axis=1)])
    if len(z) < 100:
        raise OverbankError(
            f"{entries[names[0]].files[0]}: only {len(z)} draws lie within min and max of "
            f"{', '.join(names)}; their joint law needs 100. Widen the bounds or give more draws"
        )
    return Mixture.fit(z, POSTERIOR_COMPONENTS)


class Factor:
    """Inputs tied by copulas or constraints. Arrays hold the varying ones; fixed ones are given."""

    def __init__(self, spec: LawSpec, members: list[str], sets: list[list[str]]) -> None:
        self.names = [name for name in members if name not in spec.fixed]
        self.margins = [margin(spec.inputs[name], name) for name in self.names]
        self._labels = {name: spec.inputs[name].values for name in self.names}
        self._fixed, self._members, self._sets = spec.fixed, members, sets
        self._constraints = [text for text in spec.constraints if names_in(text) & set(self.names)]
        named = set().union(*map(names_in, self._constraints))
        self._constrained = [i for i, name in enumerate(self.names) if name in named]
        self._given = [name for names in sets for name in names if name in spec.fixed]
        self._given_scores = self._fixed_scores(spec)
        layout = self.names + self._given
        self._copulas = [([layout.index(n) for n in names], _copula(spec, names)) for names in sets]
        self.reach = max((copula.reach for _, copula in self._copulas), default=REACH)

    def _fixed_scores(self, spec: LawSpec) -> np.ndarray:
        return np.array([_score(margin(spec.inputs[n], n).cdf(spec.fixed[n])) for n in self._given])

    def with_margins(self, spec: LawSpec, changed: set[str]) -> "Factor":
        """The same factor, but with the margins that `spec` gives the `changed` inputs."""
        if changed.isdisjoint(self._members):
            return self
        other = copy(self)
        vars(other).pop("accepted_share", None)
        other._given_scores = self._fixed_scores(spec)
        other.margins = [
            margin(spec.inputs[name], name) if name in changed else own
            for name, own in zip(self.names, self.margins, strict=True)
        ]
        return other

    def with_copulas(self, spec: LawSpec, changed: set[str]) -> "Factor":
        """The same factor, but with the copulas that `spec` gives the `changed` inputs."""
        if all(changed.isdisjoint(names) for names in self._sets):
            return self
        other = copy(self)
        vars(other).pop("accepted_share", None)
        other._copulas = [
            (at, own if changed.isdisjoint(names) else _copula(spec, names))
            for names, (at, own) in zip(self._sets, self._copulas, strict=True)
        ]
        return other

    @property
    def scores_key(self) -> tuple[object, ...]:
        """Equal for two versions of a factor that turn the same noise into the same scores."""
        return *self.names, *(id(copula) for _, copula in self._copulas), *self._given_scores

    def values(self, z: np.ndarray) -> np.ndarray:
        return np.column_stack([_value(*own) for own in zip(self.margins, z.T, strict=True)])

    def allowed(self, x: np.ndarray) -> np.ndarray:
        """Whether each point meets the constraints."""
        if not self._constraints:
            return np.ones(len(x), bool)
        columns = {
            name: np.take(labels, np.rint(column).astype(int), mode="clip") if labels else column
            for (name, labels), column in zip(self._labels.items(), x.T, strict=True)
        }
        return satisfied(self._constraints, {**self._fixed, **columns})

    def _scores_allowed(self, z: np.ndarray) -> np.ndarray:
        """The same for scores. Quantiles are slow, so only inputs in a constraint get theirs."""
        x = np.zeros(z.shape)
        for i in self._constrained:
            x[:, i] = _value(self.margins[i], z[:, i])
        return self.allowed(x)

    def _with_given(self, z: np.ndarray) -> np.ndarray:
        return np.hstack([z, np.tile(self._given_scores, (len(z), 1))])

    def _unconstrained(
        self, z: np.ndarray, held: np.ndarray, noise: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        drawn = np.where(held, z, noise)
        if not self._copulas:
            return drawn
        count = len(self._given_scores)
        z, drawn = self._with_given(z), self._with_given(drawn)
        held = np.pad(held, [(0, 0), (0, count)], constant_values=True)
        noise = np.hstack([noise, rng.standard_normal((len(z), count))])
        for at, copula in self._copulas:
            drawn[:, at] = copula.conditional_sample(z[:, at], held[:, at], noise[:, at], rng)
        return drawn[:, : len(self.names)]

    def conditional_sample(
        self, z: np.ndarray, held: np.ndarray, noise: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """New scores for what is not `held` in each row, given what is, from normal `noise`."""
        drawn = self._unconstrained(z, held, noise, rng)
        if not self._constraints:
            return drawn
        rows, cold = np.flatnonzero(~self._scores_allowed(drawn)), np.isnan(z).any()
        left = round((PATIENCE if cold else PATIENCE_BEFORE_WALK) / self.accepted_share)
        while len(rows) and left:
            # A first sample may be a design, whose points a seed must go on giving.
            tries = 1 if cold else min(left, 1 + RETRY_ROWS // len(rows))
            again = rows.repeat(tries)
            fresh = rng.standard_normal((len(again), z.shape[1]))
            found = self._unconstrained(z[again], held[again], fresh, rng)
            met = self._scores_allowed(found).reshape(-1, tries)
            drawn[rows] = found[tries * np.arange(len(rows)) + met.argmax(axis=1)]
            rows, left = rows[~met.any(axis=1)], left - tries
        if len(rows):
            drawn[rows] = self._walk(z[rows], held[rows], rng)
        return drawn

    def _walk(self, z: np.ndarray, held: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Random-walk Metropolis from `z`, where what is held leaves too little room for rejection.

        That is the usual case within a rare event. The room is of unknown size, so steps vary.
        """

        def log_density(scores: np.ndarray) -> np.ndarray:
            total = self._copula_density(scores) - 0.5 * (scores**2).sum(axis=1)
            return np.where(self._scores_allowed(scores), total, -np.inf)

        z, density = z.copy(), log_density(z)
        for size in np.resize(WALK_SIZES, WALK_STEPS):
            moved = np.where(held, z, z + size * rng.standard_normal(z.shape))
            proposed = log_density(moved)
            taken = proposed + rng.exponential(size=len(z)) > density
            z[taken], density[taken] = moved[taken], proposed[taken]
        return z

    def _copula_density(self, z: np.ndarray) -> np.ndarray:
        """The logarithm of the copulas' density, at these scores."""
        z, total = self._with_given(z), np.zeros(len(z))
        for at, copula in self._copulas:
            total += copula.logpdf(z[:, at]) + 0.5 * (z[:, at] ** 2 + np.log(2 * np.pi)).sum(axis=1)
        return total

    def draw(self, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Scores of the factor's law, with nothing held, from standard normal `noise`."""
        self._require_room()
        blank = np.full(noise.shape, np.nan)
        return self.conditional_sample(blank, np.zeros(noise.shape, bool), noise, rng)

    def draw_once(
        self, noise: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Scores that follow from this `noise` alone, and whether each meets the constraints."""
        z = self.free_scores(noise, rng)
        return z, self._scores_allowed(z)

    def free_scores(self, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Scores that follow from this `noise` alone, whatever the constraints say."""
        return self._unconstrained(noise * np.nan, np.zeros(noise.shape, bool), noise, rng)

    def _require_room(self) -> None:
        if self.accepted_share < MIN_ACCEPTED:
            raise OverbankError(
                f"constraints: {' and '.join(self._constraints)} rejects "
                f"{1 - self.accepted_share:.1%} of the inputs' law; at most {1 - MIN_ACCEPTED:.0%} "
                "may be. Check its direction and units, or narrow the laws"
            )

    @cached_property
    def accepted_share(self) -> float:
        """P(A), the probability of meeting the constraints."""
        if not self._constraints:
            return 1.0
        rng = np.random.default_rng(0)
        sequence, allowed = NormalSequence(len(self.names), rng), np.empty(0, bool)
        while allowed.sum() < SHARE_ROWS / 4 and len(allowed) < 16 * SHARE_ROWS:
            allowed = np.append(allowed, self.draw_once(sequence.take(SHARE_ROWS), rng)[1])
        return float(allowed.mean())

    @property
    def keeps_margins(self) -> bool:
        """Whether each input has just its own law: constraints and fixed inputs would change it."""
        return not (self._constraints or len(self._given_scores))

    def logpdf(self, x: np.ndarray) -> np.ndarray:
        laws = list(zip(self.margins, x.T, strict=True))
        total = np.sum([law.logpdf(column) for law, column in laws], axis=0)
        if self._copulas:
            u = np.array([law.cdf(column) for law, column in laws]).T
            total += self._copula_density(_score(u))
        return np.where(self.allowed(x), total, -np.inf)

    def score_logpdf(self, z: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The log density of the scores `z` of the points `x`. A choice counts by its weight."""
        total = self._copula_density(z)
        for law, labels, score, column in zip(
            self.margins, self._labels.values(), z.T, x.T, strict=True
        ):
            total += law.logpdf(column) if labels else -0.5 * score**2
        return np.where(self.allowed(x), total, -np.inf)


class JointLaw:
    """The law of the varying inputs, given the fixed ones and the constraints.

    Without `dependent`, the copulas are dropped; the constraints still hold. Arrays have one column
    for each of `names`, which are sorted unless an `order` is given.
    """

    def __init__(self, spec: LawSpec, dependent: bool = True, order: Sequence[str] = ()) -> None:
        self.names = list(order) or sorted(spec.inputs.keys() - spec.fixed.keys())
        self.dependent, self._spec = dependent, spec
        sets = dependent_sets(spec) if dependent else []
        ties = [names_in(text) - spec.fixed.keys() for text in spec.constraints]
        self.factors = [
            Factor(spec, members, [names for names in sets if names[0] in members])
            for members in linked([*sets, *ties, *([name] for name in self.names)])
            if set(members) - spec.fixed.keys()
        ]
        self.columns = [[self.names.index(n) for n in factor.names] for factor in self.factors]

    def with_factors(self, factors: list[Factor]) -> "JointLaw":
        """A law of the same inputs, with other versions of its factors."""
        other = copy(self)
        vars(other).pop("margins", None)
        other.factors = factors
        return other

    @cached_property
    def margins(self) -> list[Margin]:
        """Each input's own law, before any constraint or fixed input changes it."""
        own = {n: law for f in self.factors for n, law in zip(f.names, f.margins, strict=True)}
        return [own[name] for name in self.names]

    @cached_property
    def posteriors(self) -> list[tuple[list[int], np.ndarray]]:
        """Each table of draws, after the columns that take their law from it.

        No draw has just the value of a fixed input, so a table that has one is left out.
        """
        sets = posterior_sets(self._spec)
        if not self.dependent:
            sets = [[name] for names in sets for name in names]
        return [
            ([self.names.index(name) for name in names], posterior_draws(self._spec, names))
            for names in sets
            if self._spec.fixed.keys().isdisjoint(names)
        ]

    @cached_property
    def reach(self) -> np.ndarray:
        """For each input, the smallest tail probability at which it can be drawn."""
        return self._assemble([np.full((1, len(f.names)), f.reach) for f in self.factors])[0]

    @property
    def rejected_share(self) -> float:
        """The probability that the constraints removed."""
        return 1 - float(np.prod([factor.accepted_share for factor in self.factors]))

    def _assemble(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        return np.hstack(parts)[:, np.argsort(np.concatenate(self.columns))]

    def scores(self, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Normal scores of the law, one row for each row of standard normal `noise`."""
        pairs = zip(self.factors, self.columns, strict=True)
        return self._assemble([factor.draw(noise[:, at], rng) for factor, at in pairs])

    def weighted_scores(
        self, noise: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Scores and their weights, for `noise` that is shifted and has weights of its own.

        `scores` would replace a rejected point by one from unshifted noise, to which those weights
        do not apply. Here it stays with a weight of 0, and the others share what it loses.
        """
        pairs = zip(self.factors, self.columns, strict=True)
        parts, allowed = zip(*(f.draw_once(noise[:, at], rng) for f, at in pairs), strict=True)
        return self._assemble(parts), np.all(allowed, axis=0) / (1 - self.rejected_share)

    def values(self, z: np.ndarray) -> np.ndarray:
        """The inputs' values x = F⁻¹(Φ(z)) at these normal scores."""
        pairs = zip(self.factors, self.columns, strict=True)
        return self._assemble([factor.values(z[:, at]) for factor, at in pairs])

    def sample(self, n: int, seed: int | np.random.Generator) -> np.ndarray:
        """Quasi-random points: they spread more evenly than independent draws."""
        rng = np.random.default_rng(seed)
        return self.values(self.scores(NormalSequence(len(self.names), rng).take(n), rng))

    def logpdf(self, x: np.ndarray) -> np.ndarray:
        """The log density, but for a constant if there are constraints or fixed tied inputs."""
        pairs = zip(self.factors, self.columns, strict=True)
        return np.sum([factor.logpdf(x[:, at]) for factor, at in pairs], axis=0)

    def score_logpdf(self, z: np.ndarray, x: np.ndarray) -> np.ndarray:
        """As `logpdf`, of the scores `z` of the points `x`, so that no input's scale matters."""
        pairs = zip(self.factors, self.columns, strict=True)
        return np.sum([factor.score_logpdf(z[:, at], x[:, at]) for factor, at in pairs], axis=0)


def both_laws(spec: LawSpec) -> dict[str, JointLaw]:
    """The two laws by name; one and the same object if nothing varying is dependent."""
    independent = JointLaw(spec, dependent=False)
    tied = any(set(names) - spec.fixed.keys() for names in dependent_sets(spec))
    return {"independent": independent, "dependent": JointLaw(spec) if tied else independent}


def under_both_laws(
    spec: LawSpec, work: Callable[[JointLaw], Result], what: str, progress: Callable[[str], None]
) -> dict[str, Result]:
    """The result of `work` by the name of the law. It is done once if nothing is dependent."""
    done: dict[JointLaw, Result] = {}
    laws = both_laws(spec)
    for name, law in laws.items():
        if law not in done:
            progress(f"{what}, {name} inputs")
            done[law] = work(law)
    return {name: done[law] for name, law in laws.items()}
