"""The control variate G of `indices.py`: a cheap polynomial that follows most of a function.

    G(z) = g_0 + Σ over the law's independent factors k of g_k(z_k),

where z_k holds the normal scores of the inputs of factor k. Each g_k is linear in those scores, and
in Legendre polynomials of their probabilities Φ(z), with products between the factor's inputs. The
coefficients come from least squares on a pilot sample. A poor fit costs time, never accuracy.
"""

from itertools import combinations_with_replacement

import numpy as np
from scipy.special import ndtr

from overbank.laws.joint import JointLaw

# The degrees are judgements, which keep a factor to about two hundred coefficients or fewer.
DEGREE = 6  # in a single input
JOINT_DEGREE = {2: 5, 3: 4, 4: 3, 5: 3} | dict.fromkeys(range(6, 16), 2)  # by the factor's size
RIDGE = 1e-7  # only to keep the normal equations solvable, as for a choice with few values
BLOCK = 4096  # points whose features stay in the processor's cache


def _features(z: np.ndarray) -> np.ndarray:
    """The normal scores, and Legendre polynomials of their probabilities: (features, n)."""
    size = z.shape[1]
    legendre = np.polynomial.legendre.legvander(2 * ndtr(z.T) - 1, DEGREE)
    legendre = legendre.transpose(0, 2, 1)  # input, degree, point
    features = [*z.T, *legendre[:, 1:].reshape(-1, len(z))]
    for degree in range(2, JOINT_DEGREE.get(size, 1) + 1):
        for inputs in combinations_with_replacement(range(size), degree):
            if len(distinct := sorted(set(inputs))) > 1:
                product = legendre[distinct[0], inputs.count(distinct[0])]
                for i in distinct[1:]:
                    product = product * legendre[i, inputs.count(i)]
                features.append(product)
    return np.array(features)


class ControlVariate:
    """G, fitted to the values `y` (points, outputs) at the normal scores `z` of a law."""

    def __init__(self, law: JointLaw, z: np.ndarray, y: np.ndarray) -> None:
        parts = [_features(z[:, at]) for at in law.columns]
        features = np.vstack(parts)
        centres = features.mean(axis=1)
        features -= centres[:, None]
        gram = features @ features.T + RIDGE * len(z) * np.eye(len(features))
        weights = np.linalg.solve(gram, features @ (y - y.mean(axis=0)))
        self.constant = y.mean(axis=0) - centres @ weights
        self._weights = np.split(weights, np.cumsum([len(part) for part in parts])[:-1])

    def __call__(self, factor: int, z: np.ndarray) -> np.ndarray:
        """g_k (points, outputs) of one factor, at that factor's own scores."""
        blocks = np.split(z, range(BLOCK, len(z), BLOCK))
        return np.vstack([_features(block).T @ self._weights[factor] for block in blocks])
