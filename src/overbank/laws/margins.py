"""The law of one input: its margin in the joint law.

The families are SciPy's. `min` and `max` truncate a law with the CDF F to

    G(x) = (F(x) − F(min)) / (F(max) − F(min)).

The shape ξ of the extreme value laws is that of Coles (2001), positive for a heavy tail:

    gev   F(x) = exp(−[1 + ξ (x − location) / scale]^(−1/ξ))
    gpd   F(x) = 1 − [1 + ξ (x − location) / scale]^(−1/ξ)

Under `logpearson3`, log₁₀ x follows Pearson's type III law: a gamma law, shifted and perhaps
mirrored so as to have the given mean, standard deviation and skew.

Reference
    Coles, S. (2001). An Introduction to Statistical Modeling of Extreme Values. Springer.
"""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from overbank.config.laws import Input
from overbank.errors import OverbankError, located
from overbank.text import read_text

MAX_BYTES = 10**8
RANGE_TAIL = 1e-4  # the probability left beyond each open end of a default range; a judgement
POSTERIOR_KNOTS = 49  # of the CDF of a posterior's draws; a judgement


class Margin(Protocol):
    def cdf(self, x: ArrayLike) -> np.ndarray: ...
    def ppf(self, u: ArrayLike) -> np.ndarray: ...
    def logpdf(self, x: ArrayLike) -> np.ndarray: ...


class GivenInput(Input):
    """An input whose margin is an object made in Python, such as a distribution of SciPy."""

    has_keys: ClassVar[bool] = False
    margin: Any = None

    @classmethod
    def of(cls, given: Margin) -> "GivenInput":
        return cls(law="given", margin=given)


class Parametric:
    """One of SciPy's families at given parameters. SciPy's own frozen laws are slow to make."""

    def __init__(self, family: Any, **keys: ArrayLike) -> None:
        self.cdf, self.sf = partial(family.cdf, **keys), partial(family.sf, **keys)
        self.ppf, self.isf = partial(family.ppf, **keys), partial(family.isf, **keys)
        self.logpdf = partial(family.logpdf, **keys)


class PowerOfTen:
    """The law of x, from that of log₁₀ x."""

    def __init__(self, logarithm: Parametric) -> None:
        self.logarithm = logarithm

    @staticmethod
    def _log10(x: ArrayLike) -> np.ndarray:
        return np.log10(np.maximum(x, np.finfo(float).tiny))

    def cdf(self, x: ArrayLike) -> np.ndarray:
        return self.logarithm.cdf(self._log10(x))

    def sf(self, x: ArrayLike) -> np.ndarray:
        return self.logarithm.sf(self._log10(x))

    def ppf(self, u: ArrayLike) -> np.ndarray:
        return 10 ** self.logarithm.ppf(u)

    def isf(self, u: ArrayLike) -> np.ndarray:
        return 10 ** self.logarithm.isf(u)

    def logpdf(self, x: ArrayLike) -> np.ndarray:
        y, ln10 = self._log10(x), np.log(10)
        density = self.logarithm.logpdf(y) - y * ln10 - np.log(ln10)  # dx/dy = 10^y ln 10
        return np.where(np.asarray(x) > 0, density, -np.inf)


class Truncated:
    """A law conditioned on lying between two bounds."""

    def __init__(self, law: Any, low: float, high: float) -> None:
        self.law, self.low, self.high = law, low, high
        # Far in the upper tail the CDF rounds to 1, while the survival function keeps its digits.
        with np.errstate(all="ignore"):
            upper = hasattr(law, "isf") and law.cdf(low) > 0.5
            self._forward, self._inverse = (law.sf, law.isf) if upper else (law.cdf, law.ppf)
            self._start = self._forward(low)
            self._span = self._forward(high) - self._start
        if not abs(self._span) > 1e-12:
            raise OverbankError(
                "the law has no probability between min and max. Check the parameters and units"
            )

    def cdf(self, x: ArrayLike) -> np.ndarray:
        inside = np.clip(x, self.low, self.high)
        return np.clip((self._forward(inside) - self._start) / self._span, 0, 1)

    def ppf(self, u: ArrayLike) -> np.ndarray:
        level = np.clip(self._start + np.asarray(u) * self._span, 0, 1)
        return np.clip(self._inverse(level), self.low, self.high)

    def logpdf(self, x: ArrayLike) -> np.ndarray:
        x = np.asarray(x)
        inside = (x >= self.low) & (x <= self.high)
        return np.where(inside, self.law.logpdf(x) - np.log(abs(self._span)), -np.inf)


