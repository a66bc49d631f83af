"""The laws of real rivers, pasted unedited into the tutorial's study."""

import re
import subprocess

import pandas as pd
import pytest
from support import ROOT, call, reference_data
from workflow.test_tutorial import write_plain_case

from overbank.laws.fitting.fit import FitRequest, fit_law
from overbank.laws.fitting.floods import extract_floods
from overbank.laws.fitting.margins import fit_margin
from overbank.laws.fitting.sources import Source
from overbank.laws.margins import default_range, margin

LITRES = ["--flow", "Qls", "--scale", 0.001]
RIVERS = {f"{name}_daily.csv": LITRES for name in ("arroux", "indre", "meuse")}
RIVERS |= {"arroux_floods.csv": [], "indre_floods.csv": []}
PEAKS_ALONE = ["garonne_peaks.csv", "garonne_history.csv", "kamp_maxima.csv"]


@pytest.mark.parametrize("river", ["arroux", "meuse"])
def test_no_run_is_sent_to_a_time_of_zero_or_less(river):
    floods = extract_floods(Source(reference_data(f"rivers/{river}_daily.csv")).record("Qls"))
    for name in ("tm", "d"):
        fits = fit_margin(floods.table[name].to_numpy(), threshold=0)
        assert min(default_range(fit.spec)[0] for fit in fits) > 0


@pytest.mark.parametrize(("name", "unit"), [("d", ""), ("duration", "h")])
def test_a_rare_flood_does_not_last_for_years(name, unit):
    hours = pd.read_csv(reference_data("rivers/arroux_floods.csv"))["d"]
    assert fit_margin(hours.to_numpy())[0].spec.shape > 0.3  # the GEV that AIC alone would take
    spec = fit_law(hours.to_frame(name), FitRequest(units={name: unit})).study().inputs[name]
    assert spec.range is None and margin(spec).ppf(1 - 1e-6) < 24 * 120


@pytest.mark.slow
@pytest.mark.parametrize("river", [*RIVERS, *PEAKS_ALONE])
def test_a_rivers_laws_pass_check(tmp_path, river):
    record, study = reference_data(f"rivers/{river}"), tmp_path / "study"
    write_plain_case(tmp_path / "river")
    call(tmp_path, "overbank", "init", "study", "--from", "river/river.cas")
    call(study, "overbank", "fit", record, *RIVERS.get(river, []), "--out", "floods")
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    steps = "".join(re.findall(r"```sh\n(cat .*?)```", page, re.DOTALL))
    if river in PEAKS_ALONE:  # they give no times, and the Garonne would drown the tutorial's case
        steps = steps.replace("qmax, tm, d", "50 + flow / 20, 600, 1500")
    subprocess.run(["bash", "-ec", steps], cwd=study, check=True)
    assert "bridge" in call(study, "overbank", "check").stdout
