"""A whole calibration, from a posterior density to its tables.

The workflow and the Python API both come through `infer`:

1. Short chains are run under the errors as given, and what they fail to fit is tested.
2. If those errors cannot explain it, the likelihood is widened and new chains start.
3. The chains run until they converge.
4. The draws are summarised, with every reason not to rely on them.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from overbank.calibration import cautions, summary
from overbank.calibration.discrepancy.allowance import Assessment, assess
from overbank.calibration.mcmc.chains import Chains
from overbank.calibration.mcmc.sampler import CHAINS, CHAINS_ONE_BY_ONE, Sampler
from overbank.calibration.posterior import Posterior
from overbank.config.study import Study
from overbank.laws.doubts import inherited_cautions


@dataclass(frozen=True)
class Inference:
    """What a calibration found. Unless the chains converged, its tables hold no estimate."""

    summary: pd.DataFrame  # a row for each input, as in posterior.csv
    draws: pd.DataFrame  # a column for each input, as in posterior_samples.csv
    fit: pd.DataFrame  # a row for each observation, as in fit.csv
    caution: str  # why the posterior is unreliable; empty if it is not
    posterior: Posterior  # the one that was sampled, after any widening
    allowance: str  # what that widening added: 'none', 'scatter' or 'model_error'
    chains: Chains
    prior_draws: np.ndarray  # (draws, inputs)

    @property
    def diagnostics(self) -> str:
        """The worst R-hat and effective sample size, in words."""
        chains = self.chains
        return f"R-hat {chains.r_hat.max():.3f}, {chains.ess_bulk.min():,.0f} effective samples"


def infer(
    study: Study,
    posterior: Posterior,
    surrogate_q2: Mapping[str, float],
    vectorised: bool = True,
    progress: Callable[[str], None] = lambda _: None,
    notify: Callable[[str], None] = lambda _: None,
) -> Inference:
    """Sample the posterior as `study.calibration` asks, and summarise it.

    `surrogate_q2` is `EmulatedModel.q2`, or empty if the model itself is called. `vectorised` says
    whether that call is cheaper for many points at once. `progress` hears of every step, and
    `notify` only of a change of course.
    """
    settings = study.calibration
    count = settings.chains or (CHAINS if vectorised else CHAINS_ONE_BY_ONE)

    def start(sampled: Posterior) -> Sampler:
        return Sampler(sampled.target, count, settings.sampler, study.seed, progress)

    assessment = assess(study, posterior, start)
    sampler = assessment.sampler
    if assessment.widened:
        notify("the errors as given cannot explain the misfit; allowing for more.")
        sampler = start(assessment.posterior)
    chains = sampler.converge(settings.ess, settings.max_steps)
    return _summarised(study, assessment, chains, surrogate_q2)


def _summarised(
    study: Study, assessment: Assessment, chains: Chains, surrogate_q2: Mapping[str, float]
) -> Inference:
    rng = np.random.default_rng(study.seed)
    posterior, converged = assessment.posterior, chains.converged()
    prior = posterior.law.sample(summary.SAMPLES, study.seed)
    points = chains.thinned(summary.SAMPLES if converged else 0, rng, in_order=True)
    causes = [
        *cautions.of_chains(chains),
        *cautions.of_misfit(assessment),
        *cautions.of_surrogate(surrogate_q2, study.analysis.min_q2),
        *(cautions.of_limits(posterior, chains, prior, study.choices) if converged else []),
        *assessment.as_given.cautions(posterior.inputs(points)),
        *inherited_cautions(study),
    ]
    caution = "; ".join(causes)
    return Inference(
        summary=summary.posterior_table(study, posterior, chains, prior, caution),
        draws=summary.sample_table(study, posterior.inputs(points), caution),
        fit=_fit(assessment, chains, study.analysis.interval, rng),
        caution=caution,
        posterior=posterior,
        allowance=assessment.allowance,
        chains=chains,
        prior_draws=prior,
    )


def _fit(
    assessment: Assessment, chains: Chains, interval: float, rng: np.random.Generator
) -> pd.DataFrame:
    if not chains.converged():
        return pd.DataFrame(columns=summary.FIT_COLUMNS)
    points = chains.thinned(summary.REPLICATES, rng)
    fit = summary.fit_table(assessment.posterior, points, interval, rng)
    if assessment.widened:  # the scores must still show which rows break their stated errors
        as_given = summary.fit_table(assessment.as_given, assessment.points, interval, rng)
        fit["score"] = as_given["score"]
    return fit
