"""One report with every awkward thing in it, read as a user would."""

import re

import numpy as np
import pandas as pd
import pytest
import reports
from PIL import Image

from overbank.config.report import Report
from overbank.report import page as page_module
from overbank.report.assembly import assemble
from overbank.tables import read_result

COST = "x<i>$\\cost$ & co"
CONFIG = {
    "inputs": {
        "q": {"law": "normal", "mean": 0.5, "sd": 0.15, "range": [0.1, 0.95], "unit": "m³/s"},
        "d": {"law": "uniform", "min": 0, "max": 1},
        "site": {"law": "choice", "values": ["_north", "$south$"]},
    },
    "dependence": [{"pair": ["q", "d"], "copula": "gaussian", "parameters": [0.8]}],
    "constraints": ["d < q + 0.55"],
    "groups": {"flood": ["q", "d"]},
    "outputs": {"h": {"unit": "m"}, COST: {"unit": "$"}, "dry": {}},
    "events": {"deep": {"output": "h", "above": 3}},
    "analysis": {"floods_per_year": 2, "probabilities": [0.05, 0.5, 0.95]},
    "studies": {
        "today": {"runs": 50, "checks": 8, "max_failed": 0.2},
        "wetter": {"runs": 30, "inputs": {"q": {"mean": 0.6}}, "outputs": {"h": {"unit": "m"}},
                   "max_failed": 0.2},
        "sweep": {"design": {"kind": "sweep", "values": 5,
                             "inputs": {"q": [0, 0.5, 0.8], "d": [0, 0.5, 1]}}},
    },
}  # fmt: skip


def model(x):
    # Whatever the design, the run farthest from the law fails; the short sweep has no failure.
    gap = x["q"] - x["d"]
    fails = (gap == gap.max()) & (len(x) > 20)
    noise = np.random.default_rng(0).normal(size=len(x))
    return {"h": (4 * x["q"] + x["d"]).mask(fails), COST: noise, "dry": 0.0}


@pytest.fixture(scope="module")
def page_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("étude 1")
    return reports.report(folder, reports.analyse(folder, CONFIG, model))


@pytest.fixture(scope="module")
def statements(page_file):
    """The warnings and findings, in order, as plain text."""
    return reports.statements(page_file)


def said(statements, start):
    return next(statement for statement in statements if start in statement)


def figures_in(text):
    return [float(figure) for figure in re.findall(r"\d+\.?\d*", text)]


def value(page_file, file, **where):
    rows = read_result(page_file.parent / file)
    return rows.loc[(rows[list(where)] == pd.Series(where)).all(axis=1), "value"].item()


def test_a_poor_surrogate_is_said_first_and_nothing_is_concluded_from_it(statements):
    assert f"too poor to conclude anything about {COST}" in statements[0]
    assert not [text for text in statements if f"quantile of {COST}" in text]


def test_page_one_answers_for_the_first_reliable_output(page_file):
    cover = reports.statements(page_file, "cover")
    findings = cover[next(at for at, text in enumerate(cover) if text.startswith("h exceeds")) :]
    assert len(findings) == 5
    level = value(page_file, "today/quantiles.csv", output="h", law="dependent", probability=0.95)
    assert figures_in(findings[0])[:4] == pytest.approx([level, 1, 20, 10], abs=0.01)
    assert "would narrow" in findings[1]
    assert "varies most with q (" in findings[2]
    assert page_file.parents[1].name not in page_file.read_text(encoding="utf-8")


def test_the_quantile_finding_gives_the_tables_figures_and_the_driver(page_file, statements):
    free, tied = (
        value(page_file, "today/quantiles.csv", output="h", law=law, probability=0.95)
        for law in ("independent", "dependent")
    )
    finding = said(statements, "Dependence raises the 95% quantile of h from")
    assert figures_in(finding)[1:3] == pytest.approx([free, tied], abs=0.01)
    assert "about once in 10 years" in finding
    assert "driven by q (" in finding


def test_rankings_groups_and_events_are_told(page_file, statements):
    assert "site" in said(statements, "For h, the ranking is settled: q, then d.")
    assert said(statements, "By groups of inputs, h is driven by flood (100%")
    percent = 100 * value(page_file, "today/events.csv", law="dependent")
    assert figures_in(said(statements, "deep (h above 3 m) is"))[1] == pytest.approx(
        percent, abs=0.5
    )
    assert said(statements, "deep is decided mostly by q")


def test_what_the_runs_leave_out_is_told(page_file, statements):
    failed = (read_result(page_file.parent / "today/runs.csv")["status"] == "failed").sum()
    assert any("lies near them" in text for text in statements if f"{failed} of 58 runs" in text)
    assert "lies beyond the ranges" in said(statements, "Widen the range of q")
    assert "d < q + 0.55" in said(statements, "The constraints reject")
    assert said(statements, "No run moves dry")
    assert said(statements, "On 8 checking runs")


def test_studies_are_compared(page_file, statements):
    assert said(statements, "today to study wetter (the law of q), the 95% quantile of h rises")


def test_the_sweep_names_its_largest_swing(statements):
    assert "Next: d (1.00 m)" in said(statements, "h moves most with q (3.20 m)")


def test_every_figure_is_a_file_fit_for_a_paper(page_file):
    links = re.findall(r'href="([^"#:]+)"', page_file.read_text(encoding="utf-8"))
    files = {page_file.parent / link for link in links}
    assert files == set(page_file.parent.glob("**/figures/*.p[dn][fg]"))
    wanted = {"histograms", "boxes", "cdfs", "indices", "predicted", "sweep", "input_pairs"}
    assert wanted <= {file.stem for file in files}
    assert min(Image.open(file).width for file in files if file.suffix == ".png") >= 600
    assert not [file for file in files if b"/Subtype /Type3" in file.read_bytes()]


@pytest.mark.skipif(not reports.CHROMIUM, reason="chromium is not on PATH")
def test_the_page_works_offline_on_screen_and_on_paper(page_file):
    with reports.opened(page_file) as (page, trouble):
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.locator("main i, main b, script").count() == 0
        assert COST in page.inner_text("main")
        targets = "[...document.links].filter(a => a.hash).map(a => decodeURI(a.hash.slice(1)))"
        assert page.evaluate(f"{targets}.every(id => document.getElementById(id))")
        assert reports.printed_pages(page)[0] == 1  # with five findings and three warnings
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 680, "height": 1000})  # A4 within its margins
        assert page.evaluate("document.documentElement.scrollWidth") <= 680
    assert not trouble


def test_figures_shrink_to_keep_the_page_under_its_limit(page_file, monkeypatch):
    limit = page_file.stat().st_size // 2
    monkeypatch.setattr(page_module, "MAX_BYTES", limit)
    monkeypatch.chdir(page_file.parents[1])
    parts = sorted(page_file.parent.glob("*/figures/report_part.json"))
    before = page_file.read_bytes()
    assemble(page_file.parent, parts, Report())
    after = page_file.read_bytes()
    page_file.write_bytes(before)
    assert len(after) <= limit
    assert after.count(b"<img") >= before.count(b"<img") - 1
