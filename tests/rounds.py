"""A campaign's stages, done in this process as the workflow would do them."""

from pathlib import Path

from support import make_study

from overbank.campaign.manifest import Manifest
from overbank.campaign.plan import Plan
from overbank.campaign.run_list import read_run_list, run_list_of
from overbank.campaign.store import run_name
from overbank.campaign.worker import work
from overbank.files import digest, write_json
from overbank.steps import place_round

MODELS = """\
def fine(x):
    return {"y": x["q"] ** 0.6 * (1 + x["k"] ** 2)}

def coarse(x):
    if x["k"] > x.get("fails_above", 9):
        raise ValueError("the step is too long")
    return {"y": 0.9 * x["q"] ** 0.6 * (1 + x["k"] ** 2) + x["k"]}
"""
COARSE = {"function": "model.py:coarse"}
RARE = {"floods_per_year": 1, "return_periods": [100, 1000]}


def config_with(**studies):
    return {
        "model": {"kind": "python", "function": "model.py:fine", "trace": False},
        "inputs": {
            "q": {"law": "lognormal", "mean": 100, "sd": 30},
            "k": {"law": "uniform", "min": 0, "max": 1},
        },
        "outputs": {"y": {}},
        "studies": studies,
    }


class Rounds:
    """Its study folder must be the current one."""

    def __init__(self, **studies):
        self.config, self.tables = config_with(**studies), {}
        make_study(Path(), self.config, {"model.py": MODELS})

    def plan(self):
        make_study(Path(), self.config)
        plan = Plan()
        plan.check()
        return plan

    def run(self):
        """The runs started, by line of the plan. A repeat must then find nothing changed."""
        plan, self.started = self.plan(), {}
        names = [digest(run_list_of(study)[1]) for study in plan.studies]
        lists = [run_list_of(study)[0] for study in plan.studies]
        plan.store.create()
        for study, content in zip(plan.studies, lists, strict=True):
            write_json(Path("list.json"), content)
            study.design.record()
            self._run_placed(study)
            for round_ in study.open_rounds:
                position = study.design.rounds.index(round_)
                place_round.run(study.study, Path("list.json"), position)
                self._run_placed(study)
            listed = read_run_list(Path("list.json"))
            for mesh, one in zip(reversed(study.meshes), listed, strict=False):
                self.tables[mesh.title] = one.table(mesh.study)
        again = self.plan().studies
        assert not any(study.has_work for study in again)
        assert [digest(run_list_of(study)[1]) for study in again] == names
        return self.started

    def _run_placed(self, study):
        for mesh in (mesh for mesh in study.meshes if mesh.case):
            case, points = mesh.case, [*mesh.design.placed, *mesh.design.checks]
            runs = {run_name(case.name, point): point for point in points}
            fields = case.for_jobs() | {"outputs": mesh.study.outputs, "runs": runs}
            manifest = Manifest(title="test", store="store", **fields)
            if unsettled := manifest.unsettled():
                self.started[mesh.title] = self.started.get(mesh.title, 0) + len(unsettled)
                work(manifest)

    def points(self, title):
        return set(self.tables[title][["q", "k"]].itertuples(index=False))
