"""How well the runs support conclusions under a law, and the cautions where they do not.

A result is reliable when it has no caution. docs/analysis.md lists the causes and their cures.

A tail design leaves most of a law thinly covered on purpose, and its runs span far more than the
law does. So neither the coverage of the law nor Q² says much of its rare results. Those are judged
by the runs near them: some must pass the level, and their left-out errors must be small beside the
rise in level that halves the probability.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from overbank.analysis.coarse_evidence import CoarseEvidence, coarse_evidence
from overbank.analysis.events import Probability, holds
from overbank.analysis.law_accuracy import PATH_ROWS, Compared, LawAccuracy, law_accuracy
from overbank.analysis.runs import input_array, select_runs
from overbank.analysis.thresholds import Thresholds
from overbank.config.analysis import Event
from overbank.config.designs import Tail
from overbank.config.study import Study
from overbank.design.coverage import gaps, outside_ranges
from overbank.design.joint_coverage import beyond_runs
from overbank.design.reach import impossible_share
from overbank.design.scouting import unreached_labels
from overbank.design.tail_doubt import LEAST_PROBABILITY
from overbank.design.tail_scouts import MOST_UNSEEN, Lookout, ample_runs
from overbank.laws.doubts import inherited_cautions
from overbank.laws.joint import JointLaw
from overbank.surrogates.fidelity.remoteness import (
    MOST_FOR_INDICES,
    MOST_OF_CASES,
    MOST_OF_LAW,
    Remoteness,
    remoteness_of,
)
from overbank.surrogates.protocol import SurrogateModel

# The values below are judgements.
ROWS = 2**14  # points of the law that are set against the runs
MIN_REGIME_SKILL = 0.3  # a Brier skill score, which a sharp boundary keeps well under a like Q²
MAX_UNSUPPORTED = 0.05  # the share of the law that may lie where no good run is, for indices
MAX_OUTSIDE = 0.25  # the share of a tail or an event that may lie outside the runs' ranges
# Where no good run has been, the model may do anything. So the probability of such places may be
# at most this share of that of a tail or an event.
MAX_UNKNOWN = 0.5
# A result is judged by the runs near it from the first of these probabilities in a tail design,
# and then by them alone. In other designs it is from the second, and besides the usual tests.
RARE_IN_TAIL_DESIGN, RARE_IN_ANY_DESIGN = 0.05, 1e-3
MAX_FACTOR = 2  # by which the surrogate's error may change a rare probability


def join_cautions(*cautions: str | bool | np.bool_) -> str:
    """The cautions that apply, each once. One that does not apply is given as False or blank."""
    given = (caution for caution in cautions if isinstance(caution, str) and caution)
    return "; ".join(dict.fromkeys(given))


def never_seen_bound(runs: int, interval: float) -> float:
    """The largest probability p that this many runs could all have missed: about 3 / runs.

    It solves (1 − p)^runs = (1 − interval) / 2.
    """
    return 1 - ((1 - interval) / 2) ** (1 / runs)


def is_loose(low: float, high: float, what: str = "it") -> str:
    """The caution for a probability, or a mean, that lies between these ends."""
    caution = f"the runs do not fix {what} to within a factor of {MAX_FACTOR}"
    return caution if high > MAX_FACTOR**2 * low else ""


@dataclass(frozen=True)
class Evidence:
    """What is known of a study's runs, whatever the law."""

    runs: pd.DataFrame  # the good runs of the design
    left_out: Compared  # the same, each predicted by a surrogate that did not see it
    checks: Compared
    failed: np.ndarray  # the inputs of the failed runs
    # By regime output: what it was in the runs, where some label that it should have is missing.
    unreached: dict[str, str]
    inherited: list[str]  # the cautions of the laws themselves
    missed_peaks: dict[str, int]  # by output: in how many runs
    coarse: CoarseEvidence | None = None  # where the surrogate rests on coarse runs too
    # Wherever there are coarse runs, even dropped ones: the fine runs then do not fill the ranges.
    remoteness: Remoteness | None = None

    def outcomes(self, output: str) -> pd.Series:
        """What each run gave. Coarse runs count, as corrected, if this output trusts them."""
        if self.coarse is None or output not in self.coarse.corrected:
            return self.runs[output]
        return pd.concat([self.runs[output], self.coarse.corrected[output]], ignore_index=True)


