"""The coarse runs at which a fine run teaches most about the gap between the two models.

The criterion is that of `adaptive.py`, the integrated mean squared error, for two kriged functions:
the gap in the outputs, and the shift of each regime boundary (`surrogates/fidelity/`). A few fine
runs cannot tell their covariances, so both are taken as they are before any fit: a constant, and a
slow change along the inputs that matter to the coarse model. The gap also changes with the regime
and with the coarse value. So the runs spread over the values and the regimes that the laws give,
and some lie by a boundary, on the side where its margin can be read.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from overbank.design.adaptive import LABEL_COST, KrigingError, most_gainful
from overbank.surrogates.fidelity import gaps
from overbank.surrogates.fidelity.shifts import OFFSET_RATIO
from overbank.surrogates.fidelity.sources import relevance
from overbank.surrogates.gp.kernels import KERNELS
from overbank.surrogates.predictor import Predictor

# All these are judgements. benchmarks/coarse_dyke.py measures the designs that they give.
LIKELY_GAP = 0.1  # before any fine run, in standard deviations of an output or a latent function
FROM_A_LABEL = 0.3  # the share of an exact margin that a label alone brings, at the boundary itself
AT_REST = 0.05  # the share of an exact gap that a run brings whose outputs all sit at their floor


def likely_losses(coarse: Predictor, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What a gap and a shift of the likely size would cost at these points of the laws.

    Both are squared errors, summed over the outputs, each as a share of its variance.
    """
    means = coarse.predict(unit)[1]
    values = coarse.respond(unit)[0]
    variances = values.var(axis=0)
    worth = np.divide(1, variances, out=np.zeros_like(variances), where=variances > 0)
    jumps = np.ptp(means, axis=0) ** 2 @ worth + LABEL_COST * max(len(worth), 1)
    wrong_side = sum((ndtr(-np.abs(score)) for score in _scores(coarse, unit)), np.zeros(len(unit)))
    return LIKELY_GAP**2 * len(worth) * ~_at_rest(values), jumps * wrong_side


def gap_points(
    coarse: Predictor,
    aims: np.ndarray,
    losses: tuple[np.ndarray, np.ndarray],
    candidates: np.ndarray,
    taken: np.ndarray,
    weights: np.ndarray,
    count: int,
) -> list[int]:
    """`count` rows of `candidates`, given the fine runs already `taken`. All are in the unit box.

    `losses` are what the gap and the shifts now cost at the points `aims`. The gain of each
    candidate is multiplied by its weight.
    """
    unit = np.vstack([candidates, taken, aims])
    first_aim, errors = len(candidates) + len(taken), []
    for loss, covariance, information in _priors(coarse, unit, len(aims), losses):
        error = KrigingError(covariance, np.zeros(len(unit)), information)
        for row in range(len(candidates), first_aim):
            error.condition_on(row)
        error.cost[first_aim:] = loss / error.covariance.diagonal()[first_aim:].clip(1e-9)
        errors.append(error)
    allowed = np.pad(weights, (0, len(unit) - len(candidates)))
    return most_gainful(errors, unit, allowed, taken, count)


def _priors(
    coarse: Predictor, unit: np.ndarray, aim_count: int, losses: tuple[np.ndarray, np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For the gap and each shift: its loss, its prior covariance, and what a run tells of it."""
    values, regimes = coarse.respond(unit)
    lengths = np.full(unit.shape[1], gaps.ALONG_INPUTS / unit.shape[1] ** 0.5)
    if (moving := np.ptp(values, axis=0) > 0).any():
        shares = relevance(lambda at: coarse.respond(at)[0][:, moving], unit).mean(axis=1)
        lengths = gaps.ALONG_INPUTS * np.sqrt(shares)
    standard = values[:, moving] / values[:, moving].std(axis=0) / max(moving.sum(), 1) ** 0.5
    features = [
        unit * lengths,
        np.eye(coarse.regimes.state_count)[coarse.regimes.states[regimes]] * gaps.ACROSS_REGIMES,
        standard * gaps.ALONG_COARSE / gaps.COARSE_SPAN,
    ]
    yield losses[0], _covariance(np.hstack(features)), np.where(_at_rest(values), AT_REST, 1)

    scores = list(_scores(coarse, unit))
    nearness = [ndtr(-np.abs(score[-aim_count:])) + 1e-12 for score in scores]
    for boundary, score, near in zip(coarse.classifier.boundaries, scores, nearness, strict=True):
        exact = sum(ndtr(side * score) for side in boundary.trusted)
        information = exact + (1 - exact) * FROM_A_LABEL * np.exp(-(score**2) / 2)
        # A margin's gap may change with the margin, and only that at the boundary matters.
        along = np.column_stack([unit * lengths, score * LIKELY_GAP * gaps.ALONG_COARSE])
        yield losses[1] * near / sum(nearness), _covariance(along), information


def _covariance(features: np.ndarray) -> np.ndarray:
    correlation = KERNELS["Matérn 5/2"].between(features, features)
    return OFFSET_RATIO**2 + correlation + gaps.UNFITTED_NUGGET * np.eye(len(features))


def _scores(coarse: Predictor, unit: np.ndarray) -> Iterator[np.ndarray]:
    """Each boundary's latent function, in units of the likely shift."""
    for boundary in coarse.classifier.boundaries:
        latent = boundary.kriging.means(boundary.columns(coarse.augmented(unit)))[0, :, 0]
        yield latent / (LIKELY_GAP * latent.std() + 1e-300)


def _at_rest(values: np.ndarray) -> np.ndarray:
    """Whether every output is at its least value, as on dry ground."""
    return (values <= values.min(axis=0)).all(axis=1)
