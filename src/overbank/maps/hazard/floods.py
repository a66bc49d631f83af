"""The floods for which maps are computed: a few hundred, weighted, under each plausible law.

The laws are among those of hazard.csv, and the floods come from the same kind of importance
proposal, aimed at the tails of nodes all over the mesh. Several independent samples are drawn from
it and put in `strata`. The laws take turns at these samples, and each draws its own flood from
every stratum, so that the spread between their results holds the error of sampling too.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from overbank.analysis.hazard.proposal import tail_proposal
from overbank.config.study import Study
from overbank.laws.flood_sample import each_law
from overbank.laws.plausible import (
    PLAUSIBLE_LAWS,
    PlausibleLaws,
    plausible_margins,
    uncertain_inputs,
)
from overbank.maps.blocks import standardised
from overbank.maps.hazard.strata import one_of_each, stratify
from overbank.maps.hazard_fields import HazardFields

# Judgements: sampling should err less than the emulator, in the minute that flood_maps.py allows.
SAMPLES, SAMPLE_FLOODS = 4, 8192
STRATA = 512
PROBES = 32  # the nodes that stand for all, in aiming the proposal and making the strata
CANDIDATES, SCATTER = 8192, 2  # they are chosen among so many, by floods this many times as spread
BEYOND = 10  # the floods reach this many times the longest return period


@dataclass(frozen=True)
class WeightedFloods:
    law: int  # its number among the plausible laws
    x: np.ndarray  # (floods, inputs)
    frequencies: np.ndarray  # the floods a year that each stands for


def floods_by_law(study: Study, fields: HazardFields, count: int) -> Iterator[WeightedFloods]:
    """`count` sets of floods. If the law is certain, they are all under that one."""
    plausible, rng = PlausibleLaws(study), np.random.default_rng([study.seed, 19])
    targets = 1 / (plausible.rate * np.array(study.analysis.return_periods))
    laws = plausible.take(PLAUSIBLE_LAWS)
    numbers = _spread_over(study, np.array([rate for _, rate in laws]), count)
    probes = _probes(fields, plausible, rng)
    probed = [variable for variable in ("depth", "speed") if variable in fields.variables]

    def at_probes(x: np.ndarray) -> np.ndarray:
        floods = fields.best(x)
        return np.vstack([floods(variable, probes) for variable in probed]).T

    proposal = tail_proposal(at_probes, plausible.central, targets.min() / 3, study.seed)
    for turn in range(SAMPLES):
        own = numbers[turn::SAMPLES]
        chosen = [laws[number % len(laws)] for number in own]
        samples = each_law(
            [(plausible.central, plausible.rate), *chosen],
            *proposal.sample(SAMPLE_FLOODS, rng),
            study.seed + turn,
        )
        # Every law makes about as rare a flood of the same noise, so one set of strata serves all.
        x, chances = next(samples)
        strata = stratify(at_probes(x), chances, targets, STRATA)
        for number, (_, rate), (x, chances) in zip(own, chosen, samples, strict=True):
            rows, totals = one_of_each(strata, chances, rng)
            yield WeightedFloods(int(number), x[rows], rate * totals)


def _probes(fields: HazardFields, plausible: PlausibleLaws, rng: np.random.Generator) -> np.ndarray:
    """Half are taken at random. Each other one is the node least correlated with any so far.

    So a small area that another input floods, such as the tide, has its tail sampled too.
    """
    noise = SCATTER * rng.normal(size=(STRATA, len(plausible.central.names)))
    [(x, _)] = each_law([(plausible.central, plausible.rate)], noise, np.ones(STRATA), 0)
    nodes = rng.permutation(len(fields.nodes))[:CANDIDATES]
    depths = fields.best(x)("depth", nodes)
    often_wet = (depths > 0).mean(axis=1) > 0.02
    chosen = np.argsort(~often_wet, kind="stable")[: PROBES // 2].tolist()
    depths = standardised(depths)
    while len(chosen) < min(PROBES, often_wet.sum()):
        likeness = (depths @ depths[chosen].T).max(axis=1)
        chosen.append(int(np.where(often_wet & depths.any(axis=1), likeness, np.inf).argmin()))
    return nodes[chosen]


def _spread_over(study: Study, rates: np.ndarray, count: int) -> np.ndarray:
    """The numbers of `count` laws, evenly spread from the mildest to the most severe.

    Their median and bounds are then nearly those of all the laws. Severity is the rare value of the
    input whose tail is least sure. It does not depend on the model, so that studies which share
    their laws take the same ones.
    """
    if len(rates) < count:
        return np.arange(count)
    severity, widest = rates, 0.0
    chance = np.minimum(1 / (rates * np.median(study.analysis.return_periods)), 0.5)
    for name in sorted(set(uncertain_inputs(study)) & set(study.varying)):
        margins = plausible_margins(study, name, len(rates))
        median, rare = np.transpose(
            [margin.ppf([0.5, 1 - p]) for margin, p in zip(margins, chance, strict=True)]
        )
        if (width := rare.std() / (np.mean(rare - median) + 1e-300)) > widest:
            severity, widest = rare, width
    ranks = np.rint(np.arange(1, count + 1) * (len(rates) + 1) / (count + 1)).astype(int) - 1
    return np.sort(np.argsort(severity, kind="stable")[ranks])
