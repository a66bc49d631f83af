"""The posterior of a user's function or surrogate, once that is checked against the prior."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from overbank.api.arguments import checking_keys
from overbank.api.observations import observed_in_frame
from overbank.api.points import as_array
from overbank.api.surrogate import Surrogate
from overbank.calibration.direct import DirectModel, Evaluate, named_inputs
from overbank.calibration.emulation import EmulatedModel
from overbank.calibration.likelihood import Prediction
from overbank.calibration.posterior import Posterior
from overbank.config.outputs import Output
from overbank.config.study import Study
from overbank.errors import OverbankError, nearest
from overbank.laws.joint import JointLaw
from overbank.tables.layout import folded

TRIAL_POINTS = 3  # at which a function is first called, to see what it returns
# With less of an input's prior within a surrogate's range, too few of the sampler's first draws
# would be usable, and a unit is probably wrong. The value is a judgement.
LEAST_WITHIN_RANGE = 0.05


def posterior_of_function(
    function: Callable, vectorised: bool, study: Study, law: JointLaw, outputs: Any, observed: Any
) -> tuple[Study, Posterior]:
    """The study with the function's outputs, and its posterior."""
    evaluate = function if vectorised else _point_by_point(function)
    points = named_inputs(study, law.sample(TRIAL_POINTS, study.seed))
    try:
        returned = _by_name(evaluate(points))
        is_series = {name: np.ndim(returned[name]) > 1 for name in returned}
    except OverbankError:
        raise
    except Exception as error:
        given = "an array" if vectorised else "one value (see `vectorised`)"
        raise OverbankError(
            f"model: {type(error).__name__}: {error}. It is called with one dict, which has "
            f"{given} for each of {', '.join(points)}."
        ) from error
    found = {name: {"statistic": "series"} if series else {} for name, series in is_series.items()}
    study = _with_outputs(study, found, outputs)
    observations = observed_in_frame(study, observed)
    times = study.calibration.times
    for one in observations:
        # A function beside its data frame is as likely to follow the rows as the time.
        if not (one.in_order or (times and times.step)):
            raise OverbankError(
                f"observed: the rows of '{one.output}' are not in order of time, so the model's "
                "values could follow either. Sort the table, earliest first, or say when they "
                "fall, with `times={'start': ..., 'step': ...}`."
            )
    predict = DirectModel(study, observations, evaluate, "model")
    return study, Posterior(study, observations, predict, within_ranges=False, law=law)


def posterior_of_surrogate(
    surrogate: Surrogate, study: Study, law: JointLaw, outputs: Any, observed: Any
) -> tuple[Study, Posterior, dict[str, float]]:
    """The study with the surrogate's outputs and ranges, its posterior, and the Q² that matter."""
    if surrogate.left_out is None:
        raise OverbankError(
            "model: this surrogate does not keep its runs, by which its error is judged. Fit it "
            "again, and give the whole of it."
        )
    _check_inputs(surrogate, study, law)
    units = dict(zip(surrogate.outputs, surrogate.units, strict=True))
    found: dict[str, dict[str, Any]] = {name: {"unit": unit} for name, unit in units.items()}
    found |= {name: {"regime": True} for name in surrogate.labels}
    ranges = study.ranges | {n: surrogate.ranges[n] for n in law.names if n not in study.choices}
    study = _with_outputs(study, found, outputs).model_copy(update={"ranges": ranges})
    observations = observed_in_frame(study, observed)
    runs = pd.DataFrame(surrogate.left_out.simulated, columns=surrogate.outputs)
    emulated: Any = EmulatedModel(surrogate, observations, runs)

    def predict(x: np.ndarray) -> Prediction:
        # By name, since the prior may fix some inputs or list a choice's values in another order.
        return emulated(named_inputs(study, x))

    def cautions(x: np.ndarray) -> list[str]:
        space = surrogate.space
        return emulated.cautions(as_array(named_inputs(study, x), space.names, space.choices))

    return study, Posterior(study, observations, predict, True, law, cautions), emulated.q2


def _point_by_point(function: Callable) -> Evaluate:
    def evaluate(columns: Mapping[str, np.ndarray]) -> dict[str, Any]:
        points = zip(*columns.values(), strict=True)
        rows = [_by_name(function(dict(zip(columns, point, strict=True)))) for point in points]
        return {name: [row[name] for row in rows] for name in rows[0]}

    return evaluate


def _by_name(returned: Any) -> dict[str, Any]:
    """What a function returned, which may be a dict or a pandas table."""
    outputs = dict(returned) if hasattr(returned, "keys") else {}
    if not outputs or not all(isinstance(name, str) for name in outputs):
        raise OverbankError(
            f"model: it returned {type(returned).__name__}. Return a dict by output, such as "
            "{'depth': 1.4}."
        )
    return outputs


def _with_outputs(study: Study, found: Mapping[str, Mapping[str, Any]], given: Any) -> Study:
    """The study with the outputs that the model has, and any keys that the caller gave them."""
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(
        isinstance(keys, Mapping | Output) for keys in given.values()
    ):
        raise OverbankError("outputs: give a dict such as {'depth': {'unit': 'm', 'min': 0}}.")
    for name in given.keys() - found.keys():
        raise OverbankError(f"outputs: the model gives no '{name}'. {nearest(str(name), found)}")
    outputs: dict[str, Output] = {}
    spellings: dict[str, str] = {}
    for name, keys in found.items():
        if (twin := spellings.setdefault(folded(name), name)) != name:
            raise OverbankError(
                f"model: headings are read in any letter case, so the outputs '{twin}' and "
                f"'{name}' cannot be told apart. Rename one."
            )
        with checking_keys(f"outputs.{name}"):
            own = Output.model_validate(given.get(name, {})).model_dump(exclude_defaults=True)
            # Whether an output is a series is for the model to say.
            outputs[name] = Output.model_validate(
                {**keys, **own, "statistic": keys.get("statistic")}
            )
    return study.model_copy(update={"outputs": outputs})


def _check_inputs(surrogate: Surrogate, study: Study, law: JointLaw) -> None:
    """Refuse a prior that asks the surrogate about anything that its runs never tried."""
    choices = surrogate.space.choices
    for name in surrogate.inputs:
        if name not in law.names and name not in study.fixed:
            raise OverbankError(f"prior: give a law for '{name}', an input of the surrogate.")
    for name, value in study.fixed.items():
        if (held := surrogate.space.fixed.get(name, value)) != value:
            raise OverbankError(
                f"prior: {name} is fixed at {value}, but every run of the surrogate had {held}. "
                "Fix it at that value."
            )
    for name, margin in zip(law.names, law.margins, strict=True):
        if name not in surrogate.inputs:
            raise OverbankError(
                f"prior: '{name}' is no input of the surrogate. {nearest(name, surrogate.inputs)}"
            )
        if name in choices:
            if not set(study.choices.get(name, [None])) <= set(choices[name]):
                raise OverbankError(
                    f"prior.{name}: give a `choice` among {', '.join(choices[name])}, the values "
                    "that the surrogate's runs had."
                )
            continue
        low, high = surrogate.ranges[name]
        if name in study.choices or np.ptp(margin.cdf([low, high])) < LEAST_WITHIN_RANGE:
            raise OverbankError(
                f"prior.{name}: under {LEAST_WITHIN_RANGE:.0%} of this law lies within the "
                f"surrogate's range, {low:.6g} to {high:.6g}. Check its unit, or narrow the law."
            )
