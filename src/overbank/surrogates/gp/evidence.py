"""The evidence for a model form: how probable the runs are under it, whatever its hyperparameters.

A form with many length scales can thread its way through noise, and its leave-one-out error then
flatters it, since those scales were fitted to the runs left out. The evidence integrates the
likelihood over the prior of θ, and so charges a form for each number that the runs had to pin down
(MacKay 1992; Rasmussen and Williams 2006, section 5.2). By Laplace's approximation at the most
probable θ, with θ₀ and Λ the centre and the precision of the prior,

    log p(y) = log p(y | θ) − ½ (θ − θ₀)ᵀ Λ (θ − θ₀) − ½ (log|Λ + F| − log|Λ|).        (1)

Fisher's information F stands for the Hessian, since it is never indefinite. For the restricted
likelihood (Harville 1977), with Kᵢ = ∂K/∂θᵢ and with σ² estimated too,

    Fᵢⱼ = ½ (tr(P Kᵢ P Kⱼ) − tr(P Kᵢ) tr(P Kⱼ) / (n − m)).                             (2)

References
----------
Harville, D. A. (1977). Maximum likelihood approaches to variance component estimation and to
    related problems. Journal of the American Statistical Association 72, 320-338.
MacKay, D. J. C. (1992). Bayesian interpolation. Neural Computation 4, 415-447.
Rasmussen, C. E. and Williams, C. K. I. (2006). Gaussian Processes for Machine Learning. MIT Press.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from overbank.surrogates.gp.covariance import Covariance, Term
from overbank.surrogates.gp.kernels import KERNELS
from overbank.surrogates.gp.likelihood import log_likelihoods, pack, prior_precision
from overbank.surrogates.gp.regression import Kriging
from overbank.surrogates.gp.system import KrigingSystem
from overbank.surrogates.space import warp_inputs

# The step of the finite differences that give Kᵢ. It is a judgement: a smaller one drowns in
# rounding where the runs are fitted very closely.
STEP = 0.02
# The traces are estimated along this many random directions (a judgement), and so are exact up to
# this many runs.
PROBES = 48


def log_evidence(model: Kriging, prior: Covariance, warped: bool) -> float:
    """Equation 1, per output, for the covariance that `maximise` found under this `prior`."""
    matrix = model.covariance.matrix(model.z, model.states)
    system = _with_random_trend(model, matrix)
    offset, precision = pack(model.covariance) - pack(prior), prior_precision(prior)
    count = len(offset) - (0 if warped else len(prior.warp))
    before = precision[:count, :count]
    after = before + _information(model, system, warped)
    narrowing = np.linalg.slogdet(after)[1] - np.linalg.slogdet(before)[1]
    cost = offset @ precision @ offset + narrowing
    return float(log_likelihoods(system, model.y).mean() - cost / 2)


def _with_random_trend(model: Kriging, matrix: np.ndarray) -> KrigingSystem:
    """The system in which the trend's slopes are random, and so part of the covariance.

    Restricted likelihoods can be compared only under the same trend. The slopes get the variance
    that their estimates show.
    """
    varying_trend = model.covariance.varying_trend(model.z)
    if not varying_trend.size:
        return model.system
    slopes = model.solution[1][-varying_trend.shape[1] :]
    variance = np.mean(slopes**2 / np.maximum(model.process_variances, 1e-200)).clip(max=1e8)
    levels = model.covariance.trend(model.z, model.states)[:, : -varying_trend.shape[1]]
    return KrigingSystem(matrix + variance * varying_trend @ varying_trend.T, levels)


def _information(model: Kriging, system: KrigingSystem, warped: bool) -> np.ndarray:
    """Equation 2, in the order of `pack`.

    With P = Bᵀ B, the traces are inner products between the matrices B Kᵢ Bᵀ, each taken along the
    probes. The second part of the equation projects out the direction in which σ² moves them.
    """
    white = system.whiten - system.basis @ (system.basis.T @ system.whiten)  # B
    normal = np.random.default_rng(0).standard_normal((len(white), min(len(white), PROBES)))
    probes = np.linalg.qr(normal)[0] * np.sqrt(normal.shape[0] / normal.shape[1])
    products = _derivatives(model, white.T @ probes, warped)
    changes = np.array([(white @ product).ravel() for product in products])
    by_variance = (probes - system.basis @ (system.basis.T @ probes)).ravel()
    changes -= np.outer(changes @ by_variance, by_variance) / max(by_variance @ by_variance, 1e-12)
    return changes @ changes.T / 2


def _derivatives(model: Kriging, vectors: np.ndarray, warped: bool) -> Iterator[np.ndarray]:
    """Kᵢ @ vectors for each hyperparameter, in the order of `pack`."""
    covariance, states = model.covariance, model.states

    def products(term: Term, matrices: Iterable[np.ndarray]) -> np.ndarray:
        rows = term.rows(states)
        own = np.array([matrix @ vectors[rows] for matrix in matrices])
        found = np.zeros((len(own), *vectors.shape))
        found[:, rows] = term.variance * own
        return found

    def by_input(term: Term, moved: np.ndarray) -> np.ndarray:
        old, new = (z[term.rows(states)] * term.inverse_lengths for z in (model.z, moved))
        return products(term, KERNELS[term.kernel].differences(old, new)) / STEP

    for term in covariance.terms:
        yield from by_input(term, np.exp(STEP) * model.z)
        points = model.z[term.rows(states)] * term.inverse_lengths
        yield from products(term, [KERNELS[term.kernel].between(points, points)])
    for state, nugget in enumerate(covariance.nuggets):
        yield nugget * (states == state)[:, None] * vectors
    if warped:
        moved = warp_inputs(model.unit, covariance.warp + STEP)
        yield from np.sum([by_input(term, moved) for term in covariance.terms], axis=0)
