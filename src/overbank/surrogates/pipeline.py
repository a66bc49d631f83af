"""The fitting pipeline: every choice that is made from the runs.

They are in one place so that cross-validation can repeat them all, and is not flattered by any.

    1. List the regimes that the runs have reached.
    2. Choose a form for each group of outputs, and krige it within each regime.
    3. If no regime output is declared, look for a jump. If there is one, do step 2 again with its
       two sides as regimes.
    4. Look likewise for outputs that leap from a floor, such as dry ground. A tail design does
       so even beside declared regimes, and the sides then make one more regime output.
    5. For a tail design with no such leap, look for smooth pieces that meet at kinks or jumps.
    6. Fit the boundaries between regimes, helped by the kriged outputs.
"""

from dataclasses import dataclass, replace

import numpy as np

from overbank.surrogates.output_groups import GroupPosterior
from overbank.surrogates.predictor import Predictor
from overbank.surrogates.regimes.classifier import (
    MOST_STATES,
    RegimeClassifier,
    Regimes,
    fit_classifier,
)
from overbank.surrogates.regimes.discontinuities import EVIDENCE, find_jump, student_log_density
from overbank.surrogates.regimes.floors import off_the_floor
from overbank.surrogates.regimes.pieces import GAIN_PER_RUN, MOST_RUNS, find_pieces, needed_gain
from overbank.surrogates.runs import SEARCH_RUNS, Runs
from overbank.surrogates.selection.search import (
    FULL_MENU,
    PIECE_CANDIDATES,
    Menu,
    choose_forms,
    find_limits,
    plain_forms,
)

# No jump is sought in an output with less than this share of its variance unexplained (a
# judgement).
SMOOTH_ENOUGH = 1e-4
# The labels of a jump that was found in the runs, as if of a regime output with a blank name.
UNNAMED_JUMP = {"": ["one side", "other side"]}
MOST_FLOORS = 3  # outputs whose leap is tried; three can make as many regimes as are kriged apart


@dataclass(frozen=True)
class Pipeline:
    """What a fit knows before it sees the runs."""

    labels: dict[str, list[str]]  # of each regime output
    bounds: np.ndarray  # (low and high, outputs)
    plain: bool  # for `surrogate: kriging`: one fixed form, which ignores the regimes
    seeks_pieces: bool = False
    menu: Menu = FULL_MENU

    def fit(self, runs: Runs) -> Predictor:
        regimes = Regimes.seen_in(self.labels, runs.labels)
        if self.plain or not runs.y.size:
            regimes = replace(regimes, states=np.zeros_like(regimes.states))
        smooth = self._regress(runs, regimes)
        sides = None if self.plain or self.labels else _hidden_sides(smooth, runs)
        if sides is not None:
            runs = _labelled(runs, sides)
            smooth = self._regress(runs, Regimes.seen_in(UNNAMED_JUMP, runs.labels))
        seeks_floors = not self.plain and (self.seeks_pieces or not self.labels)
        if seeks_floors and (split := self._split_at_floors(smooth, runs)):
            smooth, runs = split
        elif self.seeks_pieces and not self.labels and (pieced := self._in_pieces(smooth, runs)):
            return pieced
        classifier = fit_classifier(runs, smooth.augmented(runs.unit), smooth.regimes.counts)
        return replace(smooth, classifier=classifier)

    def _split_at_floors(self, whole: Predictor, runs: Runs) -> tuple[Predictor, Runs] | None:
        """Step 4: the predictor and the runs with their new labels, if any output leaps."""
        leaps = {k: off for k, y in enumerate(runs.y.T) if (off := off_the_floor(y)) is not None}
        if not leaps or not whole.groups:
            return None
        misfit = np.mean((_left_out(whole, runs)[0] - runs.y) ** 2, axis=0)
        found, tries, declared = None, 0, len(self.labels)
        for column in sorted(leaps, key=lambda k: -misfit[k] / runs.y[:, k].var()):
            off, before = leaps[column], whole.regimes.index(runs.labels)
            if not len(np.unique(before)) < len(np.unique(2 * before + off)) <= MOST_STATES:
                continue
            if (tries := tries + 1) > MOST_FLOORS:
                break
            sides = runs.labels[:, declared:].sum(axis=1)  # all 0 until a jump is found
            parts = np.unique(2 * sides + off, return_inverse=True)[1]
            labelled = _labelled(runs, parts, declared)
            labels = self.labels | (UNNAMED_JUMP if parts.max() == 1 else _piece_labels(parts))
            split = self._regress(labelled, Regimes.seen_in(labels, labelled.labels))
            gains = _left_out_density(split, labelled, column)
            gains -= _left_out_density(whole, runs, column)
            # Runs on the floor are left out: any split at all would predict them exactly.
            if gains[off].sum() > EVIDENCE + GAIN_PER_RUN * off.sum():
                found = whole, runs = split, labelled
        return found

    def _in_pieces(self, whole: Predictor, runs: Runs) -> Predictor | None:
        """Steps 5 and 6, if the output that `whole` explains worst is far better for its pieces."""
        if len(runs) > MOST_RUNS or (worst := _worst_explained(whole, runs)) is None:
            return None
        column, to_beat = worst[0], _left_out_density(whole, runs, worst[0])
        if (pieces := find_pieces(runs.unit, runs.y[:, column], to_beat)) is None:
            return None
        runs, labels = _labelled(runs, pieces), _piece_labels(pieces)
        menu = replace(self.menu, by_regime=PIECE_CANDIDATES, noisy=[])
        pieced = replace(self, menu=menu)._regress(runs, Regimes.seen_in(labels, runs.labels))
        if np.sum(_left_out_density(pieced, runs, column) - to_beat) < needed_gain(pieces):
            return None
        regimes = pieced.regimes
        values = pieced.predict(runs.unit)[1]
        classifier = fit_classifier(
            runs, pieced.augmented(runs.unit), regimes.counts, values[regimes.states, :, column]
        )
        return replace(pieced, classifier=classifier)

    def _regress(self, runs: Runs, regimes: Regimes) -> Predictor:
        """Step 2: a predictor of the outputs in each regime, with no boundaries yet."""
        runs = replace(runs, states=regimes.states[regimes.index(runs.labels)])
        if self.plain:
            limits = self.bounds[:, None]
            forms = plain_forms(runs, limits)
        else:
            limits = find_limits(runs, self.bounds, regimes.state_count)
            forms = choose_forms(runs, limits, self.menu)
            forms.sort(key=lambda form: -len(form.columns))
        groups = [GroupPosterior(form, runs).group() for form in forms]
        return Predictor(regimes, RegimeClassifier([], []), groups, runs.y[0].clip(*limits))


