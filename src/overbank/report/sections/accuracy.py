"""How well the surrogate predicts runs that it has not seen."""

from statistics import NormalDist

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from overbank.report.phrases import level
from overbank.report.results import DAGGER, FEWEST_CHECKS, StudyResults
from overbank.report.section import Section
from overbank.report.style import BLUE, GREY, RED, dots, legend, new_figure, panels
from overbank.report.words import counted, fixed, listed, number, percent

METHODS = {
    "loo": "leave-one-out",
    "kfold": "k-fold",
    "law": "under the law",
    "expected": "expected",
}
# What each Q² was measured on.
TESTED_ON = {
    "kfold": "on runs left out of the fit",
    "law": "on left-out runs, weighted by the input law",
    "expected": "by its own estimate under the input law",
    "check": "on the checking runs",
}
WORSE_ON_CHECKS = 2  # times the cross-validated error


def build(results: StudyResults, section: Section) -> None:
    if not (results.has("validation.csv") and (results.outputs or results.regimes)):
        return
    scores = results.validation[results.validation["method"].isin(METHODS)]
    predictions = results.table("predictions.csv", ["run", "output"])
    _judge(results, section)
    with section.annex():
        section.text(
            "Every probability in this study comes from a surrogate fitted to the runs. Here it is "
            "asked for runs that it was not given. Q² is the share of their variance that it "
            f"predicts: 1 is perfect. {results.surrogate.description}"
        )
        q2 = pd.Series(results.surrogate.q2, dtype=float).dropna()
        for regime in q2.index.intersection(results.regimes):
            section.text(
                f"It tells {results.named(regime)} with a Brier skill score of "
                f"{fixed(q2[regime])}, where 0 is a guess from the frequencies and 1 is perfect."
            )
        if len(predictions) and results.outputs:
            _draw_predictions(results, section, predictions)
        if results.many_outputs:
            lowest = results.lowest_q2["q2"]
            _draw_scores(results, section, lowest[lowest.index.isin(results.outputs)])
        if len(scores):
            caption = "Errors on runs left out of the fit."
            if (scores["method"] == "law").any():
                caption += (
                    " Under the law, each run counts by how likely its inputs are. The expected Q² "
                    "is the surrogate's own estimate over all of the law, between the runs too. It "
                    "is far lower where a few doubtful floods make most of the variance. A caution "
                    "follows if any Q² but the leave-one-out one is under "
                    f"{results.study.analysis.min_q2:g}."
                )
            section.table(_score_table(results, scores), caption)
    if len(predictions) and len(checks := predictions[predictions["method"] == "check"]):
        _compare_checks(results, section, checks, scores)


def _judge(results: StudyResults, section: Section) -> None:
    """The worst of the tests is quoted, and only where no flag says otherwise."""
    lowest = results.lowest_q2
    if poor := results.too_poor:
        section.warning(
            "The surrogate is too poor to conclude anything about "
            f"{listed(f'{results.named(name)} ({_score(results, name)})' for name in poor)}.",
            f"Do not use the figures marked {DAGGER}. Raise the study's runs, try an adaptive "
            "design, or declare a regime output if the model jumps.",
            foremost=True,
        )
    elif doubted := _doubted_despite_scores(results):
        section.text(
            "The surrogate's scores, in the annex, hold only where the runs lie. They do not vouch "
            f"for the results of {listed(map(results.named, doubted))} that are marked {DAGGER}."
        )
    elif len(lowest := lowest[lowest.index.isin(results.outputs)]):
        name, q2, method = lowest.index[0], lowest["q2"].iloc[0], lowest["method"].iloc[0]
        whose = f"Q² of {results.named(name)}, its worst output," if len(lowest) > 1 else "Q²"
        section.finding(
            f"The surrogate predicts {np.clip(q2, 0, 0.999):.1%} of the variance of unseen runs",
            f"({whose} {TESTED_ON[method]}).",
            minor=True,
        )


def _score(results: StudyResults, name: str) -> str:
    q2, method = results.lowest_q2.loc[name, ["q2", "method"]]
    if name in results.regimes:
        return f"skill {fixed(q2)}"
    return f"Q² {fixed(q2)}" if method == "kfold" else f"Q² {fixed(q2)} {TESTED_ON[method]}"


def _doubted_despite_scores(results: StudyResults) -> list[str]:
    """The outputs with no reliable result, or with a caution that blames the surrogate."""
    flags = results.flags
    blamed = flags["caution"].astype(str).str.contains("surrogate|poor|Q²")
    return list(dict.fromkeys([*results.doubted, *flags.loc[blamed, "output"]]))


