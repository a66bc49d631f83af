"""Checks across the blocks of one study: its names, and what refers to them."""

import re
from collections.abc import Collection

from overbank.config.designs import Adaptive, Points, SpaceFilling, Sweep, Tail
from overbank.config.models import PythonSpec, SpatialSpec, TableSpec
from overbank.config.outputs import Output
from overbank.config.study import Study, Value
from overbank.errors import OverbankError, nearest

RESULT_COLUMNS = ("run", "status", "reason", "role")
COST_COLUMN = "core_seconds"  # in both tables of runs of a study with coarse runs
RESULT_FILES = ("figures", "report.html", "provenance.json")


def check_references(study: Study) -> None:
    _check_names(study)
    key = f"studies.{study.name}"
    check_fixed(study, f"{key}.fixed")
    grouped: dict[str, str] = {}
    for group, members in study.groups.items():
        for name in members:
            _require(name, study.inputs, f"groups.{group}", "input")
            if grouped.setdefault(name, group) != group:
                raise OverbankError(
                    f"groups.{group}: '{name}' is in '{grouped[name]}' too. Keep it in one group."
                )
    for name, event in study.events.items():
        _require(event.output, study.outputs, f"events.{name}.output", "output")
    _check_design(study, key)


def check_fixed(study: Study, key: str) -> None:
    """`key` is where the user wrote the fixed inputs."""
    for name, value in study.fixed.items():
        _require(name, study.inputs, key, "input")
        _check_value(study, name, value, f"{key}.{name}")
    if study.inputs.keys() <= study.fixed.keys():
        raise OverbankError(f"{key}: every input is fixed. Leave at least one to vary.")


def check_output_keys(study: Study, spatial_outputs: Collection[Output] = ()) -> None:
    """A table may hold runs of the config's spatial model, and so share its `spatial_outputs`."""
    if not study.model or isinstance(study.model, SpatialSpec):
        return
    is_table = isinstance(study.model, TableSpec)
    for name, output in study.outputs.items():
        if output.spatial_keys and not (is_table and output in spatial_outputs):
            raise OverbankError(
                f"outputs.{name}: only a model with a mesh or a grid heeds "
                f"`{'`, `'.join(output.spatial_keys)}`. "
                f"The {study.model.kind} model of studies.{study.name} gives the value itself, "
                f"under the name {name}: remove what does not apply."
            )


def _require(name: str, known: Collection[str], key: str, what: str) -> None:
    if name not in known:
        raise OverbankError(f"{key}: '{name}' is not an {what}. {nearest(name, known)}")


def _check_names(study: Study) -> None:
    if not re.fullmatch(r"\w[\w-]{0,79}", study.name) or study.name in RESULT_FILES:
        raise OverbankError(
            f"studies.{study.name}: this name cannot be a folder of results/. "
            "Choose another, of letters, digits, _ and -."
        )
    # Tables are read without regard to letter case, so names must differ by more than that.
    taken = dict.fromkeys(RESULT_COLUMNS, "a column of runs.csv")
    if study.coarse:
        taken[COST_COLUMN] = "a column of coarse_runs.csv"
    taken |= dict.fromkeys(("law", "sample"), "a dimension of samples.nc")
    for suffix in ("_sd", "_probability"):
        predicted = (f"{name}{suffix}".casefold() for name in study.outputs)
        taken |= dict.fromkeys(predicted, "a column of `overbank predict`")
    for block, names in (("inputs", study.inputs), ("outputs", study.outputs)):
        for name in names:
            if not re.fullmatch(r"\w[^/]{0,199}(?<! )", name) or not name.isprintable():
                raise OverbankError(
                    f"{block}: {name!r:.60} cannot name a NetCDF variable. Start it with a letter "
                    "or digit, use no / and at most 200 characters."
                )
            if name.casefold() in taken:
                raise OverbankError(
                    f"{block}.{name}: the name clashes with {taken[name.casefold()]}. Rename it."
                )
            taken[name.casefold()] = f"{block}.{name}"


def _check_value(study: Study, name: str, value: Value, key: str) -> None:
    choices = study.inputs[name].values
    if choices and str(value) not in choices:
        raise OverbankError(f"{key}: '{value}' is not a choice. {nearest(str(value), choices)}")
    if not choices and isinstance(value, str):
        raise OverbankError(f"{key}: '{value}' is not a number. Write one such as 7.5, unquoted.")


def _check_design(study: Study, key: str) -> None:
    design = study.design
    if isinstance(study.model, TableSpec) and (
        study.checks or study.calibration.rounds or not isinstance(design, SpaceFilling)
    ):
        raise OverbankError(
            f"{key}: a table model cannot make new runs. Remove `design`, `checks` and `rounds`."
        )
    if isinstance(design, Points | Sweep) and study.runs:
        raise OverbankError(f"{key}.runs: a {design.kind} design sets its own size. Remove `runs`.")
    if isinstance(design, Adaptive | Tail) and study.calibration.rounds:
        raise OverbankError(f"{key}: keep either the {design.kind} design or `calibration.rounds`.")
    if study.coarse and study.observed and isinstance(study.model, PythonSpec) and not study.runs:
        raise OverbankError(
            f"{key}: without `runs`, its calibration calls the model itself, and has no use for "
            "`coarse`. Give the number of fine `runs`, or remove `coarse`."
        )
    if not isinstance(design, Sweep):
        return
    if study.checks or study.observed or study.maps or study.calibration.rounds or study.coarse:
        raise OverbankError(
            f"{key}: a sweep has no surrogate. Remove checks, observed, maps and coarse."
        )
    for name, (low, fixed, high) in design.inputs.items():
        _require(name, study.inputs, f"{key}.design.inputs", "input")
        place = f"{key}.design.inputs.{name}"
        if name in study.fixed or study.inputs[name].values:
            raise OverbankError(
                f"{place}: a fixed input or a choice has no min and max. Remove it."
            )
        if not low <= fixed <= high or low == high:
            raise OverbankError(f"{place}: write [min, fixed, max] in rising order.")
