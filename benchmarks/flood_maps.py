"""Maps for return periods: how often their bounds hold on the dyke, and a very large raster."""

import contextlib
import sys
import time
from dataclasses import replace
from pathlib import Path
from unittest import mock

import gis
import numpy as np
import rasterio
from common import WORK, figure, measured, record
from dyke_maps import FOLDER, RESULTS, STUDY, make
from rasterio.transform import from_origin
from rasterio.windows import Window
from threadpoolctl import threadpool_limits

from overbank.analysis.hazard.levels import return_levels
from overbank.analysis.runs import input_array
from overbank.api import Surrogate, load_study
from overbank.campaign.fields import StoredFields
from overbank.config.analysis import Analysis
from overbank.config.maps import Maps
from overbank.config.study import Study
from overbank.maps.depth import MapEmulator
from overbank.maps.hazard import statistics
from overbank.maps.hazard.floods import WeightedFloods
from overbank.maps.hazard.layers import MAPS_FILE, summarise
from overbank.maps.hazard_fields import HazardFields
from overbank.steps import hazard_maps_rasters
from overbank.steps.run_table import read_runs

PERIODS = [5.0, 10.0, 20.0, 50.0]
SIDE = 10_000  # cells of the large terrain, each way
LARGE = WORK / "large_raster"


def coverage(what, ends, reference, wet):
    """`ends` is low, value and high. Bounds that are blank, on dry ground, hold only zero."""
    low, _, high = np.nan_to_num(ends)
    held = ((low - 1e-6 <= reference) & (reference <= high + 1e-6))[wet]
    share, width = held.mean(), np.median((high - low)[wet])
    measure = f"{share:.1%} of {len(held):,}; median width {width:.3f}"
    return figure(what, measure, "85–97%", 0.85 <= share <= 0.97)


def dyke_figures():
    study = load_study(STUDY, FOLDER)
    study = study.model_copy(
        update={"analysis": Analysis(floods_per_year=1, return_periods=PERIODS)}
    )
    fields = HazardFields(Surrogate.load(RESULTS / "surrogate.nc"), MapEmulator.load(RESULTS))
    checks = read_runs(study, RESULTS, role="check")
    with contextlib.chdir(FOLDER):
        direct = StoredFields(study).max_fields(checks["run"].tolist(), "depth").T
    direct[direct < fields.wet_depth] = 0
    x, frequencies = input_array(study, checks), np.full(len(checks), 1 / len(checks))
    reference = return_levels(direct, frequencies, 1 / np.array(PERIODS))
    reference[reference < fields.wet_depth] = 0

    def those_floods(study, fields, count):
        return (WeightedFloods(number, x, frequencies) for number in range(count))

    with mock.patch.object(statistics, "floods_by_law", those_floods):
        draws = statistics.draw_return_levels(study, fields, model_seed=1)
    depths = summarise(study, draws, fields.ground, fields.wet_depth).values["depth"]
    wet = (reference > 0) | (depths[1] > 0)
    yield coverage("Dyke: wet nodes whose 90% bounds hold the direct runs", depths, reference, wet)
    for at, period in enumerate(PERIODS):
        row = coverage(f"The same, {period:g}-year depth", depths[:, at], reference[at], wet[at])
        yield row | {"target": "", "met": None}
    error = np.abs(depths[1] - reference)[wet].mean()
    yield figure("Dyke: mean error of those depths", f"{error:.3f} m")


def write_large_case():
    """A mesh of 20,301 nodes under a rough terrain, which leaves ponds and islands at the shore."""
    LARGE.mkdir(parents=True, exist_ok=True)
    maps = gis.maps_of(gis.mesh(step=1))
    header = maps.ground.header
    x, y = gis.WEST + (header.x - gis.WEST) * 50, gis.SOUTH + (header.y - gis.SOUTH) * 100
    ground = replace(maps.ground, header=replace(header, x=x, y=y))
    values = {"depth": maps.values["depth"][:, :1], "level": maps.values["level"][:, :1]}
    replace(maps, ground=ground, periods=[100.0], values=values).save(LARGE / MAPS_FILE)
    profile = {"width": SIDE, "height": SIDE, "count": 1, "dtype": "float32", "tiled": True}
    profile |= {"crs": gis.CRS, "transform": from_origin(gis.WEST, gis.SOUTH + SIDE, 1, 1)}
    rng, x = np.random.default_rng(0), np.arange(SIDE)
    with rasterio.open(LARGE / "terrain.tif", "w", **profile) as file:
        for top in range(0, SIDE, 256):
            y = SIDE - np.arange(top, min(top + 256, SIDE))[:, None]
            heights = gis.bed(0, y / 100) + 0.1 * np.sin(x / 23) * np.sin(y / 31)
            heights += 0.02 * (rng.random(heights.shape, np.float32) - 0.5)
            file.write(heights, 1, window=Window(0, top, SIDE, len(y)))


def draw_large_case():
    hazard_maps_rasters.run(Study(), Maps(terrain="terrain.tif"), Path())
    Path("seconds").write_text(str(time.process_time()))


def large_figures():
    write_large_case()
    _, megabytes = measured(LARGE, "python", Path(__file__).resolve(), "draw")
    seconds, files = float((LARGE / "seconds").read_text()), list(LARGE.glob("gis/*.tif"))
    (LARGE / "terrain.tif").unlink()
    what = f"{len(files)} rasters of {SIDE**2 / 1e6:g} million cells each, and the outlines"
    yield figure(f"{what}: processor time", f"{seconds:.0f} s", "120 s for one", seconds < 120)
    yield figure("The same: peak memory", f"{megabytes:,.0f} MB", "2,000 MB", megabytes < 2000)


METHOD = (
    "On the dyke, the map emulator is fitted to the study's 200 design runs on its default mesh. "
    "The law is made of 200 other floods, drawn once from the dependent law and all run with "
    "TELEMAC, each as likely and one a year in all. The return levels of those runs are thus the "
    "exact reference, with no error of its own, and the bounds hold the emulator's error alone. "
    "Periods stop at 50 years, which four of the floods pass. A node is wet if either map says so. "
    "The large rasters are the depth, the level and the period of flooding, with their bounds, for "
    "one return period on a rough terrain of 10,000 by 10,000 cells, half of it flooded; one core."
)


def main():
    make("map_emulator.nc")
    with threadpool_limits(1):
        figures = [*dyke_figures(), *large_figures()]
    record("flood_maps", "Maps for return periods", METHOD, figures)


if __name__ == "__main__":
    draw_large_case() if sys.argv[1:] == ["draw"] else main()
