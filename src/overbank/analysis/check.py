"""Refuse events, groups and parts that name nothing, before any run."""

from collections.abc import Collection, Iterable

from overbank.config.study import Study
from overbank.errors import OverbankError, located, nearest


def _check_names(names: Iterable[str], valid: Collection[str], kind: str) -> None:
    for name in names:
        if name not in valid:
            raise OverbankError(f"'{name}' is not an {kind}. {nearest(name, valid)}")


def _check_apart(sets: dict[str, list[str]], study: Study) -> None:
    """Named sets of inputs, which become rows beside the remaining inputs."""
    members = [name for names in sets.values() for name in names]
    _check_names(members, study.inputs, "input")
    if twice := sorted({name for name in members if members.count(name) > 1}):
        raise OverbankError(f"list {', '.join(twice)} only once")
    if clash := sorted(sets.keys() & (study.inputs.keys() - set(members))):
        raise OverbankError(f"'{clash[0]}' is already the name of an input. Choose another")


def check_analysis(study: Study) -> None:
    """Reads `inputs`, `outputs`, `events`, `groups` and `analysis`."""
    for name, event in study.events.items():
        with located(f"events.{name}"):
            _check_names([event.output], study.outputs, "output")
            output = study.outputs[event.output]
            if output.series or output.margin_of:
                raise OverbankError(
                    f"'{event.output}' is a series or a regime's margin. Name a number or a regime"
                )
            if output.regime and event.equals is None:
                raise OverbankError(f"'{event.output}' is a regime: use equals, with its label")
            if not output.regime and event.equals not in (None, output.min, output.max):
                raise OverbankError(
                    f"'{event.output}' is a number, which only equals its min or max. Use above or "
                    "below, or declare the output with `regime: true` if it is a label"
                )
    with located("analysis.minima"):
        _check_names(study.analysis.minima, study.outputs, "output")
    with located("groups"):
        _check_apart(study.groups, study)
    for name, parts in study.analysis.parts.items():
        with located(f"analysis.parts.{name}"):
            _check_names(parts.events, study.events, "event")
            _check_apart(parts.inputs, study)
            members = {each for names in parts.inputs.values() for each in names}
            if choices := sorted(each for each in members if study.inputs[each].values):
                raise OverbankError(f"'{choices[0]}' is a choice, which cannot be averaged")
