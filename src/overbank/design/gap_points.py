"""The coarse runs at which a fine run teaches most about the gap between the two models.

The criterion is that of `adaptive.py`, the integrated mean squared error, for two kriged functions:
the gap in the outputs, and the shift of each regime boundary (`surrogates/fidelity/`). A few fine
runs cannot tell their covariances, so both are taken as they are before any fit: a constant, and a
slow change along the inputs that matter to the coarse model. The gap also changes with the regime
and with the coarse value. So the runs spread over the values and the regimes that the laws give,
and some lie by a boundary, on the side where its margin can be read. Once fine runs have moved a
boundary, it is sought where they put it, and so a design steps along until runs bracket it.

That criterion trusts what the fine runs have shown so far, and may spend them all on one boundary.
So every third run goes where it most shortens the distance from the laws to the fine runs
(`surrogates/fidelity/reach.py`): to a tail, a regime or a part of a range that has none.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from overbank.design.adaptive import LABEL_COST, KrigingError, most_gainful
from overbank.surrogates.fidelity import gaps
from overbank.surrogates.fidelity.predictor import FusedPredictor
from overbank.surrogates.fidelity.reach import features_of, reach_of
from overbank.surrogates.fidelity.shifts import OFFSET_RATIO
from overbank.surrogates.fidelity.sources import relevance
from overbank.surrogates.gp.kernels import KERNELS
from overbank.surrogates.predictor import Predictor
from overbank.surrogates.regimes.boundaries import RegimeBoundary

# All these are judgements. benchmarks/coarse_dyke.py measures the designs that they give.
LIKELY_GAP = 0.1  # before any fine run, in standard deviations of an output or a latent function
FROM_A_LABEL = 0.3  # the share of an exact margin that a label alone brings, at the boundary itself
AT_REST = 0.05  # the share of an exact gap that a run brings whose outputs all sit at their floor
EXPLORING_EVERY = 3


def likely_losses(coarse: Predictor, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What a gap and a shift of the likely size would cost at these points of the laws.

    Both are squared errors, summed over the outputs, each as a share of its variance.
    """
    means = coarse.predict(unit)[1]
    values = coarse.respond(unit)[0]
    variances = values.var(axis=0)
    worth = np.divide(1, variances, out=np.zeros_like(variances), where=variances > 0)
    jumps = np.ptp(means, axis=0) ** 2 @ worth + LABEL_COST * max(len(worth), 1)
    scores = (score for _, _, score in _boundaries(coarse, unit))
    wrong_side = sum((ndtr(-np.abs(score)) for score in scores), np.zeros(len(unit)))
    return LIKELY_GAP**2 * len(worth) * ~_at_rest(values), jumps * wrong_side


def gap_points(
    predictor: Predictor | FusedPredictor,
    aims: np.ndarray,
    losses: tuple[np.ndarray, np.ndarray],
    candidates: np.ndarray,
    taken: np.ndarray,
    weights: np.ndarray,
    count: int,
) -> list[int]:
    """`count` rows of `candidates`, given the fine runs already `taken`. All are in the unit box.

    The `predictor` is that of the coarse runs, or of both sets. `losses` are what the gap and the
    shifts now cost at the points `aims`. The gain of each candidate is multiplied by its weight.
    """
    unit = np.vstack([candidates, taken, aims])
    first_aim, errors = len(candidates) + len(taken), []
    values, regimes = predictor.respond(unit)
    states, shares = predictor.regimes.states[regimes], np.full(unit.shape[1], 1 / unit.shape[1])
    if (moving := np.ptp(values, axis=0) > 0).any():
        shares = relevance(lambda at: predictor.respond(at)[0][:, moving], unit).mean(axis=1)
    standard = values[:, moving] / values[:, moving].std(axis=0) / max(moving.sum(), 1) ** 0.5
    along_inputs = unit * gaps.ALONG_INPUTS * np.sqrt(shares)
    features = [
        along_inputs,
        np.eye(predictor.regimes.state_count)[states] * gaps.ACROSS_REGIMES,
        standard * gaps.ALONG_COARSE / gaps.COARSE_SPAN,
    ]
    priors = [
        (losses[0], _covariance(np.hstack(features)), np.where(_at_rest(values), AT_REST, 1)),
        *_shift_priors(predictor, unit, along_inputs, losses[1]),
    ]
    for loss, covariance, information in priors:
        error = KrigingError(covariance, np.zeros(len(unit)), information)
        for row in range(len(candidates), first_aim):
            error.condition_on(row)
        error.cost[first_aim:] = loss / error.variances[first_aim:].clip(1e-9)
        errors.append(error)
    allowed = np.pad(weights, (0, len(unit) - len(candidates)))
    exploring = (len(taken) + count) // EXPLORING_EVERY - len(taken) // EXPLORING_EVERY
    chosen = most_gainful(errors, unit, allowed, taken, count - exploring)
    seen = features_of(unit, states, _leading_component(standard))
    tried = [*chosen, *range(len(candidates), first_aim)]
    return chosen + _nearest_to_aims(seen, first_aim, tried, shares, weights, exploring)


