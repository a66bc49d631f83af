"""The law of one quantity: the family by AIC or BIC, then the posterior of its parameters."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import stats

from overbank.config.laws import Input
from overbank.errors import OverbankError
from overbank.laws.fitting.posterior import WeightedPosterior, find_mode
from overbank.laws.fitting.priors import REGULAR, Prior
from overbank.laws.margins import RANGE_TAIL, default_range, margin, parametric

Criterion = Literal["aic", "bic"]

COMPARED_LAWS = (
    *("normal", "lognormal", "gumbel", "gev", "weibull", "gamma"),
    *("exponential", "gpd", "uniform"),
)
FITTED_LAWS = (*COMPARED_LAWS, "logpearson3")  # that one only where it is asked for
# Fitted to the times of real floods, these two take a power tail, under which a rare flood lasts
# for years. No run could follow one, so no return level could be relied on.
LAWS_OF_TIMES = tuple(law for law in COMPARED_LAWS if law not in ("gev", "gpd"))
TAIL_KEYS = {"gev": "shape", "gpd": "shape", "logpearson3": "skew"}  # these take a `Prior`
SPREAD_KEYS = {"meanlog": "sdlog", "meanlog10": "sdlog10"}
VAGUE_STEPS = 3  # the standard deviation of the other keys' priors, which only makes them proper
RUNS_REACH = 3  # times the observed span
NEVER = 1e-15  # a probability below any that a study draws


def penalised(loglik: float, parameters: int, size: int, criterion: Criterion) -> float:
    return -2 * loglik + parameters * (2 if criterion == "aic" else math.log(size))


@dataclass(frozen=True)
class Family:
    """A law whose free parameters are steps of order one away from a first guess.

    A step moves a location by the spread of the values, and multiplies a scale by e. The methods
    take many laws at once: `steps` is (laws, free parameters).
    """

    values: np.ndarray
    name: str
    fixed: Mapping[str, float]
    guess: Mapping[str, float]
    bounds_estimated: int = 0

    def keys(self, steps: np.ndarray) -> dict[str, np.ndarray]:
        keys = {}
        for (key, guess), step in zip(self.guess.items(), steps.T, strict=True):
            if key in ("mean", "location"):
                keys[key] = guess + step * self.values.std()
            elif key in SPREAD_KEYS:
                keys[key] = guess + step * self.guess[SPREAD_KEYS[key]]
            elif key == TAIL_KEYS.get(self.name):
                keys[key] = guess + step
            else:
                keys[key] = guess * np.exp(step.clip(-30, 30))
        return keys

    def laws(self, steps: np.ndarray) -> "Laws":
        return Laws(self.name, {**self.fixed, **self.keys(steps)})

    def loglik(self, steps: np.ndarray) -> np.ndarray:
        return self.laws(steps).logpdf(self.values).sum(axis=1)

    def log_prior(self, steps: np.ndarray, tail: Prior, vague: float = VAGUE_STEPS) -> np.ndarray:
        total = np.zeros(len(steps))
        for (key, values), step in zip(self.keys(steps).items(), steps.T, strict=True):
            is_tail = key == TAIL_KEYS.get(self.name)
            total += tail.logpdf(values) if is_tail else -((step / vague) ** 2) / 2
        return total

    def spec(self, steps: np.ndarray) -> Input:
        """The one law at these steps, with as many digits as a config needs."""
        digits = _digits(self.values)
        keys = {key: _rounded(one, digits) for key, (one,) in self.keys(steps[None]).items()}
        return Input.model_validate({"law": self.name, **self.fixed, **keys})

    def table(self, spec: Input, steps: np.ndarray) -> pd.DataFrame:
        """The free parameters of `spec` in the first row, then those of each law of `steps`."""
        digits = _digits(self.values)
        return pd.DataFrame(
            {
                key: [getattr(spec, key), *(_rounded(value, digits) for value in values)]
                for key, values in self.keys(steps).items()
            }
        )


class Laws:
    """Laws of one family, cut below `min` if they have one. Results are (laws, values)."""

    def __init__(self, name: str, keys: Mapping[str, Any]) -> None:
        self._whole = parametric(
            name, {key: np.asarray(v).reshape(-1, 1) for key, v in keys.items()}
        )
        self._kept = self._whole.sf(keys["min"]) if "min" in keys else 1.0

    def logpdf(self, x: np.ndarray) -> np.ndarray:
        return self._whole.logpdf(x) - np.log(self._kept)

    def sf(self, x: np.ndarray | float) -> np.ndarray:
        return np.minimum(self._whole.sf(x) / self._kept, 1)

    def isf(self, probability: np.ndarray | float) -> np.ndarray:
        return self._whole.isf(probability * self._kept)


@dataclass(frozen=True)
class MarginFit:
    spec: Input
    score: float  # AIC or BIC, at the maximum of the likelihood
    family: Family
    steps: np.ndarray

    @property
    def distance(self) -> float:
        """Kolmogorov's: the largest gap between the fitted and the observed CDF."""
        return float(stats.kstest(self.family.values, margin(self.spec).cdf).statistic)

    def draws(self, random: np.random.Generator) -> pd.DataFrame:
        """The free parameters, as fitted and then from their posterior. Bounds stay as fitted."""
        family = self.family
        if not family.guess:
            return pd.DataFrame()
        posterior = WeightedPosterior(
            lambda steps: family.loglik(steps) + family.log_prior(steps, _limits(family)),
            self.steps,
            len(family.values),
            random,
        )
        return family.table(self.spec, random.permutation(posterior.draws()))


