"""Which inputs decide whether a return level is passed.

These are the Shapley effects of the event that the output passes the level (`importance.py`). They
can rank the inputs quite otherwise than the output's own indices, which ordinary floods govern.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from overbank.analysis.events import proposal_for
from overbank.analysis.importance import event_shapley_effects
from overbank.analysis.propagation import RARE
from overbank.analysis.sensitivity import players_of
from overbank.config.analysis import Event
from overbank.config.study import Study
from overbank.laws.joint import JointLaw
from overbank.surrogates.protocol import SurrogateModel

COLUMNS = "output return_period input value low high noise"


def rank_inputs(
    study: Study, surrogate: SurrogateModel, hazard: pd.DataFrame, progress: Callable[[str], None]
) -> pd.DataFrame:
    """For the levels of `hazard`, a table like hazard.csv, under the dependent law."""
    law, players = JointLaw(study), players_of({}, study.varying_as_written)
    rate, tables = study.analysis.floods_per_year or 1, []
    for output, levels in hazard[hazard["law"] == "dependent"].groupby("output", sort=False):
        progress(f"inputs that decide the return levels of {output}")
        side = "below" if output in study.analysis.minima else "above"
        periods = levels["return_period"].to_numpy()
        events = {
            str(i): Event.model_validate({"output": output, side: level})
            for i, level in enumerate(levels["value"])
        }
        needed, proposal = surrogate.only([str(output)]), None
        # The proposal for the rarest level passes through the others on its way.
        if rate * periods[-1] * RARE > 1:
            proposal = proposal_for(events[str(len(periods) - 1)], needed, law, study.seed)
        table = event_shapley_effects(
            study.model_copy(update={"events": events}),
            needed,
            law,
            {
                name
                for name, reliable in zip(events, levels["reliable"], strict=True)
                if not reliable
            },
            progress,
            "event",
            {name: [name] for name in events},
            players,
            proposal,
        )
        tables.append(table.assign(output=output, return_period=np.repeat(periods, len(players))))
    return pd.concat(tables, ignore_index=True)[COLUMNS.split()]