def gather_evidence(
    study: Study,
    surrogate: SurrogateModel,
    every_run: pd.DataFrame,
    predictions: pd.DataFrame,
    run_cautions: Counter[tuple[str, str]],
) -> Evidence:
    """From the tables of runs.csv and predictions.csv.

    `run_cautions` counts the good runs of the design that have each output and caution.
    """
    runs, checks = select_runs(every_run), select_runs(every_run, role="check")

    def compared(table: pd.DataFrame, method: str) -> Compared:
        # The predictions follow the order of the runs, for one output after another.
        predicted = predictions.loc[predictions["method"] == method, "predicted"].to_numpy(float)
        return Compared(
            input_array(study, table),
            table[surrogate.outputs].to_numpy(float),
            np.reshape(predicted, (len(surrogate.outputs), len(table))).T,
        )

    coarse = coarse_evidence(study, surrogate, runs)
    unreached = unreached_labels(study, runs, checks)
    if coarse:
        both = {name: [*runs[name], *coarse.corrected.get(name, ())] for name in surrogate.labels}
        unreached = unreached_labels(study, both, checks)
    return Evidence(
        runs,
        compared(runs, "kfold"),
        compared(checks, "check"),
        input_array(study, select_runs(every_run, status="failed")),
        unreached,
        inherited_cautions(study),
        Counter(output for output, _ in run_cautions.elements()),
        coarse,
        remoteness_of(surrogate, bool(study.coarse)),
    )