def fit_margin(
    values: np.ndarray,
    criterion: Criterion = "aic",
    threshold: float | None = None,
    laws: Sequence[str] = COMPARED_LAWS,
    reach: float = RUNS_REACH,
) -> list[MarginFit]:
    """Each law that can give these values, the best first. All values exceed `threshold`.

    A law gets a `range` if its runs would otherwise go beyond `reach` times the observed span.
    """
    offered = families(values, threshold)
    fits = list(
        filter(None, (_fit(offered[law], criterion, reach) for law in laws if law in offered))
    )
    if not fits:
        raise OverbankError(f"no {' or '.join(laws)} law can give these values. Choose another.")
    return sorted(fits, key=lambda fit: fit.score)


def _digits(values: np.ndarray) -> int:
    return 4 + max(0, math.ceil(math.log10(np.abs(values).max() / values.std())))


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _limits(family: Family) -> Prior:
    return REGULAR[TAIL_KEYS.get(family.name, "shape")]


def families(values: np.ndarray, threshold: float | None) -> dict[str, Family]:
    """The families that could give these values, by name."""
    digits = _digits(values)
    mean, sd, low, high = values.mean(), values.std(), values.min(), values.max()
    # What was never seen negative is taken never to be.
    floor = threshold if threshold is not None else 0.0 if low >= 0 else None
    cut = {} if floor is None else {"min": floor}

    def lower_end(spacing: float) -> float:
        end = _rounded(low - max(spacing, sd / 500), digits)
        return threshold if threshold is not None else max(end, -math.inf if floor is None else 0)

    start, estimated = lower_end((mean - low) / (len(values) - 1)), int(threshold is None)
    spacing = max((high - low) / (len(values) - 1), sd / 500)
    ends = {"min": lower_end(spacing), "max": _rounded(high + spacing, digits)}
    gumbel = {"location": mean - 0.45 * sd, "scale": 0.78 * sd}
    table: dict[str, tuple[dict[str, Any], dict[str, float], int]] = {
        "normal": (cut, {"mean": mean, "sd": sd}, 0),
        "gumbel": (cut, gumbel, 0),
        "gev": (cut, gumbel | {"shape": 0}, 0),
        "exponential": ({"location": start}, {"scale": mean - start}, estimated),
        "gpd": ({"location": start}, {"scale": mean - start, "shape": 0}, estimated),
        "uniform": (ends, {}, 1 + estimated),
    }
    if low > 0:
        logs = {"meanlog": np.log(values).mean(), "sdlog": np.log(values).std()}
        table["lognormal"] = (cut if floor else {}, logs, 0)
        logs = {"meanlog10": np.log10(values).mean(), "sdlog10": np.log10(values).std()}
        table["logpearson3"] = (cut if floor else {}, logs | {"skew": 0}, 0)
    if floor is not None and low > floor:
        shift, excess = {"location": floor} if floor else {}, mean - floor
        table["weibull"] = (shift, {"shape": (excess / sd) ** 1.086, "scale": excess + sd / 4}, 0)
        table["gamma"] = (shift, {"shape": (excess / sd) ** 2, "scale": sd**2 / excess}, 0)
    return {
        law: Family(values, law, fixed, guess, count)
        for law, (fixed, guess, count) in table.items()
    }


def _fit(family: Family, criterion: Criterion, reach: float) -> MarginFit | None:
    def loglik(steps: np.ndarray) -> np.ndarray:
        return family.loglik(steps) + family.log_prior(steps, _limits(family), vague=math.inf)

    steps, best = find_mode(loglik, np.zeros(len(family.guess)))
    if not math.isfinite(best):
        return None
    spec = family.spec(steps)
    try:
        law = margin(spec)
    except OverbankError:  # the likelihood has led to a law with next to nothing above `min`
        return None
    if not np.isfinite(law.logpdf(family.values).sum()):
        return None
    if spec.min == 0 and spec.law != "uniform":
        # The `min` says nothing where the law stays clear of zero anyway.
        free = spec.model_copy(update={"min": None})
        spec = free if margin(free).cdf(0.0) < NEVER else spec
    # A bound set just beyond the data flatters the likelihood twice as much as a regular parameter.
    size = len(steps) + 2 * family.bounds_estimated
    score = penalised(best, size, len(family.values), criterion)
    return MarginFit(_with_range(spec, family.values, reach), score, family, steps)


def _with_range(spec: Input, values: np.ndarray, reach: float) -> Input:
    """Keep runs near what was seen, where the law's default range would not."""
    usual = low, high = default_range(spec)
    # A flow or a duration that was always positive is no value to run at 0, or below.
    if low <= 0 < values.min():
        low = min(float(margin(spec).ppf(RANGE_TAIL)), values.min())
    # A heavy tail would send most runs where nothing was ever seen.
    high = min(high, values.min() + reach * np.ptp(values))
    if (low, high) == usual:
        return spec
    digits = _digits(values)
    if high == usual[1] and spec.max is None:  # a `range` would keep runs from rare floods too
        return spec.model_copy(update={"min": _rounded(low, digits)})
    return spec.model_copy(update={"range": (_rounded(low, digits), _rounded(high, digits))})
