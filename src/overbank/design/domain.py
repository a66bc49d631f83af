"""Where a study's runs may go, and the way from arrays to points."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import TYPE_CHECKING

from overbank.config.study import Point, Study
from overbank.design.point_table import column_of
from overbank.design.reach import reach
from overbank.laws.constraints import satisfied

if TYPE_CHECKING:
    import numpy as np

Ranges = dict[str, tuple[float, float]]
_DIGITS = 7  # significant digits of a range's width: few enough for a steering file's line


def with_domain(study: Study) -> Study:
    """The study with the ranges and choices of the inputs that vary, as its config gives them."""
    varying = {name: spec for name, spec in study.inputs.items() if name not in study.fixed}
    choices = {name: spec.values for name, spec in varying.items() if spec.values}
    ranges = {
        name: (0, len(choices[name]) - 1) if name in choices else spec.range or reach(study, name)
        for name, spec in varying.items()
    }
    return study.model_copy(update={"ranges": ranges, "choices": choices})


def as_points(study: Study, x: np.ndarray) -> list[Point]:
    """Rows of an array of inputs as rounded values and labels, with the fixed inputs added."""
    columns = []
    for name, column in zip(study.varying, x.T, strict=True):
        low, high = study.ranges[name]
        if name in study.choices:
            columns.append([study.choices[name][round(index)] for index in column])
        else:
            columns.append(_rounded(column, low, high))
    return [
        dict(zip(study.varying, row, strict=True)) | study.fixed
        for row in zip(*columns, strict=True)
    ]


def as_array(study: Study, points: Sequence[Point]) -> np.ndarray:
    """The inverse of `as_points`: a column per varying input, in which a choice is an index."""
    import numpy as np

    return np.column_stack([as_numbers(study, points, name) for name in study.varying])


def as_numbers(study: Study, points: Sequence[Point], name: str) -> np.ndarray:
    """One column of `as_array`."""
    import numpy as np

    values = column_of(points, name)
    if name in study.choices:
        values = [study.choices[name].index(str(value)) for value in values]
    return np.asarray(values, float)


def _rounded(values: np.ndarray, low: float, high: float) -> list[float]:
    """The values rounded to `_DIGITS` of the range's width, but to no fewer than four of their own.

    The exception is for positive inputs that span decades.
    """
    decimals = _DIGITS - math.ceil(math.log10(high - low))
    small = 10.0 ** (3 - decimals) if low >= 0 else 0
    values = values.astype(float)
    rounded, scaled = values.round(decimals) + 0.0, values * 10.0 ** min(decimals, 22)
    # NumPy is far quicker than Python, but may differ near a tie, and a run's name hangs on that.
    is_sure = (abs(scaled % 1 - 0.5) > 1e-3) & (abs(scaled) < 1e12) & (abs(decimals) <= 22)
    for row in (~is_sure).nonzero()[0]:
        rounded[row] = round(float(values[row]), decimals) + 0.0
    for row in ((values > 0) & (values < small)).nonzero()[0]:
        rounded[row] = max(float(f"{values[row]:.4g}"), low)
    return rounded.tolist()


def is_within(point: Point, ranges: Ranges) -> bool:
    return all(
        isinstance(value := point[name], str) or low <= value <= high
        for name, (low, high) in ranges.items()
    )


def meet_constraints(study: Study, points: Sequence[Point]) -> list[bool]:
    """For each point, whether it meets all of the study's constraints."""
    if not study.constraints or not points:
        return [True] * len(points)
    import numpy as np

    columns = {name: np.array([point[name] for point in points]) for name in points[0]}
    return satisfied(study.constraints, columns).tolist()


def feasible(study: Study, points: Sequence[Point]) -> list[Point]:
    """Those of the points that meet the constraints."""
    return list(compress(points, meet_constraints(study, points)))


def covered_ranges(study: Study, points: Sequence[Point]) -> Ranges:
    """The ranges that given points support: the declared bound wherever they come close to it."""
    ranges = dict(study.ranges)
    for name in study.ranges.keys() - study.choices.keys():
        low, high = study.ranges[name]
        values = [float(point[name]) for point in points]
        least, most = min(values), max(values)
        slack = (most - least) * min(0.25, 8 / len(points))
        ranges[name] = (
            low if 0 < least - low <= slack else least,
            high if 0 < high - most <= slack else most,
        )
    return ranges


def most_central(points: Iterable[Point], ranges: Ranges) -> int:
    """The index of the point nearest to the middle of the ranges, each scaled to a width of one."""

    def offset(point: Point) -> float:
        return sum(
            ((value - (low + high) / 2) / (high - low or 1)) ** 2
            for name, (low, high) in ranges.items()
            if not isinstance(value := point[name], str)
        )

    return min(enumerate(points), key=lambda numbered: offset(numbered[1]))[0]
