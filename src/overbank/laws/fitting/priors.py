"""What is believed, before the record, of the parameter that decides a flood law's tail.

That is the shape ξ of the GEV and generalised Pareto laws, or the skew of log-Pearson III. A record
of 50 years knows ξ only to about ±0.12, so the prior counts. docs/records.md gives the reasons.

Reference
    Martins, E. S. and Stedinger, J. R. (2000). Generalized maximum-likelihood generalized
    extreme-value quantile estimators for hydrologic data. Water Resources Research 36, 737–744.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from overbank.errors import OverbankError

# A shape over 1 leaves floods no mean. Below −1, or for a skew beyond ±2, the density is infinite
# at the law's bound, and so is the likelihood.
WIDEST = {"shape": 1.0, "skew": 2.0}
NARROWEST = 0.01


@dataclass(frozen=True)
class Prior:
    words: str
    low: float
    high: float
    centre: float  # where the search for the mode starts
    log_shape: Callable[[np.ndarray], np.ndarray] = np.zeros_like

    def logpdf(self, x: np.ndarray) -> np.ndarray:
        """Up to a constant."""
        return np.where((x > self.low) & (x < self.high), self.log_shape(x), -np.inf)


def flat(low: float, high: float) -> Prior:
    return Prior(f"flat from {low:g} to {high:g}", low, high, (low + high) / 2)


def normal(mean: float, sd: float, widest: float) -> Prior:
    words = f"normal, with mean {mean:g} and standard deviation {sd:g}"
    return Prior(words, -widest, widest, mean, lambda x: -(((x - mean) / sd) ** 2) / 2)


# Their Beta(6, 9) law on κ = −ξ within ±0.5.
MARTINS_STEDINGER = Prior(
    "Martins and Stedinger's, with mean 0.1 and standard deviation 0.12",
    low=-0.5,
    high=0.5,
    centre=0.1,
    log_shape=lambda xi: 5 * np.log(0.5 - xi) + 8 * np.log(0.5 + xi),
)
# Beyond ±0.5 a tail has no variance, or the likelihood no regular maximum (Smith 1985).
REGULAR = {"shape": flat(-0.5, 0.5), "skew": flat(-1.5, 1.5)}
DEFAULT = {"shape": normal(0.1, 0.15, WIDEST["shape"]), "skew": normal(0, 0.55, WIDEST["skew"])}


def read_prior(text: str, key: str) -> Prior:
    """The prior on `shape` or `skew`, from an option such as `normal:0.1,0.15`."""
    widest, number = WIDEST[key], r"\s*([+-]?(?:\d+\.?\d*|\.\d+))\s*"
    typed = text.strip().lower().replace("−", "-")
    if typed == "flat":
        return flat(-widest, widest)
    if key == "shape" and re.fullmatch("martins.stedinger", typed):
        return MARTINS_STEDINGER
    if not (found := re.fullmatch(f"(flat|normal):{number},{number}", typed)):
        named = "martins-stedinger, " if key == "shape" else ""
        raise OverbankError(
            f"--{key}-prior: '{text:.60}' is no prior. Give {named}flat, flat:LOW,HIGH or "
            "normal:MEAN,SD, as in normal:0.1,0.15."
        )
    first, second = float(found[2]), float(found[3])
    if found[1] == "flat" and -widest <= first <= second - NARROWEST <= widest - NARROWEST:
        return flat(first, second)
    if found[1] == "normal" and abs(first) < widest and second >= NARROWEST:
        return normal(first, second, widest)
    raise OverbankError(
        f"--{key}-prior: a {key} lies between −{widest:g} and {widest:g}, and its prior must be "
        f"at least {NARROWEST} wide. Correct '{text:.60}'."
    )