class Scaled:
    """The law of a multiple of a variable."""

    def __init__(self, law: Any, factor: float) -> None:
        self.law, self.factor = law, factor

    def cdf(self, x: ArrayLike) -> np.ndarray:
        return self.law.cdf(np.asarray(x) / self.factor)

    def ppf(self, u: ArrayLike) -> np.ndarray:
        return self.factor * self.law.ppf(u)

    def logpdf(self, x: ArrayLike) -> np.ndarray:
        return self.law.logpdf(np.asarray(x) / self.factor) - np.log(self.factor)


class Tabulated:
    """A CDF that is linear between given points."""

    def __init__(self, values: np.ndarray, probabilities: np.ndarray) -> None:
        if len(values) < 2 or (np.diff(values) <= 0).any() or (np.diff(probabilities) < 0).any():
            raise OverbankError(
                "a tabulated CDF needs two or more different values, "
                "with probabilities that never fall as the value rises"
            )
        if probabilities[0] != 0 or probabilities[-1] != 1:
            raise OverbankError(
                f"the probabilities run from {probabilities[0]:g} to {probabilities[-1]:g}; they "
                "must run from 0 to 1. Give fractions, and add the values where they reach 0 and 1"
            )
        support = slice(np.sum(probabilities == 0) - 1, np.sum(probabilities < 1) + 1)
        self.values, self.probabilities = values[support], probabilities[support]
        with np.errstate(divide="ignore"):
            density = np.diff(self.probabilities) / np.diff(self.values)
            self._log_density = np.log(np.pad(density, 1))

    def cdf(self, x: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(x), self.values, self.probabilities)

    def ppf(self, u: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(u), self.probabilities, self.values)

    def logpdf(self, x: ArrayLike) -> np.ndarray:
        piece = np.searchsorted(self.values, x) + (np.asarray(x) == self.values[0])
        return self._log_density[piece]


class Choice:
    """The index of one among named values."""

    def __init__(self, weights: ArrayLike) -> None:
        self.weights = np.asarray(weights) / np.sum(weights)
        self._cumulative = np.cumsum(self.weights)

    def _index(self, x: ArrayLike) -> np.ndarray:
        return np.clip(np.rint(x), 0, len(self.weights) - 1).astype(int)

    def cdf(self, x: ArrayLike) -> np.ndarray:
        return self._cumulative[self._index(x)]

    def ppf(self, u: ArrayLike) -> np.ndarray:
        return np.searchsorted(self._cumulative[:-1], u, side="right").astype(float)

    def logpdf(self, x: ArrayLike) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.weights[self._index(x)])


def read_columns(spec: Input, columns: list[str]) -> np.ndarray:
    """Columns of the table that the law names."""
    from overbank.tables import read_table  # pandas is slow to import, and seldom needed here
    from overbank.tables.workbooks import is_workbook

    path = Path(spec.files[0])
    if (
        spec.law == "posterior"
        and path.is_file()
        and not is_workbook(path)
        and len(read_text(path, MAX_BYTES).strip().splitlines()) < 2
    ):
        raise OverbankError(
            f"{path} holds no draws: the calibration did not converge. Mend it first"
        )
    return read_table(path, numbers=columns)[columns].to_numpy(float)


def observed_values(spec: Input) -> np.ndarray:
    """Those of an `empirical` law."""
    return read_columns(spec, [spec.column])[:, 0] if spec.column else np.array(spec.data)


def _empirical(data: ArrayLike, knots: int | None = None) -> Tabulated:
    """Linear between the sorted values; tied ones share their mean rank."""
    data = np.asarray(data, float)
    if len(np.unique(data)) < 2:
        raise OverbankError("an empirical law needs two or more different values")
    levels = np.linspace(0, 1, len(data))
    if knots and len(data) > knots:
        # Few knots keep the density of a long sample smooth; most of them go to its tails.
        levels = np.r_[0, stats.norm.cdf(np.linspace(-3, 3, knots - 2)), 1]
    quantiles = np.quantile(data, levels) if len(levels) < len(data) else np.sort(data)
    values, tie = np.unique(quantiles, return_inverse=True)
    probabilities = np.bincount(tie, levels) / np.bincount(tie)
    probabilities[[0, -1]] = 0, 1
    return Tabulated(values, probabilities)


