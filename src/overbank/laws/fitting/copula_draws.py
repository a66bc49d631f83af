"""The copulas that the ranks of a pair leave plausible.

Fifty floods seldom tell a copula whose extremes come together from one whose extremes do not, and
a rare flood depends on just that. So the chosen family shares the draws with a few simple ones, in
proportion to exp(−AIC / 2) or exp(−BIC / 2) (Burnham and Anderson 2002, section 2.9). Within a
family, the posterior of the parameters is the likelihood of the ranks on a grid.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy import special

from overbank.config.dependence import COPULAS, UNROTATED, Dependence
from overbank.laws.fitting.margins import Criterion, penalised
from overbank.laws.fitting.posterior import DRAWS
from overbank.laws.fitting.vine import EdgeFit
from overbank.laws.pairs import pair_copula

RIVALS = ("independence", "gaussian", "frank", "clayton", "gumbel")
CELLS = {0: 1, 1: 24, 2: 12}  # of a grid along each parameter, by the number of parameters
LEAST_LOGLIK = 7  # below the best: the likelihood is then under a thousandth of it
MOST_ZOOMS = 6


@dataclass(frozen=True)
class FamilyPosterior:
    """The posterior within one family."""

    edges: list[Dependence]
    weights: np.ndarray
    loglik: float  # the highest


def copula_draws(fit: EdgeFit, criterion: Criterion, random: np.random.Generator) -> pd.DataFrame:
    """`copula`, `rotation`, `par` and `par2`: as fitted, then equally likely ones."""
    if (ranks := fit.ranks) is None:
        return pd.DataFrame()
    turns = (0, 180) if fit.observed_tau >= 0 else (90, 270)
    families: set[tuple[str, int]] = {(fit.edge.copula, fit.edge.rotation)}
    families |= {(name, 0 if name in UNROTATED else turn) for name in RIVALS for turn in turns}
    grids = [
        _grid(fit.edge.model_copy(update={"copula": name, "rotation": turn}), ranks)
        for name, turn in sorted(families)
    ]
    scores = [penalised(g.loglik, len(g.edges[0].parameters), len(ranks), criterion) for g in grids]
    shares = special.softmax(-np.array(scores) / 2)
    edges = [edge for grid in grids for edge in grid.edges]
    weights = np.concatenate([share * g.weights for share, g in zip(shares, grids, strict=True)])
    drawn = [fit.edge, *(edges[at] for at in random.choice(len(edges), DRAWS, p=weights))]
    return pd.DataFrame(
        {"copula": edge.copula, "rotation": edge.rotation}
        | dict(zip(("par", "par2"), edge.parameters, strict=False))
        for edge in drawn
    )


def _grid(family: Dependence, ranks: np.ndarray) -> FamilyPosterior:
    """It starts over all that the family allows, and closes in on the likely parameters."""
    limits = COPULAS[family.copula]
    cells, is_turned = CELLS[len(limits)], family.rotation in (90, 270)
    signs = np.array([-1 if is_turned and limit.signed else 1 for limit in limits])
    places = np.array(list(product((np.arange(cells) + 0.5) / cells, repeat=len(limits))))
    low, high = np.array([(limit.low, limit.high) for limit in limits]).reshape(-1, 2).T
    for _ in range(MOST_ZOOMS):
        points = low + places * (high - low)
        # Frank's copula is not defined at 0, where a grid may fall.
        rounded = np.where(points.round(5) == 0, 1e-5, points.round(5)) * signs
        edges = [family.model_copy(update={"parameters": row}) for row in rounded.tolist()]
        copulas = [pair_copula(edge) for edge in edges]
        loglik = np.nan_to_num([copula.loglik(ranks) for copula in copulas], nan=-np.inf)
        likely, cell = points[loglik >= loglik.max() - LEAST_LOGLIK], (high - low) / cells
        near = np.maximum(low, likely.min(0) - cell), np.minimum(high, likely.max(0) + cell)
        if (near[1] - near[0] > 0.6 * (high - low)).all():
            break
        low, high = near
    weights = special.softmax(loglik)
    if len(limits) == 1:  # a prior flat in Kendall's τ, which means the same in every family
        weights *= abs(np.gradient([copula.tau for copula in copulas])) + 1e-12
    return FamilyPosterior(edges, weights / weights.sum(), float(loglik.max()))
