"""The input laws, and the runs set against the inputs."""

from itertools import combinations, zip_longest

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from overbank.config.dependence import Dependence
from overbank.config.designs import Sweep
from overbank.config.laws import Input
from overbank.report.charts import law_style
from overbank.report.results import StudyResults
from overbank.report.section import Section
from overbank.report.style import BLUE, GREEN, GREY, INK, PURPLE, RED, dots, in_rows, legend, panels
from overbank.report.words import counted, fixed, listed, number, with_unit, wrapped

MOST_PAIRS, MOST_COLUMNS, MOST_DOTS = 8, 5, 1200
REGIME_COLOURS = [GREY, RED, GREEN, PURPLE, BLUE]


def build(results: StudyResults, section: Section) -> None:
    study = results.study
    if isinstance(study.design, Sweep):
        return
    if held := [_held(results, name, value) for name, value in study.fixed.items()]:
        section.text(f"Held fixed: {listed(held, 60)}.")
    rows = [
        (results.row_label(name), name, _law(study.inputs[name]), _span(results, name))
        for name in results.inputs
    ]
    table = pd.DataFrame(rows, columns=["Input", "In the files", "Law", "Range of the runs"])
    if not any(study.inputs[name].label for name in results.inputs):
        table = table.drop(columns="In the files")
    with section.annex():
        section.table(table, "The inputs that vary.")
        edges = [edge for edge in study.dependence if set(edge.members) - study.fixed.keys()]
        if edges:
            told = "; ".join(_copula(results, edge) for edge in edges[:30])
            section.text(f"Dependence: {told}{'…' if len(edges) > 30 else '.'}")
        if results.has("samples.nc") and len(results.laws) > 1:
            _draw_pairs(results, section)
        # Series have figures of their own.
        if (results.outputs or results.regimes) and results.has("surrogate.nc"):
            _draw_runs(results, section)
    if (
        (results.outputs or results.regimes)
        and not results.has("surrogate.nc")
        and len(results.finished)
    ):
        with section.annex(bool(study.observed)):
            _list_runs(results, section)


def _held(results: StudyResults, name: str, value: object) -> str:
    return f"{results.named(name)} = {with_unit(_value(value), results.unit(name))}"


def _value(value: object) -> str:
    return f"{value:.8g}" if isinstance(value, float) else str(value)


def _law(spec: Input) -> str:
    """'gumbel: location 800, scale 200 ± 15; times 1.2', over a line on the law's own error."""
    apart = {"law", "unit", "range", "data", "points", "times", "draws", "errors"}
    errors = spec.errors or {}
    parts = [
        f"{key} {listed(map(_value, value)) if isinstance(value, list) else _value(value)}"
        + (f" ± {_value(errors[key])}" if key in errors else "")
        for key, value in spec.model_dump(exclude_none=True, exclude=apart).items()
    ]
    text = f"{spec.law}: {', '.join(parts)}" if parts else spec.law
    if spec.times:
        text += f"; multiplied by {_value(spec.times)}"
        text += f" ± {_value(errors['times'])}" if "times" in errors else ""
    if spec.draws:
        return f"{text}\nwith the error of its fit, from {spec.draws}"
    return f"{text}\n± is a standard error" if errors else text


def _span(results: StudyResults, name: str) -> str:
    if name in results.study.choices or name not in results.study.ranges:
        return "–"
    return " to ".join(f"{end:.5g}" for end in results.study.ranges[name])


def _copula(results: StudyResults, edge: Dependence) -> str:
    given = f" given {listed(map(results.named, edge.given))}" if edge.given else ""
    turned = f" rotated {edge.rotation}°" if edge.rotation else ""
    values = [
        f"{_value(value)} ± {_value(error)}" if error else _value(value)
        for value, error in zip_longest(edge.parameters or (), edge.errors or ())
    ]
    values += ["with the error of its fit"] if edge.draws else []
    parameters = f" ({', '.join(values)})" if values else ""
    members = listed(map(results.named, edge.pair or edge.group or ()))
    return f"{members}{given}, {edge.copula}{turned}{parameters}"


