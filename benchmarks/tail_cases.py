"""Rare events that played no part in the tail design's development, for tail_design.py.

Those named RP are from TNO's reliability challenge. The rest are made up here.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from analysis_cases import NORMAL, pair
from rare_problems import RareProblem, gumbel, lognormal, normal


def oscillator(mass, spring, other_spring, limit, force, seconds):
    pulse = np.sqrt((spring + other_spring) / mass)
    return 3 * limit - abs(2 * force / (mass * pulse**2) * np.sin(pulse * seconds / 2))


def confluence(river, tributary, friction, debris):
    """Freeboard of a bridge, whose pond rises by a step once debris blocks an arch."""
    level = ((river + 1.5 * tributary) / (9 * friction)) ** 0.6
    return 5.6 - level - 0.7 * (debris + level > 6)


def gated_weir(flow, tide, delay):
    """Freeboard at a weir, which holds its pool until the flood or the tide drowns it."""
    pool = np.maximum(3, (flow / 200) ** 0.7 + 0.1 * delay)
    return 4.9 - np.maximum(pool, 1.4 * tide + 0.0005 * flow)


_UNSEEN = {
    "RP25": ([NORMAL] * 2, lambda a, b: np.maximum(a**2 - 8 * b + 16, -16 * a + b + 32), []),
    "RP28": ([normal(78_064, 11_710), normal(0.0104, 0.00156)], lambda a, b: a * b - 146.14, []),
    "RP33": ([NORMAL] * 3, lambda a, b, c: np.minimum(27**0.5 - a - b - c, 3 - c), []),
    "RP53": (
        [normal(1.5, 1), normal(2.5, 1)],
        lambda a, b: np.sin(2.5 * a) + 2 - (a**2 + 4) * (b - 1) / 20,
        [],
    ),
    "RP89": ([NORMAL] * 2, lambda a, b: np.minimum(8 - a**2 - b, 6 - a / 5 - b), []),
    "oscillator": (
        [
            lognormal(*moments)
            for moments in [(1, 0.05), (1, 0.1), (0.1, 0.01), (0.5, 0.05), (0.6, 0.1), (1, 0.2)]
        ],
        oscillator,
        [],
    ),
    "confluence": (
        [gumbel(900, 280), gumbel(200, 80), {"law": "uniform", "min": 22, "max": 38}, NORMAL],
        confluence,
        [pair("x01", "x02", "gumbel", 1.5)],
    ),
    "gated weir": (
        [gumbel(500, 160), gumbel(1.2, 0.3), lognormal(2, 1)],
        gated_weir,
        [pair("x01", "x02", "clayton", 0.8)],
    ),
}
UNSEEN = list(_UNSEEN)


@cache
def unseen_problem(name):
    laws, model, dependence = _UNSEEN[name]
    problem = RareProblem(laws, model, np.nan, dependence)
    return replace(problem, truth=problem.direct_probability())
