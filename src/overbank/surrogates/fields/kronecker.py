"""Factors of a covariance: the nearest Kronecker product, and the leading eigenvectors."""

import numpy as np

MOST_SWEEPS, SETTLED = 100, 1e-12
Factor = tuple[np.ndarray, np.ndarray]  # eigenvalues, and eigenvectors in columns


def nearest_kronecker(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A and B such that A ⊗ B is nearest to the covariance of `samples`, (count, rows, columns).

    They are the leading singular pair of the rearranged covariance (Van Loan and Pitsianis 1993;
    Genton 2007). Power iteration finds it without forming that matrix.
    """
    count, rows, columns = samples.shape
    by_row = samples.transpose(1, 0, 2).reshape(rows, -1)
    by_column = samples.reshape(-1, columns)
    right = np.eye(columns) / columns**0.5
    for _ in range(MOST_SWEEPS):
        left = (by_row.reshape(-1, columns) @ right).reshape(rows, -1) @ by_row.T / count
        before, right = right, (left @ samples).reshape(-1, columns).T @ by_column
        right /= np.linalg.norm(right) or 1
        if np.sum((right - before) ** 2) < SETTLED:
            break
    return left, right


def leading(covariance: np.ndarray, share: float) -> Factor:
    """The largest eigenvalues, which hold this share of the variance, and their vectors."""
    sizes, axes = np.linalg.eigh(covariance.astype(float))
    sizes, axes = sizes[::-1].clip(1e-30), axes[:, ::-1]
    kept = np.searchsorted(np.cumsum(sizes), share * sizes.sum()) + 1
    return sizes[:kept], axes[:, :kept].astype(np.float32)
