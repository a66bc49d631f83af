"""Which regime a point falls in.

A regime is a combination of one label of each regime output. The labels of an output are told apart
in stages, from the commonest to the rarest. Stage k separates its label from the rest of those that
remain, by a boundary with the score sₖ (`boundaries.py`). So

    P(label k) = Φ(sₖ) · Πⱼ (1 − Φ(sⱼ)),  over the earlier stages j,

and the last label takes what is left, which makes the probabilities sum to one. The probability of
a regime is the product of those of its labels.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from overbank.storage import stored
from overbank.surrogates.regimes.boundaries import RegimeBoundary, fit_boundary
from overbank.surrogates.regimes.pieces import kink_margin
from overbank.surrogates.runs import Runs

# The most regimes that are kriged apart (a judgement). Each may add a term to the covariance.
MOST_STATES = 8


@stored("Regimes")
@dataclass(frozen=True)
class Regimes:
    """The combinations of the labels of every regime output.

    Outputs are kriged per state: one of the commonest combinations, which also stands for the
    rarer ones that are most like it.
    """

    labels: dict[str, list[str]]
    states: np.ndarray  # the state of each combination

    @classmethod
    def seen_in(cls, labels: dict[str, list[str]], codes: np.ndarray) -> "Regimes":
        """The regimes of runs with these `codes`. A rare one joins the state most like it."""
        every = cls(labels, np.empty(0, int)).codes
        seen, counts = np.unique(codes, axis=0, return_counts=True)
        common = seen[np.argsort(-counts, kind="stable")[:MOST_STATES]] if labels else every
        return cls(labels, (every[:, None] != common).sum(axis=2).argmin(axis=1))

    @property
    def codes(self) -> np.ndarray:
        """The index of each label in each combination: (combinations, regime outputs)."""
        return np.array(list(itertools.product(*map(range, self.counts))), dtype=int)

    @property
    def counts(self) -> list[int]:
        return [len(labels) for labels in self.labels.values()]

    @property
    def state_count(self) -> int:
        return int(self.states.max()) + 1

    def by_state(self, probabilities: np.ndarray) -> np.ndarray:
        """The probabilities (states, points), from those of (points, combinations)."""
        return (probabilities @ np.eye(self.state_count)[self.states]).T

    def index(self, codes: np.ndarray) -> np.ndarray:
        """The combination that each row of `codes` stands for."""
        if not self.labels:
            return np.zeros(len(codes), int)
        return np.ravel_multi_index(tuple(codes.T), self.counts)


@stored("Question", boundary="edge")
@dataclass(frozen=True)
class OneVersusRest:
    """One stage: whether a regime output has this label, given that it has no earlier one."""

    output: int
    label: int
    boundary: RegimeBoundary | None  # none for the last label, which takes what is left


@stored("Classifier", stages="questions")
@dataclass(frozen=True)
class RegimeClassifier:
    """The stages of every regime output, in order."""

    counts: list[int]  # how many labels each regime output has
    stages: list[OneVersusRest]

    @property
    def boundaries(self) -> list[RegimeBoundary]:
        return [stage.boundary for stage in self.stages if stage.boundary]

    def with_boundaries(self, boundaries: Sequence[RegimeBoundary]) -> "RegimeClassifier":
        new = iter(boundaries)
        return replace(
            self, stages=[replace(q, boundary=q.boundary and next(new)) for q in self.stages]
        )

    def probabilities(self, scores: Sequence[np.ndarray], size: int) -> np.ndarray:
        """Probabilities (points, combinations), from the boundaries' scores at `size` points."""
        joint, score = np.ones((size, 1)), iter(scores)
        for output, count in enumerate(self.counts):
            own, left = np.zeros((size, count)), np.ones(size)
            for stage in self._stages_of(output):
                own[:, stage.label] = left * (ndtr(next(score)) if stage.boundary else 1)
                left = left - own[:, stage.label]
            joint = (joint[:, :, None] * own[:, None]).reshape(size, joint.shape[1] * count)
        return joint

    def decide(self, values: Sequence[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
        """The combination at each point, from the sign of each boundary's latent function there."""
        index, value = np.zeros(shape, int), list(values)
        for output in reversed(range(len(self.counts))):
            *earlier, last = self._stages_of(output)
            label: np.ndarray | int = last.label
            for stage in reversed(earlier):
                label = np.where(value.pop() > 0, stage.label, label)
            index += label * math.prod(self.counts[output + 1 :])
        return index

    def training_sets(
        self, runs: Runs
    ) -> Iterator[tuple[RegimeBoundary, np.ndarray, np.ndarray, np.ndarray]]:
        """Each boundary, with the runs that reach its stage, their sides and their margins."""
        for output in range(len(self.counts)):
            rows = np.arange(len(runs))
            for stage in self._stages_of(output):
                inside = runs.labels[rows, output] == stage.label
                if stage.boundary:
                    yield stage.boundary, rows, inside, runs.margins[rows, output]
                rows = rows[~inside]

    def _stages_of(self, output: int) -> list[OneVersusRest]:
        return [stage for stage in self.stages if stage.output == output]


def fit_classifier(
    runs: Runs, augmented: np.ndarray, counts: list[int], pieces: np.ndarray | None = None
) -> RegimeClassifier:
    """Fit every stage. `augmented` holds the runs' inputs, and then their auxiliary features.

    If the labels are `pieces` of an output, that is what each would give: (labels, runs).
    """
    stages = []
    for output in range(len(counts)):
        labels, margin = runs.labels[:, output], runs.margins[:, output]
        found, sizes = np.unique(labels, return_counts=True)
        rows = np.arange(len(runs))
        *earlier, last = found[np.argsort(-sizes, kind="stable")].tolist()
        for label in earlier:
            inside, own = labels[rows] == label, margin[rows]
            if pieces is not None:
                own = kink_margin(pieces[label, rows], pieces[:, rows], inside)
            auxiliary = augmented.shape[1] - runs.unit.shape[1]
            boundary = fit_boundary(augmented[rows], auxiliary, inside, own, pieces is not None)
            stages.append(OneVersusRest(output, label, boundary.pruned()))
            rows = rows[~inside]
        stages.append(OneVersusRest(output, last, None))
    return RegimeClassifier(counts, stages)
