"""From the fits to each table of runs, to one validated surrogate of the fine model.

Each fine run is validated as a new point would be predicted: without itself, and without the coarse
run at the same point, its twin.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import theilslopes

from overbank.config.outputs import Output
from overbank.surrogates.atoms import Atoms, find_atoms, plateaus
from overbank.surrogates.fidelity.blends import BlendFit
from overbank.surrogates.fidelity.comparisons import find_shores, fit_blends, without_own_noise
from overbank.surrogates.fidelity.levels import (
    NO_TWIN,
    Level,
    coarse_outputs,
    fit_coarse_level,
    level_of,
    twins_of,
)
from overbank.surrogates.fidelity.predictor import FusedPredictor
from overbank.surrogates.fidelity.regimes import (
    LabelModel,
    better,
    by_coarse_runs,
    by_fine_runs,
    joined,
)
from overbank.surrogates.fidelity.shifts import Crossings
from overbank.surrogates.fidelity.sources import ITS_OWN, Source, matching_states
from overbank.surrogates.fit import Fit, Training, TrainingKind
from overbank.surrogates.pipeline import with_states
from overbank.surrogates.predictor import mixture_moments
from overbank.surrogates.regimes.classifier import Regimes
from overbank.surrogates.regimes.discontinuities import student_log_density
from overbank.surrogates.regimes.floors import FILM
from overbank.surrogates.runs import LeftOut
from overbank.surrogates.validation import brier_skill, error_correlation, scores

# Two judgements, for `_sides_of_jump`.
OTHER_SIDE = 0.02  # added to each side's probability, since the two boundaries may lie apart
LEAST_ERROR = 0.01  # in standard deviations of an output
MEDIAN_TO_SD = 1.48  # of normal errors, from the median of their sizes


@dataclass(frozen=True)
class CoarseRuns:
    """The inputs of the good coarse runs, their outputs, and the inputs of any that failed."""

    x: np.ndarray
    table: Any
    failed: np.ndarray | None = None


def fit_with_coarse(
    training: Training,
    outputs: Mapping[str, Output],
    coarse: CoarseRuns | None,
    kind: TrainingKind = "auto",
    seed: int = 0,
    tell: Callable[[str], None] = lambda done: None,
) -> Fit:
    """The validated surrogate of the runs in `training`, helped by any `coarse` ones."""
    if coarse is None or not coarse_outputs(outputs, coarse.table):
        return training.fit(tell)
    fine = level_of(training, tell)
    cheap = fit_coarse_level(coarse.x, coarse.table, outputs, training.space, kind, seed, tell)
    return fuse(fine, cheap, coarse.failed)


def fuse(fine: Level, coarse: Level, failed: np.ndarray | None = None) -> Fit:
    """The surrogate of the fine model. If the coarse runs add nothing, it is that of `fine`.

    `failed` has the inputs of any coarse runs that failed.
    """
    x, y, alone = fine.x, fine.training.runs.y, fine.surrogate
    twins = twins_of(coarse.surrogate.space.unit(x), coarse.training.runs.unit)

    models, found = _label_models(fine, coarse, twins)
    boundaries, chances = joined(list(models.values()))
    labels = {name: model.labels for name, model in models.items()}
    codes = np.array([[labels[n].index(label) for label in found[n]] for n in labels], int)
    codes = codes.reshape(len(labels), len(x)).T
    at_coarse_runs = boundaries.decide(alone, coarse.surrogate, coarse.x)
    regimes, typical = _states(labels, codes, at_coarse_runs)
    states = regimes.states[regimes.index(codes)]
    sources = [
        Source(
            replace(level.surrogate, left_out=None),
            matching_states(level.surrogate.predictor.regimes, typical),
        )
        for level in (fine, coarse)
    ]
    if "" in alone.predictor.regimes.labels:
        sources[0] = replace(sources[0], states=_own_sides(fine, states, regimes.state_count))
    shores = find_shores(fine, coarse)
    sources[1] = replace(sources[1], uncut=list(shores))
    fits = fit_blends(fine, coarse, sources, twins, states, regimes.states[at_coarse_runs], shores)
    if not any(fits) and ("" in labels or not any(boundaries.from_coarse)):
        return fine.fit

    blends = [each.blend if each else None for each in fits]
    bounds = fine.training.pipeline.bounds
    quiet = [n for n, each in zip(alone.outputs, blends, strict=True) if each and each.quiet < 1]
    failed = x[:0] if failed is None else failed
    predictor = FusedPredictor(
        regimes,
        boundaries,
        sources[0],
        without_own_noise(sources[1], quiet),
        blends,
        bounds,
        np.ones(len(fits)),
        coarse.x,
        failed,
    )
    chances = np.ones((len(x), 1)) if chances is None else chances
    predictions = {m: _left_out(fine, fits, regimes, chances, m) for m in fine.fit.predictions}
    q2 = {
        name: scores(y[:, k], predictions["kfold"][0][:, k])["q2"]
        for k, name in enumerate(alone.outputs)
    } | {
        name: brier_skill(found[name][:, None] == np.array(each.labels), each.chances)
        for name, each in models.items()
        if name
    }
    atoms, outcomes = _outcomes(fine, coarse, fits, states)
    assert alone.left_out is not None
    space = coarse.surrogate.space
    surrogate = replace(
        alone,
        space=replace(alone.space, scales=space.scales),
        predictor=predictor,
        error_correlation=_error_correlation(predictor, fits, coarse.training.runs.unit),
        description=_describe(predictor, len(x), len(coarse.x)),
        q2=q2,
        atoms=atoms,
        left_out=LeftOut(space.unit(x), alone.left_out.simulated, outcomes),
    )
    by_row = {m: fine.training.by_row(surrogate, *each) for m, each in predictions.items()}
    # `validation` stays that of the fine runs alone.
    return replace(fine.fit, surrogate=surrogate, predictions=by_row)


def _label_models(
    fine: Level, coarse: Level, twins: np.ndarray
) -> tuple[dict[str, LabelModel], dict[str, np.ndarray]]:
    """The better classifier of each regime output, and the label that it has in each fine run."""
    cheap = coarse.surrogate
    unit = cheap.space.unit(fine.x)
    augmented = cheap.ordinary_predictor.augmented(unit)

    def by_coarse(name: str, found: np.ndarray) -> LabelModel | None:
        twin_margins = np.where(twins == NO_TWIN, np.nan, coarse.margins(name)[twins])
        runs = Crossings(unit, augmented, found, fine.margins(name), twin_margins)
        return by_coarse_runs(name, cheap, coarse.training.runs.unit, runs, found)

    found = {name: fine.labels(name) for name in fine.surrogate.labels}
    if not found and "" in cheap.predictor.regimes.labels:
        found = {"": _sides_of_jump(fine, coarse)}
    models = {}
    for name, labels in found.items():
        own = (
            by_fine_runs(name, fine.surrogate, fine.fit.validation.probabilities) if name else None
        )
        best = better(own, by_coarse(name, labels), labels)
        assert best is not None
        models[name] = best
    return models, found


def _sides_of_jump(fine: Level, coarse: Level) -> np.ndarray:
    """The side of the coarse model's undeclared jump that explains each fine run best.

    The runs start on the coarse model's sides, unless dry ground rules those out. A straight line
    from coarse to fine values is fitted to each output, and the runs are moved to the side that it
    and the boundary make likelier.
    """
    cheap, x = coarse.surrogate, fine.x
    chances, means, _ = cheap.predict_regimes(x)
    columns = [fine.surrogate.outputs.index(name) for name in cheap.outputs]
    y, bounds = fine.training.runs.y[:, columns], fine.training.pipeline.bounds[:, columns]
    objections = _objections(y, bounds, coarse)
    prior = np.where(objections > objections.min(axis=0), -np.inf, np.log(chances.T + OTHER_SIDE))
    sides, own = prior.argmax(axis=0), np.arange(len(x))
    for _ in range(2):
        likelihood = prior.copy()
        for values, sheets in zip(y.T, np.moveaxis(means, 2, 0), strict=True):
            if np.ptp(values) and np.ptp(sheets[sides, own]):
                with np.errstate(invalid="ignore"):  # ties spoil only the slope's own interval
                    line = theilslopes(values, sheets[sides, own], method="joint")
                errors = (line.intercept + line.slope * sheets - values) / values.std()
                typical = MEDIAN_TO_SD * np.median(np.abs(errors[sides, own])) + LEAST_ERROR
                likelihood += student_log_density(errors, np.asarray(typical))
        sides = likelihood.argmax(axis=0)
    return cheap.labels_of("")[sides]


def _objections(y: np.ndarray, bounds: np.ndarray, coarse: Level) -> np.ndarray:
    """For each side and each fine run, how many of its outputs `y` cannot be on that side.

    Where all the coarse runs of some side rest on a level, such as dry ground, a run is on that
    level or off it only on the sides where some coarse run is.
    """
    in_side = coarse.surrogate.labels_of("")[:, None] == coarse.labels("")
    found = np.zeros((len(in_side), len(y)), int)
    for fine, theirs, limits in zip(y.T, coarse.training.runs.y.T, bounds.T, strict=True):
        for level, _ in plateaus(theirs):
            is_on, was_on = (np.abs(v - level) <= FILM * theirs.std() for v in (fine, theirs))
            may_be_on, may_be_off = in_side @ was_on, in_side @ ~was_on
            if (may_be_on & ~may_be_off).any() and (is_on.any() or level in limits):
                found += ~np.where(is_on, may_be_on[:, None], may_be_off[:, None])
    return found


def _own_sides(fine: Level, states: np.ndarray, count: int) -> np.ndarray:
    """For each state, the side of the fine runs' own jump on which all its runs are, or ITS_OWN.

    The sides of an undeclared jump have names that mean nothing, and cannot be matched by those.
    """
    own = with_states(fine.surrogate.ordinary_predictor, fine.training.runs).states
    found = (np.unique(own[states == state]) for state in range(count))
    return np.array([sides[0] if len(sides) == 1 else ITS_OWN for sides in found])


def _states(
    labels: dict[str, list[str]], codes: np.ndarray, at_coarse_runs: np.ndarray
) -> tuple[Regimes, list[dict[str, str]]]:
    """The fine model's regimes, and the commonest combination of labels in each state."""
    every = Regimes(labels, np.empty(0, int)).codes
    seen = np.vstack([codes, every[at_coarse_runs]])
    # Every combination counts once more, so that a rare regime has a state if there is room.
    regimes = Regimes.seen_in(labels, np.vstack([seen, every]))
    counts = np.bincount(regimes.index(seen), minlength=len(every)) + 1
    typical = []
    for state in range(regimes.state_count):
        commonest = every[np.argmax(counts * (regimes.states == state))]
        typical.append({name: labels[name][k] for name, k in zip(labels, commonest, strict=True)})
    return regimes, typical


