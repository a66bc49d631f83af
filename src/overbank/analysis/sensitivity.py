"""Indices of a surrogate, with intervals that carry its error, and the rankings that they settle.

`indices.py` defines the indices and estimates them, here from a large sample of the surrogate. For
the interval (`intervals.py`), an index S is needed on each sample path too. A small sample is
enough for that, if the path and the surrogate share its points, since most of its error cancels:

    S_j = S(surrogate, large sample) + S(path j, small sample) − S(surrogate, small sample).
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from overbank.analysis.continuation import Continuation
from overbank.analysis.indices import (
    INDICES,
    MAX_ERROR,
    PRECISE,
    SampleBudget,
    estimate_indices,
    shift_by,
)
from overbank.analysis.intervals import path_count, symmetric_bounds, with_sampling_error
from overbank.analysis.posterior_draws import PosteriorDraws
from overbank.analysis.support import Evidence, Support, join_cautions
from overbank.config.study import Study
from overbank.laws.cross_entropy import ImportanceProposal
from overbank.laws.joint import JointLaw, under_both_laws
from overbank.surrogates.protocol import SurrogateModel

# From the values (..., n, k) and regimes (..., n) of a surrogate to quantities (..., n, q).
Quantities = Callable[[np.ndarray, np.ndarray], np.ndarray]
Row = dict[str, object]

# The values below are judgements.
PATH_BUDGET = SampleBudget(rows=8192, residual_rows=256)  # the small sample
NEGLIGIBLE = 0.01  # an input whose interval ends under this share of the variance
MAX_BEYOND = 0.25  # the share of the variance that may be extrapolated beyond the runs' ranges

INDEX_COLUMNS = "output law index input value low high reliable numerical_error caution"
COLUMNS = {
    "indices": INDEX_COLUMNS,
    "group_indices": INDEX_COLUMNS,
    "rankings": "output law index rank input ahead_of_next settled negligible",
}


@dataclass(frozen=True)
class Sensitivity:
    """Arrays (index, player, quantity); `draws` has one such array for each path."""

    values: np.ndarray
    errors: np.ndarray
    low: np.ndarray
    high: np.ndarray
    draws: np.ndarray
    beyond: np.ndarray  # (input, quantity): the share of the variance that lies beyond the ranges
    variance: np.ndarray  # of each quantity


def players_of(groups: Mapping[str, Sequence[str]], names: Sequence[str]) -> dict[str, list[str]]:
    """The groups' members among `names`, then each remaining name by itself."""
    players = {group: [n for n in members if n in names] for group, members in groups.items()}
    grouped = {name for members in players.values() for name in members}
    players = {group: members for group, members in players.items() if members}
    return players | {name: [name] for name in names if name not in grouped}


def surrogate_indices(
    surrogate: SurrogateModel,
    law: JointLaw,
    players: Sequence[Sequence[str]],
    interval: float,
    seed: int,
    quantities: Quantities | None = None,
    budget: SampleBudget = PRECISE,
    progress: Callable[[str], None] = lambda message: None,
    proposal: ImportanceProposal | None = None,
) -> Sensitivity:
    """The indices of the outputs, or else of `quantities` that are bounded, as events are."""
    count = path_count(interval)
    paths = surrogate.paths(count, seed)
    continuation = None if quantities else Continuation(surrogate, law, seed)

    def through(model: Callable[[np.ndarray], tuple], x: np.ndarray) -> np.ndarray:
        if quantities:
            return quantities(*model(x))
        assert continuation
        return model(continuation.held(x))[0] + continuation.beyond(x)

    def central(x: np.ndarray) -> np.ndarray:
        return through(surrogate.respond, x)

    def versions(x: np.ndarray) -> np.ndarray:
        return np.hstack([central(x), *through(paths, x)])

    found = estimate_indices(central, law, seed, budget, players, progress, proposal)
    path_budget = replace(PATH_BUDGET, tails=found.heavy_tailed)
    on_paths = estimate_indices(versions, law, seed, path_budget, players, proposal=proposal).values
    on_paths = np.array(np.split(on_paths, count + 1, axis=2))
    beyond = np.zeros((len(law.names), len(found.variance)))
    if continuation:
        added = continuation.added
        np.divide(added, np.fmax(found.variance, added.sum(axis=0)), out=beyond, where=added > 0)
    errors = np.hypot(found.errors, _extrapolation_error(found.values, beyond, law, players))
    draws = with_sampling_error(found.values + on_paths[1:] - on_paths[0], errors, seed).clip(0, 1)
    low, high = symmetric_bounds(found.values, draws, interval).clip(0, 1)
    # An event so rare that the small sample misses it could have any indices.
    unknown = np.isnan(low) & ~np.isnan(found.values)
    low[unknown], high[unknown] = 0, 1
    return Sensitivity(found.values, found.errors, low, high, draws, beyond, found.variance)