def _draw_predictions(results: StudyResults, section: Section, predictions: pd.DataFrame) -> None:
    names = results.featured
    if results.many_outputs:
        names = list(dict.fromkeys([*names, *results.too_poor[:4]]))
    names = [name for name in names if name in results.outputs]
    figure, axes = panels(len(names), 4, 1.85 if len(names) > 2 else 2.8)
    for panel, name in zip(axes, names, strict=True):
        rows = predictions[predictions["output"] == name]
        left_out = "loo" if (rows["method"] == "loo").any() else "kfold"
        _points(panel, rows[rows["method"] == left_out], BLUE, "o", "run left out of the fit")
        _points(panel, rows[rows["method"] == "check"], RED, "D", "checking run")
        ends = np.quantile(rows[["simulated", "predicted"]], [0, 1])
        panel.plot(ends, ends, color=GREY, linewidth=0.7, zorder=0)
        panel.set_title(results.label(name))
    figure.supxlabel("Simulated")
    figure.supylabel("Predicted")
    legend(figure, axes)
    section.figure(
        figure, "predicted", "Predicted against simulated. A perfect surrogate is on the line."
    )


def _points(panel: Axes, rows: pd.DataFrame, colour: str, marker: str, label: str) -> None:
    if len(rows):
        style = dots(2.8, dense=len(rows) > 1000)
        panel.plot(rows["simulated"], rows["predicted"], marker, color=colour, label=label, **style)


def _draw_scores(results: StudyResults, section: Section, q2: pd.Series) -> None:
    q2 = q2.sort_values()
    figure = new_figure(2.2)
    panel = figure.subplots()
    colours = [RED if name in results.too_poor else BLUE for name in q2.index]
    panel.scatter(np.arange(1, len(q2) + 1), q2.clip(lower=0), c=colours, s=12, linewidths=0)
    panel.axhline(max(0, results.study.analysis.min_q2), color=RED, linestyle="--", linewidth=0.7)
    panel.set(xlabel="Outputs, from the worst predicted to the best", ylabel="Q²")
    panel.grid(axis="y")
    worst = listed(map(results.named, q2.index[:3]))
    section.figure(
        figure, "q2", f"Each output's worst Q², too poor below the line. The lowest are {worst}."
    )


def _score_table(results: StudyResults, scores: pd.DataFrame) -> pd.DataFrame:
    table = pd.DataFrame(index=scores["output"].unique())
    for method, rows in scores.set_index("output").groupby("method", sort=False):
        if method in ("loo", "kfold"):
            table[f"RMSE, {METHODS[method]}"] = rows["rmse"].map(number)
            table[f"MAE, {METHODS[method]}"] = rows["mae"].map(number)
        table[f"Q², {METHODS[method]}"] = rows["q2"].map(lambda value: fixed(value, 3))
    table = table.loc[[name for name in results.study.outputs if name in table.index]]
    return table.fillna("–").rename(index=results.row_label).reset_index(names="Output")


def _check_q2(results: StudyResults) -> pd.Series:
    scores = results.validation
    return scores[scores["method"] == "check"].set_index("output")["q2"]


def _compare_checks(
    results: StudyResults, section: Section, checks: pd.DataFrame, scores: pd.DataFrame
) -> None:
    interval = results.study.analysis.interval
    error = checks["predicted"] - checks["simulated"]
    reach = NormalDist().inv_cdf((1 + interval) / 2) * checks["sd"]
    reach += 1e-9 * checks["simulated"].abs()  # rounding, where the surrogate is exact
    by_output = checks.assign(error=error, square=error**2, inside=error.abs() <= reach).groupby(
        "output", sort=False
    )
    means = by_output[["error", "square", "inside"]].mean()
    rmse, count = np.sqrt(means["square"]), checks["run"].nunique()
    table = pd.DataFrame(
        {
            "RMSE": rmse,
            "Q²": _check_q2(results).reindex(rmse.index).map(lambda value: fixed(value, 3)),
            "Mean error": means["error"],
            f"Within the surrogate's {level(interval)} interval": means["inside"].map(percent),
        }
    )
    with section.annex():
        section.table(
            table.rename(index=results.row_label).reset_index(names="Output"),
            f"The surrogate against {counted(count, 'checking run')}, drawn from the input law and "
            "never used in the fit. Large misses on them widen its intervals.",
        )
    expected = scores.groupby("output")["rmse"].max()
    matters = rmse > 0.05 * by_output["simulated"].std()
    worse = rmse.index[matters & (rmse > WORSE_ON_CHECKS * expected.reindex(rmse.index))]
    if len(worse) and count >= FEWEST_CHECKS:
        section.warning(
            "Checking runs find larger errors than cross-validation, for "
            f"{listed(map(results.named, worse))}.",
            f"The error on {results.the(worse[0])} is {results.quantity(worse[0], rmse[worse[0]])} "
            "where the inputs are likely. Trust that figure over the cross-validated one, and add "
            "runs there with an adaptive design.",
            minor=worse.intersection(results.featured).empty,
        )
    name = next((name for name in results.featured if name in rmse), rmse.index[0])
    if results.is_doubted(name) or name in _doubted_despite_scores(results):
        return
    section.finding(
        f"On {counted(count, 'checking run')}, the surrogate's error on {results.the(name)} is "
        f"{results.quantity(name, rmse[name], 2)} (RMSE).",
        f"Its {level(interval)} intervals hold {percent(means['inside'][name])} of those runs.",
        minor=True,
    )
