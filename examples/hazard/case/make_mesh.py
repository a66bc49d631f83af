"""Write valley.slf and valley.cli: a made-up valley, with its river at low flow."""

from pathlib import Path

import numpy as np

from overbank.spatial import selafin

LENGTH, SLOPE = 6000, 0.001
# Across the valley: the channel, 3 m deep, then a floodplain that rises gently to the hillside.
SECTION_Y = [0, 15, 30, 45, 120, 240, 400]
SECTION_Z = [0, 0, 0, 3, 3.3, 3.8, 4.5]
ROAD_X, ROAD_HEIGHT = [4000, 4250], 5.5  # an embankment across the floodplain, open at the river
DEPTH, SPEED = 0.8, 0.75  # of 20 m³/s in the channel
INFLOW, LEVEL, WALL = "4 5 5", "5 4 4", "2 2 2"

x, y = np.meshgrid(np.arange(0.0, LENGTH + 1, 250), np.array(SECTION_Y, float))
number = np.arange(x.size).reshape(x.shape)
x, y = x.ravel(), y.ravel()
height = np.interp(y, SECTION_Y, SECTION_Z)
height[np.isin(x, ROAD_X) & (y >= 120)] = ROAD_HEIGHT

corners = number[:-1, :-1], number[:-1, 1:], number[1:, 1:], number[1:, :-1]
triangles = np.stack(corners, axis=-1)[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
outline = np.concatenate([number[0, :-1], number[:-1, -1], number[-1, :0:-1], number[:0:-1, 0]])
ranks = np.zeros(x.size, int)
ranks[outline] = range(1, len(outline) + 1)

depth = np.maximum(DEPTH - height, 0)
fields = {
    "BOTTOM": SLOPE * (LENGTH - x) + height,
    "WATER DEPTH": depth,
    "VELOCITY U": np.where(depth > 0, SPEED, 0),
    "VELOCITY V": np.zeros(x.size),
}
header = selafin.Header(x, y, triangles, list(fields), ["M", "M", "M/S", "M/S"], ranks)
folder = Path(__file__).parent
selafin.write(folder / "valley.slf", header, [(0.0, fields)])
with (folder / "valley.cli").open("w") as boundaries:
    for node in outline:
        kind = {0: INFLOW, LENGTH: LEVEL}.get(x[node], WALL)
        print(kind, "0 0 0 0 2 0 0 0", node + 1, ranks[node], file=boundaries)