def _extrapolation_error(
    values: np.ndarray, beyond: np.ndarray, law: JointLaw, players: Sequence[Sequence[str]]
) -> np.ndarray:
    """How far the indices move with the shares of the variance that lie `beyond` the ranges.

    An input's share also moves the indices of the inputs that depend on it.
    """
    player_of = {name: index for index, group in enumerate(players) for name in group}
    owners = np.array([player_of[name] for name in law.names])
    moved = abs(shift_by(values, beyond, owners))
    for at in law.columns:
        for player in set(owners[at]):
            lent = beyond[at][owners[at] != player].sum(axis=0)
            moved[:, player] += lent * values[:, player]
    return moved


def ranking(
    values: np.ndarray, draws: np.ndarray, interval: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The players in falling order; for each, its chance to beat the next, and if it beats all.

    Comparing within each draw settles more than comparing intervals, as errors often move together.
    """
    order = np.argsort(-values, kind="stable")
    ahead = (draws[:, order, None] > draws[:, None, order]).mean(axis=0)
    below = np.triu(np.ones(ahead.shape, bool), 1)
    settled = ((ahead >= (1 + interval) / 2) | ~below).all(axis=1)
    settled[-1] = len(order) == 1 or (ahead[:-1, -1] >= (1 + interval) / 2).all()
    return order, np.append(np.diagonal(ahead, 1), np.nan), settled


def analyse_sensitivity(
    study: Study, surrogate: SurrogateModel, evidence: Evidence, progress: Callable[[str], None]
) -> dict[str, pd.DataFrame]:
    """The tables named in COLUMNS, under both laws. docs/analysis.md describes them."""
    names = study.varying_as_written
    interval = study.analysis.interval

    def analyse(law: JointLaw) -> dict[str, list[Row]]:
        tables: dict[str, list[Row]] = {}
        if not surrogate.outputs:
            return tables
        support = Support(study, surrogate, evidence, law)
        misfits = PosteriorDraws(study, surrogate, law).variance_cautions()
        wanted: dict[str, dict[str, list[str]]] = {"indices": {}}
        if study.groups:
            wanted["group_indices"] = study.groups
        for table, groups in wanted.items():
            players = players_of(groups, names)
            found = surrogate_indices(
                surrogate, law, list(players.values()), interval, study.seed, progress=progress
            )
            cautions = {
                output: join_cautions(
                    support.of_whole_law(output), misfits[k], _too_heavy(found, law, k)
                )
                for k, output in enumerate(surrogate.outputs)
            }
            tables[table] = list(_index_rows(found, list(players), cautions))
            if not groups:
                tables["rankings"] = list(_ranking_rows(found, names, surrogate.outputs, interval))
        return tables

    results = under_both_laws(study, analyse, "sensitivity indices", progress)
    tables = {}
    for name, columns in COLUMNS.items():
        rows = [row | {"law": law} for law in results for row in results[law].get(name, [])]
        tables[name] = pd.DataFrame(rows, columns=columns.split())
    return tables


def _too_heavy(found: Sensitivity, law: JointLaw, output: int) -> str:
    """The caution, if any, on an output whose variance lies too far out in the tails."""
    if np.isinf(found.variance[output]):
        return "its tail is so heavy that it may have no finite variance, and so no indices"
    beyond = found.beyond[:, output]
    return join_cautions(
        beyond.sum() > MAX_BEYOND
        and f"{beyond.sum():.0%} of the variance may come from beyond the range of "
        f"{law.names[beyond.argmax()]}"
    )


def _index_rows(found: Sensitivity, players: list[str], cautions: dict[str, str]) -> Iterator[Row]:
    """`cautions` has, for each output, what spoils all its indices."""
    outputs = list(cautions)
    for k, i, j in np.ndindex(len(outputs), len(INDICES), len(players)):
        error = float(found.errors[i, j, k])
        caution = join_cautions(
            cautions[outputs[k]],
            error > MAX_ERROR and f"sampling left a standard error of {error:.3f}",
        )
        yield {
            "output": outputs[k],
            "index": INDICES[i],
            "input": players[j],
            "value": found.values[i, j, k],
            "low": found.low[i, j, k],
            "high": found.high[i, j, k],
            "reliable": not caution,
            "numerical_error": error,
            "caution": caution,
        }


def _ranking_rows(
    found: Sensitivity, names: list[str], outputs: list[str], interval: float
) -> Iterator[Row]:
    for k, i in np.ndindex(len(outputs), len(INDICES)):
        if np.isnan(found.values[i, :, k]).any():
            continue
        ranked = ranking(found.values[i, :, k], found.draws[:, i, :, k], interval)
        for rank, (j, ahead, settled) in enumerate(zip(*ranked, strict=True), 1):
            yield {
                "output": outputs[k],
                "index": INDICES[i],
                "rank": rank,
                "input": names[j],
                "ahead_of_next": ahead,
                "settled": settled,
                "negligible": found.high[i, j, k] < NEGLIGIBLE,
            }
