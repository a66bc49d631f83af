"""Reports of quick models, made by the workflow's own steps but in one process."""

import contextlib
import html
import importlib
import re
import shutil
from itertools import combinations
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from matplotlib.text import Text
from support import make_study

from overbank.campaign.plan import Plan
from overbank.config.load import load_config
from overbank.files import digest, write_json
from overbank.report.assembly import assemble
from overbank.report.labels import labels_of, with_labels
from overbank.report.results import StudyResults
from overbank.report.study import write_part
from overbank.report.style import settle
from overbank.steps import hazard
from overbank.tables import read_result, write_table
from overbank.workflow.provenance import provenance_so_far
from overbank.workflow.results import result_files

STEPS = {
    "surrogate.nc": ["surrogate", "uncertainty", "sensitivity"],
    "hazard.csv": ["hazard"],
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
            study = with_labels(planned.study, labels_of(planned.study, plan.config))
            files = result_files(planned)
            results, design = Path("results", study.name), planned.design
            runs = _runs(pd.DataFrame([*design.points, *design.checks]), len(design.checks), model)
            write_table(runs, results / "runs.csv")
            provenance["studies"][study.name]["runs"] = runs["run"].tolist()
            for step in (step for file in STEPS if file in files for step in STEPS[file]):
                importlib.import_module(f"overbank.steps.{step}").run(study, results)
            if "hazard.csv" in files:
                run_design_floods(results, model)
                hazard.rank(study, results)
            studies.append(StudyResults(study, results, files))
        if len(folders := [of.folder for of in studies if of.has("hazard.csv")]) > 1:
            hazard.compare(folders, Path("results/hazard_differences.csv"))
        write_json(Path("results/provenance.json"), provenance)
    return studies


def run_design_floods(results, model):
    floods = read_result(results / "aimed_floods.csv", ["output"])
    outputs = pd.DataFrame(model(floods))
    floods["simulated"] = [outputs[name][row] for row, name in floods["output"].items()]
    write_table(floods, results / "design_floods.csv")
    hazard.verify(floods, results)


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
        config = load_config(Path("config/config.yaml"))
        labels = {name: entry.label for name, entry in config.studies.items()}
        assemble(Path("results"), parts, config.report, labels)
    return folder / "results/report.html"


def statements(page_file, within=""):
    """The warnings and findings as plain text: of page one if `within` is "cover", or else all."""
    page = page_file.read_text(encoding="utf-8")
    items = re.findall(r"<li>(.*?)</li>", page)
    items += [] if within else re.findall(r'<p class="statement.*?">(.*?)</p>', page)
    return [" ".join(html.unescape(re.sub("<.*?>", "", item)).split()) for item in items]


def printed_pages(page):
    """How many A4 pages an opened report takes: page one, all before the annex, and in all."""
    counts = []
    for hidden in ("main > :not(#findings)", "#annex", "nav"):
        toggle = "(e, shown) => e.forEach(it => it.style.display = shown)"
        page.eval_on_selector_all(hidden, toggle, "none")
        counts.append(len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True))))
        page.eval_on_selector_all(hidden, toggle, "")
    return counts


def faults_of(figure):
    """The texts that leave the figure or cover each other, by the renderer's own extents."""
    settle(figure)
    drawn, draw = [], Text.draw

    def noting(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            drawn.append((text.get_text(), Text.get_window_extent(text, renderer).padded(-2)))

    with mock.patch.object(Text, "draw", noting):
        figure.draw_without_rendering()
    whole = figure.bbox
    cut = [t for t, box in drawn if "…" in t or (box.min < 0).any() or (box.max > whole.max).any()]
    return cut + [(a, b) for (a, one), (b, other) in combinations(drawn, 2) if one.overlaps(other)]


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
