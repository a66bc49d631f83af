"""Infer a study's inputs from its observations."""

import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from overbank.analysis.runs import input_array
from overbank.calibration.chain_file import save_chains
from overbank.calibration.direct import DirectModel
from overbank.calibration.inference import infer
from overbank.calibration.observations import Observed, interpolate, read_observed, seconds
from overbank.calibration.posterior import Posterior
from overbank.calibration.refinement import runs_in_posterior
from overbank.campaign.case import open_runs, staged_model
from overbank.campaign.readings import Readings, runs_users_code
from overbank.config.study import Study
from overbank.errors import located
from overbank.models.python import PythonModel
from overbank.steps.progress import say, throttled
from overbank.steps.run_table import read_coarse_runs, read_runs
from overbank.tables import write_table


def run(study: Study, folder: Path) -> None:
    if runs_users_code(study, "calibrate"):
        _call_directly(study, folder)
    else:
        runs, coarse = read_runs(study, folder), read_coarse_runs(study, folder)
        posterior, q2 = _emulated(study, runs, coarse, folder / "surrogate.nc")
        _infer_and_write(study, folder, posterior, q2, vectorised=True)


def propose(
    study: Study, runs: pd.DataFrame, count: int, seed: int, coarse: pd.DataFrame | None = None
) -> np.ndarray:
    """The next round of runs, given those that have finished, and any `coarse` ones."""
    posterior, _ = _emulated(study, runs, coarse)
    return runs_in_posterior(study, posterior, input_array(study, runs), count, seed)


def _call_directly(study: Study, folder: Path) -> None:
    """The model works in a copy of its folder, as in a run, and what it reads is recorded."""
    observed = read_observed(study)
    outputs = {one.output: study.outputs[one.output] for one in observed}
    model = staged_model(study.model_copy(update={"outputs": outputs}))
    assert isinstance(model, PythonModel)
    with tempfile.TemporaryDirectory(prefix="overbank-") as scratch:
        mirror = model.mirror(Path(scratch))

        def work() -> None:
            predict = DirectModel(study, observed, model.load_directly(mirror))
            posterior = Posterior(study, observed, predict, within_ranges=False)
            _infer_and_write(study, folder, posterior, {}, model.spec.vectorised)

        code = [piece for piece in model.code() if isinstance(piece, Path)]
        Readings(study, "calibrate").call(work, Path(scratch), mirror, code)


def _emulated(
    study: Study, runs: pd.DataFrame, every_coarse: pd.DataFrame | None, saved: Path | None = None
) -> tuple[Posterior, dict[str, float]]:
    """The posterior through a surrogate, and the Q² of the outputs where its error matters."""
    # Imported here, since a model that is called directly should not wait for them.
    from overbank.analysis.validation import coarse_runs
    from overbank.calibration.emulation import emulate
    from overbank.surrogates.kriging_surrogate import KrigingSurrogate

    observed = read_observed(study)
    timed = [one for one in observed if one.times is not None]
    series, coarse = _simulated_series(study, timed, runs), coarse_runs(study, every_coarse)
    coarse_series = {}
    if coarse and study.coarse and study.coarse.case:  # a table of runs has no series
        coarse_series = _simulated_series(study.coarse_study(), timed, coarse.table)
    surrogate = KrigingSurrogate.load(saved) if saved and not series else None
    predict = emulate(
        study, observed, input_array(study, runs), runs, series, surrogate, coarse, coarse_series
    )
    posterior = Posterior(study, observed, predict, within_ranges=True, cautions=predict.cautions)
    return posterior, predict.q2


def _simulated_series(
    study: Study, observed: Sequence[Observed], runs: pd.DataFrame
) -> dict[str, np.ndarray]:
    """Each run's values at the observed times, from the store."""
    if not observed:
        return {}
    model, stored = open_runs(study, list(runs["run"]))
    given = study.calibration.times
    found: dict[str, list[np.ndarray]] = {one.output: [] for one in observed}
    for one_run in stored:
        outputs = model.series(one_run)
        for one in (one for one in observed if one.output in outputs):
            (times, values), output = outputs[one.output], study.outputs[one.output]
            if output.at or output.polygon or output.times or output.step:
                times = times + (seconds(given.start) if given else 0.0)
            else:
                times = one.series_times(given, len(values))
            found[one.output].append(interpolate(np.asarray(values), *one.interpolation(times)))
    return {name: np.array(rows, float) for name, rows in found.items() if rows}


def _infer_and_write(
    study: Study, folder: Path, posterior: Posterior, q2: dict[str, float], vectorised: bool
) -> None:
    tell = partial(say, study)
    with located(f"studies.{study.name}"):
        inference = infer(study, posterior, q2, vectorised, throttled(tell), tell)
    save_chains(folder / "chains.nc", study, inference)
    write_table(inference.fit, folder / "fit.csv")
    write_table(inference.draws, folder / "posterior_samples.csv")
    write_table(inference.summary, folder / "posterior.csv")
    if not inference.chains.converged():
        print(
            f"Warning: {study.name}: the chains did not converge ({inference.diagnostics}), so "
            "posterior.csv gives no estimate. Raise `calibration.max_steps`, or fix inputs that "
            "the data cannot tell apart.",
            file=sys.stderr,
        )
        return
    tell(f"the chains converged ({inference.diagnostics}).")
    if inference.caution:
        print(
            f"Warning: {study.name}: the posterior is unreliable: {inference.caution}. Every study "
            "that uses it is marked unreliable too.",
            file=sys.stderr,
        )
