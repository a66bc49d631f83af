"""What is left to do, what it will cost, and why."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from overbank.campaign import bill
from overbank.campaign.case import differing
from overbank.campaign.manifest import STATE
from overbank.campaign.packing import most_lanes, pack
from overbank.campaign.site import Site
from overbank.campaign.store import Shelf, read_stored, way_of_running
from overbank.campaign.study_plan import StudyPlan
from overbank.errors import OverbankError

_RUNS_TIMED = 200
_THIS_CASE = "runs of this case"
_RECORD_BYTES = 4096  # one block of the disk


@dataclass(frozen=True)
class Timing:
    seconds: tuple[float, ...]  # of each timed run, in no particular order
    bytes: float | None
    source: str

    @property
    def mean_seconds(self) -> float:
        return statistics.fmean(self.seconds)

    @property
    def longest_seconds(self) -> float:
        return max(self.seconds)


@dataclass(frozen=True)
class Estimate:
    study: str
    to_do: int
    reused: int
    failed: int
    jobs: int
    core_hours: float | None  # on SLURM all that is billed, and elsewhere those in runs
    disk_bytes: int | None
    timed_by: str | None
    reasons: list[str]
    run_core_hours: float | None = 0  # the part of `core_hours` that is spent in runs
    analysis_core_hours: float = 0  # and the part that analysis jobs are billed
    timed_runs: int = 0  # that the estimate rests on


def collected_path(study: str, is_coarse: bool = False) -> Path:
    """Where the `summary` of the study's last table of runs is kept."""
    return STATE / "collected" / (f"{study}.coarse.json" if is_coarse else f"{study}.json")


def summary(plan: StudyPlan) -> dict[str, Any]:
    """What decides the study's runs, under the names that the user knows."""
    settings = plan.study.model_dump(
        mode="json", include={"seed", "fixed", "design", "constraints"}
    )
    ranges = {f"the range of {name}": list(span) for name, span in plan.study.ranges.items()}
    return {
        "case": plan.case.name if plan.case else None,
        "files": plan.case.fingerprint if plan.case else {},
        "design": settings | ranges | {"runs": plan.design.size, "checks": plan.study.checks},
    }


def timing(plan: StudyPlan, site: Site) -> Timing | None:
    """From the best evidence at hand: runs of this case, the config, or the case before it."""
    assert plan.case
    if found := _measured(plan.case.shelf, site, _THIS_CASE):
        return found
    if seconds := getattr(plan.case.spec, "run_seconds", None):
        return Timing((seconds,), None, "model.run_seconds")
    if case := last_summary(plan).get("case"):
        return _measured(plan.case.store.shelf(case), site, "runs of the previous case")
    return None


def needs_pilot(plan: StudyPlan, site: Site) -> bool:
    """Whether runs are to do, and none has yet passed with this case, setup and ranks.

    On SLURM, one job must also have shown what the site really allocates.
    """
    if not (plan.case and (plan.pending or plan.open_rounds)) or plan.part == "design floods":
        return False
    if site.on_slurm and not site.has_seen_a_job():
        return True
    return not plan.finished or needs_timing(plan, site)


def needs_timing(plan: StudyPlan, site: Site) -> bool:
    """Whether no run has yet passed with this case, setup and ranks."""
    if not plan.case:
        return False
    way = way_of_running(plan.case.model.spec, site.for_study(plan.study).ranks, site.compute.mpi)
    return not plan.case.shelf.is_proven(way)


def estimates(plans: Iterable[StudyPlan], site: Site) -> list[Estimate]:
    """A run that several studies share counts once, for the first of them."""
    counted: set[str] = set()
    piloted: set[tuple[str, int]] = set()
    found = []
    for plan in plans:
        if not plan.case or not plan.has_runs:
            why = ["it has no `runs`, so its calibration calls the model"] if plan.case else []
            hours = bill.of_analysis(plan, site)
            size = plan.design.size
            found.append(Estimate(plan.title, 0, size, 0, 0, hours, 0, None, why, 0, hours))
            continue
        own, here = plan.pending.keys() - counted, site.for_study(plan.study)
        counted |= own
        way = plan.case.name, here.ranks
        pilot = bool(own) and needs_pilot(plan, site) and way not in piloted
        piloted |= {way} if own else set()
        found.append(_estimate(plan, here, len(own), pilot))
    return found


