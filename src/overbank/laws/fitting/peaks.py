"""The posterior law of flood peaks, and of the number of floods a year.

Annual maxima follow a GEV law. Peaks over a threshold come as a Poisson process of rate λ, and
follow a generalised Pareto law (Coles 2001, chapters 3 and 4). With f the density of a peak and S
its probability of passing a flow, the likelihood is a product (Stedinger and Cohn 1986) of

    f(x)                  for a peak of known flow, gauged or historical,
    S(low) − S(high)      for one known to lie between two flows,

and a factor for the rest of the h historical years, in which no other flood than the k known ones
passed the threshold x₀:

    (1 − λ S(x₀))^(h − k)             for annual maxima, where λ is the share of years with a flow,
    (t + h S(x₀))^−(n + k)            for n peaks over a threshold in t gauged years.

The last is the Poisson likelihood λ^(n + k) exp(−λ (t + h S(x₀))), integrated over a prior flat in
log λ. Given the peak's law, λ then follows a gamma law of shape n + k and rate t + h S(x₀).
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from overbank.config.laws import Input
from overbank.errors import OverbankError
from overbank.laws.fitting.history import History
from overbank.laws.fitting.low_floods import low_flood_threshold
from overbank.laws.fitting.margins import TAIL_KEYS, Family, Laws, MarginFit, families
from overbank.laws.fitting.posterior import DRAWS, WeightedPosterior, find_mode
from overbank.laws.fitting.priors import DEFAULT, Prior

LEVEL = 0.9  # of intervals
FLATTERY = 1  # what a bound set just below the smallest flood adds to a log-likelihood
FLOOR_SHARE = 0.1  # of the smallest peak: the least flow that a law of positive peaks may give
NEGLIGIBLE = 1e-9  # a probability below that floor which needs no `min`
SORTED_AT = 1000  # years; the draws spread evenly over the flow of this return period
FEWEST_EFFECTIVE = 100  # independent draws that the posterior must be worth


@dataclass(frozen=True)
class Peaks:
    """All that is known of one river's peaks."""

    values: np.ndarray  # as gauged, without dry years
    rate: float | None = None  # of these, a year
    is_annual: bool = False
    dry_years: int = 0
    threshold: float | None = None  # that all peaks pass, if it is known
    history: History | None = None
    censored_below: float | None = None  # smaller peaks count only as being smaller

    def loglik(self, laws: Laws) -> np.ndarray:
        is_low = self.values < (self.censored_below or -np.inf)
        total = laws.logpdf(self.values[~is_low]).sum(axis=1)
        if self.censored_below and is_low.any():
            total += is_low.sum() * np.log1p(-laws.sf(self.censored_below)[:, 0])
        if not (history := self.history):
            return total
        low, high = history.floods["low"].to_numpy(), history.floods["high"].to_numpy()
        is_exact = low == high
        total += laws.logpdf(low[is_exact]).sum(axis=1)
        total += np.log(laws.sf(low[~is_exact]) - laws.sf(high[~is_exact])).sum(axis=1)
        if self.is_annual:
            passing = (self.rate or 1) * laws.sf(history.threshold)[:, 0]
            return total + (history.years - len(low)) * np.log1p(-passing)
        count, years = self._exposure(laws)
        return total - count * np.log(years)

    def _exposure(self, laws: Laws) -> tuple[int, np.ndarray]:
        """The floods that were seen, and for each law the gauged years that would show as many."""
        assert self.rate
        count, years = len(self.values), np.array([len(self.values) / self.rate])
        if history := self.history:
            count += len(history.floods)
            years = years + history.years * laws.sf(history.threshold)[:, 0]
        return count, years

    def rates(self, laws: Laws, random: np.random.Generator) -> np.ndarray | None:
        """Floods a year under each law: the likeliest for the first, and a draw for the others."""
        if not self.rate:
            return None
        if not self.is_annual:
            count, years = self._exposure(laws)
            return np.r_[count, random.gamma(count, size=DRAWS)] / years
        if not self.dry_years:
            return np.ones(1 + DRAWS)
        # The share of years with a flow, under Jeffreys' prior.
        return np.r_[self.rate, random.beta(len(self.values) + 0.5, self.dry_years + 0.5, DRAWS)]


@dataclass(frozen=True)
class PeakChoices:
    """The user's own, in place of the defaults."""

    law: str | None = None
    priors: Mapping[str, Prior] = field(default_factory=dict)  # on `shape` or `skew`
    censor_below: float | None = None