def with_states(predictor: Predictor, runs: Runs) -> Runs:
    """The runs with their states. At an unnamed jump, each is on the side that explains it."""
    regimes = predictor.regimes
    if "" in regimes.labels:
        runs = _labelled(runs, _likelier_side(predictor, runs), len(regimes.labels) - 1)
    return replace(runs, states=regimes.states[regimes.index(runs.labels)])


def _labelled(runs: Runs, sides: np.ndarray, declared: int = 0) -> Runs:
    """The runs, with the sides of an unnamed jump after the labels of so many regime outputs."""
    labels = np.column_stack([runs.labels[:, :declared], sides])
    margins = np.column_stack([runs.margins[:, :declared], np.full(len(runs), np.nan)])
    return replace(runs, labels=labels, margins=margins)


def _piece_labels(pieces: np.ndarray) -> dict[str, list[str]]:
    return {"": [f"piece {k + 1}" for k in np.unique(pieces)]}


def _likelier_side(predictor: Predictor, runs: Runs) -> np.ndarray:
    """For each run, the side of an unnamed jump that is more probable, given its outputs."""
    chances, means, sds = predictor.predict(runs.unit)
    spread = runs.y.std(axis=0) + 1e-150
    density = student_log_density((means - runs.y) / spread, sds / spread).sum(axis=2)
    codes = predictor.regimes.codes
    is_possible = (codes[:, None, :-1] == runs.labels[:, : codes.shape[1] - 1]).all(axis=2)
    likelihood = density[predictor.regimes.states] + np.log(chances.T + 1e-3)
    return codes[np.where(is_possible, likelihood, -np.inf).argmax(axis=0), -1]


def _left_out(predictor: Predictor, runs: Runs) -> tuple[np.ndarray, np.ndarray]:
    """Each run as the others predict it in its own regime: means and deviations (runs, outputs)."""
    regimes, rows = predictor.regimes, np.arange(len(runs))
    runs = replace(runs, states=regimes.states[regimes.index(runs.labels)])
    means, sds = predictor.blank(len(runs))
    for form in (group.form for group in predictor.groups):
        found = form.moments(*GroupPosterior(form, runs).leave_one_out(rows))
        means[..., form.columns], sds[..., form.columns] = found
    return means[runs.states, rows], sds[runs.states, rows]


def _left_out_density(predictor: Predictor, runs: Runs, column: int) -> np.ndarray:
    """The log-density of each run's value of one output, standardised, given the other runs."""
    y, mean, sd = (array[:, column] for array in (runs.y, *_left_out(predictor, runs)))
    return student_log_density((mean - y) / y.std(), sd / y.std())


def _worst_explained(predictor: Predictor, runs: Runs) -> tuple[int, np.ndarray, np.ndarray] | None:
    """That output, with its left-out means and deviations; None if all are smooth enough."""
    if not predictor.groups:
        return None
    means, sds = _left_out(predictor, runs)
    variances = np.where(np.ptp(runs.y, axis=0) > 0, runs.y.var(axis=0), np.inf)
    unexplained = np.mean((means - runs.y) ** 2, axis=0) / variances
    column = int(unexplained.argmax())
    return (
        (column, means[:, column], sds[:, column]) if unexplained[column] > SMOOTH_ENOUGH else None
    )


def _hidden_sides(smooth: Predictor, runs: Runs) -> np.ndarray | None:
    """Step 3: each run's side of a jump in the output that is explained worst, or None."""
    few = runs.take(np.arange(min(len(runs), SEARCH_RUNS)))
    if (worst := _worst_explained(smooth, few)) is None:
        return None
    column, mean, sd = worst
    sides = find_jump(few.unit, few.y[:, column], mean, sd)
    if sides is None or len(few) == len(runs):
        return sides
    # The search saw only some runs. A surrogate of those places the others.
    unbounded = np.repeat([[-np.inf], [np.inf]], runs.y.shape[1], axis=1)
    return _likelier_side(
        Pipeline(UNNAMED_JUMP, unbounded, plain=False).fit(_labelled(few, sides)), runs
    )
