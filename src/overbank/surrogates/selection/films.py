"""Take a film of water for dry ground.

A solver may leave some millimetres on ground that the flood never reached, and a different few in
each run. Those runs share no value, so nothing censors them. Their logarithm is then the likeliest
scale, and on it the real depths are missed many times over. So an output whose lowest runs form a
thin layer with a sharp top is also tried as censored there, resting on the layer's median.

The test is this package's own, and its constants are judgements.
"""

from dataclasses import replace

import numpy as np

from overbank.surrogates.model_form import ModelForm
from overbank.surrogates.runs import Runs

THICKEST = 0.03  # of the output's range
# Of heights over the lowest run: those within this factor under the top must outnumber those within
# it above by SHARPNESS to one, and besides by FEWEST and by that SHARE of all the runs. A long tail
# thins out far more slowly.
SPAN, SHARPNESS, FEWEST, SHARE = 4, 4, 3, 0.1
CLEAR_GAIN = 0.6  # the left-out error must fall to this share


def film_top(y: np.ndarray) -> float:
    """The highest value of one output's film; −∞ if it has none."""
    values = np.sort(y)
    heights = values - values[0]
    tops = heights[(heights > 0) & (heights <= THICKEST * heights[-1])]
    below, up_to, above = (heights.searchsorted(f * tops, "right") for f in (1 / SPAN, 1, SPAN))
    excess = (up_to - below) - SHARPNESS * (above - up_to)
    is_found = (excess >= max(FEWEST, SHARE * len(y))).any()
    return float(values[up_to[excess.argmax()] - 1]) if is_found else -np.inf


def under_film(form: ModelForm, runs: Runs) -> ModelForm | None:
    """The form that is censored in the films of its outputs; None if they have none."""
    y, limits = runs.y[:, form.columns], form.limits.copy()
    tops = np.array([film_top(column) for column in y.T])
    if not np.isfinite(tops).any():
        return None
    for place in np.flatnonzero(np.isfinite(tops)):
        low, high = limits[..., place]
        typical = np.quantile(y[y[:, place] <= tops[place], place], 0.5, method="lower")
        low[low < high] = np.clip(typical, low, high)[low < high]
    return replace(form, limits=limits, censored=True, film=tops)
