"""Pair copulas follow VineCopula; vines agree with vinecopulib and condition on any subset."""

from itertools import product

import numpy as np
import pytest
import pyvinecopulib as pv
from scipy import stats
from scipy.special import ndtr, ndtri

from overbank.config.dependence import Dependence
from overbank.errors import OverbankError
from overbank.laws.pairs import config_keys, inverse_h, pair_copula
from overbank.laws.structure import complete_vine
from overbank.laws.student import StudentCopula
from overbank.laws.vine import Vine


def edge(pair, copula="gaussian", parameters=(0.5,), given="", rotation=0):
    return Dependence(
        pair=tuple(pair), given=list(given), copula=copula, parameters=parameters, rotation=rotation
    )


def tawn(u, v, theta, first, second):
    x, y = -np.log(u), -np.log(v)
    joint = ((first * x) ** theta + (second * y) ** theta) ** (1 / theta)
    return np.exp(-(1 - first) * x - (1 - second) * y - joint)


def joe_sum(u, v, t):
    return 1 - (1 - u) ** t, 1 - (1 - v) ** t


def bb6(u, v, t, d):
    a, b = joe_sum(u, v, t)
    return 1 - (1 - np.exp(-(((-np.log(a)) ** d + (-np.log(b)) ** d) ** (1 / d)))) ** (1 / t)


def bb7(u, v, t, d):
    a, b = joe_sum(u, v, t)
    return 1 - (1 - (a**-d + b**-d - 1) ** (-1 / d)) ** (1 / t)


def bb8(u, v, t, d):
    a, b = joe_sum(d * u, d * v, t)
    return (1 - (1 - a * b / (1 - (1 - d) ** t)) ** (1 / t)) / d


TEXTBOOK = {
    "clayton": ([2.0], lambda u, v, t: (u**-t + v**-t - 1) ** (-1 / t)),
    "gumbel": ([2.0], lambda u, v, t: tawn(u, v, t, 1, 1)),
    "joe": ([2.5], lambda u, v, t: bb8(u, v, t, 1)),
    "bb1": (
        [0.7, 1.8],
        lambda u, v, t, d: (1 + ((u**-t - 1) ** d + (v**-t - 1) ** d) ** (1 / d)) ** (-1 / t),
    ),
    "bb6": ([1.4, 2.1], bb6),
    "bb7": ([1.6, 0.9], bb7),
    "bb8": ([3.0, 0.7], bb8),
    "tawn1": ([3.0, 0.4], lambda u, v, t, psi: tawn(u, v, t, psi, 1)),
    "tawn2": ([3.0, 0.4], lambda u, v, t, psi: tawn(u, v, t, 1, psi)),
}
POINTS = np.array([[0.1, 0.2], [0.2, 0.9], [0.9, 0.2]])


@pytest.mark.parametrize(("family", "rotation"), list(product(TEXTBOOK, [0, 90, 180, 270])))
def test_families_rotate_as_in_vinecopula(family, rotation):
    parameters, formula = TEXTBOOK[family]
    u, v = POINTS.T
    # BiCopCDF exchanges the arguments at 90° and 270°, which only Tawn's copulas notice.
    expected = {
        0: formula(u, v, *parameters),
        90: v - formula(v, 1 - u, *parameters),
        180: u + v - 1 + formula(1 - u, 1 - v, *parameters),
        270: u - formula(1 - v, u, *parameters),
    }[rotation]
    if rotation in (90, 270):
        parameters = [-parameters[0], 0.4] if "tawn" in family else [-p for p in parameters]
    copula = pair_copula(edge("ab", family, parameters, rotation=rotation))
    assert copula.cdf(POINTS) == pytest.approx(expected, abs=1e-9)
    assert config_keys(copula) == {"copula": family, "rotation": rotation, "parameters": parameters}


def test_survival_tawn_has_vinecopulas_values():
    copula = pair_copula(edge("ab", "tawn2", [3.02, 0.48], rotation=180))
    assert copula.cdf(POINTS) == pytest.approx([0.0790449856, 0.1997094980, 0.1890380108])
    assert copula.pdf(POINTS) == pytest.approx([3.6577061734, 0.0914170379, 0.5807510622])


def random_vine(size, seed):
    """The edges of a random structure, as vinecopulib lays them out, tree by tree."""
    structure = pv.RVineStructure.sample(size, seeds=[seed])
    matrix = np.vectorize(lambda i: chr(96 + i))(structure.matrix)
    return structure, [
        [((matrix[size - 1 - e, e], matrix[t, e]), matrix[:t, e]) for e in range(size - 1 - t)]
        for t in range(size - 1)
    ]


def test_any_part_of_any_vine_is_completed():
    rng = np.random.default_rng(0)
    for seed in range(300):
        edges = [
            edge(pair, given=given)
            for tree in random_vine(3 + seed % 7, seed)[1]
            for pair, given in tree
        ]
        kept = [each for each in edges if rng.random() < 0.1 + seed % 5 / 5] or edges
        vine = complete_vine(kept)
        assert all(set(vine[frozenset(each.members)]) == set(each.pair) for each in kept)


