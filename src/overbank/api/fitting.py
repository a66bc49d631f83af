"""Fit a surrogate to a user's own runs."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

import numpy as np
import pandas as pd

from overbank.api.arguments import checked_seed, is_by_name, output_specs
from overbank.api.points import (
    as_array,
    column_of,
    finite_numbers,
    named_table,
    only_order,
    unnamed_table,
)
from overbank.api.runs import has_no_data
from overbank.api.surrogate import Surrogate
from overbank.config.labels import label
from overbank.config.outputs import Output
from overbank.config.study import SurrogateKind
from overbank.errors import OverbankError, located, nearest
from overbank.surrogates.fidelity.fit import CoarseRuns, fit_with_coarse
from overbank.surrogates.fit import FEWEST_RUNS, Training
from overbank.surrogates.runs import SEARCH_RUNS
from overbank.surrogates.space import Space
from overbank.threads import on_one_thread

FARTHEST = 10  # widths of its range that a run may lie beyond it: a wrong unit gives far more


@on_one_thread
def fit_surrogate(
    x: Any,
    table: Any,
    outputs: Mapping[str, Any] | Iterable[str],
    ranges: Mapping[str, Sequence[float]],
    choices: Mapping[str, Sequence[str]] | None = None,
    kind: SurrogateKind = "auto",
    seed: int = 0,
    *,
    columns: Sequence[str] | None = None,
    coarse: Any = None,
) -> Surrogate:
    """A validated surrogate of runs with the inputs `x` and the outputs `table`, row by row.

    `x` is (runs, inputs) and `table` is (runs, outputs); one data frame may serve as both. `ranges`
    gives each numeric input's (low, high), and `choices` the values of each choice. `columns` is
    the order of the inputs in arrays, both here and when the surrogate is called.
    Failed runs are left out: those whose `status` is `failed`, or with a code such as -9999.

    `coarse` holds runs of a cheaper model, which help where they can: one data frame of inputs and
    outputs, or a pair like `x` and `table`. It may lack some outputs, or have them in other units.

    >>> runs = pd.DataFrame({"q": np.linspace(100, 500, 12)}).eval("depth = (q / 100) ** 0.6")
    >>> surrogate = fit_surrogate(runs, runs, "depth", {"q": (100, 500)})
    >>> surrogate.q2["depth"] > 0.99
    True
    """
    if kind not in get_args(SurrogateKind):
        raise OverbankError(f"kind: {nearest(str(kind), get_args(SurrogateKind))}")
    space, specs = _space(ranges, choices), output_specs(outputs)
    with located("table"):
        given = _by_name(table, specs)
        good = _good_runs(given, specs, space)
        results = _results(given, specs, good)
    with located("x"):
        orders = _orders(x, given, space, columns)
        points = as_array(x, orders[0], space.choices)
    _check_runs(points, good, space)
    with located("coarse"):
        cheap = None if coarse is None else _coarse_runs(coarse, results, specs, space, orders)

    def tell(done: str) -> None:
        if max(len(points), len(cheap.x) if cheap else 0) > SEARCH_RUNS:  # fewer take seconds
            print(done, file=sys.stderr)

    training = Training(points[good], results, specs, space, kind, seed := checked_seed(seed))
    return Surrogate.of(fit_with_coarse(training, specs, cheap, kind, seed, tell).surrogate, orders)


def _by_name(table: Any, outputs: Mapping[str, Output]) -> pd.DataFrame:
    given = named_table(table)
    if given is None:
        given = unnamed_table(table, list(outputs)).set_axis(list(outputs), axis=1)
    return given


def _coarse_runs(
    coarse: Any,
    fine: Mapping[str, np.ndarray],
    outputs: Mapping[str, Output],
    space: Space,
    orders: list[list[str]],
) -> CoarseRuns:
    is_pair = isinstance(coarse, tuple | list) and len(coarse) == 2
    if not is_pair and named_table(coarse) is None:
        raise OverbankError(
            "give the coarse runs as one data frame of their inputs and outputs, or as (x, table)."
        )
    x, table = coarse if is_pair else (coarse, coarse)
    given = _by_name(table, outputs)
    shared = {name: output for name, output in outputs.items() if name in given}
    if not shared:
        raise OverbankError(
            f"it has none of the outputs, {', '.join(outputs)}. Give its columns the same names."
        )
    order = orders[0] if named_table(x) is not None else only_order(x, orders, space)
    points = as_array(x, order, space.choices)
    good = _good_runs(given, shared, space)
    _check_runs(points, good, space)
    results = _results(given, shared, good)
    for name in (name for name, output in shared.items() if output.regime):
        # True, 1 and 1.0 are one label, which is spelt as the fine runs spell it.
        spelling = {label(value): value for value in fine[name].astype(str)}
        results[name] = np.array([spelling.get(each, each) for each in map(label, results[name])])
    return CoarseRuns(points[good], results, points[~good])


def _space(ranges: Any, choices: Any) -> Space:
    choices = {} if choices is None else choices
    if not is_by_name(choices) or any(np.ndim(values) != 1 for values in choices.values()):
        raise OverbankError("choices: give a dict of lists, such as {'bank': ['left', 'right']}.")
    if not (is_by_name(ranges) and (ranges or choices)):
        raise OverbankError("ranges: give a dict by input, such as {'flow': (100, 500)}.")
    labels = {name: [str(value) for value in values] for name, values in choices.items()}
    spans = {name: (0, len(values) - 1) for name, values in labels.items()}
    return Space({name: _range(name, ends) for name, ends in {**ranges, **spans}.items()}, labels)


def _range(name: str, ends: Any) -> tuple[float, float]:
    try:
        low, high = map(float, ends)
    except (TypeError, ValueError):
        low = high = np.nan
    if not -np.inf < low <= high < np.inf:
        raise OverbankError(f"ranges: give {name} two finite numbers, the lower first.")
    return low, high


def _good_runs(table: pd.DataFrame, outputs: Mapping[str, Output], space: Space) -> np.ndarray:
    """Whether each row is a run that did not fail."""
    good = np.ones(len(table), bool)
    if "status" in table and "status" not in (*outputs, *space.names):
        good &= ~column_of(table, "status").isin(["failed"]).to_numpy()
    for name in (name for name in outputs if name in table):
        coded = good & has_no_data(column_of(table, name), outputs[name])
        if coded.any():
            print(
                f"warning: {coded.sum():,} of {len(table):,} runs are left out, since their {name} "
                f"is a code for a missing value: {table[name].iloc[coded.argmax()]}.",
                file=sys.stderr,
            )
        good &= ~coded
    return good


def _results(
    table: pd.DataFrame, outputs: Mapping[str, Output], good: np.ndarray
) -> dict[str, np.ndarray]:
    """The outputs of the `good` runs. An error counts its row in the whole table."""
    results = {}
    for name, output in outputs.items():
        if output.series or (output.margin_of and name not in table):
            continue
        column = column_of(table, name)
        if output.margin_of:  # a run may lack one
            values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        elif not output.regime:
            cure = "leave failed runs out, and give an output of labels `regime: True`."
            values = finite_numbers(column.astype(object).where(good, 0), cure)
        elif (blank := good & column.isna().to_numpy()).any():
            raise OverbankError(f"row {blank.argmax()}: {name} is blank. Leave it out.")
        else:
            values = column.to_numpy()
        results[name] = values[good]
    return results


def _orders(x: Any, table: pd.DataFrame, space: Space, columns: Any) -> list[list[str]]:
    """The orders that the caller's arrays may have: sorted by name, or that of the ranges."""
    if columns is not None:
        if np.ndim(columns) != 1 or sorted(map(str, columns)) != space.names:
            raise OverbankError(f"`columns` must list each of {', '.join(space.names)} once.")
        return [list(map(str, columns))]
    orders = [space.names]
    if list(space.ranges) != space.names:
        orders.append(list(space.ranges))
    if named_table(x) is not None:
        return orders
    return [_order_in_table(x, table, space.names) or only_order(x, orders, space)]


