"""What the runs leave out: failures, the law beyond their ranges, and rejected points."""

import numpy as np
import pandas as pd
from scipy import stats

from overbank.report.charts import name_rows
from overbank.report.results import StudyResults
from overbank.report.section import Section
from overbank.report.style import GREY, RED, dots, legend, new_figure
from overbank.report.words import counted, listed, percent

WORTH_A_WARNING, WORTH_A_FINDING = 0.01, 0.001  # probability beyond the ranges
MOST_ROWS = 12
SHARES = {
    "outside_ranges": "Beyond the ranges of the runs",
    "near_failed": "Near failed runs",
    "rejected": "Rejected by the constraints",
}


def build(results: StudyResults, section: Section) -> None:
    laws = results.table("laws.csv")
    shares = laws.set_index("law").loc[results.laws, list(SHARES)] if len(laws) else None
    if len(results.runs) > len(results.finished):
        _failures(results, section, None if shares is None else shares["near_failed"])
    if shares is None:
        return
    if shares.to_numpy().any():
        table = shares.T.map(percent).rename(index=SHARES)
        table.columns = (
            [f"{law.capitalize()} inputs" for law in shares.index] if len(shares) > 1 else ["Share"]
        )
        with section.annex():
            section.table(table.reset_index(names="Probability"), "Parts of the input law.")
    _outside(results, section, shares["outside_ranges"])
    if constraints := results.study.constraints:
        section.finding(
            f"The constraints reject {_of_the_law(shares['rejected'])}.",
            f"Every result is conditioned on {listed(constraints)}.",
            minor=True,
        )


def _of_the_law(by_law: pd.Series) -> str:
    stated, free = percent(by_law.iloc[-1]), percent(by_law.iloc[0])
    return f"{stated} of the input law" + f" ({free} with independent inputs)" * (free != stated)


def _outside(results: StudyResults, section: Section, by_law: pd.Series) -> None:
    if (share := by_law.max()) < WORTH_A_FINDING:
        return
    by_input = results.table("outside.csv", ["input"]).groupby("input")["probability"].max()
    by_input = by_input[by_input > share / 20].sort_values(ascending=False)
    headline = f"{_of_the_law(by_law)} lies beyond the ranges of the runs."
    detail = "The surrogate extrapolates there. Widen the range of "
    parts = (f"{results.named(str(name))} ({percent(part)})" for name, part in by_input.items())
    detail += listed(parts) or "the inputs"
    if share >= WORTH_A_WARNING:
        section.warning(headline, f"{detail}.")
    else:
        section.finding(headline, f"{detail}.", minor=True)


def _failures(results: StudyResults, section: Section, near: pd.Series | None) -> None:
    runs = results.runs
    failed = (runs["status"] != "ok").to_numpy()
    values = runs[results.inputs].apply(
        lambda column: pd.factorize(column, sort=True)[0] if column.dtype == "str" else column
    )
    values = values.loc[:, values.nunique() > 1]
    chances = pd.Series(1.0, index=values.columns)
    if not failed.all() and len(chances):
        chances[:] = stats.ks_2samp(values[failed], values[~failed]).pvalue
    chances = chances.sort_values()
    telling = chances.index[chances < 0.1 / max(1, len(chances))][:3]
    where = [_extent(results, name, runs.loc[failed, name]) for name in telling]
    detail = f"They all have {listed(where)}." if where else "No one input sets them apart."
    if near is not None:
        detail += f" About {_of_the_law(near)} lies near them, where no run guides the surrogate."
    headline = f"{failed.sum()} of {counted(len(runs), 'run')} failed."
    section.warning(headline, detail, minor=near is not None and near.max() < WORTH_A_FINDING)
    with section.annex():
        if len(chances):
            telling_first = values[chances.index[:MOST_ROWS]].rename(columns=results.named)
            _draw_failures(section, telling_first, failed)
        reasons = runs.loc[failed, "reason"].fillna("–").str[:300].value_counts().head(10)
        section.table(
            reasons.rename("Runs").rename_axis("Cause").reset_index(),
            "Why runs failed. The command 'overbank status' gives their logs.",
        )


def _extent(results: StudyResults, name: str, values: pd.Series) -> str:
    label = results.named(name)
    if name in results.study.choices:
        return f"{label} = {' or '.join(values.unique())}"
    low, high = (results.quantity(name, end) for end in (values.min(), values.max()))
    return f"{label} = {low}" if low == high else f"{label} between {low} and {high}"


def _draw_failures(section: Section, values: pd.DataFrame, failed: np.ndarray) -> None:
    scaled = ((values - values.min()) / (values.max() - values.min())).to_numpy(float)
    rows = np.arange(values.shape[1]) + np.random.default_rng(0).uniform(-0.25, 0.25, scaled.shape)
    figure = new_figure(0.9 + 0.26 * values.shape[1])
    panel = figure.subplots()
    panel.plot(
        scaled[~failed].ravel(), rows[~failed].ravel(), "o", c=GREY, label="finished", **dots(2)
    )
    panel.plot(scaled[failed].ravel(), rows[failed].ravel(), "x", color=RED, ms=4, label="failed")
    name_rows(panel, list(values.columns))
    panel.set_xticks([0, 0.5, 1], ["lowest", "middle", "highest"])
    legend(figure, [panel])
    section.figure(
        figure, "failed_runs", "Where the failed runs lie along each input, the most telling first."
    )
