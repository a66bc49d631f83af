"""One small emulator per location (Spiller et al. 2014), or per component of a reduced basis.

Each has its own trend, variance, wet runs and length scales. A search for the scales at every
location would take days on a large mesh, and neighbours need the same ones. So they are searched
for a few kinds of location, and each location takes the set under which its runs are likeliest.
"""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from overbank.surrogates.covariance import Covariance
from overbank.surrogates.fields.dry import Extension
from overbank.surrogates.fields.emulator import Latent
from overbank.surrogates.fields.kronecker import leading
from overbank.surrogates.fields.layout import Design, centred, fill
from overbank.surrogates.fields.scales import Pooled, by_weight, refit, variances

KINDS, SURVEYED = 8, 1000
OWN_COMPONENTS, MOST_COMPONENTS, KEPT_VARIANCE = 5, 60, 0.9999
STEPS = 20


def subemulators(pooled: Pooled, threads: int = 1) -> Latent:
    design, extended = pooled.design, pooled.extended
    library = [pooled.covariance]
    library += [refit(design, kind, pooled.covariance, STEPS) for kind in _kinds(extended)]
    choices = _likeliest(design, library, extended, threads)
    extensions = [Extension(design, covariance) for covariance in library]

    def extend(piece: slice) -> np.ndarray:
        values, own = pooled.heights[piece].copy(), choices[piece]
        for choice in np.unique(own):
            values[own == choice] = extensions[choice](values[own == choice])
        return values

    return Latent(library, choices, fill(np.empty_like(extended), extend, threads))


def reduced_basis(pooled: Pooled) -> Latent:
    """Subemulators of the principal components (Higdon et al. 2008) of the extended field."""
    design, values = pooled.design, centred(pooled.extended)
    scores = leading(values.T @ values, KEPT_VARIANCE)[1].T[:MOST_COMPONENTS]
    kinds = np.split(scores, range(1, min(len(scores), OWN_COMPONENTS + 1)))
    library = [pooled.covariance]
    library += [refit(design, kind, pooled.covariance, STEPS) for kind in kinds]
    choices = _likeliest(design, library, scores)
    basis = np.column_stack([values @ scores.T, pooled.extended[:, 0] - values[:, 0]])
    constant = np.ones((1, len(design)), np.float32)
    return Latent(library, np.append(choices, 0), np.vstack([scores, constant]), basis)


def _kinds(values: np.ndarray) -> list[np.ndarray]:
    """A sample of the locations, in groups that rise and fall together."""
    sample = centred(values[np.unique(by_weight(variances(values) ** 0.5, SURVEYED))])
    if len(sample) <= KINDS:
        return list(sample[:, None])
    shapes = sample / (np.linalg.norm(sample, axis=1, keepdims=True) + 1e-30)
    groups = fcluster(linkage(shapes, "ward"), KINDS, "maxclust")
    return [sample[groups == group] for group in np.unique(groups)]


def _likeliest(
    design: Design, library: list[Covariance], values: np.ndarray, threads: int = 1
) -> np.ndarray:
    """For each row, the covariance with the highest restricted likelihood."""
    systems = [design.kriging(covariance).system for covariance in library]
    whiten = np.hstack(
        [(s.whiten - s.basis @ (s.basis.T @ s.whiten)).T for s in systems], dtype=np.float32
    )
    penalties = np.array(
        [(s.log_determinant + s.log_trend_determinant) / s.freedom for s in systems]
    )

    def choose(piece: slice) -> np.ndarray:
        white = (centred(values[piece]) @ whiten).reshape(-1, len(library), len(design))
        return (np.log(np.vecdot(white, white) + 1e-30) + penalties).argmin(axis=1)

    return fill(np.empty(len(values), np.int16), choose, threads)
