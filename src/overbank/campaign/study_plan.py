"""One study set against the store: its checks, its points, and which of them are still to run."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from overbank.campaign import design_floods, logs
from overbank.campaign.case import Case
from overbank.campaign.coarse_design import (
    FEWEST_FINE_RUNS,
    add_posterior_rounds,
    beside_given_points,
    design_both,
)
from overbank.campaign.designs import (
    Design,
    add_checks,
    given_points,
    is_enough_to_analyse,
    over_given_points,
    posterior_rounds,
    require_known_laws,
    runs_asked,
    space_filling,
)
from overbank.campaign.named_points import NamedPoints
from overbank.campaign.rounds import Round
from overbank.campaign.sequential import design_in_rounds
from overbank.campaign.sharing import explaining_refusals
from overbank.campaign.store import Store
from overbank.campaign.time_limit import has_lapsed
from overbank.campaign.window import check_window
from overbank.config.designs import Adaptive, Points, Sweep, Tail
from overbank.config.load import resolve_study
from overbank.config.models import PythonSpec, SpatialSpec, TableSpec
from overbank.config.references import check_output_keys, check_references
from overbank.config.schema import Config
from overbank.config.study import Point, Study
from overbank.design.domain import with_domain
from overbank.design.point_table import column_of
from overbank.design.sweep import sweep
from overbank.errors import OverbankError, located
from overbank.models.base import StoredRun
from overbank.models.table import read_recorded_runs

Part = Literal["", "coarse", "design floods"]


@dataclass
class StudyPlan:
    """A study's own runs; or, by its `part`, its coarse runs or those of its design floods."""

    design: Design
    case: Case | None = None  # a table model has none
    finished: frozenset[str] = frozenset()  # of the whole case, whichever study asked for them
    failures: dict[str, dict[str, Any]] = field(default_factory=dict)
    part: Part = ""
    coarse: "StudyPlan | None" = None
    floods: "StudyPlan | None" = None

    @property
    def study(self) -> Study:
        return self.design.study

    @property
    def title(self) -> str:
        return f"{self.study.name} ({self.part})" if self.part else self.study.name

    @property
    def meshes(self) -> list["StudyPlan"]:
        """Those whose runs the surrogate learns from, the coarse one first."""
        return [self.coarse, self] if self.coarse else [self]

    @property
    def parts(self) -> list["StudyPlan"]:
        return [part for part in (self, self.coarse, self.floods) if part]

    @property
    def has_runs(self) -> bool:
        return bool(self.design.points or self.design.rounds)

    @property
    def has_work(self) -> bool:
        """Whether its tables of runs wait for any run."""
        is_waiting = self.open_rounds or self.design.lender
        return bool(is_waiting) or any(mesh.pending for mesh in self.meshes)

    @property
    def is_analysed(self) -> bool:
        if isinstance(self.study.design, Sweep):
            return False
        if self.coarse and self.design.size >= FEWEST_FINE_RUNS and self.coarse.is_analysed:
            return True
        return is_enough_to_analyse(max(self.design.size, len(self.design.points)), self.study)

    @property
    def has_hazard(self) -> bool:
        return self.is_analysed and bool(design_floods.outputs_with_levels(self.study))

    @property
    def has_series(self) -> bool:
        """Whether it gets series.nc. A calibration's series are compared with its observations."""
        study = self.study
        is_declared = any(output.series for output in study.outputs.values())
        are_wanted = bool(study.case) and is_declared and not study.observed
        return self.is_analysed and (bool(study.maps) or are_wanted)

    @cached_property
    def open_rounds(self) -> list[Round]:
        """The rounds whose points it has yet to place."""
        own = (round_ for round_ in self.design.rounds if round_.kind != "borrowed")
        return [round_ for round_ in own if not round_.record.exists()]

    @cached_property
    def runs(self) -> NamedPoints:
        """Every distinct run whose point is known."""
        if not self.case:
            return NamedPoints({})
        return NamedPoints.of(self.case.name, self.design.placed, self.design.checks)

    @cached_property
    def retries(self) -> list[str]:
        """Each of its runs once for every time that it was tried again."""
        return [run for run in self.case.shelf.retries() if run in self.runs] if self.case else []

    @cached_property
    def failed(self) -> dict[str, dict[str, Any]]:
        return {run: why for run, why in self.failures.items() if run in self.runs}

    @cached_property
    def records(self) -> dict[str, dict[str, Any]]:
        """Of its finished runs, but for those whose files are no longer whole.

        Their `inputs` are left out, since `runs` holds these in far less memory.
        """
        if not self.case:
            return {}
        shelf, records = self.case.shelf, {}
        with explaining_refusals(self.case.store.root):
            for run in self.finished & self.runs.keys():
                if record := shelf.whole_record(run):
                    del record["inputs"]
                    records[run] = record
        return records

    @cached_property
    def lacking(self) -> dict[str, str]:
        """Finished runs that kept too little for today's outputs, and what is missing."""
        if not self.case:
            return {}
        lacking, model = {}, self.case.model
        for run, record in self.records.items():
            stored = StoredRun(self.runs[run], record["values"], self.case.shelf.archive(run))
            if reason := model.shortfall(stored) or logs.lacks(record, self.study.outputs):
                lacking[run] = reason
        return lacking

    @cached_property
    def pending(self) -> NamedPoints:
        return self.runs.where(
            lambda run: run in self.lacking or not (run in self.records or run in self.failed)
        )

    def ranks(self, instead: int | None) -> int:
        """Those of a run that a command does itself. The coarse mesh always keeps its own."""
        return (None if self.part == "coarse" else instead) or self.study.ranks or 1

    def check(self) -> None:
        """Refuse what would waste a run."""
        self._check_model()
        if self.coarse:
            with located(f"studies.{self.study.name}.coarse"):
                self.coarse._check_model()
        if self.study.observed:
            from overbank.calibration.observations import check_observed

            check_observed(self.study)
        if self.study.maps and not isinstance(self.study.model, SpatialSpec):
            raise OverbankError(
                f"studies.{self.study.name}.maps: its model has no mesh or grid. Remove it."
            )
        self._check_size()

    def _check_model(self) -> None:
        if not self.case:
            return
        to_verify = self.floods and (self.floods.pending or self.floods.open_rounds)
        if self.pending or self.open_rounds or self.design.unrecorded or to_verify:
            self.case.store.require_writable(self.case.name)
        # The fine mesh's first points are few, but the others will be among the coarse ones.
        is_given = isinstance(self.study.design, Points) and not self.part
        points = self.design.points
        if self.coarse and not is_given:
            rows = self.coarse.design.points
            points = [*points, *({name: row[name] for name in self.study.inputs} for row in rows)]
        extremes = _extremes(self.study, points)
        self.case.model.check(extremes)
        check_window(self.study, self.case.model, points if is_given else extremes)

    def _check_size(self) -> None:
        study, key = self.study, f"studies.{self.study.name}"
        if self.coarse and not self.is_analysed:
            raise OverbankError(
                f"{key}: {self.design.size} fine and {self.coarse.design.size} coarse runs are too "
                f"few to fit a surrogate. It takes at least {FEWEST_FINE_RUNS} fine runs, and "
                "twenty coarse ones for each input are usual. Raise `runs` or `coarse.runs`."
            )
        before_posterior = max(self.design.asked or 0, len(self.design.points))
        is_enough = self.coarse or is_enough_to_analyse(before_posterior, study)
        if (study.maps or study.checks or study.observed) and self.has_runs and not is_enough:
            raise OverbankError(
                f"{key}: {before_posterior} runs are too few to fit a surrogate. Raise `runs`; "
                "ten for each input is usual."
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


def plan_study(study: Study, store: Store, earlier: Sequence[Design] = ()) -> StudyPlan:
    """`earlier` are the designs of other studies, whose runs might serve."""
    with explaining_refusals(store.root):
        study, case, coarse_case = with_cases(with_domain(study), store)
        if case and isinstance(study.model, PythonSpec) and study.observed and not study.runs:
            return StudyPlan(Design(study, []), case)  # cheap enough to be called directly
        design = _design(study, case, coarse_case, earlier)
        plan = _against_store(design, case)
        if design.coarse:
            plan.coarse = _against_store(design.coarse, coarse_case, "coarse")
        if case and plan.has_hazard and design_floods.most_runs(design.study):
            retries = [run for mesh in plan.meshes for run in mesh.retries]
            floods = Design(
                design.study, [], rounds=[design_floods.planned_round(design, case, retries)]
            )
            plan.floods = _against_store(floods, case, "design floods")
        return plan


def with_cases(study: Study, store: Store) -> tuple[Study, Case | None, Case | None]:
    """The study told of its staged copies, then its case and its coarse one. A table has none."""

    def case_of(one: Study) -> Case | None:
        return None if isinstance(one.model, TableSpec) else Case(one, store)

    case, coarse_case = case_of(study), None
    told: dict[str, Any] = {"case": case.staged} if case else {}
    if study.coarse:
        with located(f"studies.{study.name}.coarse"):
            if coarse_case := case_of(study.coarse_study()):
                told["coarse"] = study.coarse.model_copy(update={"case": coarse_case.staged})
            if case and coarse_case and case.base == coarse_case.base:
                raise OverbankError(
                    "its model would give the same runs as the study's own. Under `coarse.model`, "
                    "give the keys that make it cheaper."
                )
    return study.model_copy(update=told), case, coarse_case


def verifying(plan: StudyPlan, points: list[Point]) -> StudyPlan:
    """The part for the design floods, now that their points are known."""
    assert plan.floods
    return replace(plan.floods, design=Design(plan.study, points))


def _design(
    study: Study, case: Case | None, coarse_case: Case | None, earlier: Sequence[Design]
) -> Design:
    spec = study.design
    if not case:
        rows = read_recorded_runs(study)
        if study.coarse:
            return beside_given_points(study, rows, coarse_case)
        return Design(over_given_points(study, rows), rows)
    require_known_laws(study)
    if isinstance(spec, Sweep):
        spec, points = sweep(study, spec)
        return Design(study.model_copy(update={"design": spec}), points)
    if isinstance(spec, Points):
        points = given_points(study, Path(spec.file))
        if study.coarse:
            design = beside_given_points(study, points, coarse_case)
        else:
            design = Design(over_given_points(study, points), points)
    elif study.coarse:
        return design_both(study, case, coarse_case, earlier)
    elif isinstance(spec, Adaptive | Tail):
        design = design_in_rounds(study, case, earlier)
    else:
        design = space_filling(study, runs_asked(study), case, earlier)
    add_posterior_rounds(design, posterior_rounds(study, case))
    add_checks(design, case)
    return design


def _against_store(design: Design, case: Case | None, part: Part = "") -> StudyPlan:
    if not case:
        return StudyPlan(design, part=part)
    (finished, failures), limit = case.listing, case.model.spec.max_seconds
    failures = {run: why for run, why in failures.items() if not has_lapsed(why, limit)}
    return StudyPlan(design, case, frozenset(finished), failures, part)


def _extremes(study: Study, points: Sequence[Point]) -> list[Point]:
    """A few points that stand for all: each input's least and greatest value, and each choice."""
    if not points:
        middle = {name: (low + high) / 2 for name, (low, high) in study.ranges.items()}
        return [middle | {name: labels[0] for name, labels in study.choices.items()} | study.fixed]
    chosen = [points[0]]
    for name in study.ranges:
        column = column_of(points, name)
        values = dict.fromkeys(column) if name in study.choices else (min(column), max(column))
        chosen += [points[column.index(value)] for value in values]
    return chosen
