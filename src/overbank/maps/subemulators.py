"""One small emulator per location (Spiller et al. 2014), or per component of a reduced basis.

Each has its own trend, variance, wet runs and length scales. A search for the scales at every
location would take days on a large mesh, and neighbours need the same ones. So the locations are
put in a few clusters that rise and fall together (Ward 1963), and a covariance is fitted to each
cluster. Each location then takes the covariance K under which its n values y have the highest
restricted likelihood (Patterson and Thompson 1971). With the variance profiled out, it minimises

    log(yᵀ P y) + (log|K| + log|Fᵀ K⁻¹ F|) / (n − p),

where F holds the p functions of the trend, and P = K⁻¹ − K⁻¹ F (Fᵀ K⁻¹ F)⁻¹ Fᵀ K⁻¹.

The reduced basis (Higdon et al. 2008) writes the field as its mean plus Σₖ φₖ(location) wₖ(x),
with φₖ its principal components over the runs, and emulates each score wₖ in the same way.

References
----------
Higdon, D., Gattiker, J., Williams, B. and Rightley, M. (2008). Computer model calibration using
    high-dimensional output. Journal of the American Statistical Association 103(482), 570–583.
Patterson, H. D. and Thompson, R. (1971). Recovery of inter-block information when block sizes are
    unequal. Biometrika 58(3), 545–554.
Spiller, E. T., Bayarri, M. J., Berger, J. O., Calder, E. S., Patra, A. K., Pitman, E. B. and
    Wolpert, R. L. (2014). Automating emulator construction for geophysical hazard maps. SIAM/ASA
    Journal on Uncertainty Quantification 2(1), 126–152.
Ward, J. H. (1963). Hierarchical grouping to optimize an objective function. Journal of the American
    Statistical Association 58(301), 236–244.
"""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from overbank.maps.blocks import centred, fill, standardised, variances
from overbank.maps.covariances import PooledFit, refit, systematic_sample
from overbank.maps.dry_ground import BelowGround
from overbank.maps.emulator import KrigedRows
from overbank.maps.outer_product import principal_components
from overbank.maps.runs import FieldDesign
from overbank.surrogates.gp.covariance import Covariance

# Judgements, which benchmarks/map_accuracy.py and map_scale.py check as a whole.
CLUSTERS = 8
CLUSTERED_LOCATIONS = 1000
OWN_COMPONENTS = 5  # these get a covariance each, and the later ones share another
MOST_COMPONENTS, KEPT_VARIANCE = 60, 0.9999
STEPS = 20  # of the optimiser, from the pooled covariance


def subemulators(pooled: PooledFit, threads: int = 1) -> KrigedRows:
    design, extended = pooled.design, pooled.extended
    covariances = [pooled.covariance]
    for rows in _clusters(extended):
        floods = design.floods(pooled.heights[rows])
        covariances.append(refit(design, extended[rows], pooled.covariance, STEPS, floods))
    choices = _likeliest(design, covariances, extended, threads)
    extensions = [BelowGround(design, covariance) for covariance in covariances]

    def extend(block: slice) -> np.ndarray:
        """Dry runs are extended afresh, under the location's own covariance."""
        values, own = pooled.heights[block].copy(), choices[block]
        for choice in np.unique(own):
            values[own == choice] = extensions[choice](values[own == choice])
        return values

    return KrigedRows(covariances, choices, fill(np.empty_like(extended), extend, threads))


def reduced_basis(pooled: PooledFit) -> KrigedRows:
    """Subemulators of the principal components of the extended field."""
    design, values = pooled.design, centred(pooled.extended)
    scores = principal_components(values.T @ values, KEPT_VARIANCE)[1].T[:MOST_COMPONENTS]
    groups = np.split(scores, range(1, min(len(scores), OWN_COMPONENTS + 1)))
    covariances = [pooled.covariance]
    covariances += [refit(design, group, pooled.covariance, STEPS) for group in groups]
    choices = _likeliest(design, covariances, scores)
    # The mean is one more column of the basis, whose score is always 1.
    mean = pooled.extended[:, 0] - values[:, 0]
    basis = np.column_stack([values @ scores.T, mean])
    constant = np.ones((1, len(design)), np.float32)
    return KrigedRows(covariances, np.append(choices, 0), np.vstack([scores, constant]), basis)


def _clusters(values: np.ndarray) -> list[np.ndarray]:
    """The numbers of a sample of the locations, in groups that rise and fall together."""
    sample = np.unique(systematic_sample(variances(values) ** 0.5, CLUSTERED_LOCATIONS))
    if len(sample) <= CLUSTERS:
        return list(sample[:, None])
    labels = fcluster(linkage(standardised(values[sample]), "ward"), CLUSTERS, "maxclust")
    return [sample[labels == label] for label in np.unique(labels)]


def _likeliest(
    design: FieldDesign, covariances: list[Covariance], values: np.ndarray, threads: int = 1
) -> np.ndarray:
    """For each row, the covariance with the highest restricted likelihood."""
    systems = [design.kriging(covariance).system for covariance in covariances]
    # yᵀ P y is the squared length of y once it is whitened and rid of its trend.
    whiten = np.hstack(
        [(s.whiten - s.basis @ (s.basis.T @ s.whiten)).T for s in systems], dtype=np.float32
    )
    penalties = np.array(
        [(s.log_determinant + s.log_trend_determinant) / s.degrees_of_freedom for s in systems]
    )

    def choose(block: slice) -> np.ndarray:
        white = (centred(values[block]) @ whiten).reshape(-1, len(covariances), len(design))
        return (np.log(np.vecdot(white, white) + 1e-30) + penalties).argmin(axis=1)

    return fill(np.empty(len(values), np.int16), choose, threads)
