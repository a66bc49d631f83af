"""One study calibrates an input, and another takes the posterior as its law."""

import pandas as pd
import pytest
from analysis_cases import UNIT
from support import call, make_study


@pytest.mark.slow
def test_a_forecast_follows_the_calibration(tmp_path):
    posterior = {"law": "posterior", "study": "past", "range": [0, 1]}
    config = {
        "model": {"kind": "python", "function": "model.py:evaluate"},
        "inputs": {"a": UNIT, "b": UNIT},
        "outputs": {"y": {}},
        "events": {"high": {"output": "y", "above": 0.8}},
        "studies": {
            "past": {"runs": 20, "observed": "marks.csv"},
            "next": {"runs": 20, "inputs": {"a": posterior, "b": posterior}},
        },
    }
    files = {
        "model.py": "def evaluate(x):\n    return {'y': x['a'] + x['b']}\n",
        "marks.csv": "output,value,sd\ny,0.8,0.05\n",
    }
    targets = [
        f"results/next/{name}.csv" for name in ("quantiles", "importance", "reference_indices")
    ]
    call(make_study(tmp_path, config, files), "snakemake", *targets, "--cores", 1)
    table = pd.read_csv(tmp_path / targets[0]).set_index(["law", "probability"])["value"]
    # Only the sum was observed: the margins alone know little, their dependence a lot.
    assert table["dependent", 0.95] == pytest.approx(0.8 + 1.645 * 0.05, abs=0.02)
    assert table["independent", 0.95] > 1.2


@pytest.mark.slow
def test_a_forecast_from_a_model_that_cannot_fit_is_unreliable_until_the_data_fit(tmp_path):
    posterior = {"law": "posterior", "study": "past", "range": [0, 1]}
    config = {
        "model": {"kind": "python", "function": "model.py:evaluate", "vectorised": True},
        "inputs": {"a": UNIT},
        "outputs": {"y": {}, "z": {}},
        "studies": {
            "past": {"observed": "marks.csv"},
            "next": {"runs": 12, "inputs": {"a": posterior}},
        },
    }
    files = {"model.py": "def evaluate(x):\n    return {'y': x['a'], 'z': 2 * x['a']}\n"}
    folder = make_study(tmp_path, config, files)
    for z, reliable in ((0.8, False), (1.0, True)):
        (folder / "marks.csv").write_text(f"output,value,sd\ny,0.5,0.01\nz,{z},0.01\n")
        call(folder, "snakemake", "results/next/quantiles.csv", "--cores", 1)
        medians = pd.read_csv(folder / "results/next/quantiles.csv").query("probability == 0.5")
        assert set(medians["reliable"]) == {reliable}
        assert reliable or medians["caution"].str.contains("posterior of past").all()
