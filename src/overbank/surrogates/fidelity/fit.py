"""From the fits to each table of runs, to one validated surrogate of the fine model.

Each fine run is validated as a new point would be predicted: without itself, and without the coarse
run at the same point, its twin.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.stats import theilslopes

from overbank.config.outputs import Output
from overbank.errors import located
from overbank.surrogates.atoms import Atoms, find_atoms
from overbank.surrogates.fidelity.blends import BlendFit, Comparison, fit_blend
from overbank.surrogates.fidelity.gaps import Pairs
from overbank.surrogates.fidelity.predictor import FusedPredictor
from overbank.surrogates.fidelity.regimes import (
    Telling,
    better,
    joined,
    told_by_coarse,
    told_by_fine,
)
from overbank.surrogates.fidelity.shifts import SAME_POINT, Crossings
from overbank.surrogates.fidelity.sources import (
    RELEVANCE_POINTS,
    Source,
    matching_states,
    relevance,
)
from overbank.surrogates.fit import Fit, Training, TrainingKind
from overbank.surrogates.kriging_surrogate import KrigingSurrogate
from overbank.surrogates.pipeline import with_states
from overbank.surrogates.predictor import mixture_moments
from overbank.surrogates.regimes.classifier import Regimes
from overbank.surrogates.regimes.discontinuities import student_log_density
from overbank.surrogates.runs import LeftOut
from overbank.surrogates.space import Space
from overbank.surrogates.validation import brier_skill, error_correlation, scores

NO_TWIN = -1


@dataclass(frozen=True)
class CoarseRuns:
    """The inputs of the good coarse runs, their outputs, and the inputs of any that failed."""

    x: np.ndarray
    table: Any
    failed: np.ndarray | None = None


@dataclass(frozen=True)
class Level:
    """One model's runs with their ordinary surrogate. Arrays follow the distinct, fitted runs."""

    training: Training
    fit: Fit

    @property
    def surrogate(self) -> KrigingSurrogate:
        return self.fit.surrogate

    @property
    def x(self) -> np.ndarray:
        first_rows = np.unique(self.training.point_of_row, return_index=True)[1]
        return self.training.x[first_rows[self.training.kept]]

    def labels(self, name: str) -> np.ndarray:
        """Each run's label of a regime output or, for a blank name, of a jump found in the runs."""
        predictor, runs = self.surrogate.ordinary_predictor, self.training.runs
        if not name:
            runs = with_states(predictor, runs)
        known = predictor.regimes.labels
        return np.array(known[name])[runs.labels[:, list(known).index(name)]]

    def margins(self, name: str) -> np.ndarray:
        names, runs = list(self.training.pipeline.labels), self.training.runs
        return runs.margins[:, names.index(name)] if name in names else np.full(len(runs), np.nan)


def fit_level(
    x: np.ndarray,
    table: Any,
    outputs: Mapping[str, Output],
    space: Space,
    kind: TrainingKind = "auto",
    seed: int = 0,
    tell: Callable[[str], None] = lambda done: None,
) -> Level:
    training = Training(x, table, outputs, space, kind, seed)
    return Level(training, training.fit(tell))


def fit_coarse_level(
    x: np.ndarray,
    table: Any,
    outputs: Mapping[str, Output],
    space: Space,
    kind: TrainingKind = "auto",
    seed: int = 0,
    tell: Callable[[str], None] = lambda done: None,
) -> Level:
    """As `fit_level`, for those of the fine model's `outputs` that the coarse `table` has."""
    with located("the coarse runs"):
        shared = coarse_outputs(outputs, table)
        return fit_level(x, table, shared, space, kind, seed, lambda done: tell(f"coarse: {done}"))


