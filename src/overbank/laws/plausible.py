"""The laws that a record, or the errors given for their parameters, leave plausible.

A law fitted to fifty years is itself uncertain, and far in the tail that error is larger than any
other. So a result is computed again under each of many plausible laws, which are draws from the
posterior of the fit (Coles 2001, section 9.1). Each turns the same normal noise into inputs, so
that results differ between them by the law alone, and not by sampling.

Reference
    Coles, S. (2001). An Introduction to Statistical Modeling of Extreme Values. Springer.
"""

import numpy as np

from overbank.config.study import LawSpec, Study
from overbank.errors import located
from overbank.laws.joint import JointLaw
from overbank.laws.margins import Margin, margin

# Under so many laws, ten lie beyond each end of a 90% interval. All results use the same ones.
PLAUSIBLE_LAWS = 200
# A vine is slow to set up and its error is the lesser one, so laws take turns at this many.
MOST_COPULAS = 25


def uncertain_inputs(spec: LawSpec) -> list[str]:
    """The inputs whose own law is not known exactly."""
    return [name for name, entry in spec.inputs.items() if entry.draws or entry.errors]


def plausible_margins(spec: LawSpec, name: str, count: int) -> list[Margin]:
    """`count` plausible laws of one input; only its own, if that is known exactly."""
    entry = spec.inputs[name]
    if name not in uncertain_inputs(spec):
        return [margin(entry, name)]
    from overbank.laws.parameter_draws import input_draws  # pandas is slow to import

    return [margin(each, name) for each in input_draws(entry, name, count)]


class PlausibleLaws:
    """The `central` law, as the config gives it, and the others that the inputs may follow."""

    def __init__(self, study: Study, dependent: bool = True, central: JointLaw | None = None):
        self._study = study
        self.central = central or JointLaw(study, dependent)
        self.rate = study.analysis.floods_per_year or 1.0
        self._inputs = uncertain_inputs(study)
        self._edges = [
            index
            for index, edge in enumerate(study.dependence)
            if self.central.dependent and (edge.draws or any(edge.errors or ()))
        ]

    @property
    def is_certain(self) -> bool:
        return not (self._inputs or self._edges or self._study.analysis.floods_per_year_error)

    def take(self, count: int) -> list[tuple[JointLaw, float]]:
        """`count` laws, each with its floods a year; only the central one if that is certain."""
        if self.is_certain:
            return [(self.central, self.rate)]
        from overbank.laws.parameter_draws import input_draws

        study, changed = self._study, set(self._inputs)
        margins = {name: input_draws(study.inputs[name], name, count) for name in self._inputs}
        joined, laws = self._with_plausible_copulas(min(count, MOST_COPULAS)), []
        for k in range(count):
            inputs = study.inputs | {name: drawn[k] for name, drawn in margins.items()}
            spec, law = study.model_copy(update={"inputs": inputs}), joined[k % len(joined)]
            with located("under one of the laws that `errors` or `draws` make plausible"):
                laws.append(law.with_factors([f.with_margins(spec, changed) for f in law.factors]))
        return list(zip(laws, self._rates(count).tolist(), strict=True))

    def _with_plausible_copulas(self, count: int) -> list[JointLaw]:
        from overbank.laws.parameter_draws import edge_draws

        edges, central = self._study.dependence, self.central
        drawn = {index: edge_draws(edges[index], count) for index in self._edges}
        changed = {name for index in drawn for name in edges[index].members}
        laws = []
        for k in range(count if drawn else 0):
            own = [drawn[i][k] if i in drawn else edge for i, edge in enumerate(edges)]
            spec = self._study.model_copy(update={"dependence": own})
            laws.append(
                central.with_factors([f.with_copulas(spec, changed) for f in central.factors])
            )
        return laws or [central]

    def _rates(self, count: int) -> np.ndarray:
        from overbank.laws.parameter_draws import RATE, rate_ratios, with_error

        if error := self._study.analysis.floods_per_year_error:
            return with_error(self.rate, error, RATE, count, positive=True)
        files = [self._study.inputs[name].draws for name in sorted(self._inputs)]
        ratios = rate_ratios([file for file in files if file], count)
        return self.rate * (np.ones(count) if ratios is None else ratios)