class Support:
    """How much of one law lies where the runs say nothing, and the cautions that follow."""

    def __init__(
        self, study: Study, surrogate: SurrogateModel, evidence: Evidence, law: JointLaw
    ) -> None:
        min_q2, interval, seed = study.analysis.min_q2, study.analysis.interval, study.seed
        self._surrogate, self._evidence, self._min_q2 = surrogate, evidence, min_q2
        self._interval = interval
        space, succeeded, failed = surrogate.space, evidence.left_out.x, evidence.failed
        self._x = x = law.sample(ROWS, seed)
        self._of_law = cache(self._far_from_law)
        self._of_gap, self._fine_only = "", None
        if coarse := evidence.coarse:
            # The coarse runs cover the law, but only for the outputs that trust them.
            succeeded = np.vstack([succeeded, coarse.x])
            failed = np.vstack([failed, coarse.failed])
            self._of_gap = coarse.caution(surrogate, x[:PATH_ROWS], MAX_UNSUPPORTED)
            if {*surrogate.outputs, *surrogate.labels} - set(coarse.corrected):
                self._fine_only = Support(study, surrogate, replace(evidence, coarse=None), law)
        self.outside, self.outside_by_input = outside_ranges(law, x, space)
        self._is_tail = isinstance(study.design, Tail)
        self._unknown_outside = max(self.outside - impossible_share(study, space.ranges), 0)
        self.gaps = gaps(succeeded, x, law.names, space.choices)
        if coarse:
            self.gaps |= gaps(evidence.left_out.x, x, law.names, space.choices)
        self.accuracy: LawAccuracy = law_accuracy(
            surrogate, x, evidence.left_out, evidence.checks, seed
        )
        self.thresholds = Thresholds(surrogate, x)
        # Failed runs count as tried here, since `near_failed` speaks for them.
        self._study, self._tried = study, np.vstack([succeeded, failed])
        self._unseen: dict[float, float] = {}
        beyond, self._corner = beyond_runs(self._tried, x, law.names)
        self.beyond = float(np.mean(beyond & ~space.outside(x).any(axis=1)))
        self.near_failed = 0.0
        if len(failed):
            # The probability of the points whose nearest run is a failed one.
            runs = KDTree(space.unit(np.vstack([failed, succeeded])))
            self.near_failed = float(np.mean(runs.query(space.unit(x))[1] < len(failed)))
        if coarse and len(evidence.failed):
            # A fine run stands for far more of the law than its coarse neighbours do.
            fine = KDTree(space.unit(np.vstack([evidence.failed, evidence.left_out.x])))
            near = np.mean(fine.query(space.unit(x))[1] < len(evidence.failed))
            self.near_failed = max(self.near_failed, float(near))
        self.unreached = never_seen_bound(len(succeeded), interval) if evidence.unreached else 0.0

    def of_surrogate(self, output: str) -> str:
        """What spoils every result of this output."""
        if other := self._instead(output):
            return other.of_surrogate(output)
        uncovered = self.gaps and f"the runs do not cover the law ({', '.join(self.gaps.values())})"
        unsupported = uncovered or self._of_law(output, MOST_OF_LAW)
        return join_cautions(self._of_runs(output), unsupported, self._inaccuracy(output))

    def of_whole_law(self, output: str) -> str:
        """The cautions of results that rest on all of the law, as indices do."""
        if other := self._instead(output):
            return other.of_whole_law(output)
        return join_cautions(
            self.of_surrogate(output),
            self._of_law(output, MOST_FOR_INDICES) or self._far_variance(output),
            self.outside > MAX_UNSUPPORTED
            and f"{self.outside:.0%} of the law lies outside the runs' ranges",
            self.beyond > MAX_UNSUPPORTED and self._empty_corners(),
            self.near_failed > MAX_UNSUPPORTED and self._failures(),
            # However rare a regime, its jump may hold most of the variance.
            self.unreached > 0 and self._unreached_regimes(),
        )

    def of_level(
        self,
        output: str,
        level: float,
        x: np.ndarray,
        values: np.ndarray,
        weights: np.ndarray,
        above: bool = True,
    ) -> str:
        """The cautions of a return level, from a sample of the law that reaches its tail.

        The points `x` have these `values` of the output, and `weights` in proportion to the
        probability that each stands for. The rare values are `above` the level, or else below it.
        """
        sign = 1 if above else -1
        excess = sign * (values - level)
        mass = weights * (excess >= 0) / weights.sum()
        probability = float(mass.sum())
        outside = mass @ self._surrogate.space.outside(x).any(axis=1) / max(probability, 1e-300)
        runs = self._evidence.outcomes(output).to_numpy(float)
        unreached = np.max(sign * (runs - level)) < -1e-9 * np.abs(runs).max()
        rare = self._is_rare(probability)
        return join_cautions(
            self.of_tail(output, probability, outside, judged_nearby=rare),
            unreached and "no run reached this level",
            self.of_cases(output, probability, x, mass),
            rare and self._errs_nearby(output, x, excess, mass),
        )

    def of_plateau(self, output: str, probability: float, outside: float, left: float) -> str:
        """The cautions of a return level on a plateau, which is `left` with that probability.

        Q² means nothing where an output hardly ever varies. A tail design has sought the end of
        the plateau, and the level's interval shows whether it may be passed.
        """
        return self.of_tail(output, probability, outside, self._is_rare(left))

    def of_mean(self, output: str, nonzero: float, largest: float, low: float, high: float) -> str:
        """The cautions of a mean whose size lies between `low` and `high`.

        The output is other than 0 with the probability `nonzero`, and the last part of its mean
        comes from its `largest` values, which have that probability.
        """
        if not (self._is_tail and self._is_rare(nonzero)):
            return join_cautions(self.of_whole_law(output), self.of_tail(output, largest, 0))
        unsupported = self.of_tail(output, largest, 0, True), self._far_variance(output)
        return join_cautions(*unsupported, is_loose(low, high))

    def of_event(self, event: Event, found: Probability) -> str:
        """The cautions of an event's probability, with the interval that the surrogate gives it."""
        rare, sample = self._is_rare(found.value), found.sample
        cautions = [self.of_tail(event.output, found.value, found.outside, judged_nearby=rare)]
        if found.column is None:
            happened = holds(event, self._surrogate.labels_of(event.output))[sample.regime]
        else:
            happened = holds(event, sample.values[:, found.column])
        cases = sample.weights * (happened == (found.value < 0.5))
        cautions.append(self.of_cases(event.output, found.value, sample.x, cases))
        if rare and found.column is not None and event.equals is None:
            values = sample.values[:, found.column]
            excess = np.abs(values - (event.below if event.above is None else event.above))
            mass = sample.weights * happened
            cautions.append(self._errs_nearby(event.output, sample.x, excess, mass))
        if rare and found.value:
            cautions.append(is_loose(found.low, found.high))
        return join_cautions(*cautions)

    def of_tail(
        self, output: str, probability: float, outside: float, judged_nearby: bool = False
    ) -> str:
        """The cautions of a tail or an event of this probability.

        `outside` is the share of it that lies outside the runs' ranges. If the caller has
        `judged_nearby` runs, a tail design is spared the tests of the whole law.
        """
        if other := self._instead(output):
            return other.of_tail(output, probability, outside, judged_nearby)
        spared = judged_nearby and self._is_tail
        allowed = MAX_UNKNOWN * min(probability, 1 - probability)
        beyond = ""
        if outside > MAX_OUTSIDE:
            beyond = f"{outside:.0%} of its cases lie outside the runs' ranges"
        elif self._unknown_outside > allowed:
            beyond = (
                f"a probability of {self.outside:.2g} lies outside the runs' ranges, where the "
                "model may do anything"
            )
        return join_cautions(
            self._of_runs(output) if spared else self.of_surrogate(output),
            beyond,
            self._unscouted(probability)
            if spared
            else self.beyond > allowed and self._empty_corners(),
            self.near_failed > allowed and self._failures(),
            self.unreached > allowed and self._unreached_regimes(),
        )

    def of_cases(
        self, output: str, probability: float, x: np.ndarray, mass: np.ndarray, flat: bool = False
    ) -> str:
        """The caution if fine runs are far from the points `x` of a tail or an event, by `mass`.

        If the level is that of a `flat` stretch, such as dry ground, these are the rarer points
        that leave it. They matter only if the fine runs could all have missed this `probability`.
        """
        remoteness, runs = self._evidence.remoteness, len(self._evidence.runs)
        missed = never_seen_bound(runs, self._interval)
        if not remoteness or (flat and min(probability, 1 - probability) > missed):
            return ""
        return remoteness.caution(output, x, mass, "its cases", MOST_OF_CASES)

    def unknown(self, probability: float) -> float:
        """The probability of the places without runs that a result this rare cannot ignore."""
        beyond = 0 if self._is_tail and self._is_rare(probability) else self.beyond
        parts = np.array([self._unknown_outside, beyond, self.near_failed, self.unreached])
        return float(parts[parts > MAX_UNKNOWN * min(probability, 1 - probability)].sum())

    def _instead(self, output: str) -> "Support | None":
        """The support of the fine runs alone, for an output that does not trust the coarse ones."""
        coarse = self._evidence.coarse
        return self._fine_only if coarse and output not in coarse.corrected else None

    def _far_from_law(self, output: str, most: float) -> str:
        remoteness = self._evidence.remoteness
        return remoteness.caution(output, self._x, None, "the law", most) if remoteness else ""

    def _far_variance(self, output: str) -> str:
        """A few floods may hold most of the variance, as where a coarse mesh goes unstable."""
        remoteness, surrogate = self._evidence.remoteness, self._surrogate
        if not remoteness or output not in surrogate.outputs:
            return ""
        values = self._responses[:, surrogate.outputs.index(output)]
        squares = (values - values.mean()) ** 2
        return remoteness.caution(output, self._x, squares, "its variance", MOST_OF_CASES)

    @cached_property
    def _responses(self) -> np.ndarray:
        return self._surrogate.respond(self._x)[0]

    def _is_rare(self, probability: float) -> bool:
        return probability < (RARE_IN_TAIL_DESIGN if self._is_tail else RARE_IN_ANY_DESIGN)

    def _of_runs(self, output: str) -> str:
        """What is wrong with the laws or the runs themselves, wherever those lie."""
        missed = self._evidence.missed_peaks.get(output, 0) / len(self._evidence.left_out.x)
        no_peak = missed > MAX_UNSUPPORTED and "too many runs missed the flood's peak"
        return join_cautions(*self._evidence.inherited, no_peak, self._of_gap)

    def _errs_nearby(self, output: str, x: np.ndarray, excess: np.ndarray, mass: np.ndarray) -> str:
        """The points `x` that have a `mass` are beyond a level, by this `excess`."""
        error = self.thresholds.local_error(output, x, mass)
        if MAX_FACTOR * (mass @ (excess >= error)) >= mass.sum():
            return ""
        return (
            f"the runs near this level are mispredicted by {error:.2g}, which would change its "
            f"probability by more than a factor of {MAX_FACTOR}"
        )

    def _inaccuracy(self, output: str) -> str:
        q2 = self._surrogate.q2[output]
        if output in self._surrogate.labels:
            return join_cautions(
                q2 < MIN_REGIME_SKILL and f"the regime is poorly predicted (skill {q2:.2f})"
            )
        column = self._surrogate.outputs.index(output)
        tests = {
            "(Q² {:.2f})": q2,
            "on the checking runs (Q² {:.2f})": self.accuracy.checks[column],
            "where this law lies (Q² {:.2f} on the runs there)": self.accuracy.weighted[column],
            "where this law lies (expected Q² {:.2f})": self.accuracy.expected[column],
        }
        failed = (text.format(value) for text, value in tests.items() if value < self._min_q2)
        return next((f"the surrogate is poor {text}" for text in failed), "")

    def _unscouted(self, probability: float) -> str:
        """A tail design may have spent its runs before its scouts had looked about."""
        study, enough = self._study, ample_runs(self._tried.shape[1])
        if len(self._tried) >= enough:
            return ""
        if probability not in self._unseen:
            lookout = Lookout(study, self._tried, max(probability, LEAST_PROBABILITY), study.seed)
            self._unseen[probability] = lookout.unseen
        if (unseen := self._unseen[probability]) <= MOST_UNSEEN:
            return ""
        return (
            f"no run has tried {unseen:.0%} of the combinations of extreme inputs that could give "
            f"it; {enough} runs would do"
        )

    def _empty_corners(self) -> str:
        return (
            f"{100 * self.beyond:.2g}% of the law lies at combinations of "
            f"{', '.join(self._corner)} beyond every run"
        )

    def _failures(self) -> str:
        return f"{100 * self.near_failed:.2g}% of the law lies where runs failed"

    def _unreached_regimes(self) -> str:
        return (
            f"a regime that no run reached may hold up to {100 * self.unreached:.2g}% of the law "
            f"({', '.join(self._evidence.unreached.values())})"
        )
