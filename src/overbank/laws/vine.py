"""A vine copula over normal scores, which can be sampled given any subset of its inputs.

A regular vine (Bedford and Cooke 2002) builds a copula of many inputs from pair copulas. Each edge
(a, b | D) joins two inputs given a set D of others, and the density is the product over the edges:

    c(u) = Π c_ab|D( F(u_a | u_D), F(u_b | u_D) ).

The conditional CDFs follow tree by tree from h-functions (Aas et al. 2009):

    F(u_a | u_D, u_b) = h( F(u_a | u_D), F(u_b | u_D) ),      h(v, w) = ∂C_ab|D(v, w) / ∂w.

If the vine has an order that starts with the given inputs, the others are drawn exactly, by the
inverse Rosenblatt (1952) transform. If not, some of them lie in gaps between given ones, and are
drawn first. Gaps that share no edge are independent. Each is drawn by independence
Metropolis–Hastings (Tierney 1994): a Gaussian mixture q proposes z', which replaces z with the
probability min(1, p(z') q(z) / (p(z) q(z'))), where p needs only the edges that touch the gap.

References
    Aas, K., Czado, C., Frigessi, A. and Bakken, H. (2009). Pair-copula constructions of multiple
        dependence. Insurance: Mathematics and Economics 44, 182–198.
    Bedford, T. and Cooke, R. M. (2002). Vines: a new graphical model for dependent random
        variables. Annals of Statistics 30, 1031–1068.
    Rosenblatt, M. (1952). Remarks on a multivariate transformation. Annals of Mathematical
        Statistics 23, 470–472.
    Tierney, L. (1994). Markov chains for exploring posterior distributions. Annals of Statistics
        22, 1701–1728.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from overbank.config.dependence import Dependence
from overbank.laws.mixture import Mixture, rows_by_pattern
from overbank.laws.pairs import inverse_h, quick_copula
from overbank.laws.sampling import TRIM, NormalSequence
from overbank.laws.structure import Names, complete_vine, linked

# The values below are judgements. benchmarks/index_accuracy.py sets the result against brute force.
# Between two counts of the chains that have moved, they take at least this many steps each, and
# this many in all: a count of a few chains would stop each one just as it moves, which is a bias.
ROUND_STEPS, ROUND_DRAWS = 2, 512
MAX_STEPS = 44  # before the last one
MAX_UNMOVED = 0.005  # a chain that never moves hides its variance; such chains hold little of it
MIXTURE_GAIN = 0.005  # in nats, over one normal law, which keeps more of an even spread
FITTED_SHARE, WIDE_SHARE = 0.49, 0.02  # in q, of each fitted mixture and of one wide normal law
CHUNK = 16384  # chains that run at a time

Conditionals = dict[tuple[str, Names], np.ndarray]
Gap = tuple[Names, tuple[Names, ...]]  # free inputs, and the edges that touch them


class Vine:
    """vinecopulib conditions only along one order of a vine, hence this walk over its edges."""

    reach = TRIM

    def __init__(self, names: Sequence[str], edges: Sequence[Dependence]) -> None:
        self.names = list(names)
        self._pairs = complete_vine(edges)
        self._copulas = {}
        for edge in edges:
            if edge.pair and edge.copula != "independence":
                members = frozenset(edge.members)
                self._pairs[members], self._copulas[members] = edge.pair, quick_copula(edge)
        self._inverse = cache(lambda members, unknown: inverse_h(self._copulas[members], unknown))

    def _conditional(self, name: str, members: Names, known: Conditionals) -> np.ndarray:
        """The CDF of `name` given the other members, by h-functions (Aas et al. 2009)."""
        while len(members) > 1 and members not in self._copulas:
            members = members - (set(self._pairs[members]) - {name})
        if (name, members) not in known:
            copula = self._copulas[members]
            h = copula.hfunc2 if name == self._pairs[members][0] else copula.hfunc1
            known[name, members] = h(self._arguments(members, known))
        return known[name, members]

    def _arguments(self, members: Names, known: Conditionals) -> np.ndarray:
        a, b = self._pairs[members]
        return np.array(
            [self._conditional(a, members - {b}, known), self._conditional(b, members - {a}, known)]
        ).T

    def _uniforms(self, z: np.ndarray, names: Sequence[str]) -> Conditionals:
        u = np.clip(ndtr(z.T), TRIM, 1 - TRIM)
        return {(name, frozenset([name])): u[i] for i, name in enumerate(names)}

    def logpdf(self, z: np.ndarray) -> np.ndarray:
        """The density of the normal scores."""
        return self._partial_logpdf(z, self.names, self._copulas)

    def _partial_logpdf(
        self, z: np.ndarray, names: Sequence[str], edges: Iterable[Names]
    ) -> np.ndarray:
        """What some `edges` and their inputs give of it. `z` has a column for each of `names`."""
        known = self._uniforms(z, names)
        total = -0.5 * (z**2 + np.log(2 * np.pi)).sum(axis=1)
        for members in edges:
            density = self._copulas[members].pdf(self._arguments(members, known))
            total += np.log(np.fmax(density, 1e-300))
        return total

    def _order(self, free: Names) -> tuple[list[tuple[str, Names]], Names]:
        """An order for as many `free` inputs as can come last, and the inputs before those."""
        members, order = frozenset(self.names), []
        while lasts := [name for name in self._pairs.get(members, members) if name in free]:
            order.append((lasts[0], members))
            members -= {lasts[0]}
        return order[::-1], members

    def _gaps(self, free: Names, among: Names) -> Iterator[Gap]:
        """The `free` inputs of the smaller vine on `among`, in sets that no edge joins."""
        if not (free := free & among):
            return
        edges = [members for members in self._copulas if members <= among and members & free]
        for gap in map(frozenset, linked([*(e & free for e in edges), *zip(free)])):
            yield gap, tuple(members for members in edges if members & gap)

    def _invert(self, z: np.ndarray, order: list[tuple[str, Names]], noise: np.ndarray) -> None:
        """Fill in z by the inverse Rosenblatt transform."""
        known = self._uniforms(z, self.names)
        for name, members in order:
            column = self.names.index(name)
            u = ndtr(noise[:, column])
            while len(members) > 1:
                known[name, members] = u
                first, second = self._pairs[members]
                if members in self._copulas:
                    other = second if name == first else first
                    v = self._conditional(other, members - {name}, known)
                    both = [u, v] if name == first else [v, u]
                    u = self._inverse(members, int(name != first))(np.array(both).T)
                members -= {first, second} - {name}
            known[name, members] = u
            z[:, column] = ndtri(np.clip(u, TRIM, 1 - TRIM))

    def conditional_sample(
        self, z: np.ndarray, held: np.ndarray, noise: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw what is not held, given what is. Free scores that are NaN have no value yet."""
        drawn, orders = np.nan_to_num(z), []
        gaps: dict[Gap, list[np.ndarray]] = defaultdict(list)  # many patterns share a gap
        for pattern, rows in rows_by_pattern(held):
            free = frozenset(np.compress(~pattern, self.names).tolist())
            order, before = self._order(free)
            orders.append((order, rows))
            for gap in self._gaps(free, before):
                gaps[gap].append(rows)
        for (free, edges), parts in gaps.items():
            names = sorted(free.union(*edges))
            columns = np.array([self.names.index(name) for name in names])
            rows = np.concatenate(parts)
            for start in range(0, len(rows), CHUNK):
                at = np.ix_(rows[start : start + CHUNK], columns)
                drawn[at] = self._metropolis((free, edges), names, z[at], noise[at], rng)
        for order, rows in orders:
            if order:
                part = drawn[rows]
                self._invert(part, order, noise[rows])
                drawn[rows] = part
        return drawn

    @cached_property
    def _proposal(self) -> Mixture:
        """The proposal q. Chains stick where a fit is too thin, so a second covers such places."""
        size, rng = len(self.names), np.random.default_rng(0)
        count, components = 1024 * min(size + 1, 12), min(2 * size, 16)
        noise = NormalSequence(size, rng).take(5 * count)
        z, others = np.split(
            self.conditional_sample(noise, np.zeros(noise.shape, bool), noise, rng), [count]
        )
        normal, first = (Mixture.fit(z, (number,)) for number in (1, components))
        fitted = first.logpdf(others)
        if np.mean(fitted - normal.logpdf(others)) < MIXTURE_GAIN:
            return normal
        missed = np.argsort(fitted - self.logpdf(others) - rng.gumbel(size=len(others)))[:count]
        second = Mixture.fit(others[missed], (components,))
        return Mixture(
            np.r_[FITTED_SHARE * first.weights, FITTED_SHARE * second.weights, WIDE_SHARE],
            np.r_[first.means, second.means, normal.means],
            np.r_[first.covariances, second.covariances, 2 * normal.covariances],
        )

    def _metropolis(
        self, gap: Gap, names: list[str], z: np.ndarray, noise: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Independence Metropolis–Hastings (Tierney 1994), until nearly every chain has moved.

        The columns are `names`: the gap's inputs and their held neighbours. A chain that starts at
        a draw of the vine is stationary from its first step, so it only has to forget that draw.
        One that has no start runs for the longest time allowed.
        """
        free, edges = gap
        held = np.array([name not in free for name in names])
        proposal = self._proposal.margin([self.names.index(name) for name in names])
        propose = proposal.given(held, z[:, held])

        def log_ratio(points: np.ndarray) -> np.ndarray:
            # Single precision moves a chance of acceptance by far less than chains can show.
            proposed = proposal.logpdf(points.astype(np.float32))
            return self._partial_logpdf(points, names, edges) - proposed

        cold = np.isnan(z).any()
        state = np.nan_to_num(z)
        ratio = np.full(len(z), -np.inf) if cold else log_ratio(state)
        unmoved = np.ones(len(z), bool)

        def advance(steps: np.ndarray) -> None:
            candidates = np.where(held, z, propose(steps, rng))
            ratios = log_ratio(np.concatenate(candidates)).reshape(len(steps), -1)
            for candidate, proposed in zip(candidates, ratios, strict=True):
                accept = proposed + rng.exponential(size=len(z)) > ratio
                np.copyto(state, candidate, where=accept[:, None])
                np.copyto(ratio, proposed, where=accept)
                unmoved[accept] = False

        each = min(max(ROUND_STEPS, ROUND_DRAWS // len(z)), MAX_STEPS)
        for _ in range(0, MAX_STEPS, each):
            advance(rng.standard_normal((each, *z.shape)))
            if not cold and unmoved.mean() <= MAX_UNMOVED:
                break
        # The caller's noise drives the last step, which so keeps most of its even spread.
        advance(noise[None])
        return state
