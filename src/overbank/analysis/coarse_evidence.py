"""What coarse runs add to the evidence behind `reliable`, and what they cannot.

They show what the model does over the whole of a law, as far as the two models are alike. Only fine
runs show the gap between the two, so a result is unreliable if those are too few, or if a common
regime has none. `surrogates/fidelity/remoteness.py` judges whether they are near enough.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from overbank.analysis.runs import input_array
from overbank.config.study import Study
from overbank.surrogates.fidelity.levels import NO_TWIN, twins_of
from overbank.surrogates.fidelity.predictor import FusedPredictor
from overbank.surrogates.protocol import SurrogateModel

# Both are judgements.
TRUSTING = 0.5  # the least weight of the coarse runs with which they speak for an output
FEWEST_FINE_RUNS = 5


@dataclass(frozen=True)
class CoarseEvidence:
    """The coarse runs that have no fine twin."""

    x: np.ndarray
    failed: np.ndarray  # the inputs of the coarse runs that failed
    # For each output that trusts them, regimes too: what the fine model is thought to give there.
    corrected: pd.DataFrame
    fine_runs: pd.DataFrame

    def caution(self, surrogate: SurrogateModel, sample: np.ndarray, most: float) -> str:
        """What the fine runs leave unknown of the gap, under the law whose points are in `sample`.

        A label that no fine run has may hold a probability of `most`.
        """
        if len(self.fine_runs) < FEWEST_FINE_RUNS:
            return f"only {len(self.fine_runs)} fine runs show the gap between the two models"
        shares = surrogate.regime_probabilities(sample).mean(axis=0)
        for name, labels in surrogate.labels.items():
            for label in sorted(set(labels) - set(self.fine_runs[name].astype(str))):
                if (share := shares[surrogate.labels_of(name) == label].sum()) > most:
                    return f"no fine run has {name} = {label}, which holds {share:.0%} of the law"
        return ""


def coarse_evidence(
    study: Study, surrogate: SurrogateModel, fine_runs: pd.DataFrame
) -> CoarseEvidence | None:
    """None unless some output of the surrogate trusts coarse runs."""
    predictor = getattr(surrogate, "predictor", None)
    if not isinstance(predictor, FusedPredictor):
        return None
    if not (trusting := [name for name, weight in predictor.weights.items() if weight >= TRUSTING]):
        return None
    unit = surrogate.space.unit
    twins = twins_of(unit(predictor.coarse_x), unit(input_array(study, fine_runs)))
    x = predictor.coarse_x[twins == NO_TWIN]
    values, regimes = surrogate.respond(x)
    labels = {name: surrogate.labels_of(name)[regimes] for name in surrogate.labels}
    corrected = pd.DataFrame(dict(zip(surrogate.outputs, values.T, strict=True)) | labels)
    return CoarseEvidence(x, predictor.coarse_failed, corrected[trusting], fine_runs)
