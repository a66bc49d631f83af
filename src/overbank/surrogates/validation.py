"""Cross-validation that repeats every choice, and the calibration of errors that follows from it.

Each fold is predicted by a surrogate fitted from scratch without it. Leave-one-out takes that
surrogate's form and length scales, which never saw the run, and gives it all the other runs. Where
runs abound, about half of them choose as well as four fifths do, so the odd folds share the choices
made on the even ones, and the reverse. From the errors e of either method,

    Q² = 1 − mean(e²) / var(y).

Kriging's own standard deviation s is right only if its prior is. So s is multiplied by an
inflation, which starts from the cross-validation estimate of Bachoc (2013), over the leave-one-out
errors of each state:

    inflation² = mean((e / s)²).

`calibrate_deviations` then raises it wherever other checks ask for more. It is never under one.

References
----------
Bachoc, F. (2013). Cross validation and maximum likelihood estimations of hyper-parameters of
    Gaussian processes with model misspecification. Computational Statistics and Data Analysis 66,
    55-69.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_ndtr, ndtri

from overbank.surrogates.output_groups import GroupPosterior, OutputGroup
from overbank.surrogates.pipeline import Pipeline, with_states
from overbank.surrogates.predictor import Predictor, mixture_moments
from overbank.surrogates.regimes.boundaries import LEAST_LOG_PROBABILITY
from overbank.surrogates.runs import REFINE_RUNS, SEARCH_RUNS, Runs
from overbank.surrogates.selection.trials import EXACT
from overbank.surrogates.space import grid_columns
from overbank.surrogates.subsets import deal_folds

# All these are judgements. benchmarks/surrogate_functions.py measures the coverage that they give.
AMPLE_RUNS = 30  # for each input: with as many, and REFINE_RUNS in all, folds share their choices
LINES, MOST_LINES = 6, 25  # how many lines of a grid are left out, and the most that make one
PRIOR_RUNS = 10  # a regime with fewer runs than this is calibrated mostly as the others are
OVERALL_PRIOR_RUNS = 2  # kriging's own deviations count as this many runs that bear them out
LARGEST_RESIDUAL = 10  # in deviations, so that one wild error cannot decide
MOST_OPTIMISM = 9  # the largest ratio of the folds' errors to the final form's that is heeded
MOST_SHORTFALL = 3  # a larger one comes from a few folds whose form failed, not from the final one
# The inflations that a boundary may have. Few runs lie near one, so a log-normal prior with this
# standard deviation holds the inflation near 1.
BOUNDARY_INFLATIONS, BOUNDARY_PRIOR_SD = np.geomspace(0.7, 4, 25), 0.4


@dataclass(frozen=True)
class Validation:
    """How each run is predicted without it."""

    means: dict[str, np.ndarray]  # by method: (runs, outputs)
    sds: dict[str, np.ndarray]
    probabilities: np.ndarray  # (runs, combinations of the declared labels), by k-fold
    residuals: np.ndarray  # (runs, outputs): errors in deviations, in the run's regime; or NaN
    errors: np.ndarray  # the same, in the outputs' units
    boundary_scores: np.ndarray  # of all boundaries; positive where the answer was right


def cross_validate(pipeline: Pipeline, runs: Runs, tell: Callable[[str], None]) -> Validation:
    """Predict each run by k-fold and by leave-one-out. `tell` is called after each fold."""
    by_regime = np.lexsort([np.arange(len(runs)), *runs.labels.T])
    folds = [(np.sort(rows), others) for rows, others in deal_folds(by_regime)]
    means = {method: np.empty_like(runs.y) for method in ("loo", "kfold")}
    sds = {method: np.empty_like(runs.y) for method in means}
    residuals, errors, chances, scores = np.empty_like(runs.y), np.empty_like(runs.y), {}, []
    declared = math.prod(map(len, pipeline.labels.values()))
    abound = len(runs) >= max(REFINE_RUNS, AMPLE_RUNS * runs.unit.shape[1])
    for together in [folds[::2], folds[1::2]] if abound else [[fold] for fold in folds]:
        unseen = np.sort(np.concatenate([rows for rows, _ in together]))
        chosen = pipeline.fit(runs.take(np.setdiff1d(by_regime, unseen)))
        seen = with_states(chosen, runs)
        *moments, residuals[unseen], errors[unseen] = _outputs_left_out(chosen, seen, unseen)
        probabilities, answered = _regimes_left_out(chosen, seen, unseen)
        means["loo"][unseen], sds["loo"][unseen] = mixture_moments(
            chosen.regimes, probabilities, *moments
        )
        scores += answered
        for rows, others in together:
            predictor = _given(chosen, seen.take(others)) if abound else chosen
            held_out = predictor.predict(runs.unit[rows])
            means["kfold"][rows], sds["kfold"][rows] = mixture_moments(chosen.regimes, *held_out)
            chances[tuple(rows)] = held_out[0].reshape(len(rows), declared, -1).sum(axis=2)
            tell(f"validated fold {len(chances)} of {len(folds)}")
    probabilities = np.vstack(list(chances.values()))[np.argsort(np.concatenate(list(chances)))]
    return Validation(means, sds, probabilities, residuals, errors, np.concatenate([[], *scores]))


def _given(predictor: Predictor, runs: Runs) -> Predictor:
    """The same forms and length scales, conditioned on other `runs`, which have their states."""
    groups = [GroupPosterior(group.form, runs).group() for group in predictor.groups]
    predictor = replace(predictor, groups=groups)
    augmented = predictor.augmented(runs.unit)
    boundaries = [
        boundary.given(augmented[asked], inside, margin).pruned()
        for boundary, asked, inside, margin in predictor.classifier.training_sets(runs)
    ]
    return replace(predictor, classifier=predictor.classifier.with_boundaries(boundaries))


def calibrate_deviations(predictor: Predictor, runs: Runs, validation: Validation) -> Predictor:
    """The predictor, with its deviations inflated to match the errors that were seen."""
    squares = np.minimum(validation.residuals**2, LARGEST_RESIDUAL**2)
    known, squares = np.isfinite(squares), np.nan_to_num(squares)
    overall = (squares.sum(axis=0) + OVERALL_PRIOR_RUNS) / (known.sum(axis=0) + OVERALL_PRIOR_RUNS)
    seen = with_states(predictor, runs)
    member = np.eye(predictor.regimes.state_count)[seen.states].T
    inflation = np.sqrt((member @ squares + PRIOR_RUNS * overall) / (member @ known + PRIOR_RUNS))
    # It is never narrower than kriging says: runs left out lie among the others, not out in
    # corners.
    inflation = np.maximum(inflation, 1)
    # The final form may claim smaller errors than any fold achieved, by luck or by its extra
    # runs. There is no telling which, so take the geometric mean of the two inflations.
    _, sds, residuals, claimed = _outputs_left_out(predictor, seen, np.arange(len(runs)))
    ratio = np.abs(validation.errors).sum(axis=0) / (np.abs(claimed).sum(axis=0) + 1e-300)
    inflation = np.maximum(inflation, np.sqrt(inflation * ratio.clip(1, MOST_OPTIMISM)))
    sds = sds[seen.states, np.arange(len(runs))] * inflation[seen.states]
    inflation *= _shortfall(validation.errors, np.where(np.isfinite(residuals), sds, 0))
    for group in predictor.groups:
        columns = group.form.columns
        inflation[:, columns] = np.maximum(inflation[:, columns], _between_lines(group, seen))
    groups = [_widened(group, inflation[:, group.form.columns]) for group in predictor.groups]

    factor = _boundary_inflation(validation.boundary_scores)
    boundaries = [
        replace(boundary, inflation=factor) for boundary in predictor.classifier.boundaries
    ]
    return replace(
        predictor, groups=groups, classifier=predictor.classifier.with_boundaries(boundaries)
    )


def _boundary_inflation(scores: np.ndarray) -> float:
    """The posterior mean of f, where a left-out label is right with probability Φ(score / f)."""
    factors = BOUNDARY_INFLATIONS
    fit = log_ndtr(scores / factors[:, None]).clip(LEAST_LOG_PROBABILITY).sum(axis=1)
    weights = np.exp(fit - fit.max() - 0.5 * (np.log(factors) / BOUNDARY_PRIOR_SD) ** 2)
    return float(weights @ factors / weights.sum())


def _shortfall(errors: np.ndarray, sds: np.ndarray) -> np.ndarray:
    """Per output, the further widening that puts nine errors in ten within 1.645 deviations.

    Sums of errors heed only the largest values of a heavy-tailed output. This share heeds all runs
    alike, and holds the final form's own deviations against errors that it had no part in.
    """
    factors = [
        np.quantile(np.abs(error[sd > 0]) / sd[sd > 0], 0.9) / ndtri(0.95) if sd.any() else 1
        for error, sd in zip(errors.T, sds.T, strict=True)
    ]
    return np.clip(factors, 1, MOST_SHORTFALL)


def _between_lines(group: OutputGroup, runs: Runs) -> np.ndarray:
    """Per column, the widening that a grid calls for when a whole line of it is left out.

    A single run left out of a grid is given away by the others on its line. The worst line counts,
    since a model that surprises at one of them may do so anywhere between two.
    """
    form, worst = group.form, np.ones(len(group.form.columns))
    runs = runs.take(form.informative(runs)[:SEARCH_RUNS])
    for column in grid_columns(runs.unit, min(MOST_LINES, len(runs) / 2)):
        levels = np.unique(column)
        for level in np.unique(np.quantile(levels, np.linspace(0, 1, LINES), method="nearest")):
            line, others = runs.take(column == level), runs.take(column != level)
            if len(others) < len(runs) / 2 or not set(line.states) <= set(others.states):
                continue
            kriging = GroupPosterior(form, others).group().kriging
            own = line.states, np.arange(len(line))
            means = form.encode(form.decode(kriging.means(line.unit))[own])
            errors = means - form.encode(line.y[:, form.columns])
            expected = (
                kriging.variances(line.unit)[own].mean() * group.kriging.process_variances
                + EXACT**2
            )
            worst = np.fmax(worst, np.sqrt(np.mean(errors**2, axis=0) / expected))
    return worst


def _widened(group: OutputGroup, inflation: np.ndarray) -> OutputGroup:
    """The nugget is widened only half way, by the square root of the `inflation`.

    Analyses draw it as the model's own noise, which the runs tell better than they tell the
    function, and which does not grow because the folds had fewer runs. Beside a chaos it is
    widened in full, since the polynomials were picked for making it small.
    """
    if group.form.covariance.chaos is not None:
        return replace(group, inflation=inflation)
    kriging = replace(group.kriging, nugget_share=1 / inflation.min(axis=1))
    return OutputGroup(group.form, kriging, inflation)


def error_correlation(residuals: np.ndarray) -> np.ndarray:
    """The correlation between the outputs' standardised errors, taken about zero."""
    residuals = np.nan_to_num(residuals).clip(-LARGEST_RESIDUAL, LARGEST_RESIDUAL)
    product = residuals.T @ residuals + 1e-9 * np.eye(residuals.shape[1])
    return product / np.sqrt(np.outer(np.diag(product), np.diag(product)))


