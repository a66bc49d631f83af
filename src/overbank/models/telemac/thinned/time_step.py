"""A longer time step for the coarse mesh, with the same duration and the same printout times.

The step grows with the cells, so that the Courant number stays near the modeller's own. Implicit
schemes stay stable far beyond that, but not accurate: on the dyke case, a step twice as long as
this rule's more than doubles the gap to the fine mesh.
"""

import math

import numpy as np

from overbank.errors import OverbankError
from overbank.models.telemac import clock
from overbank.models.telemac.deck import Deck
from overbank.models.telemac.forcing import CURVES
from overbank.models.telemac.steering import Steering
from overbank.spatial.mesh import Mesh
from overbank.spatial.thinning.transfer import Thinning

STEP, COUNT = "TIME STEP", "NUMBER OF TIME STEPS"
# On the dyke, the Culm and Malpasset, so much more Courant number adds little to the mesh's error.
_COURANT_GROWTH = 1.4
_RELAXATION = "STAGE-DISCHARGE CURVES RELAXATION COEFFICIENT"
_COMPATIBILITY, _DAMPED = "FREE SURFACE GRADIENT COMPATIBILITY", 0.5
# Of TELEMAC-2D and the modules that it steps along with itself.
_COUNTED_IN_STEPS = (
    clock.PERIOD,
    clock.FIRST_STEP,
    "LISTING PRINTOUT PERIOD",
    "LISTING FOR PRINTOUT PERIOD",
    "NUMBER OF FIRST TIME STEP FOR LISTING PRINTOUTS",
    "RESTART FILE PRINTOUT PERIOD",
    "PRINTOUT PERIOD FOR DROGUES",
    "DELWAQ PRINTOUT PERIOD",
    "WATER QUALITY PRINTOUT PERIOD",
    "C-VSM FULL PRINTOUT PERIOD",
)


def growth(fine: Mesh, thinning: Thinning, structures: np.ndarray) -> float:
    """How many times longer the step may be: it follows the median growth of the cells' width.

    A weir or a culvert moves water by the levels of the step before, and swings once a step moves
    more than its nodes hold. So the step grows no more than the area of any of these `structures`.
    """
    own = fine.node_areas()
    ratios = thinning.interpolate(thinning.mesh(fine).node_areas()) / own.clip(1e-300)
    widths = round(math.sqrt(np.median(ratios)), 2)
    return max(float(ratios[structures].min(initial=_COURANT_GROWTH * widths)), 1.0)


def is_ours_to_set(steering: Steering) -> bool:
    """Otherwise the solver finds each step from the Courant number, on any mesh."""
    return clock.has_fixed_step(steering) and not clock.has_finite_volumes(steering)


def longest(steering: Steering, most: float, same_end: bool) -> float:
    """The longest step, up to `most` seconds, that lands on every printout.

    With `same_end` it also lands on the final time, unless that would shorten it by a third.
    """
    own, period = steering.number(STEP, 1), int(steering.number(clock.PERIOD, 1))
    steps = clock.steps(steering)
    period = min(period, steps)  # a longer one prints only the end
    fewest = math.ceil(period * own / most - 1e-9)
    landing = (n for n in range(fewest, fewest * 3 // 2 + 1) if steps * n % period == 0)
    return own * period / (next(landing, fewest) if same_end else fewest)


def damp_wiggles(steering: Steering) -> None:
    """Large cells let the surface zigzag from node to node, by metres, which maxima would keep.

    This keyword is the solver's own cure. It acts in the wave equation, which is the default.
    """
    if not clock.has_finite_volumes(steering):
        own = float(steering.setting(_COMPATIBILITY))
        steering.set(_COMPATIBILITY, [min(own, _DAMPED)])


def require_fixed(steering: Steering) -> None:
    if not is_ours_to_set(steering):
        raise OverbankError(
            "model.thin.time_step: the solver chooses this case's steps itself, from the Courant "
            "number. Remove the key."
        )


def change(deck: Deck, step: float) -> None:
    """A run that is no whole number of the new steps ends just before the fine one does."""
    main = deck.main
    ratio = main.number(STEP, 1) / step
    steps = max(math.floor(clock.steps(main) * ratio + 1e-6), 1)
    for steering in deck.steerings.values():
        for keyword in steering.values.keys() & _COUNTED_IN_STEPS:
            if (count := steering.number(keyword, 0)) > 0:
                steering.set(keyword, [max(round(count * ratio), 1)])
    if clock.PERIOD not in main.values:
        main.set(clock.PERIOD, [max(round(ratio), 1)])
    if main.text(CURVES) and (share := main.setting(_RELAXATION)):
        # Each step takes the level this share of the way to its curve: keep the lag in seconds.
        main.set(_RELAXATION, [1 - max(1 - float(share), 0) ** (1 / ratio)])
    main.values.pop("DURATION", None)
    main.set(STEP, [step])
    main.set(COUNT, [steps])
