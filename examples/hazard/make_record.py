"""Write gauge.csv and history.csv: synthetic floods, from a law that is known."""

import numpy as np
import pandas as pd
from scipy import stats

PEAK = stats.genextreme(-0.1, 180, 55)  # m³/s; its 100-year flood is 501 and its 10,000-year 1,012
DURATION = stats.lognorm(0.25, scale=5)  # hours
CORRELATION = 0.6  # of their normal scores
REMEMBERED = 400  # m³/s: the archives hold every flood over this

years = np.arange(1800, 2025)
scores = np.random.default_rng(1).multivariate_normal(
    [0, 0], [[1, CORRELATION], [CORRELATION, 1]], len(years)
)
shares = stats.norm.cdf(scores)
floods = pd.DataFrame(
    {"qmax (m³/s)": PEAK.ppf(shares[:, 0]).round(), "d (h)": DURATION.ppf(shares[:, 1]).round(1)},
    pd.Index(years, name="year"),
)
floods.loc[1980:].to_csv("gauge.csv", float_format="%g")

# Flows worked out from old flood marks are known only to about 15%.
old = floods.loc[:1979, "qmax (m³/s)"]
old = old[old > REMEMBERED]
limits = pd.DataFrame({"low": 0.85 * old, "high": 1.15 * old})
limits.round(-1).to_csv("history.csv", float_format="%g")
