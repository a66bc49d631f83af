"""`overbank check --each-input`: the model itself tells which inputs change nothing.

No list of settings can know what a user's Fortran, hook or program reads. Two runs that differ in
one input and agree to the last bit can.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from overbank.campaign.store import run_name
from overbank.campaign.study_plan import StudyPlan
from overbank.config.study import Point
from overbank.design.domain import feasible
from overbank.errors import OverbankError


def refuse_inputs_without_effect(
    plan: StudyPlan, central: Point, run_once: Callable[[Point], object]
) -> None:
    """`central` has been run. An input goes to one end of its range, and if need be the other."""
    case, study = plan.case, plan.study
    assert case

    def results(point: Point) -> dict[str, Any]:
        return case.model.comparable(case.shelf.open(run_name(case.name, point)))

    reference, idle = results(central), []
    for name in study.varying_as_written:
        values = study.choices.get(name) or study.ranges[name][::-1]
        moved = feasible(study, [central | {name: v} for v in values if v != central[name]])
        for point in moved:
            run_once(point)
            if not all(np.array_equal(v, reference[k]) for k, v in results(point).items()):
                break
        else:
            if moved:
                idle.append(name)
            else:
                print(f"{name} was not tried: the constraints forbid moving it alone.")
    if idle:
        raise OverbankError(
            f"no result changed, to the last bit, over the whole range of: {', '.join(idle)}. "
            "Check that the model reads each. One that acts only in larger floods, such as the "
            "width of a breach that the central flood leaves shut, can stay."
        )
    print("Each input that was tried changes the results.")
