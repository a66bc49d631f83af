"""How runs appear to Snakemake.

The store, not Snakemake, knows which runs exist. A study's runs come in stages: the points known
now, then each round still to be placed. A stage ends with a marker file. The last marker keeps
its name until the study needs runs again, so that a repeat finds nothing to do.

The runs of design floods follow the analysis, so their stage is apart; see `flood_needs`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from overbank.campaign.batches import Batch, Batches
from overbank.campaign.cost import (
    Estimate,
    estimates,
    needs_pilot,
    needs_timing,
    require_within_budget,
)
from overbank.campaign.design_floods import ever_verified, points_to_run, read_aimed
from overbank.campaign.manifest import STATE
from overbank.campaign.plan import RESULTS, Plan
from overbank.campaign.run_list import run_list_of
from overbank.campaign.site import Site
from overbank.campaign.store import run_name
from overbank.campaign.study_plan import StudyPlan, verifying
from overbank.config.study import Point
from overbank.errors import located
from overbank.workflow.settings import frozen

READY, DONE, PILOTS, PLACED = (STATE / name for name in ("ready", "done", "pilots", "placed"))
VERIFIED = STATE / "verified"


@dataclass
class Stage:
    plan: StudyPlan
    position: int | None  # of its round among the design's; the first stage has none
    previous: "Stage | None"
    marker: Path
    batches: list[Batch] | None = None

    @property
    def placed(self) -> str:
        return str(PLACED / self.plan.study.name / self.marker.name)


@dataclass(frozen=True)
class StageOutline:
    """All that the rules need to know of the stages, but for their batches."""

    tokens: list[str]
    run_lists: dict[str, list[str]]  # what each study's `collect` reads
    earlier: dict[str, str]  # for each round's token, the marker of the stage before it
    positions: dict[str, int]  # and the round's position


class Stages:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.by_token: dict[str, Stage] = {}
        self.run_lists: dict[str, list[str]] = {}
        self.waits_for: dict[str, list[str]] = {}  # of each batch; only a dry run needs this
        self._wanted: dict[str, StudyPlan] = {}
        self._floods: dict[str, StudyPlan] = {}
        self._flood_batches: dict[str, list[Batch]] = {}
        self._estimates: dict[str, Estimate] = {}
        self._known: dict[str, bool] = {}  # what the budget was last checked for
        for study in plan.studies:
            if study.has_runs:
                self._add(study)

    def begin(self, site: Site) -> None:
        """Before any stage is packed. Clears the markers that an earlier campaign left."""
        self.site, studies = site, self.plan.parts
        self.batches = Batches(site, {study.case.name for study in studies if study.case})
        self._unproven = {study.title for study in studies if needs_pilot(study, site)}
        if not site.passive:
            left = [
                path for folder in (DONE, PILOTS, PLACED, VERIFIED) for path in folder.rglob("*")
            ]
            left += [stage.marker for stage in self.by_token.values()]
            for marker in filter(Path.is_file, left):
                marker.unlink()

    def outline(self) -> StageOutline:
        stages = self.by_token.items()
        earlier = {token: str(stage.previous.marker) for token, stage in stages if stage.previous}
        positions = {token: s.position for token, s in stages if s.position is not None}
        return StageOutline(list(self.by_token), self.run_lists, earlier, positions)

    def needs(self, token: str, checkpoints: Any) -> list[str]:
        """The files that end a stage. Its runs are packed only once they are known and timed."""
        stage = self.by_token[token]
        plan, is_round = stage.plan, stage.position is not None
        if stage.batches is None:
            self._wanted |= {part.title: part for part in plan.parts}
            # Snakemake asks again after each checkpoint, so this also sees the pilot's time.
            known = {title: needs_timing(part, self.site) for title, part in self._wanted.items()}
            if is_round or known != self._known:  # not again for each of many studies
                self._require_within_budget()
                self._known = known
            if is_round and not self.site.passive:
                checkpoints.place_round.get(study=plan.study.name, token=token)
            pending = [(mesh, self._pending(mesh, stage)) for mesh in plan.meshes]
            first = [stage.placed] if is_round else []
            for mesh, runs in pending:
                # A mesh whose first points are all done has its pilot in a round.
                if runs and not (is_round and (mesh.pending or self.site.passive)):
                    first += self._await_pilot(mesh, runs, checkpoints)
            name = (
                ""
                if stage.position is None
                else f"round {plan.design.rounds[stage.position].number}"
            )
            stage.batches = [
                batch
                for mesh, runs in pending
                if runs
                for batch in self._pack(mesh, name, runs, first)
            ]
        before = [stage.placed] if is_round else []
        if plan.design.lender and not is_round:
            before.append(self.run_lists[plan.design.lender][-1])
        return [*before, *map(_marker_of, stage.batches)]

    def pilots(self) -> list[str]:
        plans = [plan for plan in self.plan.parts if plan.title in self._unproven and plan.pending]
        return [_marker_of(self.batches.pilot(plan, plan.pending)) for plan in plans]

    def flood_needs(self, study: str, checkpoints: Any) -> list[str]:
        """Raises until the study's design floods are known, and then until they have been run.

        Their batches hang from a checkpoint of their own. So this gives the same files whether or
        not any was needed, and a repeat finds nothing changed.
        """
        if not self.plan.study(study).floods:
            return []
        aimed = checkpoints.aim_floods.get(study=study).output
        if self._floods_of(study).pending:
            checkpoints.gather_floods.get(study=study)
        return [str(file) for file in aimed]

    def flood_batches(self, study: str) -> list[str]:
        if study not in self._flood_batches:
            plan = self._floods_of(study)
            self._wanted[plan.title] = plan
            self._estimates.pop(plan.title, None)
            self._require_within_budget()
            self._flood_batches[study] = self._pack(plan, "", plan.pending, [])
        return [_marker_of(batch) for batch in self._flood_batches[study]]

    def flood_retries(self, study: str) -> list[str]:
        """A file whose name changes when a failed run of a design flood is to be tried again."""
        plan = self.plan.study(study)
        if not (plan.floods and plan.case):
            return []
        runs = {run_name(plan.case.name, point) for point in ever_verified(plan.study, plan.case)}
        retries = [run for run in plan.case.shelf.retries() if run in runs]
        return [frozen("floods", [retries, plan.case.model.spec.max_seconds])]

    def _floods_of(self, study: str) -> StudyPlan:
        if study not in self._floods:
            plan = self.plan.study(study)
            assert plan.floods
            points = points_to_run(plan.study, read_aimed(plan.study, RESULTS / study))
            (round_,) = plan.floods.design.rounds
            if not self.site.passive and round_.points() != points:
                round_.save(points)
            self._floods[study] = verifying(plan, points)
        return self._floods[study]

    def _pack(
        self, plan: StudyPlan, stage: str, runs: Mapping[str, Point], first: list[str]
    ) -> list[Batch]:
        """A dry run shows the files `first` before these batches."""
        batches = self.batches.covering(plan, stage, runs)
        for batch in batches:
            self.waits_for.setdefault(batch.name, first if self.site.passive else [])
        return batches

    def _await_pilot(
        self, plan: StudyPlan, runs: Mapping[str, Point], checkpoints: Any
    ) -> list[str]:
        """Its marker, if the mesh needs a pilot. Outside a dry run, raises until that has ended."""
        if plan.title not in self._unproven:
            return []
        pilot = self.batches.pilot(plan, runs)
        if not self.site.passive:
            checkpoints.pilot.get(batch=pilot.name)
        return [_marker_of(pilot)]

    def _pending(self, mesh: StudyPlan, stage: Stage) -> Mapping[str, Point]:
        if stage.position is None or not mesh.case:
            return mesh.pending
        round_ = mesh.design.rounds[stage.position]
        if (points := round_.points()) is None:  # a dry run: only their number is known
            return {f"{stage.marker}-{mesh.part}-{index}": {} for index in range(round_.runs)}
        runs = {run_name(mesh.case.name, point): point for point in points}
        return {run: point for run, point in runs.items() if run not in mesh.runs}

    def _require_within_budget(self) -> None:
        if not self.site.passive:
            with located(self.plan.file):
                found = estimates(self._wanted.values(), self.site)
                for plan, estimate in zip(self._wanted.values(), found, strict=True):
                    # Until its own pilot has ended, another study's would only mislead.
                    if estimate.study not in self._estimates or not needs_timing(plan, self.site):
                        self._estimates[estimate.study] = estimate
                budget = self.plan.config.budget.core_hours
                require_within_budget(list(self._estimates.values()), budget)

    def _add(self, plan: StudyPlan) -> None:
        listing = frozen("runs", *run_list_of(plan))
        marker = self._last_marker(plan, f"{plan.study.name}.{Path(listing).stem}")
        self.run_lists[plan.study.name] = [listing, str(marker)]
        if plan.has_work:
            positions, stage = [None, *map(plan.design.rounds.index, plan.open_rounds)], None
            for count, position in enumerate(positions, 1):
                own = marker if count == len(positions) else Path(f"{marker}.{count}")
                stage = self.by_token[own.name] = Stage(plan, position, stage, own)

    def _last_marker(self, plan: StudyPlan, stem: str) -> Path:
        generation = 0
        while (READY / f"{stem}-{generation}").exists():
            generation += 1
        if plan.has_work:
            return READY / f"{stem}-{generation}"
        marker = READY / f"{stem}-{max(generation - 1, 0)}"
        if not generation:
            READY.mkdir(parents=True, exist_ok=True)
            marker.touch()
        return marker


def _marker_of(batch: Batch) -> str:
    return str((PILOTS if batch.pilot else DONE) / batch.name)