def _order_in_table(x: Any, table: pd.DataFrame, names: list[str]) -> list[str]:
    """If the table of runs holds the inputs too, their values tell which column is which."""
    array = unnamed_table(x, names)
    if len(array) != len(table) or any(name not in table for name in names):
        return []

    def same(one: pd.Series, other: pd.Series) -> bool:
        if all(map(pd.api.types.is_numeric_dtype, (one, other))):
            return np.allclose(one, other, rtol=1e-6, atol=0)  # as close as single precision
        return np.array_equal(pd.factorize(one)[0], pd.factorize(other)[0])  # labels and indices

    order = [name for at in array for name in names if same(array[at], column_of(table, name))]
    return order if sorted(order) == names else []


def _check_runs(points: np.ndarray, good: np.ndarray, space: Space) -> None:
    if len(points) != len(good) or good.sum() < FEWEST_RUNS:
        raise OverbankError(
            f"x has {len(points):,} rows and table has {len(good):,}. Give each one row per run, "
            f"for at least {FEWEST_RUNS} runs that did not fail."
        )
    points = points[good]
    for name, values, outside in zip(space.names, points.T, space.outside(points).T, strict=True):
        low, high = space.ranges[name]
        beyond = max(low - values.min(), values.max() - high)
        if outside.mean() > 0.5 or (outside.any() and beyond > FARTHEST * (high - low)):
            raise OverbankError(
                f"x: the runs have {name} from {values.min():.6g} to {values.max():.6g}, but its "
                f"range is {low:.6g} to {high:.6g}. Check its unit and the order of the columns, "
                "or widen the range."
            )
