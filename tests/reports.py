"""Reports of quick models, made by the workflow's own steps but in one process."""

import contextlib
import importlib
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from support import make_study

from overbank.campaign.plan import Plan
from overbank.files import digest, write_json
from overbank.report.assembly import assemble
from overbank.report.results import StudyResults
from overbank.report.study import write_part
from overbank.tables import write_table
from overbank.workflow.provenance import provenance_so_far
from overbank.workflow.results import result_files

STEPS = {
    "surrogate.nc": ["surrogate", "uncertainty", "sensitivity"],
    "importance.csv": ["classifiers", "importance"],
}
CHROMIUM = shutil.which("chromium")


def uniform(*names):
    return {name: {"law": "uniform", "min": 0, "max": 1} for name in names}


def analyse(folder, config, model):
    """`model` gives a table of outputs for a table of inputs; a blank output is a failed run."""
    config = {"model": {"kind": "python", "function": "model.py:f"}} | config
    make_study(folder, config, {"model.py": "def f(x): ..."})
    studies = []
    with contextlib.chdir(folder):
        plan = Plan()
        provenance = provenance_so_far(plan)
        for planned in plan.studies:
            study, files = planned.study, result_files(planned)
            results, design = Path("results", study.name), planned.design
            runs = _runs(pd.DataFrame([*design.points, *design.checks]), len(design.checks), model)
            write_table(runs, results / "runs.csv")
            provenance["studies"][study.name]["runs"] = runs["run"].tolist()
            for step in (step for file in STEPS if file in files for step in STEPS[file]):
                importlib.import_module(f"overbank.steps.{step}").run(study, results)
            studies.append(StudyResults(study, results, files))
        write_json(Path("results/provenance.json"), provenance)
    return studies


def _runs(inputs, checks, model):
    outputs = pd.DataFrame(model(inputs))
    failed = outputs.isna().any(axis=1)
    about = {
        "run": [digest(row) for row in inputs.to_dict("records")],
        "status": np.where(failed, "failed", "ok"),
        "reason": np.where(failed, "<b>too high</b>", ""),
        "role": ["design"] * (len(inputs) - checks) + ["check"] * checks,
    }
    return pd.concat([pd.DataFrame(about), inputs, outputs[~failed]], axis=1)


def report(folder, studies):
    with contextlib.chdir(folder):
        parts = [results.folder / "figures/report_part.json" for results in studies]
        for results, part in zip(studies, parts, strict=True):
            write_part(results, part)
        assemble(Path("results"), parts, folder.name)
    return folder / "results/report.html"


@contextlib.contextmanager
def opened(page_file):
    """The page in Chromium with no network, and a list of its errors and requests for more."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page, trouble = browser.new_page(offline=True), []
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("request", lambda it: it.is_navigation_request() or trouble.append(it.url))
        page.goto(page_file.as_uri())
        yield page, trouble
        browser.close()
