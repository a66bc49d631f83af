"""From a table of runs to a validated surrogate.

`Training` puts the table in order: it checks it, averages repeated points, shuffles the runs and
chooses the inputs' scales. Its `fit` then runs the pipeline, cross-validates it, calibrates the
predicted errors, and learns the noise and the atoms.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from overbank.config.designs import Tail
from overbank.config.outputs import Output
from overbank.config.study import Study, SurrogateKind
from overbank.errors import OverbankError
from overbank.surrogates.kriging_surrogate import KrigingSurrogate
from overbank.surrogates.outcomes import Repeats, learn_outcomes
from overbank.surrogates.pipeline import UNNAMED_JUMP, Pipeline, with_states
from overbank.surrogates.predictor import Predictor
from overbank.surrogates.regimes.classifier import Regimes
from overbank.surrogates.runs import Runs
from overbank.surrogates.selection.input_scales import likeliest_scales, scales_of_runs
from overbank.surrogates.space import Space
from overbank.surrogates.subsets import stratified_subset
from overbank.surrogates.validation import (
    Validation,
    brier_skill,
    calibrate_deviations,
    cross_validate,
    error_correlation,
    scores,
)
from overbank.threads import on_one_thread

# The limits that docs/surrogates.md states. The upper ones are judgements of cost: that of kriging
# grows as the cube of the runs, and each label needs a boundary of its own.
FEWEST_RUNS, MOST_RUNS = 3, 3000
MOST_LABELS, MOST_REGIMES = 12, 1024


# As the config's `surrogate`, or "piecewise" for the default one with a search for smooth pieces.
TrainingKind = SurrogateKind | Literal["piecewise"]


def surrogate_kind(study: Study) -> TrainingKind:
    """Pieces serve rare levels, and need the runs that a tail design puts along their edges."""
    is_tail = isinstance(study.design, Tail)
    return "piecewise" if is_tail and study.surrogate == "auto" else study.surrogate


@dataclass(frozen=True)
class Fit:
    """A surrogate, with the predictions by which it was validated."""

    surrogate: KrigingSurrogate
    # By method, `loo` and `kfold`: means and deviations for each row of the table, left out.
    predictions: dict[str, tuple[np.ndarray, np.ndarray]]
    validation: Validation  # of the distinct runs that were fitted, in the order of `Training.runs`


class Training:
    """A table of runs, made ready to fit. `table` has a column for each of `outputs`."""

    def __init__(
        self,
        x: np.ndarray,
        table: Any,
        outputs: Mapping[str, Output],
        space: Space,
        kind: TrainingKind = "auto",
        seed: int = 0,
    ) -> None:
        self.outputs = {
            name: output
            for name, output in outputs.items()
            if not (output.regime or output.margin_of or output.series)
        }
        self.x = np.asarray(x, dtype=float)
        labels, codes, margins = _regime_columns(table, outputs, len(x))
        y = np.column_stack([np.empty((len(x), 0)), *(table[name] for name in self.outputs)])
        if not (np.isfinite(y).all() and np.isfinite(self.x).all()):
            raise OverbankError("the runs hold blank or infinite values. Leave those runs out.")

        # A repeated point tells nothing new, and would predict itself in validation.
        space = replace(space, scales=scales_of_runs(space, self.x))
        unit = space.unit(self.x)
        _, first, self.point_of_row = np.unique(
            unit.round(9), axis=0, return_index=True, return_inverse=True
        )
        if len(first) < FEWEST_RUNS:
            raise OverbankError(
                f"a surrogate needs at least {FEWEST_RUNS} different runs, and there are "
                f"{len(first)}. Raise `runs`; ten per input is a fair start."
            )
        # The mean is taken about the first value, so that equal repeats keep it exactly.
        offsets = np.zeros_like(y[first])
        np.add.at(offsets, self.point_of_row, y - y[first][self.point_of_row])
        each, repeats = y, np.bincount(self.point_of_row)[:, None]
        y = y[first] + offsets / repeats
        scatter = np.zeros_like(y)
        np.add.at(scatter, self.point_of_row, (each - y[self.point_of_row]) ** 2)
        distinct = Runs(unit[first], y, codes[first], margins[first], np.zeros(len(first), int))

        # Shuffled, so that the first runs are a fair sample wherever only some are used.
        order = np.random.default_rng(seed).permutation(len(first))
        kinds = np.unique(distinct.labels[order], axis=0, return_inverse=True)[1]
        self.kept = order[stratified_subset(kinds if labels else np.zeros_like(order), MOST_RUNS)]
        runs, points = distinct.take(self.kept), self.x[first][self.kept]
        self.repeats = Repeats(each[first][self.kept], (scatter / repeats)[self.kept])
        # `surrogate: kriging` takes the inputs as they are, as DiceKriging does.
        scales = {} if kind == "kriging" else likeliest_scales(space, points, runs)
        self.space = replace(space, scales=scales)
        self.runs = replace(runs, unit=self.space.unit(points))

        low = [-np.inf if output.min is None else output.min for output in self.outputs.values()]
        high = [np.inf if output.max is None else output.max for output in self.outputs.values()]
        self.pipeline = Pipeline(
            labels, np.array([low, high], float), kind == "kriging", kind == "piecewise"
        )

    def fit(self, tell: Callable[[str], None] = lambda done: None) -> Fit:
        """Fit and validate the surrogate. `tell` is called with a few words after each step."""
        predictor = self.pipeline.fit(self.runs)
        tell(f"fitted the surrogate to {len(self.runs):,} runs")
        validation = cross_validate(self.pipeline, self.runs, tell)
        seen = with_states(predictor, self.runs)
        predictor = calibrate_deviations(predictor, self.runs, validation)
        predictor, atoms, left_out = learn_outcomes(
            predictor, seen, self.repeats, self.pipeline.bounds
        )
        surrogate = KrigingSurrogate(
            self.space,
            list(self.outputs),
            [output.unit for output in self.outputs.values()],
            predictor,
            error_correlation(validation.residuals),
            self._describe(predictor),
            atoms=atoms,
            left_out=left_out,
        )
        predictions = {
            method: self.by_row(surrogate, validation.means[method], validation.sds[method])
            for method in validation.means
        }
        surrogate = replace(surrogate, q2=self._skill(validation))
        return Fit(surrogate, predictions, validation)

    def by_row(
        self, surrogate: KrigingSurrogate, means: np.ndarray, sds: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Means and deviations for each row of the table, from those for each fitted run."""
        rank = np.zeros(self.point_of_row.max() + 1, int)
        rank[self.kept] = np.arange(len(self.kept))
        mean, sd = means[rank[self.point_of_row]], sds[rank[self.point_of_row]]
        # Rows beyond MOST_RUNS were never fitted, so the surrogate itself predicts them.
        spare = ~np.isin(self.point_of_row, self.kept)
        mean[spare], sd[spare] = surrogate.predict(self.x[spare])
        return mean, sd

    def _skill(self, validation: Validation) -> dict[str, float]:
        """By k-fold: Q² for each numeric output, and Brier's skill score for each regime output."""
        pairs = zip(self.outputs, self.runs.y.T, validation.means["kfold"].T, strict=True)
        q2 = {name: scores(simulated, predicted)["q2"] for name, simulated, predicted in pairs}
        declared = Regimes.seen_in(self.pipeline.labels, self.runs.labels)
        for output, (name, labels) in enumerate(self.pipeline.labels.items()):
            one_hot = np.eye(len(labels))
            actual = one_hot[self.runs.labels[:, output]]
            chance = validation.probabilities @ one_hot[declared.codes[:, output]]
            q2[name] = brier_skill(actual, chance)
        return q2

    def _describe(self, predictor: Predictor) -> str:
        """The sentences in which the report says what was fitted."""
        names: dict[str, list[str]] = {}
        for group in predictor.groups:
            outputs = [list(self.outputs)[column] for column in group.form.columns]
            names.setdefault(group.form.description, []).extend(outputs)
        sentences = [
            f"Kriging of {', '.join(some) if len(some) < 7 else f'{len(some)} outputs'}: {form}."
            for form, some in names.items()
        ]
        if boundaries := predictor.classifier.boundaries:
            found = predictor.regimes.labels.get("", [])
            split = "a jump" if found == UNNAMED_JUMP[""] else f"{len(found)} smooth pieces"
            source = ", ".join(
                name or f"{split} found in the runs" for name in predictor.regimes.labels
            )
            aid = (
                ", located by its margin"
                if self.pipeline.labels and any(boundary.trusted for boundary in boundaries)
                else ""
            )
            sentences.append(f"Regimes from {source}{aid}.")
        if len(self.kept) <= self.point_of_row.max():
            sentences.append(
                f"Fitted to {len(self.kept):,} of the runs; the rest only validate it."
            )
        return " ".join(sentences) or "Every output is constant."


