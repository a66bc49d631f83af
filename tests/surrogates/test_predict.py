"""The surrogate step, and `overbank predict` on what it wrote."""

import io

import numpy as np
import pandas as pd
import pytest
from support import call
from threadpoolctl import threadpool_limits

from overbank import api
from overbank.commands.predict import _read_points, predict
from overbank.config.study import Study
from overbank.errors import OverbankError
from overbank.steps import surrogate
from overbank.tables import write_table

STUDY = Study(
    name="main",
    outputs={"depth": {"min": 0, "unit": "m"}, "breached": {"regime": True}},
    ranges={"flow": (100, 500), "site": (0, 1)},
    choices={"site": ["amont", "aval"]},
    fixed={"ks": 15},
    max_failed=0.1,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("étude")
    flow = np.random.default_rng(0).uniform(100, 500, 41)
    runs = pd.DataFrame({"run": [f"{i:03}" for i in range(41)], "status": "ok", "reason": ""})
    runs = runs.assign(
        role=["design"] * 31 + ["check"] * 10, flow=flow, site=np.resize(["amont", "aval"], 41)
    )
    runs = runs.assign(
        depth=flow / 200 + (runs["site"] == "aval") + (flow > 300), breached=1 * (flow > 300)
    )
    runs.loc[0, ["status", "depth"]] = "failed", np.nan
    write_table(runs, folder / "results/main/runs.csv")
    with threadpool_limits(1):
        surrogate.run(STUDY, folder / "results/main")
    return folder


def test_scores_follow_from_the_predictions(folder):
    scores = pd.read_csv(folder / "results/main/validation.csv").set_index("method")
    predictions = pd.read_csv(folder / "results/main/predictions.csv")
    assert predictions["method"].value_counts().to_dict() == {"loo": 30, "kfold": 30, "check": 10}
    assert set(predictions.query("method == 'check'")["run"]) == set(range(31, 41))
    for method, rows in predictions.groupby("method"):
        errors = rows["predicted"] - rows["simulated"]
        q2 = 1 - (errors**2).mean() / rows["simulated"].var(ddof=0)
        expected = [np.sqrt((errors**2).mean()), errors.abs().mean(), q2]
        assert scores.loc[method, ["rmse", "mae", "q2"]].tolist() == pytest.approx(expected)
        assert q2 > 0.9


def test_predict_prints_inputs_then_outputs(folder):
    (folder / "points.csv").write_text("Site;flow\nAVAL;450,5\namont;100\n")
    table = pd.read_csv(
        io.StringIO(call(folder, "overbank", "predict", "main", "points.csv").stdout)
    )
    assert list(table) == ["site", "flow", "depth", "depth_sd", "breached", "breached_probability"]
    assert table["depth"].tolist() == pytest.approx([450.5 / 200 + 2, 0.5], abs=0.02)
    assert table["breached"].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("study", "text", "said"),
    [
        (
            "main",
            "flow,site\n200,aval\n501,aval\n",
            "line 3: flow = 501 is outside .* --extrapolate",
        ),
        (
            "main",
            "flow,site\n200,avl\n",
            "line 2: 'avl' is no value of site. Did you mean 'aval'",
        ),
        ("main", "flow\n200\n", "site"),
        ("main", "flow,site,ks\n200,aval,15\n200,aval,20\n", "line 3: ks is 20.0, but .* fixes it"),
        ("mian", "flow,site\n200,aval\n", "no surrogate .* Did you mean 'main'"),
    ],
)
def test_predict_refuses(folder, monkeypatch, tmp_path, study, text, said):
    monkeypatch.chdir(folder)
    (tmp_path / "points.csv").write_text(text)
    with pytest.raises(OverbankError, match=said):
        predict(study, tmp_path / "points.csv")


def test_predict_extrapolates_when_told(folder, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(folder)
    (tmp_path / "points.csv").write_text("flow,site\n520,amont\n")
    predict("main", tmp_path / "points.csv", extrapolate=True)
    assert pd.read_csv(io.StringIO(capsys.readouterr().out))["depth"][0] == pytest.approx(
        3.6, abs=0.05
    )


def test_the_python_interface_extrapolates_only_when_told(folder, tmp_path):
    api.Surrogate.load(folder / "results/main/surrogate.nc").save(tmp_path / "copy.nc")
    loaded, beyond = api.Surrogate.load(str(tmp_path / "copy.nc")), np.array([[200, 0], [520, 0]])
    for ask in (loaded.predict, loaded.respond, loaded.regime_probabilities, loaded.paths(2, 0)):
        with pytest.raises(OverbankError, match=r"row 1: flow = 520 is outside .*extrapolating"):
            ask(beyond)
    assert loaded.extrapolating().predict(beyond)[0][:, 0] == pytest.approx([1, 3.6], abs=0.05)
    by_name = loaded.predict(pd.DataFrame({"site": [1], "flow": [200]}))[0]
    assert by_name.item() == pytest.approx(2, abs=0.05)
    for wrong in ([200, 0], [[200]], [[np.nan, 0]]):
        with pytest.raises(OverbankError, match="one column for each of flow, site"):
            loaded.predict(wrong)


def test_a_fixed_choice_may_be_spelt_in_any_way(folder, tmp_path):
    fitted = api.Surrogate.load(folder / "results/main/surrogate.nc")
    fitted.space.fixed["bank"] = "Left"
    (tmp_path / "points.csv").write_text("flow,site,bank\n200,aval,LEFT\n")
    assert _read_points(tmp_path / "points.csv", fitted)[1].tolist() == [[200, 1]]
    (tmp_path / "points.csv").write_text("flow,site,bank\n200,aval,right\n")
    with pytest.raises(OverbankError, match="fixes it at Left"):
        _read_points(tmp_path / "points.csv", fitted)


def test_a_long_table_is_printed_in_pieces_under_one_header(folder, monkeypatch, capsys):
    flows = np.linspace(100, 500, 5000)
    pd.DataFrame({"flow": flows, "site": "aval"}).to_csv(folder / "many.csv", index=False)
    monkeypatch.chdir(folder)
    predict("main", folder / "many.csv")
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert table["flow"].to_numpy() == pytest.approx(flows)
    assert np.median(abs(table["depth"] - (flows / 200 + 1 + (flows > 300)))) < 0.01
