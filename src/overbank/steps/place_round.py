"""The points of the next round, from the runs so far."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from overbank.analysis.runs import input_array, select_runs
from overbank.campaign.coarse_design import FEWEST_FINE_RUNS
from overbank.campaign.failures import require_few_failures
from overbank.campaign.rounds import distinct, end_of
from overbank.campaign.run_list import RunList, read_run_list
from overbank.config.designs import Adaptive, Tail
from overbank.config.references import COST_COLUMN
from overbank.config.study import Point, Study
from overbank.design.domain import as_array, as_points
from overbank.steps.progress import say


def run(study: Study, run_list: Path, position: int) -> None:
    """Place the round at this position among the design's, unless it is placed."""
    listed, coarse_listed = read_run_list(run_list)
    round_ = listed.rounds[position]
    if round_.record.exists():
        return
    coarse = coarse_listed and _Mesh(study.coarse_study(), coarse_listed, position)
    fine, seed = _Mesh(study, listed, position), study.seed + round_.number
    if round_.kind == "posterior":
        from overbank.steps.calibrate import propose

        x = propose(study, fine.good, round_.runs, seed, coarse.table if coarse else None)
        round_.save(as_points(study, x))
        return
    later = [other for other in listed.rounds[position + 1 :] if other.kind == "own"]
    if coarse:
        points, more, is_precise = _on_both_meshes(fine, coarse, seed, is_last=not later)
        content = {"coarse": more}
    else:
        points, content = fine.propose(seed), {}
        is_precise = len(points) < fine.count
    if later and not is_precise:
        round_.save(points, **content)
        return
    end = end_of(study)
    round_.save(points, **content, end=end)
    for empty in later:
        empty.save([], end=end)
    if is_precise:
        say(study, f"the design needs no more than {len(listed.placed):,} runs, and ends there.")


class _Mesh:
    """The runs so far on one mesh, and how many this round and those after it may add."""

    def __init__(self, study: Study, listed: RunList, position: int):
        self.study, self.points = study, listed.placed
        self.table = table = listed.table(study, with_checks=False)
        require_few_failures(study, table, max(listed.size, len(table)), study.is_coarse)
        self.good = select_runs(table)
        self.x = input_array(study, self.good)
        self.failed = input_array(study, select_runs(table, status="failed"))
        own = [round_ for round_ in listed.rounds if round_.kind == "own"]
        added = sum(len(round_.points(twins=False) or ()) for round_ in own)
        self.left = max(listed.allowance - added, 0)
        # An earlier round may have given this mesh more or fewer runs than planned.
        planned = [round_.runs for round_ in listed.rounds[position:] if round_.kind == "own"]
        self.count = math.ceil(self.left * planned[0] / sum(planned)) if any(planned) else 0

    @property
    def finished(self) -> tuple[np.ndarray, pd.DataFrame]:
        return self.x, self.good

    def propose(self, seed: int) -> list[Point]:
        """This round's points as if there were no other mesh."""
        if not self.count:
            return []
        study, arguments = self.study, (self.x, self.good, self.count, seed, self.failed)
        if study.is_coarse:
            from overbank.surrogates.fidelity.levels import coarse_outputs

            study = study.with_outputs(coarse_outputs(study.outputs, self.good))
        if isinstance(study.design, Tail):
            from overbank.design import tail

            x = tail.propose(study, *arguments, precision=study.design.precision)
        else:
            from overbank.design import adaptive

            x = adaptive.propose(study, *arguments)
        return distinct(as_points(study, x), known=self.points)

    def points_at(self, x: np.ndarray) -> list[Point]:
        """Rows of inputs as points. Those that this mesh has run are not rounded again."""
        study = self.study
        known = dict(zip(map(tuple, as_array(study, self.points)), self.points, strict=True))
        found = [
            known.get(tuple(row), new) for row, new in zip(x, as_points(study, x), strict=True)
        ]
        return [{name: point[name] for name in study.inputs} for point in found]


def _on_both_meshes(
    fine: _Mesh, coarse: _Mesh, seed: int, is_last: bool
) -> tuple[list[Point], list[Point], bool]:
    """The fine points, the coarse ones, and whether the design has reached its precision."""
    from overbank.design.fidelity import first_fine_points, propose_both

    study = fine.study
    if not fine.count:
        return [], coarse.propose(seed), False
    if not isinstance(study.design, Adaptive | Tail) or len(fine.good) < FEWEST_FINE_RUNS:
        tried = np.vstack([fine.x, fine.failed])
        x = first_fine_points(study, *coarse.finished, fine.count, seed, tried)
        return distinct(coarse.points_at(x), known=fine.points), coarse.propose(seed), False

    # The last round has no later one to leave runs to, so each mesh spends its own count.
    shared = 0 if is_last else coarse.count
    ratio = _cost_ratio(fine.good, coarse.good)
    anywhere = not coarse.study.case or coarse.left >= fine.count  # each new point needs a twin
    arguments = fine.count, shared, ratio, seed, fine.failed, coarse.failed, anywhere
    fine_x, coarse_x = propose_both(study, fine.finished, coarse.finished, *arguments)
    if not (len(fine_x) or len(coarse_x)):
        return [], [], True
    points = distinct(coarse.points_at(fine_x), known=fine.points)[: fine.left]
    if not coarse.study.case:
        return points, [], False
    others = coarse.propose(seed) if is_last else coarse.points_at(coarse_x)
    more = distinct(points + others, known=coarse.points)[: coarse.left]
    without_twin = distinct(points, known=coarse.points + more)
    return distinct(points, known=without_twin), more, False


def _cost_ratio(fine: pd.DataFrame, coarse: pd.DataFrame) -> float:
    """What a fine run costs, in coarse runs; 1 for a table, none of which can be bought."""
    of_coarse = coarse[COST_COLUMN].mean()
    return max(fine[COST_COLUMN].mean() / of_coarse, 1.0) if of_coarse > 0 else 1.0
