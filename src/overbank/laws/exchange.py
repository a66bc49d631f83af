"""Laws to and from OpenTURNS. Import this only when it is needed, since OpenTURNS is large."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import openturns as ot
from numpy.typing import ArrayLike

from overbank.config.dependence import Dependence
from overbank.config.laws import Input
from overbank.config.study import LawSpec
from overbank.errors import OverbankError
from overbank.laws.joint import JointLaw, dependent_sets
from overbank.laws.margins import Choice, GivenInput, Margin, Scaled, Tabulated, Truncated

# These have one parameter, which means the same in both libraries. OpenTURNS's JoeCopula is an
# extreme value copula, and not the Archimedean one that the config calls joe.
ARCHIMEDEAN = {"ClaytonCopula": "clayton", "FrankCopula": "frank", "GumbelCopula": "gumbel"}
CDF_ROWS = 2**16  # quasi-random points from which a CDF is counted; a judgement


class OpenTurnsMargin:
    """A distribution of one variable, with the methods of a `Margin`."""

    def __init__(self, distribution: Any) -> None:
        if distribution.getDimension() != 1 or not distribution.isContinuous():
            raise OverbankError(
                "give a continuous distribution of one variable. For a few values, write "
                "{'law': 'choice', 'values': [...], 'weights': [...]}."
            )
        self.distribution = ot.Distribution(distribution)

    def cdf(self, x: ArrayLike) -> np.ndarray:
        return np.reshape(self.distribution.computeCDF(_column(x)), np.shape(x))

    def ppf(self, u: ArrayLike) -> np.ndarray:
        return np.reshape(self.distribution.computeQuantile(_column(u).asPoint()), np.shape(u))

    def logpdf(self, x: ArrayLike) -> np.ndarray:
        found = np.reshape(self.distribution.computeLogPDF(_column(x)), np.shape(x))
        return np.where(found > -1e300, found, -np.inf)  # OpenTURNS gives the lowest float for −∞


def _column(x: ArrayLike) -> ot.Sample:
    return ot.Sample(np.array(x, float).reshape(-1, 1)) if np.size(x) else ot.Sample(0, 1)


def from_openturns(distribution: Any) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Its margins by name, and its copula as the entries of a `dependence` block."""
    names = list(distribution.getDescription())
    if len(set(names)) < len(names) or not all(names):
        raise OverbankError("give each variable a name of its own, with `setDescription`.")
    margins = {name: distribution.getMarginal(i) for i, name in enumerate(names)}
    return margins, _entries_of(distribution, names)


def _entries_of(distribution: Any, names: list[str]) -> list[dict[str, Any]]:
    if len(names) == 1 or distribution.hasIndependentCopula():
        return []
    copula = ot.Distribution(distribution.getCopula()).getImplementation()
    kind, parameters = copula.getClassName(), list(copula.getParameter())
    if kind == "BlockIndependentCopula":
        entries, start = [], 0
        for block in copula.getCopulaCollection():
            entries += _entries_of(block, names[start : start + block.getDimension()])
            start += block.getDimension()
        return entries
    if kind == "NormalCopula":
        correlation = np.array(copula.getShapeMatrix()).tolist()
        return [{"group": names, "copula": "gaussian", "correlation": correlation}]
    if kind == "StudentCopula" and len(names) == 2:
        return [{"pair": names, "copula": "student", "parameters": parameters[::-1]}]
    if kind in ARCHIMEDEAN:
        return [{"pair": names, "copula": ARCHIMEDEAN[kind], "parameters": parameters}]
    raise OverbankError(
        f"Overbank has no copula like the {kind} of {', '.join(names)}. It takes a NormalCopula, "
        f"a {', '.join(ARCHIMEDEAN)} or StudentCopula of two variables, or a "
        "BlockIndependentCopula of those. Give the margins in a dict, and `dependence` as pairs."
    )


