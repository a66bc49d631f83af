"""The surrogate of one model's runs, as it answers in the regimes of the fine model.

The two models may disagree on whether a dyke breaches at some point. What the coarse model says of
the fine one there is what it would have given in the fine model's regime. Kriging within each
regime goes on smoothly past the boundary, and so has that answer.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from overbank.storage import stored
from overbank.surrogates.predictor import Predictor, mixture_moments
from overbank.surrogates.regimes.classifier import RegimeClassifier, Regimes
from overbank.surrogates.space import Space, from_scale

if TYPE_CHECKING:
    from overbank.surrogates.kriging_surrogate import KrigingSurrogate

ITS_OWN = -1  # in place of a state: the source has none to match, and goes by its own regimes
# Two judgements, for `relevance`.
RELEVANCE_POINTS = 256
EVEN_SHARE = 0.2  # a gap may vary with an input that the model itself hardly heeds


@stored("Source")
@dataclass(frozen=True)
class Source:
    """Its methods take points `x` in their own units, since each source scales them its own way."""

    surrogate: "KrigingSurrogate"
    states: np.ndarray  # for each state of the fine model, the matching one here, or ITS_OWN
    uncut: list[str] = field(default_factory=list)  # outputs that go on below ground: `shores.py`

    @cached_property
    def predictor(self) -> Predictor:
        predictor = self.surrogate.ordinary_predictor
        if not self.uncut:
            return predictor
        columns = [k for k, name in enumerate(self.surrogate.outputs) if name in self.uncut]
        groups = [replace(g, form=replace(g.form, uncut=columns)) for g in predictor.groups]
        return replace(predictor, groups=groups)

    def unit(self, x: np.ndarray) -> np.ndarray:
        return self.surrogate.space.unit(x)

    def in_state(self, state: int) -> Predictor:
        """The predictor that is everywhere in this state of the fine model."""
        if self.states[state] == ITS_OWN:
            return self.predictor
        return replace(
            self.predictor,
            regimes=Regimes({}, self.states[[state]]),
            classifier=RegimeClassifier([], []),
        )

    def noise(self, x: np.ndarray, state: int, rng: np.random.Generator) -> np.ndarray:
        """A draw of how runs in this state scatter about the response: (points, outputs)."""
        predictor, unit = self.in_state(state), self.unit(x)
        if self.states[state] != ITS_OWN and not any(group.noises for group in predictor.groups):
            return np.zeros((len(x), len(self.surrogate.outputs)))
        drawn = predictor.draw(unit, self.surrogate.error_correlation, rng)[0]
        return drawn - predictor.respond(unit)[0]

    def moments(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Means and deviations: (states of the fine model, points, its own outputs) each."""
        predictor = self.predictor
        if (self.states != ITS_OWN).all():
            _, means, sds = self.in_state(0).predict(self.unit(x))
        else:
            chances, means, sds = predictor.predict(self.unit(x))
            mean, sd = mixture_moments(predictor.regimes, chances, means, sds)
            # The mixture goes last, where ITS_OWN points.
            means, sds = np.vstack([means, mean[None]]), np.vstack([sds, sd[None]])
        return means[self.states], sds[self.states]


def matching_states(source: Regimes, labels: list[dict[str, str]]) -> np.ndarray:
    """The state of `source` for each of these combinations of labels, or ITS_OWN."""

    def match(wanted: dict[str, str]) -> int:
        if not all(wanted.get(name) in known for name, known in source.labels.items()):
            return ITS_OWN
        codes = [known.index(wanted[name]) for name, known in source.labels.items()]
        return int(source.states[source.index(np.array([codes], int))[0]])

    return np.array([match(wanted) for wanted in labels])


def points_of(space: Space, unit: np.ndarray) -> np.ndarray:
    """The inverse of `space.unit`, within the ranges and beyond."""
    columns, start = [], 0
    for name in space.names:
        if (count := len(space.choices.get(name, ()))) > 2:
            columns.append(unit[:, start : start + count].argmax(axis=1))
            start += count
            continue
        position, start = unit[:, start], start + 1
        if abs(scale := space.scales.get(name, 0.0)) >= 1e-9:
            past, growth = position - position.clip(0, 1), np.expm1(scale)
            inside = from_scale(position.clip(0, 1), scale)
            beyond = np.sign(past) * np.expm1(np.abs(past * scale))
            position = inside + beyond * (1 + growth * inside) / abs(growth)
        low, high = space.ranges[name]
        columns.append(low + position * (high - low if high > low else 1))
    return np.column_stack(columns).astype(float)


def relevance(function: Callable[[np.ndarray], np.ndarray], unit: np.ndarray) -> np.ndarray:
    """How much each column of `unit` matters to each column of `function`: (inputs, outputs).

    These are total Sobol' indices over the runs, drawn a little towards equal shares and summing to
    one. A dozen fine runs cannot tell which inputs a gap depends on, and this is the best guess.
    """
    unit = unit[np.random.default_rng(0).permutation(len(unit))[:RELEVANCE_POINTS]]
    values, changes = function(unit), []
    for column in np.eye(unit.shape[1], dtype=bool):
        moved = np.where(column, np.roll(unit, 1, axis=0), unit)
        changes.append(np.mean((function(moved) - values) ** 2, axis=0) + 1e-300)
    return (1 - EVEN_SHARE) * np.divide(changes, np.sum(changes, 0)) + EVEN_SHARE / len(changes)
