"""The probability of an event, by importance sampling when it is rare.

    p = (1 / n) Σ_i w_i 1[the event happens at x_i]

A common event uses the law's own sample, with weights w = 1. The relative error of that estimate is
about 1 / √(n p), so a rare event gets a sample moved towards it (`laws/cross_entropy.py`).

An ordinary flood is so much likelier than a rare event that the slightest doubt about its regime
would swamp p. So a rare event takes each point in its likeliest regime, unless most sample paths
give more, as they do where the regime is truly random. The doubt still widens the interval.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from overbank.analysis.intervals import (
    REPLICATES,
    probability_bounds,
    standard_error,
    with_sampling_error,
)
from overbank.analysis.propagation import PATH_QUANTILE, RARE, PropagatedSample, path_batches
from overbank.config.analysis import Event
from overbank.design.scouting import holds
from overbank.laws.cross_entropy import ImportanceProposal, cross_entropy_proposal
from overbank.laws.joint import JointLaw
from overbank.laws.sampling import NormalSequence
from overbank.surrogates.protocol import SurrogateModel

# The values below are judgements.
SAMPLING_ERROR = 0.015  # the standard error that a rare event's sample aims at, as a share of p
RARE_ROWS = (2**15, 2**18)  # the least and the most
PATH_ROWS, STRETCHES = 2**12, 2**10  # sample paths are costly: they take some rows of each stretch


def happens(
    event: Event, surrogate: SurrogateModel, values: np.ndarray, regime: np.ndarray
) -> np.ndarray:
    """Whether the event happens, from the values and regimes that a surrogate or a path gives."""
    if event.output in surrogate.labels:
        return holds(event, surrogate.labels_of(event.output))[regime]
    return holds(event, values[..., surrogate.outputs.index(event.output)])


def _nearness(event: Event, surrogate: SurrogateModel, x: np.ndarray) -> np.ndarray:
    """A score that grows towards the event, and is 0 or more within it."""
    if event.output in surrogate.labels:
        wanted = holds(event, surrogate.labels_of(event.output))
        return surrogate.regime_probabilities(x)[:, wanted].sum(axis=1) - 0.5
    column = surrogate.outputs.index(event.output)
    values = surrogate.trend().respond(x)[0][:, column]
    if event.above is None and event.below is None:
        return -abs(values - event.equals)
    # The trend shows the way across a plateau, but only the outcome tells if the event happens.
    atoms = surrogate.atoms[column] if surrogate.atoms else None
    within = holds(event, atoms(values) if atoms else values)
    towards = values if event.above is not None else -values
    return np.unique(towards, return_inverse=True)[1] + np.where(within, 1.0, -len(x))


def proposal_for(
    event: Event, surrogate: SurrogateModel, law: JointLaw, seed: int
) -> ImportanceProposal:
    """An importance proposal that reaches the event, as far as the surrogate knows it."""
    return cross_entropy_proposal(
        partial(_nearness, event, surrogate), law, np.random.default_rng(seed)
    )


def _sample_towards(
    event: Event, surrogate: SurrogateModel, law: JointLaw, seed: int
) -> PropagatedSample:
    proposal, rng = proposal_for(event, surrogate, law, seed), np.random.default_rng([seed, 1])

    def sample_of(rows: int) -> PropagatedSample:
        sequences = [NormalSequence(len(law.names), rng) for _ in range(REPLICATES)]
        noise = np.vstack([proposal.shift(s.take(rows // REPLICATES), rng) for s in sequences])
        z, weights = law.weighted_scores(noise, rng)
        x = law.values(z)
        return PropagatedSample(x, *surrogate.draw(x, rng), weights * proposal.weights(noise))

    # A pilot tells the size that the sampling error asks for, as that falls with its square root.
    pilot = _in_likeliest_regimes(surrogate, sample_of(PATH_ROWS))
    mass = happens(event, surrogate, pilot.values, pilot.regime) * pilot.weights
    needed = (mass.std() / mass.mean() / SAMPLING_ERROR) ** 2 if mass.any() else 0
    return sample_of(2 ** round(np.log2(np.clip(needed, *RARE_ROWS))))


@dataclass(frozen=True)
class Probability:
    value: float
    low: float
    high: float
    outside: float  # the share of it that lies beyond the runs' ranges
    sample: PropagatedSample = field(repr=False)  # from which it was estimated
    column: int | None = None  # of the event's output in that sample; none for a label


def _probabilities(
    events: Sequence[Event],
    surrogate: SurrogateModel,
    sample: PropagatedSample,
    interval: float,
    seed: int,
    rare: bool = False,
) -> list[Probability]:
    def hits(surrogate: SurrogateModel, values: np.ndarray, regime: np.ndarray) -> np.ndarray:
        return np.stack([happens(event, surrogate, values, regime) for event in events])

    mass = hits(surrogate, sample.values, sample.regime) * sample.weights
    value = mass.mean(axis=1).clip(0, 1)
    needed = surrogate.only([event.output for event in events])
    rows = np.arange(len(sample.x))
    rows = rows.reshape(STRETCHES, -1)[:, : PATH_ROWS // STRETCHES].ravel() if rare else rows
    batches = path_batches(needed, sample.x[rows], interval, seed)
    draws = np.vstack([(hits(needed, *batch) @ sample.weights[rows]).T for batch in batches])
    draws /= len(rows)
    if rare:
        sample = _in_likeliest_regimes(surrogate, sample)
        mass = hits(surrogate, sample.values, sample.regime) * sample.weights
        # The paths' share of the sample errs much as it does for the surrogate itself.
        likeliest, of_share = mass.mean(axis=1), mass[:, rows].mean(axis=1)
        draws *= np.divide(likeliest, of_share, out=np.ones(len(events)), where=of_share > 0)
        most = np.quantile(draws, PATH_QUANTILE, axis=0)
        value = np.maximum(likeliest, np.minimum(value, most)).clip(0, 1)
    error = standard_error(mass.reshape(len(events), REPLICATES, -1).mean(axis=2).T)
    draws = with_sampling_error(draws, error, seed).clip(0, 1)
    low, high = probability_bounds(value, draws, interval)
    # Never seen is not impossible: allow what a sample of this size could have missed.
    missed = -np.log((1 - interval) / 2) * sample.weights.max() / len(sample.x)
    high = np.where(value == 0, np.maximum(high, missed), high)
    low = np.where(value == 1, np.minimum(low, 1 - missed), low)
    beyond = mass @ surrogate.space.outside(sample.x).any(axis=1) / np.fmax(mass.sum(1), 1e-300)
    columns = {name: column for column, name in enumerate(surrogate.outputs)}
    return [
        Probability(
            float(value[i]),
            float(low[i]),
            float(high[i]),
            float(beyond[i]),
            sample,
            columns.get(event.output),
        )
        for i, event in enumerate(events)
    ]


def _in_likeliest_regimes(surrogate: SurrogateModel, sample: PropagatedSample) -> PropagatedSample:
    """The sample, with every point that was drawn in another regime put back in its likeliest."""
    if not sample.regime.any():
        return sample
    values, regime = surrogate.respond(sample.x)
    kept = (regime == sample.regime)[:, None]
    return replace(sample, values=np.where(kept, sample.values, values), regime=regime)


def event_probabilities(
    events: dict[str, Event],
    surrogate: SurrogateModel,
    law: JointLaw,
    sample: PropagatedSample,
    interval: float,
    seed: int,
) -> dict[str, Probability]:
    """Common events share the law's `sample`; each rare one gets a sample of its own."""
    found, common = {}, {}
    for name, event in events.items():
        if happens(event, surrogate, sample.values, sample.regime).mean() >= RARE:
            common[name] = event
        else:
            needed = surrogate.only([event.output])
            own = _sample_towards(event, needed, law, seed)
            found[name] = _probabilities([event], needed, own, interval, seed, rare=True)[0]
    if common:
        shared = _probabilities(list(common.values()), surrogate, sample, interval, seed)
        found |= dict(zip(common, shared, strict=True))
    return {name: found[name] for name in events}
