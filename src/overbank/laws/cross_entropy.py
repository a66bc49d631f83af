"""Importance sampling of a rare region, with a proposal found by the cross-entropy method.

Every law is sampled as a function of standard normal noise ξ, whose density is φ. To meet a rare
region more often, the noise is drawn from a proposal q instead, and each point gets a weight w:

    q(ξ) = (1 / K) Σ_k φ(ξ − μ_k),      w(ξ) = φ(ξ) / q(ξ) = K / Σ_k exp(μ_k · ξ − |μ_k|² / 2).

The mean of w g(ξ) under q then estimates the mean of any g under φ, without bias.

The cross-entropy method (Rubinstein 1997; de Boer et al. 2005) finds the centres μ_k by levels.
Each level samples the last proposal, keeps the "elite" points that come nearest to the region, and
fits the next proposal to them. Here that fit is k-means, so that a region with several ways in
keeps them. But the levels follow the slope, which may lead to a lesser part of the region. So
probes also go far out in all directions, and the last centres are fitted to all the points that
fell within the region, weighted as if the mixture of all their proposals had given them (Cornuet et
al. 2012). The final mixture also holds the levels and φ itself. That bounds the weights, as in
Hesterberg's (1995) defensive mixtures.

References
    Cornuet, J.-M., Marin, J.-M., Mira, A. and Robert, C. P. (2012). Adaptive multiple importance
        sampling. Scandinavian Journal of Statistics 39, 798–812.
    de Boer, P.-T., Kroese, D. P., Mannor, S. and Rubinstein, R. Y. (2005). A tutorial on the
        cross-entropy method. Annals of Operations Research 134, 19–67.
    Hesterberg, T. (1995). Weighted average importance sampling and defensive mixture
        distributions. Technometrics 37, 185–194.
    Rubinstein, R. Y. (1997). Optimization of computer simulation models with rare events. European
        Journal of Operational Research 99, 89–112.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import kmeans2

from overbank.laws.joint import JointLaw
from overbank.laws.sampling import NormalSequence

ELITE_SHARE = 0.1  # the usual choice: each level is about ten times rarer than the last
# The values below are judgements.
MAX_LEVELS = 14  # which so reaches probabilities under 1e-11
LEVEL_ROWS = 2048
FEWEST_ELITE = 4
REFINEMENTS = 2  # further samples about the centres, once the region is reached
CENTRES = 64  # the places in a fitted proposal, which its distinct centres share
# A centre is the mean of its points, and errs by √(inputs / points). So each needs several points
# for each input.
FEWEST_CLUSTERS, MOST_CLUSTERS, CLUSTER_ROWS, POINTS_PER_INPUT = 4, 16, 512, 4
PROBE_SPREADS, PROBE_REACH = (1.8, 2.8), 4.5  # of the wide probes, and of those along each axis
MOST_OVERSAMPLING = 32


@dataclass(frozen=True)
class ImportanceProposal:
    """The proposal q: an equal mixture of normal laws about the `centres` μ_k, which may repeat."""

    centres: np.ndarray
    spread: float = 1.0  # the standard deviation of each

    def shift(self, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Turn standard normal noise (points, inputs) into a sample of q."""
        # Each centre takes a stretch of the sequence, which so stays evenly spread about it.
        stretch = max(len(noise) // len(self.centres), 1)
        turn = np.arange(len(noise)) // stretch + rng.integers(len(self.centres))
        return self.spread * noise + self.centres[turn % len(self.centres)]

    def weights(self, shifted: np.ndarray) -> np.ndarray:
        """The weights w = φ / q."""
        return np.exp(-self.log_ratio(shifted))

    def log_ratio(self, shifted: np.ndarray) -> np.ndarray:
        """log(q / φ)."""
        centres, counts = np.unique(self.centres, axis=0, return_counts=True)
        terms = (centres @ shifted.T - np.vecdot(centres, centres)[:, None] / 2) / self.spread**2
        largest = terms.max(axis=0)
        mixture = largest + np.log(counts @ np.exp(terms - largest) / counts.sum())
        widening = np.vecdot(shifted, shifted) * (1 - self.spread**-2) / 2
        return mixture + widening - shifted.shape[1] * np.log(self.spread)


def probes(size: int) -> list[ImportanceProposal]:
    """Proposals that look far out: in all `size` inputs at once, and along each by itself."""
    axes = PROBE_REACH * np.vstack([np.eye(size), -np.eye(size)])
    wide = (ImportanceProposal(np.zeros((1, size)), spread) for spread in PROBE_SPREADS)
    return [*wide, ImportanceProposal(axes)]


def fitted_proposal(
    noise: np.ndarray, mass: np.ndarray, rng: np.random.Generator
) -> ImportanceProposal:
    """A proposal about the clusters of the points `noise`, each point counted by its `mass`.

    Half of the mass is tempered, or a few points would hold it all and lose the other ways in.
    """
    shares = (mass / mass.sum() + np.sqrt(mass) / np.sqrt(mass).sum()) / 2
    rows = rng.choice(len(noise), CLUSTER_ROWS, p=shares)
    distinct = len(np.unique(rows))
    count = np.clip(distinct // (POINTS_PER_INPUT * noise.shape[1]), FEWEST_CLUSTERS, MOST_CLUSTERS)
    count = min(count, distinct)
    with warnings.catch_warnings(action="ignore"):  # a cluster that ends up empty gets no place
        centres, cluster = kmeans2(noise[rows], count, iter=4, minit="++", rng=rng)
    sizes = np.bincount(cluster, minlength=count)
    # Every cluster has one place, and the others go by size.
    found = np.flatnonzero(sizes)
    by_size = np.sort(cluster)[np.linspace(0, CLUSTER_ROWS - 1, CENTRES - len(found)).astype(int)]
    return ImportanceProposal(centres[rng.permutation(np.r_[found, by_size])])


class PooledSample:
    """Equal batches of `noise`, each from a proposal of its own, weighted as one sample."""

    def __init__(self, law: JointLaw, rows: int, rng: np.random.Generator) -> None:
        self._law, self._rows, self._rng = law, rows * oversampling(law), rng
        self._sequence = NormalSequence(len(law.names), rng)
        self._proposals: list[ImportanceProposal] = []
        self.noise = np.empty((0, len(law.names)))
        self._log_ratio = np.empty(0)  # of the sum of all the proposals' densities to φ

    def draw(self, proposal: ImportanceProposal) -> np.ndarray:
        """Add a batch, and give the inputs at those of its points that meet the constraints."""
        noise = proposal.shift(self._sequence.take(self._rows), self._rng)
        z, allowed = self._law.weighted_scores(noise, self._rng)
        noise = noise[allowed > 0]
        self._proposals.append(proposal)
        earlier = np.logaddexp(self._log_ratio, proposal.log_ratio(self.noise))
        own = np.logaddexp.reduce([each.log_ratio(noise) for each in self._proposals])
        self.noise, self._log_ratio = np.vstack([self.noise, noise]), np.r_[earlier, own]
        return self._law.values(z[allowed > 0])

    @property
    def probabilities(self) -> np.ndarray:
        """The probability under the law that each point stands for."""
        return np.exp(-self._log_ratio) / self._rows / (1 - self._law.rejected_share)


def oversampling(law: JointLaw) -> int:
    """How many times more points to draw, so that enough of them meet the constraints."""
    return min(2 ** round(-np.log2(1 - law.rejected_share)), MOST_OVERSAMPLING)


def cross_entropy_proposal(
    nearness: Callable[[np.ndarray], np.ndarray], law: JointLaw, rng: np.random.Generator
) -> ImportanceProposal:
    """A proposal that reaches the points whose `nearness` is 0 or more.

    Since the levels stay in the mixture, the sample also serves sample paths of the surrogate on
    which the region is less rare, or lies elsewhere.
    """
    sample, scores = PooledSample(law, LEVEL_ROWS, rng), []

    def try_out(proposal: ImportanceProposal) -> np.ndarray:
        x = sample.draw(proposal)
        scores.append(nearness(x) if len(x) else np.empty(0))
        return scores[-1]

    origin = np.zeros((CENTRES // 8, len(law.names)))
    levels = [ImportanceProposal(origin)]
    for _ in range(MAX_LEVELS):
        if len(score := try_out(levels[-1])) < FEWEST_ELITE / ELITE_SHARE:
            break
        cut = min(np.quantile(score, 1 - ELITE_SHARE), 0)
        # A score may be flat over most of the law, as a depth is on dry ground.
        elite = score > cut if (score > cut).sum() >= FEWEST_ELITE else score >= cut
        noise = sample.noise[-len(score) :][elite]
        levels.append(fitted_proposal(noise, np.sqrt(levels[-1].weights(noise)), rng))
        if cut == 0:
            break

    best = levels[-1]
    for batch in [probes(len(law.names)), *[[]] * REFINEMENTS]:
        for proposal in [*batch, best]:
            try_out(proposal)
        if (mass := sample.probabilities * (np.concatenate(scores) >= 0)).any():
            best = fitted_proposal(sample.noise, mass, rng)
    on_the_way = np.vstack([level.centres for level in levels[1:] or levels])
    kept = np.linspace(0, len(on_the_way) - 1, CENTRES - len(origin)).astype(int)
    centres = np.vstack([np.resize(best.centres, (CENTRES, len(law.names))), origin])
    return ImportanceProposal(rng.permutation(np.vstack([centres, on_the_way[kept]])))
