"""The time and the error of a surrogate of many inputs, and of one of many runs."""

import time

import interface_cases
import numpy as np
import pandas as pd
from common import figure, record
from analysis_cases import UNIT, fitted, study_of

from overbank.laws.joint import JointLaw

TEST_POINTS = 1000


def timed_fit(what, study, model, runs):
    law = JointLaw(study, dependent=False)
    x, points = law.sample(runs, 1), law.sample(TEST_POINTS, 2)
    table, start = model(x), time.process_time()
    surrogate = fitted(study, x, table)
    seconds = time.process_time() - start
    truth = model(points)[surrogate.outputs].to_numpy()
    mean, sd = surrogate.predict(points)
    error = np.max(np.sqrt(np.mean((mean - truth) ** 2, axis=0)) / truth.std(axis=0))
    covered = np.mean(abs(mean - truth) < 1.645 * sd, axis=0).min()
    return figure(what, f"{seconds:.0f} s; RMSE {error:.2g}; {covered:.0%} in the 90% interval")


def many_inputs(inputs=200, runs=200):
    """A depth by Manning's law, from a flow and the friction of ever less important zones."""
    weights = np.arange(1, inputs) ** -1.0

    def model(x):
        friction = 1 + x[:, 1:] @ weights / weights.sum()
        return pd.DataFrame({"depth": ((1 + 2 * x[:, 0]) * friction) ** 0.6})

    study = study_of({f"x{i:03}": UNIT for i in range(inputs)}, outputs={"depth": {}})
    return timed_fit(f"{inputs} inputs and {runs} runs", study, model, runs)


def many_runs(runs=2000, gauges=5):
    evaluate, outputs = interface_cases.model_of(gauges), interface_cases.outputs_of(gauges)
    study = study_of(interface_cases.INPUTS, outputs=outputs)

    def model(x):
        points = pd.DataFrame(x, columns=study.varying).to_dict("records")
        return pd.DataFrame(map(evaluate, points))

    return timed_fit(f"{runs:,} runs of the estuary", study, model, runs)


if __name__ == "__main__":
    record(
        "large_fits",
        "Surrogates of many inputs or many runs",
        "CPU time of a fit with its validation. The RMSE, in standard deviations of the output, "
        f"and the coverage are those of the worst output at {TEST_POINTS:,} other points. The "
        "estuary has 8 inputs, a regime and 5 outputs.",
        [many_inputs(), many_runs()],
    )
