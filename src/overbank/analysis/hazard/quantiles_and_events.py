"""The error of the laws, added to the rows of quantiles.csv and events.csv."""

from typing import Any

import numpy as np

from overbank.analysis.events import happens, holds
from overbank.analysis.hazard.law_error import (
    Estimates,
    Floods,
    UnderLaws,
    guess_caution,
    probabilities_with_law_error,
    under_laws,
    with_law_error,
)
from overbank.analysis.hazard.levels import return_levels
from overbank.analysis.hazard.proposal import TailProposal, tail_proposal
from overbank.analysis.support import join_cautions
from overbank.config.study import Study
from overbank.laws.joint import JointLaw
from overbank.laws.plausible import PlausibleLaws
from overbank.surrogates.protocol import SurrogateModel

Rows = list[dict[str, Any]]
# Under a light tail an event is far rarer than under the central law. These are judgements.
RARER, RAREST = 100, 1e-9


def add_law_error(
    study: Study, surrogate: SurrogateModel, law: JointLaw, quantiles: Rows, events: Rows
) -> tuple[Rows, Rows]:
    """The rows are those of the central `law`: by output and then probability, and by event."""
    laws, interval = PlausibleLaws(study, central=law), study.analysis.interval
    if laws.is_certain or not (quantiles or events):
        return (
            [row | {"from_laws": 0.0} for row in quantiles],
            [row | {"from_laws": 0.0, "mean": row["value"]} for row in events],
        )

    def statistic(floods: Floods) -> tuple[np.ndarray, np.ndarray]:
        """The quantiles, then the events, then the events as if the rate were the central one."""
        levels, of_levels = _quantiles(study, floods)
        chances, of_events = _probabilities(study, surrogate, floods)
        return (
            np.concatenate([levels, chances, chances * floods.rate / laws.rate]),
            np.concatenate([of_levels, of_events, of_events]),
        )

    found = under_laws(
        statistic, surrogate, laws, _proposal(study, surrogate, law, events), study.seed
    )
    first, second = len(quantiles), len(quantiles) + len(events)
    of_levels, of_events = found.columns(slice(first)), found.columns(slice(first, second))
    levels = with_law_error(*_ends(quantiles), of_levels, interval)
    chances, yearly = (
        probabilities_with_law_error(*_ends(events), each, interval)
        for each in (of_events, found.columns(slice(second, None)))
    )
    events = _updated(events, chances, of_events, interval)
    for i, row in enumerate(events):
        row["mean"] = of_events.on_paths[:, i].mean()
        for key, chance in ("", yearly.value), ("_low", yearly.high), ("_high", yearly.low):
            row[f"return_period{key}"] = return_period(study, chance[i])
    return _updated(quantiles, levels, of_levels, interval), events


def return_period(study: Study, probability: float) -> float:
    """The mean number of years between floods that do what has this probability per flood."""
    rate = (study.analysis.floods_per_year or 0) * probability
    return 1 / rate if rate else np.nan


def _ends(rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    value, low, high = (np.array([row[k] for row in rows], float) for k in ("value", "low", "high"))
    return value, low, high


def _updated(rows: Rows, estimates: Estimates, found: UnderLaws, interval: float) -> Rows:
    guessed = found.guessed(interval)
    return [
        row
        | {key: values[i] for key, values in vars(estimates).items()}
        | {"caution": join_cautions(row["caution"], guess_caution(guessed[i]))}
        for i, row in enumerate(rows)
    ]


def _quantiles(study: Study, floods: Floods) -> tuple[np.ndarray, np.ndarray]:
    below = np.array(study.analysis.probabilities)
    levels = return_levels(floods.values, floods.probability, 1 - below)
    far, chance = floods.values[floods.outside], floods.probability[floods.outside]
    outside = [
        chance @ (far > level if p >= 0.5 else far < level) / min(p, 1 - p)
        for p, level in zip(below, levels, strict=True)
    ]
    return levels.T.ravel(), np.transpose(outside).ravel()


def _probabilities(
    study: Study, surrogate: SurrogateModel, floods: Floods
) -> tuple[np.ndarray, np.ndarray]:
    within = [happens(e, surrogate, floods.values, floods.regime) for e in study.events.values()]
    mass = np.reshape(within, (len(within), len(floods.regime))) * floods.probability
    chances = mass.sum(axis=1)
    return chances, mass @ floods.outside / np.fmax(chances, 1e-300)


def _proposal(study: Study, surrogate: SurrogateModel, law: JointLaw, events: Rows) -> TailProposal:
    """It reaches both tails of every output, and the regimes that events name."""
    trend = surrogate.trend()
    named = [event for event in study.events.values() if event.output in surrogate.labels]

    def score(x: np.ndarray) -> np.ndarray:
        values = trend.respond(x)[0]
        chances = surrogate.regime_probabilities(x) if named else np.empty((len(x), 0))
        regimes = [chances @ holds(event, surrogate.labels_of(event.output)) for event in named]
        return np.column_stack([values, -values, *regimes])

    tails = [min(p, 1 - p) for p in study.analysis.probabilities]
    tails += [max(min(row["value"], 1 - row["value"]) / RARER, RAREST) for row in events]
    return tail_proposal(score, law, min(tails), study.seed)