def _estimate(plan: StudyPlan, site: Site, runs: int, pilot: bool) -> Estimate:
    beside = most_lanes(site) if pilot and site.partition.whole_cpus else 1
    in_pilot = min(runs, beside) if pilot else 0
    stages = [runs - in_pilot, *(round_.runs for round_ in plan.open_rounds)]
    to_do = in_pilot + sum(stages)
    timed = timing(plan, site) if to_do else Timing((0,), 0, "")
    longest = timed.longest_seconds if timed else None
    shapes = [shape for count in stages for shape in pack(count, longest, site)]
    jobs = [(in_pilot, in_pilot)] if pilot else []
    jobs += [(shape.runs, shape.lanes) for shape in shapes]
    analysis = bill.of_analysis(plan, site)
    in_runs = billed = to_do * timed.mean_seconds * site.ranks / 3600 if timed else None
    if timed and site.on_slurm:
        billed = bill.of_runs(jobs, timed.seconds, site) + analysis
    return Estimate(
        study=plan.title,
        to_do=to_do,
        reused=len(plan.runs) - runs - len(plan.failed),
        failed=len(plan.failed),
        jobs=len(jobs),
        core_hours=billed,
        disk_bytes=round(to_do * timed.bytes) if timed and timed.bytes is not None else None,
        timed_by=timed.source or None if timed else None,
        reasons=_reasons(plan) if to_do else [],
        run_core_hours=in_runs,
        analysis_core_hours=analysis,
        timed_runs=len(timed.seconds) if timed and timed.bytes else 0,
    )


def require_time_enough(timed: Timing, site: Site) -> None:
    """Each job would be billed up to its limit, and finish nothing."""
    limit, quickest = site.partition.minutes, min(timed.seconds) / 60
    if limit and timed.source == _THIS_CASE and quickest > limit:
        raise OverbankError(
            f"a run takes {quickest:,.0f} minutes or more, and the partition or QOS allows a job "
            f"{limit:,}. Raise the ranks, or choose another overbank-partition or QOS."
        )


def require_within_budget(found: list[Estimate], core_hours: float) -> None:
    total = sum(estimate.core_hours or 0 for estimate in found)
    if total > core_hours:
        lines = [
            f"  {e.study}: {e.to_do:,} runs, {e.core_hours:,.6g} core-hours by {e.timed_by}; "
            + "; ".join(e.reasons or ["its analysis"])
            for e in found
            if e.core_hours
        ]
        raise OverbankError(
            f"budget.core_hours: the work to do would cost about {total:,.6g} core-hours, above "
            f"the budget of {core_hours:,.6g}, so it was not submitted.\n"
            + "\n".join(lines)
            + "\nUndo the change, ask for fewer runs, or raise `budget: {core_hours: ...}`."
        )


def _measured(shelf: Shelf, site: Site, source: str) -> Timing | None:
    timed = {*sorted(shelf.listing(())[0])[:_RUNS_TIMED], *shelf.first_runs()}
    records = [shelf.record(run) for run in sorted(timed) if shelf.has(run)]
    if not records:
        return None
    alike = [record for record in records if record["ranks"] == site.ranks]
    # With other ranks, assume the same core-seconds.
    seconds = [record["seconds"] * record["ranks"] / site.ranks for record in alike or records]
    size = statistics.fmean(record["bytes"] for record in records) + _RECORD_BYTES
    return Timing(tuple(seconds), size, source)


def last_summary(plan: StudyPlan) -> dict[str, Any]:
    path = collected_path(plan.study.name, plan.part == "coarse")
    return read_stored(path) if path.exists() else {}


def _written(setting: Any) -> str:
    """As a config would give it."""
    if not isinstance(setting, dict):
        return str(setting)
    keys = (f"{key}: {_written(value)}" for key, value in setting.items() if value is not None)
    return f"{{{', '.join(keys)}}}"


def _reasons(plan: StudyPlan) -> list[str]:
    if plan.part == "design floods":
        return [
            "at most this many runs verify the design floods; `design_flood_runs: 0` skips them"
        ]
    reasons = [
        f"finished runs must run again: {reason}" for reason in sorted(set(plan.lacking.values()))
    ]
    before, now = last_summary(plan), summary(plan)
    if not before:
        return reasons or ["this study has not been completed here before"]
    if before["case"] != now["case"]:
        assert plan.case
        edited = differing(before["files"], now["files"])
        changed = list(dict.fromkeys(edited + plan.case.changes_since(before["case"])))
        reasons.append(
            f"the model changed: {', '.join(changed[:10] or ['model.kind'])}. If that changes no "
            "result, `overbank reuse` checks so and keeps the runs"
        )
    # A wider range adds runs too, so their number is not always the key `runs`.
    reasons += [
        f"{'the number of ' * (key == 'runs')}{key} changed "
        f"from {_written(before['design'].get(key))} to {_written(now['design'].get(key))}"
        for key in differing(before["design"], now["design"])
    ]
    return reasons or ["new points, or runs that are retried or no longer in the store"]