@dataclass(frozen=True)
class PeakFit:
    peaks: Peaks
    best: MarginFit  # the posterior's mode
    prior: Prior | None  # on the shape or the skew, if the law has one
    draws: pd.DataFrame  # the free parameters: the mode, then equally likely draws
    rates: np.ndarray | None  # floods a year, for each of these

    def without_history(self) -> "PeakFit":
        """The same family and prior, fitted to the gauged floods alone."""
        law, peaks = self.best.spec.law, replace(self.peaks, history=None)
        priors = {TAIL_KEYS[law]: self.prior} if self.prior else {}
        choices = PeakChoices(law, priors, peaks.censored_below)
        return fit_peaks(peaks, {}, choices, np.random.default_rng(0))

    def return_levels(self, periods: np.ndarray) -> pd.DataFrame:
        """The flow of each period: under the best fit, and its posterior median and interval."""
        assert self.rates is not None
        spec = self.best.spec
        laws = Laws(spec.law, spec.parameters | {str(key): self.draws[key] for key in self.draws})
        levels = laws.isf(np.minimum(1 / np.outer(self.rates, periods), 1))
        median, low, high = np.quantile(levels[1:], [0.5, (1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0)
        return pd.DataFrame(
            {"best_fit": levels[0], "median": median, "low": low, "high": high},
            pd.Index(periods, name="return_period"),
        )


@dataclass(frozen=True)
class PeakModel:
    """One family for the peaks, with the prior on its tail."""

    peaks: Peaks
    family: Family
    prior: Prior

    @classmethod
    def of(cls, peaks: Peaks, law: str, priors: Mapping[str, Prior]) -> "PeakModel":
        family, key = families(peaks.values, peaks.threshold)[law], TAIL_KEYS.get(law, "shape")
        prior = priors.get(key, DEFAULT[key])
        if law in TAIL_KEYS:
            family = replace(family, guess={**family.guess, key: prior.centre})
        if peaks.threshold is None and law in ("gev", "gumbel"):
            family = replace(family, fixed={})  # the textbook's likelihood, with no cut at zero
        return cls(peaks, family, prior)

    def log_density(self, steps: np.ndarray) -> np.ndarray:
        """Of the posterior, up to a constant."""
        return self.peaks.loglik(self.family.laws(steps)) + self.family.log_prior(steps, self.prior)

    @cached_property
    def mode(self) -> tuple[np.ndarray, float]:
        # The first guess is widened if a bound of its law leaves a flood outside.
        is_scale = np.isin(list(self.family.guess), ["scale", "sdlog10"])
        trials = np.outer(np.arange(0, 5, 0.5), is_scale)
        with np.errstate(all="ignore"):
            start = trials[np.isfinite(self.log_density(trials)).argmax()]
        return find_mode(self.log_density, start)


def fit_peaks(
    peaks: Peaks, scores: Mapping[str, float], choices: PeakChoices, random: np.random.Generator
) -> PeakFit:
    """`scores` holds each family's AIC or BIC, which is kept for the record and decides nothing."""
    law = choices.law or _usual_law(peaks, choices.priors)
    for key in choices.priors.keys() - {TAIL_KEYS.get(law)}:
        raise OverbankError(f"--{key}-prior is not for the {law} law. Leave it out, or see --law.")
    peaks = _with_low_floods_censored(peaks, law, choices.censor_below)
    chosen = PeakModel.of(peaks, law, choices.priors)
    family, (mode, density) = chosen.family, chosen.mode
    if not np.isfinite(density):
        raise OverbankError(f"no {law} law can give these floods. Try another law, or prior.")
    steps = np.zeros((DRAWS, 0))
    if family.guess:
        posterior = WeightedPosterior(chosen.log_density, mode, len(peaks.values), random)
        if posterior.effective_size < FEWEST_EFFECTIVE:
            raise OverbankError(
                f"these floods do not pin down a {law} law. Try another with --law."
            )
        rarity = min(1 / (SORTED_AT * (peaks.rate or 1)), 0.01)
        steps = posterior.draws(by=family.laws(posterior.points).isf(rarity)[:, 0])
    laws = family.laws(np.vstack([mode, steps]))
    spec = _kept_positive(family.spec(mode), laws, peaks.values)
    best = MarginFit(spec, scores.get(law, np.inf), family, mode)
    rates = peaks.rates(laws, random)
    return PeakFit(
        peaks, best, chosen.prior if law in TAIL_KEYS else None, family.table(spec, steps), rates
    )


def _usual_law(peaks: Peaks, priors: Mapping[str, Prior]) -> str:
    if peaks.threshold is not None:
        return "gpd"
    if peaks.is_annual and not peaks.dry_years:
        return "gev"
    # A river that is dry in some years has few floods in the others, so that their maxima may be
    # no more than peaks over zero. And the rows of a table may be the maxima of seasons.
    gauged = replace(peaks, history=None)
    (_, gev), (_, gpd) = (PeakModel.of(gauged, law, priors).mode for law in ("gev", "gpd"))
    return "gpd" if gpd > gev + FLATTERY else "gev"


def _with_low_floods_censored(peaks: Peaks, law: str, asked: float | None) -> Peaks:
    if law != "logpearson3" or not peaks.is_annual:
        if asked is not None:
            raise OverbankError(
                "--censor-below is for annual maxima under the logpearson3 law. Leave it out."
            )
        return peaks
    if asked is None:
        return replace(peaks, censored_below=low_flood_threshold(peaks.values, peaks.dry_years))
    if (peaks.values >= asked).sum() < len(peaks.values) / 4:
        raise OverbankError(f"--censor-below {asked:g} leaves too few floods. Lower it.")
    return replace(peaks, censored_below=asked if asked > peaks.values.min() else None)


def _kept_positive(spec: Input, laws: Laws, values: np.ndarray) -> Input:
    """Peaks that were never negative are never drawn so, and positive ones never run at zero."""
    floor = float(f"{FLOOR_SHARE * values.min():.2g}")
    if floor < 0 or spec.law in ("lognormal", "logpearson3", "weibull", "gamma"):
        return spec
    with np.errstate(all="ignore"):
        is_clear = laws.sf(floor).min() > 1 - NEGLIGIBLE
    return spec.model_copy(update={"min": (spec.min or None) if is_clear else floor})
