"""pymcmcstat's DRAM on one spill; spill_speed.py runs this in an environment of its own."""

import sys
import time

import numpy as np
import spill_case as spill
from pymcmcstat.MCMC import MCMC

if __name__ == "__main__":
    given = np.load(sys.argv[1])
    observed = given["observed"]
    started = time.process_time()
    mcmc = MCMC(rngseed=1)
    mcmc.data.add_data_set(np.arange(len(observed)), observed)
    for name, *values in zip(spill.NAMES, given["start"], spill.LOW, spill.HIGH, strict=True):
        mcmc.parameters.add_model_parameter(name, *map(float, values))
    mcmc.model_settings.define_model_settings(
        sos_function=lambda x, _: spill.sum_of_squares(x[None], observed), sigma2=spill.NOISE**2
    )
    mcmc.simulation_options.define_simulation_options(
        nsimu=int(given["steps"]),
        method="dram",
        qcov=given["covariance"],
        waitbar=False,
        verbosity=0,
    )
    mcmc.run_simulation()
    seconds = time.process_time() - started
    np.savez(sys.argv[2], chain=mcmc.simulation_results.results["chain"], seconds=seconds)
