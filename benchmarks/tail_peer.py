"""OpenTURNS' active learning on a problem of tests/rare_problems.py, for tail_design.py."""

from dataclasses import replace

import numpy as np
import openturns as ot
from analysis_cases import NORMAL
from openturns import experimental
from scipy.stats import qmc

from overbank.laws.cross_entropy import cross_entropy_proposal
from overbank.laws.joint import JointLaw
from overbank.laws.sampling import NormalSequence

# A start drawn from the law would hold no failure, so it fills this many deviations either way.
START_REACH = 5.0
LEARNT = 4.0  # the U at which it stops; the usual 2 ends early on regions that it has not met
SUBSET_ROWS = 2000  # a level, while it learns
FINAL_ROWS = 2**16


def _margin(spec):
    match spec["law"]:
        case "normal":
            return ot.Normal(spec["mean"], spec["sd"])
        case "lognormal":
            return ot.LogNormalMuSigma(spec["mean"], spec["sd"]).getDistribution()
        case "gumbel":
            return ot.Gumbel(spec["scale"], spec["location"])
        case "exponential":
            return ot.Exponential(1 / spec["scale"])
    return ot.Uniform(spec["min"], spec["max"])


def learn(problem, seed):
    """Its last surrogate, and how many runs it used.

    OpenTURNS has no vines, so where there is one the surrogate takes the normal noise behind it.
    """
    ot.TBB.SetThreadsNumber(1)
    ot.Log.Show(ot.Log.NONE)
    # By default no length scale may pass twice the span of the runs, which spoils smooth models.
    ot.ResourceMap.SetAsScalar("GaussianProcessFitter-OptimizationUpperBoundScaleFactor", 20)
    size, law, rng = len(problem.laws), JointLaw(problem.study()), np.random.default_rng(seed)

    def inputs(noise):
        return law.values(law.scores(np.array(noise), rng))

    def model(points):
        return problem.table(*(inputs(points) if problem.dependence else np.array(points)).T)["g"]

    count = max(12, 2 * size + 2)
    start = START_REACH * (2 * qmc.LatinHypercube(size, rng=rng).random(count) - 1)
    distribution = ot.Normal(size)
    if not problem.dependence:
        start, distribution = inputs(start), ot.JointDistribution([*map(_margin, problem.laws)])
    function = ot.PythonFunction(size, 1, func_sample=lambda points: model(points)[:, None])
    failure = ot.ThresholdEvent(
        ot.CompositeRandomVector(function, ot.RandomVector(distribution)), ot.Less(), 0
    )
    fitter = ot.GaussianProcessFitter(
        start,
        function(start),
        ot.MaternModel(np.ptp(start, axis=0) / 2, [1.0], 2.5),
        ot.LinearBasisFactory(size).build(),
    )
    fitter.run()
    subsets = ot.SubsetSampling(failure)
    algorithm = experimental.ActiveLearningReliabilityAlgorithm(
        fitter, subsets, experimental.ActiveLearningUFunction(0, LEARNT)
    )
    algorithm.setMaximumOuterSampling(1)
    algorithm.setBlockSize(SUBSET_ROWS)
    algorithm.setMaximumIterations(problem.runs - count)
    algorithm.setConvergenceCriterion(algorithm.ACTIVE_LEARNING)
    algorithm.setSimulationAlgorithmSeed(seed)
    algorithm.run()
    surrogate = algorithm.getResult().getGprResult().getMetaModel()
    return surrogate, count + algorithm.getFunctionCallNumber()


def probability(problem, surrogate, seed):
    """That of failure under the peer's `surrogate`, by importance sampling."""
    law, rng = JointLaw(problem.study()), np.random.default_rng(seed)
    if problem.dependence:
        law = JointLaw(replace(problem, laws=[NORMAL] * len(law.names), dependence=[]).study())

    def nearness(x):
        return -np.ravel(surrogate(x))

    proposal = cross_entropy_proposal(nearness, law, rng)
    noise = proposal.shift(NormalSequence(len(law.names), rng).take(FINAL_ROWS), rng)
    return float(np.mean(proposal.weights(noise) * (nearness(law.values(noise)) > 0)))
