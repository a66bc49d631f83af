"""A cheap stand-in for a function: one polynomial for each independent factor of the law."""

from itertools import combinations_with_replacement

import numpy as np
from scipy.special import ndtr

from overbank.laws.joint import JointLaw

DEGREE = 6
JOINT_DEGREE = {2: 5, 3: 4, 4: 3, 5: 3} | dict.fromkeys(range(6, 16), 2)  # by the factor's size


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


class MainEffects:
    """Fitted by least squares. A poor fit costs time, never accuracy."""

    def __init__(self, law: JointLaw, z: np.ndarray, y: np.ndarray) -> None:
        parts = [_features(z[:, at]) for at in law.columns]
        features = np.vstack(parts)
        centres = features.mean(axis=1)
        features -= centres[:, None]
        gram = features @ features.T + 1e-7 * len(z) * np.eye(len(features))
        weights = np.linalg.solve(gram, features @ (y - y.mean(axis=0)))
        self.constant = y.mean(axis=0) - centres @ weights
        self._weights = np.split(weights, np.cumsum([len(part) for part in parts])[:-1])

    def __call__(self, factor: int, z: np.ndarray) -> np.ndarray:
        """The effect (n, k) of one factor at its own scores."""
        return _features(z).T @ self._weights[factor]
