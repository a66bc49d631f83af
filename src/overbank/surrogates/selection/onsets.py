"""Choose the power p with which a censored output leaves its floor (`model_form.py`).

Under p = 1, a depth that rises steeply from dry ground is drawn out into a gentle slope. The
surrogate then wets that ground too often, and cross-validation hardly shows it.
"""

from dataclasses import replace

import numpy as np

from overbank.surrogates.selection.trials import FormTrial

# Both are judgements. Each list is walked for as long as the left-out error falls.
STEEPER, GENTLER = (2 / 3, 1 / 2, 0.4, 1 / 3), (1.25, 1.5, 2.0)
CLEAR_GAIN = 0.8  # a power must bring that error under this share of the best without one


def with_onset(censored: FormTrial, best: FormTrial) -> FormTrial:
    """The `censored` trial under its best power, if that clearly beats the `best` trial so far."""
    form, runs = censored.form, censored.runs
    is_on_floor = (form.sides(runs) < 0).any(axis=0)
    if not (is_on_floor.all() and np.all(form.limits[0] == form.floor)):
        return best
    walks = (_walk(censored, powers) for powers in (STEEPER, GENTLER))
    found = min(walks, key=lambda trial: trial.score)
    return found if found.score < CLEAR_GAIN * best.score else best


def _walk(found: FormTrial, powers: tuple[float, ...]) -> FormTrial:
    for power in powers:
        # A probe keeps the covariance, and costs far less than a fit.
        probe = replace(found, form=found.form.on_scale(found.runs, onset=power))
        if probe.score > found.score / CLEAR_GAIN:
            break
        refitted = FormTrial.of(probe.form, probe.prior, probe.runs, probe.warped)
        if (trial := min(probe, refitted, key=lambda trial: trial.score)).score >= found.score:
            break
        found = trial
    return found
