"""Where the fine model's regime boundary lies, given that of the coarse model.

A boundary is where a latent function changes sign (`regimes/boundaries.py`). That of the fine model
is the coarse one's, g, plus a shift:

    g_fine(x) = g(x) + b + η(x),    b ~ N(0, b₀² + (k τ)²),    η a Gaussian process of deviation τ.

Each fine run tells the sign of g_fine. If the boundary rests on a margin, and the run is on a side
where that is trusted, it tells the value, so that even a few runs find a mesh whose levels are some
centimetres off. Signs are handled by expectation propagation. The size τ takes its posterior mean
square, with the left-out runs' predictive probabilities standing for the likelihood.

Two meshes seldom breach far apart, but they may, and runs that all lie on one side cannot say how
far. So b has Cauchy's heavy tails before any run, and b₀ is its root mean square after them.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from scipy.special import log_ndtr, softmax

from overbank.surrogates.fidelity.gaps import ALONG_INPUTS, UNFITTED_NUGGET
from overbank.surrogates.gp.censoring import expectation_propagation
from overbank.surrogates.gp.covariance import Covariance, Term
from overbank.surrogates.gp.regression import Kriging
from overbank.surrogates.regimes.boundaries import RegimeBoundary

# All these are judgements. Sizes are in standard deviations of g over the coarse runs.
SIZES, SIZE_MEDIAN, SIZE_PRIOR_SD = np.geomspace(0.003, 3, 13), 0.05, 1.2  # of τ, log-normal
LEAST_OFFSET, OFFSET_RATIO = 0.15, 2.0  # the least b₀, which is the scale of Cauchy's law; and k
OFFSETS = np.linspace(-3, 3, 601)  # the values that b may take
SAME_UNIT = 2.0  # two margins whose spreads differ by less than this factor are in the same unit
FAR = 100.0  # in the unit box: a point that is correlated with no other
SAME_POINT = 1e-6  # in the unit box


@dataclass(frozen=True)
class Crossings:
    """The fine runs, as one boundary sees them."""

    unit: np.ndarray
    augmented: np.ndarray  # their inputs as the coarse boundary takes them
    inside: np.ndarray
    margins: np.ndarray  # NaN where there is none
    twin_margins: np.ndarray  # those of their coarse twins, likewise

    def take(self, rows: np.ndarray) -> "Crossings":
        return Crossings(*(values[rows] for values in vars(self).values()))


def fit_shift(
    boundary: RegimeBoundary, runs: Crossings, spread: float, shares: np.ndarray
) -> tuple[Kriging, np.ndarray]:
    """The kriging of b + η, and the score of each fine run without it or its twin.

    `spread` is the deviation of g over the coarse runs, and `shares` the relevance of each input.
    """
    at = boundary.columns(runs.augmented)
    latent = boundary.kriging.means(at)[0, :, 0]
    variances = boundary.kriging.variances(at)[0] * boundary.inflation**2
    side, margins = np.where(runs.inside, 1.0, -1.0), _on_coarse_scale(boundary, runs, latent)
    exact = np.isin(side, boundary.trusted) & (side * margins >= 0)
    count = len(side)

    # Kriging gives its constant a flat prior. One more run, far from all the others and with the
    # value zero, turns that into the prior of b.
    unit = np.vstack([runs.unit, np.full(runs.unit.shape[1], FAR)])
    values = np.append(np.where(exact, margins, 0) - latent, 0)[:, None]

    def log_chance(mean: np.ndarray, variance: np.ndarray | float) -> np.ndarray:
        """Of what the runs gave, if the shifts at them have these moments, along the last axis."""
        sd = np.sqrt(variance + variances)
        standard = (mean - values[:count, 0]) / sd
        return np.where(exact, -np.log(sd) - standard**2 / 2, log_ndtr(side * standard)).sum(-1)

    def offset(size: float) -> float:
        """b₀."""
        prior = -np.log1p((OFFSETS / LEAST_OFFSET) ** 2)
        chances = softmax(prior + log_chance(spread * OFFSETS[:, None], size**2))
        return spread * max(float(np.sqrt(chances @ OFFSETS**2)), LEAST_OFFSET)

    def given(size: float) -> Kriging:
        term = Term("Matérn 5/2", ALONG_INPUTS * np.sqrt(shares), size**2)
        nugget = np.array([UNFITTED_NUGGET * size**2])
        covariance = Covariance([term], np.zeros(len(shares)), nugget)
        noise = np.append(variances, offset(size) ** 2 + (OFFSET_RATIO * size) ** 2)
        # Each run is given a state of its own, whose nugget holds what is not known of g there.
        each = Kriging(
            replace(covariance, nuggets=nugget + noise), unit, values, np.arange(count + 1)
        )
        sites = expectation_propagation(each, np.append(side * ~exact, 0))
        assert sites.noise is not None
        return Kriging(covariance, unit, sites.y, np.zeros(count + 1, int), noise + sites.noise)

    def left_out(shift: Kriging) -> tuple[np.ndarray, np.ndarray]:
        means, shift_variances = shift.leave_one_out(np.arange(count))
        return means[0, :, 0], shift_variances[0]

    fit = np.array([log_chance(*left_out(given(size * spread))) for size in SIZES])
    chances = softmax(fit - 0.5 * (np.log(SIZES / SIZE_MEDIAN) / SIZE_PRIOR_SD) ** 2)
    shift = given(spread * float(np.sqrt(chances @ SIZES**2)))

    mean, variance = left_out(shift)
    distances, twins = KDTree(boundary.kriging.unit).query(at)
    if (paired := distances < SAME_POINT).any():
        unaided, unaided_variances = boundary.kriging.leave_one_out(twins[paired])
        latent[paired] = unaided[0, :, 0]
        variances[paired] = unaided_variances[0] * boundary.inflation**2
    return shift, (latent + mean) / np.sqrt(variances + variance)


def _on_coarse_scale(boundary: RegimeBoundary, runs: Crossings, latent: np.ndarray) -> np.ndarray:
    """The fine margins on the scale of g, which differs if the coarse margin has another unit."""
    known = np.isfinite(runs.margins)
    if not boundary.trusted or known.sum() < 2:
        return np.full(len(latent), np.nan)
    twins = runs.twin_margins / boundary.margin_scale
    fine, coarse = runs.margins[known], np.where(np.isfinite(twins), twins, latent)[known]
    agreement = np.mean((fine > 0) == runs.inside[known])
    scale = np.copysign((fine.std() + 1e-300) / (coarse.std() + 1e-300), agreement - 0.5)
    same = 1 / SAME_UNIT < scale / boundary.margin_scale < SAME_UNIT
    return runs.margins / (boundary.margin_scale if same else scale)