def to_openturns(spec: LawSpec, law: JointLaw) -> ot.Distribution:
    """A JointDistribution where OpenTURNS has the same copulas; else one that calls `law`."""
    pairs = zip(law.names, law.margins, strict=True)
    margins = [_margin(spec.inputs[name], own) for name, own in pairs]
    if (copula := _copula(spec, law)) is not None:
        distribution = ot.Distribution(ot.JointDistribution(margins, copula))
    else:
        bounds = ot.JointDistribution(margins).getRange()
        distribution = ot.Distribution(_CallsOverbank(spec, law, margins, bounds))
    distribution.setDescription(law.names)
    return distribution


def _margin(entry: Input, own: Margin) -> Any:
    if isinstance(own, OpenTurnsMargin):
        return own.distribution
    if isinstance(entry, GivenInput):
        if not hasattr(own, "dist"):
            raise OverbankError("OpenTURNS takes only frozen distributions, as `stats.norm(0, 1)`.")
        return ot.Distribution(ot.SciPyDistribution(own))
    if isinstance(own, Choice):
        return ot.FiniteDiscreteDistribution(_column(range(len(own.weights))), own.weights)
    if entry.law == "uniform":
        return ot.Uniform(entry.min, entry.max)
    if isinstance(own, Scaled):
        bounds = {"min": entry.min, "max": entry.max}
        before = {key: bound / own.factor for key, bound in bounds.items() if bound is not None}
        return _margin(entry.model_copy(update=before), own.law) * own.factor
    assert isinstance(own, Truncated)
    if isinstance(table := own.law, Tabulated):
        whole = ot.Histogram(table.values, np.diff(table.probabilities))
    else:
        whole = _family(entry)
    if entry.law in ("loguniform", "beta", "triangular"):
        return whole  # their min and max are parameters
    if entry.min is not None:
        whole = ot.TruncatedDistribution(whole, entry.min, ot.TruncatedDistribution.LOWER)
    if entry.max is not None:
        whole = ot.TruncatedDistribution(whole, entry.max, ot.TruncatedDistribution.UPPER)
    return whole


def _family(entry: Any) -> Any:
    location = entry.location or 0
    match entry.law:
        case "loguniform":
            return ot.LogUniform(np.log(entry.min), np.log(entry.max))
        case "normal":
            return ot.Normal(entry.mean, entry.sd)
        case "lognormal" if entry.mean is None:
            return ot.LogNormal(entry.meanlog, entry.sdlog)
        case "lognormal":
            return ot.LogNormalMuSigma(entry.mean, entry.sd).getDistribution()
        case "logpearson3":
            return _log_pearson(entry.meanlog10, entry.sdlog10, entry.skew)
        case "gumbel":
            return ot.Gumbel(entry.scale, location)
        case "gev":
            return ot.GeneralizedExtremeValue(location, entry.scale, entry.shape)
        case "gpd":
            return ot.GeneralizedPareto(entry.scale, entry.shape, location)
        case "exponential":
            return ot.Exponential(1 / entry.scale, location)
        case "weibull":
            return ot.WeibullMin(entry.scale, entry.shape, location)
        case "gamma":
            return ot.Gamma(entry.shape, 1 / entry.scale, location)
        case "beta":
            return ot.Beta(entry.alpha, entry.beta, entry.min, entry.max)
        case "triangular":
            return ot.Triangular(entry.min, entry.mode, entry.max)
    raise OverbankError(f"OpenTURNS has no {entry.law} law. Tabulate it.")


def _log_pearson(mean: float, sd: float, skew: float) -> Any:
    """A gamma variable of shape α = 4 / skew², less α and times skew / 2, has that skew."""
    if abs(skew) < 1e-4:
        return ot.LogNormal(mean * np.log(10), sd * np.log(10))
    alpha = 4 / skew**2
    flow = ot.SymbolicFunction("g", f"10^(({mean}) + ({sd * skew / 2}) * (g - {alpha}))")
    return ot.CompositeDistribution(flow, ot.Gamma(alpha, 1, 0))