def fit_with_coarse(
    training: Training,
    outputs: Mapping[str, Output],
    coarse: CoarseRuns | None,
    kind: TrainingKind = "auto",
    seed: int = 0,
    tell: Callable[[str], None] = lambda done: None,
) -> Fit:
    """The validated surrogate of the runs in `training`, helped by any `coarse` ones."""
    fine = Level(training, training.fit(tell))
    if coarse is None or not coarse_outputs(outputs, coarse.table):
        return fine.fit
    cheap = fit_coarse_level(coarse.x, coarse.table, outputs, training.space, kind, seed, tell)
    return fuse(fine, cheap, coarse.failed)


def coarse_outputs(outputs: Mapping[str, Output], table: Any) -> dict[str, Output]:
    """The outputs that have values in the coarse table, without any bound that those break.

    A model in other units, or of the opposite sign, need not keep to the fine model's bounds.
    """
    shared = {}
    for name, output in outputs.items():
        if output.series or name not in table:
            continue
        values = pd.Series(np.asarray(table[name])).replace("", np.nan)
        if values.isna().all():
            continue
        if output.regime:
            shared[name] = output
        else:
            numbers = values.to_numpy(float)
            low = output.min if output.min is not None and numbers.min() >= output.min else None
            high = output.max if output.max is not None and numbers.max() <= output.max else None
            shared[name] = output.model_copy(update={"min": low, "max": high})
    return {n: o for n, o in shared.items() if not o.margin_of or o.margin_of in shared}


