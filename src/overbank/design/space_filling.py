"""A scrambled Sobol' design that grows, and follows its ranges, without moving a point.

Any first n points of Sobol's sequence (1967) are evenly spread, so more runs are simply its next
points, and no run is wasted. `spread.py` takes them from the unit box to the inputs, by the laws as
they are when a point is drawn. Points that break a constraint are skipped.

References
----------
Sobol', I. M. (1967). On the distribution of points in a cube and the approximate evaluation of
    integrals. USSR Computational Mathematics and Mathematical Physics 7(4), 86-112.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, islice

from overbank.config.study import Point, Study
from overbank.design.domain import Ranges, as_points, is_within, meet_constraints
from overbank.design.point_table import PointTable
from overbank.design.spread import spread_name, spread_points
from overbank.errors import OverbankError
from overbank.files import digest

_BLOCK = 1024  # points drawn at a time: a power of two, as the sequence's balance asks
_MOST_BARREN_BLOCKS = 100  # in a row with no feasible point, before giving up (a judgement)
# With more inputs, a short Sobol' sequence ties some of them together: in 600 points of 300 inputs,
# 54 pairs had a correlation above 0.5. Successive Latin hypercubes had none above 0.2.
MOST_SOBOL_INPUTS = 200


@dataclass
class SpaceFillingDesign:
    """The points drawn so far, with what is needed to draw more."""

    ranges: Ranges
    runs: int = 0
    points: Sequence[Point] = ()
    joins_at: list[int] = field(default_factory=list)  # the least `runs` that takes each point
    drawn: int = 0  # how far the Sobol' sequence has been used
    spread: str = ""  # the `spread_name` of the laws that its points follow, or a digest of several

    def __post_init__(self) -> None:
        self.ranges = {name: (low, high) for name, (low, high) in self.ranges.items()}
        if not isinstance(self.points, PointTable):
            self.points = PointTable.of(self.ranges, self.points)

    def first(self, runs: int) -> PointTable:
        """The points of the design when it is asked for this many runs."""
        assert isinstance(self.points, PointTable)
        return self.points.where([at <= runs for at in self.joins_at])


def adapted(
    old: SpaceFillingDesign, study: Study, runs: int, narrowed: Collection[str]
) -> SpaceFillingDesign:
    """`old`, made to cover the study's ranges with `runs` runs, by the fewest new points.

    Only the ranges of `narrowed` inputs shrink. A wider range gets extra points in its new part, as
    many as a fresh design would put there.
    """
    ranges = {
        name: (low, high)
        if name in narrowed
        else (min(low, old.ranges[name][0]), max(high, old.ranges[name][1]))
        for name, (low, high) in study.ranges.items()
    }
    if ranges == old.ranges and runs <= old.runs:
        return old
    study = study.model_copy(update={"ranges": ranges})
    name = spread_name(study)
    name = name if old.spread == name or not old.points else digest([old.spread, name])
    new = SpaceFillingDesign(ranges, max(runs, old.runs), drawn=old.drawn, spread=name)
    sequence = _sequence(study, new)
    stays = [is_within(point, ranges) for point in old.points]
    new.joins_at = list(compress(old.joins_at, stays))
    beyond: list[tuple[int, Point]] = []
    vacated = []
    if ranges != old.ranges:
        # Of a fresh design, take what falls in the new part; elsewhere, make up for lost points.
        fresh = islice(sequence, old.runs)
        beyond = [(at, p) for at, p in enumerate(fresh, 1) if not is_within(p, old.ranges)]
        new.joins_at += [at for at, _ in beyond]
        vacated = [at for at, stayed in zip(old.joins_at, stays, strict=True) if not stayed]
    further = [*vacated[: max(0, old.runs - len(new.joins_at))], *range(old.runs + 1, runs + 1)]
    new.joins_at += further
    points = chain(
        compress(old.points, stays), (point for _, point in beyond), islice(sequence, len(further))
    )
    new.points = PointTable.of(ranges, points).with_fixed(study.fixed)
    return new


def _sequence(study: Study, design: SpaceFillingDesign) -> Iterator[Point]:
    """The next feasible points of the sequence. It moves `design.drawn` on as they are taken."""
    from scipy.stats import qmc

    spread = spread_points(study)
    kind = qmc.Sobol if len(study.varying) <= MOST_SOBOL_INPUTS else qmc.LatinHypercube
    sequence = kind(len(study.varying), rng=study.seed)
    barren = 0
    for start in range(0, 2**30, _BLOCK):
        unit = sequence.random(_BLOCK)
        if start + _BLOCK <= design.drawn:
            continue
        block = as_points(study, spread(unit))
        allowed = meet_constraints(study, block)
        barren = 0 if any(allowed) else barren + 1
        if barren > _MOST_BARREN_BLOCKS:
            raise OverbankError(
                "constraints: hardly any point of the ranges meets them. Loosen them, or narrow "
                "each input's `range` to where they hold."
            )
        for position, point in compress(enumerate(block, start + 1), allowed):
            if position > design.drawn:
                design.drawn = position
                yield point
