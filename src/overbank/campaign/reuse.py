"""Keep the runs of an earlier model, once a few repeats show that today's gives the same.

The repeats are ordinary runs of today's model, so they serve its campaign if they differ. If they
agree, today's model gets a version that points at the earlier folder of runs (`versions.py`).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from overbank.campaign import versions
from overbank.campaign.case import Case
from overbank.campaign.cost import last_summary
from overbank.campaign.facts import Facts, Version
from overbank.campaign.manifest import Manifest
from overbank.campaign.plan import Plan
from overbank.campaign.store import run_name
from overbank.campaign.study_plan import StudyPlan
from overbank.campaign.worker import work
from overbank.config.study import Point
from overbank.errors import OverbankError
from overbank.surrogates.subsets import farthest_points

_MOST_CANDIDATES = 200  # runs whose outputs are read to choose among them


@dataclass(frozen=True)
class Difference:
    size: float  # as a share of the output's largest magnitude in that run
    output: str = ""
    run: str = ""


def earlier_cases(plan: Plan, study: StudyPlan) -> list[str]:
    """The folders of runs that would spare this study some, the likeliest to be meant first."""
    assert study.case
    current = {other.case.name for other in plan.parts if other.case}
    last = last_summary(study).get("case")

    def merit(case: str) -> tuple[bool, int, float]:
        shelf = plan.store.shelf(case)
        spared = sum(shelf.has(run_name(case, point)) for point in study.pending.values())
        return case == last, spared, shelf.folder.stat().st_mtime

    if not study.pending:
        return []
    # Another study's model is not an earlier state of this one, unless this one came from there.
    cases = (
        c
        for c in versions.stored_cases(plan.store)
        if c not in current - {last} and c != study.case.name
    )
    merits = {case: merit(case) for case in cases if plan.store.shelf(case).has_runs()}
    useful = (case for case, (is_last, spared, _) in merits.items() if is_last or spared)
    return sorted(useful, key=merits.__getitem__, reverse=True)


class Trial:
    """Today's model of a study, set against the runs in the folder `earlier`."""

    def __init__(self, plan: Plan, study: StudyPlan, earlier: str, count: int) -> None:
        assert study.case
        self.study, self.title, self.earlier = study.study, study.title, earlier
        self.case: Case = study.case
        self.shelf = plan.store.shelf(earlier)
        self.changed = self.case.changes_since(earlier) or ["the model"]
        # The declaration will serve every study of this model, so each one's points may be tried.
        alike = (other for other in plan.parts if other.case and other.case.name == self.case.name)
        wanted = {run_name(earlier, point) for other in alike for point in other.runs.values()}
        self.finished, self.failures = self.shelf.listing(self.study.outputs)
        names = sorted(self.finished, key=lambda run: (run not in wanted, run))
        names = names[: min(max(count, len(wanted & self.finished)), max(count, _MOST_CANDIDATES))]
        stored = {run: self.shelf.open(run) for run in names}
        stored = {n: run for n, run in stored.items() if not self.case.model.shortfall(run)}
        if not stored:
            raise OverbankError(
                f"{self.shelf.folder} holds no good run that gives today's outputs, so there is "
                "nothing to keep. Run `snakemake`."
            )
        try:
            rows = [run.inputs | self._scalars(run) for run in stored.values()]
        except (IndexError, ValueError):  # as from another mesh
            rows = [run.inputs for run in stored.values()]
        chosen = [list(stored)[row] for row in far_apart(rows, count)]
        # Few runs may read a file that changed, and it is for them that the change matters.
        facts = Facts().read(self.shelf)
        broken = self.case.today.broken(facts, self.case.version_of(earlier))
        readers = self.finished.intersection(map(facts.run_that_used, broken))
        chosen = list(dict.fromkeys([*sorted(readers), *chosen]))[: max(count, len(readers) + 1)]
        self.points: dict[str, Point] = {run: self.shelf.open(run).inputs for run in chosen}

    @property
    def core_seconds(self) -> float:
        """Of the repeats that are still to do."""
        to_do = (run for run in self.points if not self.case.shelf.has(self._repeat_of(run)))
        return sum(r["seconds"] * r["ranks"] for r in map(self.shelf.record, to_do))

    @property
    def earlier_ranks(self) -> set[int]:
        return {self.shelf.record(run)["ranks"] for run in self.points}

    def repeat(self, lanes: int, ranks: int, mpi: str | None) -> None:
        case = self.case
        runs = {self._repeat_of(run): point for run, point in self.points.items()}
        done = filter(case.shelf.has, runs)
        manifest = Manifest(
            title="reuse",
            store=self.study.store,
            **case.for_jobs(),
            outputs=self.study.outputs,
            runs=runs,
            again=[run for run in done if case.model.shortfall(case.shelf.open(run))],
            lanes=lanes,
            ranks=ranks,
            mpi=mpi,
        )
        if work(manifest):
            raise OverbankError("a repeat was interrupted. Run the same command again.")
        for run in runs:
            if failure := case.shelf.failure(run, self.study.outputs):
                raise OverbankError(
                    f"a run that was good now fails, so the edit is not harmless: "
                    f"{failure['reason']}\nIts log is {case.shelf.log(run)}. Mend the model."
                )

    def largest_difference(self) -> Difference:
        found = [Difference(0.0)]
        for run in self.points:
            now = self.case.model.comparable(self.case.shelf.open(self._repeat_of(run)))
            try:
                before = self.case.model.comparable(self.shelf.open(run))
            except (IndexError, ValueError):
                return Difference(np.inf, "the mesh", run)
            # A value that is new and not declared can make no stored run wrong.
            for name in [*before, *self.study.outputs]:
                found.append(Difference(difference(before.get(name), now.get(name)), name, run))
        return max(found, key=lambda one: one.size)

    def declare(self, why: str, tolerance: float, largest: Difference) -> None:
        case = self.case
        version, facts = case.version_of(self.earlier), case.today.facts_of(self.shelf)
        accepted = version.accepted | {
            key: now for key, (_, now) in case.today.broken(facts, version).items()
        }
        # What today's model uses and the earlier one did not must hold from now on too.
        repeats, known = Facts().read(case.shelf), facts.binding(version)
        used = repeats.binding(case.version)
        accepted |= {key: used[key] for key in used.keys() - known.keys() - repeats.remote}
        # Runs that were not repeated may read a file that only today's code names.
        for key, state in case.today.named_files().items():
            if not (key in known or facts.is_written(key) or repeats.is_written(key)):
                accepted.setdefault(key, state)
        declaration = {
            "when": datetime.now(UTC).isoformat(timespec="seconds"),
            "why": why,
            "changed": self.changed,
            "runs": {run: self._repeat_of(run) for run in self.points},
            "tolerance": tolerance,
            "largest_difference": largest.size,
        }
        # With those of today's version too, since the one with the most is preferred.
        earlier = versions.declarations_on(case.store, self.earlier)
        declarations = [*case.version.declarations, *earlier, declaration]
        declared = Version(case=self.earlier, accepted=accepted, declarations=declarations)
        versions.register(case.store, case.base, declared)

    def _repeat_of(self, run: str) -> str:
        return run_name(self.case.name, self.points[run])

    def _scalars(self, run: Any) -> dict[str, Any]:
        values = self.case.model.extract(run)
        return {f"output {name}": values.get(name) for name in self.study.outputs}