def fuse(fine: Level, coarse: Level, failed: np.ndarray | None = None) -> Fit:
    """The surrogate of the fine model. If the coarse runs add nothing, it is that of `fine`.

    `failed` has the inputs of any coarse runs that failed.
    """
    x, y, alone = fine.x, fine.training.runs.y, fine.surrogate
    distances, twins = KDTree(coarse.training.runs.unit).query(coarse.surrogate.space.unit(x))
    twins = np.where(distances < SAME_POINT, twins, NO_TWIN)

    tellings, found = _tell_regimes(fine, coarse, twins)
    boundaries, chances = joined(list(tellings.values()))
    labels = {name: telling.labels for name, telling in tellings.items()}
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
    fits = [
        evidence and fit_blend(evidence)
        for evidence in _comparisons(
            fine, coarse, sources, twins, states, regimes.states[at_coarse_runs]
        )
    ]
    if not any(fits) and ("" in labels or not any(boundaries.from_coarse)):
        return fine.fit

    blends, bounds = [each and each.blend for each in fits], fine.training.pipeline.bounds
    failed = x[:0] if failed is None else failed
    predictor = FusedPredictor(
        regimes,
        boundaries,
        sources[0],
        sources[1],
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
        for name, each in tellings.items()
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
    return replace(fine.fit, surrogate=surrogate, predictions=by_row)


def _tell_regimes(
    fine: Level, coarse: Level, twins: np.ndarray
) -> tuple[dict[str, Telling], dict[str, np.ndarray]]:
    """How each regime output is best told, and the label that it has in each fine run."""
    cheap = coarse.surrogate
    unit = cheap.space.unit(fine.x)
    augmented = cheap.ordinary_predictor.augmented(unit)

    def by_coarse(name: str, found: np.ndarray) -> Telling | None:
        twin_margins = np.where(twins == NO_TWIN, np.nan, coarse.margins(name)[twins])
        runs = Crossings(unit, augmented, found, fine.margins(name), twin_margins)
        return told_by_coarse(name, cheap, coarse.training.runs.unit, runs, found)

    found = {name: fine.labels(name) for name in fine.surrogate.labels}
    if not found and "" in cheap.predictor.regimes.labels:
        found = {"": _sides_of_jump(fine, coarse)}
    tellings = {}
    for name, labels in found.items():
        own = (
            told_by_fine(name, fine.surrogate, fine.fit.validation.probabilities) if name else None
        )
        best = better(own, by_coarse(name, labels), labels)
        assert best is not None
        tellings[name] = best
    return tellings, found


def _sides_of_jump(fine: Level, coarse: Level) -> np.ndarray:
    """The side of the coarse model's undeclared jump that explains each fine run best.

    The runs start on the coarse model's sides. A straight line from coarse to fine values is fitted
    to each output, and the runs are moved to the side that it and the boundary make likelier.
    """
    cheap, x = coarse.surrogate, fine.x
    chances, means, _ = cheap.predict_regimes(x)
    y = fine.training.runs.y[:, [fine.surrogate.outputs.index(name) for name in cheap.outputs]]
    sides, own = chances.argmax(axis=1), np.arange(len(x))
    for _ in range(2):
        likelihood = np.log(chances.T + 0.02)  # the two boundaries may well lie apart
        for values, sheets in zip(y.T, np.moveaxis(means, 2, 0), strict=True):
            if np.ptp(values) and np.ptp(sheets[sides, own]):
                line = theilslopes(values, sheets[sides, own], method="joint")
                errors = (line.intercept + line.slope * sheets - values) / values.std()
                typical = 1.5 * np.median(np.abs(errors[sides, own])) + 0.01
                likelihood += student_log_density(errors, np.asarray(typical))
        sides = likelihood.argmax(axis=0)
    return cheap.labels_of("")[sides]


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


def _comparisons(
    fine: Level,
    coarse: Level,
    sources: list[Source],
    twins: np.ndarray,
    states: np.ndarray,
    coarse_states: np.ndarray,
) -> list[Comparison | None]:
    """For each fine output that the coarse runs have, all that bears on its blend.

    `states` and `coarse_states` are the fine model's, at the fine runs and at the coarse ones.
    """
    alone, source = sources
    cheap, runs, own = coarse.surrogate, coarse.training.runs, (states, np.arange(len(states)))
    predictor = cheap.ordinary_predictor
    means, sds = source.moments(fine.x)
    # A twin in another regime is no guide to the fine run, and the coarse surrogate stands in.
    twin_states = with_states(predictor, runs).states[twins]
    paired = (twins != NO_TWIN) & (
        (source.states[states] == twin_states) | (source.states[states] < 0)
    )
    values = np.where(paired[:, None], runs.y[twins], means[own])
    errors = np.where(paired[:, None], coarse.fit.validation.errors[twins], 0)
    left_out = means - means[own] + values - errors
    twin_sds = np.minimum(coarse.fit.validation.sds["loo"][twins], _typical(coarse))
    deviations = np.where(paired[:, None], twin_sds, sds[own])
    shares = relevance(lambda unit: predictor.respond(unit)[0], runs.unit)
    # Without declared regimes, the fine runs alone have an answer on every side of a jump.
    unseen = (np.bincount(states, minlength=len(source.states)) == 0) & bool(fine.surrogate.labels)
    unit = cheap.space.unit(fine.x)
    some = np.arange(min(len(runs), RELEVANCE_POINTS))
    unaided = (runs.y - coarse.fit.validation.errors)[some]
    alone_there = alone.moments(coarse.x[some])[0][coarse_states[some], some]
    assert fine.surrogate.left_out is not None
    final_errors = fine.surrogate.left_out.simulated - fine.surrogate.left_out.outcomes

    def of_output(column: int, place: int) -> Comparison:
        return Comparison(
            Pairs(unit, states, values[:, place], fine.training.runs.y[:, column]),
            paired,
            left_out[..., place],
            deviations[:, place],
            fine.fit.validation.errors[:, column],
            final_errors[:, column],
            Pairs(runs.unit[some], coarse_states[some], unaided[:, place], alone_there[:, column]),
            runs.y[:, place],
            shares[:, place],
            fine.training.pipeline.bounds[:, column],
            unseen,
        )

    return [
        of_output(column, cheap.outputs.index(name)) if name in cheap.outputs else None
        for column, name in enumerate(fine.surrogate.outputs)
    ]


def _typical(coarse: Level) -> np.ndarray:
    """A cap on the deviation within a regime, where that over all regimes holds a jump."""
    return 2 * np.sqrt(np.mean(coarse.fit.validation.errors**2, axis=0))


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
            found = find_atoms(y, own, bounds[:, k], fit.blend.levels)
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
