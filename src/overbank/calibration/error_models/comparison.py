"""Fitting every error model to a river's record, and scoring each on a period held out.

Let Fₜ be the predictive distribution of the flow at time t given the simulation, with the mean mₜ
and the standard deviation sdₜ, and let Qₜ be the observed flow. Lower is better for every score:

    reliability   2 · mean |u₍ᵢ₎ − (i − ½) / n|, over the n sorted ranks uₜ = Fₜ(Qₜ)
    precision     mean sdₜ / mean Qₜ
    bias          |Σ mₜ / Σ Qₜ − 1|
    crps          mean ∫ (Fₜ(y) − 1{y ≥ Qₜ})² dy / mean Qₜ

The first three follow McInerney et al. (2017), whose full reference is in `transformations`. The
last is the continuous ranked probability score (Gneiting and Raftery 2007), which is computed as
twice the mean pinball loss of the quantiles of Fₜ.

References:
    Gneiting, T. and Raftery, A. E. (2007). Strictly proper scoring rules, prediction, and
        estimation. Journal of the American Statistical Association 102, 359-378.
    Joe, H. (2005). Asymptotic efficiency of the two-stage estimation method for copula-based
        models. Journal of Multivariate Analysis 94, 401-419.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize, minimize_scalar
from scipy.special import ndtr, ndtri

from overbank.calibration.error_models.autoregression import RecordLikelihood, lags_of
from overbank.calibration.error_models.transformations import NAMES, ErrorModel, Parameters

PRIORITIES = ("reliability", "precision", "bias")
EPHEMERAL_SHARE = 0.05  # a river is ephemeral if more than this share of its days are dry
# A model is recommended only if it is this near the best in reliability and, relatively, in CRPS.
# Otherwise a band could win by being narrow and wrong, or reliable with absurd floods. Both values
# are judgements; benchmarks/error_models.py shows what they choose on four rivers.
RELIABILITY_SLACK, CRPS_SLACK = 0.1, 0.2
# The advice of McInerney et al. (2017), from 23 catchments.
PUBLISHED_ADVICE = {
    "perennial": {"reliability": "log", "precision": "box_cox_0.2", "bias": "box_cox_0.5"},
    "ephemeral": {"reliability": "box_cox_0.2", "precision": "box_cox_0.5", "bias": "box_cox_0.5"},
}

_LEVELS = (np.arange(200) + 0.5) / 200  # of the quantiles that stand for Fₜ in the scores
_BLOCK = 2000  # times that are scored at once, so that memory stays small


@dataclass(frozen=True)
class FittedErrorModel:
    model: ErrorModel
    parameters: Parameters

    def quantiles(self, simulated: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """The flow's quantiles given the simulation alone, of the shape (probabilities, times)."""
        return self.model.flow(simulated, ndtri(probabilities)[:, None], self.parameters)

    def cdf(self, simulated: np.ndarray, flow: np.ndarray) -> np.ndarray:
        model, p = self.model, self.parameters
        error = model.transform(np.maximum(flow, model.zero), p) - model.centre(simulated, p)
        return ndtr(error / model.spread(simulated, p))[0]


@dataclass(frozen=True)
class ErrorModelComparison:
    """Every error model, fitted and scored on one river."""

    river: str  # "perennial" or "ephemeral"
    held_out: pd.DataFrame
    fitted: dict[str, FittedErrorModel]
    ranks: dict[str, np.ndarray]  # of each observation in its predictive law; ideally uniform
    scores: pd.DataFrame  # a row for each model

    def recommend(self, priority: str) -> str:
        """The model with the best score for `priority`, among those that are not far behind."""
        fair = self.scores[self.scores["crps"] <= (1 + CRPS_SLACK) * self.scores["crps"].min()]
        credible = fair[fair["reliability"] <= fair["reliability"].min() + RELIABILITY_SLACK]
        return str(credible[priority].idxmin())

    def bands(self, name: str, interval: float = 0.9) -> pd.DataFrame:
        """The period held out, with the `median`, `low` and `high` flow under one model."""
        levels = np.array([1 - interval, 1, 1 + interval]) / 2
        low, median, high = self.fitted[name].quantiles(
            self.held_out["simulated"].to_numpy(), levels
        )
        return self.held_out.assign(median=median, low=low, high=high)


