"""The fitted vine against the events that it was fitted to."""

from itertools import combinations

import pandas as pd

from overbank.laws.fitting.fit import FittedLaw
from overbank.laws.joint import JointLaw
from overbank.report.records.margins import label_of
from overbank.report.section import Section
from overbank.report.style import GREY, INK, SKY, dots, legend, panels
from overbank.report.words import fixed, listed, percent

MOST_PAIRS = 9


def describe(section: Section, fitted: FittedLaw) -> None:
    if len(fitted.margins) < 2:
        return
    law = JointLaw(fitted.study())
    drawn = pd.DataFrame(law.sample(2048, seed=0), columns=law.names)
    events = fitted.events[list(fitted.margins)].dropna()
    observed, simulated = events.corr("kendall"), drawn.corr("kendall")
    pairs = sorted(combinations(events, 2), key=lambda pair: -abs(observed.loc[pair]))[:MOST_PAIRS]
    figure, axes = panels(len(pairs), 3, 2.2)
    for panel, (x, y) in zip(axes, pairs, strict=True):
        panel.plot(drawn[x], drawn[y], "o", color=SKY, label="fitted law", **dots(2, 0.5))
        size = 2.5 if len(events) < 300 else 1.2
        panel.plot(events[x], events[y], "o", color=INK, label="observed", **dots(size, 1))
        panel.set(xlabel=label_of(fitted, x), ylabel=label_of(fitted, y))
        panel.set(xlim=_view(events[x]), ylim=_view(events[y]))
        taus = f"τ = {fixed(observed.loc[x, y])}, fitted {fixed(simulated.loc[x, y])}"
        panel.set_title(taus, fontweight="normal", color=GREY)
    legend(figure, axes)
    section.figure(
        figure, "pairs", "Events over draws from the fitted law, with Kendall's τ of each."
    )
    if not any(fit.gain for fit in fitted.edges):
        section.finding("The events show no dependence between the inputs.")
        return
    rows = [
        (
            ", ".join(fit.edge.pair or ()),
            ", ".join(fit.edge.given) or "–",
            fit.edge.copula + (f", rotated {fit.edge.rotation}°" if fit.edge.rotation else ""),
            fixed(fit.observed_tau),
            fixed(fit.fitted_tau),
            "–" if fit.is_lockstep else fixed(fit.gain, 1),
        )
        for fit in fitted.edges
    ]
    gain = f"{fitted.request.criterion.upper()} gained"
    section.table(
        pd.DataFrame(rows, columns=["Pair", "Given", "Copula", "τ observed", "τ fitted", gain]),
        f"The vine, from {len(events)} events. Pairs that it leaves out are independent, given "
        "the inputs between them.",
    )
    section.finding(
        f"The strongest dependence joins {' and '.join(pairs[0])}",
        f"(Kendall's τ {fixed(observed.loc[pairs[0]])}).",
    )
    if law.rejected_share:
        section.text(
            f"The constraint {listed(fitted.constraints)} rejects "
            f"{percent(law.rejected_share)} of this law; the draws above respect it."
        )


def _view(values: pd.Series) -> tuple[float, float]:
    span = values.max() - values.min()
    return values.min() - 0.06 * span, values.max() + 0.25 * span
