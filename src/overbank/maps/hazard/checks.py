"""Whether the maps of each return period can be relied on.

hazard.csv gives the same return levels at the declared points, from another emulator and other
floods. So the maps are read at those points and set against it. Its cautions, such as that the runs
do not reach a rare flood, hold for the maps too. So do the faults of the maps' own emulator.
"""

import json

import numpy as np
import pandas as pd

from overbank.analysis.support import join_cautions
from overbank.config.study import Study
from overbank.maps.depth import MapEmulator
from overbank.maps.hazard.layers import HIGH, LOW, VALUE, HazardMaps
from overbank.maps.hazard.surface import NodeWater
from overbank.spatial.banks import water_at
from overbank.spatial.lines import Locator
from overbank.spatial.variables import peak_at_point

CHECKS_FILE = "hazard_map_checks.csv"
COLUMNS = ["output", "variable", "return_period", "value", "low", "high"]
COLUMNS += ["map", "map_low", "map_high", "agrees", "reliable", "caution"]
# Judgements. Two emulators of the same runs differ by about their own errors.
SLACK = 0.1  # m or m/s: a smaller gap never counts
WIDER = 3  # times, by which one interval may be wider than the other plus that slack
MOST_TOLD = 3  # of the points' different cautions, in that of a period
UNCHECKED = "no output is the maximum depth, level or speed at a point, so nothing checks the maps"


def at_points(study: Study, maps: HazardMaps, hazard: pd.DataFrame) -> pd.DataFrame:
    """The rows of hazard.csv that the maps give too, with the maps' values and a verdict."""
    variables = {name: peak_at_point(output) for name, output in study.outputs.items()}
    table = hazard.assign(variable=hazard["output"].map(variables))
    table = table[(table["law"] == "dependent") & table["variable"].isin(list(maps.values))]
    if table.empty:
        return pd.DataFrame(columns=COLUMNS)
    places = np.array([study.outputs[name].at for name in table["output"]])
    corners, weights = Locator(maps.ground).locate(*places.T)
    found = np.full((len(table), 3), np.nan)
    for at, period in enumerate(maps.periods):
        for end in LOW, VALUE, HIGH:
            nodes = NodeWater.of(maps, end, at)
            water = water_at(weights, nodes.level[corners], nodes.depth[corners])
            speed = water.mean(nodes.speed[corners])
            for name, own in {"depth": water.depth, "level": water.level, "speed": speed}.items():
                rows = (table["variable"] == name) & np.isclose(table["return_period"], period)
                found[rows, end] = own[rows]
    table = table.assign(map=found[:, VALUE], map_low=found[:, LOW], map_high=found[:, HIGH])

    widths = np.array([table["high"] - table["low"], table["map_high"] - table["map_low"]])
    near = (table["map"] - table["value"]).abs() <= np.fmax(widths[0] / 2, SLACK)
    agrees = near & (widths.max(axis=0) <= WIDER * (widths.min(axis=0) + SLACK))
    cautions = [
        join_cautions(not agreed and "the map differs from hazard.csv", inherited)
        for agreed, inherited in zip(agrees, table["caution"], strict=True)
    ]
    reliable = [not caution for caution in cautions]
    return table.assign(agrees=agrees, reliable=reliable, caution=cautions)[COLUMNS]


def emulator_caution(emulator: MapEmulator, min_q2: float) -> str:
    """What is wrong with the emulator of the depth, for every return period; blank if nothing."""
    q2 = emulator.field.q2()
    return join_cautions(
        q2 < min_q2 and f"the emulator of the depth is poor (Q² {q2:.2f} at left-out runs)",
        *(
            f"the map is no flood's peak in {count} of the runs: {cause}"
            for cause, count in json.loads(emulator.missed_peaks).items()
        ),
    )


def by_period(checks: pd.DataFrame, periods: list[float], everywhere: str) -> dict[float, str]:
    """Each period's caution: that which holds `everywhere`, and those of its points."""
    cautions = {}
    for period in periods:
        rows = checks[np.isclose(checks["return_period"].astype(float), period)]
        # Cautions that differ only in their figures would fill a page, if the points were many.
        doubted = rows[rows["caution"] != ""].sort_values("agrees", kind="stable")
        told = [
            f"at {_first_of(names.tolist())}, {caution}"
            for caution, names in doubted.groupby("caution", sort=False)["output"]
        ]
        cautions[period] = join_cautions(
            everywhere,
            rows.empty and UNCHECKED,
            *told[:MOST_TOLD],
            len(told) > MOST_TOLD and f"{CHECKS_FILE} has more",
        )
    return cautions


def _first_of(names: list[str]) -> str:
    return " and ".join(names) if len(names) < 3 else f"{names[0]} and {len(names) - 1} others"
