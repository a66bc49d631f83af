"""Series of a model that has no mesh, each on a clock of its own."""

import floods
import numpy as np
import pytest

from overbank.config.outputs import Output
from overbank.laws.joint import JointLaw
from overbank.maps.series import fit_series
from overbank.maps.statistics import field_statistics

OUTPUTS = {
    "depth": Output(statistic="series", step=60, unit="mm"),  # a name, not the variable
    "flow": Output(statistic="series", times=[0, 30, 90], min=0, unit="m³/s"),
}
CLOCKS = {"depth": 60.0 * np.arange(5), "flow": np.array([0.0, 30, 90])}


class Lists(floods.Valley):
    def __init__(self, gain=1.0):
        self.gain = gain

    def series(self, runs):
        for _, flow, tide in self.inputs(runs):
            values = {
                "depth": CLOCKS["depth"] / 60 * np.sin(3 * tide) - 5,
                "flow": CLOCKS["flow"] * flow**2,
            }
            yield {name: (CLOCKS[name], self.gain * values[name]) for name in values}


def test_lists_from_fine_and_coarse_runs_keep_their_clocks_and_units():
    surrogate, _, x = floods.trained()
    fine, coarse = Lists().runs(surrogate, x[:5]), Lists(gain=1.3).runs(surrogate, x[:30])
    emulator = fit_series(fine, OUTPUTS, "subemulators", 0.01, coarse=coarse)
    statistics = field_statistics(emulator.field, surrogate, JointLaw(floods.study()), [0.5], [], 1)
    found = emulator.dataset({"dependent": statistics}, [0.5], surrogate.inputs).sel(
        law="dependent"
    )
    assert found["time"].to_numpy().tolist() == [0, 30, 60, 90, 120, 180, 240]
    assert found["unit"].to_numpy().tolist() == ["mm", "m³/s"]
    depth, flow = found["mean"].to_numpy()
    assert depth == pytest.approx(found["time"].to_numpy() / 60 * (1 - np.cos(3)) / 3 - 5, abs=0.05)
    assert flow[:4] == pytest.approx([0, 10, 20, 30], abs=0.5)
    assert np.isnan(flow[4:]).all()
