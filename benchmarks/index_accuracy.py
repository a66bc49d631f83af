"""The numerical error of the indices under non-Gaussian vines, against brute force."""

import time
from functools import cache
from itertools import pairwise

import numpy as np
import pyvinecopulib as pv
from common import figure, record
from analysis_cases import (
    NORMAL,
    UNIT,
    grid_indices,
    indices_from,
    linear_gaussian_indices,
    pair,
    study_of,
)
from scipy.special import ndtr

from overbank.analysis.indices import estimate_indices
from overbank.laws.joint import JointLaw
from overbank.laws.pairs import pair_copula

SEEDS = range(3)
NODES = 56


def worst_error(what, function, law, exact, seeds=SEEDS):
    start = time.process_time()
    found = [estimate_indices(function, law, seed).values for seed in seeds]
    seconds = (time.process_time() - start) / len(seeds)
    error = np.abs(np.array(found) - exact).max()
    return figure(what, f"{error:.4f}, in {seconds:.1f} s", "under 0.005", error < 0.005)


def smooth_and_jump(x):
    a, b, c, d = x.T
    smooth = a * d + np.sin(3 * b) + c**2
    return np.column_stack([smooth, smooth + (b > 0.5) * (d > 0.5) * (1 + a)])


def vine_against_grid():
    """The density comes from vinecopulib's own vine, so nothing of ours enters the reference."""

    def bicop(family, parameters, rotation=0):
        return pv.Bicop(family=family, rotation=rotation, parameters=np.c_[parameters])

    kinds = pv.families
    peer = pv.Vinecop.from_structure(
        pv.DVineStructure([1, 2, 3, 4]),
        pair_copulas=[
            [
                bicop(kinds.clayton, [2.0]),
                bicop(kinds.gumbel, [2.44]),
                bicop(kinds.tawn, [1, 0.48, 3.02], 180),
            ],
            [bicop(kinds.frank, [-3.0]), bicop(kinds.joe, [1.5], 90)],
            [bicop(kinds.student, [0.3, 5])],
        ],
    )
    edges = [
        pair("a", "b", "clayton", 2),
        pair("b", "c", "gumbel", 2.44),
        pair("c", "d", "tawn2", 3.02, 0.48, rotation=180),
        pair("a", "c", "frank", -3, given=["b"]),
        pair("b", "d", "joe", -1.5, rotation=90, given=["c"]),
        pair("a", "d", "student", 0.3, 5, given=["b", "c"]),
    ]
    scores = (np.arange(NODES) + 0.5) * 8 / NODES - 4  # the jumps fall between nodes
    rest = scores[np.indices([NODES] * 3).reshape(3, -1).T]
    mass, values = [], []
    for score in scores:
        z = np.insert(rest, 0, score, axis=1)
        mass.append(peer.pdf(ndtr(z)) * np.exp(-(z**2).sum(axis=1) / 2))
        values.append(smooth_and_jump(ndtr(z)))
    mass, values = np.reshape(mass, [NODES] * 4), np.reshape(values, [*[NODES] * 4, 2])
    exact = np.stack([grid_indices(values[..., k], mass) for k in range(2)], axis=-1)
    law = JointLaw(study_of(dict.fromkeys("abcd", UNIT), dependence=edges))
    return worst_error("Four-input vine of six families, with jumps", smooth_and_jump, law, exact)


