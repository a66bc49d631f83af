"""The hazard curve of each output with its band, and the output's mean per year.

With λ floods a year, the level of the return period T is passed by a flood with the probability
1 / (λ T). `levels.py` reads it from a sample that `proposal.py` spreads over the whole tail, and
`law_error.py` adds the error of the laws to those of the surrogate and of sampling.

The mean hazard answers another question. If Fₖ(z) is how often a year the level z is passed under
the draw k of all that is not known, it is the level at which the mean of the Fₖ(z) is 1 / T
(McGuire et al. 2005). The few heavy tails weigh much in that mean, so it lies above the median.

The mean per year is λ E[Y]. For a damage, that is the expected annual damage.

Reference
    McGuire, R. K., Cornell, C. A. and Toro, G. R. (2005). The case for using mean seismic hazard.
        Earthquake Spectra 21, 879–886.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from overbank.analysis.hazard.law_error import (
    Estimates,
    Floods,
    guess_caution,
    shifted,
    under_laws,
    with_law_error,
)
from overbank.analysis.hazard.levels import material_error, return_levels
from overbank.analysis.hazard.listed_values import ListedValues
from overbank.analysis.hazard.proposal import MOST_OVERSAMPLING, TailProposal, tail_proposal
from overbank.analysis.intervals import (
    REPLICATES,
    standard_error,
    symmetric_bounds,
    with_sampling_error,
)
from overbank.analysis.propagation import path_batches
from overbank.analysis.support import Evidence, Support, is_loose, join_cautions
from overbank.analysis.untested import at_untested_bound
from overbank.config.study import Study
from overbank.laws.cross_entropy import oversampling
from overbank.laws.flood_sample import each_law
from overbank.laws.joint import JointLaw, under_both_laws
from overbank.laws.plausible import PlausibleLaws
from overbank.surrogates.protocol import SurrogateModel

COLUMNS = {
    "hazard": "output unit law return_period value low high mean_hazard from_laws reliable caution",
    "hazard_curve": "output unit law return_period value low high mean_hazard from_laws",
    "yearly_means": "output unit law value low high mean from_laws reliable caution",
}
# The values below are judgements.
REPLICATE_ROWS = 8192
POINTS_A_DECADE = 5
COMMONEST = 0.8  # the probability per flood at which the curve starts
# The curve of each draw starts with these, for the mean hazard. Some draws have more floods a year.
COMMONER = (3, 2, 1.5, 1.2, 0.999, 0.99, 0.96, 0.9)
FURTHER = 30  # the curve of each draw goes this much past the longest period, for the mean hazard
MEAN_OUTSIDE = 0.1  # the share of a yearly mean that may come from outside the runs' ranges


@dataclass(frozen=True)
class Hazard:
    tables: dict[str, pd.DataFrame]  # by the names of COLUMNS
    draws: xr.Dataset  # each result under each plausible law, for differences between studies


def signs_of(study: Study, surrogate: SurrogateModel) -> np.ndarray:
    """For each output, 1 if its rare values are high ones, and −1 if they are low."""
    return np.array([-1.0 if name in study.analysis.minima else 1.0 for name in surrogate.outputs])


def curve_proposal(study: Study, surrogate: SurrogateModel, laws: PlausibleLaws) -> TailProposal:
    """The trend shows the way across a plateau, such as ground that most floods leave dry."""
    trend, signs = surrogate.trend(), signs_of(study, surrogate)
    rarest = 1 / (laws.rate * study.analysis.return_periods[-1] * np.sqrt(FURTHER))
    return tail_proposal(lambda x: trend.respond(x)[0] * signs, laws.central, rarest, study.seed)


class Curves:
    """The results under one law. Arrays are (periods + 1, outputs), with the yearly mean last.

    Outputs whose rare values are low are negated here, and turned back in `rows`.
    """

    def __init__(self, study: Study, surrogate: SurrogateModel, law: JointLaw) -> None:
        self._study, self._surrogate = study, surrogate
        self._signs = signs_of(study, surrogate)
        laws, interval = PlausibleLaws(study, central=law), study.analysis.interval
        self.periods = _periods(study.analysis.return_periods, laws.rate)
        proposal = curve_proposal(study, surrogate, laws)
        value, low, high, draws = self._under_central_law(laws, proposal)
        self._listed = ListedValues(study, law, self.x)
        self.central = self.estimates = Estimates(value, low, high, np.zeros_like(value))
        self.by_law, self._guessed = value[None], np.zeros_like(value)
        if not laws.is_certain:
            found = under_laws(self._statistic, surrogate, laws, proposal, study.seed)
            self.estimates = with_law_error(value, low, high, found, interval)
            self._guessed, found = found.guessed(interval), found.corrected(value)
            self.by_law, draws = found.best, found.on_paths
        levels = [_mean_hazard(each, self.periods) for each in np.moveaxis(draws[:, :-1], 2, 0)]
        self.mean = np.vstack([np.transpose(levels), draws[:, -1].mean(axis=0)])

    def _statistic(self, floods: Floods) -> tuple[np.ndarray, np.ndarray]:
        values, frequencies = floods.values * self._signs, floods.probability * floods.rate
        levels = return_levels(values, frequencies, 1 / self.periods)
        far, how_often = values[floods.outside], frequencies[floods.outside]
        shares = [how_often @ (far > z) * T for z, T in zip(levels, self.periods, strict=True)]
        of_mean = how_often @ abs(far) / np.fmax(frequencies @ abs(values), 1e-300)
        return np.vstack([levels, frequencies @ values]), np.vstack([shares, of_mean])

    def _under_central_law(
        self, laws: PlausibleLaws, proposal: TailProposal
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Value, low and high, and the results on each sample path."""
        surrogate, seed, interval = self._surrogate, self._study.seed, self._study.analysis.interval
        rng = np.random.default_rng([seed, 5])
        rows = REPLICATE_ROWS * min(oversampling(laws.central), MOST_OVERSAMPLING)
        points, parts = [], []
        for part in range(REPLICATES):
            sample = proposal.sample(rows, rng)
            central = [(laws.central, laws.rate)]
            x, probability = next(each_law(central, *sample, seed + part, part, REPLICATES))
            points.append(x)
            parts.append(Floods.at(x, probability, laws.rate, surrogate, rng))
        self.x = np.vstack(points)
        self.floods = Floods(
            np.vstack([part.values for part in parts]),
            np.concatenate([part.regime for part in parts]),
            np.concatenate([part.probability for part in parts]) / REPLICATES,
            laws.rate,
            np.concatenate([part.outside for part in parts]),
        )
        value, self._outside = self._statistic(self.floods)
        replicates = np.array([self._statistic(part)[0] for part in parts])
        on_paths = [
            self._statistic(replace(parts[0], values=values))[0]
            for batch, _ in path_batches(surrogate, points[0], interval, seed)
            for values in batch
        ]
        draws = shifted(np.array(on_paths), replicates[0], value)
        noisy = with_sampling_error(draws, standard_error(replicates), seed)
        low, high = symmetric_bounds(value, noisy, interval)
        # No level may pass a bound of the output.
        signed = self.floods.values * self._signs
        seen = np.vstack([signed.min(axis=0), signed.max(axis=0), *draws[:, :-1]])
        low[:-1], high[:-1] = np.clip([low[:-1], high[:-1]], seen.min(axis=0), seen.max(axis=0))
        low[-1] = np.maximum(low[-1], laws.rate * seen.min(axis=0))
        return value, low, high, draws

    def rows(self, places: list[int]) -> pd.DataFrame:
        """A row for each output and each of these places along the first axis."""
        found, signs, count = self.estimates, self._signs, len(places)
        ends = np.sort([found.low * signs, found.high * signs], axis=0)
        specs = [self._study.outputs[name] for name in self._surrogate.outputs]
        limits = np.array([[spec.min, spec.max] for spec in specs], float).T  # NaN where open
        ends[:, :-1] = np.fmin(np.fmax(ends[:, :-1], limits[0]), limits[1])
        ends[:, -1] = np.where(limits[0] >= 0, ends[:, -1].clip(0), ends[:, -1])
        arrays = {
            "value": found.value * signs,
            "low": ends[0],
            "high": ends[1],
            "mean_hazard": self.mean * signs,
            "from_laws": found.from_laws,
        }
        names = {
            "output": np.repeat(self._surrogate.outputs, count),
            "unit": np.repeat([spec.unit for spec in specs], count),
            "return_period": np.tile(np.append(self.periods, np.nan)[places], len(signs)),
        }
        # Adding zero turns the −0.0 of a negated output into 0.0.
        return pd.DataFrame(names | {k: each[places].T.ravel() + 0.0 for k, each in arrays.items()})

    def level_cautions(self, places: list[int], support: Support, evidence: Evidence) -> list[str]:
        """In the order of `rows`."""
        cautions, floods = [], self.floods
        for k, output in enumerate(self._surrogate.outputs):
            sign, ran = self._signs[k], evidence.outcomes(output).to_numpy(float)
            for i in places:
                chance, level = 1 / (floods.rate * self.periods[i]), self.central.value[i, k]
                below = 1 - chance if sign > 0 else chance
                y, weights = floods.values[:, k], floods.probability
                tail = sign * y > level
                if weights @ (sign * y == level) > chance:  # on a plateau, such as dry ground
                    unsupported = join_cautions(
                        support.of_plateau(output, chance, self._outside[i, k], weights @ tail),
                        support.of_cases(output, chance, self.x, weights * tail, flat=True),
                    )
                else:
                    unsupported = support.of_level(
                        output, sign * level, self.x, y, weights, sign > 0
                    )
                cautions.append(
                    join_cautions(
                        unsupported,
                        self._looseness(i, k),
                        guess_caution(self._guessed[i, k]),
                        at_untested_bound(self._study, output, ran, below, sign * level),
                        self._listed.caution(weights * (sign * y >= level)),
                    )
                )
        return cautions

    def _looseness(self, place: int, column: int) -> str:
        """The caution if the surrogate's own interval spans very different return periods."""
        curve = self.central.value[:-1, column]
        low, high = self.central.low[place, column], self.central.high[place, column]
        if high - low <= material_error(curve[len(COMMONER) :], curve[place]):
            return ""
        values = self.floods.values[:, column] * self._signs[column]
        rarer, commoner = (self.floods.probability @ (values > end) for end in (high, low))
        return is_loose(rarer, commoner, "its return period")

    def mean_cautions(self, support: Support) -> list[str]:
        """A damage's mean may come from a few rare floods, and then needs what a tail needs."""
        cautions, floods, found = [], self.floods, self.central
        rarest = 1 / (floods.rate * self._study.analysis.return_periods[-1])
        for k, output in enumerate(self._surrogate.outputs):
            size, outside = abs(floods.values[:, k]), self._outside[-1, k]
            order = np.argsort(-size)
            brought = np.cumsum((size * floods.probability)[order])
            largest = floods.probability[order][brought < MEAN_OUTSIDE * brought[-1]].sum()
            sizes = np.sort(np.abs([found.low[-1, k], found.high[-1, k]]))
            cautions.append(
                join_cautions(
                    support.of_mean(
                        output, floods.probability @ (size > 0), max(largest, rarest), *sizes
                    ),
                    outside > MEAN_OUTSIDE
                    and f"{outside:.0%} of it comes from outside the runs' ranges",
                    guess_caution(self._guessed[-1, k]),
                    size.any() and self._listed.caution(size * floods.probability / brought[-1]),
                )
            )
        return cautions

    def results_by_law(self, places: list[int]) -> xr.DataArray:
        """The yearly mean has the return period 0 here."""
        coordinates = {
            "return_period": np.append(self.periods, 0)[places],
            "output": self._surrogate.outputs,
        }
        values = self.by_law[:, places] * self._signs
        by_law = xr.DataArray(values, coordinates, ("draw", *coordinates))
        return by_law.assign_coords(sign=("output", self._signs))


