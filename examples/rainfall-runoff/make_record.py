"""Write record.csv: synthetic weather, and GR4J's flow with persistent Box-Cox errors."""

import numpy as np
import pandas as pd
from model import evaluate
from scipy.signal import lfilter

TRUTH = {"X1": 320, "X2": -0.8, "X3": 70, "X4": 2.3}
COLUMNS = {"record": "record.csv", "date": "Date", "rain": "Ptot", "evaporation": "Evap"}
POWER, SIGMA, PHI = 0.2, 0.15, 0.8

rng = np.random.default_rng(1)
days = pd.date_range("1999-01-01", "2002-12-31")


def persistent(phi):
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.standard_normal(len(days)))


table = pd.DataFrame({"Date": days})
table["Ptot"] = ((persistent(0.6) > 0.1) * rng.gamma(0.7, 8.5, len(days))).round(1)
table["Evap"] = (2 - 1.7 * np.cos(2 * np.pi * (days.day_of_year - 10) / 365)).round(1)
table.to_csv("record.csv", index=False)
flow = evaluate(TRUTH | COLUMNS)["flow"]
noisy = (flow / flow.mean()) ** POWER + POWER * SIGMA * persistent(PHI)
table["Qmmd"] = (flow.mean() * noisy ** (1 / POWER)).round(3)
table.loc[800:820, "Qmmd"] = np.nan  # the gauge was down
table.to_csv("record.csv", index=False)
