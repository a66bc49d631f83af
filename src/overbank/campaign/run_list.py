"""What the steps that read a study's runs are told of its design, on each mesh."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from overbank.campaign.cost import summary
from overbank.campaign.rounds import Round, placed_points
from overbank.campaign.study_plan import StudyPlan
from overbank.config.study import Point, Study
from overbank.files import read_json

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class RunList:
    inputs: list[str]
    first: list[Point]
    checks: list[Point]
    rounds: list[Round]
    size: int
    allowance: int  # the runs that its own rounds may add between them
    summary: dict[str, Any]
    with_cost: bool

    @property
    def placed(self) -> list[Point]:
        return list(placed_points(self.first, self.rounds))

    def table(self, study: Study, with_checks: bool = True) -> "pd.DataFrame":
        from overbank.campaign.collect import table_of_runs

        roles = {"design": self.placed, "check": self.checks if with_checks else []}
        return table_of_runs(study, self.inputs, roles, self.with_cost)


def run_list_of(plan: StudyPlan) -> tuple[list[dict[str, Any]], Any]:
    """The content of the file, and the part of it that stays the same when rounds are placed."""
    meshes = [plan, plan.coarse] if plan.coarse else [plan]
    content = [
        {
            "inputs": list(plan.study.inputs),
            "first": mesh.design.points,
            "checks": mesh.design.checks,
            "rounds": [vars(r) | {"record": str(r.record)} for r in mesh.design.rounds],
            "size": mesh.design.size,
            "allowance": mesh.design.allowance,
            "summary": summary(mesh),
            "with_cost": bool(plan.coarse),
        }
        for mesh in meshes
    ]
    summaries = [listed["summary"] for listed in content]
    design, retries = plan.design, [mesh.retries for mesh in meshes]
    return content, [
        sorted(plan.study.inputs),
        design.identity(),
        design.checks,
        summaries,
        retries,
    ]


def read_run_list(path: Path) -> tuple[RunList, RunList | None]:
    """That of the fine runs, and that of any coarse ones."""
    fine, *coarse = (
        RunList(**listed | {"rounds": [_round(fields) for fields in listed["rounds"]]})
        for listed in read_json(path)
    )
    return fine, coarse[0] if coarse else None


def _round(fields: dict[str, Any]) -> Round:
    return replace(Round(**fields), record=Path(fields["record"]))
