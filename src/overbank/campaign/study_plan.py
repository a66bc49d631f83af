"""One study set against the store: its checks, its points, and which of them are still to run."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from overbank.campaign import logs
from overbank.campaign.case import Case
from overbank.campaign.designs import (
    Design,
    Round,
    design_study,
    is_enough_to_analyse,
    over_given_points,
)
from overbank.campaign.sharing import explaining_refusals
from overbank.campaign.store import Store, run_name
from overbank.campaign.time_limit import has_lapsed
from overbank.campaign.window import check_window
from overbank.config.designs import Points, Sweep
from overbank.config.load import resolve_study
from overbank.config.models import PythonSpec, SpatialSpec, TableSpec
from overbank.config.references import check_output_keys, check_references
from overbank.config.schema import Config
from overbank.config.study import Point, Study
from overbank.design.domain import with_domain
from overbank.errors import OverbankError
from overbank.models.base import StoredRun
from overbank.models.table import read_recorded_runs


@dataclass
class StudyPlan:
    design: Design
    case: Case | None = None  # a table model has none
    finished: frozenset[str] = frozenset()  # of the whole case, whichever study asked for them
    failures: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def study(self) -> Study:
        return self.design.study

    @property
    def has_runs(self) -> bool:
        return bool(self.design.points)

    @property
    def is_analysed(self) -> bool:
        swept = isinstance(self.study.design, Sweep)
        return not swept and is_enough_to_analyse(self.design.size, self.study)

    @property
    def has_hazard(self) -> bool:
        has_numbers = any(
            not (o.series or o.regime or o.margin_of) for o in self.study.outputs.values()
        )
        return self.is_analysed and has_numbers and bool(self.study.analysis.return_periods)

    @cached_property
    def open_rounds(self) -> list[Round]:
        """The rounds whose points are not placed yet."""
        return [round_ for round_ in self.design.rounds if not round_.record.exists()]

    @cached_property
    def runs(self) -> dict[str, Point]:
        """Every distinct run whose point is known."""
        if not self.case:
            return {}
        placed = [point for round_ in self.design.rounds for point in round_.points() or ()]
        points = (*self.design.points, *placed, *self.design.checks)
        return {run_name(self.case.name, point): point for point in points}

    @cached_property
    def failed(self) -> dict[str, dict[str, Any]]:
        return {run: why for run, why in self.failures.items() if run in self.runs}

    @cached_property
    def records(self) -> dict[str, dict[str, Any]]:
        """Of its finished runs, but for those whose files are no longer whole."""
        if not self.case:
            return {}
        shelf, runs = self.case.shelf, self.finished & self.runs.keys()
        with explaining_refusals(self.case.store.root):
            return {run: record for run in runs if (record := shelf.whole_record(run))}

    @cached_property
    def lacking(self) -> dict[str, str]:
        """Finished runs that kept too little for today's outputs, and what is missing."""
        if not self.case:
            return {}
        lacking, model = {}, self.case.model
        for run, record in self.records.items():
            stored = StoredRun(record["inputs"], record["values"], self.case.shelf.archive(run))
            if reason := model.shortfall(stored) or logs.lacks(record, self.study.outputs):
                lacking[run] = reason
        return lacking

    @cached_property
    def pending(self) -> dict[str, Point]:
        return {
            run: point
            for run, point in self.runs.items()
            if run in self.lacking or not (run in self.records or run in self.failed)
        }

    def check(self) -> None:
        """Refuse what would waste a run."""
        if self.case:
            if self.pending or self.open_rounds or self.design.unrecorded:
                self.case.store.require_writable(self.case.name)
            extremes = _extremes(self.study, self.design.points)
            self.case.model.check(extremes)
            is_given = isinstance(self.study.design, Points)
            check_window(self.study, self.case.model, self.design.points if is_given else extremes)
        if self.study.observed:
            from overbank.calibration.observations import check_observed

            check_observed(self.study)
        if self.study.maps and not isinstance(self.study.model, SpatialSpec):
            raise OverbankError(
                f"studies.{self.study.name}.maps: its model has no mesh or grid. Remove it."
            )
        needs_surrogate = (
            self.study.maps or self.study.checks or self.design.rounds or self.study.observed
        )
        if (
            needs_surrogate
            and self.has_runs
            and not is_enough_to_analyse(len(self.design.points), self.study)
        ):
            raise OverbankError(
                f"studies.{self.study.name}: {len(self.design.points)} runs are too few to fit a "
                "surrogate. Raise `runs`; ten for each input is usual."
            )


def named_study(config: Config, name: str) -> Study:
    """The study with every output spelt out, and all its names checked."""
    study = resolve_study(config, name)
    if isinstance(study.model, SpatialSpec):
        from overbank.models.spatial import expand_outputs

        study = study.model_copy(update={"outputs": expand_outputs(study.outputs, Path())})
    check_references(study)
    shared = config.outputs if isinstance(config.model, SpatialSpec) else {}
    check_output_keys(study, shared.values())
    return study


def plan_study(study: Study, store: Store, earlier: Iterable[Design] = ()) -> StudyPlan:
    study = with_domain(study)
    if isinstance(study.model, TableSpec):
        rows = read_recorded_runs(study)
        return StudyPlan(Design(over_given_points(study, rows), rows))
    with explaining_refusals(store.root):
        return _plan_runs(study, store, earlier)


def _plan_runs(study: Study, store: Store, earlier: Iterable[Design]) -> StudyPlan:
    case = Case(study, store)
    study = study.model_copy(update={"case": case.staged})
    if isinstance(study.model, PythonSpec) and study.observed and not study.runs:
        return StudyPlan(Design(study, []), case)  # cheap enough to be called directly
    finished, failures = case.shelf.listing(study.outputs)
    design = design_study(study, case, finished | failures.keys(), earlier)
    limit = case.model.spec.max_seconds
    failures = {run: why for run, why in failures.items() if not has_lapsed(why, limit)}
    return StudyPlan(design, case, frozenset(finished), failures)


def _extremes(study: Study, points: list[Point]) -> list[Point]:
    """A few points that stand for all: each input's least and greatest value, and each choice."""
    if not points:
        middle = {name: (low + high) / 2 for name, (low, high) in study.ranges.items()}
        return [middle | {name: labels[0] for name, labels in study.choices.items()} | study.fixed]
    chosen = [points[0]]
    for name in study.ranges:
        by_value = {point[name]: point for point in points}
        values = by_value if name in study.choices else (min(by_value), max(by_value))
        chosen += [by_value[value] for value in values]
    return chosen
