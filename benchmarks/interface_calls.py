"""The calls of docs/python.md, for interfaces.py. Imports that a first call makes count in it."""

import interface_cases as cases
import pandas as pd
from interface_timing import call

from overbank import api


def in_a_study(folder, size, rows):
    """What a program does with the results of a study."""
    results = folder / "results/main"
    study = call("load_study", size, api.load_study, "main", folder)
    call("read_result", size, api.read_result, results / "runs.csv")
    surrogate = call("Surrogate.load", size, api.Surrogate.load, results / "surrogate.nc")
    law, many = api.JointLaw(study), f"{size}, {rows:,} points"
    x = law.sample(rows)
    for method in "predict", "respond", "regime_probabilities":
        call(f"Surrogate.{method}", many, getattr(surrogate, method), x)
    call("Surrogate.paths, 20 of them", many, surrogate.paths(20), x)
    call("Surrogate.save", size, surrogate.save, folder / "copy.nc")
    call("estimate_indices", size, api.estimate_indices, surrogate, law)


def laws(scale):
    inputs = {f"x{n}": cases.INPUTS["flow"] for n in range(8 * scale)}
    call("joint_law", f"{len(inputs)} inputs", api.joint_law, inputs)
    rows, size = 10_000 * scale, f"{10_000 * scale:,} points"
    law = api.joint_law(cases.INPUTS, cases.DEPENDENCE)
    call("JointLaw.logpdf", size, law.logpdf, call("JointLaw.sample", size, law.sample, rows))
    call("JointLaw.to_openturns, drawn from", size, lambda: law.to_openturns().getSample(rows))


def records(scale):
    size, folder = f"{50 * scale} years", cases.FOLDER / f"fit_{scale}"
    fit = call("fit_record", size, api.fit_record, cases.annual_maxima(50 * scale), per_year=1)
    call("RecordFit.return_levels", size, fit.return_levels, [100, 1000, 10_000])
    call("RecordFit.write_laws", size, fit.write_laws, folder)
    call("RecordFit.write_report", size, fit.write_report, folder)


def runs_of(points, gauges=1, bias=0):
    outputs = map(cases.model_of(gauges), points.assign(bias=bias).to_dict("records"))
    return points.join(pd.DataFrame(outputs))


def analyses(scale):
    """From a data frame of runs, for one level. The rules do the same for more."""
    size, outputs, hazard = f"{100 * scale:,} runs", cases.outputs_of(1), cases.UNCERTAIN
    law = api.joint_law(hazard["inputs"], hazard["dependence"])
    ranges = {name: (spec["min"], spec["max"]) for name, spec in cases.INPUTS.items()}
    runs = runs_of(cases.points(ranges | {"flow": (300, 5000), "surge": (0, 4)}, 100 * scale))
    call("screen_inputs", size, api.screen_inputs, runs, list(ranges), ["h0"])
    keys = {"events": cases.events_of(1), "analysis": hazard["analysis"]}
    found = call("analyse_runs", size, api.analyse_runs, runs, law, outputs, **keys)
    for method in "quantiles", "samples", "indices", "hazard", "design_floods":
        call(f"RunAnalysis.{method}", size, getattr(found, method))
    call("RunAnalysis.hazard_difference", size, found.hazard_difference, found)
    for table in "importance", "hazard_importance":
        call(f'RunAnalysis.table("{table}")', size, found.table, table)
    call('RunAnalysis.plot("hazard")', size, found.plot, "hazard")

    runs = runs_of(cases.points(ranges, 40 * scale))
    call("fit_surrogate", f"{len(runs)} runs", api.fit_surrogate, runs, runs, outputs, ranges)
    coarse, fine = runs_of(runs[list(ranges)], bias=0.3), runs[: 6 * scale]
    size, arguments = f"{len(fine)} and {len(coarse)} runs", (fine, fine, outputs, ranges)
    call("fit_surrogate, with coarse runs", size, api.fit_surrogate, *arguments, coarse=coarse)


def calibration(scale):
    flows = {f"h{n}": 1 + n / scale for n in range(5 * scale)}

    def depths(x):
        return {name: (q / x["ks"] / x["slope"] ** 0.5) ** 0.6 for name, q in flows.items()}

    prior = {"ks": cases.INPUTS["ks"], "slope": {"law": "lognormal", "mean": 1e-3, "sd": 1e-4}}
    truth = depths({"ks": 30, "slope": 1e-3})
    marks = {"output": list(truth), "value": list(truth.values()), "sd": [0.05] * len(truth)}
    call("calibrate", f"{len(truth)} marks", api.calibrate, depths, prior, marks, vectorised=True)
