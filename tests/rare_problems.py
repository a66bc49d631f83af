"""Rare events of known probability, for the tests and the benchmark of the tail design.

Those named RP are from TNO's reliability challenge, and the four branches
and the cantilever from Bect et al. (2017). Each fails where g < 0. The estuary and the polder are
made up here, and `direct_probability` gave their probabilities.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from analysis_cases import NORMAL, pair
from in_process import designed
from scipy.special import ndtri
from scipy.stats import qmc

from overbank.analysis.posterior_draws import PosteriorDraws
from overbank.analysis.propagation import propagate
from overbank.analysis.support import Support, gather_evidence
from overbank.analysis.uncertainty import _event_rows
from overbank.analysis.validation import fit_and_validate
from overbank.config.study import Study
from overbank.design.domain import as_array, as_points, with_domain
from overbank.design.tail import propose
from overbank.design.tail_rounds import round_sizes
from overbank.laws.joint import JointLaw


@dataclass(frozen=True)
class RareProblem:
    laws: list[dict]
    model: Callable  # of one array for each input; it gives g, or a dict of outputs that holds it
    truth: float
    dependence: list[dict] = field(default_factory=list)
    outputs: dict = field(default_factory=dict)  # those beside g

    @property
    def runs(self):
        return max(60, 10 * len(self.laws))

    def study(self, **blocks):
        usual = {
            "inputs": {f"x{i:02}": law for i, law in enumerate(self.laws, 1)},
            "dependence": self.dependence,
            "design": {"kind": "tail"},
            "runs": self.runs,
            "outputs": {"g": {}} | self.outputs,
            "events": {"failure": {"output": "g", "below": 0}},
        }
        return with_domain(Study(**usual | blocks))

    def table(self, *x):
        found = self.model(*x)
        return found if isinstance(found, dict) else {"g": found}

    def direct_probability(self, rows=2**20, spread=2.0):
        """By the model itself, on normal noise that is `spread` times wider than the law's."""
        law, size = JointLaw(self.study()), len(self.laws)
        noise = spread * ndtri(qmc.Sobol(size, rng=0).random(rows) + 2.0**-31)
        weights = spread**size * np.exp((noise**2).sum(axis=1) * (spread**-2 - 1) / 2)
        x = law.values(law.scores(noise, np.random.default_rng(0)))
        return float(np.mean(weights * (self.table(*x.T)["g"] < 0)))


def normal(mean, sd):
    return {"law": "normal", "mean": mean, "sd": sd}


def lognormal(mean, sd):
    return {"law": "lognormal", "mean": mean, "sd": sd}


def gumbel(mean, sd):
    scale = sd * 6**0.5 / np.pi
    return {"law": "gumbel", "location": mean - np.euler_gamma * scale, "scale": scale}


def four_branches(margin):
    def model(a, b):
        curved = 3 + 0.1 * (a - b) ** 2 - abs(a + b) / 2**0.5
        return margin + np.minimum(curved, 6 / 2**0.5 - abs(a - b))

    return model


def misleading_slope(a, b):
    first, second = np.where(a <= 3.5, 0.85 - 0.1 * a, 4 - a), 0.5 - 0.1 * b
    return np.minimum(first, np.where(b <= 2, 2.3 - b, second))


def estuary(flow, surge, hours):
    """Freeboard of a plant behind a dyke, which the river or the sea may breach."""
    level = (((flow / 150) ** 0.6) ** 3 + (2 + surge) ** 3) ** (1 / 3)
    breached = level + 0.25 * np.log(hours / 30) > 6.6
    seepage = 0.05 * level * np.sqrt(hours / 30)
    depth = seepage + breached * 0.5 * (level - 3) * (1 - np.exp(-hours / 40))
    return {"g": 1.9 - depth, "breached": breached.astype(int)}


def polder(flow, hours, rise, friction, strength):
    """Freeboard of a quay, which is relieved if the dyke of a polder upstream gives way."""
    level = (flow / (5 * friction)) ** 0.6
    load = level + 0.3 * np.log(hours / 60) - strength
    relief = (load > 0) * (0.3 + 1.2 * np.exp(-hours / 80)) * (1.3 - rise)
    quay = level * (0.85 + 0.2 * rise) - relief
    return {"g": 7.6 - quay, "breached": (load > 0).astype(int), "load": load}


