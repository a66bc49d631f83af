"""No finding contradicts a flag or a figure, or takes a borrowed share for a cause."""

import shutil

import pandas as pd
import pytest
import reports

from overbank.report import answers
from overbank.report.results import StudyResults
from overbank.report.section import Section
from overbank.report.sections import accuracy, distributions, events, importance, sensitivity
from overbank.tables import read_result, write_table

NORMAL = {"law": "normal", "mean": 0, "sd": 1}
CONFIG = {
    "inputs": dict.fromkeys(["q", "idle", "a", "b"], NORMAL),
    "dependence": [
        {"pair": ["q", "idle"], "copula": "gaussian", "parameters": [0.9]},
        {"pair": ["a", "b"], "copula": "gaussian", "parameters": [0.995]},
    ],
    "outputs": {"h": {}, "twins": {}},
    "events": {"deep": {"output": "h", "above": 0.5}},
    "analysis": {"probabilities": [0.5, 0.95]},
    "studies": {"main": {"runs": 60}},
}
SECTIONS = accuracy, distributions, sensitivity, events, importance


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("findings")
    [results] = reports.analyse(folder, CONFIG, lambda x: {"h": x["q"], "twins": x["a"] + x["b"]})
    return StudyResults(results.study, folder / results.folder, results.files)


@pytest.fixture
def results(analysed, tmp_path, monkeypatch):
    """A copy whose tables a test may edit. Its figures are drawn, but not saved."""
    monkeypatch.setattr("overbank.report.section.save_figure", lambda figure, stem: None)
    shutil.copytree(analysed.folder, tmp_path / "main")
    return StudyResults(analysed.study, tmp_path / "main", analysed.files)


def change(results, file, where, **values):
    table = read_result(results.folder / file, ["caution"])
    for column, value in values.items():
        table.loc[table.eval(where), column] = value
    write_table(table, results.folder / file)


def flag(results, file, where, caution="a cause that the report has never heard of"):
    change(results, file, where, reliable=False, caution=caution)


def said(results, *modules):
    """The warnings and findings of these sections as one text, and their blocks."""
    section = Section("", results.folder / "figures")
    for module in modules:
        module.build(results, section)
    items = section.warnings + section.findings
    return " ".join(f"{item['headline']} {item['detail']}" for item in items), section.blocks


def test_a_borrowed_share_is_no_cause_but_two_dependent_causes_are(results):
    text, blocks = said(results, *SECTIONS)
    # The share of an idle input is ρ² / 2 (Owen and Prieur 2017).
    assert "h hardly responds to idle (4" in text
    assert "h is driven by q (" in text
    assert "q, then idle (borrowed)" in text
    assert "deep is decided mostly by q (by Shapley)" in text
    assert "The share of idle may be borrowed" in text
    assert any("in brackets" in block.get("caption", "") for block in blocks)
    twins = results.indices.query("output == 'twins' and law == 'dependent' and `index` == 'total'")
    assert twins["value"].max() < 0.01
    sentence = text.split("twins is driven by ")[1].split(".")[0]
    assert "a (50%" in sentence
    assert "b (50%" in sentence


def test_an_input_that_a_constraint_ties_to_a_cause_does_not_decide_a_regime(tmp_path, monkeypatch):
    monkeypatch.setattr("overbank.report.section.save_figure", lambda figure, stem: None)
    config = {
        "inputs": reports.uniform("q", "crest", "dummy"),
        "constraints": ["abs(dummy - q) < 0.15"],
        "outputs": {"breach": {"regime": True}},
        "events": {"breaches": {"output": "breach", "equals": 1}},
        "studies": {"main": {"runs": 80}},
    }
    [found] = reports.analyse(tmp_path, config, lambda x: {"breach": 1 * (x.q - x.crest > 0.45)})
    text, _ = said(StudyResults(found.study, tmp_path / found.folder, found.files), importance)
    assert "breaches is decided mostly by crest and q (by Shapley)" in text
    assert "The share of dummy may be borrowed" in text


