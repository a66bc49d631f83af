"""An importance proposal that serves a whole hazard curve, for all outputs at once.

`cross_entropy.py` aims at one event. A curve needs every level from the ordinary flood to the
rarest, so here the proposal is built in stages, each about 1.2 standard deviations further out. A
stage aims at the points that some output passes with the probability p = Φ(−β). The best density
for that is the law itself, cut to those points (Rubinstein and Kroese 2004). A few centres are
fitted to it by k-means, so that outputs which are driven by different inputs each keep their own.

The probabilities come from all points drawn so far, weighted by the mixture of all the laws that
they came from (Owen and Zhou 2000). Each stage also tries both ends of every input, which finds a
regime that the slope does not lead to, such as a breach.

References
    Owen, A. and Zhou, Y. (2000). Safe and effective importance sampling. Journal of the American
        Statistical Association 95, 135–143.
    Rubinstein, R. Y. and Kroese, D. P. (2004). The Cross-Entropy Method. Springer.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import kmeans, vq
from scipy.special import logsumexp, ndtr, ndtri

from overbank.analysis.hazard.levels import exceedance
from overbank.laws.cross_entropy import oversampling
from overbank.laws.joint import JointLaw
from overbank.laws.sampling import NormalSequence

# The values below are judgements.
STEP = 1.2  # between stages, in standard deviations; a unit normal law bridges it well
STAGE_ROWS = 2048
SCOUT_ROWS = 1024  # of each stage, shared by the ends of all inputs
CENTRES, MOST_CENTRES = 4, 16  # of a stage, for one column and for many
MOST_COLUMNS = 64  # which stand for all: neighbouring outputs share their tails
MOST_OVERSAMPLING = 4
# Where the weight of a tail is shared between regions, each gets points by this power of its share.
EVENING = 0.5


@dataclass(frozen=True)
class TailProposal:
    """A mixture q of standard normal laws about `centres`, with these `shares`."""

    centres: np.ndarray
    shares: np.ndarray

    def sample(self, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Noise (rows, inputs), and its weights φ / q."""
        # Each centre takes one stretch of the sequence, which so stays evenly spread about it.
        place = (np.arange(rows) + rng.random()) / rows
        which = np.searchsorted(np.cumsum(self.shares)[:-1], place)
        noise = NormalSequence(self.centres.shape[1], rng).take(rows) + self.centres[which]
        return noise, self.weights(noise)

    def weights(self, noise: np.ndarray) -> np.ndarray:
        offsets = np.log(self.shares) - (self.centres**2).sum(axis=1) / 2
        blocks = np.array_split(noise, 1 + len(noise) * len(offsets) // 2**22)
        ratios = [logsumexp(block @ self.centres.T + offsets, axis=1) for block in blocks]
        return np.exp(-np.concatenate(ratios))


def mixed(proposals: list[TailProposal], sizes: np.ndarray) -> TailProposal:
    """All these proposals in one, each with a share by its size."""
    shares = [each.shares * size for each, size in zip(proposals, sizes / sizes.sum(), strict=True)]
    return TailProposal(np.vstack([each.centres for each in proposals]), np.concatenate(shares))


def fitted_to(
    noise: np.ndarray, mass: np.ndarray, centres: int, rng: np.random.Generator
) -> TailProposal:
    """A proposal whose centres follow these weighted points."""
    # Tempered at first, or a few points would hold all the weight and lose the other regions.
    chosen = rng.choice(noise, STAGE_ROWS, p=mass**EVENING / (mass**EVENING).sum())
    cell = vq(noise, kmeans(chosen, centres, iter=2, thresh=1e-3, rng=rng)[0])[0]
    cells = [cell == each for each in np.unique(cell[mass > 0])]
    shares = np.array([mass[inside].sum() for inside in cells]) ** EVENING
    means = [np.average(noise[inside], 0, mass[inside]) for inside in cells]
    return TailProposal(np.array(means), shares / shares.sum())


def tail_proposal(
    score: Callable[[np.ndarray], np.ndarray], law: JointLaw, rarest: float, seed: int
) -> TailProposal:
    """A proposal for the upper tail of every column of `score(x)`, to the probability `rarest`."""
    rng, size = np.random.default_rng([seed, 3]), len(law.names)
    more = min(oversampling(law), MOST_OVERSAMPLING)
    axes = np.vstack([np.eye(size), -np.eye(size)])
    depth = max(-ndtri(rarest), STEP)
    stages = [TailProposal(np.zeros((1, size)), np.ones(1))]
    tried: list[tuple[TailProposal, int]] = []
    drawn: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
    for beta in np.linspace(0, depth, 1 + int(np.ceil(depth / STEP)))[1:]:
        scouts = TailProposal(beta * axes, np.full(2 * size, 0.5 / size))
        for proposal, rows in (stages[-1], STAGE_ROWS * more), (scouts, SCOUT_ROWS * more):
            noise = proposal.sample(rows, rng)[0]
            z, allowed = law.weighted_scores(noise, rng)
            scores = score(law.values(z))
            tried.append((proposal, rows))
            drawn.append((noise, allowed, scores[:, :: 1 + (scores.shape[1] - 1) // MOST_COLUMNS]))
        noise, allowed, scores = map(np.concatenate, zip(*drawn, strict=True))
        pooled = mixed([each for each, _ in tried], np.array([rows for _, rows in tried]))
        chance = allowed * pooled.weights(noise) / len(noise)
        within = (exceedance(scores, chance) <= ndtr(-beta)) & (chance > 0)[:, None]
        # Each column counts alike. One that has reached its ceiling has no tail left to aim at.
        mass = chance * (within / np.fmax(chance @ within, 1e-300)).sum(axis=1)
        if np.count_nonzero(mass) >= CENTRES:
            centres = min(CENTRES + scores.shape[1] - 1, MOST_CENTRES, np.count_nonzero(mass))
            stages.append(fitted_to(noise, mass, int(centres), rng))
    return mixed(stages, np.ones(len(stages)))