def _nearest_to_aims(
    features: np.ndarray,
    first_aim: int,
    tried: list[int],
    shares: np.ndarray,
    weights: np.ndarray,
    count: int,
) -> list[int]:
    """`count` candidates, each of which most shortens the mean distance of the aims from the runs.

    The rows of `features` start with the candidates, which have `weights`, and end with the aims.
    """
    candidates, aims = features[: len(weights)], features[first_aim:]
    reach, chosen = reach_of(aims, shares, aims[:, -1]), list[int]()
    to_each = reach.scaled(np.abs(candidates[:, None] - aims)).astype(np.float32)
    now = reach.scaled(replace(reach, runs=np.sort(features[tried], axis=0)).offsets(aims))
    for _ in range(count):
        gains = now.max(axis=1).mean() - np.minimum(now, to_each).max(axis=2).mean(axis=1)
        gains = weights * (gains.clip(0) + 1e-6)
        gains[[row for row in tried + chosen if row < len(weights)]] = -1
        chosen.append(int(gains.argmax()))
        now = np.minimum(now, to_each[chosen[-1]])
    return chosen


def _leading_component(values: np.ndarray) -> np.ndarray:
    """One value that stands for all the outputs, which in a flood mostly rise together."""
    centred = np.column_stack([values - values.mean(axis=0), np.zeros(len(values))])
    return np.linalg.svd(centred, full_matrices=False)[0][:, 0] * bool(values.size)


def _shift_priors(
    predictor: Predictor | FusedPredictor,
    unit: np.ndarray,
    along_inputs: np.ndarray,
    loss: np.ndarray,
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each shift: its part of the `loss` at the aims, its covariance, and what a run tells."""
    boundaries = list(_boundaries(predictor, unit))
    nearness = [ndtr(-np.abs(score[-len(loss) :])) + 1e-12 for _, _, score in boundaries]
    for (boundary, latent, score), near in zip(boundaries, nearness, strict=True):
        exact = sum(ndtr(side * score) for side in boundary.trusted)
        information = exact + (1 - exact) * FROM_A_LABEL * np.exp(-(score**2) / 2)
        # A margin's gap may change with the margin, and only that at the boundary matters.
        along = np.column_stack([along_inputs, latent * gaps.ALONG_COARSE])
        yield loss * near / sum(nearness), _covariance(along), information


def _covariance(features: np.ndarray) -> np.ndarray:
    correlation = KERNELS["Matérn 5/2"].between(features, features)
    return OFFSET_RATIO**2 + correlation + gaps.UNFITTED_NUGGET * np.eye(len(features))


def _boundaries(
    predictor: Predictor | FusedPredictor, unit: np.ndarray
) -> Iterator[tuple[RegimeBoundary, np.ndarray, np.ndarray]]:
    """Each boundary with its latent function: in units of its spread, and of the likely shift."""
    if isinstance(predictor, FusedPredictor):
        found = predictor.boundaries.latents(*predictor.surrogates, predictor.points(unit))
    else:
        at, boundaries = predictor.augmented(unit), predictor.classifier.boundaries
        found = ((b, b.kriging.means(b.columns(at))[0, :, 0], np.zeros(1)) for b in boundaries)
    for boundary, latent, sd in found:
        spread = latent.std() + 1e-300
        yield boundary, latent / spread, latent / np.maximum(LIKELY_GAP * spread, sd)


def _at_rest(values: np.ndarray) -> np.ndarray:
    """Whether every output is at its least value, as on dry ground."""
    return (values <= values.min(axis=0)).all(axis=1)
