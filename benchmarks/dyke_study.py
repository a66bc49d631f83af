"""`make study` in a fresh clone, and its results against direct runs and the article."""

import os
import shutil
import subprocess
import time

import pandas as pd
from common import ROOT, WORK, figure, record

CLONE = WORK / "dyke study é"
LAWS = ("independent", "dependent")
DIRECT_95 = (1.49, 1.79)  # ±0.05 m, from 512 direct runs under each law


def make_study():
    start = time.perf_counter()
    environment = os.environ | {"OVERBANK_HOME": str(WORK / "dyke_study_home")}
    subprocess.run(["make", "study"], cwd=CLONE, env=environment, check=True)
    return time.perf_counter() - start


def at_p7(study, table):
    return pd.read_csv(CLONE / "results" / study / f"{table}.csv").query("output == 'P7'")


def quantile(study, probability):
    rows = at_p7(study, "quantiles").set_index(["probability", "law"])["value"]
    values = [rows[probability, law] for law in LAWS]
    return values, " / ".join(f"{value:.2f}" for value in values) + " m"


def first_order(study, law):
    rows = at_p7(study, "indices")
    rows = rows[(rows["law"] == law) & (rows["index"] == "first")]
    values = rows.set_index("input")["value"].sort_values(ascending=False)
    return values, ", ".join(f"`{name}` {value:.2f}" for name, value in values.head(5).items())


def against_the_article():
    values, text = quantile("all_inputs", 0.95)
    close = all(abs(ours - direct) <= 0.12 for ours, direct in zip(values, DIRECT_95, strict=True))
    yield figure("All inputs: 95% quantile", text, "within 0.12 m of 1.49 / 1.79 m", close)
    values, text = first_order("all_inputs", "dependent")
    expected = list(values.index[:4]) == ["qmax", "d", "tm", "ks"]
    yield figure("All inputs: first order, dependent", text, "`qmax`, `d`, `tm`, `ks`", expected)
    tm = first_order("all_inputs", "independent")[0]["tm"]
    yield figure("All inputs: `tm`, independent", f"{tm:.3f}", "under 0.01", tm < 0.01)
    for probability in (0.95, 0.2):
        text = quantile("breach_only", probability)[1]
        yield figure(f"Breach only: {probability:.0%} quantile", text)
    for law in LAWS:
        values, text = first_order("breach_only", law)
        lead = set(values.index[:2]) == {"loc", "cc"}
        yield figure(f"Breach only: first order, {law}", text, "`loc` and `cc` lead", lead)
    for study, title in (("all_inputs", "All inputs"), ("breach_only", "Breach only")):
        rows = pd.read_csv(CLONE / f"results/{study}/validation.csv").query("method == 'kfold'")
        rmse, q2 = (", ".join(f"{value:.3f}" for value in rows[key]) for key in ("rmse", "q2"))
        yield figure(f"{title}: k-fold at P7, P9, P18, P20", f"RMSE {rmse} m; Q² {q2}")


def main():
    for folder in (CLONE, WORK / "dyke_study_home"):
        shutil.rmtree(folder, ignore_errors=True)
    subprocess.run(["git", "clone", "--quiet", ROOT, CLONE], check=True)
    first, repeat = make_study(), make_study()
    runs = pd.concat(map(pd.read_csv, CLONE.glob("results/*/runs.csv")))
    good = (runs["status"] == "ok").sum()
    record(
        "dyke_study",
        "The dyke-breach study",
        "`make study` in a fresh clone whose path has a space and an accent. The time includes "
        "making the Python environment and installing TELEMAC, whose downloads come from a "
        "nearby cache. Quantiles and indices are those of the depth at P7; pairs are independent / "
        "dependent. With all inputs, 512 direct runs under each law give a 95% quantile of "
        f"{DIRECT_95[0]} / {DIRECT_95[1]} m, to within 0.05 m.",
        [
            figure("`make study`", f"{first / 60:.1f} min", "15 min", first <= 900),
            figure("A repeat", f"{repeat:.1f} s", "5 s", repeat < 5),
            figure("Runs that ended well", f"{good} of {len(runs)}", "all", good == len(runs)),
            *against_the_article(),
        ],
    )


if __name__ == "__main__":
    main()
