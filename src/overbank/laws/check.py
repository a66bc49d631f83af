"""Refuse impossible laws before any run. It runs at every start, so it seldom builds a vine."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from overbank.config.dependence import Dependence
from overbank.config.study import LawSpec
from overbank.errors import OverbankError, located, nearest
from overbank.laws.constraints import equalities_in, names_in, satisfied
from overbank.laws.joint import JointLaw, posterior_sets
from overbank.laws.margins import margin
from overbank.laws.plausible import (
    MOST_COPULAS,
    PLAUSIBLE_LAWS,
    plausible_margins,
    uncertain_inputs,
)
from overbank.laws.structure import complete_vine, linked

MAX_VINE = 200  # inputs; a vine of d inputs has d (d − 1) / 2 edges
_WEIGHTS = re.compile(r"((log|importance|sample|glue|likelihood)[ _.-]?)?weights?", re.IGNORECASE)


def check_laws(spec: LawSpec) -> None:
    """Raise an error that names the key, if these blocks define no law."""
    # Another study's posterior may not exist yet.
    known = {
        n: s for n, s in spec.inputs.items() if not any(f.startswith("results/") for f in s.files)
    }
    for name, entry in known.items():
        margin(entry, name)
    for names in posterior_sets(spec):
        if names[0] in known:
            _refuse_weights(spec, names)
    for index, edge in enumerate(spec.dependence):
        with located(f"dependence[{index}]"):
            _check_edge(spec, edge)
    for names in linked(edge.members for edge in spec.dependence):
        with located("dependence"):
            _check_set(names, [edge for edge in spec.dependence if edge.members[0] in names])
    for name in uncertain_inputs(spec):
        plausible_margins(spec, name, PLAUSIBLE_LAWS)
    for edge in (edge for edge in spec.dependence if edge.draws or edge.errors):
        from overbank.laws.parameter_draws import edge_draws  # pandas is slow to import

        edge_draws(edge, MOST_COPULAS)
    for index, text in enumerate(spec.constraints):
        with located(f"constraints[{index}]"):
            _check_constraint(spec, text)
    if spec.constraints and len(known) == len(spec.inputs) > len(spec.fixed):
        constrained = set().union(*map(names_in, spec.constraints))
        tied = any(constrained & set(edge.members) for edge in spec.dependence)
        for dependent in sorted({False, tied}):
            JointLaw(spec, dependent).sample(1, seed=0)


def _refuse_weights(spec: LawSpec, names: list[str]) -> None:
    """Every row of a posterior counts alike, so weighted draws, as of GLUE, would be misread."""
    from overbank.tables import column_kinds, read_table  # pandas is slow to import

    path = Path(spec.inputs[names[0]].files[0])
    taken = {(spec.inputs[name].column or name).lower() for name in names}
    for column in filter(_WEIGHTS.fullmatch, column_kinds(path)):
        if column.lower() not in taken and read_table(path, text=[column])[column].nunique() > 1:
            raise OverbankError(
                f"{path}: the column '{column}' weights the draws, but each row would count alike. "
                "Resample the rows by their weights, or rename the column if it is something else."
            )


def _check_names(spec: LawSpec, names: Iterable[str]) -> None:
    for name in names:
        if name not in spec.inputs:
            raise OverbankError(f"'{name}' is not an input. {nearest(name, spec.inputs)}")


def _check_edge(spec: LawSpec, edge: Dependence) -> None:
    _check_names(spec, edge.members)
    for name in edge.members:
        entry = spec.inputs[name]
        if entry.law in ("choice", "posterior"):
            why = "its values have no order" if entry.values else "it brings its own dependence"
            raise OverbankError(
                f"'{name}' is a {entry.law}, and {why}. Remove this entry, "
                "or give this study a `dependence` of its own"
            )
        if name in spec.fixed and not set(edge.members) <= spec.fixed.keys():
            low, high = margin(entry, name).ppf([0.0, 1.0])
            if not low <= float(spec.fixed[name]) <= high:
                raise OverbankError(
                    f"'{name}' is fixed at {spec.fixed[name]}, outside its law ({low:g} to "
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


def _check_constraint(spec: LawSpec, text: str) -> None:
    names = sorted(names_in(text))
    _check_names(spec, names)
    for name, value in equalities_in(text):
        labels = spec.inputs[name].values if name else None
        if not labels:
            raise OverbankError("== and != are for choices. Compare numbers with < or >")
        if value is not None and value not in labels:
            raise OverbankError(
                f"{value!r} is not a value of '{name}', in quotes. {nearest(str(value), labels)}"
            )
    trial = {name: next(iter(spec.inputs[name].values or ()), 1.0) for name in names}
    if not satisfied([text], trial | spec.fixed) and set(names) <= spec.fixed.keys():
        raise OverbankError(f"the fixed values break '{text}'. Change them, or the constraint")
