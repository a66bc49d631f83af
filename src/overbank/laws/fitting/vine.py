"""A vine copula from observed ranks, tree by tree (Dißmann et al. 2013)."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyvinecopulib as pv
from scipy import optimize, stats

from overbank.config.dependence import COPULAS, Dependence
from overbank.laws.fitting.margins import Criterion, penalised
from overbank.laws.pairs import config_keys, pair_copula

INDEPENDENCE_LEVEL = 0.05
# The config's Tawn copulas have two parameters where the library's has three: they are fitted here.
FAMILIES = [family for family in pv.families.parametric if family != pv.families.tawn]
# Trees grow along the strongest pairs. Kendall's tau underrates asymmetric ones, so the vine that
# maximal correlation gives competes with it.
MEASURES = ("tau", "mcor")
TAWN_BOUNDS = [(1.001, 20), (0.05, 1)]
LOCKSTEP_TAU = 0.97  # beyond what most families can reach within their limits
STRONGEST_CORRELATION = 0.9999


@dataclass(frozen=True)
class EdgeFit:
    edge: Dependence
    observed_tau: float
    fitted_tau: float
    gain: float  # in AIC or BIC, over independence
    is_lockstep: bool = False  # one quantity is all but a function of the other
    ranks: np.ndarray | None = field(default=None, compare=False)  # given the edge's `given`


def fit_vine(
    table: pd.DataFrame, criterion: Criterion = "aic", peaks: Collection[str] = ()
) -> list[EdgeFit]:
    """The edges that are not independent, lower trees first.

    A short record cannot rule out that a flood's peak depends on its neighbours in the first tree.
    So the edges of `peaks` there are listed even as independent, for their draws to say so.
    """
    taus, leaders, followers = table.corr("kendall"), list[str](), []
    for name in table:
        # Given the column that it follows, nothing of this one is left for higher trees to fit.
        if followed := [other for other in leaders if abs(taus.loc[other, name]) > LOCKSTEP_TAU]:
            followers.append(_lockstep(followed[0], name, float(taus.loc[followed[0], name])))
        else:
            leaders.append(name)
    return followers + [
        fit
        for fit in (_fit_trees(table[leaders], criterion) if len(leaders) > 1 else [])
        if fit.gain or (not fit.edge.given and set(fit.edge.members) & set(peaks))
    ]


def _lockstep(first: str, second: str, tau: float) -> EdgeFit:
    """The Gaussian copula with this τ, whose correlation is sin(πτ/2). It has no finite gain."""
    rho = np.clip(np.sin(np.pi * tau / 2), -STRONGEST_CORRELATION, STRONGEST_CORRELATION)
    edge = Dependence(pair=(first, second), copula="gaussian", parameters=[round(float(rho), 4)])
    return EdgeFit(edge, tau, pair_copula(edge).tau, np.inf, is_lockstep=True)


def _fit_trees(table: pd.DataFrame, criterion: Criterion) -> list[EdgeFit]:
    names = list(table.columns)
    ranks = np.asfortranarray(table.rank().to_numpy() / (len(table) + 1))
    known: dict[tuple[bytes, tuple[str, ...]], EdgeFit] = {}

    def fit_edges(trees: list[list[dict[str, Any]]]) -> Iterator[EdgeFit]:
        given_values = {(name, frozenset[str]()): ranks[:, at] for at, name in enumerate(names)}
        for link in chain.from_iterable(trees):
            first, second = (names[at - 1] for at in sorted(link["conditioned"]))
            given = [names[at - 1] for at in sorted(link["conditioning"])]
            held = frozenset(given)
            u = np.column_stack([given_values[first, held], given_values[second, held]])
            if (key := (u.tobytes(), (first, second, *given))) not in known:
                known[key] = _fit_pair(u, {"pair": (first, second), "given": given}, criterion)
            yield known[key]
            copula = pair_copula(known[key].edge)
            given_values[second, held | {first}] = copula.hfunc1(u)
            given_values[first, held | {second}] = copula.hfunc2(u)

    vines = []
    for measure in MEASURES:
        quick = pv.FitControlsVinecop(pv.families.itau, "itau", tree_criterion=measure)
        vines.append(list(fit_edges(pv.Vinecop.from_data(ranks, controls=quick).get_trees())))
    return max(vines, key=lambda fits: sum(fit.gain for fit in fits))


def _fit_pair(u: np.ndarray, place: dict[str, Any], criterion: Criterion) -> EdgeFit:
    # Among some thirty copulas one beats independence by chance, so the pair is tested first.
    test = stats.kendalltau(*u.T)
    independent = EdgeFit(_edge(place, "independence"), float(test.statistic), 0, 0, ranks=u)
    if not test.pvalue < INDEPENDENCE_LEVEL:
        return independent
    controls = pv.FitControlsBicop(family_set=FAMILIES, selection_criterion=criterion)
    edges = [_edge(place, **config_keys(pv.Bicop.from_data(u, controls=controls)))]
    for rotation in (0, 180) if test.statistic > 0 else (90, 270):
        edges += [_fit_tawn(u, place, family, rotation) for family in ("tawn1", "tawn2")]
    scores = [
        penalised(pair_copula(e).loglik(u), len(e.parameters), len(u), criterion) for e in edges
    ]
    best = edges[int(np.nanargmin(scores))]
    if not (gain := -float(np.nanmin(scores))) > 1e-6:
        return independent
    return EdgeFit(best, float(test.statistic), pair_copula(best).tau, gain, ranks=u)


def _fit_tawn(u: np.ndarray, place: dict[str, Any], family: str, rotation: int) -> Dependence:
    def keys(parameters: np.ndarray) -> dict[str, Any]:
        theta = -parameters[0] if rotation in (90, 270) else parameters[0]
        return {"copula": family, "rotation": rotation, "parameters": [theta, parameters[1]]}

    def misfit(parameters: np.ndarray) -> float:
        return -pair_copula(Dependence(**place, **keys(parameters))).loglik(u) / len(u)

    best = optimize.minimize(misfit, [2, 0.6], bounds=TAWN_BOUNDS, tol=1e-6)
    return _edge(place, **keys(best.x))


def _edge(
    place: dict[str, Any], copula: str, rotation: int = 0, parameters: list[float] | None = None
) -> Dependence:
    """With parameters of four digits, kept off the limits that a config refuses."""
    tidy = []
    for limits, value in zip(COPULAS[copula], parameters or [], strict=True):
        sign = -1 if limits.signed and rotation in (90, 270) else 1
        low = limits.low + 0.001 * (limits.brackets[0] == "(")
        high = limits.high - 0.001 * (limits.brackets[1] == ")")
        tidy.append(float(f"{sign * min(max(sign * value, low), high):.4g}"))
    return Dependence(**place, copula=copula, rotation=rotation, parameters=tidy)
