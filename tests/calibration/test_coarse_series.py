"""An observed series, emulated from a few fine runs and many coarse ones."""

import numpy as np
import pandas as pd
import pytest
from two_meshes import points

from overbank.calibration.emulation import emulate
from overbank.calibration.observations import read_observed
from overbank.config.study import Study
from overbank.surrogates.fidelity.fit import CoarseRuns

TIMES = np.arange(12.0)


def hydrographs(x, lag=0.0):
    return (1 + x[:, :1]) * np.exp(-(((TIMES - 4 - 3 * x[:, 1:] - lag) / 2.5) ** 2))


@pytest.mark.slow
def test_coarse_series_sharpen_the_emulator_whose_error_stays_honest(tmp_path):
    seen = pd.DataFrame({"output": "flow", "time": TIMES, "value": 1.0, "sd": 0.01})
    seen.to_csv(tmp_path / "seen.csv", index=False)
    study = Study(
        inputs={name: {"law": "uniform", "min": 0, "max": 1} for name in "ab"},
        outputs={"flow": {"statistic": "series"}},
        ranges=dict.fromkeys("ab", (0, 1)),
        observed=str(tmp_path / "seen.csv"),
    )
    x, at = points(30, inputs=2), points(100, seed=3, inputs=2)
    fine = study, read_observed(study), x[:6], pd.DataFrame(index=range(6))
    series = {"flow": hydrographs(x[:6])}
    coarse = CoarseRuns(x, pd.DataFrame(index=range(30)))
    alone = emulate(*fine, series)(at)
    both = emulate(*fine, series, None, coarse, {"flow": 1.1 * hydrographs(x, lag=0.2)})(at)
    errors = [each.mean[0] - hydrographs(at) for each in (both, alone)]
    assert np.std(errors[0]) < 0.2 * np.std(errors[1])
    sd = np.sqrt(both.variance[0] + np.sum(both.basis[0] ** 2, axis=-1))
    assert np.mean(np.abs(errors[0]) < 1.645 * sd) > 0.85