def scores(simulated: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """RMSE, MAE and Q², which a constant output does not have."""
    error = predicted - simulated
    q2 = 1 - np.mean(error**2) / simulated.var() if np.ptp(simulated) else np.nan
    rmse, mae = np.sqrt(np.mean(error**2)), np.mean(np.abs(error))
    return {"rmse": float(rmse), "mae": float(mae), "q2": float(q2)}


def brier_skill(actual: np.ndarray, chances: np.ndarray) -> float:
    """1 − Σ (actual − chance)² / Σ (actual − frequency)², from arrays of (runs, labels).

    `actual` marks each run's label. If that is always the same, there is no score.
    """
    blind = np.sum((actual - actual.mean(axis=0)) ** 2)
    return float(1 - np.sum((actual - chances) ** 2) / blind) if blind else np.nan


def _outputs_left_out(
    predictor: Predictor, runs: Runs, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Leave-one-out at `rows`: means and deviations per state, then residuals and errors.

    A residual is a latent error over its deviation, and is NaN for a run at a limit.
    """
    means, sds = predictor.blank(len(rows))
    residuals, own = np.full(means.shape[1:], np.nan), (runs.states[rows], np.arange(len(rows)))
    for group in predictor.groups:
        form, columns = group.form, group.form.columns
        latent, sd = GroupPosterior(form, runs).leave_one_out(rows)
        means[..., columns], sds[..., columns] = form.moments(latent, sd)
        error = form.encode(runs.y[rows][:, columns]) - latent[own]
        free = (form.sides(runs.take(rows)) == 0) & np.less(*form.limits)[own[0]]
        residuals[:, columns] = np.where(free, error / (sd[own] + 1e-150), np.nan)
    return means, sds, residuals, runs.y[rows] - means[own]


def _regimes_left_out(
    predictor: Predictor, runs: Runs, rows: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Leave-one-out at `rows`: the regimes' probabilities, and each boundary's scores.

    Those are signed so that a right answer is positive.
    """
    augmented, every, answered = predictor.augmented(runs.unit), [], []
    for boundary, asked, inside, margin in predictor.classifier.training_sets(runs):
        boundary = boundary.given(augmented[asked], inside, margin)
        among = np.isin(rows, asked)
        places = np.searchsorted(asked, rows[among])
        score = boundary.score(augmented[rows])
        score[among] = boundary.left_out_score(places)
        every.append(score)
        answered.append(np.where(inside[places], 1, -1) * score[among])
    return predictor.classifier.probabilities(every, len(rows)), answered