def _draw_pairs(results: StudyResults, section: Section) -> None:
    numeric = [name for name in results.inputs if name not in results.study.choices]
    tied, free = (results.samples[law][numeric].corr("spearman") for law in results.laws[::-1])
    change = (tied - free).abs()
    pairs = sorted(combinations(numeric, 2), key=lambda pair: -change.loc[pair])
    if not (pairs := [pair for pair in pairs[:MOST_PAIRS] if change.loc[pair] > 0.05]):
        return
    figure, axes = panels(len(pairs), 3 if len(pairs) < 7 else 4, 2.0 if len(pairs) > 2 else 2.8)
    for panel, (x, y) in zip(axes, pairs, strict=True):
        for law in results.laws:
            drawn = results.samples[law].sample(
                MOST_DOTS, random_state=0
            )  # no quasi-random lattice
            panel.plot(drawn[x], drawn[y], "o", **dots(2), **law_style(law, results.laws))
        panel.set(xlabel=results.label(x), ylabel=results.label(y))
        panel.set_title(f"ρ = {fixed(tied.loc[x, y])}", fontweight="normal")
    legend(figure, axes, marker_scale=3)
    section.figure(
        figure,
        "input_pairs",
        "The pairs of inputs that depend most on each other, drawn under both laws. ρ is their "
        "rank correlation under the dependent one.",
    )


def _draw_runs(results: StudyResults, section: Section) -> None:
    runs, outputs = results.finished.head(5000), results.featured[:4] or results.regimes[:4]
    if results.outputs:  # without the dependence, so that no borrowed share takes a panel
        effects = results.indices.reindex(columns=["law", "index", "input", "value"])
        effects = effects[(effects["law"] == results.laws[0]) & (effects["index"] == "shapley")]
        weight = effects.groupby("input")["value"].max()
    else:
        weight = _separation(runs, results.inputs, outputs[0])
    leading = weight.reindex(results.inputs).astype(float).fillna(0).nlargest(MOST_COLUMNS).index
    height = 1.35 if len(outputs) > 1 else 1.9
    figure, axes = panels(
        len(outputs) * len(leading), len(leading), height, sharex="col", sharey="row"
    )
    regime = results.regimes[0] if results.regimes and results.outputs else None
    if regime and runs[regime].nunique() > len(REGIME_COLOURS):
        regime = None
    for row, output in zip(in_rows(axes, len(leading)), outputs, strict=True):
        for panel, name in zip(row, leading, strict=True):
            x, y = _placed(panel, "x", runs[name]), _placed(panel, "y", runs[output])
            style = dots(2.4, 0.75, dense=len(runs) > 500)
            if not regime:
                panel.plot(x, y, "o", color=INK, **style)
            labels = sorted(runs[regime].unique()) if regime else ()
            for label, colour in zip(labels, REGIME_COLOURS, strict=False):
                own, text = (
                    (runs[regime] == label).to_numpy(),
                    f"{results.named(str(regime))} = {label}",
                )
                panel.plot(x[own], y[own], "o", color=colour, label=text, **style)
        row[0].set_ylabel(results.label(output))
    for panel, name in zip(axes[-len(leading) :], leading, strict=True):
        panel.set_xlabel(results.label(name))
    legend(figure, axes, marker_scale=2.5)
    which = "the inputs" if len(leading) == len(results.inputs) else "the inputs that matter most"
    section.figure(
        figure,
        "runs",
        f"The outputs of {counted(len(runs), 'run')} against {which}. The dots show what the "
        "model can do, not how likely each is.",
    )


def _separation(runs: pd.DataFrame, inputs: list[str], regime: str) -> pd.Series:
    """How far apart the regimes lie along each input, in mean rank."""
    return runs[inputs].rank().groupby(runs[regime]).mean().std()


def _placed(panel: Axes, axis: str, values: pd.Series) -> np.ndarray:
    """Numbers as they are; labels as ticks, with dots spread around each."""
    if pd.api.types.is_numeric_dtype(values):
        return values.to_numpy(float)
    codes, labels = pd.factorize(values, sort=True)
    turn = 90 * (axis == "x" and sum(map(len, labels)) > 14)
    names = [wrapped(label, 18) for label in labels]
    getattr(panel, f"set_{axis}ticks")(range(len(labels)), names, rotation=turn)
    return codes + np.random.default_rng(ord(axis)).uniform(-0.25, 0.25, len(codes))


def _list_runs(results: StudyResults, section: Section) -> None:
    runs, shown = results.finished, [*results.featured, *results.regimes[:2]]
    table = runs[[*results.inputs[:12], *shown]].map(_value).rename(columns=results.row_label)
    section.table(table, "The finished runs; runs.csv has every column.")
    if results.study.observed:
        return
    spans = [
        f"{results.named(name)} from {number(runs[name].min())} "
        f"to {results.quantity(name, runs[name].max())}"
        for name in results.featured[:4]
    ]
    section.finding(
        f"With {counted(len(runs), 'run')}, this study gives results but no probabilities.",
        f"They take {listed(spans)}." if spans else "",
    )
