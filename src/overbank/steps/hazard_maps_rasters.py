"""Draw the maps of the return periods as GeoTIFF files, and the flooded ground as a GeoPackage."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path

from overbank.config.maps import Maps
from overbank.config.study import Study
from overbank.errors import OverbankError, located
from overbank.maps.hazard.drawing import EXTENTS_FILE, Drawing
from overbank.maps.hazard.layers import DIFFERENCE_FILE, MAPS_FILE, VALUE, HazardMaps
from overbank.spatial.rasters import Raster
from overbank.spatial.terrain import open_terrain
from overbank.steps.progress import say, throttled

MUCH_CUT_OFF = 0.02  # of the flooded area: more than this is worth a warning; a judgement


def run(study: Study, settings: Maps, folder: Path, has_difference: bool = False) -> None:
    maps = HazardMaps.load(folder / MAPS_FILE)
    change = HazardMaps.load(folder / DIFFERENCE_FILE) if has_difference else None
    opened = open_terrain(settings, maps.ground) if settings.terrain else nullcontext()
    with located(f"studies.{study.name}.maps"), opened as terrain:
        if terrain and "level" not in maps.values:
            raise OverbankError(
                "terrain: the runs give depths but no levels, so no other ground can be put under "
                "them. Remove `terrain`, or give the model its own."
            )
        raster = terrain.raster() if terrain else Raster.over(maps.ground, settings.cell_size)
        facts = {"terrain": Path(settings.terrain).name if settings.terrain else "the model's bed"}
        if terrain:
            facts["terrain_over_bed"] = above = f"{terrain.compare():+.2f} m"
            say(study, f"the terrain's median height over the model's bed is {above}")
        tell = throttled(partial(say, study))
        areas = Drawing(maps, raster, terrain, change, facts, tell).write(folder / "gis")
    for at, period in enumerate(maps.periods if terrain else ()):
        cut_off, flooded = areas["cut_off"][VALUE, at], areas["flooded"][VALUE, at]
        if cut_off > MUCH_CUT_OFF * flooded:
            say(
                study,
                f"warning: the terrain keeps the {period:,.7g}-year flood from {cut_off:,.0f} m² "
                f"that lie below it, and {flooded:,.0f} m² are flooded. Look at the layer cut_off "
                f"of gis/{EXTENTS_FILE}: a culvert or a bridge may let water through.",
            )
