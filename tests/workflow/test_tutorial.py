import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT

from overbank.models.templates import Template

DYKE = ROOT / "resources" / "dyke_breach"


def write_plain_case(folder):
    """The dyke's river as a user's own case: no template, no breach, and half an hour long."""
    folder.mkdir()
    for name in ("mesh.slf", "mesh.cli", "steady.slf"):
        shutil.copy(DYKE / name, folder)
    names = {"ks": 15, "has_keyword": lambda keyword: False}
    steering = Template(DYKE / "breach.cas.j2").render(names).decode().replace("14400.", "1800.")
    (folder / "river.cas").write_text(re.sub(r"BREACHES DATA FILE.*\n", "", steering))
    (folder / "flood.liq").write_text(
        "T SL(1) Q(2)\ns m m3/s\n0 0.87 50\n1800 2 300\n9000 0.87 50\n"
    )


def write_french_record(path):
    """Thirty years of a logger that is read daily, and every ten minutes in its 60 floods."""
    random, floods = np.random.default_rng(0), np.arange(90, 30 * 365, 183) * 1440 + 300
    minutes = np.union1d(np.arange(30 * 365) * 1440, floods[:, None] + np.arange(-60, 300, 10))
    flow = np.full(len(minutes), 50.0)
    for start in floods:
        rise, duration = 26 + random.exponential(50), random.uniform(70, 130)
        times = start + duration * np.array([0, random.uniform(0.2, 0.35), 1])
        flow += np.interp(minutes, times, [0, rise, 0])
    dates = pd.Timestamp("1990-01-01") + pd.to_timedelta(minutes, "min")
    record = pd.DataFrame({"Date": dates.strftime("%d/%m/%Y %H:%M"), "Débit (m³/s)": flow.round(1)})
    record.to_csv(path, sep=";", decimal=",", index=False, encoding="cp1252")


@pytest.mark.slow
def test_the_commands_of_the_tutorial_lead_to_a_report(tmp_path):
    write_plain_case(tmp_path / "river")
    write_french_record(tmp_path / "gauge.csv")
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    active = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=active, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-4000:]

    results = tmp_path / "my-study" / "results"
    assert len(pd.read_csv(tmp_path / "my-study/floods/floods.csv")) == 60
    runs = pd.read_csv(results / "today/runs.csv")
    assert (runs["status"] == "ok").all()
    hazard = pd.read_csv(results / "today/hazard.csv").query("law == 'dependent'")
    assert hazard["return_period"].tolist() == [100, 1000, 10_000]
    assert (hazard["value"].diff().dropna() > 0.2).all()
    assert (hazard["high"] - hazard["low"] > 0.3).all()
    assert (hazard["from_laws"] > 0.5).all()
    assert (runs["tm"] < runs["d"]).all()
    assert "deck_is_wet" in (results / "report.html").read_text(encoding="utf-8")
    predicted = pd.read_csv(io.StringIO("\n".join(done.stdout.splitlines()[-2:])))
    assert runs["bridge"].min() < predicted["bridge"][0] < runs["bridge"].max()
