"""Write readings.csv: a known release, as two noisy sensors would record it."""

import numpy as np
import pandas as pd
from model import READINGS, evaluate

SOURCE = {"load": 1200, "place": 6.5, "release": 1.75}
CANAL = {"velocity": 0.92, "dispersion": 47, "section": 80, "decay": 0}

rng = np.random.default_rng(1)
table = pd.DataFrame({"time": READINGS.astype(int)})
for sensor, exact in evaluate(SOURCE | CANAL).items():
    table[sensor] = exact[0] + rng.normal(0, 0.2, len(READINGS))
table.loc[70:73, "second"] = np.nan  # the second sensor lost power as the cloud went by
table.round(2).to_csv("readings.csv", index=False)