def long_vine():
    """A Markov chain: most subsets lie in no order of the vine, yet its indices are simple sums.

    For a sum of the inputs, the variance left is that of each gap between held inputs, given the
    gap's two ends; products of the chain's transition matrices give it.
    """
    links = [
        ("clayton", 4),
        ("gumbel", 3),
        ("joe", 3),
        ("student", -0.7, 3),
        ("clayton", 2),
        ("tawn1", 4, 0.5),
        ("gumbel", 2),
    ]
    size = len(links) + 1
    edges = [pair(f"x{i}", f"x{i + 1}", *link) for i, link in enumerate(links)]
    study = study_of({f"x{i}": UNIT for i in range(size)}, dependence=edges)
    slopes, cells = np.cos(np.arange(size)) + 0.3, 200
    u = (np.arange(cells) + 0.5) / cells
    grid = np.column_stack([u.repeat(cells), np.tile((np.arange(cells) + 1) / cells, cells)])
    steps = [pair_copula(edge).hfunc1(grid).reshape(cells, cells) for edge in study.dependence]
    free = np.full((cells, cells), 1 / cells)  # independent inputs beyond both ends of the chain
    steps = [free, *(np.diff(step, axis=1, prepend=0) for step in steps), free]

    @cache
    def left_between(start, stop):
        mass, first, second = steps[start + 1] / cells, 0, 0
        for i in range(start + 1, stop):
            term, step = slopes[i] * (u - 0.5), steps[i + 1]
            second = (second + 2 * first * term + mass * term**2) @ step
            first, mass = (first + mass * term) @ step, mass @ step
        return np.sum(second - first**2 / np.fmax(mass, 1e-300))

    def explained(subset):
        gaps = pairwise([-1, *subset, size])
        return left_between(-1, size) - sum(left_between(*gap) for gap in gaps)

    exact = indices_from(explained, size)[..., None]
    what = f"One vine over {size} inputs, with strong tail dependence"
    return worst_error(what, lambda x: x @ slopes[:, None], JointLaw(study), exact, [0])


def constrained_vine():
    """A grid's error falls only as its step here, so two grids are extrapolated to a step of 0."""
    edges = [pair("a", "b", "clayton", 2), pair("b", "c", "gumbel", 2)]
    constraint = "a + 0.2625 < c"  # its edge falls midway between the nodes of both grids
    law = JointLaw(study_of(dict.fromkeys("abc", UNIT), dependence=edges, constraints=[constraint]))

    def function(x):
        return x[:, :1] * x[:, 2:] + np.sin(3 * x[:, 1:2])

    def on_grid(cells):
        grid, shape = (np.indices([cells] * 3).reshape(3, -1).T + 0.5) / cells, [cells] * 3
        return grid_indices(function(grid).reshape(shape), np.exp(law.logpdf(grid)).reshape(shape))

    exact = (3 * on_grid(120) - on_grid(40)) / 2
    what = f"Three-input vine, of which a constraint rejects {law.rejected_share:.0%}"
    return worst_error(what, function, law, exact[..., None], [0])


def many_inputs(copies):
    """Independent copies of one dependent block add up, so their indices are known."""
    correlation = np.array([[1, 0.5, 0.6], [0.5, 1, 0.7], [0.6, 0.7, 1]])
    beta, scales = np.array([2.0, 0, 1]), 1 / np.arange(1, copies + 1)
    blocks = [[f"x{copy:02}{part}" for part in "abc"] for copy in range(copies)]
    groups = [
        {"group": names, "copula": "gaussian", "correlation": correlation.tolist()}
        for names in blocks
    ]
    law = JointLaw(study_of({n: NORMAL for names in blocks for n in names}, dependence=groups))
    exact = np.kron(scales**2 / (scales**2).sum(), linear_gaussian_indices(beta, correlation))
    slopes = np.kron(scales, beta)[:, None]
    return worst_error(f"{3 * copies} inputs", lambda x: x @ slopes, law, exact[..., None], [0])


record(
    "index_accuracy",
    "Numerical error of the indices",
    "The largest error among all first-order, total and Shapley indices, and CPU time. The "
    f"four-input vine is set, over {len(SEEDS)} seeds, against sums on a grid of {NODES}⁴ points "
    "weighted by vinecopulib's density; the long vine "
    "against its transition matrices; the constrained one against two grids; the rest against a "
    "closed form.",
    [vine_against_grid(), long_vine(), constrained_vine(), many_inputs(20)],
)