def _left_out(
    fine: Level, fits: list[BlendFit | None], regimes: Regimes, chances: np.ndarray, method: str
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the deviation at each fine run, left out: (runs, outputs)."""
    alone = fine.fit.validation
    means, sds = alone.means[method].copy(), alone.sds[method].copy()
    for k, fit in enumerate(fits):
        if fit:
            corrected = fit.corrected[method][..., None]
            mean, sd = mixture_moments(regimes, chances, corrected, fit.sds[None, :, None])
            means[:, k] += fit.trust * (mean[:, 0] - means[:, k])
            sds[:, k] += fit.trust * (sd[:, 0] - sds[:, k])
    return means.clip(*fine.training.pipeline.bounds), sds


def _outcomes(
    fine: Level, coarse: Level, fits: list[BlendFit | None], states: np.ndarray
) -> tuple[list[Atoms | None], np.ndarray]:
    """The atoms of each output, and the outcome of each fine run, left out, within its regime."""
    alone, cheap, bounds = fine.surrogate, coarse.surrogate, fine.training.pipeline.bounds
    assert alone.left_out is not None
    atoms, outcomes = list(alone.atoms), alone.left_out.outcomes.copy()
    for k, fit in enumerate(fits):
        if not fit:
            continue
        y = alone.left_out.simulated[:, k]
        own = y - fine.fit.validation.errors[:, k]
        own += fit.trust * (fit.corrected["loo"][states, np.arange(len(y))] - own)
        own = own.clip(*bounds[:, k])
        found = cheap.atoms[cheap.outputs.index(alone.outputs[k])]
        # The many coarse runs place an atom better than the fine ones, if those bear it out.
        if not (found and (np.allclose(found(y), y) if found.step else fit.blend.levels.size)):
            resting = np.append(fit.blend.levels, fit.blend.shore.limits)
            found = find_atoms(y, own, bounds[:, k], resting)
        atoms[k], outcomes[:, k] = found, found(own) if found else own
    return atoms, outcomes


def _error_correlation(
    predictor: FusedPredictor, fits: list[BlendFit | None], unit: np.ndarray
) -> np.ndarray:
    """The correlation of each of the errors' three parts, weighted by their typical sizes."""
    fine, coarse = predictor.surrogates
    sizes = np.sqrt(np.mean(predictor.error_parts(unit[:256])[1] ** 2, axis=(1, 2))) + 1e-150
    sizes /= np.linalg.norm(sizes, axis=0)
    of_coarse, of_gaps = np.eye(len(fits)), np.eye(len(fits))
    if predictor.blended:
        here, there, blends = map(list, zip(*predictor.blended, strict=True))
        signs = np.array([np.copysign(1, blend.slope) for blend in blends])
        between = coarse.error_correlation[np.ix_(there, there)]
        of_coarse[np.ix_(here, here)] = between * np.outer(signs, signs)
        residuals = np.column_stack([fit.residuals for fit in fits if fit])
        of_gaps[np.ix_(here, here)] = error_correlation(residuals)
    parts = fine.error_correlation, of_coarse, of_gaps
    return np.sum([np.outer(s, s) * part for s, part in zip(sizes, parts, strict=True)], axis=0)


def _describe(predictor: FusedPredictor, fine_runs: int, coarse_runs: int) -> str:
    """The sentences in which the report says what was fitted."""
    fine, coarse = predictor.surrogates
    sentences = [f"From {fine_runs:,} fine and {coarse_runs:,} coarse runs."]
    if unused := [n for n, blend in zip(fine.outputs, predictor.blends, strict=True) if not blend]:
        named = ", ".join(unused) if len(unused) < 7 else f"{len(unused)} outputs"
        sentences.append(f"The coarse runs are not used for {named}.")
    sentences.append(f"The coarse runs, which the fine ones correct: {coarse.description}")
    if any(map(predictor.needs_fine, range(predictor.regimes.state_count))):
        sentences.append(f"The fine runs alone: {fine.description}")
    return " ".join(sentences)
