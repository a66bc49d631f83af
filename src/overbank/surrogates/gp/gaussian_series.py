"""A sum of Gaussian kernels, one for each input, as a single product of matrices.

The power series of exp(a b) gives, for one input (Cotter et al. 2011),

    exp(−(a − b)² / 2) = Σₖ φₖ(a) φₖ(b),    φₖ(a) = exp(−a² / 2) aᵏ / √k!,
    φₖ′(a) = √k φₖ₋₁(a) − a φₖ(a).

The φₖ(a)² are Poisson's probabilities for the mean a², so its tail bounds what a cut series omits.
An input of little effect has a long length scale, and so small values of a and few terms.

References
----------
Cotter, A., Keshet, J. and Srebro, N. (2011). Explicit approximations of the Gaussian kernel.
    arXiv:1109.4603.
"""

import numpy as np
from scipy.special import pdtrc

OMITTED = 1e-14  # of a correlation: far under the jitter of `covariance.py`
MOST_TERMS = 48  # with more, the exponential itself is quicker (a judgement)


def terms_needed(reach: np.ndarray) -> np.ndarray:
    """For each input, the terms that serve within `reach` of zero; 0 if they are too many."""
    counts = 1 + (pdtrc(np.arange(MOST_TERMS)[:, None], reach**2) > OMITTED).sum(axis=0)
    return np.where(counts > MOST_TERMS, 0, counts)


class GaussianSeries:
    """The φₖ at the points `z`, with as many for each input as `counts` says."""

    def __init__(self, z: np.ndarray, counts: np.ndarray) -> None:
        # With the longest series first, the inputs that have a k-th term are the first so many.
        self._order = np.argsort(-counts, kind="stable")
        self._columns = z.T[self._order]
        sizes = [int(np.sum(counts > k)) for k in range(counts.max(initial=1))]
        self.terms = np.empty((sum(sizes), len(z)), z.dtype)  # (terms, points)
        self._cuts = np.cumsum(sizes)[:-1]
        self._by_power = first, *later = np.split(self.terms, self._cuts)
        first[:] = np.exp(-0.5 * self._columns[: len(first)] ** 2)
        for k, phi in enumerate(later, 1):
            np.multiply(self._by_power[k - 1][: len(phi)], self._columns[: len(phi)], out=phi)
            phi *= k**-0.5

    def trace_gradient(self, weight: np.ndarray) -> np.ndarray:
        """∂tr(W R)/∂z = 2 Σₖ φₖ′ W φₖ, (points, inputs), where R is the sum of the kernels."""
        lowered, same = np.zeros((2, *self._columns.shape))
        for k, weighted in enumerate(np.split(self.terms @ weight, self._cuts)):
            size = len(weighted)
            same[:size] += self._by_power[k] * weighted
            if k:
                lowered[:size] += k**0.5 * self._by_power[k - 1][:size] * weighted
        return 2 * (lowered - self._columns * same)[np.argsort(self._order)].T
