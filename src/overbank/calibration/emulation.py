"""Predicting the observations with a surrogate, and saying how wrong it may be.

The observations of each output are a linear function of some outputs w of the surrogate,

    y = offset + w K.

For a single value, w is that output and K is a row of ones. A series is reduced to its principal
components over the runs: K holds their loadings, and the surrogate learns their scores w (Higdon et
al. 2008). Any coarse runs shape the components too, with as much say as the fine ones.

The surrogate's errors in w have the standard deviations s, and a correlation F Fᵀ + diag(d) that is
taken from cross-validation. So the observations share an error whose basis is B = Kᵀ diag(s) F, as
`likelihood` defines it. What d and the dropped components add is treated as independent.

References:
    Higdon, D., Gattiker, J., Williams, B. and Rightley, M. (2008). Computer model calibration using
        high-dimensional output. Journal of the American Statistical Association 103, 570-583.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from overbank.calibration.likelihood import Prediction
from overbank.calibration.observations import Observed
from overbank.config.outputs import Output
from overbank.config.study import Study
from overbank.surrogates.fidelity.fit import CoarseRuns, fit_with_coarse
from overbank.surrogates.fidelity.remoteness import MOST_OF_LAW, remoteness_of
from overbank.surrogates.fit import Training
from overbank.surrogates.protocol import SurrogateModel
from overbank.surrogates.space import Space
from overbank.surrogates.subsets import deal_folds
from overbank.threads import on_one_thread

# These are judgements. benchmarks/posterior_coverage.py measures the coverage that they give.
MAX_COMPONENTS, RUNS_PER_COMPONENT = 12, 4
VARIANCE_LEFT = 1e-5  # the share of a series' variance that its components may leave out
MAX_RANK = 16  # the most columns of F
# A surrogate's error that is this share of the data's widens an interval by only 2%, since
# √(1 + 0.2²) = 1.02. Below it, a quick upper bound on the error is enough.
NEGLIGIBLE = 0.2


@dataclass(frozen=True)
class _LinearMap:
    """The observations of one output, as `offset + w @ loadings`."""

    names: list[str]  # the outputs w of the surrogate
    offset: np.ndarray
    loadings: np.ndarray  # K: (names, observations)
    variance: np.ndarray  # of what the loadings cannot express


class EmulatedModel:
    """A surrogate that predicts the observations, with its error.

    `runs` has the surrogate's outputs at each run that it was fitted to. `series` says how each
    observed series follows from those outputs.
    """

    def __init__(
        self,
        surrogate: SurrogateModel,
        observed: Sequence[Observed],
        runs: pd.DataFrame,
        series: Mapping[str, _LinearMap] | None = None,
        had_coarse_runs: bool = False,
    ) -> None:
        maps = [(series or {}).get(one.output) or _single_value(one) for one in observed]
        names = [name for each in maps for name in each.names]
        self._remoteness = remoteness_of(surrogate, had_coarse_runs)
        self._names = names
        self._surrogate = surrogate = surrogate.only(names)
        self._used = [surrogate.outputs.index(name) for name in names]
        self._offset = np.concatenate([each.offset for each in maps])
        self._loadings = block_diag(*(each.loadings for each in maps))
        self._variance = np.concatenate([each.variance for each in maps])
        sd = np.concatenate([one.sd for one in observed]).clip(1e-100)
        self._negligible = np.full(len(surrogate.outputs), np.inf)
        # At worst, the errors of all outputs move together.
        weights = np.linalg.norm(self._loadings / sd, axis=1) * len(self._used) ** 0.5
        self._negligible[self._used] = NEGLIGIBLE / weights
        correlation = surrogate.error_correlation[np.ix_(self._used, self._used)]
        self._shared, self._own = _factors(correlation, len(runs), len(surrogate.inputs))
        # Q² of each observed output, unless the surrogate's error is within that of the data.
        self.q2: dict[str, float] = {}
        for one, each in zip(observed, maps, strict=True):
            variances = runs[each.names].var().to_numpy() * np.mean(each.loadings**2, axis=1)
            unexplained = np.array([1 - surrogate.q2[name] for name in each.names])
            error = unexplained @ variances + each.variance.mean()
            if error > np.mean(one.sd**2):
                self.q2[one.output] = 1 - error / (variances.sum() + each.variance.mean())

    def cautions(self, x: np.ndarray) -> list[str]:
        """With coarse runs: whether the fine ones are too far from the draws of a posterior."""
        if not self._remoteness:
            return []
        ask = self._remoteness.caution
        found = (ask(name, x, None, "the posterior", MOST_OF_LAW) for name in self._names)
        return list(islice(filter(None, found), 1))

    def __call__(self, x: np.ndarray) -> Prediction:
        probability, mean, sd = self._surrogate.predict_regimes(x, self._negligible)
        mean, sd = mean[..., self._used], sd[..., self._used]
        with np.errstate(divide="ignore"):
            return Prediction(
                mean=self._offset + mean @ self._loadings,
                log_probability=np.log(probability.T),
                basis=self._loadings.T @ (sd[..., None] * self._shared),
                variance=self._variance + (sd**2 * self._own) @ self._loadings**2,
            )


@on_one_thread
def emulate(
    study: Study,
    observed: Sequence[Observed],
    x: np.ndarray,
    runs: pd.DataFrame,
    series: Mapping[str, np.ndarray],
    surrogate: SurrogateModel | None = None,
    coarse: CoarseRuns | None = None,
    coarse_series: Mapping[str, np.ndarray] | None = None,
) -> EmulatedModel:
    """Fit a surrogate of the observed outputs to the `runs`, which were made at the inputs `x`.

    `series` has the values (runs, observations) of each observed series. If there is none, the
    study's own `surrogate` serves where it is given. `coarse_series` has those series that the
    `coarse` runs give.
    """
    outputs = {name: output for name, output in study.outputs.items() if not output.series}
    table = runs[list(outputs)].copy()
    cheap = coarse_series or {}
    maps = {n: _principal_components(n, values, cheap.get(n)) for n, values in series.items()}
    for name, each in maps.items():
        table[each.names] = (series[name] - each.offset) @ each.loadings.T
        outputs |= dict.fromkeys(each.names, Output())
        if coarse and name in cheap:
            scores = (cheap[name] - each.offset) @ each.loadings.T
            with_scores = coarse.table.assign(**dict(zip(each.names, scores.T, strict=True)))
            coarse = replace(coarse, table=with_scores)
    if series or surrogate is None:
        how = study.surrogate, study.seed
        training = Training(x, table, outputs, Space(study.ranges, study.choices), *how)
        surrogate = fit_with_coarse(training, outputs, coarse, *how).surrogate
    return EmulatedModel(surrogate, observed, table, maps, had_coarse_runs=coarse is not None)


def _factors(correlation: np.ndarray, runs: int, inputs: int) -> tuple[np.ndarray, np.ndarray]:
    """F and d, with an allowance for the correlation's being estimated from few runs.

    They make it look too singular, hence the ridge. And new errors of k outputs exceed a covariance
    estimated from n runs by about (k + 2) / n, as in Hotelling's prediction region. A length
    scale and a warp are fitted for each input too, and each adds 2 / n, as in Akaike's final
    prediction error.
    """
    rank = min(len(correlation), MAX_RANK)
    ridge, excess = rank / (MAX_RANK + runs), (rank + 2 + 4 * inputs) / runs
    values, vectors = np.linalg.eigh((1 + excess) * correlation + ridge * np.eye(len(correlation)))
    factors = vectors * np.sqrt(values)
    return factors[:, -MAX_RANK:], (factors[:, :-MAX_RANK] ** 2).sum(axis=1)


def _single_value(observed: Observed) -> _LinearMap:
    """Every measurement of a single value is that output of the surrogate."""
    count = len(observed.values)
    return _LinearMap([observed.output], np.zeros(count), np.ones((1, count)), np.zeros(count))


def _principal_components(
    name: str, values: np.ndarray, coarse: np.ndarray | None = None
) -> _LinearMap:
    """The leading components of a series, from its `values` (runs, observations).

    The `coarse` runs add the shapes that a few fine ones cannot show.
    """
    shapes = values[:0] if coarse is None else coarse - coarse.mean(axis=0)
    # They get the same sum of squares as the fine runs, whatever their unit and their number.
    shapes = shapes * np.linalg.norm(values - values.mean(axis=0)) / (np.linalg.norm(shapes) or 1)

    def axes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        _, singular, loadings = np.linalg.svd(
            np.vstack([rows - rows.mean(axis=0), shapes]), full_matrices=False
        )
        return rows.mean(axis=0), singular**2, loadings

    offset, variances, loadings = axes(values)
    needed = (variances[::-1].cumsum() > VARIANCE_LEFT * variances.sum()).sum()
    count = max(1, min(needed, MAX_COMPONENTS, max(len(values), len(shapes)) // RUNS_PER_COMPONENT))
    # What the components miss is measured on runs that did not shape them.
    missed = np.empty_like(values)
    for held, others in deal_folds(np.arange(len(values))):
        centre, _, kept = axes(values[others])
        centred, kept = values[held] - centre, kept[:count]
        missed[held] = centred - centred @ kept.T @ kept
    names = [f"{name} component {i + 1}" for i in range(count)]
    return _LinearMap(names, offset, loadings[:count], (missed**2).mean(axis=0))