def fit(
    name: str, observed: np.ndarray, simulated: np.ndarray, times: np.ndarray, zero: float = 0.0
) -> FittedErrorModel:
    """Maximise the likelihood in two stages: the law of one day's error, then its persistence.

    FittedErrorModel together, they would suit tomorrow's flow given today's, and give bands for a
    simulation that are far too wide. This is inference for margins (Joe 2005).
    """
    lags = lags_of(times)
    independent = RecordLikelihood(name, observed, lags, persistence=False, zero=zero)
    persistent = RecordLikelihood(name, observed, lags, persistence=True, zero=zero)

    def cost(coordinates: np.ndarray, record: RecordLikelihood) -> float:
        whitened = record.whiten(simulated, record.model.parameters(coordinates[None]))
        return -whitened.log_likelihood[0] / len(observed)

    bounds = independent.model.bounds
    start = [np.log(0.3), *bounds[1:].mean(axis=1)]  # a 30% error, and the middle of each prior
    margin = minimize(cost, start, (independent,), "SLSQP", bounds=bounds, tol=1e-9).x
    phi = minimize_scalar(
        lambda phi: cost(np.append(margin, phi), persistent), bounds=persistent.model.bounds[-1]
    ).x
    return FittedErrorModel(
        persistent.model, persistent.model.parameters(np.append(margin, phi)[None])
    )


def compare(
    fitting: pd.DataFrame, held_out: pd.DataFrame, zero: float = 0.0
) -> ErrorModelComparison:
    """Fit every model on one period and score it on another.

    Both tables have the columns `observed` and `simulated`, and a rising index of times or dates.
    """
    times = fitting.index.to_numpy().astype(float)
    flows = fitting["observed"].to_numpy(), fitting["simulated"].to_numpy()
    fitted = {name: fit(name, *flows, times, zero) for name in NAMES}
    observed, simulated = held_out["observed"].to_numpy(), held_out["simulated"].to_numpy()
    # A dry day's rank is anywhere below the probability of being dry.
    share = np.where(observed <= zero, np.random.default_rng(0).random(len(observed)), 1.0)
    ranks = {name: one.cdf(simulated, observed) * share for name, one in fitted.items()}
    rows = {
        name: _scores(one, observed, simulated, ranks[name])
        | {key: value.item() for key, value in one.parameters.items()}
        for name, one in fitted.items()
    }
    dry_share = np.mean(np.concatenate([flows[0], observed]) <= zero)
    river = "ephemeral" if dry_share > EPHEMERAL_SHARE else "perennial"
    scores = pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")
    return ErrorModelComparison(river, held_out, fitted, ranks, scores)


def _scores(
    fitted: FittedErrorModel, observed: np.ndarray, simulated: np.ndarray, ranks: np.ndarray
) -> dict[str, float]:
    mean, sd, pinball = np.empty((3, len(observed)))
    for start in range(0, len(observed), _BLOCK):
        at = slice(start, start + _BLOCK)
        quantiles = fitted.quantiles(simulated[at], _LEVELS)
        mean[at], sd[at] = quantiles.mean(axis=0), quantiles.std(axis=0)
        excess = observed[at] - quantiles
        pinball[at] = (excess * (_LEVELS[:, None] - (excess < 0))).mean(axis=0)
    uniform = (np.arange(len(ranks)) + 0.5) / len(ranks)
    return {
        "reliability": 2 * np.abs(np.sort(ranks) - uniform).mean(),
        "precision": sd.mean() / observed.mean(),
        "bias": abs(mean.sum() / observed.sum() - 1),
        "coverage_90": np.mean((ranks >= 0.05) & (ranks <= 0.95)),
        "crps": 2 * pinball.mean() / observed.mean(),
    }