def _copula(spec: LawSpec, law: JointLaw) -> Any:
    """The copula in the order of `law.names`, or None if OpenTURNS has none like it."""
    if not all(factor.keeps_margins for factor in law.factors):
        return None
    blocks: list[Any] = []
    order: list[str] = []
    for factor in law.factors:
        edges = [edge for edge in spec.dependence if edge.members[0] in factor.names]
        if len(factor.names) == 1:
            blocks.append(ot.IndependentCopula(1))
            order += factor.names
        elif len(edges) == 1 and (block := _block(edges[0])) is not None:
            blocks.append(block)
            order += edges[0].members
        else:
            return None
    if len(blocks) == len(order):
        return ot.IndependentCopula(len(order))
    copula = blocks[0] if len(blocks) == 1 else ot.BlockIndependentCopula(blocks)
    return copula if order == law.names else copula.getMarginal([*map(order.index, law.names)])


def _block(edge: Dependence) -> Any:
    if edge.correlation:
        return ot.NormalCopula(ot.CorrelationMatrix(edge.correlation))
    if edge.rotation or edge.given:
        return None
    if edge.copula in ("gaussian", "student"):
        rho, *freedom = edge.parameters
        correlation = ot.CorrelationMatrix([[1, rho], [rho, 1]])
        return ot.StudentCopula(*freedom, correlation) if freedom else ot.NormalCopula(correlation)
    kinds = {name: kind for kind, name in ARCHIMEDEAN.items()}
    return getattr(ot, kinds[edge.copula])(*edge.parameters) if edge.copula in kinds else None


class _CallsOverbank(ot.PythonDistribution):
    """A vine, a posterior or a constrained law. Draws and density are exact; the CDF is counted."""

    def __init__(self, spec: LawSpec, law: JointLaw, margins: list[Any], bounds: Any) -> None:
        super().__init__(len(law.names))
        self._spec, self._law, self._margins, self._bounds = spec, law, margins, bounds

    def __deepcopy__(self, memo: Any) -> "_CallsOverbank":
        return self  # OpenTURNS copies a distribution at every turn, and this one never changes

    def getRange(self) -> Any:
        return self._bounds

    def getSample(self, size: int) -> np.ndarray:
        # Seeded from OpenTURNS's generator, so that `RandomGenerator.SetSeed` decides the draws.
        rng = np.random.default_rng(list(ot.RandomGenerator.IntegerGenerate(4, 2**31)))
        noise = rng.standard_normal((size, len(self._law.names)))
        return self._law.values(self._law.scores(noise, rng))

    def getRealization(self) -> list[float]:
        return self.getSample(1)[0].tolist()

    @cached_property
    def _points(self) -> np.ndarray:
        return self._law.sample(CDF_ROWS, 0)

    def computeCDF(self, point: Sequence[float]) -> float:
        return float((self._points <= np.array(point)).all(axis=1).mean())

    def computePDF(self, point: Sequence[float]) -> float:
        law, fixed = self._law, self._spec.fixed.keys()
        if law.dependent and any(fixed & set(names) for names in dependent_sets(self._spec)):
            raise OverbankError("given a fixed dependent input, the density lacks its constant.")
        return float(np.exp(law.logpdf(np.array([point], float))[0]) / (1 - law.rejected_share))

    def getMean(self) -> list[float]:
        return self._points.mean(axis=0).tolist()

    def getStandardDeviation(self) -> list[float]:
        return self._points.std(axis=0).tolist()

    def getMarginal(self, indices: Any) -> Any:
        columns = np.atleast_1d(indices).tolist()
        if len(columns) == 1 and all(factor.keeps_margins for factor in self._law.factors):
            return ot.Distribution(self._margins[columns[0]])
        return ot.Distribution(ot.FiniteDiscreteDistribution(ot.Sample(self._points[:, columns])))