def _periods(asked: list[float], rate: float) -> np.ndarray:
    """The return periods that were asked, among others that are evenly spaced on a log scale."""
    first, last = np.log10([1 / (COMMONEST * rate), FURTHER * asked[-1]]) * POINTS_A_DECADE
    even = 10 ** (np.arange(np.ceil(first), np.ceil(last) + 1) / POINTS_A_DECADE)
    shown = np.union1d(asked, [float(f"{period:.3g}") for period in even])
    return np.union1d(shown, 1 / (np.array(COMMONER) * rate))


def _mean_hazard(curves: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """The levels of the mean of these `curves`, (draws, periods), at the same periods."""
    curves = np.maximum.accumulate(curves, axis=1)
    levels = np.unique(np.quantile(curves, np.linspace(0, 1, 32 * len(periods)), method="nearest"))
    # The frequency falls at once on a plateau, so each level is also read from just below.
    levels = np.union1d(levels, np.nextafter(levels, -np.inf)[1:])
    # Past its last period, a curve is taken never to pass a level.
    rarity = [np.interp(levels, curve, np.log(periods), right=np.inf) for curve in curves]
    frequency = np.exp(-np.array(rarity)).mean(axis=0)
    return np.interp(np.log(periods), -np.log(frequency), levels)


def analyse_hazard(
    study: Study, surrogate: SurrogateModel, evidence: Evidence, progress: Callable[[str], None]
) -> Hazard:
    """docs/hazard.md describes each table."""
    asked = study.analysis.return_periods

    def analyse(law: JointLaw) -> tuple[dict[str, pd.DataFrame], xr.DataArray]:
        curves, support = Curves(study, surrogate, law), Support(study, surrogate, evidence, law)
        places = np.searchsorted(curves.periods, asked).tolist()
        cautions = curves.level_cautions(places, support, evidence)
        first = min(len(COMMONER), places[0])
        means = curves.rows([-1]).rename(columns={"mean_hazard": "mean"})
        return {
            "hazard": curves.rows(places).assign(caution=cautions),
            "hazard_curve": curves.rows(list(range(first, places[-1] + 1))).assign(caution=""),
            "yearly_means": means.assign(caution=curves.mean_cautions(support)),
        }, curves.results_by_law([*places, -1])

    results = under_both_laws(study, analyse, "hazard curves", progress)
    tables = {}
    for name, columns in COLUMNS.items():
        of_laws = [found[name].assign(law=law) for law, (found, _) in results.items()]
        table = pd.concat(of_laws, ignore_index=True)
        tables[name] = table.assign(reliable=table["caution"] == "")[columns.split()]
    draws = xr.Dataset({law: _padded(by_law, results) for law, (_, by_law) in results.items()})
    return Hazard(tables, draws)


def _padded(by_law: xr.DataArray, results: dict) -> xr.DataArray:
    """Where only a copula is uncertain, the independent law has one draw and the other many."""
    count = max(len(each) for _, each in results.values())
    return by_law.isel(draw=np.arange(count) % len(by_law))
