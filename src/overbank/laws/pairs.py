"""Pair copulas: from VineCopula's conventions, which the config follows, to vinecopulib's."""

from typing import Any

import numpy as np
import pyvinecopulib as pv

from overbank.config.dependence import COPULAS, Dependence


def pair_copula(edge: Dependence) -> pv.Bicop:
    """The copula of (u, v) = `edge.pair`. Both libraries rotate in the same direction."""
    family, parameters = edge.copula, edge.unrotated_parameters
    if family == "independence":
        return pv.Bicop()
    if family in ("tawn1", "tawn2"):
        theta, psi = parameters
        family, parameters = "tawn", [psi, 1, theta] if family == "tawn1" else [1, psi, theta]
    return pv.Bicop(
        family=getattr(pv.families, family),
        rotation=edge.rotation,
        parameters=np.array(parameters, float)[:, None],
    )


def config_keys(copula: pv.Bicop) -> dict[str, Any]:
    """`copula`, `rotation` and `parameters` of the edge that gives this copula back."""
    family, values = copula.family.name, copula.parameters.ravel().tolist()
    if family == "indep":
        return {"copula": "independence"}
    if family == "tawn":
        first, second, theta = values
        if 1 not in (first, second):
            raise ValueError("VineCopula's Tawn copulas have one asymmetry parameter at 1")
        family, values = ("tawn1", [theta, first]) if second == 1 else ("tawn2", [theta, second])
    if copula.rotation in (90, 270):
        values = [-v if p.signed else v for p, v in zip(COPULAS[family], values, strict=True)]
    return {"copula": family, "rotation": copula.rotation, "parameters": values}