@pytest.mark.parametrize(
    "edges",
    [
        [edge("ab"), edge("bc"), edge("ac")],
        [edge("ab"), edge("ba")],
        [edge("ab"), edge("bc"), edge("cd"), edge("ad", given="b")],
        [edge("ab"), edge("ac"), edge("ad"), *(edge(p, given="a") for p in ("bc", "cd", "bd"))],
    ],
)
def test_invalid_vines_are_refused(edges):
    with pytest.raises(OverbankError, match="vine"):
        complete_vine(edges)


def test_density_and_samples_agree_with_vinecopulib():
    structure, trees = random_vine(5, 3)
    kinds = [("tawn1", [2.5, 0.5]), ("clayton", [1.5]), ("student", [-0.4, 5]), ("frank", [3])]
    edges = [
        [edge(pair, *kinds[(t + e) % 4], given) for e, (pair, given) in enumerate(tree)]
        for t, tree in enumerate(trees)
    ]
    peer = pv.Vinecop.from_structure(
        structure, pair_copulas=[[pair_copula(each) for each in tree] for tree in edges]
    )
    vine = Vine("abcde", [each for tree in edges for each in tree])
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((4000, 5))
    z = vine.conditional_sample(noise, np.zeros(noise.shape, bool), noise, rng)
    u = stats.norm.cdf(z)
    assert vine.logpdf(z) - stats.norm.logpdf(z).sum(1) == pytest.approx(
        np.log(peer.pdf(u)), abs=1e-5
    )
    assert np.cov(ndtri(peer.rosenblatt(u)).T) == pytest.approx(np.eye(5), abs=0.07)


@pytest.mark.parametrize("ends", [(0.3, -0.5), (3.0, 2.5), (-2.5, 1.0)])
def test_the_middle_of_a_vine_is_drawn_given_both_ends(ends):
    vine = Vine("abc", [edge("ab", "clayton", [2]), edge("bc", "gumbel", [2.44])])
    grid = np.linspace(-6, 6, 2001)
    density = np.exp(vine.logpdf(np.column_stack(np.broadcast_arrays(ends[0], grid, ends[1]))))
    rng = np.random.default_rng(1)
    z = np.tile([ends[0], np.nan, ends[1]], (4000, 1))
    drawn = vine.conditional_sample(z, ~np.isnan(z), rng.standard_normal(z.shape), rng)
    exact = density.cumsum() / density.sum()
    assert stats.kstest(drawn[:, 1], lambda x: np.interp(x, grid, exact)).statistic < 0.03


@pytest.mark.parametrize("kept", ["ace", "bd", "ae", "bde"])
def test_gaps_and_ends_of_a_vine_have_their_joint_conditional_law(kept):
    links = [edge(pair, "gaussian", [0.7]) for pair in ("ab", "bc", "cd", "de")]
    vine = Vine("abcde", [*links, edge("bd", "gaussian", [-0.5], ["c"])])
    rng, held = np.random.default_rng(2), np.isin(list("abcde"), list(kept))
    noise, fresh = rng.standard_normal((2, 20_000, 5))
    z = vine.conditional_sample(noise, np.zeros(noise.shape, bool), noise, rng)
    drawn = vine.conditional_sample(z, np.tile(held, (len(z), 1)), fresh, rng)
    whole = np.cov(z.T)
    shared = whole[:, held] @ np.linalg.solve(whole[np.ix_(held, held)], whole[held])
    exact = np.block([[whole, shared], [shared, whole]])
    assert np.cov(z.T, drawn.T) == pytest.approx(exact, abs=0.04)


@pytest.mark.parametrize(
    ("family", "rotation", "parameters"),
    [("frank", 0, [12]), ("bb1", 180, [3, 5]), ("bb8", 90, [-3, -0.7]), ("tawn1", 0, [15, 0.3])],
)
def test_the_quick_inverse_is_the_librarys_even_in_the_tails(family, rotation, parameters):
    edge = Dependence(pair=("a", "b"), copula=family, rotation=rotation, parameters=parameters)
    copula = pair_copula(edge)
    pairs = stats.norm.cdf(np.random.default_rng(0).normal(0, 1.7, (3000, 2)).clip(-6, 6))
    for unknown, exact in enumerate([copula.hinv2, copula.hinv1]):
        assert inverse_h(copula, unknown)(pairs) == pytest.approx(exact(pairs), abs=1e-7)


@pytest.mark.parametrize("parameters", [(0.3, 2.01), (-0.95, 4.5), (0.7, 50)])
def test_the_quick_student_copula_is_vinecopulibs(parameters):
    ours = StudentCopula(*parameters)
    theirs = pv.Bicop(family=pv.families.student, parameters=np.c_[list(parameters)])
    pairs = ndtr(np.random.default_rng(0).normal(0, 2.5, (3000, 2)))
    assert ours.pdf(pairs) == pytest.approx(theirs.pdf(pairs), rel=1e-6)
    for method in "hfunc1", "hfunc2", "hinv1", "hinv2":
        found, exact = (getattr(c, method)(pairs).clip(1e-10, 1 - 1e-10) for c in (ours, theirs))
        assert ndtri(found) == pytest.approx(ndtri(exact), abs=1e-6)
