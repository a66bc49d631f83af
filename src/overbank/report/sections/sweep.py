"""What each input does alone, the others being held."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from overbank.config.designs import Sweep
from overbank.report.results import StudyResults
from overbank.report.section import Cover, Section
from overbank.report.style import COLOURS, GREY, legend, panels
from overbank.report.words import listed

MOST_PANELS = 12
MOST_UNITS = 3


def build(results: StudyResults, section: Section) -> None:
    design = results.study.design
    if not isinstance(design, Sweep):
        return
    held = {name: values[1] for name, values in design.inputs.items()}
    runs = results.finished
    at_held = pd.DataFrame({name: np.isclose(runs[name], held[name], 1e-9, 0) for name in held})
    curves = {
        name: runs[at_held.drop(columns=name).all(axis=1).to_numpy()].sort_values(name)
        for name in results.inputs
        if name in held
    }
    curves = {name: curve for name, curve in curves.items() if len(curve) > 1}
    section.text(
        "Each input moves in turn while the others are held. These are direct runs. They show "
        "thresholds and trends, but not how likely a value is, nor how inputs act together."
    )
    if results.outputs and curves:
        swings = pd.DataFrame(
            {name: np.ptp(curve[results.outputs], axis=0) for name, curve in curves.items()},
            index=results.outputs,
        )
        _swing_findings(results, section, swings)
        _draw(results, section, curves, held, swings)
        table = swings.loc[results.featured].T.rename(columns=results.row_label)
        table.insert(0, "Held at", [results.quantity(name, held[name]) for name in curves])
        with section.annex():
            section.table(
                table.rename(index=results.named).reset_index(names="Input"),
                "Largest minus smallest output along the sweep of each input.",
            )
    for regime in results.regimes:
        if changes := _regime_changes(results, curves, regime):
            subject = f"{results.named(regime, first=True)} changes"
            section.finding(subject, f"{listed(changes, 4)}.")
            if len(changes) > 5:
                with section.annex():
                    section.text(f"{subject} {listed(changes, 60)}.")


def _swing_findings(results: StudyResults, section: Section, swings: pd.DataFrame) -> None:
    output = results.featured[0]
    ranked = swings.loc[output].sort_values(ascending=False)
    moves = [
        f"{results.named(name)} ({results.quantity(output, swing)})"
        for name, swing in ranked.items()
    ]
    if moves := moves[: min(4, (ranked > 0).sum())]:
        detail = f"Next: {listed(moves[1:])}." if moves[1:] else ""
        if (idle := swings.columns[(swings == 0).all()]).size:
            detail += f" No output moves with {listed(map(results.named, idle))}."
        section.finding(
            f"One input at a time, {results.the(output)} moves most with {moves[0]}.", detail
        )
    else:
        section.finding(f"{results.the(output, first=True)} does not move along any sweep.")


def _regime_changes(
    results: StudyResults, curves: dict[str, pd.DataFrame], regime: str
) -> list[str]:
    changes = []
    for name, curve in curves.items():
        labels, values = curve[regime].to_numpy(), curve[name].to_numpy()
        changes += [
            f"from {labels[at]} to {labels[at + 1]} as {results.named(name)} goes from "
            f"{results.rounded(name, values[at])} to {results.quantity(name, values[at + 1])}"
            for at in np.flatnonzero(labels[1:] != labels[:-1])[:2]
        ]
    return changes


def _draw(
    results: StudyResults,
    section: Section,
    curves: dict[str, pd.DataFrame],
    held: dict[str, float],
    swings: pd.DataFrame,
) -> None:
    for index, (_, outputs) in enumerate(results.by_unit(results.featured)[:MOST_UNITS]):
        largest = swings.loc[outputs].max().nlargest(MOST_PANELS).index
        names = [name for name in curves if name in largest]
        figure, axes = panels(len(names), 3 if len(names) < 10 else 4, 1.4, sharey=True)
        for panel, name in zip(axes, names, strict=True):
            _curves(results, panel, curves[name], name, outputs)
            panel.axvline(held[name], color=GREY, linestyle=":", linewidth=0.9, label="held value")
            panel.set_xlabel(results.label(name))
            panel.grid(axis="y")
        figure.supylabel(results.shared_label(outputs))
        legend(figure, axes)
        chosen = f" Only the {len(names)} inputs with most effect." * (len(names) < len(curves))
        section.figure(
            figure,
            f"sweep_{index + 1}" if index else "sweep",
            f"What each input does when it moves alone. Each dot is a run.{chosen}",
            Cover.OTHER,
        )


def _curves(
    results: StudyResults, panel: Axes, curve: pd.DataFrame, name: str, outputs: list[str]
) -> None:
    for output, colour in zip(outputs, COLOURS, strict=False):
        panel.plot(
            curve[name], curve[output], ".-", color=colour, ms=3, lw=1, label=results.named(output)
        )