def parametric(law: str, keys: Mapping[str, Any]) -> Any:
    """A law before truncation, from the config's keys. Arrays of these give many laws at once."""
    place = {"loc": keys.get("location", 0), "scale": keys.get("scale", 1)}
    match law:
        case "loguniform":
            return Parametric(stats.loguniform, a=keys["min"], b=keys["max"])
        case "normal":
            return Parametric(stats.norm, loc=keys["mean"], scale=keys["sd"])
        case "lognormal" if "meanlog" in keys:
            return Parametric(stats.lognorm, s=keys["sdlog"], scale=np.exp(keys["meanlog"]))
        case "lognormal":
            variance = np.log1p((keys["sd"] / keys["mean"]) ** 2)
            median = keys["mean"] * np.exp(-variance / 2)
            return Parametric(stats.lognorm, s=np.sqrt(variance), scale=median)
        case "logpearson3":
            moments = {"loc": keys["meanlog10"], "scale": keys["sdlog10"]}
            return PowerOfTen(Parametric(stats.pearson3, skew=keys["skew"], **moments))
        case "gumbel":
            return Parametric(stats.gumbel_r, **place)
        case "gev":  # SciPy's shape is −ξ
            return Parametric(stats.genextreme, c=-keys["shape"], **place)
        case "gpd":
            return Parametric(stats.genpareto, c=keys["shape"], **place)
        case "exponential":
            return Parametric(stats.expon, **place)
        case "weibull":
            return Parametric(stats.weibull_min, c=keys["shape"], **place)
        case "gamma":
            return Parametric(stats.gamma, a=keys["shape"], **place)
    ends = {"loc": keys["min"], "scale": keys["max"] - keys["min"]}
    if law == "beta":
        return Parametric(stats.beta, a=keys["alpha"], b=keys["beta"], **ends)
    if law == "triangular":
        return Parametric(stats.triang, c=(keys["mode"] - keys["min"]) / ends["scale"], **ends)
    return Parametric(stats.uniform, **ends)


def _untruncated(spec: Any, name: str) -> Any:
    match spec.law:
        case "lognormal" if spec.mean is None and abs(spec.meanlog) + 8 * spec.sdlog > 700:
            raise OverbankError(
                "meanlog and sdlog describe the logarithm, and these overflow. "
                "For the input's own moments, use mean and sd"
            )
        case "empirical":
            return _empirical(observed_values(spec))
        case "posterior":
            return _empirical(
                read_columns(spec, [spec.column or name])[:, 0], knots=POSTERIOR_KNOTS
            )
        case "tabulated":
            points = read_columns(spec, ["value", "probability"]) if spec.file else spec.points
            return Tabulated(*np.array(sorted(map(tuple, points))).reshape(-1, 2).T)
    return parametric(spec.law, {key: value for key, value in spec if value is not None})


def margin(spec: Input, name: str = "") -> Margin:
    """The input's law after truncation. Its `name` is the default column of a posterior."""
    if isinstance(spec, GivenInput):
        return spec.margin
    if spec.values:
        return Choice(spec.weights or [1] * len(spec.values))
    if spec.law == "uniform":
        return Tabulated(np.array([spec.min, spec.max]), np.array([0.0, 1.0]))
    with located(f"inputs.{name}" if name else f"the {spec.law} law"):
        low = -np.inf if spec.min is None else spec.min
        high = np.inf if spec.max is None else spec.max
        if times := spec.times:
            return Scaled(Truncated(_untruncated(spec, name), low / times, high / times), times)
        return Truncated(_untruncated(spec, name), low, high)


def default_range(spec: Input) -> tuple[float, float]:
    """Where runs go: the `range` given, or else the law's bounds, or else far quantiles."""
    if spec.values:
        return 0.0, len(spec.values) - 1.0
    if spec.range:
        return spec.range
    if spec.min is not None and spec.max is not None:
        return spec.min, spec.max
    law = margin(spec)
    ends, far = law.ppf([0.0, 1.0]), law.ppf([RANGE_TAIL, 1 - RANGE_TAIL])
    # A law's own bound serves only if it is near: a log-normal's 0 is no value to run at.
    near = abs(ends - far) < 0.01 * (far[1] - far[0])
    near &= (ends != 0) | (spec.law not in ("lognormal", "logpearson3", "weibull", "gamma"))
    given = [spec.min is not None, spec.max is not None]
    low, high = np.where(near | given, ends, far)
    # Rounding keeps the range, and so the runs, the same from one version of SciPy to the next.
    return float(f"{low:.10g}"), float(f"{high:.10g}")