def far_apart(rows: Sequence[Mapping[str, Any]], count: int) -> list[int]:
    """Rows that differ most in inputs, outputs and labels, by farthest-point traversal.

    The first has the largest value in the last column of numbers. That is an output, and the
    largest flood reaches the most of a model.
    """
    columns = [np.zeros(len(rows))]
    first = 0
    for name in rows[0]:
        values = [row.get(name) for row in rows]
        if all(isinstance(value, int | float) for value in values):
            numbers = np.nan_to_num(np.array(values, float), posinf=0, neginf=0)
            columns.append(numbers / (np.ptp(numbers) or 1))
            first = int(numbers.argmax())
        elif all(isinstance(value, str) for value in values):
            columns += [np.array(values) == label for label in sorted(set(map(str, values)))]
    return farthest_points(np.column_stack(columns), min(count, len(rows)), first=first)


def difference(before: Any, now: Any) -> float:
    """The largest, as a share of the largest magnitude; infinite if they cannot be compared."""
    old, new = (
        np.asarray(value, dtype=None if _is_numeric(value) else object) for value in (before, now)
    )
    if old.dtype == object or new.dtype == object or old.shape != new.shape:
        return 0.0 if repr(before) == repr(now) else np.inf
    old, new = old.astype(float), new.astype(float)
    differs = (old != new) & ~(np.isnan(old) & np.isnan(new))
    if not differs.any():
        return 0.0
    if not (np.isfinite(old[differs]).all() and np.isfinite(new[differs]).all()):
        return np.inf
    scale = max(np.abs(values[np.isfinite(values)]).max() for values in (old, new))
    return float(np.abs(old[differs] - new[differs]).max() / scale)


def _is_numeric(value: Any) -> bool:
    if isinstance(value, list):
        return all(isinstance(item, int | float) for item in value)
    return isinstance(value, int | float | np.ndarray)
