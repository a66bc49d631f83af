"""Which job does which run. Jobs still alive from an earlier command keep theirs."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from overbank.campaign import slurm
from overbank.campaign.cost import require_time_enough, timing
from overbank.campaign.manifest import Manifest, manifest_path
from overbank.campaign.packing import Shape, most_lanes, pack
from overbank.campaign.site import Site
from overbank.campaign.stops import stop_counts
from overbank.campaign.study_plan import StudyPlan
from overbank.config.study import Point
from overbank.design.domain import most_central

_MOST_SPARE_RUNS = 511  # enough to fill the largest nodes


@dataclass(frozen=True)
class Batch:
    name: str
    shape: Shape
    ranks: int
    pilot: bool = False

    @classmethod
    def of(cls, name: str, manifest: Manifest) -> "Batch":
        shape = Shape(len(manifest.runs), manifest.lanes, manifest.minutes)
        return cls(name, shape, manifest.ranks, manifest.pilot)

    @property
    def cores(self) -> int:
        return self.ranks * self.shape.lanes


class Batches:
    def __init__(self, site: Site, cases: set[str]) -> None:
        self.site, self._cases = site, cases
        self.by_name: dict[str, Batch] = {}
        self._pilots: dict[tuple[str, int], Batch] = {}
        self._spare: dict[str, Manifest] = {}  # runs that a pilot may do, and its manifest

    def pilot(self, plan: StudyPlan, runs: Mapping[str, Point]) -> Batch:
        """The one of these runs that must pass first: that nearest the middle of the ranges."""
        assert plan.case
        site = self.site.for_study(plan.study)
        if (key := (plan.case.name, site.ranks)) not in self._pilots:
            held = (self._holder.get(run) for run in runs)
            alike = (batch for batch in held if batch and batch.pilot and batch.ranks == site.ranks)
            self._pilots[key] = next(alike, None) or self._new_pilot(plan, runs, site)
        return self._pilots[key]

    def covering(self, plan: StudyPlan, stage: str, runs: Mapping[str, Point]) -> list[Batch]:
        """Batches that between them do these runs, but for those done beside a pilot."""
        assert plan.case
        shelf, site = plan.case.shelf, self.site.for_study(plan.study)
        done = {run for run, pilot in self._spare.items() if pilot.is_settled(run, shelf)}
        wanted = [run for run in runs if run not in done]
        free = [run for run in wanted if run not in self._holder]
        remaining = iter(free)
        for shape in _shapes(plan, len(free), site):
            self._add(plan, stage, {run: runs[run] for run in islice(remaining, shape.runs)}, shape)
        return list(dict.fromkeys(self._holder[run] for run in wanted))

    def _new_pilot(self, plan: StudyPlan, pending: Mapping[str, Point], site: Site) -> Batch:
        assert plan.case
        # Not again one that was stopped, since that point alone may be at fault.
        avoided = {*stop_counts(plan.case.shelf), *self._holder, *self._spare}
        runs = [run for run in pending if run not in avoided] or list(pending)
        central = runs.pop(most_central((pending[run] for run in runs), plan.study.ranges))
        (shape,) = _shapes(plan, 1, site)
        if site.partition.whole_cpus:
            shape = replace(shape, lanes=min(most_lanes(site), 1 + len(runs)))
        spare = {run: pending[run] for run in runs[:_MOST_SPARE_RUNS]} if site.on_slurm else {}
        return self._add(plan, "pilot", {central: pending[central]}, shape, spare)

    @cached_property
    def live_jobs(self) -> list[slurm.Job]:
        """Those that earlier commands left."""
        if self.site.passive or not self.site.on_slurm:
            return []
        return [job for job in slurm.own_jobs() if job.alive]

    @cached_property
    def _holder(self) -> dict[str, Batch]:
        """The batch of each run that has one."""
        holder: dict[str, Batch] = {}
        for job in self.live_jobs:
            name = job.name.removeprefix(slurm.job_prefix())
            if manifest_path(name).exists():
                manifest = Manifest.load(name)
                if manifest.case not in self._cases:
                    print(
                        f"SLURM job {job.id} still runs an earlier version of the model. If "
                        f"you have no use for that, `scancel {job.id}` saves its core-hours.",
                        file=sys.stderr,
                    )
                self.by_name[name] = Batch.of(name, manifest)
                self._spare |= dict.fromkeys(manifest.spare, manifest)
                holder |= dict.fromkeys(manifest.runs, self.by_name[name])
        return holder

    def _add(
        self,
        plan: StudyPlan,
        stage: str,
        runs: dict[str, Point],
        shape: Shape,
        spare: dict[str, Point] | None = None,  # given for a pilot, and only then
    ) -> Batch:
        assert plan.case
        ranks, pilot = self.site.for_study(plan.study).ranks, spare is not None
        title = "-".join([plan.study.name, *plan.part.split(), *stage.split()])
        if self.site.passive:
            name = f"{title}-{len(self.by_name) + 1}"
        else:
            manifest = Manifest(
                title=title,
                study=plan.title,
                store=plan.study.store,
                **plan.case.for_jobs(),
                outputs=plan.study.outputs,
                runs=runs,
                spare=spare or {},
                again=[run for run in runs | (spare or {}) if run in plan.lacking],
                pilot=pilot,
                lanes=shape.lanes,
                ranks=ranks,
                minutes=shape.minutes,
                mpi=self.site.compute.mpi,
                scratch=self.site.compute.scratch,
            )
            name = manifest.save()
            self._spare |= dict.fromkeys(manifest.spare, manifest)
        batch = self.by_name[name] = Batch(name, shape, ranks, pilot)
        self._holder.update(dict.fromkeys(runs, batch))
        return batch


def _shapes(plan: StudyPlan, runs: int, site: Site) -> list[Shape]:
    timed = timing(plan, site) if runs else None
    if timed and not site.passive:
        require_time_enough(timed, site)
    return pack(runs, timed.longest_seconds if timed else None, site)
