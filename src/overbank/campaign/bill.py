"""What SLURM will bill for the jobs to come: the CPUs that each is given, times its length."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

from overbank.campaign import ledger
from overbank.campaign.flood_maps import has_flood_maps
from overbank.campaign.packing import most_lanes
from overbank.campaign.site import Site
from overbank.campaign.study_plan import StudyPlan

_START_SECONDS = 5.0  # of a job of runs, until a pilot has shown it
# Until a job has timed the rule here: its time at the usual size, by benchmarks/interfaces.py.
_STEP_SECONDS = {"collect": 3, "collect_coarse": 3, "design_floods": 3, "report": 3}
_OTHER_STEP_SECONDS = 10
_WORTH_SAYING = 0.1  # of a node's cores left idle


def of_runs(jobs: Iterable[tuple[int, int]], seconds: Sequence[float], site: Site) -> float:
    """Core-hours of jobs that each do so many runs in so many lanes."""
    partition, terms = site.partition, site.terms(site.compute.partition)
    shown = [e.idle_seconds for e in ledger.entries(terms) if e.idle_seconds is not None]
    start, total = shown[-1] if shown else _START_SECONDS, 0.0
    for (runs, lanes), count in Counter(jobs).items():
        cores = lanes * site.ranks
        cpus = partition.billed(cores, cores * (site.compute.memory_mb or 0))
        total += count * cpus * (start + _duration(runs, lanes, seconds))
    return total / 3600


def of_analysis(plan: StudyPlan, site: Site) -> float:
    """Core-hours of the jobs from a study's runs to its part of the report, unless that is made."""
    is_drawn = Path("results", plan.study.name, "figures").glob("*.json")
    if plan.part or not site.on_slurm or (any(is_drawn) and not plan.has_work):
        return 0
    partition = site.partition_named(site.analysis_partition)
    timed = {
        rule: entry.seconds
        for entry in ledger.entries()
        if entry.state == "COMPLETED"
        for rule, (study, _) in zip(entry.rules, entry.serves, strict=True)
        if study in (plan.study.name, "")
    }
    together = max if partition.whole_cpus else sum  # on a whole node they share one job
    seconds = sum(
        together(timed.get(rule, _STEP_SECONDS.get(rule, _OTHER_STEP_SECONDS)) for rule in rules)
        for rules in _steps(plan)
    )
    return partition.billed(1, site.compute.analysis_memory_mb or 0) * seconds / 3600


def advice(plans: Iterable[StudyPlan], site: Site) -> Iterator[str]:
    """How to be billed less for the same results."""
    if not site.has_seen_a_job():
        yield "Only a job shows what this site really allocates: `overbank plan --pilot` runs one."
    partition = site.partition
    if partition.whole_cpus:
        yield f"Each job is billed {partition.whole_cpus} CPUs a node, which a study's runs share."
        for here in {
            site.for_study(p.study).ranks: site.for_study(p.study) for p in plans
        }.values():
            idle = -(most_lanes(here) * here.ranks) % partition.cores
            if idle > _WORTH_SAYING * partition.cores:
                yield (
                    f"Runs of {here.ranks} rank(s) leave {idle} of a node's {partition.cores} "
                    "cores idle. Change the ranks, overbank-job-cores or overbank-memory-mb."
                )
    if site.partition_named(site.analysis_partition).whole_cpus:
        yield "Analyses need few cores: name a shared partition in overbank-analysis-partition."


def _duration(runs: int, lanes: int, seconds: Sequence[float]) -> float:
    """Each lane takes the next run when it is free, and runs vary as the timed ones did."""
    ends = [0.0] * lanes
    for run in islice(cycle(seconds), runs):
        heapq.heapreplace(ends, ends[0] + run)
    return max(ends)


def _steps(plan: StudyPlan) -> list[list[str]]:
    """The study's rules, with those side by side that become ready together."""
    study, analysed, mapped = plan.study, plan.is_analysed, has_flood_maps(plan)
    wanted: list[list[tuple[str, object]]] = [
        [("collect", plan.has_runs)],
        [("collect_coarse", plan.coarse)],
        [("surrogate", analysed), ("classifiers", analysed and study.events)],
        [
            ("uncertainty", analysed),
            ("coarse", plan.coarse),
            ("hazard", plan.has_hazard),
            ("sensitivity", analysed),
            ("importance", analysed and study.events),
            ("map_emulator", study.maps),
            ("series_emulator", plan.has_series),
            ("calibrate", study.observed),
        ],
        [("maps", study.maps), ("series", plan.has_series), ("hazard_importance", plan.has_hazard)],
        [("design_floods", plan.has_hazard), ("hazard_fields", mapped)],
        [("hazard_maps", mapped)],
        [("rasters", mapped)],
        [("figures", True)],
        [("report", True)],
    ]
    rows = [[rule for rule, is_needed in row if is_needed] for row in wanted]
    return [["place_round"]] * len(plan.open_rounds) + [row for row in rows if row]
