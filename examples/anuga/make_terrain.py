"""Write terrain.asc: an imaginary valley of 600 by 300 m, where a river winds past a village."""

import numpy as np

WEST, SOUTH, CELL = 700_000, 6_600_000, 4

x, y = np.meshgrid(np.arange(CELL / 2, 600, CELL), np.arange(300 - CELL / 2, 0, -CELL))
river = 120 + 30 * np.sin(x / 95)
floor = 52 - 0.003 * x + 0.006 * np.abs(y - river) + 5 * ((y - 140) / 160) ** 4
channel = 1.2 * np.exp(-(((y - river) / 22) ** 2))
# A road crosses the valley on a bank, and backs the water up into the village.
road = 1.2 * np.exp(-(((x - 430) / 20) ** 2)) * (1 - np.exp(-(((y - river) / 45) ** 4)))

rows, columns = x.shape
header = {"ncols": columns, "nrows": rows, "xllcorner": WEST, "yllcorner": SOUTH, "cellsize": CELL}
lines = "\n".join(f"{key} {value}" for key, value in header.items())
np.savetxt("terrain.asc", floor - channel + road, fmt="%.2f", header=lines, comments="")
