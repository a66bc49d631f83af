"""Laws and functions to and from SciPy and OpenTURNS, each set against the library's own."""

import numpy as np
import openturns as ot
import pytest
from analysis_cases import NORMAL, UNIT, pair
from scipy import stats

from overbank.api import OverbankError, calibrate, estimate_indices, fit_surrogate, joint_law
from overbank.config.laws import LAWS

LEVELS = [0.001, 0.2, 0.5, 0.9, 0.999]
MARGINS = [
    UNIT,
    NORMAL | {"min": -1, "max": 2},
    {"law": "loguniform", "min": 1, "max": 9},
    {"law": "lognormal", "mean": 3, "sd": 1},
    {"law": "lognormal", "meanlog": 1, "sdlog": 0.5, "max": 5},
    {"law": "logpearson3", "meanlog10": 1, "sdlog10": 0.2, "skew": 0.4},
    {"law": "logpearson3", "meanlog10": 1, "sdlog10": 0.2, "skew": -0.4},
    {"law": "gumbel", "location": 3, "scale": 2},
    {"law": "gev", "location": 3, "scale": 2, "shape": 0.2},
    {"law": "gpd", "location": 3, "scale": 2, "shape": -0.2},
    {"law": "exponential", "location": 3, "scale": 2},
    {"law": "weibull", "location": 3, "scale": 2, "shape": 1.5},
    {"law": "gamma", "location": 3, "scale": 2, "shape": 1.5},
    {"law": "beta", "alpha": 2, "beta": 3, "min": 1, "max": 9},
    {"law": "triangular", "min": 1, "mode": 2, "max": 9},
    {"law": "empirical", "data": [1, 2, 4, 9]},
    {"law": "tabulated", "points": [[0, 0], [1, 0.7], [5, 1]], "min": 0.5},
    {"law": "choice", "values": ["a", "b"], "weights": [1, 2]},
]
RHO = ot.CorrelationMatrix([[1, 0.6], [0.6, 1]])


def test_every_margin_keeps_its_quantiles_in_openturns():
    assert {entry["law"] for entry in MARGINS} == LAWS.keys() - {"posterior"}
    for entry in [*MARGINS, stats.gumbel_r(3, 2), ot.Gumbel(2, 3)]:
        law = joint_law({"x": entry})
        theirs = [law.to_openturns().computeQuantile(level)[0] for level in LEVELS]
        assert theirs == pytest.approx(law.margins[0].ppf(LEVELS), rel=1e-6), entry


@pytest.mark.parametrize("given", [stats.norm(3, 2), stats.Normal(mu=3, sigma=2), ot.Normal(3, 2)])
def test_a_distribution_is_the_same_law_as_its_dict(given):
    ties = [pair("q", "b", "clayton", 2)]
    law, plain = (
        joint_law({"q": q, "b": UNIT}, ties) for q in (given, {"law": "normal", "mean": 3, "sd": 2})
    )
    x = plain.sample_table(64)
    assert law.names == list(x) == ["q", "b"]
    assert law.sample(64) == pytest.approx(x.to_numpy())
    assert law.logpdf(x[["b", "q"]]) == pytest.approx(plain.logpdf(x.to_numpy()))


@pytest.mark.parametrize(
    "copula",
    [
        ot.IndependentCopula(2),
        ot.NormalCopula(RHO),
        ot.StudentCopula(4, RHO),
        ot.ClaytonCopula(2),
        ot.FrankCopula(-3),
        ot.GumbelCopula(2),
        ot.BlockIndependentCopula(
            [ot.GumbelCopula(2), ot.IndependentCopula(1), ot.NormalCopula(RHO)]
        ),
    ],
    ids=lambda copula: copula.getClassName(),
)
def test_a_joint_distribution_keeps_its_density_both_ways(copula):
    size = copula.getDimension()
    theirs = ot.JointDistribution([ot.Gumbel(1 + i, i) for i in range(size)], copula)
    theirs.setDescription(list("qbzak")[:size])
    law = joint_law(theirs)
    x = ot.Sample(np.array(law.sample(16)))
    exact = np.ravel(theirs.computeLogPDF(x))
    assert law.logpdf(x) == pytest.approx(exact, abs=1e-6)
    assert np.ravel(law.to_openturns().computeLogPDF(x)) == pytest.approx(exact, abs=1e-6)
    assert list(law.to_openturns().getDescription()) == list(theirs.getDescription())