def test_a_total_index_that_is_not_told_from_zero_proves_no_cause(results):
    change(results, "indices.csv", "input == 'idle' and `index` == 'total'", value=0.1, high=0.2)
    text, _ = said(results, distributions)
    assert "h goes with idle (4" in text


def test_without_reliable_independent_results_nothing_is_said_of_them(results):
    for file in ("indices.csv", "quantiles.csv", "events.csv"):
        flag(results, file, "law == 'independent'")
    text, _ = said(results, distributions, sensitivity, events)
    assert "h goes with idle (4" in text
    assert "The 95% quantile of twins is" in text
    assert "The probability of deep" in text
    assert "with independent inputs, do not use the quantiles" in text
    assert "Dependence" not in text
    assert "with independent inputs)" not in text


def test_an_input_that_is_greyed_out_is_not_named(results):
    change(results, "indices.csv", "input == 'b'", low=0)
    change(results, "importance.csv", "input == 'a'", noise=False, value=0.2)
    change(results, "importance.csv", "input == 'a' and method == 'shapley'", noise=True)
    text, _ = said(results, distributions, importance)
    assert "twins is driven by a (50% of the variance)." in text
    assert "deep is decided mostly by q (by" in text


def test_an_unreliable_event_gets_no_causes(results):
    flag(results, "events.csv", "event == 'deep'")
    text, _ = said(results, events, importance)
    assert text.startswith("For deep, do not use the event probabilities marked †. A cause that")
    assert text.count("deep") == 1


def test_a_surrogate_is_never_both_poor_and_praised(results):
    flag(results, "quantiles.csv", "output == 'h'", "the surrogate is poor where this law lies")
    text, _ = said(results, accuracy, distributions)
    assert "The surrogate is poor where this law lies" in text
    assert "of the variance of unseen runs" not in text


def with_q2_under_the_law(results, q2):
    scores = read_result(results.folder / "accuracy.csv")
    scores["q2_weighted"] = [q2, 0.99] * 2  # two outputs, under two laws
    write_table(scores, results.folder / "accuracy.csv")


def test_the_worst_test_of_the_surrogate_is_the_one_quoted(results):
    with_q2_under_the_law(results, 0.93)
    text, blocks = said(results, accuracy)
    assert "predicts 93.0% of the variance" in text
    assert "weighted by the input law" in text
    assert any("Q², under the law" in block.get("columns", ()) for block in blocks)


def test_the_q2_that_a_caution_quotes_is_in_the_table_of_scores(results):
    scores = read_result(results.folder / "accuracy.csv").assign(q2_expected=-0.73)
    write_table(scores, results.folder / "accuracy.csv")
    [table] = [b for b in said(results, accuracy)[1] if "Q², expected" in b.get("columns", ())]
    assert table["rows"][0][table["columns"].index("Q², expected")] == "−0.730"


def test_page_one_answers_for_the_first_output_though_it_lacks_a_figure(results):
    rows = [("h", 10, False), ("h", 100, True), ("twins", 10, True), ("twins", 100, True)]
    levels = pd.DataFrame(rows, columns=["output", "return_period", "reliable"])
    levels = levels.assign(
        law="dependent", value=2.0, low=1.0, high=3.0, caution="no run got there"
    )
    analysis = results.study.analysis.model_copy(update={"return_periods": [10, 100]})
    results.study, results.hazard = results.study.model_copy(update={"analysis": analysis}), levels
    answers.of_hazard(results, cover := Section("", results.folder))
    assert cover.findings[0]["headline"] == "h reaches 2.0 once in 100\u00a0years."


def test_a_surrogate_that_fails_under_the_law_is_too_poor(results):
    with_q2_under_the_law(results, 0.2)
    for file in ("quantiles.csv", "indices.csv"):
        flag(results, file, "output == 'h'")
    flag(results, "events.csv", "event == 'deep'")
    text, _ = said(results, *SECTIONS)
    assert text.startswith("The surrogate is too poor to conclude anything about h (Q² 0.20 on")
    assert "quantile of h" not in text
    assert "h is driven" not in text
