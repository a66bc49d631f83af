"""Labels and the title block are for readers: nothing that is run or fitted depends on them."""

import contextlib

import pytest
from reports import uniform
from support import call, make_study

from overbank.campaign.aims import aim_of
from overbank.campaign.outdated import basis_of
from overbank.campaign.plan import Plan
from overbank.config.study import Study
from overbank.report.labels import labels_of, with_labels
from overbank.report.results import StudyResults
from overbank.workflow.settings import settings_files

FILES = {"model.py": "def f(x):\n    return {'y': x['a'] + x['b'] ** 2}\n"}


def config(**label):
    return {
        "model": {"kind": "python", "function": "model.py:f"},
        "inputs": {name: law | label for name, law in uniform("a", "b").items()},
        "outputs": {"y": label},
        "events": {"y": {"output": "y", "above": 1} | label},
        "studies": {"main": {"runs": 12, "checks": 2, "inputs": {"a": {"max": 2}}} | label},
    }


def test_a_label_changes_no_run_design_or_settings_file(tmp_path):
    def identity(**label):
        with contextlib.chdir(make_study(tmp_path, config(**label), FILES)):
            plan = Plan().study("main")
            study, design = plan.study, plan.design
            files = settings_files(study, tuple(Study.model_fields), refresh=False)
            basis = basis_of(study, plan.case, None)
            return plan.case.name, design.identity(), design.checks, aim_of(study), basis, files

    assert identity() == identity(label="peak flow")


def test_a_study_keeps_the_labels_of_the_config_and_tells_twins_apart(tmp_path):
    with contextlib.chdir(make_study(tmp_path, config(label="flow"), FILES)):
        plan = Plan()
        study = plan.study("main").study
    results = StudyResults(with_labels(study, labels_of(study, plan.config)), tmp_path, [])
    assert [results.named("a", first=True), results.event("y")] == ["Flow (a)", "flow"]


@pytest.mark.slow
def test_a_label_redraws_the_figures_and_a_title_only_the_page(tmp_path):
    def rules(config):
        done = call(make_study(tmp_path, config, FILES), "snakemake", "--cores", 1)
        lines = (done.stdout + done.stderr).splitlines()
        return {line.split()[1][:-1] for line in lines if line.startswith(("rule ", "localrule "))}

    plain = config() | {"events": {}, "report": {"title": "First"}}
    labelled = config(label="flow") | {"events": {}, "report": {"title": "First"}}
    assert "surrogate" in rules(plain)
    assert rules(labelled) == {"figures", "report", "everything"}
    assert rules(labelled | {"report": {"title": "Second"}}) == {"report", "everything"}
    page = (tmp_path / "results/report.html").read_text(encoding="utf-8")
    assert "<h1>Second</h1>" in page
    assert "The flow (y) exceeds" in page