@pytest.mark.parametrize(
    "ties",
    [
        [pair("c", "a", "gumbel", 2)],
        [pair("c", "a", "gumbel", 2), pair("a", "b", "clayton", -2, rotation=90)],
    ],
    ids=["a pair around another input", "a vine"],
)
def test_openturns_samples_the_dependence(ties):
    law = joint_law(dict.fromkeys("abc", UNIT), ties)
    theirs = law.to_openturns()
    ot.RandomGenerator.SetSeed(0)
    drawn = theirs.getSample(3000)
    own = np.corrcoef(law.sample(4096).T)
    assert np.corrcoef(np.array(drawn).T) == pytest.approx(own, abs=0.05)
    assert np.log(np.ravel(theirs.computePDF(drawn[:5]))) == pytest.approx(law.logpdf(drawn[:5]))
    assert theirs.computeCDF([0.5, 1, 0.5]) == pytest.approx(0.5 ** np.sqrt(2), abs=0.003)
    assert theirs.getMarginal(1).computeQuantile(0.3)[0] == pytest.approx(0.3, abs=1e-6)


def test_a_constrained_law_has_its_own_density_and_margins():
    theirs = joint_law({"a": UNIT, "b": UNIT}, constraints=["a < b"]).to_openturns()
    assert [theirs.computePDF(x) for x in ([0.2, 0.6], [0.6, 0.2])] == pytest.approx([2, 0], 0.01)
    assert theirs.getMarginal(0).getMean()[0] == pytest.approx(1 / 3, abs=0.005)


@pytest.mark.parametrize(
    ("inputs", "formula", "fixed"),
    [
        (["b", "q"], "2 * q + b", {}),
        (["x0", "x1"], "2 * x0 + x1", {}),
        ("fbq", "f * q + b", {"f": 2}),
    ],
)
def test_a_function_gets_its_inputs_by_name_or_else_as_written(inputs, formula, fixed):
    law = joint_law(dict.fromkeys(["q", "b", *fixed], NORMAL), fixed=fixed)
    function = ot.SymbolicFunction(list(inputs), [formula])
    function.setOutputDescription(["depth"])
    table = estimate_indices(function, law).table().set_index(["output", "index", "input"])
    assert table.loc[("depth", "shapley", "q"), "value"] == pytest.approx(0.8, abs=0.003)


def test_a_surrogate_serves_an_algorithm_of_openturns():
    law = joint_law({"q": UNIT, "b": UNIT})
    runs = law.sample_table(16).eval("y = 2 * q + b")
    surrogate = fit_surrogate(runs, runs, "y", {"b": (0, 1), "q": (0, 1)})
    function = surrogate.to_openturns(law.names)
    assert function([0.5, 0.25])[0] == pytest.approx(1.25, abs=0.01)
    ot.RandomGenerator.SetSeed(0)
    vector = ot.CompositeRandomVector(function, ot.RandomVector(law.to_openturns()))
    assert vector.getSample(2000).computeMean()[0] == pytest.approx(1.5, abs=0.05)


def with_copula(copula):
    return joint_law(ot.JointDistribution([ot.Normal()] * 2, copula))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: with_copula(ot.JoeCopula()), "no copula like the JoeCopula of X0, X1"),
        (lambda: with_copula(ot.ClaytonCopula(-0.5)), "impossible for the clayton copula"),
        (lambda: joint_law({"n": ot.Poisson(3)}), "inputs.n: give a continuous"),
        (lambda: joint_law({"n": stats.poisson(3)}), "inputs.n: give a continuous"),
        (lambda: joint_law({"n": stats.norm(0, -1)}), "valid parameters"),
        (lambda: joint_law({"n": stats.gamma}), "valid parameters"),
        (lambda: joint_law({"n": 3}), "inputs.n: expected keys"),
        (lambda: joint_law([UNIT]), "inputs: give a dict"),
        (lambda: joint_law({"a": UNIT}, [pair("a", "A", "frank", 2)]), "Did you mean 'a'"),
        (lambda: joint_law({"a": UNIT}, fixed={"b": 1}), "fixed: 'b' is not an input"),
        (lambda: joint_law({"a": UNIT}).sample(4)["A"], "Did you mean 'a'"),
        (
            lambda: estimate_indices(
                ot.SymbolicFunction(["x0", "x1"], ["x0"]), joint_law({"x1": UNIT, "x2": UNIT})
            ),
            "setInputDescription",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(OverbankError, match=message):
        call()


def test_calibration_keeps_apart_inputs_that_were_not_written_sorted():
    prior = ot.JointDistribution([ot.Normal(100, 10), ot.Normal(0, 1)])
    prior.setDescription(["q", "b"])
    model = ot.SymbolicFunction(["x0", "x1"], ["x0", "x1"])
    marks = {"output": ["y0", "y1"], "value": [110, 1], "sd": [10, 1]}
    means = calibrate(model, prior, marks).summary["mean"]
    assert means.to_dict() == pytest.approx({"q": 105, "b": 0.5}, rel=0.01, abs=0.1)
