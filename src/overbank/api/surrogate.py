"""The surrogate as users call it: it checks their points, and knows the order of their columns."""

import dataclasses
import json
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from overbank.api.arguments import as_count, as_path, checked_seed
from overbank.api.draws import orders_left
from overbank.api.points import NamedArray, as_array, fits, named_table, only_order
from overbank.api.studies import refuse_outdated
from overbank.errors import OverbankError
from overbank.files import atomic
from overbank.surrogates.kriging_surrogate import KrigingSurrogate

ORDERS_ATTRIBUTE = "column_orders"  # of a saved file; without it, columns are sorted by name
# Set while `estimate_indices` surveys the far tails of a law. Those points are not the caller's, so
# a surrogate that may not extrapolate holds them at its ranges rather than refuse them.
IN_TAILS = ContextVar("in_tails", default=False)


@dataclass(frozen=True)
class Surrogate(KrigingSurrogate):
    """A fitted stand-in for the model, which answers only within the ranges of its runs.

    For n points, `predict` gives means and standard deviations, each (n, outputs). `respond` gives
    the values (n, outputs) in the likeliest regime, and that regime's index (n,).
    `coarse_weights` tells how far each output trusts any coarse runs, from 0 to 1.

    >>> surrogate = Surrogate.load("results/main/surrogate.nc")
    >>> mean, sd = surrogate.predict({"q": [0.25, 0.5], "k": 0.5})
    >>> surrogate.outputs, mean.round(2).tolist()
    (['depth'], [[1.0], [1.5]])
    """

    # The orders that an array's columns may have: one, or two if the fit did not show which.
    orders: list[list[str]] = field(default_factory=list)
    extrapolates: bool = False

    @classmethod
    def of(cls, fitted: KrigingSurrogate, orders: list[list[str]]) -> "Surrogate":
        return cls(**_model_fields(fitted), orders=orders)

    @property
    def inputs(self) -> list[str]:
        return list(self.orders[0])

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        ranges = super().ranges
        return {name: ranges[name] for name in self.inputs}

    def extrapolating(self) -> "Surrogate":
        """The same surrogate, which also answers where no run supports it."""
        return replace(self, extrapolates=True)

    def paths(
        self, count: int, seed: int = 0
    ) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
        return super().paths(as_count(count, "count", 1), checked_seed(seed))

    def to_openturns(self, inputs: Sequence[str]) -> Any:
        """The values of `respond` as an OpenTURNS function; a choice is the index of its value.

        OpenTURNS passes inputs by position, so `inputs` must give their order: `law.names`, or the
        description of the distribution that the function will be used with.
        """
        import openturns as ot

        names = [str(name) for name in inputs]
        if sorted(names) != sorted(self.inputs):
            raise OverbankError(f"inputs: list each of {', '.join(self.inputs)} once.")

        def respond(x: Any) -> np.ndarray:
            return self.respond(NamedArray.of(np.array(x, float), names))[0]

        function = ot.PythonFunction(len(names), len(self.outputs), func_sample=respond)
        function.setInputDescription(names)
        function.setOutputDescription(self.outputs)
        return function

    def save(self, path: Path | str) -> None:
        import netCDF4

        if (path := as_path(path)).is_dir():
            raise OverbankError(f"{path} is a folder. Name a file, such as {path / 's.nc'}.")
        try:
            with atomic(path) as draft:
                KrigingSurrogate(**_model_fields(self)).save(draft)
                with netCDF4.Dataset(draft, "a") as file:
                    file.setncattr(ORDERS_ATTRIBUTE, json.dumps(self.orders))
        except OSError as error:
            raise OverbankError(f"{path}: {error.strerror}. Save to another file.") from None

    @staticmethod
    def load(path: Path | str, outdated: bool = False) -> "Surrogate":
        """That of a model which has changed since is refused, unless `outdated` allows it."""
        import netCDF4

        if not (path := as_path(path)).is_file():
            raise OverbankError(
                f"{path} is no file. Give results/STUDY/surrogate.nc of a study that has run, or "
                "a file that `save` wrote."
            )
        if not outdated:
            refuse_outdated(path)
        fitted = KrigingSurrogate.load(path)
        with netCDF4.Dataset(path) as file:
            orders = json.loads(getattr(file, ORDERS_ATTRIBUTE, "[]"))
        return Surrogate.of(fitted, orders or [fitted.inputs])

    def _accepted(self, x: Any) -> np.ndarray:
        order = self.inputs if named_table(x) is not None else self._order_of(x)
        points = as_array(x, order, self.space.choices)
        if self.extrapolates:
            return points
        if IN_TAILS.get():
            return points.clip(*np.transpose([self.ranges[name] for name in self.space.names]))
        self.space.refuse_outside(points, "`surrogate.extrapolating()`")
        return points

    def _order_of(self, array: Any) -> list[str]:
        space = self.space
        order, by_name = only_order(array, orders_left(array, self.orders), space), space.names
        # What is computed from a law's draws has lost their names, and is sorted.
        if order != by_name and fits(array, by_name, space) and not fits(array, order, space):
            raise OverbankError(
                f"this surrogate takes the columns ({', '.join(order)}), but the array fits its "
                f"ranges only as ({', '.join(by_name)}). Give a data frame or a dict, whose "
                "columns go by name."
            )
        return order


def _model_fields(surrogate: KrigingSurrogate) -> dict[str, Any]:
    names = [field.name for field in dataclasses.fields(KrigingSurrogate)]
    return {name: getattr(surrogate, name) for name in names}