PROBLEMS = {
    "RP8": RareProblem(
        [*[lognormal(120, 12)] * 4, lognormal(50, 10), lognormal(40, 8)],
        lambda a, b, c, d, e, f: a + 2 * b + 2 * c + d - 5 * e - 5 * f,
        7.91e-4,
    ),
    "RP14": RareProblem(
        [
            {"law": "uniform", "min": 70, "max": 80},
            normal(39, 0.1),
            gumbel(1500, 350),
            normal(400, 0.1),
            normal(250_000, 35_000),
        ],
        lambda a, b, c, d, e: a - 32 / (np.pi * b**3) * np.hypot(c * d / 4, e),
        7.7285e-4,
    ),
    "RP35": RareProblem(
        [NORMAL] * 2,
        lambda a, b: np.minimum(2 - b + np.exp(-0.1 * a**2) + (0.2 * a) ** 4, 4.5 - a * b),
        3.4789e-3,
    ),
    "RP54": RareProblem(
        [{"law": "exponential", "scale": 1}] * 20, lambda *x: sum(x) - 8.951, 9.9060e-4
    ),
    "RP77": RareProblem(
        [normal(10, 0.5), NORMAL, normal(4, 1)],
        lambda a, b, c: np.where(c <= 5, a - b - c, c - b),
        2.6908e-7,
    ),
    "RP107": RareProblem([NORMAL] * 10, lambda *x: 5 * 10**0.5 - sum(x), 2.8665e-7),
    "RP110": RareProblem([NORMAL] * 2, misleading_slope, 3.1958e-5),
    "RP111": RareProblem([NORMAL] * 2, lambda a, b: 12.5 - abs(a * b), 8.0351e-7),
    "four branches": RareProblem([NORMAL] * 2, four_branches(0), 4.4573e-3),
    "four far branches": RareProblem([NORMAL] * 2, four_branches(4), 5.5965e-9),
    "cantilever": RareProblem(
        [normal(1e-3, 2e-4), normal(300, 30)],
        lambda a, b: 6000 / 325 - 7.476923e10 * a / b**3,
        3.9372e-6,
    ),
    "estuary": RareProblem(
        [
            {"law": "gev", "location": 800, "scale": 260, "shape": 0.05, "min": 50},
            {"law": "gpd", "location": 0.2, "scale": 0.35, "shape": 0.02},
            lognormal(32, 12),
        ],
        estuary,
        4.868e-4,
        [
            pair("x01", "x02", "gumbel", 1.3),
            pair("x01", "x03", "gaussian", 0.4),
            pair("x02", "x03", "frank", -1.5, given=["x01"]),
        ],
        {"breached": {"regime": True}},
    ),
    "polder": RareProblem(
        [
            {"law": "gpd", "location": 500, "scale": 330, "shape": 0.08},
            lognormal(60, 25),
            {"law": "beta", "alpha": 3, "beta": 5, "min": 0.05, "max": 0.95},
            {"law": "triangular", "min": 22, "mode": 30, "max": 38},
            normal(7.4, 0.6),
        ],
        polder,
        7.62e-5,
        [
            pair("x01", "x02", "gumbel", 1.6),
            pair("x02", "x03", "frank", -2.5),
            pair("x01", "x03", "gaussian", 0.2, given=["x02"]),
        ],
        {"breached": {"regime": True}, "load": {"margin_of": "breached"}},
    ),
}


def tail_design(study, model, precision=None):
    """The inputs of the runs that the study's tail design makes, round after round."""
    first, *later = round_sizes(study.runs, len(study.varying))
    x = designed(study, first)
    for number, count in enumerate(later, 1):
        new = propose(study, x, model(*x.T), count, study.seed + number, precision=precision)
        if not len(new):
            break
        x = np.vstack([x, as_array(study, as_points(study, new))])
    return x


def event_row(study, model, x):
    """The row of events.csv under the dependent law, from runs of `model` at `x`."""
    runs = pd.DataFrame(x, columns=study.varying).assign(**model(*x.T))
    runs = runs.assign(run="r", role="design", status="ok", reason="")
    runs = runs.astype({name: str for name, output in study.outputs.items() if output.regime})
    fitted = fit_and_validate(study, runs, lambda done: None)
    evidence = gather_evidence(study, fitted.surrogate, runs, fitted.predictions, Counter())
    # As `analyse_uncertainty` does it, without the quantiles and the other law.
    surrogate, law = fitted.surrogate, JointLaw(study)
    draws, support = PosteriorDraws(study, surrogate, law), Support(study, surrogate, evidence, law)
    sample = propagate(surrogate, law, study.seed)
    [row] = _event_rows(study, surrogate, law, draws, sample, support, evidence)
    return pd.Series(row | {"surrogate": surrogate.description})
