"""Refuse impossible laws before any run. It runs at every start, so it seldom builds a vine."""

from collections.abc import Iterable

import numpy as np

from overbank.config.dependence import Dependence
from overbank.config.study import Study
from overbank.errors import OverbankError, located, nearest
from overbank.laws.constraints import equalities_in, names_in, satisfied
from overbank.laws.joint import JointLaw
from overbank.laws.margins import margin
from overbank.laws.structure import complete_vine, linked

MAX_VINE = 200


def check_laws(study: Study) -> None:
    """Reads `inputs`, `fixed`, `dependence` and `constraints`."""
    # Another study's posterior may not exist yet.
    known = {
        n: s for n, s in study.inputs.items() if not any(f.startswith("results/") for f in s.files)
    }
    for name, spec in known.items():
        margin(spec, name)
    for index, edge in enumerate(study.dependence):
        with located(f"dependence[{index}]"):
            _check_edge(study, edge)
    for names in linked(edge.members for edge in study.dependence):
        with located("dependence"):
            _check_set(names, [edge for edge in study.dependence if edge.members[0] in names])
    for index, text in enumerate(study.constraints):
        with located(f"constraints[{index}]"):
            _check_constraint(study, text)
    if study.constraints and len(known) == len(study.inputs) > len(study.fixed):
        constrained = set().union(*map(names_in, study.constraints))
        tied = any(constrained & set(edge.members) for edge in study.dependence)
        for dependent in sorted({False, tied}):
            JointLaw(study, dependent).sample(1, seed=0)


def _check_names(study: Study, names: Iterable[str]) -> None:
    for name in names:
        if name not in study.inputs:
            raise OverbankError(f"'{name}' is not an input. {nearest(name, study.inputs)}")


def _check_edge(study: Study, edge: Dependence) -> None:
    _check_names(study, edge.members)
    for name in edge.members:
        spec = study.inputs[name]
        if spec.law in ("choice", "posterior"):
            why = "its values have no order" if spec.values else "it brings its own dependence"
            raise OverbankError(
                f"'{name}' is a {spec.law}, and {why}. Remove this entry, "
                "or give this study a `dependence` of its own"
            )
        if name in study.fixed and not set(edge.members) <= study.fixed.keys():
            low, high = margin(spec, name).ppf([0.0, 1.0])
            if not low <= float(study.fixed[name]) <= high:
                raise OverbankError(
                    f"'{name}' is fixed at {study.fixed[name]}, outside its law ({low:g} to "
                    f"{high:g}), so the inputs that depend on it have no law. Fix it within, "
                    "widen its law, or fix them too"
                )
    if edge.correlation and np.linalg.eigvalsh(edge.correlation)[0] < 1e-10:
        raise OverbankError(
            "no inputs can have these correlations together (the matrix is not positive "
            "definite). Check the signs, or weaken the strongest"
        )


def _check_set(names: list[str], edges: list[Dependence]) -> None:
    if not any(edge.group for edge in edges):
        if len(names) > MAX_VINE:
            raise OverbankError(f"a vine joins at most {MAX_VINE} inputs. Split it, or use a group")
        complete_vine(edges)
    elif len(edges) > 1:
        shared = [name for name in names if sum(name in edge.members for edge in edges) > 1]
        raise OverbankError(
            f"an input of a group can be in no other entry, but see {', '.join(shared)}. "
            "Enlarge the group, or write it all as pairs"
        )


def _check_constraint(study: Study, text: str) -> None:
    names = sorted(names_in(text))
    _check_names(study, names)
    for name, value in equalities_in(text):
        labels = study.inputs[name].values if name else None
        if not labels:
            raise OverbankError("== and != are for choices. Compare numbers with < or >")
        if value is not None and value not in labels:
            raise OverbankError(
                f"{value!r} is not a value of '{name}', in quotes. {nearest(str(value), labels)}"
            )
    trial = {name: next(iter(study.inputs[name].values or ()), 1.0) for name in names}
    if not satisfied([text], trial | study.fixed) and set(names) <= study.fixed.keys():
        raise OverbankError(f"the fixed values break '{text}'. Change them, or the constraint")
