"""The API's analyses and fits give what the workflow and the commands give."""

import importlib

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from analysis_cases import UNIT, pair, study_of

from overbank.api import JointLaw, OverbankError, analyse_runs, fit_record, joint_law
from overbank.commands.fit import fit as fit_command
from overbank.report.in_memory import FIGURES
from overbank.tables import read_result, write_table

STUDY = study_of(
    {"q": UNIT, "b": UNIT, "site": {"law": "choice", "values": ["north", "south"]}},
    dependence=[pair("q", "b", "gaussian", 0.5)],
    groups={"flood": ["q", "b"]},
    outputs={"y": {"unit": "m"}, "z": {}},
    events={"high": {"output": "y", "above": 2}, "low": {"output": "z", "below": 0.2}},
    analysis={"floods_per_year": 2},
    surrogate="kriging",
    max_failed=0.1,
)
LAW = joint_law({"q": UNIT, "b": UNIT})
RUNS = LAW.sample_table(16).eval("y = 2 * q + b")


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    runs = JointLaw(STUDY, dependent=False).sample_table(40)
    runs = runs.assign(y=2 * runs["q"] + runs["b"] ** 2 + 0.3 * (runs["site"] == "south"))
    runs = runs.assign(z=runs["b"], run=runs.index, status="ok", reason="", role="design")
    runs.loc[36:, "role"], runs.loc[0, "status"] = "check", "failed"
    folder = tmp_path_factory.mktemp("both")
    write_table(runs, folder / "runs.csv")
    for step in ("surrogate", "uncertainty", "sensitivity", "classifiers", "importance"):
        importlib.import_module(f"overbank.steps.{step}").run(STUDY, folder)
    return folder, analyse_runs(read_result(folder / "runs.csv"), STUDY)


def test_every_table_equals_the_workflows(both, tmp_path):
    folder, found = both
    names = {path.stem for path in folder.glob("*.csv")} - {"runs", "classifiers"}
    assert len(names) == 13
    for name in names:
        write_table(found.table(name), tmp_path / "own.csv")
        own, written = read_result(tmp_path / "own.csv"), read_result(folder / f"{name}.csv")
        pd.testing.assert_frame_equal(own, written, rtol=1e-9, obj=name)


def test_every_figure_is_drawn_and_leaves_the_style_alone(both):
    with mpl.rc_context({"font.size": 13}):
        for name in (name for names in FIGURES.values() for name in names if name != "hazard"):
            assert (figure := both[1].plot(name)).axes
        assert mpl.rcParams["font.size"] == 13
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_yes_or_no_and_a_blank_output():
    runs = LAW.sample_table(60).eval("wet = q > 0.75").astype({"wet": object})
    runs.loc[3, "wet"] = None
    events = {"e": {"output": "wet", "equals": True}}
    found = analyse_runs(runs, LAW, {"wet": {"regime": True}}, events=events)
    assert found.table("runs")["status"].value_counts().to_dict() == {"ok": 59, "failed": 1}
    assert found.events()["value"].tolist() == pytest.approx([0.25, 0.25], abs=0.03)
    assert list(found.samples()) == ["q", "b", "wet"]


def analysed(runs=RUNS, outputs="y", **keys):
    return analyse_runs(runs, LAW, outputs, **keys)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: analysed(RUNS.to_numpy()), "runs: give a data frame"),
        (lambda: analysed(RUNS.drop(columns="b")), "runs: there is no column b"),
        (lambda: analysed(RUNS[:4]), "too few.*screen_inputs"),
        (lambda: analysed(RUNS.assign(y=RUNS["y"][2:])), "2 of 16 failed"),
        (lambda: analysed(RUNS.assign(y="dry")), "regime: True"),
        (lambda: analysed(RUNS.assign(status="done")), "Write ok or failed"),
        (lambda: analysed(RUNS.assign(b=0.5)), "b is 0.5 in every row"),
        (lambda: analysed(outputs=None), "outputs: give their names"),
        (lambda: analysed(outputs="q"), "q is an input too"),
        (lambda: analysed(outputs={"y": {"max": 1}}), "beyond its `max`"),
        (lambda: analysed(events={"e": {"output": "Y", "above": 1}}), "Did you mean 'y'"),
        (lambda: analysed(analysis={"interval": 90}), "analysis.interval: should be less"),
        (lambda: analysed().table("quantile"), "Did you mean 'quantiles'"),
        (lambda: analysed().table("importance"), "Give `analyse_runs` events"),
        (lambda: analysed().plot("events"), "no figure 'events'"),
        (lambda: fit_record(RUNS[:5]), r"^data \(its first row is line 2\).*`columns`"),
        (lambda: fit_record(RUNS, treshold=3), "Did you mean 'threshold'"),
        (lambda: fit_record("absent.csv"), "absent.csv"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(OverbankError, match=message):
        call()


def test_a_record_in_a_series_is_fitted_as_the_command_fits_its_file(tmp_path):
    rng, hours = np.random.default_rng(0), np.arange(0, 4 * 8760, 6)
    flow = np.full(len(hours), 10.0)
    for start in np.arange(500, hours[-1] - 500, 1100):
        rise, fall = rng.uniform(20, 60), rng.uniform(60, 150)
        flow += np.interp(hours - start, [0, rise, rise + fall], [0, 60 + rng.exponential(80), 0])
    record = pd.Series(flow, pd.Timestamp("2001") + pd.to_timedelta(hours, "h"), name="flow")
    record.rename_axis("date").to_csv(file := tmp_path / "gauge.csv")
    fit_command(file, tmp_path / "out", threshold=50, base=15, time_unit="h")
    fit = fit_record(record, threshold=50, base=15, time_unit="h")
    assert "draws:" not in fit.config
    blocks = (tmp_path / "out/laws.yaml").read_text(encoding="utf-8")
    assert fit.write_laws(tmp_path / "own") == blocks.replace("/out/draws", "/own/draws")
    assert (tmp_path / "own/draws.csv").read_text() == (tmp_path / "out/draws.csv").read_text()
    assert fit.law.names == ["qmax", "tm", "d"]
    assert (len(fit.events), fit.floods_per_year) == (31, pytest.approx(7.75, abs=0.05))
    with pytest.raises(OverbankError, match="exists already"):
        fit.write_report(tmp_path / "out")
