"""Fit the hyperparameters θ of a covariance, by restricted likelihood with weak priors.

The symbols are those of `gp/__init__.py`. With a flat prior on the trend's coefficients, the
marginal likelihood of one output is equation 2.45 of Rasmussen and Williams (2006). It is also the
restricted likelihood (REML) of Harville (1977). Without its constant (which, for REML, holds
log|HᵀH|, and so varies a little where a linear trend is warped),

    −log p(y | θ) = ½ (log|K| + log|A| + yᵀ P y).                                      (1)

That is used as it stands when the noise is given, which is then part of K and fixes its scale; such
a fit has one output. Otherwise the covariance is σ² K, and σ² takes its likeliest value, σ² = yᵀ P
y / (n − m), which leaves

    −log p(y | θ) = ½ (log|K| + log|A| + (n − m) log σ²).                              (2)

Several outputs share θ, each with its own σ², as in Gu and Berger (2016). Equation 2 is averaged
over them and not summed, since outputs that are alike tell hardly more of θ than one of them does.

The gradient is equation 5.9 of Rasmussen and Williams with P in the place of K⁻¹:

    ∂(−log p)/∂θⱼ = ½ tr(W ∂K/∂θⱼ),    W = P − α αᵀ / σ²,                              (3)

where σ² = 1 for equation 1, and α αᵀ / σ² is averaged over the outputs for equation 2. The matrix
is K = Σₜ vₜ Rₜ + diag(τ): each term t has a variance vₜ and the correlations Rₜ between the scaled
points x = z / ℓ, and τ is the nugget of each run's state. So with G = ½ vₜ ∂tr(W Rₜ)/∂x,

    ∂/∂log(1 / ℓⱼ) = Σᵢ Gᵢⱼ xᵢⱼ                                                        (4)
    ∂/∂log vₜ      = ½ vₜ tr(W Rₜ)                                                     (5)
    ∂/∂log τ       = ½ τ Σᵢ Wᵢᵢ,  over the runs of that state                          (6)
    ∂/∂wⱼ          = Σₜ Σᵢ (Gᵢⱼ / ℓⱼ) ∂zᵢⱼ/∂wⱼ,  for the warp w of input j             (7)

Two small parts are left out of the gradient, though not out of the value. Equation 5 omits the
jitter, which is proportional to vₜ, and any that a nearly singular K needs. Equation 7 holds H
fixed, and so is exact only for a trend that does not vary with the warped inputs.

A fit to few runs is drawn to degenerate maxima, where K is nearly diagonal or nearly singular (Gu,
Wang and Berger 2018). They cure it with a reference prior; here θ has a wide normal one.

References
----------
Gu, M. and Berger, J. O. (2016). Parallel partial Gaussian process emulation for computer models
    with massive output. Annals of Applied Statistics 10, 1317-1347.
Gu, M., Wang, X. and Berger, J. O. (2018). Robust Gaussian stochastic process emulation. Annals of
    Statistics 46, 3038-3066.
Harville, D. A. (1977). Maximum likelihood approaches to variance component estimation and to
    related problems. Journal of the American Statistical Association 72, 320-338.
Rasmussen, C. E. and Williams, C. K. I. (2006). Gaussian Processes for Machine Learning. MIT Press.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import OptimizeResult, minimize

from overbank.surrogates.gp.covariance import Covariance
from overbank.surrogates.gp.kernels import KERNELS
from overbank.surrogates.gp.regression import Kriging
from overbank.surrogates.gp.system import KrigingSystem
from overbank.surrogates.space import MOST_WARP, warp_inputs

# Standard deviations of the normal priors, on the warps and on the logarithms of the rest. They are
# judgements, for inputs in the unit box and standardised outputs.
LENGTH_SD = 1.5  # of each length scale by itself
COMMON_LENGTH_SD = 2.0  # of a factor that all the length scales of a term share
VARIANCE_SD = 3.0
NUGGET_SD = 6.0
WARP_SD = 1.0
# The limits of the search, as logarithms. They too are judgements, and lie far out in those priors.
INVERSE_LENGTH_BOUNDS = (-9.0, 4.5)
VARIANCE_BOUNDS = (-16.0, 16.0)
NUGGET_BOUNDS = (-25.0, 3.0)
# The search stops when three steps together gain less than this in log-posterior. The runs cannot
# tell apart two covariances that are so close.
LEAST_GAIN = 0.1
SEARCH_STEPS = 60  # or else after this many steps (a judgement)
WARP_STEP = 1e-6  # of the forward difference that gives ∂z/∂w
LEAST_SQUARES = 1e-200  # keeps log(yᵀ P y) finite for an output that the trend fits exactly


def pack(covariance: Covariance) -> np.ndarray:
    """The vector θ: log(1 / ℓ) and log v for each term, log τ for each state, then the warps."""
    logs = [np.log([*term.inverse_lengths, term.variance]) for term in covariance.terms]
    return np.concatenate([*logs, np.log(covariance.nuggets), covariance.warp])


def unpack(like: Covariance, theta: np.ndarray) -> Covariance:
    """The inverse of `pack`: a covariance with the kernels and the trend of `like`."""
    size = len(like.warp)
    values = np.exp(theta[:-size])
    split = len(like.terms) * (size + 1)
    terms = [
        replace(term, inverse_lengths=row[:-1], variance=float(row[-1]))
        for term, row in zip(like.terms, values[:split].reshape(-1, size + 1), strict=True)
    ]
    return replace(like, terms=terms, nuggets=values[split:], warp=theta[-size:].copy())


def negative_log_likelihood(model: Kriging, warped: bool) -> tuple[float, np.ndarray]:
    """Equation 1 or 2, and its gradient in the order of `pack`.

    The gradient by the warps is left at zero unless `warped`.
    """
    covariance, z, states = model.covariance, model.z, model.states
    terms = covariance.terms
    scaled = [z[term.rows(states)] * term.inverse_lengths for term in terms]  # x
    kernels = [KERNELS[t.kernel].with_gradient(x) for t, x in zip(terms, scaled, strict=True)]
    system = model.factorise(covariance.assemble([r for r, _ in kernels], states))
    n_minus_m = system.degrees_of_freedom

    alpha = system.solve(model.y)[0]  # α = P y, with a column for each output
    squares = np.maximum(np.einsum("ik,ik->k", model.y, alpha), LEAST_SQUARES)  # yᵀ P y
    if model.noise is None:
        misfit = n_minus_m * np.log(squares / n_minus_m).mean()  # equation 2
        # After this, alpha @ alpha.T is the mean over the outputs of α αᵀ / σ².
        alpha *= np.sqrt(n_minus_m / squares / len(squares))
    else:
        misfit = squares.sum()  # equation 1
    value = 0.5 * (system.log_determinant + system.log_trend_determinant + misfit)

    w = system.precision()
    w -= alpha @ alpha.T.copy()  # W of equation 3
    by_z, gradient = np.zeros_like(z), []
    for term, x, (r, trace_gradient) in zip(terms, scaled, kernels, strict=True):
        w_term = w[term.block(states)]  # Rₜ is zero outside the runs that the term acts on
        g = 0.5 * term.variance * trace_gradient(w_term)  # G
        by_lengths = (g * x).sum(axis=0)  # equation 4
        by_variance = 0.5 * term.variance * np.vecdot(w_term, r).sum()  # equation 5
        gradient += [by_lengths, [by_variance]]
        by_z[term.rows(states)] += g * term.inverse_lengths  # Σₜ G / ℓ, for equation 7
    nuggets = covariance.nuggets
    by_nuggets = 0.5 * nuggets * np.bincount(states, np.diag(w), len(nuggets))  # equation 6
    by_warp = np.zeros(z.shape[1])
    if warped:
        moved = warp_inputs(model.unit, covariance.warp + WARP_STEP)
        by_warp = (by_z * (moved - z)).sum(axis=0) / WARP_STEP  # equation 7
    return float(value), np.concatenate([*gradient, by_nuggets, by_warp])


def log_likelihoods(system: KrigingSystem, y: np.ndarray) -> np.ndarray:
    """log p(y | θ) of equation 2 for each column of `y` by itself, from a factorised system."""
    # Every trend has a constant, so centring y changes nothing but the rounding, which it lessens.
    squares = np.einsum("ik,ik->k", y - y.mean(axis=0), system.solve(y)[0])
    n_minus_m = system.degrees_of_freedom
    misfit = n_minus_m * np.log(np.maximum(squares, LEAST_SQUARES) / n_minus_m)
    return -0.5 * (system.log_determinant + system.log_trend_determinant + misfit)


def prior_precision(like: Covariance) -> np.ndarray:
    """The inverse covariance Λ of the normal prior on θ."""
    size = len(like.warp)
    lengths = np.linalg.inv(LENGTH_SD**2 * np.eye(size) + COMMON_LENGTH_SD**2)
    others = [NUGGET_SD**-2] * like.state_count + [WARP_SD**-2] * size
    return block_diag(*[lengths, VARIANCE_SD**-2] * len(like.terms), np.diag(others))


def maximise(
    start: Kriging,
    prior: Covariance,
    warped: bool,
    steps: int = SEARCH_STEPS,
    others: Sequence[Kriging] = (),
) -> Covariance:
    """The most probable covariance near that of `start`, by at most `steps` of L-BFGS-B.

    It minimises −log p(y | θ) + ½ (θ − θ₀)ᵀ Λ (θ − θ₀), where θ₀ is that of `prior`.
    `others` hold further outputs that share θ, and are known at other runs.
    """
    # The order of the runs changes no likelihood, and this one makes each state a block of K.
    models = [model.take(np.argsort(model.states, kind="stable")) for model in (start, *others)]
    shares = np.array([model.y.shape[1] for model in models], float)
    shares /= shares.sum()
    size = len(prior.warp)
    centre, precision = pack(prior), prior_precision(prior)
    bounds = ([INVERSE_LENGTH_BOUNDS] * size + [VARIANCE_BOUNDS]) * len(prior.terms)
    bounds += [NUGGET_BOUNDS] * prior.state_count
    bounds += [(-MOST_WARP, MOST_WARP) if warped else (0.0, 0.0)] * size

    def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
        covariance = unpack(prior, theta)
        each = [negative_log_likelihood(replace(m, covariance=covariance), warped) for m in models]
        value, gradient = (shares @ np.array(part) for part in zip(*each, strict=True))
        prior_gradient = precision @ (theta - centre)
        return value + 0.5 * prior_gradient @ (theta - centre), gradient + prior_gradient

    history: list[float] = []

    def stop_when_flat(intermediate_result: OptimizeResult) -> None:
        history.append(intermediate_result.fun)
        if len(history) > 4 and history[-4] - history[-1] < LEAST_GAIN:
            raise StopIteration

    found = minimize(
        objective,
        pack(start.covariance),
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        callback=stop_when_flat,
        options={"maxiter": steps, "maxcor": 25, "maxls": 8},
    )
    return unpack(prior, found.x)
