"""Shapley effects of each event, set beside the classifiers' rankings and averaged over parts.

These are the Shapley effects of the indicator 1[the event happens], which share out its variance
p (1 − p) among the inputs: the target Shapley effects of Il Idrissi et al. (2021).

Reference
    Il Idrissi, M., Chabridon, V. and Iooss, B. (2021). Developments and applications of Shapley
        effects to reliability-oriented sensitivity analysis with correlated inputs. Environmental
        Modelling & Software 143, 105115.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from overbank.analysis.events import happens, proposal_for
from overbank.analysis.indices import SHAPLEY, TOTAL, SampleBudget
from overbank.analysis.parts import average_results
from overbank.analysis.propagation import RARE
from overbank.analysis.sensitivity import players_of, surrogate_indices
from overbank.analysis.support import Evidence, Support
from overbank.config.study import Study
from overbank.laws.cross_entropy import ImportanceProposal
from overbank.laws.joint import JointLaw, under_both_laws
from overbank.surrogates.protocol import SurrogateModel

# The values below are judgements. An indicator converges slowly and has no tails, and only ranks
# are wanted, so the tolerance is looser than for outputs.
BUDGET = SampleBudget(tolerance=0.005, growth=4, tails=False)
PILOT_ROWS = 4096  # points of the law that tell whether an event is rare

COLUMNS = "event method input value low high law noise noise_level total total_low"
PARTS_COLUMNS = "parts averaging method law input value noise"


def analyse_importance(
    study: Study,
    surrogate: SurrogateModel,
    evidence: Evidence,
    classifiers: pd.DataFrame,
    progress: Callable[[str], None],
) -> dict[str, pd.DataFrame]:
    """The tables `importance` and `importance_parts`, given the rankings of `classifiers.py`."""
    names = study.varying_as_written

    def analyse(law: JointLaw) -> pd.DataFrame:
        support = Support(study, surrogate, evidence, law)
        poor = {name for name, event in study.events.items() if support.of_whole_law(event.output)}
        shapley = partial(event_shapley_effects, study, surrogate, law, poor, progress)
        players = players_of({}, names)
        response = surrogate.respond(law.sample(PILOT_ROWS, study.seed))
        common, tables = {}, []
        for name, event in study.events.items():
            if happens(event, surrogate, *response).mean() >= RARE:
                common[name] = [name]
            else:
                proposal = proposal_for(event, surrogate.only([event.output]), law, study.seed)
                tables.append(shapley("event", {name: [name]}, players, proposal))
        tables += [shapley("event", common, players)] if common else []
        tables += [
            shapley("parts", {name: parts.events}, players_of(parts.inputs, names))
            for name, parts in study.analysis.parts.items()
        ]
        return pd.concat(tables)

    by_law = under_both_laws(study, analyse, "Shapley effects of events", progress)
    tables = [table.assign(method="shapley", law=law) for law, table in by_law.items()]
    everything = pd.concat([*tables, classifiers], ignore_index=True).astype({"noise": bool})
    position = {name: i for i, name in enumerate(names)}
    importance = everything[everything["event"].notna()].sort_values(
        "input", key=lambda column: column.map(position), kind="stable"
    )
    importance = importance.sort_values(["event", "method", "law"], kind="stable")
    averaged = [everything[everything["parts"].notna()].assign(averaging="before")] + [
        average_results(importance, parts).assign(parts=name, averaging="after")
        for name, parts in study.analysis.parts.items()
    ]
    return {
        "importance": importance[COLUMNS.split()].reset_index(drop=True),
        "importance_parts": pd.concat(averaged, ignore_index=True)[PARTS_COLUMNS.split()],
    }


def event_shapley_effects(
    study: Study,
    surrogate: SurrogateModel,
    law: JointLaw,
    poor: set[str],
    progress: Callable[[str], None],
    key: str,
    subjects: dict[str, list[str]],
    players: dict[str, list[str]],
    proposal: ImportanceProposal | None = None,
) -> pd.DataFrame:
    """For each subject, the Shapley effects on the share of its events that happen.

    A subject is one event or a set of parts, and `key` is the column that names it. The effects on
    the `poor` events, which the runs do not support, count as noise.
    """
    surrogate = surrogate.only([study.events[e].output for some in subjects.values() for e in some])

    def shares(values: np.ndarray, regime: np.ndarray) -> np.ndarray:
        columns = [
            np.mean([happens(study.events[name], surrogate, values, regime) for name in events], 0)
            for events in subjects.values()
        ]
        return np.stack(columns, axis=-1)

    found = surrogate_indices(
        surrogate,
        law,
        list(players.values()),
        study.analysis.interval,
        study.seed,
        shares,
        BUDGET,
        progress,
        proposal,
    )
    value, low, high = (array[SHAPLEY].T.ravel() for array in (found.values, found.low, found.high))
    doubtful = np.repeat([bool(poor & set(events)) for events in subjects.values()], len(players))
    return pd.DataFrame(
        {
            key: np.repeat(list(subjects), len(players)),
            "input": list(players) * len(subjects),
            "value": value,
            "low": low,
            "high": high,
            "total": found.values[TOTAL].T.ravel(),
            "total_low": found.low[TOTAL].T.ravel(),
            "noise": doubtful | ~(low > 0),
            "noise_level": np.maximum(high - value, value - low),
        }
    )
