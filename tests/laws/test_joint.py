"""Margins, constraints, fixed inputs and posteriors in the joint law, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from analysis_cases import NORMAL, UNIT, pair, study_of
from pydantic import ValidationError
from scipy import stats

from overbank.config.laws import Input
from overbank.config.study import Study
from overbank.errors import OverbankError
from overbank.laws.check import check_laws
from overbank.laws.constraints import satisfied
from overbank.laws.joint import JointLaw, both_laws
from overbank.laws.margins import default_range, margin

SITE = {"law": "choice", "values": ["north", "south", 3], "weights": [2, 1, 1]}
PEERS = [
    ({"law": "uniform", "min": 1, "max": 4}, "Uniform", (1, 4)),
    ({"law": "loguniform", "min": 1, "max": np.e**2}, "LogUniform", (0, 2)),
    ({"law": "normal", "mean": 2, "sd": 3, "min": 1}, "Normal", (2, 3)),
    ({"law": "lognormal", "mean": 2000, "sd": 500, "max": 2600}, "LogNormalMuSigma", (2000, 500)),
    ({"law": "lognormal", "meanlog": 5, "sdlog": 0.75}, "LogNormal", (5, 0.75)),
    ({"law": "gumbel", "location": 200, "scale": 90, "min": 250, "max": 600}, "Gumbel", (90, 200)),
    (
        {"law": "gev", "location": 9, "scale": 2, "shape": 0.2},
        "GeneralizedExtremeValue",
        (9, 2, 0.2),
    ),
    ({"law": "gpd", "location": 9, "scale": 2, "shape": -0.2}, "GeneralizedPareto", (2, -0.2, 9)),
    ({"law": "exponential", "scale": 4, "location": 1}, "Exponential", (0.25, 1)),
    ({"law": "weibull", "shape": 1.5, "scale": 4}, "WeibullMin", (4, 1.5)),
    ({"law": "gamma", "shape": 3, "scale": 4, "location": 1}, "Gamma", (3, 0.25, 1)),
    ({"law": "beta", "alpha": 2, "beta": 5, "min": 1, "max": 3}, "Beta", (2, 5, 1, 3)),
    ({"law": "triangular", "min": 1, "mode": 2, "max": 5}, "Triangular", (1, 2, 5)),
    (
        {"law": "tabulated", "points": [[0, 0], [1, 0.5], [4, 1]]},
        "Histogram",
        ([0, 1, 4], [1, 1]),
    ),
]


@pytest.mark.parametrize(("keys", "name", "arguments"), PEERS, ids=[row[1] for row in PEERS])
def test_margins_agree_with_openturns(keys, name, arguments):
    ot = pytest.importorskip("openturns")
    peer = getattr(ot, name)(*arguments)
    peer = peer.getDistribution() if name.endswith("MuSigma") else peer
    peer = ot.TruncatedDistribution(peer, ot.Interval(keys.get("min", -1e9), keys.get("max", 1e9)))
    law, u = margin(Input(**keys)), np.array([0.01, 0.3, 0.8, 0.99])
    x = law.ppf(u)
    assert [peer.computeCDF(each) for each in x] == pytest.approx(u)
    assert law.cdf(x) == pytest.approx(u)
    assert law.logpdf(x) == pytest.approx([peer.computeLogPDF(each) for each in x])


def test_truncation_far_in_the_upper_tail():
    law = margin(Input(**NORMAL, min=6.5))
    assert law.ppf([0.5, 0.999]) == pytest.approx(stats.truncnorm(6.5, np.inf).ppf([0.5, 0.999]))
    assert law.logpdf(6) == -np.inf


def test_laws_from_a_french_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("value;probability\n7,5;0\n7;0\n8;0,25\n9;1\n10;1\n")
    fragility = Input(law="tabulated", file="t.csv")
    assert margin(fragility).ppf([0.125, 0.625]) == pytest.approx([7.75, 8.5])
    assert default_range(fragility) == (7.5, 9)
    observed = margin(Input(law="empirical", file="t.csv", column="value"))
    assert observed.ppf([0, 0.5, 1]) == pytest.approx([7, 8, 10])


def test_default_ranges():
    assert default_range(Input(**NORMAL)) == pytest.approx((-3.719, 3.719), abs=1e-3)
    assert default_range(Input(**NORMAL, min=-1))[0] == -1
    assert default_range(Input(law="gpd", location=50, scale=9, shape=0))[0] == 50
    assert default_range(Input(law="lognormal", meanlog=0, sdlog=2))[0] > 0
    assert default_range(Input(**SITE)) == (0, 2)


def test_a_group_given_a_fixed_member():
    matrix = np.array([[1, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 1]])
    group = {"group": ["c", "b", "a"], "copula": "gaussian", "correlation": matrix.tolist()}
    study = study_of(dict.fromkeys("abc", NORMAL), dependence=[group])
    x = JointLaw(study).sample(4096, 0)
    assert np.cov(x[:, ::-1].T) == pytest.approx(matrix, abs=0.01)
    peer = stats.multivariate_normal(cov=matrix).logpdf(x[:9, ::-1])
    assert JointLaw(study).logpdf(x[:9]) == pytest.approx(peer)
    laws = both_laws(study.model_copy(update={"fixed": {"b": 2.0}}))
    x = laws["dependent"].sample(4096, 0)
    assert x.mean(axis=0) == pytest.approx([0.4, 1], abs=0.03)
    assert np.cov(x.T) == pytest.approx(np.array([[0.96, -0.1], [-0.1, 0.75]]), abs=0.03)
    assert laws["independent"].sample(4096, 0).mean(axis=0) == pytest.approx([0, 0], abs=0.01)


def test_fixing_both_ends_of_a_vine():
    edges = [pair("a", "b", "gaussian", 0.6), pair("c", "b", "gaussian", 0.6)]
    study = study_of(dict.fromkeys("abc", NORMAL), dependence=edges, fixed={"a": 2, "c": 1})
    x = JointLaw(study).sample(4096, 0)
    assert (x.mean(), x.var()) == pytest.approx((1.8 / 1.36, 0.64 / 1.36), abs=0.02)


def test_constraints_condition_both_laws():
    study = study_of(
        {"a": UNIT, "b": UNIT, "site": SITE},
        dependence=[pair("a", "b", "gumbel", 2)],
        constraints=["a < b", "site != 'south'"],
    )
    for law in both_laws(study).values():
        x = law.sample(4096, 0)
        assert (x[:, 0] < x[:, 1]).all()
        assert np.bincount(x[:, 2].astype(int)) / 4096 == pytest.approx([2 / 3, 0, 1 / 3], abs=0.02)
        assert law.rejected_share == pytest.approx(1 - 0.5 * 0.75, abs=0.005)
        outside = law.logpdf(np.array([[0.6, 0.5, 0], [0.1, 0.5, 1], [0.1, 1.5, 0]]))
        assert (outside == -np.inf).all()
    assert JointLaw(study, False).sample(4096, 0)[:, 0].mean() == pytest.approx(1 / 3, abs=0.01)


def test_constraints_are_read_as_written():
    columns = {"lambda": np.array([1.0, 2, 3]), "débit": 2.0, "site": np.array(["or", "b", "b"])}
    texts = ["1e-1 < lambda <= max(débit, 1) ** 2 / 2", "not site == 'or' or -lambda > 0"]
    assert satisfied(texts, columns).tolist() == [False, True, False]


def test_a_posterior_keeps_its_curved_ridge(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = {"law": "posterior", "study": "past", "range": [-9, 20]}
    study = study_of({"a": spec, "k": spec | {"column": "b"}})
    check_laws(study)  # before the calibration has run
    a, noise = np.random.default_rng(0).standard_normal((2, 2000))
    path = tmp_path / "results/past/posterior_samples.csv"
    path.parent.mkdir(parents=True)
    pd.DataFrame({"a": a, "b": a**2 + 0.5 * noise}).to_csv(path, index=False)
    x = JointLaw(study).sample(4096, 0)
    assert stats.ks_2samp(x[:, 0], a).statistic < 0.03
    assert stats.iqr(x[:, 1] - x[:, 0] ** 2) == pytest.approx(0.5 * 1.349, rel=0.12)
    path.write_text("a,b\n")
    with pytest.raises(OverbankError, match="did not converge"):
        JointLaw(study)


def group(matrix):
    return {"group": ["a", "b", "c"], "copula": "gaussian", "correlation": matrix}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inputs": {"a": {"law": "gumble"}}}, "Did you mean 'gumbel'"),
        ({"inputs": {"a": {"law": "gumbel", "mean": 1, "sd": 1}}}, "location, scale"),
        ({"inputs": {"a": UNIT | {"min": 2}}}, "below max"),
        ({"inputs": {"a": NORMAL | {"min": 90}}}, "inputs.a: the law has no probability"),
        ({"inputs": {"a": {"law": "lognormal", "meanlog": 6000, "sdlog": 1000}}}, "mean and sd"),
        ({"inputs": {"a": {"law": "tabulated", "points": [[0, 0], [1, 80]]}}}, "from 0 to 1"),
        ({"inputs": {"a": {"law": "tabulated", "file": "absent.csv"}}}, "absent.csv"),
        ({"inputs": {"a": SITE | {"weights": [1]}}}, "3 weights"),
        ({"dependence": [pair("a", "b", "gaussian", 1)]}, r"rho in \(-1, 1\)"),
        ({"dependence": [pair("a", "b", "clayton", 2, rotation=90)]}, r"theta in \[-28, 0\)"),
        ({"dependence": [pair("a", "b", "tawn2", 3)]}, "psi"),
        ({"dependence": [pair("a", "b", "t", 0.5, 4)]}, "student"),
        ({"dependence": [pair("a", "bb", "joe", 2)]}, r"dependence\[0\]: 'bb' is not an input"),
        ({"dependence": [pair("a", "site", "joe", 2)]}, "no order"),
        ({"dependence": [pair(*p, "joe", 2) for p in ("ab", "bc", "ca")]}, "given"),
        ({"dependence": [group([[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]])]}, "definite"),
        ({"dependence": [group(np.eye(3).tolist()), pair("a", "b", "joe", 2)]}, "no other entry"),
        ({"dependence": [pair("a", "b", "joe", 2)], "fixed": {"a": 3}}, "outside its law"),
        ({"constraints": ["a > b + 1"]}, "rejects 100"),
        ({"constraints": ["a > b + 0.3"], "dependence": [pair("a", "b", "gumbel", 9)]}, "rejects"),
        ({"constraints": ["a + b"]}, "comparison"),
        ({"constraints": ["a.real < 1"]}, "cannot read"),
        ({"constraints": ["print(a) < 1"]}, "cannot read"),
        ({"constraints": ["a < q"]}, r"constraints\[0\]: 'q' is not an input"),
        ({"constraints": ["a == b"]}, "for choices"),
        ({"constraints": ["site != 'nord'"]}, "Did you mean 'north'"),
        ({"constraints": ["a < b"], "fixed": {"a": 1, "b": 0}}, "fixed values break"),
    ],
)
def test_refusals_name_the_cause(change, message):
    with pytest.raises((OverbankError, ValidationError), match=message):
        check_laws(Study(**{"inputs": dict.fromkeys("abc", UNIT) | {"site": SITE}} | change))
