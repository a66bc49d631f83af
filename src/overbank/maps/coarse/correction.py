"""What the first guesses miss, learnt from the few fine runs that have a coarse twin.

At a fine node, the height in the run at x is a guess g(x) from `carry`, plus a gap:

    h(x) = g(x) + β + σ δ(x),      δ a Gaussian process with the correlation K.

It is needed only at the inputs of the coarse runs, so K is a matrix between those, and may rest on
what they gave as well as on x:

- the products of their whole fields. The gap is then a weighted sum of the coarse field's principal
  components (Narayan et al. 2014), which also lets the fine field rise faster or slower than g;
- a Matérn kernel of the distance between those fields, as in the LSG model;
- a kernel over the inputs, with the length scales that the coarse runs show, or with equal ones;
- none, which leaves the constant β.

Five runs cannot fit a length scale, so nothing is fitted. Each guess with each K, and with a small
or a large nugget, is one model m. A node averages their predictions (Hoeting et al. 1999) with

    wₘ ∝ πₘ Lₘ,      log Lₘ = −½ ((n − 1) log(rᵀ P r) + log|K| + log|1ᵀ K⁻¹ 1|),

where Lₘ is the restricted likelihood of the node's n gaps r, as in `subemulators`. The shares π are
those that make all the nodes likeliest, and are found by expectation-maximisation. So a node whose
runs say little follows the rest of the mesh. A dry run only bounds its gap (`dry_ground`), and log
Lₘ is scaled down by the share of such runs.

References
----------
Hoeting, J. A., Madigan, D., Raftery, A. E. and Volinsky, C. T. (1999). Bayesian model averaging: a
    tutorial. Statistical Science 14(4), 382–417.
Narayan, A., Gittelson, C. and Xiu, D. (2014). A stochastic collocation algorithm with multifidelity
    models. SIAM Journal on Scientific Computing 36(2), A495–A521.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from overbank.maps.coarse.carry import CarriedField
from overbank.maps.dry_ground import WithinBounds
from overbank.maps.outer_product import principal_components
from overbank.surrogates.gp.covariance import Covariance, Term
from overbank.surrogates.gp.kernels import KERNELS
from overbank.surrogates.gp.system import KrigingSystem
from overbank.surrogates.space import warp_inputs

# Judgements, which benchmarks/coarse_maps.py checks as a whole.
KERNEL = "Matérn 5/2"
NUGGETS = (1e-4, 0.02)  # as shares of the variance over the coarse runs
FIELD_LENGTHS = (2, 6)  # in standard deviations of the coarse field
INPUT_LENGTH = 2  # in those of the scaled inputs
LEAST_RELEVANCE = 0.1  # of the mean: the gap may depend on an input that the coarse mesh ignores
GAP_NUGGET = 0.005
ROUNDING = 1e-4  # a gap that varies less than this is matched exactly
FEWEST_WET = 3  # fine runs, for a node to do without the coarse water
EM_STEPS = 30
EVEN_SHARE = 0.1  # π keeps this much of an even split, as nodes are far from independent


@dataclass(frozen=True)
class GuessesAndBounds:
    """At some nodes, the guesses for the fine runs, and the bounds that those runs set."""

    guesses: np.ndarray  # (guesses, nodes, fine runs)
    low: np.ndarray  # (nodes, fine runs); the two are equal where the run is wet
    high: np.ndarray

    def of_runs(self, rows: np.ndarray) -> "GuessesAndBounds":
        return GuessesAndBounds(self.guesses[..., rows], self.low[:, rows], self.high[:, rows])


class Correction:
    def __init__(
        self, correlations: list[np.ndarray], twins: np.ndarray, sample: GuessesAndBounds
    ) -> None:
        """`twins` are the coarse runs that have a fine one. `sample` has the nodes that set π."""
        n, systems, weights = len(twins), [], []
        for matrix in correlations:
            systems.append(KrigingSystem(matrix[np.ix_(twins, twins)], np.ones((n, 1))))
            alpha, beta = systems[-1].solve(np.eye(n))
            weights.append((matrix[:, twins] @ alpha + beta).T)
        self._weights = np.array(weights, np.float32)  # (correlations, fine runs, coarse runs)
        self._precisions = np.array([system.precision() for system in systems])
        self._penalties = np.array([s.log_determinant + s.log_trend_determinant for s in systems])
        average = np.mean([matrix[np.ix_(twins, twins)] for matrix in correlations], axis=0)
        self._extend = WithinBounds(KrigingSystem(average, np.ones((n, 1))).precision())

        evidence = self._log_likelihoods(sample, self._gaps(sample))
        self._shares = np.full(evidence.shape[1:], 1 / evidence[0].size)  # π
        likelihoods = softmax(evidence, axis=(1, 2))
        for _ in range(EM_STEPS):
            found = likelihoods * self._shares
            found = (found / found.sum(axis=(1, 2), keepdims=True)).mean(axis=0)
            self._shares = (1 - EVEN_SHARE) * found + EVEN_SHARE / found.size

    def __call__(
        self, pairs: GuessesAndBounds, guesses: np.ndarray, runs: np.ndarray | slice
    ) -> np.ndarray:
        """The heights in these coarse `runs`, from the `guesses` for all; below 0 if dry."""
        gaps = self._gaps(pairs)
        w = softmax(self._log_likelihoods(pairs, gaps) + np.log(self._shares), axis=(1, 2))
        w, weights = w.astype(np.float32), self._weights[..., runs]
        mixed_gaps = np.einsum("lgk,gln->lkn", w, gaps).reshape(len(w), -1)
        mixed_guesses = np.einsum("lg,glr->lr", w.sum(axis=2), guesses[..., runs])
        return mixed_guesses + mixed_gaps @ weights.reshape(-1, weights.shape[-1])

    def _gaps(self, pairs: GuessesAndBounds) -> np.ndarray:
        """r: (guesses, nodes, fine runs)."""
        low, high = pairs.low - pairs.guesses, pairs.high - pairs.guesses
        gaps, bounded = np.clip(0, low, high), (pairs.low < pairs.high).any(axis=1)
        gaps[:, bounded] = self._extend(gaps[:, bounded], low[:, bounded], high[:, bounded])
        return gaps

    def _log_likelihoods(self, pairs: GuessesAndBounds, gaps: np.ndarray) -> np.ndarray:
        """log L: (nodes, guesses, correlations)."""
        gaps, freedom = gaps.astype(float), gaps.shape[-1] - 1
        squares = np.array([np.vecdot(gaps @ p, gaps) for p in self._precisions]).T
        deviance = freedom * np.log(squares.clip(0) / freedom + ROUNDING**2) + self._penalties
        wet = (pairs.low == pairs.high).sum(axis=1)
        found = -0.5 * deviance * ((wet - 1).clip(0) / freedom)[:, None, None]
        found[wet < FEWEST_WET, 0] = -np.inf
        return found


def correlations(carried: CarriedField) -> list[np.ndarray]:
    """Each K between the coarse runs, nugget included."""
    design, pooled = carried.design, carried.covariance
    z, identity = warp_inputs(design.unit, pooled.warp), np.eye(len(design))
    variances, vectors = principal_components(carried.products(), 1 - 1e-9)
    scores = vectors * np.sqrt(len(design) * variances / variances.sum())
    even = design.unit / (INPUT_LENGTH * _spread(design.unit))
    smooth = [
        scores @ scores.T,
        *(KERNELS[KERNEL].between(scores / each, scores / each) for each in FIELD_LENGTHS),
        pooled.matrix(z, design.states),
        gap_covariance(carried).matrix(z, design.states),
        KERNELS[KERNEL].between(even, even),
    ]
    scaled = [matrix / max(matrix.diagonal().mean() - matrix.mean(), 1e-30) for matrix in smooth]
    return [*(matrix + nugget * identity for matrix in scaled for nugget in NUGGETS), identity]


def gap_covariance(carried: CarriedField) -> Covariance:
    """A plain covariance over the inputs, each of which counts much as in the coarse runs."""
    pooled = carried.covariance
    squares = np.sum([term.variance * term.inverse_lengths**2 for term in pooled.terms], axis=0)
    relevance = np.sqrt(squares + LEAST_RELEVANCE * squares.mean())
    spread = _spread(warp_inputs(carried.design.unit, pooled.warp) * relevance)
    term = Term(KERNEL, relevance / (INPUT_LENGTH * spread))
    return Covariance([term], pooled.warp, np.full(pooled.state_count, GAP_NUGGET))


def _spread(points: np.ndarray) -> float:
    """Their root mean square distance from their centre."""
    return max(float(np.sqrt(points.var(axis=0).sum())), 1e-30)
