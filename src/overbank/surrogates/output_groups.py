"""Outputs that are kriged together, under one model form.

`GroupPosterior` conditions a form on some runs, and is what model selection and validation work
with. `OutputGroup` is the result that a surrogate keeps: the kriging, with the calibration and the
noise that validation adds to it.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from overbank.storage import stored
from overbank.surrogates.gp.censoring import expectation_propagation
from overbank.surrogates.gp.regression import Kriging
from overbank.surrogates.model_form import ModelForm
from overbank.surrogates.noise import Noise
from overbank.surrogates.reflections import Walls
from overbank.surrogates.runs import Runs

# The errors of a group's outputs are drawn from the principal components of their correlation:
# enough for this share of the variance, but no more than this many. Both are judgements.
FACTOR_SHARE, MOST_FACTORS = 0.8, 4
FADES_OVER = 0.5  # in deviations of the output, for `deviations_at`; a judgement


@stored("Part")
@dataclass(frozen=True)
class OutputGroup:
    """The fitted model of some outputs. Here "columns" are those outputs."""

    form: ModelForm
    kriging: Kriging
    inflation: np.ndarray  # (states, columns): what cross-validation asks of the deviations
    noises: list[Noise] = field(default_factory=list)  # for each column, if the nugget is noise

    @cached_property
    def deviations(self) -> np.ndarray:
        """The calibrated σ, (states, 1, columns), which turns kriging's errors into latent ones."""
        return (self.inflation * self.kriging.process_variances**0.5)[:, None]

    def deviations_at(self, latent: np.ndarray) -> np.ndarray:
        """`deviations` for each of these latent means: (states, points, columns).

        The inflation was learnt from the runs that are off their bound, and fades with the distance
        beyond it. Otherwise sample paths would flood ground that the runs there show to be dry.
        """
        beyond = np.abs(self.form.inwards(latent))
        inflation = 1 + (self.inflation[:, None] - 1) * np.exp(-beyond / FADES_OVER)
        return inflation * self.kriging.process_variances**0.5

    @cached_property
    def walls(self) -> Walls | None:
        """The runs on a bound, which no path may overstep; unless noise may have put them there."""
        is_censored = self.kriging.noise is not None and self.kriging.noise.any()
        return Walls(self) if is_censored and not self.noises else None

    @cached_property
    def noise_deviations(self) -> np.ndarray:
        """The nugget's latent standard deviation: (states, 1, columns).

        It is inflated only beside a chaos, whose polynomials were picked for making it small.
        """
        widening = 1 if self.form.covariance.chaos is None else self.inflation
        return (
            widening * np.outer(self.form.covariance.nuggets, self.kriging.process_variances) ** 0.5
        )[:, None]

    def noise_profile(self, unit: np.ndarray, latent: np.ndarray) -> np.ndarray:
        """The noise as a multiple of that, shaped as `latent`: (states, points, columns)."""
        return np.dstack([noise.at(unit, latent[..., k]) for k, noise in enumerate(self.noises)])

    def noise(self, unit: np.ndarray, latent: np.ndarray) -> np.ndarray:
        """The latent deviation of the noise at these points."""
        return self.noise_deviations * self.noise_profile(unit, latent)

    def loadings(self, correlation: np.ndarray) -> np.ndarray:
        """The loadings (columns, factors) of the few factors that carry most of the errors."""
        sizes, vectors = np.linalg.eigh(correlation[np.ix_(self.form.columns, self.form.columns)])
        sizes, vectors = sizes[::-1].clip(0), vectors[:, ::-1]
        factors = min(
            MOST_FACTORS, int(np.searchsorted(np.cumsum(sizes), FACTOR_SHARE * sizes.sum())) + 1
        )
        loadings = vectors[:, :factors] * np.sqrt(sizes[:factors]) + 1e-12
        return loadings / np.linalg.norm(loadings, axis=1, keepdims=True)

    def only(self, columns: list[int]) -> "OutputGroup":
        """The group of its outputs that are in `columns`, numbered by their places there."""
        places = [place for place, column in enumerate(self.form.columns) if column in columns]
        form = self.form.only(*places)
        form = replace(form, columns=[columns.index(column) for column in form.columns])
        noises = [self.noises[place] for place in places if self.noises]
        return OutputGroup(form, self.kriging.only(places), self.inflation[:, places], noises)

    def predict(
        self, unit: np.ndarray, negligible: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Means and deviations in the outputs' units: (states, points, columns) each.

        `negligible` has a value for every output of the surrogate. Deviations under it may be
        overstated up to it.
        """
        latent = self.kriging.means(unit)

        def moments(variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return self.form.moments(latent, np.sqrt(variances)[:, :, None] * self.deviations)

        if negligible is None:
            return moments(self.kriging.variances(unit))
        most = negligible[self.form.columns]
        return moments(
            self.kriging.variances(unit, lambda bound: (moments(bound)[1] < most).all(axis=(0, 2)))
        )


class GroupPosterior:
    """A form conditioned on some runs.

    It holds one kriging for all the outputs or, if they are censored, one for each, since each has
    its own sites.
    """

    def __init__(self, form: ModelForm, runs: Runs) -> None:
        self.form, self.runs = form, runs
        self.used = form.informative(runs)
        used = runs.take(self.used)
        plain = form.plain(used)
        self.models = [plain]
        if form.censored:
            self.models = [
                expectation_propagation(replace(plain, y=column[:, None]), side)
                for column, side in zip(plain.y.T, form.sides(used).T, strict=True)
            ]

    def group(self) -> OutputGroup:
        """The output group, with a single kriging and not yet calibrated."""
        kriging = self.models[0]
        if len(self.models) > 1:
            # Give all outputs the sites' median noise. Since y = H β + (K + noise) α, moving the
            # sites' values by the change of noise times α keeps α, and so every mean, as it is.
            noises = np.array([model.noise for model in self.models]).T
            noise = np.quantile(noises, 0.5, axis=1, method="lower")
            weights = np.hstack([model.solution[0] for model in self.models])
            y = np.hstack([model.y for model in self.models]) + (noise[:, None] - noises) * weights
            kriging = replace(kriging, y=y, noise=noise)
        return OutputGroup(self.form, kriging, np.ones(self.form.limits.shape[1:]))

    def leave_one_out(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Latent means and deviations, (states, rows, columns), each without that run."""
        inside = np.isin(rows, self.used)
        outside = self.runs.unit[rows[~inside]]
        order = np.argsort(np.argsort(~inside, kind="stable"))
        means, sds = [], []
        for model in self.models:
            mean, variance = model.leave_one_out(np.searchsorted(self.used, rows[inside]))
            means.append(np.hstack([mean, model.means(outside)]))
            sds.append(
                np.sqrt(
                    np.hstack([variance, model.variances(outside)])[:, :, None]
                    * model.process_variances
                )
            )
        return np.dstack(means)[:, order], np.dstack(sds)[:, order]
