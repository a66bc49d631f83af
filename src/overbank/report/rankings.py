"""What a study's Shapley effects allow to be said about the order of its inputs."""

import pandas as pd

from overbank.report.results import StudyResults
from overbank.report.words import listed

EXPLAINED = 0.8  # the drivers named are those that make up this share of the variance
MOST_DRIVERS = 4
NEGLIGIBLE = 0.01


def shapley_rows(results: StudyResults, law: str = "dependent") -> pd.DataFrame:
    rows = results.indices
    if rows.empty:
        return pd.DataFrame(columns=["output", "input", "value", "low", "high", "reliable"])
    return rows[(rows["index"] == "shapley") & (rows["law"] == law)].dropna(subset="value")


def shares_and_noise(rows: pd.DataFrame, by: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Inputs against the values of the column `by`. Without a column `noise`, an effect is noise
    if it is unreliable, negligible or not told from zero."""
    if "noise" not in rows:
        faint = (rows["low"] <= 0) | (rows["high"] < NEGLIGIBLE)
        rows = rows.assign(noise=faint | ~rows["reliable"].astype(bool))
    shares, noise = (rows.pivot(index="input", columns=by, values=of) for of in ("value", "noise"))
    return shares[rows[by].unique()], noise


def drivers(rows: pd.DataFrame) -> str:
    """'qmax (52% of the variance), d (21%) and ks (9%)', from the Shapley rows of one output."""
    shares = rows.set_index("input")["value"].sort_values(ascending=False)
    shares = shares[shares.cumsum().shift(fill_value=0) < EXPLAINED][:MOST_DRIVERS]
    return listed(
        f"{name} ({share:.0%}{'' if at else ' of the variance'})"
        for at, (name, share) in enumerate(shares.items())
    )


def tiers(ranking: pd.DataFrame) -> list[list[str]]:
    """The inputs that matter, from rows of rankings.csv, cut wherever the order is settled."""
    found: list[list[str]] = [[]]
    for row in ranking[~ranking["negligible"]].sort_values("rank").itertuples():
        found[-1].append(row.input)
        if row.settled:
            found.append([])
    return [tier for tier in found if tier]