@on_one_thread
def fit_surrogate(
    x: np.ndarray,
    table: Any,
    outputs: Mapping[str, Output],
    ranges: Mapping[str, tuple[float, float]],
    choices: Mapping[str, list[str]] | None = None,
    kind: SurrogateKind = "auto",
    seed: int = 0,
    tell: Callable[[str], None] = lambda done: None,
) -> KrigingSurrogate:
    """A validated surrogate. `x` has one column per input, in the order of their sorted names."""
    space = Space(dict(ranges), dict(choices or {}))
    return Training(x, table, outputs, space, kind, seed).fit(tell).surrogate


def _regime_columns(
    table: Any, outputs: Mapping[str, Output], size: int
) -> tuple[dict[str, list[str]], np.ndarray, np.ndarray]:
    """The regime outputs' labels; then their indices and the margins, (runs, regime outputs)."""
    names = [name for name, output in outputs.items() if output.regime]
    labels, codes = {}, np.zeros((size, len(names)), int)
    margins = np.full(codes.shape, np.nan)
    for place, name in enumerate(names):
        found, codes[:, place] = np.unique(np.asarray(table[name]).astype(str), return_inverse=True)
        if len(found) > MOST_LABELS:
            raise OverbankError(
                f"outputs.{name}: a regime can have {MOST_LABELS} labels, and the runs gave "
                f"{len(found)}. If it is a number, remove `regime: true`."
            )
        labels[name] = found.tolist()
        for other, output in outputs.items():
            if output.margin_of == name and other in table:
                margins[:, place] = table[other]
    if math.prod(map(len, labels.values())) > MOST_REGIMES:
        raise OverbankError(
            f"outputs: the labels of {', '.join(names)} make more than {MOST_REGIMES:,} "
            "combinations. Remove `regime: true` from those that matter least."
        )
    return labels, codes, margins
